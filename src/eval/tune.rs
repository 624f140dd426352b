//! Tuning on labelled pictures, from the search to the model.

use std::fmt;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::limits::Bar;
use super::sweep::{Setting, thresholds_at};
use super::{Dial, Findings, Grid, Limits, Search, Shortfall, Sweep, Tally};
use crate::dataset::Dataset;
use crate::domain::Role;
use crate::vision::{Model, Thresholds, Tuned};

/// In hundredths: how far the impurity confidence is followed when nothing in the grid qualifies.
const WIDEST_CONF: u8 = 95;

#[derive(Clone, Debug, Default)]
pub struct TuneOptions {
    pub search: Search,
    pub grid: Grid,
    pub limits: Limits,
}

/// One split's pictures, and what was found in them.
pub struct Split {
    pub name: String,
    pub findings: Findings,
}

#[derive(Clone, Debug, Serialize)]
pub struct SplitTally {
    pub split: String,
    pub images: usize,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Serialize)]
pub struct SearchResult {
    pub search: Search,
    pub settings: usize,
    #[serde(flatten)]
    pub thresholds: Thresholds,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Serialize)]
pub struct Outcome {
    /// With a shortfall, the nearest setting.
    #[serde(flatten)]
    pub thresholds: Thresholds,
    /// On the held-out split, or with none, on the one that was tuned on.
    #[serde(flatten)]
    pub reported: Tally,
    pub search: Search,
    /// How many the search looked at.
    pub settings: usize,
    pub limits: Limits,
    pub tuned_on: SplitTally,
    pub held_out: Option<SplitTally>,
    /// What the other kind of search would have chosen.
    pub other_search: SearchResult,
    /// Where nothing qualifies, a setting with a higher impurity confidence than the grid's that would.
    pub wider: Option<SearchResult>,
    /// Taking each picture as one look.
    pub dial: Dial,
    #[serde(skip)]
    pub shortfall: Option<Shortfall>,
    #[serde(skip)]
    pub(super) setting: Setting,
    #[serde(skip)]
    pub(super) sweep: Sweep,
}

/// The split to tune on, and the one to report on. Pictures that the model was trained on come last.
pub fn tuning_splits(dataset: &Dataset) -> (&'static str, Option<&'static str>) {
    let has = |name| dataset.split(name).is_ok();
    match (has("val"), has("test")) {
        (true, has_test) => ("val", has_test.then_some("test")),
        (false, true) => ("test", None),
        (false, false) => ("all", None),
    }
}

impl Outcome {
    pub fn of(tuned_on: &Split, held_out: Option<&Split>, options: &TuneOptions) -> Result<Self> {
        let (findings, name) = (&tuned_on.findings, &tuned_on.name);
        let ejects = findings.classes.iter().any(|class| class.role == Role::Eject);
        ensure!(
            ejects,
            "none of the classes is ejected, so there is nothing to tune; name the impurities with --eject"
        );
        let sweep = Sweep::of(findings, &options.grid)?;
        ensure!(
            sweep.objects().impurities > 0,
            "the {name} split has no labelled impurity, so there is nothing to tune for"
        );
        let bar = Bar::new(options.limits, sweep.objects().potatoes);
        let result = |search: Search, sweep: &Sweep| {
            let choice = search.choose(sweep, bar);
            let (thresholds, tally) = (thresholds_at(choice.setting), sweep.at(choice.setting));
            (choice.setting, SearchResult { search, settings: choice.tried, thresholds, tally })
        };
        let (setting, SearchResult { search, settings, thresholds, tally }) = result(options.search, &sweep);
        let (_, other_search) =
            result(if search == Search::Staged { Search::Exhaustive } else { Search::Staged }, &sweep);
        let beyond = *options.grid.impurity_conf.end() + 1..=WIDEST_CONF;
        let is_worth_a_look =
            matches!(bar.shortfall(tally), Some(Shortfall::NothingQualifies(_))) && !beyond.is_empty();
        let wider =
            is_worth_a_look.then(|| Sweep::of(findings, &Grid { impurity_conf: beyond, ..options.grid.clone() }));
        let wider = wider
            .transpose()?
            .map(|sweep| result(Search::Exhaustive, &sweep).1)
            .filter(|wider| bar.is_met(wider.tally));
        let on = |split: &Split| SplitTally {
            split: split.name.clone(),
            images: split.findings.pictures.len(),
            tally: Tally::of(&split.findings, thresholds),
        };
        let (tuned_on, held_out) = (on(tuned_on), held_out.map(on));
        Ok(Self {
            thresholds,
            reported: held_out.as_ref().unwrap_or(&tuned_on).tally,
            search,
            settings,
            limits: options.limits,
            tuned_on,
            held_out,
            other_search,
            wider,
            dial: Dial::of_pictures(findings, thresholds, bar),
            shortfall: bar.shortfall(tally),
            setting,
            sweep,
        })
    }

