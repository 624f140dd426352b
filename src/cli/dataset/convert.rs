//! `dataset convert`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde::Serialize;

use crate::cli::dataset_args::DatasetArgs;
use crate::cli::interrupt::interrupts;
use crate::dataset::{Copied, Dataset, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    dataset: DatasetArgs,
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    to: Format,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

#[derive(Serialize)]
pub struct Written {
    folder: PathBuf,
    #[serde(flatten)]
    copied: Copied,
}

impl Args {
    pub fn run(self) -> Result<Written> {
        let dataset = self.dataset.open()?;
        write(&dataset, self.out, self.to, &dataset.sides())
    }
}

/// Shows progress, and leaves nothing behind on Ctrl-C.
pub fn write(dataset: &Dataset, folder: PathBuf, format: Format, sides: &[&str]) -> Result<Written> {
    let (interrupts, progress) = (interrupts()?, ProgressBar::new(sides.len() as u64));
    let copied = dataset.copy_to(&folder, format, sides, || {
        ensure!(interrupts.is_empty(), "interrupted; nothing was written");
        progress.inc(1);
        Ok(())
    });
    progress.finish_and_clear();
    Ok(Written { copied: copied?, folder })
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Copied { format, images, boxes, lost } = &self.copied;
        write!(f, "Wrote {images} pictures with {boxes} boxes to {}, as {format}.", self.folder.display())?;
        lost.iter().try_for_each(|loss| write!(f, "\nNote: {loss}."))
    }
}
