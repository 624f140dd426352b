//! Gives the board any commands, times, counts, switches and settings, and checks its coils after every call.

use potato_sorter_firmware_proto::{
    Board, BoardMessage, BoardSettings, Command, Decoder, Encoder, EngineState, HostMessage, Inputs, TICKS_PER_TOOTH,
    encode,
};

use crate::dice::Dice;
use crate::permits::Permits;
use crate::wear::Wear;

const BOOT_ID: u32 = 7;
const OUTPUTS: u8 = 64;
const SHORTEST_TOOTH_US: u64 = 500;

/// Shows that the inputs reach the states in which a rule could break.
#[derive(Debug, Default)]
pub struct Tally {
    pub inputs: u64,
    pub connections: u64,
    pub pulses_while_armed: u64,
    pub pulses_while_disarmed: u64,
    pub limited: u64,
    pub late: u64,
    /// Times that open valves were closed by a stop.
    pub cut_short: u64,
}

struct Trial<'a> {
    dice: &'a mut Dice,
    tally: &'a mut Tally,
    board: Board,
    permits: Permits,
    wear: Wear,
    now_us: u64,
    due_us: u64,
    has_stopped: bool,
    counter: u32,
    ticks_per_ms: i64,
    tooth_ticks: u32,
    tooth_us: Option<u64>,
    inputs: Inputs,
    connection: u32,
    sequence: u16,
    progress: u32,
}

pub fn episode(dice: &mut Dice, inputs: u64, tally: &mut Tally) {
    let now_us = dice.pick(&[0, (1 << 32) - 300_000, 1 << 60]);
    let counter = dice.pick(&[0u32, 1 << 31]).wrapping_add(dice.up_to(4_000)).wrapping_sub(2_000);
    let mut trial = Trial {
        dice,
        tally,
        board: Board::new(BOOT_ID, OUTPUTS),
        permits: Permits::default(),
        wear: Wear::new(BoardSettings::default()),
        now_us,
        due_us: u64::MAX,
        has_stopped: false,
        counter,
        ticks_per_ms: 4,
        tooth_ticks: 0,
        tooth_us: None,
        inputs: Inputs::default(),
        connection: 0,
        sequence: 0,
        progress: 0,
    };
    // Sparse commands leave each pulse in plain view; dense ones fill the queues and meet the limits.
    let command_odds = trial.dice.pick(&[1, 2, 2, 20]);
    for _ in 0..inputs {
        trial.step(command_odds);
    }
    trial.count_up();
}

