//! The settings of a training run, and the schedule that follows from them.

use std::f32::consts::PI;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::loss::Weighting;
use crate::domain::Size;
use crate::net::{Arch, Rule, Update};

/// The official loss has 1. Crop is easy to find and hard to tell from clods, so naming it gets more weight.
pub const CLASS_WEIGHT: f32 = 10.0;
const MOMENTUM: f32 = 0.9;
const SECOND_MOMENTUM: f32 = 0.99;
const FINAL_RATE_SHARE: f32 = 0.05;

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
    pub seed: u64,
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
            seed: 0,
        }
    }

    pub fn steps_per_epoch(&self) -> usize {
        self.pictures.div_ceil(self.batch)
    }

    pub fn steps(&self) -> usize {
        self.epochs * self.steps_per_epoch()
    }

    /// The last quarter of a run, or 15 epochs if that is less, shows pictures as the sorter will see them.
    pub fn uses_mosaic(&self, step: usize) -> bool {
        step + (self.steps() / 4).min(15 * self.steps_per_epoch()) < self.steps()
    }

    pub(super) fn weighting(&self, step: usize) -> Weighting {
        Weighting { class: self.class_weight, with_l1: !self.uses_mosaic(step) }
    }

    /// A quadratic warm-up, then a cosine.
    pub fn rate_at(&self, step: usize) -> f32 {
        let warm_up = (self.steps() / 20).clamp(1, 5 * self.steps_per_epoch());
        if step < warm_up {
            return self.rate * ((step + 1) as f32 / warm_up as f32).powi(2);
        }
        let done = (step - warm_up) as f32 / (self.steps() - warm_up).max(1) as f32;
        self.rate * (FINAL_RATE_SHARE + (1.0 - FINAL_RATE_SHARE) * (1.0 + (PI * done.min(1.0)).cos()) / 2.0)
    }

    pub fn update(&self, step: usize) -> Update {
        let (rule, weight_decay) = match self.optimiser {
            Optimiser::Adamw => (Rule::AdamW, 0.05),
            Optimiser::Sgd => (Rule::NesterovSgd, 5e-4),
        };
        let gain = |momentum: f32| (1.0 - momentum.powf(step as f32 + 1.0)).recip();
        Update {
            rule,
            rate: self.rate_at(step),
            weight_decay,
            momentum: MOMENTUM,
            second_momentum: SECOND_MOMENTUM,
            first_gain: gain(MOMENTUM),
            second_gain: gain(SECOND_MOMENTUM),
            // Averages the last twentieth of the run so far, so short runs gain from it too.
            average_decay: (step as f32 / (step as f32 + 20.0)).min(0.9998),
        }
    }
}
