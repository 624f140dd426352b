//! The settings of a training run, and the schedule that follows from them.

use std::f32::consts::PI;
use std::time::Duration;

use clap::ValueEnum;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::loss::Weighting;
use super::preset::Constants;
use super::{Augmentation, BoxLoss, Optimiser, Preset, SimOta, SizeWeighting};
use crate::domain::Size;
use crate::net::{Arch, Head, Restraint, Rule, Update};

const DENOISING_LABELS: usize = 100;
const LDH_FIRST_MOMENTUM: f32 = 0.8;
const AVERAGE_DECAY: f32 = 0.9998;
/// Input sides are multiples of the coarsest stride.
const SIDE_STEP_PX: usize = 32;
const STEPS_AT_ONE_SIZE: usize = 10;
const MOST_VALIDATIONS: usize = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Keep {
    /// The epoch with the highest AP on val
    #[default]
    Best,
    /// The last epoch, which is then the only one scored
    Last,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub arch: Arch,
    pub size: Size,
    pub pictures: usize,
    pub epochs: usize,
    pub batch: usize,
    pub class_weight: f32,
    pub box_loss: BoxLoss,
    /// About how many noisy copies of its labels a DETR must mend in each picture.
    pub denoising: usize,
    pub optimiser: Optimiser,
    /// The rate after warm-up.
    pub rate: f32,
    pub fine_tuning: bool,
    pub preset: Preset,
    pub augmentation: Augmentation,
    pub multi_scale: bool,
    pub mix_up: bool,
    pub simota: SimOta,
    pub size_weighting: Option<SizeWeighting>,
    /// The side of a network pixel, in the pixels of the data set's pictures.
    pub shrink: f32,
    pub keep: Keep,
    pub budget: Option<Duration>,
    /// The clock alone moves the schedule on, however many epochs that makes.
    pub fills_budget: bool,
    pub seed: u64,
}

/// What random numbers are drawn for. Each use has a stream of its own.
#[derive(Clone, Copy)]
pub(super) enum Draw {
    Order,
    Picture,
    Size,
    Denoising,
}

