//! The board's switches, and the filter that takes the bounce out of them.

use serde::{Deserialize, Serialize};

const SETTLE_US: u64 = 20_000;
const SHORTEST_PRESS_US: u64 = 10_000;
/// Far longer than any run of lost reports that the link survives.
const PRESS_SHOWN_US: u64 = 100_000;

/// The default is a healthy machine with nothing pressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub emergency_stop: bool,
    pub air_low: bool,
    /// The host arms when this turns true. Reports show a press until 100 ms after its end, and never one that began
    /// before the connection.
    pub arm_button: bool,
    /// A hold-to-run switch that allows [`Command::TestFire`](crate::Command::TestFire).
    pub service_enable: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Contact {
    level: bool,
    differs_since_us: Option<u64>,
}

impl Contact {
    fn settle(&mut self, now_us: u64, raw: bool, on_after_us: u64, off_after_us: u64) -> bool {
        let since_us = self.differs_since_us.take().unwrap_or(now_us);
        if raw == self.level || now_us.saturating_sub(since_us) >= if raw { on_after_us } else { off_after_us } {
            self.level = raw;
        } else {
            self.differs_since_us = Some(since_us);
        }
        self.level
    }
}

/// Whatever stops the air counts at once; whatever allows it must first hold steady.
#[derive(Clone, Debug, Default)]
pub(crate) struct Debouncer {
    emergency_stop: Contact,
    air_low: Contact,
    arm_button: Contact,
    service_enable: Contact,
    press_is_stale: bool,
}

impl Debouncer {
    pub fn filter(&mut self, now_us: u64, raw: Inputs) -> Inputs {
        let pressed = self.arm_button.settle(now_us, raw.arm_button, SHORTEST_PRESS_US, PRESS_SHOWN_US);
        self.press_is_stale &= pressed || raw.arm_button;
        Inputs {
            emergency_stop: self.emergency_stop.settle(now_us, raw.emergency_stop, 0, SETTLE_US),
            air_low: self.air_low.settle(now_us, raw.air_low, 0, SETTLE_US),
            arm_button: pressed && !self.press_is_stale,
            service_enable: self.service_enable.settle(now_us, raw.service_enable, SETTLE_US, 0),
        }
    }

    /// Hides the arm button until it has been let go, so that a jammed one cannot arm after a reset.
    pub fn forget_press(&mut self) {
        self.press_is_stale = true;
    }
}
