//! The settings of a training run, and the schedule that follows from them.

use std::f32::consts::PI;
use std::time::Duration;

use clap::ValueEnum;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::loss::Weighting;
use super::{SimOta, SizeWeighting};
use crate::domain::Size;
use crate::net::{Arch, Rule, Update};

/// The official loss has 1. Crop is easy to find and hard to tell from clods, so naming it gets more weight.
const CLASS_WEIGHT: f32 = 10.0;
const MOMENTUM: f32 = 0.9;
const SECOND_MOMENTUM: f32 = 0.99;
const FINAL_RATE_SHARE: f32 = 0.05;
const AVERAGE_DECAY: f32 = 0.9998;
/// Input sides are multiples of the coarsest stride.
const SIDE_STEP_PX: usize = 32;
const STEPS_AT_ONE_SIZE: usize = 10;
const MOST_VALIDATIONS: usize = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// For short runs on pictures of a belt
    #[default]
    Sorting,
    /// The official YOLOX recipe, as the paper used it
    Yolox,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    /// The epoch with the highest AP on val
    #[default]
    Best,
    /// The last epoch, which is then the only one scored
    Last,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimiser {
    /// Far quicker to learn in short runs
    #[default]
    Adamw,
    /// Nesterov momentum, as in the official recipe
    Sgd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub arch: Arch,
    pub size: Size,
    pub pictures: usize,
    pub epochs: usize,
    pub batch: usize,
    pub class_weight: f32,
    pub optimiser: Optimiser,
    /// The rate after warm-up.
    pub rate: f32,
    pub preset: Preset,
    pub multi_scale: bool,
    pub mix_up: bool,
    pub simota: SimOta,
    pub size_weighting: Option<SizeWeighting>,
    /// The side of a network pixel, in the pixels of the data set's pictures.
    pub shrink: f32,
    pub keep: Keep,
    pub budget: Option<Duration>,
    pub seed: u64,
}

/// What random numbers are drawn for. Each use has a stream of its own.
#[derive(Clone, Copy)]
pub(super) enum Draw {
    Order,
    Picture,
    Size,
}

impl Optimiser {
    pub fn usual_rate(self, arch: Arch, batch: usize, fine_tuning: bool) -> f32 {
        match self {
            Self::Adamw if fine_tuning => 1e-3,
            Self::Adamw if arch.is_small() => 8e-3,
            Self::Adamw => 3e-3,
            Self::Sgd => 0.01 * batch as f32 / 64.0,
        }
    }
}

impl Recipe {
    /// The defaults for training from scratch.
    pub fn new(arch: Arch, size: Size, pictures: usize, epochs: usize, batch: usize) -> Self {
        let (class_weight, optimiser) = (CLASS_WEIGHT, Optimiser::default());
        Self {
            arch,
            size,
            pictures,
            epochs,
            batch,
            class_weight,
            optimiser,
            rate: optimiser.usual_rate(arch, batch, false),
            preset: Preset::default(),
            multi_scale: false,
            mix_up: !arch.is_small(),
            simota: SimOta::default(),
            size_weighting: None,
            shrink: 1.0,
            keep: Keep::default(),
            budget: None,
            seed: 0,
        }
    }

    pub fn steps_per_epoch(&self) -> usize {
        self.pictures.div_ceil(self.batch)
    }

    pub fn steps(&self) -> usize {
        self.epochs * self.steps_per_epoch()
    }

    pub(super) fn dice(&self, purpose: Draw, number: usize) -> ChaCha8Rng {
        ChaCha8Rng::from_seed(bytemuck::cast([self.seed, purpose as u64, number as u64, 0].map(u64::to_le)))
    }

    /// Where in the schedule a step falls: at its own number, unless the clock is further through the budget.
    pub fn position(&self, step: usize, seconds: f64) -> usize {
        let spent = self.budget.map_or(0.0, |budget| seconds / budget.as_secs_f64());
        step.max((spent * self.steps() as f64) as usize).min(self.steps() - 1)
    }

