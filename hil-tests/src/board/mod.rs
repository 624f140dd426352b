//! One set of numbered scenarios for a valve board, be it simulated, emulated or real. See `docs/hil-tests.md`.
//!
//! The host's real link talks to a pty. Behind it a [`Bench`] taps and disturbs the line, and steps a [`Device`].

mod bench;
pub mod device;
mod host;
mod judge;
mod report;
mod scenarios;
mod trace;

pub use bench::Bench;
pub use device::Device;
pub use host::blow_for_ever;
pub use report::{Outcome, Report, Verdict};
pub use scenarios::{Options, SCENARIO_COUNT, run_scenario};
