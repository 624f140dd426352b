//! Turns timed pulses into coil states that never break a valve's limits.

use heapless::Vec;

use crate::{BoardSettings, Counters, DutyBudget, MAX_NOZZLES};

const MAX_WAITING_PULSES: usize = 256;

/// Bit `n` is set while the coil of nozzle `n` is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coils(pub u64);

impl Coils {
    pub fn is_on(self, nozzle: usize) -> bool {
        self.0 >> nozzle & 1 == 1
    }

    /// The nozzles whose coils are on, in rising order.
    pub fn nozzles(self) -> impl Iterator<Item = usize> {
        let without_lowest = |bits: &u64| Some(bits & bits.wrapping_sub(1));
        core::iter::successors(Some(self.0), without_lowest)
            .take_while(|&bits| bits != 0)
            .map(|bits| bits.trailing_zeros() as usize)
    }

    /// Set for each coil that differs between the two.
    pub fn changed_from(self, earlier: Self) -> Self {
        Self(self.0 ^ earlier.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct TimedPulse {
    pub nozzle: usize,
    pub on_us: u64,
    pub off_us: u64,
    /// The count of its shot. `None` for a test pulse.
    pub at_ticks: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
struct Valve {
    on_us: u64,
    off_us: u64,
    rested_us: u64,
    duty: DutyBudget,
}

#[derive(Clone, Debug)]
pub(crate) struct Valves {
    settings: BoardSettings,
    valves: [Valve; MAX_NOZZLES],
    waiting: Vec<TimedPulse, MAX_WAITING_PULSES>,
    coils: Coils,
    /// The open coils that a test pulse has a part in.
    tested: Coils,
}

impl Valves {
    pub fn new(settings: BoardSettings) -> Self {
        let duty = DutyBudget::new(settings.duty_permille.into(), settings.duty_burst_us);
        let valves = [Valve { on_us: 0, off_us: 0, rested_us: 0, duty }; MAX_NOZZLES];
        Self { settings, valves, waiting: Vec::new(), coils: Coils::default(), tested: Coils::default() }
    }

    pub fn coils(&self) -> Coils {
        self.coils
    }

    /// Takes all of a shot's pulses or none.
    pub fn queue(&mut self, pulses: impl ExactSizeIterator<Item = TimedPulse>) -> bool {
        let fits = self.waiting.len() + pulses.len() <= MAX_WAITING_PULSES;
        if fits {
            self.waiting.extend(pulses);
        }
        fits
    }

    pub fn close_all(&mut self, now_us: u64) {
        self.waiting.clear();
        self.coils.nozzles().for_each(|nozzle| self.close(nozzle, now_us));
    }

    pub fn is_testing(&self) -> bool {
        self.tested.0 != 0 || self.waiting.iter().any(|pulse| pulse.at_ticks.is_none())
    }

    pub fn end_tests(&mut self, now_us: u64) {
        self.waiting.retain(|pulse| pulse.at_ticks.is_some());
        self.tested.nozzles().for_each(|nozzle| self.close(nozzle, now_us));
    }

    /// Drops the pulses of these counts that have not begun, and gives their number.
    pub fn withdraw(&mut self, is_void: impl Fn(u32) -> bool) -> usize {
        let before = self.waiting.len();
        self.waiting.retain(|pulse| !pulse.at_ticks.is_some_and(&is_void));
        before - self.waiting.len()
    }

    pub fn next_edge_us(&self) -> Option<u64> {
        let closings = self.coils.nozzles().map(|nozzle| self.valves[nozzle].off_us);
        closings.chain(self.waiting.iter().map(|pulse| pulse.on_us)).min()
    }

    pub fn advance(&mut self, now_us: u64, counters: &mut Counters) {
        // Starts go first, so that a pulse which begins as another ends prolongs it.
        while let Some(due) = self.waiting.iter().position(|pulse| pulse.on_us <= now_us) {
            let pulse = self.waiting.swap_remove(due);
            if now_us - pulse.on_us > self.settings.late_after_us.into() {
                counters.late = counters.late.wrapping_add(1);
            } else if !self.start(pulse, now_us) {
                counters.limited = counters.limited.wrapping_add(1);
            }
            if pulse.at_ticks.is_none() {
                self.tested.0 |= self.coils.0 & 1 << pulse.nozzle;
            }
        }
        for nozzle in self.coils.nozzles() {
            if self.valves[nozzle].off_us <= now_us {
                self.close(nozzle, now_us);
            }
        }
    }

    /// False if a limit took some or all of the pulse away.
    fn start(&mut self, pulse: TimedPulse, now_us: u64) -> bool {
        let valve = &mut self.valves[pulse.nozzle];
        let (shortest_us, longest_us) = (u64::from(self.settings.min_open_us), u64::from(self.settings.max_open_us));
        if self.coils.is_on(pulse.nozzle) {
            let limit_us = (valve.on_us + longest_us).min(valve.off_us + valve.duty.available_us(now_us));
            let extra_us = pulse.off_us.min(limit_us).saturating_sub(valve.off_us);
            valve.duty.spend(now_us, extra_us);
            valve.off_us += extra_us;
            return valve.off_us >= pulse.off_us;
        }
        if now_us < valve.rested_us {
            // Only the start moves: the host has checked no air past the end for neighbours.
            if pulse.off_us >= valve.rested_us + shortest_us {
                self.waiting.push(TimedPulse { on_us: valve.rested_us, ..pulse }).ok();
            }
            return false;
        }
        let open_us = pulse.off_us.saturating_sub(now_us).max(shortest_us);
        if valve.duty.available_us(now_us) < open_us {
            return false;
        }
        valve.duty.spend(now_us, open_us);
        (valve.on_us, valve.off_us) = (now_us, now_us + open_us);
        self.coils.0 |= 1 << pulse.nozzle;
        true
    }

    fn close(&mut self, nozzle: usize, now_us: u64) {
        self.coils.0 &= !(1 << nozzle);
        self.tested.0 &= self.coils.0;
        // With no rest at all, a coil could close and open within one call, and its pin would outstay the longest pulse.
        self.valves[nozzle].rested_us = now_us + u64::from(self.settings.rest_us.max(1));
    }
}
