//! The board on fake pins, in virtual time.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::bail;
use potato_sorter_firmware_proto::{
    BoardFault, BoardSettings, Command, Encoder, EngineState, Host, HostEvent, Inputs, Pulse, Shot, ShotId, Signal,
    Status,
};

use super::pins::{Edge, Line, Pins};
use super::*;
use crate::config::Config;

const WIRING: &str = r#"
    chip = "fake"
    valves = [10, 11]
    valves_active = "low"
    cut_off_heartbeat = 12
    encoder_pins = [0, 1]
    emergency_stop = 2
    air_pressure = 3
    arm_button = 4
    service_enable = 5
    exposure = 6
    lamp = 13
    buzzer = 14
"#;
const NEEDS: Needs = Needs { nozzles: 2, encoder: Encoder::Quadrature, ticks_per_mm: 4.0, max_speed_mm_s: 1000.0 };
const ALL_OFF: [(Line, bool); 5] = [(10, true), (11, true), (12, false), (13, false), (14, false)];
const TICK_US: u64 = 250;

type Mishap = fn() -> Result<()>;

#[derive(Default)]
struct Wires {
    now_us: u64,
    levels: BTreeMap<Line, bool>,
    edges: Vec<Edge>,
    edge_count: u32,
    writes: Vec<(Line, bool, u64)>,
    mishap: Option<Mishap>,
}

#[derive(Clone, Default)]
struct FakePins(Arc<Mutex<Wires>>);

impl FakePins {
    fn wires(&self) -> MutexGuard<'_, Wires> {
        self.0.lock().unwrap()
    }

    fn edge(&self, line: Line, rising: bool) {
        let wires = &mut *self.wires();
        wires.edge_count += 1;
        wires.edges.push(Edge { line, rising, time_us: wires.now_us, number: wires.edge_count });
    }

    fn writes_to(&self, wanted: Line) -> Vec<(bool, u64)> {
        self.wires().writes.iter().filter(|write| write.0 == wanted).map(|write| (write.1, write.2)).collect()
    }

    fn outputs(&self) -> Vec<(Line, bool)> {
        self.wires().levels.range(10..).map(|(&line, &high)| (line, high)).collect()
    }
}

impl Pins for FakePins {
    fn write(&mut self, line: Line, high: bool) -> Result<()> {
        let wires = &mut *self.wires();
        wires.levels.insert(line, high);
        wires.writes.push((line, high, wires.now_us));
        Ok(())
    }

    fn is_high(&mut self, line: Line) -> Result<bool> {
        Ok(self.wires().levels.get(&line) == Some(&true))
    }

    fn take_edges(&mut self, edges: &mut Vec<Edge>) -> Result<()> {
        edges.append(&mut self.wires().edges);
        let mishap = self.wires().mishap;
        mishap.map_or(Ok(()), |mishap| mishap())
    }
}

/// A belt at 4 ticks a millisecond, with an armed board.
struct Bench {
    pins: FakePins,
    board: PinBoard,
    host: Host,
    encoder: Encoder,
    beating: bool,
    stalled: bool,
    status: Option<Status>,
}

impl Bench {
    fn new(encoder: Encoder) -> Self {
        let mut wiring: GpioSettings = toml::from_str(WIRING).unwrap();
        wiring.encoder_pins.truncate(if encoder == Encoder::Sprocket { 1 } else { 2 });
        let pins = FakePins::default();
        pins.wires().levels.extend(ALL_OFF.into_iter().chain([(4, true), (5, true)]));
        let board = PinBoard::new(Box::new(pins.clone()), &wiring, &Needs { encoder, ..NEEDS }).unwrap();
        let host = Host::new(BoardSettings { nozzles: 2, encoder, ..BoardSettings::default() });
        let mut bench = Self { pins, board, host, encoder, beating: true, stalled: false, status: None };
        bench.run_to(20).host.send(Command::Arm).unwrap();
        assert_eq!(bench.run_to(50).status().state, EngineState::Armed);
        bench
    }

