//! The architectures that users can name.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::Graph;
use super::yolox::{self, Variant};
use crate::domain::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arch {
    YoloxNano,
    YoloxTiny,
    YoloxS,
    YoloxM,
    YoloxL,
    YoloxX,
}

/// Channel attention on the finest features (P3), in both the backbone and the neck.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Attention {
    /// Added to the features, and zero at first, so that trained weights lose nothing
    Residual,
    /// Replaces the features, as the paper describes it
    Inline,
}

impl Arch {
    pub fn graph(self, classes: usize) -> Graph {
        self.graph_with(None, classes)
    }

    pub fn graph_with(self, attention: Option<Attention>, classes: usize) -> Graph {
        let (repeats, width) = match self {
            Self::YoloxNano => (1, 16),
            Self::YoloxTiny => (1, 24),
            Self::YoloxS => (1, 32),
            Self::YoloxM => (2, 48),
            Self::YoloxL => (3, 64),
            Self::YoloxX => (4, 80),
        };
        yolox::graph(Variant { repeats, width, depthwise: self == Self::YoloxNano, attention }, classes)
    }

    /// Small networks underfit, so they are trained with gentler augmentation.
    pub fn is_small(self) -> bool {
        matches!(self, Self::YoloxNano | Self::YoloxTiny)
    }

    /// The input size of the official weights.
    pub fn usual_size(self) -> Size {
        if self.is_small() { Size::new(416, 416) } else { Size::new(640, 640) }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameter_counts_match_the_official_networks() {
        let counts: Vec<_> = Arch::value_variants().iter().map(|arch| arch.graph(80).parameter_count()).collect();
        assert_eq!(counts, [912_159, 5_055_855, 8_968_255, 25_326_495, 54_208_895, 99_071_455]);
        assert_eq!(Arch::YoloxS.graph(3).parameter_count(), 8_938_456);
        // Twice: 128 to 8 to 128 with biases, and a 3x3 convolution with its batch norm.
        let added = 2 * (2 * 128 * 8 + 8 + 128 + 9 * 128 * 128 + 2 * 128);
        assert_eq!(Arch::YoloxS.graph_with(Some(Attention::Inline), 3).parameter_count(), 8_938_456 + added);
    }
}