    /// The last quarter of a run, or 15 epochs if that is less, shows pictures as the sorter will see them.
    fn plain_steps(&self) -> usize {
        (self.steps() / 4).min(15 * self.steps_per_epoch())
    }

    pub fn uses_mosaic(&self, position: usize) -> bool {
        position + self.plain_steps() < self.steps()
    }

    pub(super) fn weighting(&self, position: usize) -> Weighting {
        Weighting { class: self.class_weight, with_l1: !self.uses_mosaic(position) }
    }

    /// Scoring a picture costs about a fifth of training on it. This keeps it to a tenth of the run.
    pub(super) fn validates_after(&self, epoch: usize, val_pictures: usize) -> bool {
        let every = self.epochs.div_ceil(MOST_VALIDATIONS).max((2 * val_pictures).div_ceil(self.pictures));
        self.keep == Keep::Best && epoch.is_multiple_of(every)
    }

    /// The smallest and largest long side, in steps. The official ranges are 320 to 640 about 416, and 448 to 800
    /// about 640.
    fn long_sides(&self) -> [usize; 2] {
        let factors = match (self.multi_scale, self.arch.is_small()) {
            (false, _) => [1.0, 1.0],
            (true, true) => [320.0 / 416.0, 640.0 / 416.0],
            (true, false) => [448.0 / 640.0, 800.0 / 640.0],
        };
        let usual = self.size.width.max(self.size.height) / SIDE_STEP_PX;
        factors.map(|factor: f32| (factor * usual as f32).round() as usize)
    }

    fn with_long_side(&self, steps: usize) -> Size {
        let long = self.size.width.max(self.size.height);
        let side = |side: usize| (side * steps).div_ceil(long) * SIDE_STEP_PX;
        Size::new(side(self.size.width), side(self.size.height))
    }

    pub fn size_at(&self, step: usize) -> Size {
        let [least, most] = self.long_sides();
        self.with_long_side(self.dice(Draw::Size, step / STEPS_AT_ONE_SIZE).random_range(least..=most))
    }

    pub(super) fn largest_size(&self) -> Size {
        self.with_long_side(self.long_sides()[1])
    }

    /// A quadratic warm-up, then a cosine. The official one ends where mosaic does, and stays flat.
    pub fn rate_at(&self, position: usize) -> f32 {
        let warm_up = (self.steps() / 20).clamp(1, 5 * self.steps_per_epoch());
        if position < warm_up {
            return self.rate * ((position + 1) as f32 / warm_up as f32).powi(2);
        }
        let flat = if self.preset == Preset::Yolox { self.plain_steps() } else { 0 };
        let done = (position - warm_up) as f32 / (self.steps() - warm_up - flat).max(1) as f32;
        self.rate * (FINAL_RATE_SHARE + (1.0 - FINAL_RATE_SHARE) * (1.0 + (PI * done.min(1.0)).cos()) / 2.0)
    }

    pub fn update(&self, step: usize, position: usize) -> Update {
        let (rule, weight_decay) = match self.optimiser {
            Optimiser::Adamw => (Rule::AdamW, 0.05),
            Optimiser::Sgd => (Rule::NesterovSgd, 5e-4),
        };
        let gain = |momentum: f32| (1.0 - momentum.powf(step as f32 + 1.0)).recip();
        Update {
            rule,
            rate: self.rate_at(position),
            weight_decay,
            momentum: MOMENTUM,
            second_momentum: SECOND_MOMENTUM,
            first_gain: gain(MOMENTUM),
            second_gain: gain(SECOND_MOMENTUM),
            average_decay: match self.preset {
                // Averages the last twentieth of the run so far, so short runs gain from it too.
                Preset::Sorting => (step as f32 / (step as f32 + 20.0)).min(AVERAGE_DECAY),
                Preset::Yolox => AVERAGE_DECAY * (1.0 - (-(step as f32 + 1.0) / 2000.0).exp()),
            },
        }
    }
}
