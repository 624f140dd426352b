//! The simulated harvester, and the labelled pictures that its painter makes.
//!
//! It shares no physics with the controller, and scores the valves' real edges against its own truth.

mod air;
mod belt;
mod cable;
mod camera;
mod crop;
pub mod dice;
mod harvester;
mod item;
mod live;
mod machine;
mod modelled_detector;
pub mod paint;
mod settings;
mod view;
mod workshop;

pub use air::{Score, Tally};
pub use cable::{Pty, Wire};
pub use camera::{Snapshot, Studio};
pub use harvester::{Harvester, Switch};
pub use live::{Bench, LiveHarvester, SimulatedCamera, SimulatorClock};
pub use machine::Machine;
pub use modelled_detector::modelled_detections;
pub use settings::SimulatorSettings;
pub use workshop::Workshop;

/// Of the web's rods, and of the rubber belt's ribs.
const ROD_PITCH_MM: f32 = 36.0;
