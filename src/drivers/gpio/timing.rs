//! How punctual this computer is, and so how fast an encoder it can count.

use std::fmt;
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::character_device::QUEUED_EDGES;
use super::{Needs, PASS_US};
use crate::drivers::raise_priority_for_pins;

const WAKE_UPS: usize = 2_000;
/// Each edge costs an interrupt and a kernel thread's turn, which the network needs the processor for too.
const MOST_EDGES_PER_S: u64 = 20_000;

/// How late the pins' thread wakes. Each switching of a valve is late by as much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Timing {
    pub real_time: bool,
    pub median_late_us: u64,
    pub p99_late_us: u64,
    pub worst_late_us: u64,
    pub countable_edges_per_s: u64,
}

/// Measured once for each process, which takes a second. It touches no pin.
pub fn timing() -> Timing {
    static MEASURED: OnceLock<Timing> = OnceLock::new();
    let measure = || {
        let (real_time, pass) = (raise_priority_for_pins(), Duration::from_micros(PASS_US));
        let late_us = (0..WAKE_UPS).map(|_| {
            let started = Instant::now();
            thread::sleep(pass);
            started.elapsed().saturating_sub(pass).as_micros() as u64
        });
        Timing::of(real_time, late_us.collect())
    };
    *MEASURED.get_or_init(|| thread::spawn(measure).join().expect("sleeping does not panic"))
}

impl Timing {
    fn of(real_time: bool, mut late_us: Vec<u64>) -> Self {
        late_us.sort_unstable();
        let [median_late_us, p99_late_us, worst_late_us] =
            [50, 99, 100].map(|percent| late_us[(late_us.len() - 1) * percent / 100]);
        // A kernel thread must read a line's level before its next edge, two counts on. Both limits keep half in hand.
        let by_latency = 1_000_000 / p99_late_us.max(1);
        let by_queue = QUEUED_EDGES as u64 * 500_000 / (PASS_US + worst_late_us);
        let countable_edges_per_s = by_latency.min(by_queue).min(MOST_EDGES_PER_S);
        Self { real_time, median_late_us, p99_late_us, worst_late_us, countable_edges_per_s }
    }

    /// Refuses an encoder that is too fast, with the cure.
    pub fn check(&self, needs: &Needs) -> Result<()> {
        let countable = self.countable_edges_per_s as f64;
        ensure!(
            needs.edges_per_s() <= countable,
            "the encoder gives {:.0} edges a second at `belt.max_speed_mm_s`, which is too many: {self}.\n\
             {}Fit a coarser encoder or a sprocket sensor, keep the belt under {:.0} mm/s, or use a valve board.",
            needs.edges_per_s(),
            if self.real_time { "" } else { "First allow real-time priority (ulimit -r 40). " },
            (countable / needs.edges_per_mm()).floor(),
        );
        Ok(())
    }
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "the pins' thread, {} real-time priority, wakes {} µs late (99% within {} µs, {} µs at worst), and can count \
             {} edges a second",
            if self.real_time { "at" } else { "without" },
            self.median_late_us,
            self.p99_late_us,
            self.worst_late_us,
            self.countable_edges_per_s
        )
    }
}

#[cfg(test)]
mod tests {
    use potato_sorter_firmware_proto::Encoder;

    use super::*;

    #[test]
    fn the_countable_rate_follows_the_usual_lateness_and_the_longest_stall() {
        let rate = |usual_us, worst_us| Timing::of(true, [vec![usual_us; 999], vec![worst_us]].concat());
        let rates = [rate(5, 100), rate(200, 1_000), rate(5, 127_500)].map(|timing| timing.countable_edges_per_s);
        assert_eq!(rates, [20_000, 5_000, 4_000]);

        let needs = Needs { nozzles: 8, encoder: Encoder::Quadrature, ticks_per_mm: 4.0, max_speed_mm_s: 2_000.0 };
        let error = rate(200, 1_000).check(&needs).unwrap_err().to_string();
        assert!(error.contains("gives 8000 edges a second") && error.contains("under 1250 mm/s"), "{error}");
        rate(200, 1_000).check(&Needs { encoder: Encoder::Sprocket, ..needs }).unwrap();
    }
}
