//! The file from which a stopped run carries on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use candle_core::Tensor;
use serde::{Deserialize, Serialize};

use super::Recipe;
use crate::dataset::Sample;
use crate::files;
use crate::net::{Trainable, archive};
use crate::vision::Model;

const KIND: &str = "potato-sorter training state";
const FORMAT_VERSION: u32 = 1;
const MAX_MIB: u64 = 8192;

/// What makes two runs the same one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Identity {
    recipe: Recipe,
    classes: Vec<String>,
    labels_crc32: u32,
    start_crc32: u32,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    run: Identity,
    next_step: usize,
}

pub struct ResumeFile {
    pub path: PathBuf,
    run: Identity,
}

impl ResumeFile {
    pub fn new(out: &Path, recipe: &Recipe, start: &Model, samples: &[&Sample]) -> Self {
        let mut labels = crc32fast::Hasher::new();
        for sample in samples {
            labels.update(format!("{:?}{:?}", sample.picture.file_name(), sample.labels).as_bytes());
        }
        let run = Identity {
            recipe: recipe.clone(),
            classes: start.classes.iter().map(|class| class.name.clone()).collect(),
            labels_crc32: labels.finalize(),
            start_crc32: archive::checksum(&start.weights.0),
        };
        Self { path: out.with_added_extension("resume"), run }
    }

    /// Restores the network if a run was stopped, and gives the next step.
    pub fn load(&self, network: &mut Trainable) -> Result<usize> {
        if !self.path.exists() {
            return Ok(0);
        }
        let bytes = files::read_bytes(&self.path, MAX_MIB)?;
        let mut restore = || {
            let (manifest, tensors): (Manifest, BTreeMap<String, Tensor>) =
                archive::parse(KIND, FORMAT_VERSION, &bytes)?;
            let Recipe { arch, size, epochs, batch, pictures, .. } = manifest.run.recipe;
            ensure!(
                manifest.run == self.run,
                "it is of a run with other settings or data ({arch}, {size}, {epochs} epochs, batch {batch}, {pictures} pictures)"
            );
            network.restore(&tensors)?;
            Ok(manifest.next_step)
        };
        restore().with_context(|| format!("cannot resume from {} (delete it to start afresh)", self.path.display()))
    }

    pub fn save(&self, network: &Trainable, next_step: usize) -> Result<()> {
        let (manifest, tensors) = (Manifest { run: self.run.clone(), next_step }, network.snapshot()?);
        files::replace(&self.path, |file| archive::write(KIND, FORMAT_VERSION, &manifest, &tensors, file))
    }
}