impl Recipe {
    /// The defaults for training from scratch.
    pub fn new(arch: Arch, size: Size, pictures: usize, epochs: usize, batch: usize) -> Self {
        // Each official loss has 1. Crop is easy to find and hard to tell from clods, so naming it gets more weight.
        // Only YOLOX has a term for naming alone.
        let (class_weight, optimiser) = (if arch.head() == Head::Cells { 10.0 } else { 3.0 }, Optimiser::default());
        Self {
            arch,
            size,
            pictures,
            epochs,
            batch,
            class_weight,
            box_loss: BoxLoss::of(arch),
            denoising: if arch.head() == Head::Queries { DENOISING_LABELS } else { 0 },
            optimiser,
            rate: optimiser.usual_rate(arch, batch, false),
            fine_tuning: false,
            preset: Preset::default(),
            augmentation: Augmentation::of(arch),
            multi_scale: false,
            mix_up: arch.head() == Head::Cells && !arch.is_small(),
            simota: SimOta::default(),
            size_weighting: None,
            shrink: 1.0,
            keep: Keep::default(),
            budget: None,
            fills_budget: false,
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
        let by_clock = (spent * self.steps() as f64) as usize;
        if self.fills_budget { by_clock } else { step.max(by_clock) }.min(self.steps() - 1)
    }

    /// Whether the step that has just ended, at `seconds`, was the last.
    pub(super) fn ends_at(&self, position: usize, seconds: f64) -> bool {
        let has_time = self.fills_budget && self.budget.is_some_and(|budget| seconds < budget.as_secs_f64());
        position + 1 == self.steps() && !has_time
    }

    /// At the pace so far, but never past the budget.
    pub(super) fn time_left(&self, position: usize, seconds: f64) -> Duration {
        let spent = Duration::from_secs_f64(seconds);
        let at_this_pace = spent.mul_f64((self.steps() - position - 1) as f64 / (position + 1) as f64);
        match self.budget.map(|budget| budget.saturating_sub(spent)) {
            Some(rest) if self.fills_budget || rest < at_this_pace => rest,
            _ => at_this_pace,
        }
    }

    /// The last quarter of a run, or 15 epochs if that is less, shows pictures as the sorter will see them.
    fn plain_steps(&self) -> usize {
        (self.steps() / 4).min(15 * self.steps_per_epoch())
    }

    pub fn uses_mosaic(&self, position: usize) -> bool {
        position + self.plain_steps() < self.steps()
    }

    pub(super) fn weighting(&self, position: usize, input: Size) -> Weighting {
        let boxes = self.box_loss.at(position as f64 / self.steps() as f64, input);
        Weighting { class: self.class_weight, with_l1: !self.uses_mosaic(position), boxes }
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

    /// A transformer needs a number of steps to settle, however short an epoch is.
    fn warm_up_steps(&self) -> usize {
        match self.arch.head() {
            Head::Queries => (self.steps() / 10).clamp(1, 2000),
            _ => (self.steps() / 20).clamp(1, 5 * self.steps_per_epoch()),
        }
    }

    /// A quadratic warm-up, then a cosine. YOLOX's official one ends where mosaic does, and stays flat.
    pub fn rate_at(&self, position: usize) -> f32 {
        let (warm_up, last_share) = (self.warm_up_steps(), self.preset.final_rate_share());
        if position < warm_up {
            return self.rate * ((position + 1) as f32 / warm_up as f32).powi(2);
        }
        let flat = if self.preset == Preset::Yolox { self.plain_steps() } else { 0 };
        let done = (position - warm_up) as f32 / (self.steps() - warm_up - flat).max(1) as f32;
        self.rate * (last_share + (1.0 - last_share) * (1.0 + (PI * done.min(1.0)).cos()) / 2.0)
    }

    pub fn update(&self, step: usize, position: usize) -> Update {
        let Constants { weight_decay, mut momentum, second_momentum } = self.preset.constants(self.optimiser);
        if (self.preset, self.optimiser) == (Preset::LdhRtdetr, Optimiser::Sgd) {
            let warm = (position as f32 / self.warm_up_steps() as f32).min(1.0);
            momentum = LDH_FIRST_MOMENTUM + warm * (momentum - LDH_FIRST_MOMENTUM);
        }
        let ramp = 1.0 - (-(step as f32 + 1.0) / 2000.0).exp();
        let gain = |momentum: f32| (1.0 - momentum.powf(step as f32 + 1.0)).recip();
        Update {
            rule: if self.optimiser == Optimiser::Adamw { Rule::AdamW } else { Rule::NesterovSgd },
            rate: self.rate_at(position),
            weight_decay,
            momentum,
            second_momentum,
            first_gain: gain(momentum),
            second_gain: gain(second_momentum),
            average_decay: match self.preset {
                // Averages the last twentieth of the run so far, so short runs gain from it too.
                Preset::Sorting => (step as f32 / (step as f32 + 20.0)).min(AVERAGE_DECAY),
                Preset::Yolox => AVERAGE_DECAY * ramp,
                _ => 0.9999 * ramp,
            },
        }
    }

    pub(super) fn restraint(&self) -> Restraint {
        let max_gradient_norm = match (self.arch.head(), self.optimiser) {
            (Head::Cells, _) => None,
            // Adam takes no notice of the scale, so this only makes all batches count alike. SGD would stand still.
            (Head::Queries, Optimiser::Adamw) => Some(0.1),
            _ => Some(10.0),
        };
        let spares_backbone = self.fine_tuning && matches!(self.preset, Preset::RtDetr | Preset::AgriDetr);
        Restraint { max_gradient_norm, backbone_rate_share: spares_backbone.then_some(0.1) }
    }
}
