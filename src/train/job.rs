//! A whole run in one call, from a data set to a bundle.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, ensure};

use super::run::{Training, Validation};
use super::{Progress, Recipe, Score, Settings, Trained};
use crate::dataset::{Dataset, Sample};
use crate::domain::Size;
use crate::eval::{CocoMetrics, Findings};
use crate::files;
use crate::net::Hardware;
use crate::vision::{DetectorOptions, Model, Provenance, SeenPictures};

/// Enough to rank epochs. A score holds all its pictures' boxes at once, so more would only cost time and memory.
const MOST_VAL_PICTURES: usize = 500;

/// The model that a run starts from, and what the new bundle is to call it.
pub struct Init {
    pub model: Model,
    pub name: String,
}

impl Init {
    /// A bundle or an official checkpoint; the word `starter` is the starter model, unless a file has that name.
    pub fn load(path: &Path) -> Result<Self> {
        if path == Path::new("starter") && !path.exists() {
            return Self::starter();
        }
        Ok(Self { model: Model::load(path)?, name: files::short_name(path) })
    }

    pub fn starter() -> Result<Self> {
        Ok(Self { model: Model::starter()?, name: "starter".to_owned() })
    }
}

/// Trains on a data set's `train` split, and scores on its `val` if it has one.
pub struct Job<'a> {
    dataset: &'a Dataset,
    samples: Vec<&'a Sample>,
    hardware: &'a Hardware,
    /// The pictures that epochs are scored on.
    pub val: Vec<&'a Sample>,
    pub recipe: Recipe,
    pub start: Model,
}

impl<'a> Job<'a> {
    pub fn new(dataset: &'a Dataset, settings: &Settings, init: Option<&Init>, hardware: &'a Hardware) -> Result<Self> {
        let samples = dataset.split("train")?;
        let labelled = samples.iter().any(|sample| !sample.labels.is_empty());
        ensure!(labelled, "{} has no labelled object to train on", dataset.root.display());
        let mut start = settings.starting_model(&dataset.classes, init.map(|init| &init.model))?;
        let source = usual_size(&samples);
        let recipe = settings.recipe(&start, samples.len(), source, init.is_some(), !hardware.device().is_cpu());
        start.provenance = Some(Provenance {
            dataset: files::short_name(&dataset.root),
            pictures: samples.len(),
            epochs: recipe.epochs,
            init: init.map(|init| init.name.clone()),
            seen: SeenPictures::of(samples.iter().filter_map(|sample| sample.fingerprint)),
        });
        let all = dataset.split("val").unwrap_or_default();
        let count = all.len().min(MOST_VAL_PICTURES);
        let val = (0..count).map(|n| all[n * all.len() / count]).collect();
        Ok(Self { dataset, samples, hardware, val, recipe, start })
    }

    /// Writes the bundle `out`, with its curves beside it, carrying on from where the same run was stopped. Gives
    /// nothing if `observe` stops it. The work is done on rayon's current threads.
    pub fn run(&self, out: &Path, observe: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Option<Trained>> {
        let Self { dataset, samples, hardware, val, recipe, start } = self;
        let options = DetectorOptions { threads: Some(rayon::current_num_threads()), ..Default::default() };
        let score = |model: &Model| {
            let findings = Findings::of_samples((*hardware).clone(), model, &options, dataset, val)?;
            let metrics = CocoMetrics::of(&findings.pictures, model.classes.len());
            Ok(Score { ap: metrics.ap, ap50: metrics.ap50 })
        };
        let validation = (!val.is_empty()).then_some(Validation { samples: val, score: &score });
        Training { recipe, samples, validation, start, hardware, out }.run(observe)
    }
}

/// The size of the median picture. There must be one.
pub(super) fn usual_size(samples: &[&Sample]) -> Size {
    let mut sizes: Vec<_> = samples.iter().map(|sample| sample.size).collect();
    sizes.sort_by_key(|size| size.area());
    sizes[sizes.len() / 2]
}
