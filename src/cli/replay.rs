//! `replay`: a recording in, valve pulses out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish};

use super::Output;
use super::model_args::ModelArgs;
use crate::config::Config;
use crate::domain::{Class, Detection, Size};
use crate::files;
use crate::journal::{Recording, write_pulses};
use crate::runtime::replay::replay;
use crate::vision::{Detector, Model};

#[derive(clap::Args)]
pub struct Replay {
    /// A folder with encoder.csv, frames.csv, and pictures or detections.csv
    recording: PathBuf,
    /// The rig that the recording was made on
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Where to write the pulses
    #[arg(long, value_name = "OUT.csv")]
    pulses: PathBuf,
    #[command(flatten)]
    model: ModelArgs,
}

impl Replay {
    pub fn run(self, output: Output) -> Result<()> {
        files::ensure_spares(&self.pulses, self.model.model.iter().chain([&self.config]))?;
        let mut settings = Config::load(&self.config)?.control();
        let recording = Recording::open(&self.recording, settings.camera.size)?;
        ensure!(
            !recording.owns(&self.pulses),
            "{} is part of the recording; write the pulses elsewhere",
            self.pulses.display()
        );
        let (report, pulses) = if recording.has_detections() {
            if self.model.model.is_some() {
                self.model.load()?;
                eprintln!("The model is not used: detections.csv stands in for it.");
            }
            replay(recording, &settings, &Class::harvest(), |_| unreachable!("no frame has a picture"))?
        } else {
            let model = self.model.load_for_sorting()?;
            settings.tuning = model.tuning();
            let detect = picture_detector(&model, &self.model, settings.camera.size)?;
            replay(recording, &settings, &model.classes, detect)?
        };
        write_pulses(&self.pulses, &pulses)?;
        output.print(&report)
    }
}

/// Detects in a recording's pictures as the live sorter would, and shows how far it has come.
pub fn picture_detector(
    model: &Model,
    args: &ModelArgs,
    rig_size: Size,
) -> Result<impl FnMut(&Path) -> Result<Vec<Detection>> + use<>> {
    let mut detector = Detector::new(model, &args.sorting_options())?;
    let progress = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    Ok(move |path: &Path| {
        progress.set_message(path.display().to_string());
        let picture = files::read_picture(path)?;
        let size = Size::of(&picture);
        ensure!(size == rig_size, "{} is {size}, but `camera.size` is {rig_size}", path.display());
        detector.detect(&picture).with_context(|| format!("cannot detect in {}", path.display()))
    })
}
