//! A whole training run.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::loader::Loader;
use super::resume::ResumeFile;
use super::{Learner, Losses, Recipe};
use crate::dataset::Sample;
use crate::net::Hardware;
use crate::vision::Model;

/// A kill loses no more work than this.
const SAVE_EVERY: Duration = Duration::from_secs(30);
/// Painted at once, so that no core waits for the slowest picture of a batch.
const BATCHES_AHEAD: usize = 3;

pub struct Training<'a> {
    pub recipe: &'a Recipe,
    pub samples: &'a [&'a Sample],
    /// The starting weights, and all else that the trained bundle will say.
    pub start: &'a Model,
    pub hardware: &'a Hardware,
    pub out: &'a Path,
}

pub struct Progress {
    /// Steps done, those before a resume included.
    pub steps: usize,
    pub losses: Losses,
}

impl Training<'_> {
    /// Trains, carrying on from where the same run was stopped, and writes the bundle. Gives nothing if `observe`
    /// stops it.
    pub fn run(&self, mut observe: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Option<Model>> {
        let (recipe, samples) = (self.recipe, self.samples);
        let mut learner = Learner::new(self.start, self.hardware, recipe.batch)?;
        let resume = ResumeFile::new(self.out, recipe, self.start, samples);
        let steps = resume.load(&mut learner.network)?..recipe.steps();
        // A pool of its own, so that no kernel waits behind a picture being decoded.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build()?;
        let finished = std::thread::scope(|scope| -> Result<bool> {
            let painter = |first: usize| {
                let (sender, batches) = crossbeam::channel::bounded(0);
                let (mut loader, pool) = (Loader::new(recipe, samples), &pool);
                let mut turns = (first..steps.end).step_by(BATCHES_AHEAD);
                scope.spawn(move || turns.try_for_each(|step| sender.send(pool.install(|| loader.batch(step))).ok()));
                batches
            };
            let painters: Vec<_> = (steps.start..).take(BATCHES_AHEAD).map(painter).collect();
            let mut saved: Option<Instant> = None;
            for (step, batches) in steps.clone().zip(painters.iter().cycle()) {
                let losses = learner.step(&batches.recv()??, recipe, step)?;
                let stop = observe(Progress { steps: step + 1, losses }).is_break();
                // Saving at once also shows early that the bundle can be written there.
                if stop || saved.is_none_or(|saved| saved.elapsed() > SAVE_EVERY) {
                    resume.save(&learner.network, step + 1)?;
                    saved = Some(Instant::now());
                }
                if stop {
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        if !finished {
            return Ok(None);
        }
        let model = Model { weights: learner.network.averaged()?, ..self.start.clone() };
        model.save(self.out)?;
        std::fs::remove_file(&resume.path).with_context(|| format!("cannot remove {}", resume.path.display()))?;
        Ok(Some(model))
    }
}
