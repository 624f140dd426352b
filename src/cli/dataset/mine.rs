//! `dataset mine`: the pictures of a recording that are most worth correcting.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;

use crate::cli::interrupt::interrupts;
use crate::cli::model_args::{ModelArgs, count};
use crate::dataset::{Format, Writer};
use crate::domain::Label;
use crate::eval::TextTable;
use crate::teach::{Footage, LEAST_MINED_SCORE, Reason, mine};
use crate::vision::{Detector, DetectorOptions};

#[derive(clap::Args)]
pub struct Args {
    /// A recording, or a folder of pictures
    recording: PathBuf,
    /// A new or empty folder
    out: PathBuf,
    /// The most pictures to pick
    #[arg(long, default_value_t = 50, value_parser = count(2000))]
    count: usize,
    /// The form of the labels, for the tool that will correct them
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true, default_value = "labelme")]
    to: Format,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Serialize)]
pub struct Mined {
    out: PathBuf,
    searched: usize,
    images: usize,
    boxes: usize,
    /// The most useful first.
    picks: Vec<Picked>,
}

#[derive(Serialize)]
struct Picked {
    name: String,
    source: PathBuf,
    doubts: Vec<Doubted>,
}

#[derive(Serialize)]
struct Doubted {
    reason: Reason,
    class: String,
    score: f32,
    r#box: [f32; 4],
}

impl Args {
    pub fn run(self) -> Result<Mined> {
        let (footage, model, interrupts) = (Footage::open(&self.recording)?, self.model.load()?, interrupts()?);
        let writer =
            Writer::create(&self.out, self.to, model.classes.iter().map(|class| class.name.clone()).collect())?;
        let mut detector =
            Detector::new(&model, &DetectorOptions { confidence: Some(LEAST_MINED_SCORE), ..self.model.options() })?;
        let progress = ProgressBar::new(footage.pictures.len() as u64).with_finish(ProgressFinish::AndClear);
        let picks = mine(&footage, &model.classes, self.count, |picture| {
            ensure!(interrupts.is_empty(), "interrupted; nothing was written");
            progress.inc(1);
            detector.detect(picture)
        })?;
        // Sets from several recordings can then be put together.
        let real = self.recording.canonicalize()?;
        let prefix = real.file_name().unwrap_or_default().to_string_lossy().trim_start_matches('.').replace('\\', "-");
        let mut mined =
            Mined { out: self.out, searched: footage.pictures.len(), images: picks.len(), boxes: 0, picks: Vec::new() };
        for pick in picks {
            let (source, name) = (&footage.pictures[pick.picture], format!("{prefix}-{:06}", pick.picture));
            let labels =
                pick.detections.iter().filter_map(|(found, _)| Label::seen(found.bounds, found.class_id, footage.size));
            let labels: Vec<_> = labels.collect();
            writer.add_file(&name, "train", source, &labels)?;
            let doubts = pick.detections.into_iter().filter_map(|(found, reason)| {
                let class = model.classes[found.class_id].name.clone();
                Some(Doubted {
                    reason: reason?,
                    class,
                    score: found.score,
                    r#box: found.bounds.corners().map(f32::round),
                })
            });
            mined.boxes += labels.len();
            mined.picks.push(Picked { name, source: source.clone(), doubts: doubts.collect() });
        }
        if mined.images > 0 {
            writer.finish()?;
        }
        Ok(mined)
    }
}

impl fmt::Display for Mined {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { out, searched, images, boxes, picks } = self;
        if picks.is_empty() {
            return write!(f, "The model doubts nothing in these {searched} pictures, so nothing was written.");
        }
        let mut table = TextTable::new(["Picture", "Disputed objects", "Uncertain objects"]);
        for Picked { name, doubts, .. } in picks {
            let count = |reason| doubts.iter().filter(|doubt| doubt.reason == reason).count().to_string();
            table.row([name.clone(), count(Reason::Disputed), count(Reason::Uncertain)]);
        }
        writeln!(
            f,
            "{table}\nWrote {images} of {searched} pictures to {}, with {boxes} model-labelled boxes.",
            out.display()
        )?;
        write!(f, "Check every box, and add the missing ones, before training on them.")
    }
}
