//! The paper's comparison: variants of one recipe over several seeds. Each run has files of its own in one folder,
//! so any number of processes can share the runs out.

mod figures;
mod table;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use figures::Figures;
pub use table::Table;

use super::resume::labels_crc32;
use super::{Formula, Init, Settings, SimOta, Switches};
use crate::dataset::Dataset;
use crate::files;
use crate::net::{Attention, archive};

const MAX_JSON_MIB: u64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Study {
    /// Baseline, P3, SimOTA, SALW and P3+SimOTA, scored on test
    #[default]
    Paper,
    /// SimOTA's radius 1.5, 2.5 and 3.5 by top-k 10, 15 and 20, scored on val
    Simota,
}

/// What all the runs in a folder have in common. The number of seeds is no part of it, so more can be added.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Design {
    pub study: Study,
    /// Its switches say what "on" means, and its seed is the first.
    settings: Settings,
    labels_crc32: u32,
    init_crc32: Option<u32>,
}

/// One variant with one seed.
pub struct Run {
    pub variant: String,
    pub settings: Settings,
    pub model: PathBuf,
    pub result: PathBuf,
}

impl Study {
    /// The split that is reported. Settings are never chosen on `test`.
    pub fn split(self) -> &'static str {
        if self == Self::Paper { "test" } else { "val" }
    }
}

impl Design {
    pub fn new(study: Study, settings: Settings, dataset: &Dataset, init: Option<&Init>) -> Result<Self> {
        ensure!(
            init.is_none_or(|init| init.model.attention.is_none()),
            "the --init model has P3 attention, so the baseline would have it too"
        );
        let mut samples = Vec::new();
        for split in ["train", "val", study.split()] {
            samples.extend(
                dataset.split(split).context("the comparison needs train, val and test; `dataset split` makes them")?,
            );
        }
        let init_crc32 = init.map(|init| archive::checksum(&init.model.weights.0));
        Ok(Self { study, settings, labels_crc32: labels_crc32(&samples), init_crc32 })
    }

    /// Marks the folder as this design's, or refuses one that holds the runs of another.
    pub fn claim(&self, folder: &Path) -> Result<()> {
        let path = folder.join("design.json");
        if !path.exists() {
            return write_json(&path, self);
        }
        ensure!(
            read_json::<Self>(&path)? == *self,
            "{} holds a comparison with other settings or data (see its design.json); use another --out",
            folder.display()
        );
        Ok(())
    }

    /// The baseline is first.
    fn variants(&self) -> Vec<(String, Switches)> {
        let (off, given) = (Switches::default(), self.settings.switches);
        if self.study == Study::Simota {
            let variant = |radius, top_k| {
                (
                    format!("radius-{radius}-top-{top_k}"),
                    Switches { simota: SimOta { radius, top_k, ..given.simota }, ..given },
                )
            };
            return [1.5, 2.5, 3.5]
                .iter()
                .flat_map(|&radius| [10, 15, 20].map(|top_k| variant(radius, top_k)))
                .collect();
        }
        let attention = given.attention.or(Some(Attention::Residual));
        // The paper gives no values. These are the middle of the `simota` study's.
        let simota =
            if given.simota == off.simota { SimOta { radius: 2.5, top_k: 15, ..off.simota } } else { given.simota };
        let size_weighting = given.size_weighting.or(Some(Formula::Adopted));
        let variants = [
            ("baseline", off),
            ("P3", Switches { attention, ..off }),
            ("SimOTA", Switches { simota, ..off }),
            ("SALW", Switches { size_weighting, ..off }),
            ("P3+SimOTA", Switches { attention, simota, ..off }),
        ];
        variants.map(|(name, switches)| (name.to_owned(), switches)).into()
    }

    /// Seed by seed, so that a comparison that is cut short is balanced.
    pub fn runs(&self, folder: &Path, seeds: usize) -> Vec<Run> {
        let run = |seed: u64, (variant, switches): (String, Switches)| {
            let file = |extension: &str| folder.join(format!("{variant}-seed-{seed}.{extension}").to_lowercase());
            let (model, result) = (file("safetensors"), file("json"));
            Run { variant, settings: Settings { switches, seed, ..self.settings.clone() }, model, result }
        };
        let seeds = (0..seeds as u64).map(|n| self.settings.seed.wrapping_add(n));
        seeds.flat_map(|seed| self.variants().into_iter().map(move |variant| run(seed, variant))).collect()
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&files::read_text(path, MAX_JSON_MIB)?)
        .with_context(|| format!("{} is damaged; delete it, and it is made again", path.display()))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace(path, |file| Ok(writeln!(file, "{}", serde_json::to_string_pretty(value)?)?))
}
