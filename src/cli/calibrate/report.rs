//! What a sitting measured and changed.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::config::Change;
use crate::setup::calibrate::Step;

#[derive(Default, Serialize)]
pub struct Report {
    pub steps: Vec<StepReport>,
    pub pictures: PathBuf,
    pub config: Option<PathBuf>,
    pub previous_config: Option<PathBuf>,
    /// Why `run` would still refuse the configuration.
    pub unfit: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub simulated_sorting: Vec<Sorting>,
}

#[derive(Serialize)]
pub struct StepReport {
    pub step: Step,
    pub summary: String,
    pub residuals: BTreeMap<&'static str, f64>,
    pub changes: Vec<Change>,
}

#[derive(Default, Serialize)]
pub struct Sorting {
    pub settings: &'static str,
    pub loss_pct_by_weight: Option<f64>,
    pub removal_pct_by_weight: Option<f64>,
    /// Why it did not sort.
    pub failure: Option<String>,
}

impl fmt::Display for StepReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.step, self.summary)?;
        for Change { key, old, new } in &self.changes {
            write!(f, "\n  {key} = {new}{}", old.as_ref().map_or(String::new(), |old| format!(" (was {old})")))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.steps.iter().try_for_each(|step| writeln!(f, "{step}"))?;
        for Sorting { settings, loss_pct_by_weight, removal_pct_by_weight, failure } in &self.simulated_sorting {
            write!(f, "Simulated sorting with the {settings} settings: ")?;
            match loss_pct_by_weight.zip(*removal_pct_by_weight) {
                Some((loss, removal)) => {
                    writeln!(f, "{loss:.2}% of potatoes lost, {removal:.1}% of impurities removed")?
                }
                None => writeln!(f, "{}", failure.as_deref().unwrap_or("too little crop to tell"))?,
            }
        }
        if let Some((config, previous)) = self.config.as_ref().zip(self.previous_config.as_ref()) {
            writeln!(f, "Saved in {}. The previous values are in {}.", config.display(), previous.display())?;
        }
        if let Some(unfit) = &self.unfit {
            writeln!(f, "The rig cannot sort yet: {unfit}")?;
        }
        write!(f, "The pictures are in {}.", self.pictures.display())
    }
}
