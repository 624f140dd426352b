//! Units and the pixel-to-belt map.

mod map;
mod units;

pub use map::{BeltMap, Direction};
pub use units::{BeltPoint, Pixel, TicksPerMm};
