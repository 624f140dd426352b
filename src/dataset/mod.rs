//! Labelled pictures on disk.

mod voc;
mod voc_labels;
pub mod voc_writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::domain::Label;

pub struct Dataset {
    pub root: PathBuf,
    /// In lower case: potato, clod and stone first, then the rest by name.
    pub classes: Vec<String>,
    pub samples: Vec<Sample>,
    /// What is odd about the set, though not wrong.
    pub cautions: Vec<String>,
    /// Indices into `samples`. A set that lists no splits is all `train`.
    splits: BTreeMap<String, Vec<usize>>,
}

pub struct Sample {
    pub picture: PathBuf,
    pub labels: Vec<Label>,
}

impl Dataset {
    pub fn open(root: &Path) -> Result<Self> {
        ensure!(!root.is_file(), "{} is a file; name the folder of a VOC data set", root.display());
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
