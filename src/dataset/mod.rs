//! Labelled pictures on disk.

mod voc;
pub mod voc_writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::domain::Label;

pub struct Dataset {
    pub root: PathBuf,
    /// In lower case: potato, clod and stone first, then the rest by name.
    pub classes: Vec<String>,
    pub samples: Vec<Sample>,
    /// Indices into `samples`. A set that lists no splits is all `train`.
    splits: BTreeMap<String, Vec<usize>>,
}

pub struct Sample {
    pub picture: PathBuf,
    pub labels: Vec<Label>,
}

impl Dataset {
    pub fn open(root: &Path) -> Result<Self> {
        voc::read(root)
    }

    pub fn split(&self, name: &str) -> Result<Vec<&Sample>> {
        let members = self.splits.get(name).with_context(|| {
            let known = self.splits.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            format!("{} has no pictures in a split named {name}; it has: {known}", self.root.display())
        })?;
        Ok(members.iter().map(|&index| &self.samples[index]).collect())
    }
}

/// The one rule by which class names are compared: letter case and surrounding space do not count, and the
/// Japanese names in the paper's labels mean potato, clod and stone.
pub fn class_key(name: &str) -> String {
    match name.trim().to_lowercase().as_str() {
        "baresho" => "potato",
        "dokai" => "clod",
        "ishi" => "stone",
        other => other,
    }
    .to_owned()
}
