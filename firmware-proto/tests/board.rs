mod common;

use common::shot;
use potato_sorter_firmware_proto::*;

const STEP_US: u64 = 100;
const TEST: Command = Command::TestFire(Pulse { nozzle: 3, wait_us: 2_000, open_us: 100_000 });

/// A connected board and its host, in virtual time.
struct Bench {
    host: Host,
    board: Board,
    now_us: u64,
    inputs: Inputs,
    /// `None` stops the heartbeat.
    signal: Option<Signal>,
    teeth_us: Vec<u64>,
    reports: Vec<Status>,
    open_us: Vec<u64>,
}

impl Bench {
    fn new(encoder: Encoder, inputs: Inputs) -> Self {
        let (host, board) = (Host::new(BoardSettings { encoder, ..BoardSettings::default() }), Board::new(7, 32));
        let signal = Some(Signal::Disarmed);
        let mut bench =
            Self { host, board, now_us: 0, inputs, signal, teeth_us: vec![], reports: vec![], open_us: vec![] };
        bench.run(50);
        bench
    }

    fn in_service() -> Self {
        Self::new(Encoder::Quadrature, Inputs { service_enable: true, ..Inputs::default() })
    }

    fn send(&mut self, command: Command) -> &mut Self {
        self.host.send(command).unwrap();
        self
    }

    fn run(&mut self, ms: u64) -> &mut Self {
        for _ in 0..ms * 1000 / STEP_US {
            self.signal.inspect(|&signal| self.host.heartbeat(signal));
            while let Some(frame) = self.host.poll_transmit(self.now_us) {
                self.board.handle_bytes(self.now_us, &frame);
            }
            self.now_us += STEP_US;
            for tooth_us in self.teeth_us.extract_if(.., |tooth_us| *tooth_us <= self.now_us) {
                self.board.handle_sprocket_pulse(tooth_us);
            }
            self.board.handle_sample(self.now_us, 0, self.inputs);
            for byte in self.board.poll_transmit().into_iter().flatten() {
                if let Some(HostEvent::Status(status)) = self.host.handle_byte(self.now_us, byte) {
                    self.reports.push(status);
                }
            }
            self.open_us.extend((self.board.engine().coils() != Coils(0)).then_some(self.now_us));
        }
        self
    }

    fn press(&mut self, ms: u64) -> &mut Self {
        self.inputs.arm_button = true;
        self.run(ms).inputs.arm_button = false;
        self
    }

    fn presses(&self) -> usize {
        self.reports.windows(2).filter(|pair| !pair[0].inputs.arm_button && pair[1].inputs.arm_button).count()
    }

    fn open_ms(&self) -> u64 {
        (self.open_us.len() as u64 * STEP_US + 500) / 1000
    }

    /// For how many of 2000 milliseconds the lamp and the buzzer are on.
    fn shown_ms(&mut self) -> (usize, usize) {
        let shown: Vec<_> = (0..2000).map(|_| self.run(1).board.indicators()).collect();
        (shown.iter().filter(|on| on.lamp).count(), shown.iter().filter(|on| on.buzzer).count())
    }
}

#[test]
fn a_short_bouncing_press_is_one_long_press_in_the_reports_and_arms_nothing() {
    let mut bench = Bench::new(Encoder::Quadrature, Inputs::default());
    assert_eq!(bench.press(3).run(200).presses(), 0);
    bench.press(1).run(1).press(15).run(2).press(12).run(200);
    assert_eq!((bench.presses(), bench.board.engine().state()), (1, EngineState::Disarmed));
    assert!(bench.reports.iter().filter(|status| status.inputs.arm_button).count() >= 50);
}

#[test]
fn a_button_that_was_down_before_the_connection_is_hidden_until_let_go() {
    let mut bench = Bench::new(Encoder::Quadrature, Inputs { arm_button: true, ..Inputs::default() });
    assert!(bench.press(500).run(200).reports.iter().all(|status| !status.inputs.arm_button));
    assert_eq!(bench.press(50).presses(), 1);
}

