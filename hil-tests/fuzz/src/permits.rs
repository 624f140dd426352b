//! When docs/protocol.md permits air, worked out from the board's inputs. Whatever is not permitted is a fault.

use potato_sorter_firmware_proto::{BoardSettings, Command, Pulse, Shot};

struct Permit {
    nozzle: usize,
    from_us: u64,
    until_us: u64,
    is_test: bool,
}

struct Queued {
    shot: Shot,
    /// Since when the belt may have been at its count.
    reached_us: Option<u64>,
}

/// For one connection.
#[derive(Default)]
pub struct Permits {
    pub limits: BoardSettings,
    pub armed: bool,
    pub heard_us: u64,
    /// How many shots and test pulses may have fired. None counts twice.
    pub firings: u64,
    has_tested: bool,
    queue: Vec<Queued>,
    permits: Vec<Permit>,
    /// The least and the most that the count may be: the same, except between a sprocket's teeth.
    ticks: [u32; 2],
    read_us: u64,
}

impl Permits {
    pub fn new(limits: BoardSettings) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn heartbeat_deadline_us(&self) -> u64 {
        self.heard_us + u64::from(self.limits.heartbeat_timeout_us)
    }

    pub fn stop(&mut self) {
        self.armed = false;
        self.queue.clear();
        self.permits.clear();
    }

    /// Whether there were any.
    pub fn end_tests(&mut self) -> bool {
        self.permits.retain(|permit| !permit.is_test);
        std::mem::take(&mut self.has_tested)
    }

    /// The count was `ticks` at `time_us`, and the board hears of it by `now_us`.
    pub fn read(&mut self, time_us: u64, now_us: u64, ticks: [u32; 2]) {
        let before_us = self.read_us;
        (self.ticks, self.read_us) = (ticks, time_us.max(before_us));
        for queued in self.queue.iter_mut().filter(|queued| ticks.iter().any(|&at| has_reached(at, &queued.shot))) {
            if queued.reached_us.is_none() {
                queued.reached_us = Some(before_us);
                self.firings += 1;
            }
        }
        self.take_out(now_us, |shot| has_reached(ticks[0], shot));
        self.permits.retain(|permit| permit.until_us > now_us);
    }

    /// `Arm` is left to the caller, who knows the emergency stop.
    pub fn obey(&mut self, now_us: u64, command: &Command, may_test: bool) {
        match command {
            Command::Arm => {}
            Command::Disarm => self.stop(),
            Command::Schedule(shot) => self.schedule(shot),
            Command::Revise(shot) => {
                if self.take_out(now_us, |queued| queued.id == shot.id) {
                    self.schedule(shot);
                }
            }
            Command::Cancel(id) => _ = self.take_out(now_us, |queued| queued.id == *id),
            Command::TestFire(pulse) if may_test && self.is_legal(pulse) => {
                self.permits.push(Permit { is_test: true, ..self.permit(pulse, now_us, now_us) });
                self.has_tested = true;
                self.firings += 1;
            }
            Command::TestFire(_) => {}
        }
    }

    pub fn allow(&self, nozzle: usize, now_us: u64) -> bool {
        let covers = |permit: &Permit| permit.nozzle == nozzle && (permit.from_us..permit.until_us).contains(&now_us);
        self.permits.iter().any(covers)
            || self.queue.iter().flat_map(|queued| self.of(queued, now_us)).any(|permit| covers(&permit))
    }

    fn is_legal(&self, pulse: &Pulse) -> bool {
        pulse.nozzle < self.limits.nozzles
            && (self.limits.min_open_us..=self.limits.max_open_us).contains(&pulse.open_us)
    }

    fn schedule(&mut self, shot: &Shot) {
        let is_legal = shot.pulses.iter().all(|pulse| self.is_legal(pulse));
        if self.armed && is_legal && !self.ticks.iter().all(|&ticks| has_reached(ticks, shot)) {
            self.queue.push(Queued { shot: shot.clone(), reached_us: None });
        }
    }

    /// A shot that may have fired already keeps its pulses.
    fn take_out(&mut self, now_us: u64, leaves: impl Fn(&Shot) -> bool) -> bool {
        let gone: Vec<_> = self.queue.extract_if(.., |queued| leaves(&queued.shot)).collect();
        let permits: Vec<_> = gone.iter().flat_map(|queued| self.of(queued, now_us)).collect();
        self.permits.extend(permits);
        !gone.is_empty()
    }

    fn of(&self, queued: &Queued, latest_us: u64) -> impl Iterator<Item = Permit> {
        let reached_us =
            queued.reached_us.filter(|_| queued.shot.min_ticks_per_s.max(1) <= queued.shot.max_ticks_per_s);
        queued.shot.pulses.iter().filter_map(move |pulse| Some(self.permit(pulse, reached_us?, latest_us)))
    }

    /// A pulse ends on time, unless a late start leaves it shorter than the shortest.
    fn permit(&self, pulse: &Pulse, earliest_us: u64, latest_us: u64) -> Permit {
        let wait_us = u64::from(pulse.wait_us);
        let until_us = latest_us + wait_us + u64::from(pulse.open_us) + u64::from(self.limits.late_after_us);
        Permit { nozzle: pulse.nozzle.into(), from_us: earliest_us + wait_us, until_us, is_test: false }
    }
}

fn has_reached(ticks: u32, shot: &Shot) -> bool {
    shot.at_ticks.wrapping_sub(ticks) as i32 <= 0
}
