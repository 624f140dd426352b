//! The lamp and the buzzer, for a driver who is not watching a screen.

use serde::{Deserialize, Serialize};

/// What the host wants the driver to know. It travels with each heartbeat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signal {
    #[default]
    Disarmed,
    Sorting,
    Paused,
    Fault,
}

/// Which of the two are on at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Indicators {
    pub lamp: bool,
    pub buzzer: bool,
}

impl Signal {
    pub(crate) fn pattern(self, now_us: u64) -> Indicators {
        let phase_ms = (now_us % 2_000_000) as u32 / 1000;
        let beat = |on_ms: u32, every_ms: u32| phase_ms % every_ms < on_ms;
        let (lamp, buzzer) = match self {
            Self::Disarmed => (beat(100, 2000), false),
            Self::Sorting => (true, false),
            Self::Paused => (beat(500, 1000), beat(100, 2000)),
            Self::Fault => (beat(125, 250), beat(250, 500)),
        };
        Indicators { lamp, buzzer }
    }
}
