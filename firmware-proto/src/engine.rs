//! The valve engine: shots wait for their encoder count, and then become timed pulses.

use heapless::Vec;
use serde::{Deserialize, Serialize};

use crate::valves::{TimedPulse, Valves};
use crate::{BoardSettings, Coils, Command, MAX_NOZZLES, Odometer, Pulse, Shot, ShotId};

pub const MAX_QUEUED_SHOTS: usize = 128;
const LONGEST_TEST_WAIT_US: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BoardFault {
    EmergencyStop,
    HeartbeatLost,
    /// A board that counts in software has lost edges, or has seen some that no belt can make.
    EncoderMiscounted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EngineState {
    Disarmed,
    Armed,
    /// Disarmed by a fault. Only [`Command::Arm`] leaves this state.
    Faulted(BoardFault),
}

/// What became of shots. Each count wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    pub fired: u32,
    /// Shots that came after their count, and shots or pulses that could not start on time.
    pub late: u32,
    pub wrong_speed: u32,
    /// Cancelled by the host, or emptied from the queue by disarming.
    pub cancelled: u32,
    /// Sent while disarmed (test pulses: without service-enable), outside the valve limits, or to a full queue.
    pub refused: u32,
    /// Pulses cut short or dropped for the sake of rest, duty or the longest pulse, or for a sprocket's late tooth.
    pub limited: u32,
}

/// Call [`Self::handle_encoder`] often, and [`Self::handle_time`] at each [`Self::next_deadline_us`].
/// After any call, drive the outputs to [`Self::coils`].
#[derive(Clone, Debug)]
pub struct Engine {
    settings: BoardSettings,
    state: EngineState,
    now_us: u64,
    heartbeat_us: u64,
    emergency_stop: bool,
    service_enable: bool,
    odometer: Odometer,
    shots: Vec<Shot, MAX_QUEUED_SHOTS>,
    valves: Valves,
    counters: Counters,
}

impl Engine {
    /// Starts disarmed.
    pub fn new(settings: BoardSettings) -> Self {
        Self {
            settings,
            state: EngineState::Disarmed,
            now_us: 0,
            heartbeat_us: 0,
            emergency_stop: false,
            service_enable: false,
            odometer: Odometer::default(),
            shots: Vec::new(),
            valves: Valves::new(settings),
            counters: Counters::default(),
        }
    }

    pub fn settings(&self) -> &BoardSettings {
        &self.settings
    }

    pub fn state(&self) -> EngineState {
        self.state
    }

    pub fn coils(&self) -> Coils {
        self.valves.coils()
    }

    pub fn counters(&self) -> Counters {
        self.counters
    }

    /// When a coil next switches, or the heartbeat runs out.
    pub fn next_deadline_us(&self) -> Option<u64> {
        self.valves.next_edge_us().into_iter().chain(self.heartbeat_deadline_us()).min()
    }

    /// The count at which the next shot fires, for a timer's compare interrupt.
    pub fn next_trigger_ticks(&self) -> Option<u32> {
        self.shots.iter().map(|shot| shot.at_ticks).min_by_key(|&ticks| self.odometer.widen(ticks))
    }

    pub fn handle_time(&mut self, now_us: u64) {
        self.now_us = self.now_us.max(now_us);
        if self.heartbeat_deadline_us().is_some_and(|deadline_us| deadline_us <= self.now_us) {
            let was_armed = self.state == EngineState::Armed;
            self.stop(if was_armed { EngineState::Faulted(BoardFault::HeartbeatLost) } else { self.state });
        }
        self.valves.advance(self.now_us, &mut self.counters);
    }

    /// `ticks` rise as the belt runs forward: see [`BoardSettings::ticks`].
    pub fn handle_encoder(&mut self, now_us: u64, ticks: u32) {
        self.handle_past_count(now_us, ticks);
        self.handle_time(now_us);
    }

    /// Starts the waits of the shots that `ticks` has reached, and switches no coil.
    pub(crate) fn handle_past_count(&mut self, now_us: u64, ticks: u32) {
        let previous_us = self.odometer.read_at_us();
        self.now_us = self.now_us.max(now_us);
        self.odometer.update(self.now_us, ticks);
        while let Some(due) = self.shots.iter().position(|shot| self.has_reached(shot)) {
            let shot = self.shots.swap_remove(due);
            self.fire(&shot, previous_us);
        }
    }

    pub(crate) fn handle_fault(&mut self, now_us: u64, fault: BoardFault) {
        self.now_us = self.now_us.max(now_us);
        self.stop(EngineState::Faulted(fault));
    }

    /// A sign that the control loop has made progress. It never undoes a fault.
    pub fn handle_heartbeat(&mut self, now_us: u64) {
        self.heartbeat_us = self.heartbeat_us.max(now_us);
    }

    pub fn handle_emergency_stop(&mut self, now_us: u64, pressed: bool) {
        self.now_us = self.now_us.max(now_us);
        self.emergency_stop = pressed;
        if pressed {
            self.stop(EngineState::Faulted(BoardFault::EmergencyStop));
        }
    }

    /// Letting go ends every test pulse.
    pub fn handle_service_enable(&mut self, now_us: u64, held: bool) {
        self.now_us = self.now_us.max(now_us);
        if core::mem::replace(&mut self.service_enable, held) && !held {
            self.valves.end_tests(self.now_us);
        }
    }

