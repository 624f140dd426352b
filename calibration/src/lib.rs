//! Units, the pixel-to-belt map, and the fits that measure a rig. `docs/calibration.md` describes the methods.

mod board;
pub mod fit;
mod map;
mod optics;
mod perspective;
mod straight;
mod units;

pub use board::{BoardPose, BoardRenderer, BoardView, Chessboard, Paper};
pub use map::{BeltMap, Outline};
pub use optics::Optics;
pub use straight::{Direction, StraightMap};
pub use units::{BeltPoint, Pixel, TicksPerMm};
