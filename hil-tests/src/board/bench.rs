//! The thread between the host's pty and the board. It keeps the time, so it can wait for a host that got no processor.

use std::collections::VecDeque;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use parking_lot::{Mutex, MutexGuard};
use potato_sorter::drivers::Clock;
use potato_sorter::sim::dice::Dice;
use potato_sorter::sim::{Pty, Wire};
use tempfile::TempDir;

use super::device::{Device, Kind, STEP_US, Stimulus};
use super::trace::Trace;

/// What 921,600 baud carries.
const BYTES_PER_STEP: usize = 92;
/// Virtual time runs no further than this past the host's last heartbeat...
const LONGEST_LEAD_US: u64 = 20_000;
/// ...unless the host stays silent this long in real time.
const LONGEST_HOLD: Duration = Duration::from_secs(3);
/// Only a scenario that has failed, or one that waits for a person, waits this long.
const PATIENCE: Duration = Duration::from_secs(90);
const CATCH_UP: Duration = Duration::from_millis(10);
const GLANCE: Duration = Duration::from_micros(500);

pub struct State {
    pub stimulus: Stimulus,
    /// The belt stops dead in the step in which its count gets this far.
    pub stop_belt_at: Option<u32>,
    pub wire: Wire,
    /// Whether time waits for the host. Each new connection sets it, and a scenario that cuts the host off clears it.
    pub waits_for_host: bool,
    /// Real time for each step, unless the board is slower.
    pub pace: Duration,
    pub trace: Trace,
    /// `None` while the cable is out.
    pty: Option<Pty>,
    /// When the board met the latest change.
    changed_us: Option<u64>,
    ended: Option<String>,
}

struct Shared(Mutex<State>);

impl Shared {
    fn run(&self, mut device: Box<dyn Device>, may_wait: bool) -> Result<()> {
        let (mut to_board, mut stepped, mut due) = (VecDeque::new(), Instant::now(), Instant::now());
        loop {
            let mut state = self.0.lock();
            ensure!(state.ended.is_none(), "the bench has been closed");
            let received = state.pty.as_ref().map(|pty| pty.receive(0)).unwrap_or_default();
            state.waits_for_host |= state.trace.tap_host(&received) && may_wait;
            to_board.extend(state.wire.carry(&received));
            let is_ahead =
                state.trace.host_heard_us.is_some_and(|heard_us| state.trace.now_us > heard_us + LONGEST_LEAD_US);
            state.trace.host_heard_us.take_if(|_| is_ahead && stepped.elapsed() > LONGEST_HOLD);
            let early = due.saturating_duration_since(Instant::now());
            if !early.is_zero() || (state.waits_for_host && is_ahead && state.changed_us.is_some()) {
                drop(state);
                sleep(if early.is_zero() { GLANCE } else { early });
                continue;
            }
            let stimulus = state.stimulus;
            state.stimulus.mishap = None;
            state.changed_us = state.changed_us.or(Some(state.trace.now_us));
            stepped = Instant::now();
            // Oversleeping is made up for, but a wait for the host is not.
            due = if state.waits_for_host { due.max(stepped - state.pace) } else { due.max(stepped - CATCH_UP) }
                + state.pace;
            drop(state);

            let bytes: Vec<_> = to_board.drain(..to_board.len().min(BYTES_PER_STEP)).collect();
            let response = device.step(stimulus, &bytes)?;
            let state = &mut *self.0.lock();
            state.trace.tap_board(&response);
            if state.stop_belt_at.take_if(|&mut counter| response.counter >= counter).is_some() {
                state.stimulus.belt_step = 0;
            }
            state.pty.as_ref().inspect(|pty| pty.send(&state.wire.carry(&response.bytes)));
        }
    }
}

impl Clock for Shared {
    fn now_us(&self) -> u64 {
        self.0.lock().trace.now_us
    }
}

pub struct Bench {
    pub kind: Kind,
    pub description: String,
    shared: Arc<Shared>,
    folder: TempDir,
    thread: Option<JoinHandle<()>>,
}

impl Bench {
    pub const REAL_TIME: Duration = Duration::from_micros(STEP_US);

    /// Starts with the belt running.
    pub fn start(device: Box<dyn Device>) -> Result<Self> {
        let may_wait = device.kind() != Kind::Physical;
        Self::spawn(device, may_wait)
    }

    /// Like a real board, this one never waits for its host.
    pub fn free_running(device: Box<dyn Device>) -> Result<Self> {
        Self::spawn(device, false)
    }

    fn spawn(device: Box<dyn Device>, may_wait: bool) -> Result<Self> {
        let shared = Arc::new(Shared(Mutex::new(State {
            stimulus: Stimulus { belt_step: 1, ..Stimulus::default() },
            stop_belt_at: None,
            wire: Wire::sound(Dice::new(1, 0)),
            waits_for_host: false,
            pace: Self::REAL_TIME,
            trace: Trace::default(),
            pty: None,
            changed_us: None,
            ended: None,
        })));
        let (kind, description, running) = (device.kind(), device.describe(), shared.clone());
        let thread = thread::spawn(move || {
            let ended = running.run(device, may_wait).err().map(|error| format!("{error:#}"));
            running.0.lock().ended = ended;
        });
        let bench = Self { kind, description, shared, folder: tempfile::tempdir()?, thread: Some(thread) };
        bench.plug_in()?;
        Ok(bench)
    }

    /// A stable name for the host, as in `/dev/serial/by-id`.
    pub fn port(&self) -> PathBuf {
        self.folder.path().join("valve-board")
    }

    pub fn clock(&self) -> Arc<dyn Clock> {
        self.shared.clone()
    }

    /// The bench waits while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock()
    }

    pub fn now_us(&self) -> u64 {
        self.shared.now_us()
    }

    /// Gives the time at which the board met the change.
    pub fn change(&self, change: impl FnOnce(&mut State)) -> Result<u64> {
        let mut state = self.state();
        change(&mut state);
        state.changed_us = None;
        drop(state);
        self.wait_for("the next step", || Ok(self.state().changed_us))
    }

    /// The host's port hangs up and vanishes, as a USB adapter's does.
    pub fn unplug(&self) -> Result<u64> {
        std::fs::remove_file(self.port())?;
        self.change(|state| (state.pty, state.waits_for_host) = (None, false))
    }

    /// The port comes back as another device, under the same name.
    pub fn plug_in(&self) -> Result<()> {
        let pty = Pty::open()?;
        std::fs::remove_file(self.port()).ok();
        symlink(pty.path(), self.port())?;
        self.state().pty = Some(pty);
        Ok(())
    }

    pub fn wait_for<T>(&self, what: &str, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let started = Instant::now();
        while started.elapsed() < PATIENCE {
            if let Some(found) = attempt()? {
                return Ok(found);
            }
            if let Some(failure) = &self.state().ended {
                bail!("{failure}");
            }
            sleep(GLANCE);
        }
        bail!("waited in vain for {what}; the board's last report was {:?}", self.state().trace.status())
    }

    pub fn wait_ms(&self, ms: u64) -> Result<()> {
        let until_us = self.now_us() + ms * 1000;
        self.wait_for("time to pass", || Ok((self.now_us() >= until_us).then_some(())))
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.state().ended = Some(String::new());
        self.thread.take().map(JoinHandle::join);
    }
}
