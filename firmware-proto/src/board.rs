//! A valve board without its hardware: bytes, time, count and inputs in; bytes, coil states, lamp and buzzer out.

use crate::inputs::Debouncer;
use crate::sprocket::Sprocket;
use crate::{
    BoardFault, BoardMessage, BoardSettings, Command, Decoder, Encoder, Engine, EngineState, Exposure, Frame,
    HostMessage, Indicators, Inputs, SettingsError, Signal, Status, TICKS_PER_TOOTH, encode,
};

/// Call [`Self::handle_sample`] often and at each [`Self::next_deadline_us`], and the other `handle_*` as things
/// happen. After any, drive the outputs to `engine().coils()` and [`Self::indicators`], and send what
/// [`Self::poll_transmit`] gives.
#[derive(Clone, Debug)]
pub struct Board {
    boot_id: u32,
    outputs: u8,
    output_delay_us: u32,
    engine: Engine,
    decoder: Decoder,
    connection: u32,
    next_sequence: u16,
    progress: u32,
    signal: Signal,
    heartbeat_us: Option<u64>,
    sample_us: u64,
    counter: u32,
    sprocket: Sprocket,
    debouncer: Debouncer,
    inputs: Inputs,
    exposure: Option<Exposure>,
    report_due_us: u64,
    refusal: Option<SettingsError>,
}

impl Board {
    /// `boot_id` must differ after each reset. `outputs` is the number of coil drivers.
    pub fn new(boot_id: u32, outputs: u8) -> Self {
        Self {
            boot_id,
            outputs,
            output_delay_us: 0,
            engine: Engine::new(BoardSettings::default()),
            decoder: Decoder::default(),
            connection: 0,
            next_sequence: 0,
            progress: 0,
            signal: Signal::Disarmed,
            heartbeat_us: None,
            sample_us: 0,
            counter: 0,
            sprocket: Sprocket::default(),
            debouncer: Debouncer::default(),
            inputs: Inputs::default(),
            exposure: None,
            report_due_us: 0,
            refusal: None,
        }
    }

