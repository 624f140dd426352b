//! `simulate`: what the simulator does besides standing in for a harvester under `run`.

mod dataset;

use anyhow::Result;
use clap::Subcommand;

use super::output::Output;

#[derive(Subcommand)]
pub enum Simulate {
    /// Paint a labelled VOC data set of potatoes, clods and stones
    Dataset(dataset::Args),
}

impl Simulate {
    pub fn run(self, output: Output) -> Result<()> {
        match self {
            Self::Dataset(args) => output.print(&args.run()?),
        }
    }
}
