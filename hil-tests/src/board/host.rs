//! A host that a scenario drives by hand, over the sorter's real link.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use potato_sorter::drivers::serial::{Connection, Link, LinkError, LinkEvent, Port};
use potato_sorter::drivers::{BoardClock, Clock};
use potato_sorter_firmware_proto::{BoardSettings, Command, EngineState, Pulse, Signal, Status};

use super::Bench;
use crate::shot;

const HEARTBEAT_EVERY_US: u64 = 5_000;
/// Further than the heartbeat's timeout, so that only the board's own care closes the valves in time.
const BLOW_AHEAD_US: u64 = 200_000;

pub struct Host {
    pub link: Link,
    pub settings: BoardSettings,
    pub signal: Signal,
    /// While this is set, it orders shots that keep one valve or another open.
    pub blowing: bool,
    /// The latest, with its times on the host's clock.
    pub status: Option<Status>,
    pub losses: Vec<LinkError>,
    pub round_trips_us: Vec<f64>,
    connection: Option<Connection>,
    clock: Arc<dyn Clock>,
    heartbeat_due_us: u64,
    /// Time and count at the last blow.
    blown: Option<(u64, u32)>,
    blows: u32,
}

impl Host {
    pub fn connect(port: &Path, settings: BoardSettings, clock: Arc<dyn Clock>) -> Result<Self> {
        let (link, connection) = Link::open(Port::at(port), settings, clock.clone())?;
        Ok(Self {
            link,
            settings,
            signal: Signal::Sorting,
            blowing: false,
            status: None,
            losses: Vec::new(),
            round_trips_us: Vec::new(),
            connection: Some(connection),
            clock,
            heartbeat_due_us: 0,
            blown: None,
            blows: 0,
        })
    }

    pub fn send(&self, command: Command) -> Result<()> {
        Ok(self.link.send(self.connection.with_context(|| format!("the link is down: {:?}", self.losses))?, command)?)
    }

    /// One pass of a control loop.
    pub fn pass(&mut self) -> Result<()> {
        for event in self.link.events().try_iter() {
            match event {
                LinkEvent::Connected(connection) => self.connection = Some(connection),
                LinkEvent::Status(status) => self.status = Some(status),
                LinkEvent::Acknowledged { after_us } => self.round_trips_us.push(after_us as f64),
                LinkEvent::Lost(error) => {
                    (self.connection, self.status, self.blown) = (None, None, None);
                    self.losses.push(error);
                }
            }
        }
        if self.clock.now_us() >= self.heartbeat_due_us {
            self.heartbeat_due_us = self.clock.now_us() + HEARTBEAT_EVERY_US;
            self.link.heartbeat(self.signal)?;
        }
        self.status.filter(|_| self.blowing).map_or(Ok(()), |status| self.blow(status))
    }

    pub fn await_status(&mut self, bench: &Bench, what: &str, wanted: impl Fn(&Status) -> bool) -> Result<Status> {
        bench.wait_for(what, || self.pass().map(|()| self.status.filter(&wanted)))
    }

    /// Gives the first status from after that time.
    pub fn run_ms(&mut self, bench: &Bench, ms: u64) -> Result<Status> {
        let until_us = self.clock.now_us() + ms * 1000;
        self.await_status(bench, "time to pass", |status| status.time_us >= until_us)
    }

    pub fn arm(&mut self, bench: &Bench) -> Result<Status> {
        self.send(Command::Arm)?;
        self.await_status(bench, "the board to arm", |status| status.state == EngineState::Armed)
    }

    fn blow(&mut self, Status { time_us, ticks, .. }: Status) -> Result<()> {
        let (then_us, then_ticks) = *self.blown.get_or_insert((time_us, ticks));
        let open_us = self.settings.max_open_us;
        if time_us - then_us < u64::from(open_us / 3) {
            return Ok(());
        }
        (self.blown, self.blows) = (Some((time_us, ticks)), self.blows + 1);
        let ahead_ticks =
            i64::from(ticks.wrapping_sub(then_ticks) as i32) * BLOW_AHEAD_US as i64 / (time_us - then_us) as i64;
        let pulse =
            Pulse { nozzle: (self.blows * 7 % u32::from(self.settings.nozzles)) as u8, wait_us: 5_000, open_us };
        self.send(shot(self.blows, ticks.wrapping_add(ahead_ticks as u32), [pulse]))
    }
}

/// The whole life of a host process that is there to be killed or frozen. It arms once.
pub fn blow_for_ever(port: &Path, settings: BoardSettings) -> Result<()> {
    let mut host = Host::connect(port, settings, Arc::new(BoardClock::default()))?;
    host.send(Command::Arm)?;
    host.blowing = true;
    loop {
        host.pass()?;
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
