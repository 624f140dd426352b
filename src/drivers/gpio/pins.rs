//! What the valve board needs of a computer's pins.

use anyhow::Result;

/// A pin's number on its chip.
pub type Line = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub line: Line,
    pub rising: bool,
    pub time_us: u64,
    /// From 1, over all lines, in the order of the interrupts. It wraps.
    pub number: u32,
}

/// Levels here are electrical: `true` is high.
pub trait Pins: Send {
    fn write(&mut self, line: Line, high: bool) -> Result<()>;

    fn is_high(&mut self, line: Line) -> Result<bool>;

    /// Adds the encoder's and the camera's edges since the last call, and never waits.
    fn take_edges(&mut self, edges: &mut Vec<Edge>) -> Result<()>;
}