    fn shoot(&mut self, at_ticks: u32, open_us: u32) -> &mut Self {
        let pulses = [Pulse { nozzle: 1, wait_us: 10_010, open_us }].into();
        let shot = Shot { id: ShotId(at_ticks), at_ticks, min_ticks_per_s: 3_900, max_ticks_per_s: 4_100, pulses };
        self.host.send(Command::Schedule(shot)).unwrap();
        self
    }

    fn run_to(&mut self, end_ms: u64) -> &mut Self {
        let start_us = self.pins.wires().now_us;
        for now_us in (start_us + 10..=end_ms * 1000).step_by(10) {
            self.pins.wires().now_us = now_us;
            match (self.encoder, now_us / TICK_US) {
                _ if now_us % TICK_US != 0 => {}
                (Encoder::Quadrature, tick) => self.pins.edge((tick % 2 == 0).into(), matches!(tick % 4, 1 | 2)),
                (Encoder::Sprocket, tick) if tick % 40 == 0 => self.pins.edge(0, false),
                (Encoder::Sprocket, _) => {}
            }
            // Out of step with the ticks, so that only their timestamps can tell when they came.
            if !self.stalled && (now_us % 470 == 0 || now_us >= self.board.next_deadline_us()) {
                self.exchange(now_us);
            }
        }
        self
    }

    fn exchange(&mut self, now_us: u64) {
        if self.beating {
            self.host.heartbeat(Signal::Sorting);
        }
        let sent: Vec<u8> = std::iter::from_fn(|| self.host.poll_transmit(now_us)).flatten().collect();
        self.board.pass(now_us, &sent).unwrap();
        for byte in std::iter::from_fn(|| self.board.poll_transmit()).flatten() {
            if let Some(HostEvent::Status(status)) = self.host.handle_byte(now_us, byte) {
                self.status = Some(status);
            }
        }
    }

    fn status(&self) -> Status {
        self.status.unwrap()
    }
}

#[test]
fn a_pulse_is_timed_from_its_edge_with_either_sensor() {
    for (encoder, at_ticks, within_us) in [(Encoder::Quadrature, 401, 0), (Encoder::Sprocket, 413, TICK_US)] {
        let mut bench = Bench::new(encoder);
        let [(false, on_us), (true, off_us)] = bench.shoot(at_ticks, 6_000).run_to(200).pins.writes_to(11)[..] else {
            panic!("{encoder:?} did not give one low pulse");
        };
        assert!(on_us.abs_diff(u64::from(at_ticks) * TICK_US + 10_010) <= within_us, "{encoder:?} at {on_us}");
        assert_eq!((off_us - on_us, bench.pins.writes_to(10)), (6_000, vec![]));
    }
}

#[test]
fn a_stall_loses_no_count_and_its_pulse_is_dropped_as_late() {
    let mut bench = Bench::new(Encoder::Quadrature);
    bench.shoot(400, 50_000).run_to(95).stalled = true;
    bench.run_to(120).stalled = false;
    let Status { state, counters, ticks, time_us, .. } = bench.run_to(200).status();
    assert_eq!((state, counters.late, u64::from(ticks)), (EngineState::Armed, 1, time_us / TICK_US));
    assert_eq!(bench.pins.writes_to(11), []);
}

#[test]
fn an_edge_that_the_kernel_dropped_closes_the_valves_and_disarms() {
    for encoder in [Encoder::Quadrature, Encoder::Sprocket] {
        let mut bench = Bench::new(encoder);
        bench.shoot(400, 100_000).run_to(119).pins.wires().edge_count += 4;
        assert_eq!(bench.run_to(125).status().state, EngineState::Faulted(BoardFault::EncoderMiscounted));
        assert!(matches!(bench.pins.writes_to(11)[..], [(false, _), (true, ..122_000)]));
    }
}

