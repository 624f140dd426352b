//! From the time that a camera stack gives a frame to the middle of its exposure, on the runtime's clock.
//!
//! Neither the date nor frame numbers are used, so a step in the one or a wrap in the other cannot matter.

use std::collections::VecDeque;
use std::mem;

use crate::drivers::RemoteClock;

/// A driver whose stamps are never younger than this is not on the clock that it claims.
const OLDEST_CREDIBLE_US: u64 = 1_000_000;
/// If every frame for this long seems this late, it is the camera's clock that has been set back.
const ALL_LATE_FOR_US: u64 = 2_000_000;
const LATE_US: u64 = 2_000;
const BEATS_KEPT: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    /// On the system's monotonic clock.
    System(u64, Edge),
    /// On the camera's own clock, which drifts and may be reset.
    Camera(u64, Edge),
    /// When the frame reached the stack, on the system's monotonic clock. Only the sensor's steady beat can refine it.
    Arrival(u64),
}

/// Which end of the exposure a stamp marks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edge {
    Start,
    End,
}

/// The moment at which a frame was received, by the system's clock, which is read first, and by the runtime's.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub system_us: u64,
    pub runtime_us: u64,
}

pub struct Timeline {
    system: RemoteClock,
    trusts_system_stamps: bool,
    camera: RemoteClock,
    last_stamp_us: u64,
    on_time_us: u64,
    /// What the late frames alone would make of the camera's clock.
    since_on_time: RemoteClock,
    beat: Beat,
    next_us: u64,
}

impl Timeline {
    pub fn new(period_us: f64) -> Self {
        Self {
            system: RemoteClock::default(),
            trusts_system_stamps: false,
            camera: RemoteClock::default(),
            last_stamp_us: 0,
            on_time_us: 0,
            since_on_time: RemoteClock::default(),
            beat: Beat { nominal_us: period_us, period_us, arrivals: VecDeque::new(), last: (0.0, 0.0) },
            next_us: 0,
        }
    }

    /// Each result is later than the one before.
    pub fn middle_us(&mut self, stamp: Stamp, exposure_us: u64, received: Received) -> u64 {
        let end_of = |stamp_us: u64, edge| stamp_us.saturating_add(if edge == Edge::Start { exposure_us } else { 0 });
        let Received { system_us, runtime_us } = received;
        let end_us = match stamp {
            Stamp::System(stamp_us, edge) if self.trusts(stamp_us, system_us) => end_of(stamp_us, edge),
            Stamp::System(stamp_us, edge) | Stamp::Camera(stamp_us, edge) => {
                self.on_system_clock(end_of(stamp_us, edge), system_us)
            }
            Stamp::Arrival(arrival_us) => self.beat.nearest_before(arrival_us as f64) as u64,
        };
        let age_us = system_us.saturating_sub(end_us) + exposure_us / 2;
        let middle_us = self.system.on_host_clock(system_us, runtime_us).saturating_sub(age_us).max(self.next_us);
        self.next_us = middle_us + 1;
        middle_us
    }

    fn trusts(&mut self, stamp_us: u64, now_us: u64) -> bool {
        self.trusts_system_stamps |= now_us.checked_sub(stamp_us).is_some_and(|age_us| age_us < OLDEST_CREDIBLE_US);
        self.trusts_system_stamps
    }

    fn on_system_clock(&mut self, stamp_us: u64, now_us: u64) -> u64 {
        // A step forward needs no care: that frame seems to have come sooner than any, and so is the new anchor.
        if stamp_us <= self.last_stamp_us {
            (self.camera, self.since_on_time) = Default::default();
        } else if now_us > self.on_time_us + ALL_LATE_FOR_US {
            (self.camera, self.on_time_us) = (mem::take(&mut self.since_on_time), now_us);
        }
        let mapped_us = self.camera.on_host_clock(stamp_us, now_us);
        if now_us <= mapped_us + LATE_US {
            (self.on_time_us, self.since_on_time) = (now_us, RemoteClock::default());
        } else {
            self.since_on_time.on_host_clock(stamp_us, now_us);
        }
        self.last_stamp_us = stamp_us;
        mapped_us
    }
}

/// A sensor's rhythm, fitted to the frames that arrived promptly.
struct Beat {
    nominal_us: f64,
    period_us: f64,
    /// The number of each recent frame's beat, and when the frame arrived.
    arrivals: VecDeque<(f64, f64)>,
    last: (f64, f64),
}

impl Beat {
    fn nearest_before(&mut self, arrival_us: f64) -> f64 {
        let beat = self.last.0 + ((arrival_us - self.last.1) / self.period_us + 0.25).floor().max(0.0);
        if self.arrivals.len() == BEATS_KEPT {
            self.arrivals.pop_front();
        }
        self.arrivals.push_back((beat, arrival_us));
        let (arrivals, period_us) = (&*self.arrivals.make_contiguous(), self.period_us);
        // The lower quartile, since a frame that is nearly a whole beat late passes for an early one.
        let prompt_us = |arrivals: &[(f64, f64)]| {
            let mut times_us: Vec<_> = arrivals.iter().map(|&(then, us)| us + (beat - then) * period_us).collect();
            *times_us.select_nth_unstable_by(arrivals.len() / 4, f64::total_cmp).1
        };
        let (older, newer) = arrivals.split_at(arrivals.len() / 2);
        if older.len() >= 8 {
            let slip_us = (prompt_us(newer) - prompt_us(older)) / (newer[0].0 - older[0].0).max(1.0);
            self.period_us = (period_us + slip_us / 4.0).clamp(0.95 * self.nominal_us, 1.05 * self.nominal_us);
        }
        self.last = (beat, prompt_us(arrivals));
        self.last.1.min(arrival_us)
    }
}
