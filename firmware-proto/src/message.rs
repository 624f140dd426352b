//! What travels over the link. The order of variants and fields is the wire format.

use serde::{Deserialize, Serialize};

use crate::{BoardSettings, Counters, EngineState, Inputs, Pulse, SettingsError, Shot, ShotId, Signal};

/// What the control core tells the valve engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Arm,
    /// Closes the valves and empties the queue.
    Disarm,
    Schedule(Shot),
    /// Replaces the queued shot that has the same id, if there still is one.
    Revise(Shot),
    Cancel(ShotId),
    /// One pulse, timed from its arrival, armed or not. It needs the service-enable input and the heartbeat throughout.
    TestFire(Pulse),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostMessage {
    /// Starts a connection, disarmed, with the board that booted as `boot_id`. A repeat changes nothing.
    Hello { boot_id: u32, connection: u32, settings: BoardSettings },
    /// Counts only when `progress` has moved on.
    Heartbeat { connection: u32, progress: u32, signal: Signal },
    /// Obeyed only when `sequence` is the next one, so once and in order.
    Command { connection: u32, sequence: u16, command: Command },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BoardMessage {
    Status(Status),
    /// Answers a `Hello` whose settings the board cannot honour.
    Refused(SettingsError),
}

/// Sent at every report interval, and at once after a command or a change of state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Differs after each reset.
    pub boot_id: u32,
    /// The connection in force: 0 after a reset, and one more with each accepted `Hello`.
    pub connection: u32,
    /// Acknowledges every command before this one.
    pub next_sequence: u16,
    /// The board's clock when it read `ticks`.
    pub time_us: u64,
    pub ticks: u32,
    pub state: EngineState,
    pub inputs: Inputs,
    pub counters: Counters,
    /// The latest of this connection. `None` where the camera's exposure output is not wired.
    pub exposure: Option<Exposure>,
}

/// What the board latched as the camera began an exposure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposure {
    /// One more for each exposure. It wraps.
    pub number: u16,
    /// On the same clock as [`Status::time_us`].
    pub time_us: u64,
    pub ticks: u32,
}
