//! `teach`: a model from recordings of one class each, with no box drawn.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::Output;
use super::destination::{ensure_fit_for, ensure_fit_for_bundle};
use super::interrupt::interrupts;
use super::model_args::{ComputeArgs, between, count};
use super::train::{STOPPED, progress_display};
use crate::dataset::{class_key, ensure_ejectable};
use crate::domain::{Class, Role, Size};
use crate::eval::Tally;
use crate::files;
use crate::net::Hardware;
use crate::teach::{Census, Course, Lesson, Sources, USUAL_STEPS, Workshop, write_report};
use crate::train::Init;
use crate::vision::Thresholds;

#[derive(clap::Args)]
pub struct Teach {
    /// A recording, or a folder of pictures, of the running belt with nothing on it
    #[arg(long, value_name = "DIR")]
    empty: PathBuf,
    /// Batches of one class each, to be kept. Without NAME, the class is named as its folder is
    #[arg(long, value_name = "[NAME=]DIR", num_args = 1.., required = true)]
    keep: Vec<PathBuf>,
    /// Likewise, to be ejected
    #[arg(long, value_name = "[NAME=]DIR", num_args = 1.., required = true)]
    eject: Vec<PathBuf>,
    /// The bundle to write. After a stop or a kill, the same command carries on
    #[arg(long)]
    out: PathBuf,
    /// The page that shows what was found, and what was doubted [default: OUT.html]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Stop once the objects are found and the page is written
    #[arg(long)]
    find_only: bool,
    /// Start from this bundle or official .pth
    #[arg(long, value_name = "MODEL", default_value = "starter")]
    init: PathBuf,
    /// The network's input, each side a multiple of 32 [default: as large as that of --init, in the camera's shape]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// How long to train
    #[arg(long, default_value_t = USUAL_STEPS, value_parser = count(1_000_000))]
    steps: usize,
    /// Train for no longer than this, hurrying through the steps if need be
    #[arg(long, default_value_t = 15.0, value_parser = between(0.01, 1e6))]
    minutes: f32,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    compute: ComputeArgs,
}

#[derive(Serialize)]
struct Summary {
    report: PathBuf,
    seconds: f64,
    #[serde(flatten)]
    census: Census,
    #[serde(flatten)]
    model: Option<ModelSummary>,
}

#[derive(Serialize)]
struct ModelSummary {
    out: PathBuf,
    steps: usize,
    #[serde(flatten)]
    thresholds: Thresholds,
    #[serde(flatten)]
    tally: Tally,
}

impl Teach {
    pub fn run(self, output: Output) -> Result<()> {
        let began = Instant::now();
        self.compute.limit_threads()?;
        let (sources, report) = (self.sources()?, self.report.clone().unwrap_or(self.out.with_added_extension("html")));
        ensure!(std::path::absolute(&report)? != std::path::absolute(&self.out)?, "--report and --out name one file");
        let unfit = self.out.with_added_extension("unfit");
        for written in [&self.out, &unfit, &report] {
            files::ensure_spares(written, [&self.init])?;
            let is_in_source =
                written.canonicalize().is_ok_and(|real| sources.folders().any(|folder| holds(folder, &real)));
            ensure!(
                !is_in_source,
                "{} is among the recordings, and would be replaced; write elsewhere",
                written.display()
            );
        }
        [&self.out, &unfit].into_iter().try_for_each(|path| ensure_fit_for_bundle(path))?;
        ensure_fit_for("html", &report)?;
        let (init, hardware) = (Init::load(&self.init)?, Hardware::open(self.compute.device)?);

        eprintln!("Finding the objects.");
        let input_for = |camera| self.size.unwrap_or(shaped_like(camera, init.model.input_size));
        let mut lesson = Lesson::gather(&sources, input_for, self.seed)?;
        write_report(&report, &lesson, None)?;
        lesson.check().with_context(|| format!("cannot teach from what {} shows", report.display()))?;
        let mut summary = Summary { report, seconds: 0.0, census: lesson.census(), model: None };
        let mut shortfall = None;
        if !self.find_only {
            eprintln!("{summary}\nTraining for {} steps, on {hardware}.", self.steps);
            let course =
                Course { init: &init, steps: self.steps, budget: Duration::from_secs_f32(60.0 * self.minutes) };
            let (workshop, interrupts) = (Workshop::beside(&self.out)?, interrupts()?);
            let taught = course.run(&mut lesson, &workshop, &hardware, |recipe| progress_display(recipe, &interrupts));
            let taught = taught?.context(STOPPED)?;
            // A model that is in use must not give way to one that is unfit.
            let out = if taught.tuning.shortfall.is_none() { self.out.clone() } else { unfit.clone() };
            taught.model.save(&out)?;
            write_report(&summary.report, &lesson, Some(&taught))?;
            workshop.clear()?;
            let (thresholds, tally) = (taught.model.thresholds, taught.tuning.reported);
            summary.model = Some(ModelSummary { out, steps: taught.steps, thresholds, tally });
            (summary.census, shortfall) = (lesson.census(), taught.tuning.shortfall);
        }
        output.print(&Summary { seconds: began.elapsed().as_secs_f64(), ..summary })?;
        if let Some(shortfall) = shortfall {
            bail!(
                "{} was not written: the model is not fit to sort with, as {shortfall}. Look at its mistakes on the \
                 page; record larger or cleaner batches, or give more --steps and --minutes",
                self.out.display()
            );
        }
        Ok(())
    }

