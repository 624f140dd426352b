//! The host's end of the link, without its port: handshake, sequence numbers and retransmission.

use heapless::Deque;

use crate::board::next_connection;
use crate::{
    BoardMessage, BoardSettings, Command, Decoder, Frame, FrameError, HostMessage, SettingsError, Signal, Status,
    encode,
};

const MAX_UNACKNOWLEDGED: usize = 256;
const RETRY_US: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostEvent {
    /// The board has taken the settings, and is disarmed.
    Connected(Status),
    Status(Status),
    /// The board has reset, or another host has taken it. Commands under way are lost, and a new handshake starts.
    Reset,
    Refused(SettingsError),
    BadFrame(FrameError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the valve board is not taking commands")]
pub struct Backlog;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Listening,
    Greeting { boot_id: u32, connection: u32 },
    Connected { boot_id: u32, connection: u32 },
}

/// Feed it each received byte, and send what [`Self::poll_transmit`] gives after every call.
#[derive(Clone, Debug)]
pub struct Host {
    settings: BoardSettings,
    decoder: Decoder,
    phase: Phase,
    unacknowledged: Deque<Command, MAX_UNACKNOWLEDGED>,
    /// Of the oldest unacknowledged command.
    first_sequence: u16,
    /// How many of the unacknowledged commands have gone out since the last retry.
    sent: usize,
    retry_at_us: u64,
    progress: u32,
    heartbeat_due: Option<Signal>,
}

impl Host {
    pub fn new(settings: BoardSettings) -> Self {
        Self {
            settings,
            decoder: Decoder::default(),
            phase: Phase::Listening,
            unacknowledged: Deque::new(),
            first_sequence: 0,
            sent: 0,
            retry_at_us: 0,
            progress: 0,
            heartbeat_due: None,
        }
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.phase, Phase::Connected { .. })
    }

    /// Commands are acknowledged in the order of sending, so this tells which have arrived.
    pub fn unacknowledged(&self) -> usize {
        self.unacknowledged.len()
    }

    /// Fails before the handshake, and when the board has stopped acknowledging.
    pub fn send(&mut self, command: Command) -> Result<(), Backlog> {
        if !self.is_connected() {
            return Err(Backlog);
        }
        self.unacknowledged.push_back(command).map_err(|_| Backlog)
    }

    /// Call this from the control loop's progress alone, never from a timer.
    pub fn heartbeat(&mut self, signal: Signal) {
        self.progress = self.progress.wrapping_add(1);
        self.heartbeat_due = Some(signal);
    }

    pub fn handle_byte(&mut self, now_us: u64, byte: u8) -> Option<HostEvent> {
        match self.decoder.push(byte)? {
            Ok(BoardMessage::Status(status)) => self.handle_status(now_us, status),
            Ok(BoardMessage::Refused(error)) => Some(HostEvent::Refused(error)),
            Err(error) => Some(HostEvent::BadFrame(error)),
        }
    }

    pub fn poll_transmit(&mut self, now_us: u64) -> Option<Frame> {
        let retry = now_us >= self.retry_at_us;
        let message = match self.phase {
            Phase::Greeting { boot_id, connection } if retry => {
                self.retry_at_us = now_us + RETRY_US;
                HostMessage::Hello { boot_id, connection, settings: self.settings }
            }
            Phase::Listening | Phase::Greeting { .. } => return None,
            Phase::Connected { connection, .. } if let Some(signal) = self.heartbeat_due.take() => {
                HostMessage::Heartbeat { connection, progress: self.progress, signal }
            }
            Phase::Connected { connection, .. } => {
                if retry || self.sent == 0 {
                    (self.sent, self.retry_at_us) = (0, now_us + RETRY_US);
                }
                let command = self.unacknowledged.iter().nth(self.sent)?.clone();
                let sequence = self.first_sequence.wrapping_add(self.sent as u16);
                self.sent += 1;
                HostMessage::Command { connection, sequence, command }
            }
        };
        Some(encode(&message))
    }

    fn handle_status(&mut self, now_us: u64, status: Status) -> Option<HostEvent> {
        let Status { boot_id, connection, .. } = status;
        let greeting = Phase::Greeting { boot_id, connection: next_connection(connection) };
        if self.phase == (Phase::Connected { boot_id, connection }) {
            self.acknowledge(now_us, status.next_sequence);
            Some(HostEvent::Status(status))
        } else if self.phase == (Phase::Greeting { boot_id, connection }) {
            self.phase = Phase::Connected { boot_id, connection };
            Some(HostEvent::Connected(status))
        } else if self.phase == greeting {
            None
        } else {
            let was_connected = self.is_connected();
            *self = Self { phase: greeting, ..Self::new(self.settings) };
            was_connected.then_some(HostEvent::Reset)
        }
    }

    fn acknowledge(&mut self, now_us: u64, next_sequence: u16) {
        let arrived = usize::from(next_sequence.wrapping_sub(self.first_sequence));
        if (1..=self.unacknowledged.len()).contains(&arrived) {
            for _ in 0..arrived {
                self.unacknowledged.pop_front();
            }
            self.first_sequence = next_sequence;
            self.sent = self.sent.saturating_sub(arrived);
            self.retry_at_us = now_us + RETRY_US;
        }
    }
}
