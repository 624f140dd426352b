//! The machine as the runtime meets it: a clock, a camera and a link to the valve board.

mod board_clock;
pub mod camera;
mod clock;
pub mod gpio;
mod priority;
mod remote_clock;
pub mod serial;

pub use board_clock::BoardClock;
pub use camera::{Camera, Frame};
pub use clock::{Clock, SystemClock};
pub use priority::{favour_thread, lock_memory, raise_priority, raise_priority_for_pins};
pub use remote_clock::RemoteClock;
