//! `dataset`: the tools for labelled pictures.

mod check;
mod convert;
mod mine;
mod split;

use anyhow::Result;
use clap::Subcommand;
use indicatif::ProgressBar;

use super::output::Output;
use crate::dataset::{Dataset, Likenesses};

#[derive(Subcommand)]
pub enum Command {
    /// Name every problem in a data set, and count its classes and sizes
    Check(check::Args),
    /// Write a data set in another format
    Convert(convert::Args),
    /// Pick the pictures of a recording that a model is unsure of, pre-labelled for correction
    Mine(mine::Args),
    /// Share pictures among train, val and test, keeping videos and near-duplicates together
    Split(split::Args),
}

impl Command {
    pub fn run(self, output: Output) -> Result<()> {
        match self {
            Self::Check(args) => args.run(output),
            Self::Convert(args) => output.print(&args.run()?),
            Self::Mine(args) => output.print(&args.run()?),
            Self::Split(args) => output.print(&args.run()?),
        }
    }
}

fn compare_pictures(dataset: &Dataset) -> Likenesses {
    let progress = ProgressBar::new(dataset.samples.len() as u64).with_finish(indicatif::ProgressFinish::AndClear);
    Likenesses::of(&dataset.samples, || progress.inc(1))
}
