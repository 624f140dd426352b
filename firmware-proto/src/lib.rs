//! What the host and a valve board share. `docs/protocol.md` describes the wire format.
//!
//! Nothing here reads a clock or touches a pin: times come in as microseconds since any fixed moment.
#![no_std]

mod board;
mod duty;
mod engine;
mod frame;
mod host;
mod inputs;
mod message;
mod odometer;
mod settings;
mod shot;
mod signal;
mod sprocket;
mod valves;

pub use board::Board;
pub use duty::DutyBudget;
pub use engine::{BoardFault, Counters, Engine, EngineState, MAX_QUEUED_SHOTS};
pub use frame::{Decoder, Frame, FrameError, MAX_FRAME_BYTES, PROTOCOL_VERSION, encode};
pub use host::{Backlog, Host, HostEvent};
pub use inputs::Inputs;
pub use message::{BoardMessage, Command, Exposure, HostMessage, Status};
pub use odometer::Odometer;
pub use settings::{BoardSettings, Encoder, MAX_NOZZLES, SettingsError};
pub use shot::{MAX_PULSES_PER_SHOT, Pulse, Pulses, Shot, ShotId};
pub use signal::{Indicators, Signal};
pub use sprocket::TICKS_PER_TOOTH;
pub use valves::Coils;
