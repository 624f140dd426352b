//! The recipes that users can name: ours, and each paper's.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::Augmentation;
use crate::net::{Arch, Head};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preset {
    /// For short runs on pictures of a belt
    #[default]
    Sorting,
    /// The official YOLOX recipe, as the paper used it
    Yolox,
    /// RT-DETR's: AdamW at a steady 0.0001, for 72 epochs
    RtDetr,
    /// Agri-DETR's: the same at 0.0002, for 150 epochs
    AgriDetr,
    /// LDH-RTDETR's: SGD at 0.001, for 300 epochs
    LdhRtdetr,
    /// SugarRow-YOLO's: AdamW at 0.01, for 200 epochs
    Sugarrow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimiser {
    /// Far quicker to learn in short runs
    #[default]
    Adamw,
    /// Nesterov momentum, as in YOLOX's official recipe
    Sgd,
}

/// What a preset fixes. The rest follows from the architecture and the data set.
#[derive(Clone, Copy, Default)]
pub(super) struct Fixed {
    pub epochs: Option<usize>,
    pub batch: Option<usize>,
    pub optimiser: Optimiser,
    pub rate: Option<f32>,
    pub augmentation: Option<Augmentation>,
}

/// An optimiser's lesser numbers.
pub(super) struct Constants {
    pub weight_decay: f32,
    pub momentum: f32,
    pub second_momentum: f32,
}

impl Preset {
    pub(super) fn fixed(self) -> Fixed {
        let paper = |epochs, batch, optimiser, rate, augmentation| Fixed {
            epochs: Some(epochs),
            batch: Some(batch),
            optimiser,
            rate: Some(rate),
            augmentation: Some(augmentation),
        };
        match self {
            Self::Sorting => Fixed::default(),
            Self::Yolox => Fixed {
                epochs: Some(300),
                optimiser: Optimiser::Sgd,
                augmentation: Some(Augmentation::Basic),
                ..Default::default()
            },
            Self::RtDetr => paper(72, 16, Optimiser::Adamw, 1e-4, Augmentation::ZoomCrop),
            Self::AgriDetr => paper(150, 16, Optimiser::Adamw, 2e-4, Augmentation::ClassAware),
            Self::LdhRtdetr => paper(300, 8, Optimiser::Sgd, 1e-3, Augmentation::Ldh),
            Self::Sugarrow => paper(200, 8, Optimiser::Adamw, 1e-2, Augmentation::Sugarrow),
        }
    }

    pub(super) fn constants(self, optimiser: Optimiser) -> Constants {
        let (weight_decay, momentum, second_momentum) = match (self, optimiser) {
            (Self::RtDetr | Self::AgriDetr, Optimiser::Adamw) => (1e-4, 0.9, 0.999),
            (Self::Sugarrow, _) => (5e-4, 0.937, 0.999),
            (Self::LdhRtdetr, Optimiser::Sgd) => (5e-3, 0.911, 0.99),
            (_, Optimiser::Adamw) => (0.05, 0.9, 0.99),
            (_, Optimiser::Sgd) => (5e-4, 0.9, 0.99),
        };
        Constants { weight_decay, momentum, second_momentum }
    }

    /// The companion papers show their networks only the pictures and their copies.
    pub(super) fn has_mosaic(self) -> bool {
        matches!(self, Self::Sorting | Self::Yolox)
    }

    /// RT-DETR's rate never falls.
    pub(super) fn final_rate_share(self) -> f32 {
        if matches!(self, Self::RtDetr | Self::AgriDetr) { 1.0 } else { 0.05 }
    }
}

impl Optimiser {
    pub fn usual_rate(self, arch: Arch, batch: usize, fine_tuning: bool) -> f32 {
        match (self, arch.head()) {
            (Self::Adamw, Head::Queries) if fine_tuning => 1e-4,
            (Self::Adamw, Head::Queries) => 5e-4,
            (Self::Adamw, _) if fine_tuning => 1e-3,
            (Self::Adamw, Head::Distributions) => 6e-3,
            (Self::Adamw, _) if arch.is_small() => 8e-3,
            (Self::Adamw, _) => 3e-3,
            (Self::Sgd, _) => 0.01 * batch as f32 / 64.0,
        }
    }
}