#[test]
fn broken_wires_stop_the_air_and_press_no_button() {
    let mut bench = Bench::new(Encoder::Quadrature);
    bench.pins.wires().levels.extend([(4, false), (5, false)]);
    let pressed = Inputs { arm_button: true, service_enable: true, ..Inputs::default() };
    assert_eq!(bench.shoot(400, 100_000).run_to(120).status().inputs, pressed);
    bench.pins.wires().levels.extend((2..=5).map(|line| (line, true)));
    let broken = Inputs { emergency_stop: true, air_low: true, ..Inputs::default() };
    assert_eq!(bench.run_to(300).status().inputs, broken);
    assert!(matches!(bench.pins.writes_to(11)[..], [(false, _), (true, ..=120_500)]));
    assert!(bench.pins.writes_to(14).iter().any(|&(high, time_us)| high && time_us > 120_000), "no buzzer");
}

#[test]
fn an_exposure_latches_the_count_of_its_own_moment() {
    let mut bench = Bench::new(Encoder::Quadrature);
    bench.run_to(60).stalled = true;
    bench.run_to(65).pins.edge(6, true);
    bench.run_to(70).stalled = false;
    let exposure = bench.run_to(80).status().exposure.unwrap();
    assert_eq!((exposure.time_us, exposure.ticks), (65_000, 260));
}

#[test]
fn the_heartbeat_pin_toggles_only_while_the_control_loop_comes_round() {
    let mut bench = Bench::new(Encoder::Quadrature);
    bench.run_to(200).beating = false;
    let toggles = bench.run_to(600).pins.writes_to(12);
    assert!(toggles[..toggles.len() - 1].windows(2).all(|pair| (5_000..5_500).contains(&(pair[1].1 - pair[0].1))));
    assert!(matches!(toggles[..], [(true, ..20_000), .., (false, 270_000..=280_000)]), "{toggles:?}");
}

#[test]
fn the_outputs_go_off_when_the_link_closes_a_pin_fails_or_the_thread_panics() {
    let mishaps: [Option<Mishap>; 3] = [None, Some(|| bail!("unplugged")), Some(|| panic!("on purpose"))];
    for mishap in mishaps {
        let mut bench = Bench::new(Encoder::Quadrature);
        bench.shoot(400, 100_000).run_to(120);
        assert_eq!((bench.pins.outputs()[1], bench.pins.outputs()[3]), ((11, false), (13, true)));
        bench.pins.wires().mishap = mishap;
        let (link, thread) = start(bench.board).unwrap();
        let _open = mishap.map(|_| link);
        thread.join().ok();
        assert_eq!(bench.pins.outputs(), ALL_OFF);
    }
}

#[test]
fn the_example_lacks_only_its_cut_off_and_each_mistake_in_it_is_named() {
    const EXAMPLE: &str = include_str!("../../../configs/raspberry-pi.toml");
    let config = Config::parse(EXAMPLE).unwrap();
    let error = open(config.gpio.as_ref().unwrap(), &config.pin_needs()).unwrap_err().to_string();
    assert!(error.contains("cannot be armed without a cut-off") && error.contains("`gpio.cut_off_heartbeat`"));
    Config::parse(&EXAMPLE.replace("# cut_off_heartbeat", "cut_off_heartbeat").replace("\"high\"", "\"HIGH\""))
        .unwrap();

    let cases = [
        ("[9, 10,", "[10,", "`gpio.valves` lists 15 pins, but `ejector.nozzles` is 16"),
        ("[9, 10,", "[10, 10,", "`gpio.valves` lists pin 10 twice"),
        ("lamp = 14", "lamp = 9", "`gpio.lamp` uses pin 9, and so does `gpio.valves`"),
        ("[5, 6]", "[5]", "`gpio.encoder_pins` must list two pins"),
        ("valves_active =", "# valves_active =", "valves_active"),
        ("emergency_stop =", "# emergency_stop =", "emergency_stop"),
        ("buzzer = ", "buzer = ", "the nearest known one is `buzzer`"),
    ];
    for (old, new, expected) in cases {
        let error = format!("{:#}", Config::parse(&EXAMPLE.replacen(old, new, 1)).unwrap_err());
        assert!(error.contains(expected), "{new}: {error}");
    }
}
