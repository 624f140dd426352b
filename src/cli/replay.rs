//! `replay`: a recording in, valve pulses out.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::Output;
use crate::config::Config;
use crate::domain::Class;
use crate::journal::{Recording, write_pulses};
use crate::runtime::replay::replay;

#[derive(Args)]
pub struct Replay {
    /// A folder with encoder.csv, frames.csv, and pictures or detections.csv
    recording: PathBuf,
    /// The rig that the recording was made on
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Where to write the pulses
    #[arg(long, value_name = "OUT.csv")]
    pulses: PathBuf,
}

impl Replay {
    pub fn run(self, output: Output) -> Result<()> {
        let settings = Config::load(&self.config)?.control();
        let recording = Recording::open(&self.recording, settings.camera.size)?;
        let detect = |path: &Path| bail!("{} needs a detector, and this build has none", path.display());
        let (report, pulses) = replay(recording, &settings, &Class::harvest(), detect)?;
        write_pulses(&self.pulses, &pulses)?;
        output.print(&report)
    }
}
