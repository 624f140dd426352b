//! The sorter as an operator meets it: it starts and restarts the live sorter, remembers what was set, and runs the
//! service procedures. Stopping and looking never wait for a disk.

mod alarms;
mod dialogue;
mod flagged;
mod lifecycle;
mod model_change;
mod morning_check;
mod orders;
mod panel;
mod procedures;
mod refusal;
mod saved;
mod service;
mod shelf;
mod sticks;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use anyhow::Result;
use crossbeam::channel::Receiver;
use jiff::tz::TimeZone;
use parking_lot::{Mutex, MutexGuard};

pub use dialogue::Dialogue;
pub use lifecycle::Ended;
pub use orders::{Changes, Tampering};
pub use panel::{Panel, Scene};
pub use procedures::Procedure;
pub use refusal::Refusal;
pub use service::Service;

use super::calibrate::Step;
use super::doctor::Finding;
use crate::control::Settings;
use crate::domain::Class;
use crate::drivers::camera::Description;
use crate::runtime::{Hardware, LiveView, Records, Report, Sorter};
use crate::sim::LiveHarvester;
use crate::vision::{DetectorOptions, Model};
use saved::Saved;

/// The configuration and the command line, which the station cannot read itself.
pub trait Outfit: Send + Sync {
    fn is_simulated(&self) -> bool;

    /// The file that the sorter was started with. `None` is the starter model.
    fn installed_model(&self) -> Option<&Path>;

    fn load_model(&self, path: Option<&Path>) -> Result<Model>;

    fn detector_options(&self) -> DetectorOptions;

    /// Reads the configuration again. Gives its settings, and the way to open its camera and valves.
    fn configure(&self) -> Result<(Settings, Connect)>;

    /// Saves each step's result into the configuration, and tells it to `dialogue`. The rig is free meanwhile.
    fn calibrate(&self, steps: &[Step], model: Option<&Path>, dialogue: &Dialogue, cancel: Receiver<()>) -> Result<()>;
}

pub type Connect = Box<dyn FnOnce() -> Result<Connected>>;

pub struct Connected {
    pub hardware: Hardware,
    /// Stands in for a real rig, until it is dropped.
    pub harvester: Option<Arc<LiveHarvester>>,
    pub uses_pins: bool,
}

/// Where the station keeps things, and finds USB sticks.
pub struct Places {
    pub data: PathBuf,
    /// Folders that count as sticks, besides what is mounted under `/media`.
    pub sticks: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Station(Arc<Shared>);

struct Shared {
    outfit: Box<dyn Outfit>,
    places: Places,
    records: Records,
    /// Differs each time the program starts.
    run_id: u32,
    stops: AtomicU64,
    gpu: Finding,
    /// Held only for moments, and never while a disk or a device is waited for.
    now: Mutex<Now>,
    /// Held by whoever starts or stops the sorter, for as long as that takes.
    rig: Mutex<()>,
    /// Held while the settings or a flagged picture are written.
    writing: Mutex<()>,
}

struct Now {
    phase: Phase,
    /// Of the latest start.
    settings: Settings,
    saved: Saved,
    zone: TimeZone,
    why_not_saved: Option<String>,
    /// Why the installed model runs in place of the one that was chosen.
    why_not_chosen_model: Option<String>,
    procedure: Option<Dialogue>,
    starts: u32,
}

enum Phase {
    Starting(Instant),
    CannotStart(String),
    Running(Box<Running>),
    /// A procedure has the rig.
    Lent,
}

struct Running {
    sorter: Sorter,
    view: LiveView,
    report: Option<Report>,
    started: Instant,
    /// When it was last told to disarm.
    stopped: Instant,
    classes: Vec<Class>,
    model: Finding,
    camera: Description,
    uses_pins: bool,
    /// The tracks that a person has called potatoes.
    flagged: Vec<u32>,
    harvester: Option<Arc<LiveHarvester>>,
    stalled_before_us: u64,
}

impl Station {
    pub fn records(&self) -> &Records {
        &self.0.records
    }

    fn now(&self) -> MutexGuard<'_, Now> {
        self.0.now.lock()
    }
}

impl Now {
    fn running(&mut self) -> Result<&mut Running, Refusal> {
        match &mut self.phase {
            Phase::Running(running) => Ok(running),
            _ => Err(Refusal::NotRunning),
        }
    }
}

pub fn machine_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}