    fn sources(&self) -> Result<Sources> {
        let kept = self.keep.iter().map(|argument| batch(argument, Role::Keep));
        let batches =
            kept.chain(self.eject.iter().map(|argument| batch(argument, Role::Eject))).collect::<Result<_>>()?;
        Ok(Sources { empty: self.empty.clone(), batches })
    }
}

fn batch(argument: &Path, role: Role) -> Result<(Class, PathBuf)> {
    let (name, folder) = match argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !argument.exists()) {
        Some((name, folder)) => (class_key(name), folder.into()),
        None => {
            let real = fs::canonicalize(argument).with_context(|| format!("cannot read {}", argument.display()))?;
            (
                class_key(&argument.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy()),
                argument.into(),
            )
        }
    };
    ensure!(!name.is_empty(), "{} names no class; write NAME=DIR", argument.display());
    if role == Role::Eject {
        ensure_ejectable(&name)?;
    }
    Ok((Class { name, role }, folder))
}

fn holds(folder: &Path, real_path: &Path) -> bool {
    // The last run's own bundle and page may lie beside a plain folder's pictures.
    let is_footage = real_path.extension().is_some_and(|kind| kind == "csv") || files::picture_size(real_path).is_ok();
    is_footage && folder.canonicalize().is_ok_and(|folder| real_path.starts_with(folder))
}

/// An input of about `usual`'s area in the camera's shape, and no larger than its pictures need.
fn shaped_like(camera: Size, usual: Size) -> Size {
    let scale = (usual.area() as f32 / camera.area() as f32).sqrt().min(1.0);
    let [width, height] =
        [camera.width, camera.height].map(|side| ((side as f32 * scale - 8.0) as usize).max(1).next_multiple_of(32));
    Size::new(width, height)
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n{} shows what was found, and what was left out.", self.census, self.report.display())?;
        if let Some(ModelSummary { out, steps, thresholds, tally }) = &self.model {
            write!(f, "\nWrote {} after {steps} steps and {:.0} s: {thresholds}.", out.display(), self.seconds)?;
            write!(f, "\nOn model-labelled scenes of the held-out objects, each used many times:\n{tally}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_input_takes_the_camera_s_shape() {
        let shaped = |camera: &str| shaped_like(camera.parse().unwrap(), Size::new(512, 384)).to_string();
        assert_eq!(
            ["640x480", "1280x960", "1920x1080", "480x640", "320x240"].map(shaped),
            ["512x384", "512x384", "608x352", "384x512", "320x256"]
        );
    }
}
