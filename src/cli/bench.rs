//! `bench`: how long inference and training take on this machine.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use rand::{RngExt, SeedableRng};
use serde::Serialize;

use super::Output;
use super::model_args::{ComputeArgs, count};
use super::train::PartArgs;
use crate::domain::{Label, PixelBox, Size};
use crate::files::MAX_PICTURE_SIDE_PX;
use crate::net::{Arch, Hardware};
use crate::train::{Batch, Learner, Recipe, peak_memory_mib, times_ms};
use crate::vision::{Detector, DetectorOptions, Engine, Model, test_card};

/// As in the paper's data set.
const OBJECTS_PER_PICTURE: usize = 23;

#[derive(Subcommand)]
pub enum Bench {
    /// Time a picture in host memory to its final boxes
    Infer {
        #[command(flatten)]
        subject: Subject,
        /// The picture's size [default: the network's]
        #[arg(long, value_name = "WxH")]
        frame: Option<Size>,
        /// Pictures to a timing, one after another
        #[arg(long, default_value_t = 1, value_parser = count(1024))]
        batch: usize,
        #[arg(long, value_enum, default_value_t)]
        engine: Engine,
    },
    /// Time a whole training step: forward, assignment, loss, backward, optimiser and averaging
    Train {
        #[command(flatten)]
        subject: Subject,
        #[arg(long, default_value_t = 8, value_parser = count(1024))]
        batch: usize,
    },
}

#[derive(Args)]
pub struct Subject {
    /// With three classes and random weights
    #[arg(long, value_enum)]
    arch: Arch,
    #[command(flatten)]
    parts: PartArgs,
    /// [default: the architecture's]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// How long to go on timing
    #[arg(long, default_value_t = 3, value_parser = count(3600))]
    seconds: usize,
    #[command(flatten)]
    compute: ComputeArgs,
}

#[derive(Serialize)]
struct Timing {
    arch: Arch,
    size: Size,
    batch: usize,
    device: String,
    parameters: usize,
    runs: usize,
    median_ms: f64,
    p99_ms: f64,
    /// Of the whole process, on the host.
    peak_memory_mib: f64,
}

impl Bench {
    pub fn run(self, output: Output) -> Result<()> {
        let (Self::Infer { subject, batch, .. } | Self::Train { subject, batch }) = &self;
        let (arch, size, batch) = (subject.arch, subject.size.unwrap_or(subject.arch.usual_size()), *batch);
        subject.compute.limit_threads()?;
        let parts = subject.parts.changes().applied_to(arch, arch.parts())?;
        let (model, hardware) =
            (Model::untrained_of(arch, None, parts, size)?, Hardware::open(subject.compute.device)?);
        let period = Duration::from_secs(subject.seconds as u64);
        let times = match self {
            Self::Infer { frame, engine, .. } => {
                let options = DetectorOptions { engine, ..subject.compute.options() };
                let mut detector = Detector::on(hardware.clone(), &model, &options)?;
                let frame = frame.unwrap_or(size);
                let most = MAX_PICTURE_SIDE_PX as usize;
                ensure!(frame.width.max(frame.height) <= most, "--frame may have at most {most} pixels a side");
                let picture = test_card(frame);
                times_ms(period, |_| (0..batch).try_for_each(|_| detector.detect(&picture).map(drop)))?
            }
            Self::Train { .. } => {
                let recipe = Recipe::new(arch, size, batch, 100_000, batch);
                let (mut learner, pictures) = (Learner::new(&model, &hardware, &recipe)?, made_up_batch(size, batch));
                times_ms(period, |step| {
                    learner.step(&pictures, &recipe, step, step)?;
                    Ok(hardware.device().synchronize()?)
                })?
            }
        };
        let (median_ms, p99_ms) = (times[times.len() / 2], times[times.len() * 99 / 100]);
        let (device, parameters) = (hardware.to_string(), model.graph().parameter_count());
        let peak_memory_mib = peak_memory_mib()?;
        output.print(&Timing {
            arch,
            size,
            batch,
            device,
            parameters,
            runs: times.len(),
            median_ms,
            p99_ms,
            peak_memory_mib,
        })
    }
}

fn made_up_batch(size: Size, pictures: usize) -> Batch {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
    let (width, height) = (size.width as f32, size.height as f32);
    let mut label = |n: usize| {
        let (x, y, side) =
            (rng.random_range(0.1..0.9), rng.random_range(0.1..0.9), rng.random_range(0.04..0.12) * width);
        Label { bounds: PixelBox::around(x * width, y * height, side, side), class_id: n % 3, difficult: false }
    };
    let labels = (0..pictures).map(|_| (0..OBJECTS_PER_PICTURE).map(&mut label).collect()).collect();
    Batch { size, pixels: test_card(Size::new(size.width, size.height * pictures)).into_raw(), labels }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { arch, size, batch, device, runs, median_ms, p99_ms, .. } = self;
        write!(
            f,
            "{arch} {size}, batch {batch}, on {device}: median {median_ms:.2} ms, p99 {p99_ms:.2} ms, in {runs} runs"
        )
    }
}
