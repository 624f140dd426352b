//! Footage of the simulated harvester, made in virtual time: recordings to teach from, and photos to judge by.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use indicatif::ProgressBar;

use super::Simulation;
use super::dataset::Written;
use crate::cli::interrupt::interrupts;
use crate::cli::model_args::between;
use crate::dataset::{Format, Writer};
use crate::runtime::recorder::{Pace, Recorded, record_simulated};
use crate::sim::paint::{Field, Kind};
use crate::sim::{Harvester, SimulatorSettings, Studio};

const JPEG_QUALITY: u8 = 95;

#[derive(Clone, Copy, ValueEnum)]
enum Batch {
    /// The crop as the configuration has it
    Mixed,
    Empty,
    Potato,
    Clod,
    Stone,
}

#[derive(Args)]
struct BeltArgs {
    /// A new or empty folder
    out: PathBuf,
    /// The rig to simulate [default: configs/demo.toml, built in]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// What is on the belt
    #[arg(long, value_enum, default_value = "mixed")]
    batch: Batch,
    /// How many of a batch are sorted wrongly: impurities among potatoes, or potatoes among impurities
    #[arg(long, value_name = "PCT", default_value_t = 0.0, value_parser = between(0.0, 50.0))]
    strays_pct: f32,
    /// [default: that of the configuration]
    #[arg(long, value_enum)]
    field: Option<Field>,
    /// Rods over moving ground, in place of the configuration's belt
    #[arg(long)]
    rod_web: bool,
    /// [default: that of the configuration]
    #[arg(long)]
    seed: Option<u64>,
}

impl BeltArgs {
    /// No two batches of one seed share an object, and nor do two `purpose`s.
    fn load(&self, purpose: u64) -> Result<Simulation> {
        let mut simulation = Simulation::load(self.config.as_deref())?;
        let usual = &simulation.simulator;
        let (impurity_pct, clod_pct) = match self.batch {
            Batch::Mixed | Batch::Empty => (usual.impurity_pct, usual.clod_pct),
            Batch::Potato => (self.strays_pct, usual.clod_pct),
            Batch::Clod => (100.0 - self.strays_pct, 100.0),
            Batch::Stone => (100.0 - self.strays_pct, 0.0),
        };
        let load = if matches!(self.batch, Batch::Empty) { 0.0 } else { 1.0 };
        simulation.simulator = SimulatorSettings {
            seed: self.seed.unwrap_or(usual.seed).wrapping_mul(16) + 8 * purpose + self.batch as u64,
            field: self.field.unwrap_or(usual.field),
            rod_web: self.rod_web || usual.rod_web,
            objects_per_m2: load * usual.objects_per_m2,
            haulm_per_m2: load * usual.haulm_per_m2,
            impurity_pct,
            clod_pct,
            ..usual.clone()
        };
        Ok(simulation)
    }
}

#[derive(Args)]
pub struct RecordingArgs {
    #[command(flatten)]
    belt: BeltArgs,
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u32).range(1..=36_000))]
    seconds: u32,
    /// Belt travel between pictures; 0 keeps every frame [default: sorting.look_every_mm]
    #[arg(long, value_name = "MM", value_parser = between(0.0, 10_000.0))]
    every_mm: Option<f32>,
}

impl RecordingArgs {
    pub fn run(self) -> Result<Recorded> {
        let Simulation { rig, simulator, machine } = self.belt.load(0)?;
        let (interrupts, progress) = (interrupts()?, ProgressBar::new(self.seconds.into()));
        let recorded =
            record_simulated(&self.belt.out, &machine, &simulator, Pace::new(&rig, self.every_mm), |so_far| {
                progress.set_position(so_far.seconds as u64);
                so_far.seconds < f64::from(self.seconds) && interrupts.is_empty()
            });
        progress.finish_and_clear();
        recorded
    }
}

#[derive(Args)]
pub struct PhotosArgs {
    #[command(flatten)]
    belt: BeltArgs,
    /// How many pictures. No object is in two, and all are in the `val` split
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..=100_000))]
    count: u32,
}

impl PhotosArgs {
    pub fn run(self) -> Result<Written> {
        /// More than the longest object, and than a rolling one falls behind.
        const GAP_MM: f32 = 250.0;
        let Simulation { rig, simulator, machine } = self.belt.load(1)?;
        ensure!(simulator.belt_speed_mm_s >= 50.0, "`simulator.belt_speed_mm_s` must be at least 50 for photos");
        ensure!(simulator.dropped_frames_pct <= 90.0, "`simulator.dropped_frames_pct` must be at most 90 for photos");
        let (interrupts, progress) = (interrupts()?, ProgressBar::new(self.count.into()));
        let writer = Writer::create(&self.belt.out, Format::Voc, Kind::ALL.map(|kind| kind.name().to_owned()).into())?;
        let (mut harvester, mut studio) = (Harvester::new(&machine, &simulator), Studio::new(&machine, &simulator));
        let apart_mm = f64::from(rig.camera.map().view_length_mm() + GAP_MM);
        let (mut images, mut boxes, mut now_us, mut due_mm) = (0, 0, 0, apart_mm);
        while images < self.count as usize {
            ensure!(interrupts.is_empty(), "interrupted; nothing was written");
            now_us += 1000;
            harvester.advance_to(now_us);
            harvester.take_sent();
            if let Some(snapshot) = harvester.poll_snapshot().filter(|snapshot| snapshot.belt_mm >= due_mm) {
                let (name, labels) = (format!("{images:06}"), studio.labels(&snapshot));
                writer.add_picture(&name, "val", &studio.photograph(&snapshot), JPEG_QUALITY, &labels)?;
                (boxes, due_mm) = (boxes + labels.len(), snapshot.belt_mm + apart_mm);
                images += 1;
                progress.inc(1);
            }
        }
        progress.finish_and_clear();
        writer.finish()?;
        Ok(Written { folder: self.belt.out, images, boxes, cut_outs: 0 })
    }
}
