//! What the scenarios in `tests/` share: a simulated board behind a real pty, and a host that drives it by hand.
//!
//! Scenarios wait for events, and assert in ticks and the board's own time, so a loaded machine only slows them.

pub mod board;
pub mod cab;
pub mod day;
pub mod field;
mod process;
pub mod script;
pub mod shift;

use std::thread::sleep;
use std::time::{Duration, Instant};

use potato_sorter::control::Settings;
use potato_sorter::drivers::serial::{Connection, Link, LinkEvent, Port};
use potato_sorter::sim::{LiveHarvester, Machine, SimulatedCamera, SimulatorSettings, Switch};
use potato_sorter_firmware_proto::{Command, EngineState, Pulse, Shot, ShotId, Signal, Status};

pub use process::Process;

/// Only a scenario that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Tries until `attempt` gives something.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        sleep(Duration::from_millis(2));
    }
}

/// The reference rig, with a heartbeat timeout that an unprivileged test on a busy machine can keep.
pub fn rig() -> Settings {
    let mut rig = Settings::default();
    rig.timing.heartbeat_timeout_ms = 500.0;
    rig
}

/// An empty belt at a steady speed.
pub fn start_harvester(rig: &Settings, belt_speed_mm_s: f32) -> (LiveHarvester, SimulatedCamera, Port) {
    let simulator =
        SimulatorSettings { belt_speed_mm_s, speed_wander_pct: 0.0, objects_per_m2: 0.0, ..Default::default() };
    let (harvester, camera) = LiveHarvester::start(&Machine::new(rig, &simulator).unwrap(), &simulator).unwrap();
    let port = Port::at(harvester.port());
    (harvester, camera, port)
}

pub fn shot(id: u32, at_ticks: u32, pulses: impl IntoIterator<Item = Pulse>) -> Command {
    let pulses = pulses.into_iter().collect();
    Command::Schedule(Shot { id: ShotId(id), at_ticks, min_ticks_per_s: 1, max_ticks_per_s: u32::MAX, pulses })
}

pub struct Scenario {
    pub link: Link,
    pub connection: Connection,
    pub harvester: LiveHarvester,
}

impl Scenario {
    pub fn connected(belt_speed_mm_s: f32) -> Self {
        let (harvester, _, port) = start_harvester(&rig(), belt_speed_mm_s);
        let (link, connection) = Link::open(port, rig().board(), harvester.clock()).unwrap();
        Self { link, connection, harvester }
    }

    /// Also gives the status that confirmed it.
    pub fn armed(belt_speed_mm_s: f32) -> (Self, Status) {
        let scenario = Self::connected(belt_speed_mm_s);
        scenario.send(Command::Arm);
        let status = scenario.await_status("arming", |status| status.state == EngineState::Armed);
        (scenario, status)
    }

    pub fn send(&self, command: Command) {
        self.link.send(self.connection, command).unwrap();
    }

    /// Keeps up the heartbeat meanwhile.
    pub fn await_event<T>(&self, what: &str, mut wanted: impl FnMut(LinkEvent) -> Option<T>) -> T {
        eventually(what, || {
            self.link.heartbeat(Signal::Sorting).unwrap();
            self.link.events().try_iter().find_map(&mut wanted)
        })
    }

    pub fn await_status(&self, what: &str, wanted: impl Fn(&Status) -> bool) -> Status {
        self.await_event(what, |event| match event {
            LinkEvent::Status(status) => wanted(&status).then_some(status),
            _ => None,
        })
    }

    pub fn switches(&self) -> Vec<Switch> {
        self.harvester.bench().harvester.switches().collect()
    }
}

/// The program that was built with the running test. Cargo puts it in one of the folders above that test.
pub fn built_sorter() -> std::path::PathBuf {
    let test = std::env::current_exe().unwrap();
    let found = test.ancestors().map(|folder| folder.join("potato-sorter")).find(|path| path.is_file());
    found.expect("build the program first, with the same features")
}