    /// Does nothing if there is a shortfall. `dataset` is the name to note in the bundle.
    pub fn apply(&self, model: &mut Model, dataset: &str) {
        if self.shortfall.is_none() {
            let on = Some(dataset.to_owned());
            model.thresholds = self.thresholds;
            model.tuned = Tuned { thresholds_on: on.clone(), presets_on: on, presets: self.dial.presets };
        }
    }

    /// What a reader must know to trust the figures.
    pub fn caveats(&self) -> Vec<String> {
        let Self { tuned_on: SplitTally { split, images, .. }, limits, reported, .. } = self;
        let flatters = "so the figures come from the pictures that were tuned on, and flatter the setting";
        let mut caveats = match (&self.held_out, split.as_str()) {
            (Some(_), _) => vec![],
            (None, "all") => vec![format!(
                "The set has no val or test split, so all {images} pictures were both tuned on and reported on. That \
                 flatters the setting, and far more if the model was trained on them."
            )],
            (None, "test") => vec![format!("The set has no val split: test was tuned on, {flatters}.")],
            (None, _) => vec![format!("There is no test split to report on, {flatters}.")],
        };
        let misses = reported.pmr().pct().is_some_and(|pct| pct >= limits.max_pmr_pct)
            || reported.idr().pct().is_some_and(|pct| pct <= limits.min_idr_pct);
        if misses && self.shortfall.is_none() {
            caveats.push(format!(
                "On test the setting misses the limits, so {split} is not like test. Add such pictures to it."
            ));
        }
        caveats.extend(self.wider.as_ref().map(|wider| {
            let low = f32::from(*self.sweep.grid.impurity_conf.start()) / 100.0;
            let needed = wider.thresholds.impurity_conf;
            format!("An impurity confidence of {needed:.2} would qualify: add --impurity-conf {low:.2}:0.{WIDEST_CONF}")
        }));
        caveats
    }

    pub(super) fn headline(&self) -> String {
        let verdict = if self.shortfall.is_none() { "The best" } else { "The nearest" };
        format!("{verdict} of {} settings: {}", self.settings, self.thresholds)
    }
}

impl SplitTally {
    pub(super) fn name(&self) -> String {
        match self.split.as_str() {
            "all" => format!("all {} pictures", self.images),
            split => format!("{split}, {} pictures", self.images),
        }
    }
}

impl fmt::Display for SearchResult {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = if self.search == Search::Staged { "paper's staged" } else { "exhaustive" };
        write!(
            f,
            "The {name} search, of {} settings, gives F1 {:.4} at {}.",
            self.settings,
            self.tally.f1(),
            self.thresholds
        )
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.headline())?;
        for (verb, on) in [("Tuned", Some(&self.tuned_on)), ("Checked", self.held_out.as_ref())] {
            if let Some(on) = on {
                writeln!(f, "{verb} on {}:\n{}", on.name(), on.tally)?;
            }
        }
        write!(f, "{}", self.other_search)?;
        self.caveats().iter().try_for_each(|caveat| write!(f, "\n{caveat}"))
    }
}
