//! The link's thread: moves bytes between the port and the protocol's state machine.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crossbeam::channel::Sender;
use potato_sorter_firmware_proto::{BoardSettings, Command, EngineState, FrameError, Host, HostEvent, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};

use super::board_time::BoardTime;
use super::{Connection, LinkError, LinkEvent, Port, QUEUE_LENGTH, Request};
use crate::drivers::Clock;

/// Opening the port resets some boards, which are then deaf for seconds.
const HANDSHAKE_TIMEOUT_US: u64 = 3_000_000;
const CLOSING_TIMEOUT_US: u64 = 500_000;
/// A board that reports, but has not taken a command in this long, cannot hear the host.
const DELIVERY_TIMEOUT_US: u64 = 2_000_000;
const WRITE_TIMEOUT: Duration = Duration::from_millis(500);
const IDLE_CHECK: Duration = Duration::from_millis(5);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// Routine events stop at this many unread, which keeps room for news of a loss.
const CONGESTED: usize = QUEUE_LENGTH - 8;

pub struct Server {
    pub port: Port,
    pub settings: BoardSettings,
    pub clock: Arc<dyn Clock>,
    pub requests: Receiver<Request>,
    pub events: Sender<LinkEvent>,
}

impl Server {
    /// Runs until the link is closed, and gives the board's confirmation that it is disarmed.
    pub async fn serve(mut self) -> Option<Status> {
        let mut reported = None;
        for attempt in 0.. {
            let mut session = Session::new(&self, Connection(attempt));
            let error = match session.run(&mut self).await {
                Ok(confirmation) => return confirmation,
                Err(error) => error,
            };
            if session.has_connected || reported.as_ref() != Some(&error) {
                self.events.try_send(LinkEvent::Lost(error.clone())).ok();
                reported = Some(error);
            }
            loop {
                let discard_requests = async { while self.requests.recv().await.is_some() {} };
                if timeout(RECONNECT_PAUSE, discard_requests).await.is_ok() {
                    return None;
                }
                if self.events.len() < CONGESTED {
                    break;
                }
            }
        }
        None
    }

    fn report(&self, event: LinkEvent) {
        if self.events.len() < CONGESTED {
            self.events.try_send(event).ok();
        }
    }
}

fn port_error(error: impl Display) -> LinkError {
    LinkError::Port(error.to_string())
}

struct Session {
    host: Host,
    connection: Connection,
    has_connected: bool,
    board_time: BoardTime,
    /// When each unacknowledged command was sent, oldest first.
    sent_us: VecDeque<u64>,
    /// The board must have been heard by then.
    deadline_us: u64,
    closing: bool,
}

impl Session {
    fn new(server: &Server, connection: Connection) -> Self {
        Self {
            host: Host::new(server.settings),
            connection,
            has_connected: false,
            board_time: BoardTime::default(),
            sent_us: VecDeque::new(),
            deadline_us: server.clock.now_us() + HANDSHAKE_TIMEOUT_US,
            closing: false,
        }
    }

    async fn run(&mut self, server: &mut Server) -> Result<Option<Status>, LinkError> {
        let mut port = server.port.open().map_err(port_error)?;
        let (mut received, mut outgoing) = ([0; 4096], Vec::new());
        loop {
            tokio::select! {
                biased;
                count = port.read(&mut received) => {
                    let count = count.map_err(port_error)?;
                    if count == 0 {
                        return Err(port_error("the port has hung up"));
                    }
                    if let Some(confirmation) = self.handle_bytes(server, &received[..count])? {
                        return Ok(Some(confirmation));
                    }
                }
                request = server.requests.recv(), if !self.closing => match request {
                    Some(request) => self.handle_request(request)?,
                    None if !self.has_connected => return Ok(None),
                    None => {
                        let now_us = server.clock.now_us();
                        self.send(Command::Disarm, now_us)?;
                        (self.closing, self.deadline_us) = (true, now_us + CLOSING_TIMEOUT_US);
                    }
                },
                () = sleep(IDLE_CHECK) => {}
            }
            let now_us = server.clock.now_us();
            if now_us > self.deadline_us {
                return Err(LinkError::Silent);
            }
            if self.sent_us.front().is_some_and(|sent_us| now_us > sent_us + DELIVERY_TIMEOUT_US) {
                return Err(LinkError::Backlog);
            }
            outgoing.clear();
            outgoing.extend(std::iter::from_fn(|| self.host.poll_transmit(now_us)).flatten());
            timeout(WRITE_TIMEOUT, port.write_all(&outgoing)).await.or(Err(LinkError::Backlog))?.map_err(port_error)?;
        }
    }

    fn handle_request(&mut self, request: Request) -> Result<(), LinkError> {
        match request {
            Request::Heartbeat(signal) => self.host.heartbeat(signal),
            Request::Command { connection, command, sent_us } if connection == self.connection => {
                self.send(command, sent_us)?
            }
            Request::Command { .. } => {}
        }
        Ok(())
    }

    fn send(&mut self, command: Command, sent_us: u64) -> Result<(), LinkError> {
        self.sent_us.push_back(sent_us);
        self.host.send(command).or(Err(LinkError::Backlog))
    }

    /// Gives a status only when it confirms the closing disarm.
    fn handle_bytes(&mut self, server: &Server, bytes: &[u8]) -> Result<Option<Status>, LinkError> {
        let mut now_us = server.clock.now_us();
        for &byte in bytes {
            let mut status = match self.host.handle_byte(now_us, byte) {
                Some(HostEvent::Connected(status)) => {
                    self.has_connected = true;
                    server.events.try_send(LinkEvent::Connected(self.connection)).ok();
                    status
                }
                Some(HostEvent::Status(status)) => status,
                Some(HostEvent::Reset) => return Err(LinkError::Reset),
                Some(HostEvent::Refused(error)) => return Err(LinkError::Refused(error)),
                Some(HostEvent::BadFrame(error @ FrameError::Version(_))) => return Err(LinkError::Protocol(error)),
                Some(HostEvent::BadFrame(FrameError::Damaged)) | None => continue,
            };
            server.clock.hear_board(status.time_us);
            now_us = server.clock.now_us();
            self.board_time.restate(&mut status, now_us);
            for sent_us in self.sent_us.drain(..self.sent_us.len() - self.host.unacknowledged()) {
                server.report(LinkEvent::Acknowledged { after_us: now_us.saturating_sub(sent_us) });
            }
            if !self.closing {
                self.deadline_us = now_us + u64::from(server.settings.heartbeat_timeout_us);
                server.report(LinkEvent::Status(status));
            } else if self.sent_us.is_empty() && status.state != EngineState::Armed {
                return Ok(Some(status));
            }
        }
        Ok(None)
    }
}