#[test]
fn a_test_pulse_needs_service_enable_and_keeps_to_the_limits() {
    let mut bench = Bench::in_service();
    assert_eq!(bench.send(TEST).run(200).open_ms(), 100);
    for (nozzle, wait_us, open_us) in [(32, 0, 5_000), (0, 0, 150_001), (0, 1_000_001, 5_000)] {
        bench.send(Command::TestFire(Pulse { nozzle, wait_us, open_us }));
    }
    bench.run(10).inputs.emergency_stop = true;
    bench.run(1).send(TEST).run(200).inputs = Inputs::default();
    let counters = bench.run(50).send(TEST).run(1200).board.engine().counters();
    assert_eq!((bench.open_ms(), counters.fired, counters.refused), (100, 1, 5));

    let mut bench = Bench::in_service();
    (0..100).for_each(|_| _ = bench.send(TEST).run(110));
    assert!((5500..=6500).contains(&bench.open_ms()), "half of 11 s, and the burst, but {}", bench.open_ms());
}

#[test]
fn a_test_pulse_ends_with_the_switch_the_heartbeat_a_disarm_or_the_emergency_stop() {
    let open_ms = |end: fn(&mut Bench)| {
        let mut bench = Bench::in_service();
        end(bench.send(TEST).run(12));
        bench.run(200).open_ms()
    };
    assert_eq!(open_ms(|bench| bench.inputs.service_enable = false), 10);
    assert_eq!(open_ms(|bench| bench.inputs.emergency_stop = true), 10);
    assert_eq!(open_ms(|bench| _ = bench.send(Command::Disarm)), 10);
    assert_eq!(open_ms(|bench| bench.signal = None), 90);
}

#[test]
fn the_buzzer_tells_of_pauses_faults_and_a_lost_host_but_not_of_one_that_left() {
    let mut bench = Bench::in_service();
    assert_eq!(bench.shown_ms(), (100, 0));
    bench.send(Command::Arm);
    for (signal, shown_ms) in
        [(Signal::Paused, (1000, 100)), (Signal::Fault, (1000, 1000)), (Signal::Sorting, (2000, 0))]
    {
        bench.signal = Some(signal);
        assert_eq!(bench.shown_ms(), shown_ms, "{signal:?}");
    }
    bench.signal = None;
    assert_eq!(bench.run(80).shown_ms(), (1000, 1000));
    assert_eq!(bench.send(Command::Disarm).shown_ms(), (0, 0));
}

#[test]
fn reports_repeat_the_latest_exposure() {
    let mut bench = Bench::in_service();
    bench.board.handle_exposure(49_950, 3);
    bench.board.handle_exposure(49_990, 5);
    assert_eq!(bench.run(10).reports.last().unwrap().exposure, Some(Exposure { number: 1, time_us: 49_990, ticks: 5 }));
}

/// Armed, with the first tooth due at the first of these times after 100 ms.
fn sprocket(teeth_ms: impl IntoIterator<Item = f64>) -> Bench {
    let mut bench = Bench::new(Encoder::Sprocket, Inputs::default());
    bench.teeth_us = teeth_ms.into_iter().map(|ms| 100_000 + (1e3 * ms) as u64).collect();
    bench.send(Command::Arm);
    bench
}

#[test]
fn a_sprocket_places_a_shot_between_its_teeth_and_ignores_bounce() {
    let mut bench = sprocket((0..30).flat_map(|tooth| [0.0, 0.2].map(|bounce_ms| 10.0 * f64::from(tooth) + bounce_ms)));
    bench.send(Command::Schedule(shot(1, 11 * TICKS_PER_TOOTH + 30, &[(0, 20_000, 5_000)]))).run(300);
    assert_eq!((bench.open_us[0], bench.open_ms()), (100_000 + 107_500 + 20_000, 5));
}

#[test]
fn a_stopping_belt_fires_nothing_at_counts_that_it_never_reached() {
    // From 1 m/s, evenly over these many teeth. The last is as good as a dead stop.
    for braking_teeth in [25.99f64, 25.5, 25.01, 5.9, 2.3, 0.01] {
        let teeth = 10 + braking_teeth as u32;
        let time_ms = |tooth: u32| match f64::from(tooth) - 10.0 {
            past if past <= 0.0 => 10.0 * past + 100.0,
            past => 100.0 + 20.0 * braking_teeth * (1.0 - (1.0 - past / braking_teeth).sqrt()),
        };
        let mut bench = sprocket((1..=teeth).map(time_ms));
        for ticks in 1..=2 * TICKS_PER_TOOTH {
            bench.send(Command::Schedule(shot(ticks, teeth * TICKS_PER_TOOTH + ticks, &[(0, 40_000, 5_000)])));
        }
        assert_eq!(bench.run(2000).open_ms(), 0, "{braking_teeth}");
        assert_eq!(bench.board.engine().counters().late, 0);
    }
}
