//! The loop of a training run.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::loader::Loader;
use super::resume::{ResumeFile, State};
use super::{Batch, Epoch, History, Keep, Learner, Losses, Recipe, Score, curves};
use crate::dataset::Sample;
use crate::net::Hardware;
use crate::vision::Model;

/// A kill loses no more work than this, unless saving so often would take over a thirtieth of the run.
const SAVE_EVERY: Duration = Duration::from_secs(30);
/// Rewriting the curves after each of a small set's epochs would take longer than the epochs.
const DRAW_EVERY: Duration = Duration::from_secs(5);
/// Painted at once, so that no core waits for the slowest picture of a batch.
const BATCHES_AHEAD: usize = 3;

#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub recipe: &'a Recipe,
    pub samples: &'a [&'a Sample],
    pub validation: Option<Validation<'a>>,
    /// The starting weights, and all else that the trained bundle will say.
    pub start: &'a Model,
    pub hardware: &'a Hardware,
    pub out: &'a Path,
}

#[derive(Clone, Copy)]
pub struct Validation<'a> {
    pub samples: &'a [&'a Sample],
    pub score: &'a dyn Fn(&Model) -> Result<Score>,
}

/// Given after each step.
pub struct Progress<'a> {
    /// Steps done, those before a resume included.
    pub steps: usize,
    /// The share of the schedule that is done, from 0 to 1.
    pub done: f64,
    pub left: Duration,
    /// The means of this epoch so far.
    pub losses: Losses,
    /// The epoch that this step ended.
    pub epoch: Option<Epoch>,
    /// Why that epoch could not be scored. The run goes on.
    pub unscored: Option<&'a anyhow::Error>,
}

pub struct Trained {
    pub model: Model,
    /// The epoch whose weights the model has.
    pub kept: Epoch,
    pub history: History,
}

impl Training<'_> {
    /// Trains, carrying on from where the same run was stopped, and writes the bundle. Gives nothing if `observe`
    /// stops it.
    pub fn run(&self, observe: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Option<Trained>> {
        let (recipe, samples) = (self.recipe, self.samples);
        let learner = Learner::new(self.start, self.hardware, recipe)?;
        let resume = ResumeFile::new(self);
        let mut state = resume.load(learner)?;
        let (first, clock) = (state.history.steps, Clock { began: Instant::now(), before: state.history.seconds });
        // A pool of its own, so that no kernel waits behind a picture being decoded.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build()?;
        let ending = std::thread::scope(|scope| {
            let painter = |first: usize| {
                let (sender, batches) = crossbeam::channel::bounded(0);
                let (mut loader, pool) = (Loader::new(recipe, samples), &pool);
                let mut paint = move |step| pool.install(|| loader.batch(step, recipe.position(step, clock.seconds())));
                let mut turns =
                    (first..if recipe.fills_budget { usize::MAX } else { recipe.steps() }).step_by(BATCHES_AHEAD);
                scope.spawn(move || turns.try_for_each(|step| sender.send(paint(step)).ok()));
                batches
            };
            let painters: Vec<_> = (first..).take(BATCHES_AHEAD).map(painter).collect();
            let batches = painters.iter().cycle().map(|batches| batches.recv()?);
            self.learn(&mut state, batches, &resume, clock, observe)
        })?;
        let ControlFlow::Continue(unscored) = ending else { return Ok(None) };
        let trained = self.finish(state, unscored.is_none())?;
        resume.remove()?;
        match unscored {
            Some(error) => Err(error.context(format!("{} is written, but was not scored", self.out.display()))),
            None => Ok(Some(trained)),
        }
    }

    /// Steps to the end, and gives the reason if the last epoch could not be scored.
    fn learn(
        &self,
        state: &mut State,
        batches: impl Iterator<Item = Result<Batch>>,
        resume: &ResumeFile,
        clock: Clock,
        mut observe: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<ControlFlow<(), Option<anyhow::Error>>> {
        let recipe = self.recipe;
        let (mut saved, mut drawn, mut save_every) = (None, None, SAVE_EVERY);
        let is_due = |last: Option<Instant>, every| last.is_none_or(|last| last.elapsed() > every);
        for (step, batch) in (state.history.steps..).zip(batches) {
            let position = recipe.position(step, clock.seconds());
            state.history.add_step(state.learner.step(&batch?, recipe, step, position)?);
            state.history.seconds = clock.seconds();
            let (losses, is_last) = (state.history.recent_losses(), recipe.ends_at(position, clock.seconds()));
            let ends_epoch = is_last || (step + 1).is_multiple_of(recipe.steps_per_epoch());
            let unscored = if ends_epoch { self.end_epoch(state, position, is_last)? } else { None };
            if ends_epoch && (is_last || is_due(drawn, DRAW_EVERY)) {
                curves::write(self.out, recipe.arch.head(), &state.history.epochs)?;
                drawn = Some(Instant::now());
            }
            let done = (position + 1) as f64 / recipe.steps() as f64;
            let left = recipe.time_left(position, clock.seconds());
            let epoch = state.history.epochs.last().copied().filter(|_| ends_epoch);
            let progress = Progress { steps: step + 1, done, left, losses, epoch, unscored: unscored.as_ref() };
            let stop = observe(progress).is_break();
            if is_last {
                return Ok(ControlFlow::Continue(unscored));
            }
            // Saving at once also shows early that the bundle can be written there.
            if stop || is_due(saved, save_every) {
                let began = Instant::now();
                resume.save(state)?;
                (saved, save_every) = (Some(Instant::now()), SAVE_EVERY.max(30 * began.elapsed()));
            }
            if stop {
                break;
            }
        }
        Ok(ControlFlow::Break(()))
    }

    /// Scores the epoch if that is due, and gives the reason if it could not.
    fn end_epoch(&self, state: &mut State, position: usize, is_last: bool) -> Result<Option<anyhow::Error>> {
        let (number, rate) = (state.history.epochs.len() + 1, self.recipe.rate_at(position));
        let is_due = |val: &Validation| is_last || self.recipe.validates_after(number, val.samples.len());
        let Some(validation) = self.validation.filter(is_due) else {
            state.history.end_epoch(rate, None);
            return Ok(None);
        };
        let model = Model { weights: state.learner.network.averaged()?, ..self.start.clone() };
        let score = (validation.score)(&model);
        state.history.end_epoch(rate, score.as_ref().ok().copied());
        if self.recipe.keep == Keep::Best && state.history.best().is_some_and(|best| best.number == number) {
            state.best = Some(model.weights);
        }
        Ok(score.err())
    }

    /// An early epoch is no fair rival to a last one that has no score.
    fn finish(&self, State { learner, history, best }: State, last_is_scored: bool) -> Result<Trained> {
        let (weights, kept) = match best.zip(history.best()).filter(|_| last_is_scored) {
            Some(best) => best,
            None => (learner.network.averaged()?, history.epochs.last().context("the run has no steps")?),
        };
        let mut model = Model { weights, ..self.start.clone() };
        model.provenance.iter_mut().for_each(|provenance| provenance.epochs = kept.number);
        model.save(self.out)?;
        Ok(Trained { model, kept: *kept, history })
    }
}

/// Time spent on a run, over all its starts.
#[derive(Clone, Copy)]
struct Clock {
    began: Instant,
    before: f64,
}

impl Clock {
    fn seconds(self) -> f64 {
        self.before + self.began.elapsed().as_secs_f64()
    }
}
