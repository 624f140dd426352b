//! The GPIO driver against the kernel's `gpio-sim`. `.ci/gpio` runs these in a guest whose clock no load can disturb.

mod chip;
mod program;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::{Duration, Instant};

use chip::{BUZZER, Belt, Chip, EMERGENCY_STOP, EXPOSURE, HEARTBEAT, SERVICE, SPROCKET, VALVES};
use hil_tests::{eventually, shot};
use potato_sorter::drivers::SystemClock;
use potato_sorter::drivers::gpio::{self, GpioSettings, Level, Needs};
use potato_sorter::drivers::serial::{Connection, Link, LinkEvent};
use potato_sorter_firmware_proto::{BoardFault, BoardSettings, Command, Encoder, EngineState, Pulse, Signal, Status};

const NEEDS: Needs = Needs { nozzles: VALVES, encoder: Encoder::Quadrature, ticks_per_mm: 4.0, max_speed_mm_s: 1000.0 };
const TICK: Duration = Duration::from_micros(250);
const ALL_OUTPUTS: usize = BUZZER + 1;

fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

fn wiring(section: &str) -> GpioSettings {
    toml::from_str(section).unwrap()
}

struct Host {
    link: Link,
    connection: Connection,
}

impl Host {
    fn connect(wiring: &GpioSettings, needs: &Needs) -> Self {
        let settings = BoardSettings { nozzles: VALVES as u8, encoder: needs.encoder, ..BoardSettings::default() };
        let port = gpio::open(wiring, needs).unwrap();
        let (link, connection) = Link::open(port, settings, Arc::new(SystemClock::default())).unwrap();
        Self { link, connection }
    }

    fn send(&self, command: Command) {
        self.link.send(self.connection, command).unwrap();
    }

    /// Keeps up the heartbeat for a while, and gives the latest report.
    fn beat_for(&self, time: Duration) -> Status {
        let (end, mut latest) = (Instant::now() + time, None);
        eventually("a report", || {
            self.link.heartbeat(Signal::Sorting).unwrap();
            for event in self.link.events().try_iter() {
                match event {
                    LinkEvent::Status(status) => latest = Some(status),
                    LinkEvent::Lost(error) => panic!("{error}"),
                    _ => {}
                }
            }
            latest.filter(|_| Instant::now() >= end)
        })
    }
}

/// An armed board over a running belt.
struct Rig {
    chip: Arc<Chip>,
    host: Host,
    belt: Belt,
    /// The board's count when the belt's is 0.
    origin: u32,
}

impl Rig {
    fn new(encoder: Encoder, tick: Duration, watched: usize) -> Self {
        let chip = Chip::new();
        let mut wiring = wiring(&chip.section());
        if encoder == Encoder::Sprocket {
            wiring.encoder_pins = vec![SPROCKET as u32];
        }
        let host = Host::connect(&wiring, &Needs { encoder, ..NEEDS });
        chip.zero_the_encoder();
        chip.close_safety_contacts();
        let origin = host.beat_for(ms(10)).ticks;
        let belt = chip.run_belt(tick, watched);
        host.send(Command::Arm);
        assert_eq!(host.beat_for(ms(60)).state, EngineState::Armed);
        Self { chip, host, belt, origin }
    }

    fn with_a_valve_open() -> Self {
        let rig = Self::new(Encoder::Quadrature, TICK, ALL_OUTPUTS);
        rig.shoot(rig.chip.ticks.load(SeqCst) + 40, Pulse { nozzle: 3, wait_us: 0, open_us: 150_000 });
        rig.host.beat_for(ms(20));
        assert!(rig.chip.is_high(3));
        rig
    }

    fn shoot(&self, belt_ticks: u32, pulse: Pulse) {
        self.host.send(shot(belt_ticks, self.origin.wrapping_add(belt_ticks), [pulse]));
    }
}

#[test]
#[ignore = "needs gpio-sim"]
fn every_pulse_comes_at_its_count_and_lasts_its_length() {
    // Outputs are looked at on each tick, so a pulse timed between two is seen at the later one.
    const WAIT_US: u32 = 40 * 250 + 125;
    for (encoder, within_ticks) in [(Encoder::Quadrature, 0), (Encoder::Sprocket, 1)] {
        let rig = Rig::new(encoder, TICK, VALVES);
        let first_ticks = rig.chip.ticks.load(SeqCst) + 200;
        let plan = (0..64).map(|n| (first_ticks + 37 * n, n as usize % VALVES, 16 + n));
        for (ticks, nozzle, open_ticks) in plan.clone() {
            rig.shoot(ticks, Pulse { nozzle: nozzle as u8, wait_us: WAIT_US, open_us: open_ticks * 250 });
        }
        assert_eq!(rig.host.beat_for(ms(750)).counters.fired, 64);
        assert_eq!(rig.chip.changes(|_| true).len(), 2 * 64);
        for (n, (ticks, nozzle, open_ticks)) in plan.enumerate() {
            let changes = rig.chip.changes(|line| line == nozzle);
            let [on, off] = [0, 1].map(|edge| changes[n / VALVES * 2 + edge].ticks);
            let errors = [on.abs_diff(ticks + 41), off.abs_diff(ticks + 41 + open_ticks)];
            assert!(errors.iter().all(|&error| error <= within_ticks), "{encoder:?}: {on}..{off} for {ticks}");
        }
    }
}

