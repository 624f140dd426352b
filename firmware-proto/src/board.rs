//! A valve board without its hardware: bytes, time, count and inputs in; bytes and coil states out.

use serde::{Deserialize, Serialize};

use crate::{BoardMessage, BoardSettings, Decoder, Engine, Frame, HostMessage, SettingsError, Status, encode};

/// The board's switches. The default is a healthy machine with nothing pressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub emergency_stop: bool,
    pub air_low: bool,
}

/// Call [`Self::handle_sample`] often and at each [`Self::next_deadline_us`], and [`Self::handle_bytes`] as bytes
/// arrive. After either, drive the outputs to `engine().coils()` and send what [`Self::poll_transmit`] gives.
#[derive(Clone, Debug)]
pub struct Board {
    boot_id: u32,
    outputs: u8,
    engine: Engine,
    decoder: Decoder,
    connection: u32,
    next_sequence: u16,
    progress: u32,
    sample_us: u64,
    counter: u32,
    inputs: Inputs,
    report_due_us: u64,
    refusal: Option<SettingsError>,
}

impl Board {
    /// `boot_id` must differ after each reset. `outputs` is the number of coil drivers.
    pub fn new(boot_id: u32, outputs: u8) -> Self {
        Self {
            boot_id,
            outputs,
            engine: Engine::new(BoardSettings::default()),
            decoder: Decoder::default(),
            connection: 0,
            next_sequence: 0,
            progress: 0,
            sample_us: 0,
            counter: 0,
            inputs: Inputs::default(),
            report_due_us: 0,
            refusal: None,
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// When a coil next switches, the heartbeat runs out or a report is due.
    pub fn next_deadline_us(&self) -> u64 {
        self.engine.next_deadline_us().map_or(self.report_due_us, |due_us| due_us.min(self.report_due_us))
    }

    /// `counter` is the hardware's encoder count at `now_us`.
    pub fn handle_sample(&mut self, now_us: u64, counter: u32, inputs: Inputs) {
        let before = (self.engine.state(), self.inputs);
        (self.sample_us, self.counter, self.inputs) = (now_us, counter, inputs);
        self.feed_engine();
        if before != (self.engine.state(), inputs) {
            self.report_due_us = now_us;
        }
    }

    /// Damaged frames are ignored: the host sends again whatever is not acknowledged.
    pub fn handle_bytes(&mut self, now_us: u64, bytes: &[u8]) {
        for &byte in bytes {
            if let Some(Ok(message)) = self.decoder.push(byte) {
                self.handle_message(now_us, message);
            }
        }
    }

    pub fn poll_transmit(&mut self) -> Option<Frame> {
        if let Some(refusal) = self.refusal.take() {
            return Some(encode(&BoardMessage::Refused(refusal)));
        }
        if self.sample_us < self.report_due_us {
            return None;
        }
        let settings = self.engine.settings();
        self.report_due_us = self.sample_us + u64::from(settings.report_interval_us);
        Some(encode(&BoardMessage::Status(Status {
            boot_id: self.boot_id,
            connection: self.connection,
            next_sequence: self.next_sequence,
            time_us: self.sample_us,
            ticks: settings.ticks(self.counter),
            state: self.engine.state(),
            inputs: self.inputs,
            counters: self.engine.counters(),
        })))
    }

    fn feed_engine(&mut self) {
        self.engine.handle_emergency_stop(self.sample_us, self.inputs.emergency_stop);
        self.engine.handle_encoder(self.sample_us, self.engine.settings().ticks(self.counter));
    }

    fn handle_message(&mut self, now_us: u64, message: HostMessage) {
        let is_current = |connection| connection == self.connection && connection != 0;
        match message {
            HostMessage::Hello { boot_id, connection, settings } => {
                if boot_id == self.boot_id && connection == next_connection(self.connection) {
                    self.connect(connection, settings);
                }
            }
            HostMessage::Heartbeat { connection, progress } => {
                if is_current(connection) && progress.wrapping_sub(self.progress) as i32 > 0 {
                    self.progress = progress;
                    self.engine.handle_time(now_us);
                    self.engine.handle_heartbeat(now_us);
                }
            }
            HostMessage::Command { connection, sequence, command } => {
                if is_current(connection) && sequence == self.next_sequence {
                    self.next_sequence = sequence.wrapping_add(1);
                    self.engine.handle_command(now_us, command);
                }
                self.report_due_us = self.sample_us;
            }
        }
    }

    fn connect(&mut self, connection: u32, settings: BoardSettings) {
        self.refusal = settings.check(self.outputs).err();
        if self.refusal.is_none() {
            (self.connection, self.next_sequence, self.progress) = (connection, 0, 0);
            self.engine = Engine::new(settings);
            self.feed_engine();
            self.report_due_us = self.sample_us;
        }
    }
}

/// Never 0, which stands for no connection.
pub(crate) fn next_connection(connection: u32) -> u32 {
    connection.wrapping_add(1).max(1)
}
