use serde::{Deserialize, Serialize};

pub const MAX_PULSES_PER_SHOT: usize = 8;

pub type Pulses = heapless::Vec<Pulse, MAX_PULSES_PER_SHOT>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ShotId(pub u32);

/// One coil's part in a shot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pulse {
    pub nozzle: u8,
    /// From the shot's encoder count to switching the coil on.
    pub wait_us: u32,
    pub open_us: u32,
}

/// All the air for one object. It fires once, on the first forward count at or past `at_ticks`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shot {
    pub id: ShotId,
    pub at_ticks: u32,
    /// The belt speeds at which the aim holds. At any other the shot is dropped.
    pub min_ticks_per_s: u32,
    pub max_ticks_per_s: u32,
    pub pulses: Pulses,
}
