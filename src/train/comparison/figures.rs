//! What is measured of one run.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Run, read_json, write_json};
use crate::dataset::Dataset;
use crate::eval::evaluate;
use crate::net::Hardware;
use crate::vision::{DetectorOptions, Model};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    pub ap_pct: f64,
    pub ap50_pct: f64,
}

/// A heading, a key for `--json`, and the figure if the run has one.
pub(super) type Column = (&'static str, &'static str, fn(&Figures) -> Option<f64>);

pub(super) const COLUMNS: [Column; 2] =
    [("AP", "ap_pct", |run| Some(run.ap_pct)), ("AP50", "ap50_pct", |run| Some(run.ap50_pct))];

impl Run {
    /// Scores the trained model, and writes the run's result file.
    pub fn score(&self, dataset: &Dataset, split: &str, hardware: &Hardware, options: &DetectorOptions) -> Result<()> {
        let metrics = evaluate(hardware.clone(), &Model::load(&self.model)?, options, dataset, split)?;
        write_json(&self.result, &Figures { ap_pct: 100.0 * metrics.ap, ap50_pct: 100.0 * metrics.ap50 })
    }

    pub(super) fn figures(&self) -> Result<Option<Figures>> {
        self.result.exists().then(|| read_json(&self.result)).transpose()
    }
}
