use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::value_parser;
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;

use crate::cli::interrupt::interrupts;
use crate::dataset::{Format, Writer};
use crate::domain::{Class, Size};
use crate::sim::paint::{CutOuts, random_scene};

const SIDES_PX: std::ops::RangeInclusive<usize> = 64..=2048;
/// One picture in this many goes to the `val` split.
const VAL_EVERY: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder
    out: PathBuf,
    /// How many pictures; the last tenth is the `val` split
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    count: u32,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, value_name = "WxH", default_value = "512x384")]
    size: Size,
    /// Photos of single objects to mix with the drawn ones: RGBA PNG files in potato/, stone/ and optionally clod/
    #[arg(long, value_name = "DIR")]
    cut_outs: Option<PathBuf>,
    /// Source photos to leave out, as in potato/photo09,stone/photo02
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', requires = "cut_outs")]
    hold_out: Vec<String>,
}

#[derive(Serialize)]
pub struct Written {
    pub folder: PathBuf,
    pub images: usize,
    pub boxes: usize,
    pub cut_outs: usize,
}

impl Args {
    pub fn run(self) -> Result<Written> {
        ensure!(
            SIDES_PX.contains(&self.size.width) && SIDES_PX.contains(&self.size.height),
            "--size is {}, and each side must be {} to {} pixels",
            self.size,
            SIDES_PX.start(),
            SIDES_PX.end()
        );
        let cut_outs =
            self.cut_outs.map(|folder| CutOuts::load(&folder, &self.hold_out)).transpose()?.unwrap_or_default();
        let interrupts = interrupts()?;
        let writer =
            Writer::create(&self.out, Format::Voc, Class::harvest().into_iter().map(|class| class.name).collect())?;
        let names: Vec<_> = (0..self.count).map(|index| format!("{index:06}")).collect();
        let progress = ProgressBar::new(self.count.into());
        let paint = |(index, name): (usize, &String)| {
            ensure!(interrupts.is_empty(), "interrupted; nothing was written");
            let scene = random_scene(self.seed, index as u64, self.size, &cut_outs);
            progress.inc(1);
            let split = if index < names.len() - names.len() / VAL_EVERY { "train" } else { "val" };
            writer
                .add_picture(name, split, &scene.picture, scene.jpeg_quality, &scene.labels)
                .map(|()| scene.labels.len())
        };
        let boxes = names.par_iter().enumerate().map(paint).sum::<Result<usize>>()?;
        progress.finish_and_clear();
        writer.finish()?;
        Ok(Written { folder: self.out, images: names.len(), boxes, cut_outs: cut_outs.count() })
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { folder, images, boxes, cut_outs } = self;
        write!(f, "Wrote {images} simulated pictures with {boxes} boxes to {} ({cut_outs} cut-outs).", folder.display())
    }
}