#[test]
#[ignore = "needs gpio-sim"]
fn the_rate_that_it_claims_is_counted_exactly_and_a_higher_one_is_refused() {
    let timing = gpio::timing();
    println!("{timing}");
    let rate = timing.countable_edges_per_s;
    let Rig { chip, host, belt, origin } = Rig::new(Encoder::Quadrature, Duration::from_secs(1) / rate as u32, 0);
    host.beat_for(ms(500));
    drop(belt);
    sleep(ms(10));
    chip.set(EXPOSURE, true);
    let (status, ticks) = (host.beat_for(ms(10)), chip.ticks.load(SeqCst));
    assert!(u64::from(ticks) > rate / 2);
    assert_eq!((status.state, status.ticks), (EngineState::Armed, origin.wrapping_add(ticks)));
    assert_eq!(status.exposure.map(|exposure| exposure.ticks), Some(status.ticks));

    let too_fast = Needs { max_speed_mm_s: rate as f64 / 4.0 + 1.0, ..NEEDS };
    let error = gpio::open(&wiring(&Chip::new().section()), &too_fast).unwrap_err().to_string();
    assert!(error.contains(&format!("can count {rate} edges a second")), "{error}");
}

#[test]
#[ignore = "needs gpio-sim"]
fn the_emergency_stop_closes_an_open_valve_and_its_release_arms_nothing() {
    let rig = Rig::with_a_valve_open();
    let pressed = Instant::now();
    rig.chip.set(EMERGENCY_STOP, true);
    rig.host.beat_for(ms(20));
    rig.chip.set(EMERGENCY_STOP, false);
    rig.shoot(rig.chip.ticks.load(SeqCst) + 200, Pulse { nozzle: 3, wait_us: 0, open_us: 5_000 });
    assert_eq!(rig.host.beat_for(ms(200)).state, EngineState::Faulted(BoardFault::EmergencyStop));
    let took = rig.chip.last_change(3, pressed);
    println!("closed {took:?} after the emergency stop");
    assert!(!rig.chip.is_high(3) && took < ms(2));
}

#[test]
#[ignore = "needs gpio-sim"]
fn a_frozen_control_loop_closes_the_valve_and_stops_the_heartbeat_pin() {
    let rig = Rig::with_a_valve_open();
    let frozen = Instant::now();
    sleep(ms(300));
    let took = [3, HEARTBEAT].map(|line| rig.chip.last_change(line, frozen));
    println!("valve and heartbeat pin stopped {took:?} after the loop");
    assert!(took.iter().all(|took| (ms(70)..ms(82)).contains(took)));
    assert!(!rig.chip.is_high(3) && !rig.chip.is_high(HEARTBEAT));
}

#[test]
#[ignore = "needs gpio-sim"]
fn a_cycle_lost_on_one_channel_is_a_fault() {
    let rig = Rig::with_a_valve_open();
    rig.chip.a_is_loose.store(true, SeqCst);
    sleep(TICK * 4);
    rig.chip.a_is_loose.store(false, SeqCst);
    assert_eq!(rig.host.beat_for(ms(10)).state, EngineState::Faulted(BoardFault::EncoderMiscounted));
    assert!(!rig.chip.is_high(3));
}

#[test]
#[ignore = "needs gpio-sim"]
fn active_low_valves_start_high_and_a_test_pulse_needs_the_service_switch() {
    let chip = Chip::new();
    let host = Host::connect(&GpioSettings { valves_active: Level::Low, ..wiring(&chip.section()) }, &NEEDS);
    for held in [false, true] {
        chip.set(SERVICE, !held);
        chip.close_safety_contacts();
        host.send(Command::TestFire(Pulse { nozzle: 5, wait_us: 0, open_us: 50_000 }));
        host.beat_for(ms(10));
        assert_eq!(Vec::from_iter((0..VALVES).filter(|&line| !chip.is_high(line))), Vec::from_iter(held.then_some(5)));
    }
}

#[test]
#[ignore = "needs gpio-sim"]
fn a_busy_pin_is_named_with_its_holder_and_a_wrong_chip_with_the_right_ones() {
    let wiring = wiring(&Chip::new().section());
    let error = |wiring: &GpioSettings| format!("{:#}", gpio::open(wiring, &NEEDS).unwrap_err());
    let first = gpio::open(&wiring, &NEEDS).unwrap();
    assert!(error(&wiring).contains("pin 9 of `gpio.lamp` is held by `potato-sorter`"));
    drop(first);
    assert!(error(&GpioSettings { lamp: Some(19), ..wiring.clone() }).ends_with("they are numbered 0 to 18"));
    assert!(error(&GpioSettings { chip: "pinctrl-rp1".into(), ..wiring.clone() }).contains(&wiring.chip));
    assert!(error(&GpioSettings { chip: "/dev/gpiochip99".into(), ..wiring.clone() }).contains("cannot open"));
    gpio::open(&wiring, &NEEDS).unwrap();
}
