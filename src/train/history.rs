//! What a run has done so far.

use serde::{Deserialize, Serialize};

use super::Losses;

/// Average precision on `val`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub ap: f64,
    pub ap50: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// From 1.
    pub number: usize,
    /// Steps and seconds since the run began, less any time that it was stopped.
    pub steps: usize,
    pub seconds: f64,
    pub rate: f32,
    /// The means of this epoch's steps.
    pub losses: Losses,
    pub val: Option<Score>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub steps: usize,
    pub seconds: f64,
    pub epochs: Vec<Epoch>,
    /// The sums of the steps since the last epoch.
    losses: Losses,
}

impl History {
    pub(super) fn add_step(&mut self, losses: Losses) {
        (self.steps, self.losses) = (self.steps + 1, [self.losses, losses].into_iter().sum());
    }

    /// The means of the epoch under way.
    pub(super) fn recent_losses(&self) -> Losses {
        self.losses.divided((self.steps - self.epochs.last().map_or(0, |epoch| epoch.steps)).max(1) as f64)
    }

    pub(super) fn end_epoch(&mut self, rate: f32, val: Option<Score>) {
        let (number, losses) = (self.epochs.len() + 1, self.recent_losses());
        self.epochs.push(Epoch { number, steps: self.steps, seconds: self.seconds, rate, losses, val });
        self.losses = Losses::default();
    }

    /// The epoch with the highest AP; of equals, the last.
    pub fn best(&self) -> Option<&Epoch> {
        let scored = self.epochs.iter().filter_map(|epoch| Some((epoch.val?.ap, epoch)));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, epoch)| epoch)
    }
}
