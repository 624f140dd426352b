mod common;

use common::shot;
use potato_sorter_firmware_proto::{
    BoardFault, BoardSettings, Coils, Command, Engine, EngineState, Pulse, Shot, ShotId,
};

/// An armed engine whose encoder is read each millisecond, and the pulses that it gave as nozzle, on and off.
struct Bench {
    engine: Engine,
    now_us: u64,
    ticks: u32,
    beating: bool,
    coils: Coils,
    pulses: Vec<(usize, u64, u64)>,
}

impl Bench {
    fn new(ticks: u32) -> Self {
        let mut engine = Engine::new(BoardSettings::default());
        engine.handle_encoder(0, ticks);
        engine.handle_command(0, Command::Arm);
        Self { engine, now_us: 0, ticks, beating: true, coils: Coils::default(), pulses: Vec::new() }
    }

    fn send(&mut self, command: Command) -> &mut Self {
        self.engine.handle_command(self.now_us, command);
        self.note_edges(self.now_us);
        self
    }

    fn run(&mut self, ms: u64, ticks_per_ms: i32) -> &mut Self {
        for _ in 0..ms {
            self.now_us += 1000;
            while let Some(due_us) = self.engine.next_deadline_us().filter(|&due_us| due_us < self.now_us) {
                self.engine.handle_time(due_us);
                self.note_edges(due_us);
            }
            if self.beating {
                self.engine.handle_heartbeat(self.now_us);
            }
            self.ticks = self.ticks.wrapping_add_signed(ticks_per_ms);
            self.engine.handle_encoder(self.now_us, self.ticks);
            self.note_edges(self.now_us);
        }
        self
    }

    fn note_edges(&mut self, now_us: u64) {
        for nozzle in self.engine.coils().changed_from(self.coils).nozzles() {
            match self.pulses.iter_mut().rfind(|pulse| pulse.0 == nozzle) {
                Some(pulse) if self.coils.is_on(nozzle) => pulse.2 = now_us,
                _ => self.pulses.push((nozzle, now_us, u64::MAX)),
            }
        }
        self.coils = self.engine.coils();
    }
}

#[test]
fn a_shot_is_timed_from_its_count_between_readings_and_across_the_wrap() {
    let mut bench = Bench::new(u32::MAX - 199);
    bench.send(Command::Schedule(shot(1, 202, &[(3, 20_000, 9_000), (4, 21_000, 5_000)]))).run(200, 4);
    assert_eq!(bench.pulses, [(3, 120_500, 129_500), (4, 121_500, 126_500)]);
}

#[test]
fn neither_a_roll_back_nor_a_revision_fires_a_shot_again() {
    let mut bench = Bench::new(0);
    bench.send(Command::Schedule(shot(1, 200, &[(0, 5_000, 5_000)]))).run(60, 4).run(60, -4);
    bench.send(Command::Revise(shot(1, 210, &[(0, 5_000, 5_000)]))).run(200, 4);
    assert_eq!(bench.pulses, [(0, 55_000, 60_000)]);
}

#[test]
fn a_revision_replaces_a_shot_and_a_cancellation_removes_it() {
    let mut bench = Bench::new(0);
    bench.send(Command::Schedule(shot(1, 200, &[(0, 0, 5_000)]))).send(Command::Schedule(shot(
        2,
        200,
        &[(1, 0, 5_000)],
    )));
    bench.send(Command::Revise(shot(1, 240, &[(7, 0, 6_000)]))).send(Command::Cancel(ShotId(2)));
    assert_eq!(bench.engine.next_trigger_ticks(), Some(240));
    assert_eq!(bench.run(100, 4).pulses, [(7, 60_000, 66_000)]);
}

#[test]
fn late_illegal_and_wrong_speed_shots_are_dropped_and_counted() {
    let mut bench = Bench::new(100);
    bench.send(Command::Schedule(shot(1, 100, &[(0, 0, 5_000)])));
    bench.send(Command::Schedule(shot(2, 300, &[(0, 0, 150_001)]))).send(Command::Schedule(shot(
        3,
        300,
        &[(32, 0, 5_000)],
    )));
    bench.send(Command::Schedule(Shot { max_ticks_per_s: 3_900, ..shot(4, 300, &[(0, 0, 5_000)]) })).run(100, 4);
    let counters = bench.engine.counters();
    assert_eq!((counters.late, counters.refused, counters.wrong_speed, counters.fired), (1, 2, 1, 0));
    assert_eq!(bench.pulses, []);
}

#[test]
fn overlapping_pulses_merge_and_a_resting_valve_starts_later() {
    let mut bench = Bench::new(0);
    bench.send(Command::Schedule(shot(1, 200, &[(0, 0, 10_000), (0, 5_000, 10_000), (0, 16_000, 10_000)]))).run(100, 4);
    assert_eq!(bench.pulses, [(0, 50_000, 65_000), (0, 69_000, 76_000)]);
}

#[test]
fn a_lost_heartbeat_closes_the_valves_and_empties_the_queue_for_good() {
    let mut bench = Bench::new(0);
    bench.beating = false;
    bench.send(Command::Schedule(shot(1, 200, &[(0, 0, 100_000)]))).send(Command::Schedule(shot(
        2,
        600,
        &[(1, 0, 5_000)],
    )));
    bench.run(100, 4).beating = true;
    assert_eq!(bench.run(10, 4).engine.state(), EngineState::Faulted(BoardFault::HeartbeatLost));
    assert_eq!(bench.send(Command::Arm).run(100, 4).pulses, [(0, 50_000, 80_000)]);
}

#[test]
fn releasing_the_emergency_stop_restarts_nothing() {
    let mut bench = Bench::new(0);
    bench.engine.handle_emergency_stop(0, true);
    bench.send(Command::Arm).engine.handle_emergency_stop(0, false);
    assert_eq!(bench.send(Command::Schedule(shot(1, 200, &[(0, 0, 5_000)]))).run(100, 4).pulses, []);
    assert_eq!(bench.engine.state(), EngineState::Faulted(BoardFault::EmergencyStop));
}

#[test]
fn even_with_no_rest_a_coil_is_seen_to_close_after_its_longest_pulse() {
    let mut engine = Engine::new(BoardSettings { rest_us: 0, max_open_us: 10_000, ..BoardSettings::default() });
    let pulse = Command::TestFire(Pulse { nozzle: 0, wait_us: 0, open_us: 10_000 });
    engine.handle_service_enable(0, true);
    engine.handle_command(0, pulse.clone());
    engine.handle_command(10_000, pulse);
    assert_eq!((engine.coils(), engine.next_deadline_us()), (Coils(0), Some(10_001)));
}
