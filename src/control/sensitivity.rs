//! The operator's one dial.

use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::domain::Presets;

const NAMES: [&str; 3] = ["gentle", "balanced", "thorough"];

/// A level, or the name of one of the model's presets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    Gentle,
    Balanced,
    Thorough,
    /// From 0, which ejects only the plainest impurities, to 100, which ejects the doubtful too.
    #[serde(untagged)]
    Level(f32),
}

impl Sensitivity {
    pub fn level(self, presets: Presets) -> f32 {
        match self {
            Self::Gentle => presets.gentle,
            Self::Balanced => presets.balanced,
            Self::Thorough => presets.thorough,
            Self::Level(level) => level,
        }
    }
}

impl From<f32> for Sensitivity {
    fn from(level: f32) -> Self {
        Self::Level(level)
    }
}

// A derived reader would only say that no variant matched.
impl<'de> Deserialize<'de> for Sensitivity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LevelOrName)
    }
}

struct LevelOrName;

impl Visitor<'_> for LevelOrName {
    type Value = Sensitivity;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a number from 0 to 100 or one of: {}", NAMES.join(" "))
    }

    fn visit_f64<E: Error>(self, level: f64) -> Result<Sensitivity, E> {
        Ok(Sensitivity::Level(level as f32))
    }

    fn visit_i64<E: Error>(self, level: i64) -> Result<Sensitivity, E> {
        self.visit_f64(level as f64)
    }

    fn visit_u64<E: Error>(self, level: u64) -> Result<Sensitivity, E> {
        self.visit_f64(level as f64)
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Sensitivity, E> {
        match name.trim().to_lowercase().as_str() {
            "gentle" => Ok(Sensitivity::Gentle),
            "balanced" => Ok(Sensitivity::Balanced),
            "thorough" => Ok(Sensitivity::Thorough),
            other => other.parse().map(Sensitivity::Level).map_err(|_| E::unknown_variant(name, &NAMES)),
        }
    }
}