impl Trial<'_> {
    /// One input: time passes, the belt and the switches move, and perhaps a message or a mishap comes.
    fn step(&mut self, command_odds: u32) {
        self.tally.inputs += 1;
        self.pass_time();
        let (dice, inputs) = (&mut *self.dice, &mut self.inputs);
        inputs.emergency_stop = if inputs.emergency_stop { dice.one_in(2) } else { dice.one_in(700) };
        inputs.service_enable ^= dice.one_in(100);
        inputs.air_low ^= dice.one_in(100);
        inputs.arm_button ^= dice.one_in(30);
        self.sample();

        let connection = self.dice.mostly(self.connection, self.connection);
        if self.dice.one_in(if self.connection == 0 { 2 } else { 800 }) {
            let (boot_id, settings) = (self.dice.mostly(BOOT_ID, BOOT_ID), self.dice.settings());
            let connection = connection.wrapping_add(self.dice.up_to(1));
            self.send(HostMessage::Hello { boot_id, connection, settings });
        } else if self.dice.one_in(8) {
            let (progress, signal) = (self.progress.wrapping_add(self.dice.mostly(0, 3)), self.dice.signal());
            self.send(HostMessage::Heartbeat { connection, progress, signal });
        } else if self.dice.one_in(command_odds) {
            let sequence = self.sequence.wrapping_sub(self.dice.mostly(0, 0) as u16);
            let command = self.dice.command(&self.permits.limits, self.ticks()[0]);
            self.send(HostMessage::Command { connection, sequence, command });
        } else if self.dice.one_in(500) {
            self.board.handle_fault(self.now_us, self.dice.fault());
            self.stop();
            self.check();
        } else if self.dice.one_in(20) {
            self.board.handle_exposure(self.now_us.saturating_sub(self.dice.mostly(0, 2_000).into()), self.counter);
        }
        self.board.indicators();
        while let Some(frame) = self.board.poll_transmit() {
            let mut decoder = Decoder::default();
            assert!(matches!(frame.iter().find_map(|&byte| decoder.push::<BoardMessage>(byte)), Some(Ok(_))));
        }
        assert!(self.board.next_deadline_us() > self.now_us, "the board would spin");
    }

    fn pass_time(&mut self) {
        let longest_us = if self.dice.one_in(300) { self.dice.wild() } else { 2_000 };
        let (start_us, elapsed_us) = (self.now_us, u64::from(self.dice.up_to(longest_us)));
        let is_punctual = !self.dice.one_in(10);
        while is_punctual && self.due_us < start_us + elapsed_us {
            self.now_us = self.due_us;
            self.board.handle_time(self.now_us);
            self.check();
        }
        self.now_us = start_us + elapsed_us;

        if self.dice.one_in(100) {
            self.ticks_per_ms = self.dice.pick(&[4, 4, 4, 8, 1, 40, 0, -4]);
        }
        let travel = if self.dice.one_in(500) {
            self.dice.wild()
        } else {
            (elapsed_us as i64 * self.ticks_per_ms / 1000) as u32
        };
        let before = self.counter;
        self.counter = before.wrapping_add(self.permits.limits.ticks(travel));
        let stamp_us = self.now_us.saturating_sub(self.dice.up_to(1_000).into()).max(self.tooth_us.unwrap_or(0));
        if before / TICKS_PER_TOOTH != self.counter / TICKS_PER_TOOTH || self.dice.one_in(300) {
            self.board.handle_sprocket_pulse(stamp_us);
            if self.tooth_us.is_none_or(|last_us| stamp_us - last_us >= SHORTEST_TOOTH_US) {
                (self.tooth_us, self.tooth_ticks) = (Some(stamp_us), self.tooth_ticks.wrapping_add(TICKS_PER_TOOTH));
            }
        }
        if self.dice.one_in(4) {
            self.board.handle_past_count(stamp_us, self.counter);
            self.permits.read(stamp_us, self.now_us, self.ticks());
        }
    }

    fn ticks(&self) -> [u32; 2] {
        match self.permits.limits.encoder {
            Encoder::Quadrature => [self.permits.limits.ticks(self.counter); 2],
            Encoder::Sprocket => [self.tooth_ticks, self.tooth_ticks.wrapping_add(TICKS_PER_TOOTH - 1)],
        }
    }

    fn stop(&mut self) {
        self.permits.stop();
        self.has_stopped = true;
    }

    fn sample(&mut self) {
        self.board.handle_sample(self.now_us, self.counter, self.inputs);
        if self.inputs.emergency_stop {
            self.stop();
        }
        if !self.inputs.service_enable {
            self.has_stopped |= self.permits.end_tests();
        }
        self.permits.read(self.now_us, self.now_us, self.ticks());
        self.check();
    }

    fn send(&mut self, message: HostMessage) {
        let is_current = |connection| connection == self.connection && connection != 0;
        let engine = self.board.engine();
        let (was_armed, was_idle) = (engine.state() == EngineState::Armed, engine.next_deadline_us().is_none());
        let frame = encode(&message);
        match message {
            HostMessage::Hello { boot_id: BOOT_ID, connection, settings }
                if connection == self.connection + 1 && settings.check(OUTPUTS).is_ok() =>
            {
                self.count_up();
                self.tally.connections += 1;
                (self.connection, self.sequence, self.progress) = (connection, 0, 0);
                (self.permits, self.wear) = (Permits::new(settings), Wear::new(settings));
                self.permits.read(self.now_us, self.now_us, self.ticks());
            }
            HostMessage::Heartbeat { connection, progress, .. }
                if is_current(connection) && progress.wrapping_sub(self.progress) as i32 > 0 =>
            {
                (self.progress, self.permits.heard_us) = (progress, self.now_us);
            }
            HostMessage::Command { connection, sequence, command }
                if is_current(connection) && sequence == self.sequence =>
            {
                self.sequence = sequence.wrapping_add(1);
                // The heartbeat's time runs from arming, or from a test pulse to an idle board.
                if (command == Command::Arm && !was_armed) || (matches!(command, Command::TestFire(_)) && was_idle) {
                    self.permits.heard_us = self.now_us;
                }
                self.permits.armed |= command == Command::Arm && !self.inputs.emergency_stop;
                self.has_stopped |= command == Command::Disarm;
                self.permits.obey(self.now_us, &command, self.inputs.service_enable && !self.inputs.emergency_stop);
            }
            _ => {}
        }
        let (head, tail) = frame.split_at(self.dice.up_to(frame.len() as u32) as usize);
        self.board.handle_bytes(self.now_us, head);
        self.board.handle_bytes(self.now_us, tail);
        self.check();
    }

    fn check(&mut self) {
        if self.now_us >= self.permits.heartbeat_deadline_us() {
            self.stop();
        }
        let engine = self.board.engine();
        let (coils, is_armed) = (engine.coils(), engine.state() == EngineState::Armed);
        assert!(self.permits.armed || !is_armed, "the board is armed with no right to be");
        self.permits.armed = is_armed;
        assert!(u64::from(engine.counters().fired) <= self.permits.firings, "a shot fired twice, or unasked");
        for nozzle in coils.nozzles() {
            assert!(self.permits.allow(nozzle, self.now_us), "coil {nozzle} is on with no shot or test to call for it");
        }

        let opened = u64::from((coils.0 & !self.wear.coils.0).count_ones());
        *(if is_armed { &mut self.tally.pulses_while_armed } else { &mut self.tally.pulses_while_disarmed }) += opened;
        self.tally.cut_short += u64::from(self.has_stopped && self.wear.coils.0 != 0);
        self.wear.watch(self.now_us, self.due_us, coils, std::mem::take(&mut self.has_stopped));
        self.due_us = engine.next_deadline_us().unwrap_or(u64::MAX);
        let must_close_us = self.wear.deadline_us().map_or(u64::MAX, |us| us.min(self.permits.heartbeat_deadline_us()));
        assert!((self.now_us + 1..=must_close_us).contains(&self.due_us), "the board asks for the wrong deadline");
    }

    fn count_up(&mut self) {
        let counters = self.board.engine().counters();
        self.tally.limited += u64::from(counters.limited);
        self.tally.late += u64::from(counters.late);
    }
}
