//! What tuning a model tells the sorter.

use serde::{Deserialize, Serialize};

/// The default is an untuned model's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tuning {
    /// A look speaks for ejection only if its box has an ejected class and this score. Untuned, its scores decide.
    pub impurity_conf: Option<f32>,
    pub presets: Presets,
}

/// The sensitivities, from 0 to 100, that the presets' names stand for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Presets {
    pub gentle: f32,
    pub balanced: f32,
    pub thorough: f32,
}

impl Default for Presets {
    fn default() -> Self {
        Self { gentle: 25.0, balanced: 50.0, thorough: 75.0 }
    }
}
