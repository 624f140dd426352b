//! `simulate`: what the simulator does besides standing in for a harvester under `run`.

mod compare;
mod dataset;
mod footage;

use std::path::Path;

use anyhow::Result;
use clap::Subcommand;

use super::output::Output;
use super::rig::Rig;
use crate::control::Settings;
use crate::sim::{Machine, SimulatorSettings};

#[derive(Subcommand)]
pub enum Simulate {
    /// Paint a labelled VOC data set of potatoes, clods and stones
    Dataset(dataset::Args),
    /// Write a recording of the simulated harvester, as `record` would, in virtual time
    Recording(footage::RecordingArgs),
    /// Photograph the simulated harvester's belt, as a labelled VOC data set
    Photos(footage::PhotosArgs),
    /// Sort the same simulated crop with the controller and with the plain method, in virtual time
    Compare(compare::Args),
}

impl Simulate {
    pub fn run(self, output: Output) -> Result<()> {
        match self {
            Self::Dataset(args) => output.print(&args.run()?),
            Self::Recording(args) => output.print(&args.run()?),
            Self::Photos(args) => output.print(&args.run()?),
            Self::Compare(args) => output.print(&args.run()?),
        }
    }
}

/// A rig's settings, and the simulated harvester that stands in for it.
pub struct Simulation {
    pub rig: Settings,
    pub simulator: SimulatorSettings,
    pub machine: Machine,
}

impl Simulation {
    /// Without a file, the demo.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let rig = Rig::load(path)?;
        Ok(Self { machine: rig.machine()?, rig: rig.config.control(), simulator: rig.config.simulator })
    }
}

/// A dash for a share of nothing.
pub fn percent(pct: Option<f64>, decimals: usize) -> String {
    pct.map_or("-".to_owned(), |pct| format!("{pct:.decimals$}%"))
}
