//! `dataset split`.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use serde::Serialize;

use super::compare_pictures;
use super::convert::{Written, write};
use crate::cli::dataset_args::DatasetArgs;
use crate::dataset::{Census, Format, Likenesses, Named, Partition, Plan};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    dataset: DatasetArgs,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The share of the pictures to tune on
    #[arg(long, value_name = "PERCENT", default_value_t = 20, value_parser = value_parser!(u8).range(..100))]
    val: u8,
    /// The share of the pictures to report on
    #[arg(long, value_name = "PERCENT", default_value_t = 10, value_parser = value_parser!(u8).range(..100))]
    test: u8,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Cut videos into stretches of neighbouring frames, where there are too few to keep whole
    #[arg(long)]
    cut_videos: bool,
    /// [default: the set's own]
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    to: Option<Format>,
}

#[derive(Serialize)]
pub struct Split {
    #[serde(flatten)]
    written: Written,
    groups: usize,
    splits: Named<Census>,
    notes: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<Split> {
        let dataset = self.dataset.open()?;
        // Before the slow part.
        dataset.ensure_can_copy_to(&self.out)?;
        let Likenesses { pairs, failures } = compare_pictures(&dataset);
        failures.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))?;
        let plan = Plan { val_pct: self.val, test_pct: self.test, seed: self.seed, cut_videos: self.cut_videos };
        let Partition { sides, groups, notes } = Partition::of(&dataset, &pairs, plan)?;
        let census = |name: &str| {
            let members = dataset.samples.iter().zip(&sides).filter(|(_, side)| **side == name);
            (name.to_owned(), Census::of(&dataset, members.map(|(sample, _)| sample)))
        };
        let splits = ["train", "val", "test"].map(census).into_iter().filter(|(_, census)| census.images > 0).collect();
        let written = write(&dataset, self.out, self.to.unwrap_or(dataset.format), &sides)?;
        Ok(Split { written, groups, splits: Named(splits), notes })
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { written, groups, splits, notes } = self;
        write!(f, "{splits}\n\nVideos, copies and near-duplicates stayed together, in {groups} groups.\n{written}")?;
        notes.iter().try_for_each(|note| write!(f, "\nNote: {note}."))
    }
}
