//! A board as the bench sees it: a millisecond at a time.

mod physical;
mod renode;
mod simulated;

use anyhow::Result;
use potato_sorter_firmware_proto::Inputs;

pub use physical::Physical;
pub use renode::Renode;
pub use simulated::Simulated;

pub const STEP_US: u64 = 1_000;
/// 2 m/s at 4 ticks a millimetre.
pub const TICK_US: u64 = 125;
pub const LAMP: u64 = 1 << 32;
pub const BUZZER: u64 = 1 << 33;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Simulated,
    Emulated,
    /// The bench has only its serial line: it sees no pin, works no switch and cannot stop time.
    Physical,
}

pub trait Device: Send {
    fn kind(&self) -> Kind;

    fn describe(&self) -> String;

    /// Applies the stimulus and the host's bytes, and lets [`STEP_US`] pass.
    fn step(&mut self, stimulus: Stimulus, bytes: &[u8]) -> Result<Response>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Stimulus {
    pub inputs: Inputs,
    pub exposing: bool,
    /// What the encoder's counter does each [`TICK_US`].
    pub belt_step: i8,
    pub mishap: Option<Mishap>,
}

/// All but the first need the real firmware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Reset = 1,
    /// The engine never runs again.
    Hang,
    HardFault,
    /// The interrupt that switches the valves never comes again, at which the firmware panics.
    DeadAlarm,
}

#[derive(Default)]
pub struct Response {
    /// At the end of the step, on the bench's clock.
    pub time_us: u64,
    pub counter: u32,
    pub bytes: Vec<u8>,
    pub edges: Vec<Edge>,
}

/// A change of the outputs: 32 valves, then [`LAMP`] and [`BUZZER`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Edge {
    pub time_us: f64,
    pub pins: u64,
}

impl Edge {
    pub fn valves(self) -> u32 {
        self.pins as u32
    }
}