    /// Gives up what is aimed at the `length_ticks` counts after `from_ticks`, as nobody knows when they go by.
    pub(crate) fn abandon_stretch(&mut self, from_ticks: u32, length_ticks: u32) {
        let is_void = |ticks: u32| (1..=length_ticks).contains(&ticks.wrapping_sub(from_ticks));
        while let Some(place) = self.shots.iter().position(|shot| is_void(shot.at_ticks)) {
            self.shots.swap_remove(place);
            count(&mut self.counters.wrong_speed);
        }
        self.counters.limited = self.counters.limited.wrapping_add(self.valves.withdraw(is_void) as u32);
    }

    pub fn handle_command(&mut self, now_us: u64, command: Command) {
        self.handle_time(now_us);
        match command {
            Command::Arm if self.emergency_stop || self.state == EngineState::Armed => {}
            Command::Arm => (self.state, self.heartbeat_us) = (EngineState::Armed, self.now_us),
            Command::Disarm if self.state == EngineState::Armed => self.stop(EngineState::Disarmed),
            Command::Disarm => self.stop(self.state),
            Command::TestFire(pulse) => self.test_fire(pulse),
            Command::Schedule(shot) if self.place_of(shot.id).is_some() => count(&mut self.counters.refused),
            Command::Schedule(shot) => self.queue(shot),
            // A shot that has left the queue stays gone, so a revision can never fire it again.
            Command::Revise(shot) => {
                if self.remove(shot.id) {
                    self.queue(shot);
                }
            }
            Command::Cancel(id) => {
                if self.remove(id) {
                    count(&mut self.counters.cancelled);
                }
            }
        }
    }

    fn heartbeat_deadline_us(&self) -> Option<u64> {
        (self.state == EngineState::Armed || self.valves.is_testing())
            .then(|| self.heartbeat_us + u64::from(self.settings.heartbeat_timeout_us))
    }

    fn stop(&mut self, state: EngineState) {
        self.state = state;
        self.counters.cancelled = self.counters.cancelled.wrapping_add(self.shots.len() as u32);
        self.shots.clear();
        self.valves.close_all(self.now_us);
    }

    fn place_of(&self, id: ShotId) -> Option<usize> {
        self.shots.iter().position(|shot| shot.id == id)
    }

    fn remove(&mut self, id: ShotId) -> bool {
        self.place_of(id).map(|place| self.shots.swap_remove(place)).is_some()
    }

    /// Ticks by which the belt is past the shot's count.
    fn overshoot(&self, shot: &Shot) -> Option<i64> {
        self.odometer.position().map(|position| position - self.odometer.widen(shot.at_ticks))
    }

    fn has_reached(&self, shot: &Shot) -> bool {
        self.overshoot(shot).is_none_or(|ticks| ticks >= 0)
    }

    fn allows(&self, pulse: &Pulse) -> bool {
        usize::from(pulse.nozzle) < usize::from(self.settings.nozzles).min(MAX_NOZZLES)
            && (self.settings.min_open_us..=self.settings.max_open_us).contains(&pulse.open_us)
    }

    fn test_fire(&mut self, pulse: Pulse) {
        if self.heartbeat_deadline_us().is_none() {
            self.heartbeat_us = self.now_us;
        }
        let allowed =
            self.service_enable && !self.emergency_stop && self.allows(&pulse) && pulse.wait_us <= LONGEST_TEST_WAIT_US;
        let queued = allowed && self.valves.queue([timed(&pulse, self.now_us, None)].into_iter());
        count(if queued { &mut self.counters.fired } else { &mut self.counters.refused });
        self.valves.advance(self.now_us, &mut self.counters);
    }

    fn queue(&mut self, shot: Shot) {
        if self.state != EngineState::Armed || !shot.pulses.iter().all(|pulse| self.allows(pulse)) {
            count(&mut self.counters.refused);
        } else if self.has_reached(&shot) {
            count(&mut self.counters.late);
        } else if self.shots.push(shot).is_err() {
            count(&mut self.counters.refused);
        }
    }

    fn fire(&mut self, shot: &Shot, previous_reading_us: u64) {
        let speed = self.odometer.ticks_per_s();
        if !(i64::from(shot.min_ticks_per_s).max(1)..=i64::from(shot.max_ticks_per_s)).contains(&speed) {
            return count(&mut self.counters.wrong_speed);
        }
        // A polled encoder is read some time after the count went by.
        let since_us = self.overshoot(shot).unwrap_or(0) * 1_000_000 / speed;
        let reached_us = self.now_us.saturating_sub(since_us as u64).max(previous_reading_us);
        let pulses = shot.pulses.iter().map(|pulse| timed(pulse, reached_us, Some(shot.at_ticks)));
        if pulses.clone().any(|pulse| pulse.on_us + u64::from(self.settings.late_after_us) < self.now_us) {
            count(&mut self.counters.late);
        } else if self.valves.queue(pulses) {
            count(&mut self.counters.fired);
        } else {
            count(&mut self.counters.refused);
        }
    }
}

fn timed(pulse: &Pulse, from_us: u64, at_ticks: Option<u32>) -> TimedPulse {
    let on_us = from_us + u64::from(pulse.wait_us);
    TimedPulse { nozzle: pulse.nozzle.into(), on_us, off_us: on_us + u64::from(pulse.open_us), at_ticks }
}

fn count(counter: &mut u32) {
    *counter = counter.wrapping_add(1);
}