    /// For a board whose pins follow the engine's coils this much later. Every wait is shortened to make up for it.
    pub fn set_output_delay_us(&mut self, delay_us: u32) {
        self.output_delay_us = delay_us;
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// When a coil next switches, the heartbeat runs out or a report is due.
    pub fn next_deadline_us(&self) -> u64 {
        self.engine.next_deadline_us().map_or(self.report_due_us, |due_us| due_us.min(self.report_due_us))
    }

    /// The hardware counter's value at which the next shot fires, for a compare interrupt.
    pub fn next_trigger_counter(&self) -> Option<u32> {
        let settings = self.engine.settings();
        let ticks = self.engine.next_trigger_ticks().filter(|_| settings.encoder == Encoder::Quadrature)?;
        Some(settings.ticks(ticks))
    }

    /// `counter` is the quadrature counter's value at `now_us`, and `inputs` are the contacts, bounce and all.
    pub fn handle_sample(&mut self, now_us: u64, counter: u32, inputs: Inputs) {
        let before = (self.engine.state(), self.inputs);
        (self.sample_us, self.counter, self.inputs) = (now_us, counter, self.debouncer.filter(now_us, inputs));
        self.feed_engine();
        if before != (self.engine.state(), self.inputs) {
            self.report_due_us = now_us;
        }
    }

    /// Meets one of the engine's deadlines after the event, when the count at that moment is not known.
    pub fn handle_time(&mut self, now_us: u64) {
        self.engine.handle_time(now_us);
    }

    /// A count that is learnt of after the event, from a timestamp. No coil switches until the sample that follows.
    pub fn handle_past_count(&mut self, time_us: u64, counter: u32) {
        self.engine.handle_past_count(time_us, self.ticks(time_us, counter));
    }

    /// Disarms for a fault that the board's own hardware has found.
    pub fn handle_fault(&mut self, now_us: u64, fault: BoardFault) {
        self.engine.handle_fault(now_us, fault);
        self.report_due_us = self.sample_us;
    }

    /// A tooth reached the sprocket sensor at `time_us`. Follow it with a sample.
    pub fn handle_sprocket_pulse(&mut self, time_us: u64) {
        self.abandon_guesswork(time_us);
        self.sprocket.handle_pulse(time_us);
    }

    /// The camera began an exposure at `time_us`, when the quadrature counter stood at `counter`.
    pub fn handle_exposure(&mut self, time_us: u64, counter: u32) {
        let number = self.exposure.map_or(0, |last| last.number.wrapping_add(1));
        self.exposure = Some(Exposure { number, time_us, ticks: self.ticks(time_us, counter) });
    }

    /// Damaged frames are ignored: the host sends again whatever is not acknowledged.
    pub fn handle_bytes(&mut self, now_us: u64, bytes: &[u8]) {
        for &byte in bytes {
            if let Some(Ok(message)) = self.decoder.push(byte) {
                self.handle_message(now_us, message);
            }
        }
    }

    /// Whether the host's heartbeat was in time, as of the latest sample.
    pub fn host_lives(&self) -> bool {
        let timeout_us = u64::from(self.engine.settings().heartbeat_timeout_us);
        self.heartbeat_us.is_some_and(|heard_us| self.sample_us < heard_us + timeout_us)
    }

    /// As of the latest sample. The board's own knowledge overrules a host that says that all is well.
    pub fn indicators(&self) -> Indicators {
        let host_lives = self.host_lives();
        let signal = match (self.signal, self.engine.state()) {
            (Signal::Disarmed, _) if !host_lives => return Indicators::default(),
            (Signal::Disarmed, _) => Signal::Disarmed,
            (_, EngineState::Faulted(_)) => Signal::Fault,
            _ if !host_lives => Signal::Fault,
            (Signal::Sorting | Signal::Paused, EngineState::Disarmed) => Signal::Disarmed,
            (signal, _) => signal,
        };
        signal.pattern(self.sample_us)
    }

    pub fn poll_transmit(&mut self) -> Option<Frame> {
        if let Some(refusal) = self.refusal.take() {
            return Some(encode(&BoardMessage::Refused(refusal)));
        }
        if self.sample_us < self.report_due_us {
            return None;
        }
        self.report_due_us = self.sample_us + u64::from(self.engine.settings().report_interval_us);
        Some(encode(&BoardMessage::Status(Status {
            boot_id: self.boot_id,
            connection: self.connection,
            next_sequence: self.next_sequence,
            time_us: self.sample_us,
            ticks: self.ticks(self.sample_us, self.counter),
            state: self.engine.state(),
            inputs: self.inputs,
            counters: self.engine.counters(),
            exposure: self.exposure,
        })))
    }

    fn ticks(&self, time_us: u64, counter: u32) -> u32 {
        match self.engine.settings().encoder {
            Encoder::Quadrature => self.engine.settings().ticks(counter),
            Encoder::Sprocket => self.sprocket.ticks(time_us),
        }
    }

    fn abandon_guesswork(&mut self, now_us: u64) {
        if self.engine.settings().encoder == Encoder::Sprocket
            && let Some(tooth_ticks) = self.sprocket.lost_since(now_us)
        {
            self.engine.abandon_stretch(tooth_ticks, TICKS_PER_TOOTH);
        }
    }

    fn feed_engine(&mut self) {
        self.engine.handle_emergency_stop(self.sample_us, self.inputs.emergency_stop);
        self.engine.handle_service_enable(self.sample_us, self.inputs.service_enable);
        self.abandon_guesswork(self.sample_us);
        self.engine.handle_encoder(self.sample_us, self.ticks(self.sample_us, self.counter));
    }

    fn handle_message(&mut self, now_us: u64, message: HostMessage) {
        let is_current = |connection| connection == self.connection && connection != 0;
        match message {
            HostMessage::Hello { boot_id, connection, settings } => {
                if boot_id == self.boot_id && connection == next_connection(self.connection) {
                    self.connect(connection, settings);
                }
            }
            HostMessage::Heartbeat { connection, progress, signal } => {
                if is_current(connection) && progress.wrapping_sub(self.progress) as i32 > 0 {
                    (self.progress, self.signal, self.heartbeat_us) = (progress, signal, Some(now_us));
                    self.engine.handle_time(now_us);
                    self.engine.handle_heartbeat(now_us);
                }
            }
            HostMessage::Command { connection, sequence, command } => {
                if is_current(connection) && sequence == self.next_sequence {
                    self.next_sequence = sequence.wrapping_add(1);
                    self.obey(now_us, command);
                }
                self.report_due_us = self.sample_us;
            }
        }
    }

    fn obey(&mut self, now_us: u64, mut command: Command) {
        let pulses = match &mut command {
            Command::Schedule(shot) | Command::Revise(shot) => &mut shot.pulses[..],
            Command::TestFire(pulse) => core::slice::from_mut(pulse),
            _ => &mut [],
        };
        pulses.iter_mut().for_each(|pulse| pulse.wait_us = pulse.wait_us.saturating_sub(self.output_delay_us));
        match command {
            Command::Arm => (self.signal, self.heartbeat_us) = (Signal::Sorting, Some(now_us)),
            // A host that disarms and leaves has not been lost.
            Command::Disarm => self.signal = Signal::Disarmed,
            _ => {}
        }
        self.engine.handle_command(now_us, command);
    }

    fn connect(&mut self, connection: u32, settings: BoardSettings) {
        self.refusal = settings.check(self.outputs).err();
        if self.refusal.is_none() {
            (self.connection, self.next_sequence, self.progress, self.exposure) = (connection, 0, 0, None);
            self.debouncer.forget_press();
            self.inputs.arm_button = false;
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
