//! `dataset`: the tools for labelled pictures.

mod convert;

use anyhow::Result;
use clap::Subcommand;

use super::output::Output;

#[derive(Subcommand)]
pub enum Command {
    /// Write a data set in another format
    Convert(convert::Args),
}

impl Command {
    pub fn run(self, output: Output) -> Result<()> {
        match self {
            Self::Convert(args) => output.print(&args.run()?),
        }
    }
}
