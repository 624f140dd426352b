//! The serial link to a valve board, served by a thread of its own. It reconnects by itself, always disarmed.

mod board_time;
mod port;
mod session;

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, bail};
use crossbeam::channel::{Receiver, bounded};
use potato_sorter_firmware_proto::{BoardSettings, Command, FrameError, SettingsError, Signal, Status};
use tokio::sync::mpsc;

use super::{Clock, raise_priority};
pub use port::{BoardPort, Port, Timekeeper};
use session::Server;

const QUEUE_LENGTH: usize = 1024;
const TRIAL_TRIPS: usize = 9;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error("{0}; check the cable, the port's name and its permissions, and that no other program has it open")]
    Port(String),
    #[error("the board does not answer; check its power, its cable and the baud rate")]
    Silent,
    #[error("the board has reset; check its power supply and the suppression of the valve coils")]
    Reset,
    #[error("the board is not taking commands; check its cable and the baud rate")]
    Backlog,
    #[error("{0}; flash the firmware that came with this program")]
    Protocol(FrameError),
    #[error("the board refuses the valve settings: {0}")]
    Refused(SettingsError),
}

/// Names one unbroken connection, so that a command meant for it never reaches a later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connection(u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkEvent {
    /// The board has taken the settings and is disarmed.
    Connected(Connection),
    /// Its `time_us`, and its exposure's, have been moved onto the host's clock.
    Status(Status),
    /// The board has a command, this long after it was sent.
    Acknowledged {
        after_us: u64,
    },
    Lost(LinkError),
}

enum Request {
    Heartbeat(Signal),
    Command { connection: Connection, command: Command, sent_us: u64 },
}

/// Dropping the link disarms the board, as [`Link::close`] does.
pub struct Link {
    requests: Option<mpsc::Sender<Request>>,
    events: Receiver<LinkEvent>,
    clock: Arc<dyn Clock>,
    thread: Option<JoinHandle<Option<Status>>>,
    round_trip_us: u64,
}

impl Link {
    /// Returns after the first handshake, and a measurement of the round trip.
    pub fn open(mut port: Port, settings: BoardSettings, clock: Arc<dyn Clock>) -> Result<(Self, Connection)> {
        let failure = format!("cannot reach {port}");
        port.use_stable_name();
        let ((requests, inbox), (outbox, events)) = (mpsc::channel(QUEUE_LENGTH), bounded(QUEUE_LENGTH));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let server = Server { port, settings, clock: clock.clone(), requests: inbox, events: outbox };
        let thread = thread::Builder::new().name("link".into()).spawn(move || {
            raise_priority();
            runtime.block_on(server.serve())
        })?;
        let mut link = Self { requests: Some(requests), events, clock, thread: Some(thread), round_trip_us: 0 };
        let connection = link.settle().context(failure)?;
        Ok((link, connection))
    }

    fn settle(&mut self) -> Result<Connection> {
        let connection = match self.events.recv()? {
            LinkEvent::Connected(connection) => connection,
            LinkEvent::Lost(error) => bail!(error),
            event => bail!("{event:?} came before the handshake"),
        };
        let mut trips_us = [0; TRIAL_TRIPS];
        for trip_us in &mut trips_us {
            self.send(connection, Command::Disarm)?;
            *trip_us = loop {
                match self.events.recv()? {
                    LinkEvent::Acknowledged { after_us } => break after_us,
                    LinkEvent::Lost(error) => bail!(error),
                    _ => {}
                }
            };
        }
        self.round_trip_us = *trips_us.select_nth_unstable(TRIAL_TRIPS / 2).1;
        Ok(connection)
    }

    /// From sending a command to hearing that the board has it: the median of a few, at start-up.
    pub fn round_trip_us(&self) -> u64 {
        self.round_trip_us
    }

    pub fn events(&self) -> &Receiver<LinkEvent> {
        &self.events
    }

    /// The board obeys it once, and in order, or the link reports itself lost.
    pub fn send(&self, connection: Connection, command: Command) -> Result<(), LinkError> {
        self.request(Request::Command { connection, command, sent_us: self.clock.now_us() })
    }

    /// Tells the board that the control loop has come round. Nothing else keeps the board armed.
    pub fn heartbeat(&self, signal: Signal) -> Result<(), LinkError> {
        self.request(Request::Heartbeat(signal))
    }

    fn request(&self, request: Request) -> Result<(), LinkError> {
        self.requests.as_ref().and_then(|requests| requests.try_send(request).ok()).ok_or(LinkError::Backlog)
    }

    /// Disarms the board. Gives the status in which it confirmed that, if it did.
    pub fn close(&mut self) -> Option<Status> {
        self.requests = None;
        self.thread.take()?.join().ok()?
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}
