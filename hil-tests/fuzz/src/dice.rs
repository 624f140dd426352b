//! The generators: mostly values that the board acts on, and now and then any value at all.

use potato_sorter_firmware_proto::{
    BoardFault, BoardMessage, BoardSettings, Command, Counters, Encoder, EngineState, Exposure, HostMessage, Inputs,
    MAX_PULSES_PER_SHOT, Pulse, SettingsError, Shot, ShotId, Signal, Status,
};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

pub struct Dice {
    pub rng: SmallRng,
    seed: u64,
}

impl Drop for Dice {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("To repeat this: cargo run --profile fuzz -p fuzz 1 {}", self.seed);
        }
    }
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { rng: SmallRng::seed_from_u64(seed), seed }
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.random_ratio(1, odds)
    }

    pub fn up_to(&mut self, most: u32) -> u32 {
        self.rng.random_range(0..=most)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(..choices.len())]
    }

    /// Of any size, and often beside a place where counts wrap.
    pub fn wild(&mut self) -> u32 {
        if self.one_in(2) {
            return self.rng.random::<u32>() >> self.up_to(31);
        }
        self.pick(&[0u32, 1 << 16, 1 << 31, 1_000_000]).wrapping_add(self.up_to(4)).wrapping_sub(2)
    }

    /// From `least` to `most`, the two ends more often, and rarely wild.
    pub fn mostly(&mut self, least: u32, most: u32) -> u32 {
        match self.up_to(63) {
            0 => self.wild(),
            1..=4 => least,
            5..=8 => most,
            _ => self.rng.random_range(least..=most.max(least)),
        }
    }

    pub fn settings(&mut self) -> BoardSettings {
        let (longest_us, rest_us) = (self.pick(&[8_000, 30_000, 150_000, 1_000_000]), self.pick(&[0, 4_000, 40_000]));
        let max_open_us = self.mostly(longest_us / 2, longest_us);
        BoardSettings {
            nozzles: self.pick(&[1, 2, 4, 32, 64, 65]),
            min_open_us: self.mostly(1, 4_000),
            max_open_us,
            rest_us: self.mostly(0, rest_us),
            duty_permille: self.mostly(1, 1000) as u16,
            duty_burst_us: self.mostly(max_open_us, max_open_us.saturating_mul(3)),
            late_after_us: self.mostly(0, 4_000),
            heartbeat_timeout_us: self.mostly(10_000, 200_000),
            report_interval_us: self.mostly(500, 10_000),
            encoder_reversed: self.one_in(3),
            encoder: if self.one_in(3) { Encoder::Sprocket } else { Encoder::Quadrature },
        }
    }

    pub fn pulse(&mut self, limits: &BoardSettings) -> Pulse {
        Pulse {
            nozzle: self.mostly(0, u32::from(limits.nozzles).saturating_sub(1)) as u8,
            wait_us: self.mostly(0, 30_000),
            open_us: self.mostly(limits.min_open_us, limits.max_open_us),
        }
    }

    /// Ids are few, so that revisions and cancellations find their shots.
    pub fn shot(&mut self, limits: &BoardSettings, near_ticks: u32) -> Shot {
        let most_pulses = self.pick(&[1, 2, MAX_PULSES_PER_SHOT as u32]);
        Shot {
            id: ShotId(self.mostly(0, 30)),
            at_ticks: near_ticks.wrapping_add(self.mostly(0, 200)).wrapping_sub(10),
            min_ticks_per_s: self.mostly(0, 500),
            max_ticks_per_s: self.mostly(5_000, 100_000),
            pulses: (0..self.up_to(most_pulses)).map(|_| self.pulse(limits)).collect(),
        }
    }

    pub fn command(&mut self, limits: &BoardSettings, near_ticks: u32) -> Command {
        match self.up_to(99) {
            0 => Command::Disarm,
            1..=8 => Command::Arm,
            9..=18 => Command::TestFire(self.pulse(limits)),
            19..=28 => Command::Cancel(ShotId(self.mostly(0, 30))),
            29..=48 => Command::Revise(self.shot(limits, near_ticks)),
            _ => Command::Schedule(self.shot(limits, near_ticks)),
        }
    }

    pub fn signal(&mut self) -> Signal {
        self.pick(&[Signal::Disarmed, Signal::Sorting, Signal::Paused, Signal::Fault])
    }

    pub fn fault(&mut self) -> BoardFault {
        self.pick(&[BoardFault::EmergencyStop, BoardFault::HeartbeatLost, BoardFault::EncoderMiscounted])
    }

    pub fn host_message(&mut self) -> HostMessage {
        let (connection, number, settings) = (self.wild(), self.wild(), self.settings());
        match self.up_to(3) {
            0 => HostMessage::Hello { boot_id: number, connection, settings },
            1 => HostMessage::Heartbeat { connection, progress: number, signal: self.signal() },
            _ => HostMessage::Command { connection, sequence: number as u16, command: self.command(&settings, number) },
        }
    }

    pub fn board_message(&mut self) -> BoardMessage {
        if self.one_in(8) {
            let nozzles = SettingsError::Nozzles(self.rng.random());
            return BoardMessage::Refused(self.pick(&[nozzles, SettingsError::Duty, SettingsError::ReportInterval]));
        }
        let [fired, late, wrong_speed, cancelled, refused, limited, ticks] = [(); 7].map(|()| self.wild());
        let [emergency_stop, air_low, arm_button, service_enable] = self.rng.random();
        let (time_us, faulted) = (self.rng.random::<u64>() >> self.up_to(63), EngineState::Faulted(self.fault()));
        BoardMessage::Status(Status {
            boot_id: self.mostly(7, 7),
            connection: self.mostly(0, 1),
            next_sequence: self.wild() as u16,
            time_us,
            ticks,
            state: self.pick(&[EngineState::Disarmed, EngineState::Armed, faulted]),
            inputs: Inputs { emergency_stop, air_low, arm_button, service_enable },
            counters: Counters { fired, late, wrong_speed, cancelled, refused, limited },
            exposure: self.one_in(2).then(|| Exposure { number: self.rng.random(), time_us, ticks }),
        })
    }
}
