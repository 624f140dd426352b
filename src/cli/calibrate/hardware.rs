//! A real rig under calibration. Each part is opened when a step first needs it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossbeam::channel::Receiver;
use potato_sorter_firmware_proto::{BoardSettings, Command, Signal};

use crate::cli::model_args::ModelArgs;
use crate::cli::rig;
use crate::domain::Detection;
use crate::drivers::serial::{Connection, Link, LinkEvent};
use crate::drivers::{Camera, Clock, Frame};
use crate::setup::calibrate::{Event, Rig};
use crate::vision::Detector;

const WAIT: Duration = Duration::from_millis(3);
const HEARTBEAT_US: u64 = 2_000;

/// Dropping it disarms the board.
pub struct RealRig {
    rig: rig::Rig,
    model: ModelArgs,
    interrupts: Receiver<()>,
    clock: Arc<dyn Clock>,
    link: Option<(Link, Connection)>,
    camera: Option<Box<dyn Camera>>,
    detector: Option<Detector>,
    signal: Signal,
    heartbeat_due_us: u64,
}

impl RealRig {
    pub fn new(rig: rig::Rig, model: ModelArgs, interrupts: Receiver<()>) -> Self {
        let (clock, signal) = (rig.clock(), Signal::Disarmed);
        Self { rig, model, interrupts, clock, link: None, camera: None, detector: None, signal, heartbeat_due_us: 0 }
    }
}

impl Rig for RealRig {
    fn now_us(&self) -> u64 {
        self.clock.now_us()
    }

    fn open_camera(&mut self) -> Result<()> {
        if self.camera.is_none() {
            self.camera = Some(self.rig.camera(self.clock.clone())?);
        }
        Ok(())
    }

    fn connect(&mut self, settings: BoardSettings) -> Result<()> {
        // The port must be free before it is opened again.
        self.link = None;
        self.link = Some(Link::open(self.rig.board()?, settings, self.clock.clone())?);
        Ok(())
    }

    fn next_event(&mut self) -> Result<Option<Event>> {
        ensure!(self.interrupts.try_recv().is_err(), "interrupted");
        if let Some((link, _)) = &self.link {
            if self.clock.now_us() >= self.heartbeat_due_us {
                self.heartbeat_due_us = self.clock.now_us() + HEARTBEAT_US;
                link.heartbeat(self.signal)?;
            }
            match link.events().recv_timeout(if self.camera.is_some() { Duration::ZERO } else { WAIT }) {
                Ok(LinkEvent::Status(status)) => return Ok(Some(Event::Status(status))),
                Ok(LinkEvent::Lost(error)) => return Err(error).context("the valve board was lost"),
                Ok(_) => return Ok(None),
                Err(_) => {}
            }
        }
        let Some(camera) = &mut self.camera else { return Ok(None) };
        Ok(camera.next_frame(WAIT)?.map(Event::Frame))
    }

    fn send(&mut self, command: Command) -> Result<()> {
        let (link, connection) = self.link.as_ref().context("the valve board is not connected")?;
        match command {
            Command::Arm => self.signal = Signal::Sorting,
            Command::Disarm => self.signal = Signal::Disarmed,
            _ => {}
        }
        Ok(link.send(*connection, command)?)
    }

    fn detect(&mut self, frame: Frame) -> Result<Vec<Detection>> {
        let detector = match &mut self.detector {
            Some(detector) => detector,
            none => none.insert(Detector::new(&self.model.load()?, &self.model.sorting_options())?),
        };
        detector.detect(&frame.develop()?)
    }
}
