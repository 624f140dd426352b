use hil_tests::script::Thing;
use potato_sorter::control::{Hold, Outcome, Settings};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{Trial, rig};

fn thing(across_mm: impl Strategy<Value = f32>, diameter_mm: std::ops::Range<f32>) -> impl Strategy<Value = Thing> {
    (0..3usize, 1100.0..2500.0, across_mm, diameter_mm, -0.05..0.02f32).prop_map(
        |(class_id, leave_mm, across_mm, size_mm, slip)| Thing {
            class_id,
            slip,
            ..Thing::potato(leave_mm, across_mm, size_mm)
        },
    )
}

/// Stretches of time and speed: jerks, stops, creeping and long roll-backs.
fn belt() -> impl Strategy<Value = Vec<(u64, f32)>> {
    vec((1..600u64, prop_oneof![4 => 100.0..2000.0f32, 1 => Just(0.0), 1 => 0.0..60.0f32, 2 => -1000.0..0.0f32]), 5..25)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Each object has four nozzles to itself, so every pulse can be laid at one door.
    #[test]
    fn whatever_the_belt_does_an_impurity_gets_one_shot_at_most_and_a_potato_none(
        things in (0..8u8).map(|lane| thing(Just(50.0 + 100.0 * f32::from(lane)), 30.0..70.0)).collect::<Vec<_>>(),
        stretches in belt(),
    ) {
        let mut trial = Trial::new(&Settings::default(), things);
        for (ms, speed_mm_s) in stretches {
            trial.run(ms, speed_mm_s);
        }
        trial.finish(1000.0);
        for nozzle in 0..32 {
            let allowed = usize::from(trial.script.things[nozzle / 4].class_id != 0);
            prop_assert!(trial.pulses.iter().filter(|pulse| pulse.nozzle == nozzle).count() <= allowed, "nozzle {}", nozzle);
        }
        let ordered = trial.outcomes().iter().filter(|&&outcome| outcome == Outcome::Ejected).count();
        prop_assert!(trial.rig.counters().fired as usize <= ordered);
    }

    #[test]
    fn pulses_keep_the_valve_limits_and_come_only_while_armed(
        things in vec(thing(50.0..750.0f32, 25.0..110.0), 40),
        stretches in belt(),
        armed in vec(prop::bool::weighted(0.7), 25),
    ) {
        let settings = rig(|rig| (rig.ejector.max_pulse_ms, rig.ejector.rest_ms, rig.ejector.masked_nozzles) = (30.0, 10.0, vec![7]));
        let (mut trial, mut disarmed) = (Trial::new(&settings, things), Vec::new());
        for ((ms, speed_mm_s), armed) in stretches.into_iter().zip(armed) {
            // The board hears of it in the next pass of the loop.
            let from_us = trial.script.now_us + 1000;
            if armed { trial.rig.controller.arm().unwrap() } else { trial.rig.controller.disarm() }
            trial.run(ms, speed_mm_s);
            disarmed.extend((!armed).then_some(from_us..trial.script.now_us + 1000));
        }
        trial.rig.controller.arm().unwrap();
        trial.finish(1000.0).pulses.sort_by_key(|pulse| (pulse.nozzle, pulse.on_us));
        for pulse in &trial.pulses {
            let cut_by_disarming = disarmed.iter().any(|span| span.start == pulse.off_us);
            prop_assert!(cut_by_disarming || (4000..=30_000).contains(&(pulse.off_us - pulse.on_us)), "{:?}", pulse);
            prop_assert!(disarmed.iter().all(|span| pulse.off_us <= span.start || span.end <= pulse.on_us), "{:?}", pulse);
            prop_assert_ne!(pulse.nozzle, 7);
        }
        for pair in trial.pulses.windows(2).filter(|pair| pair[0].nozzle == pair[1].nozzle) {
            prop_assert!(pair[1].on_us >= pair[0].off_us + 10_000, "{:?}", pair);
        }
        prop_assert_eq!(trial.rig.counters().refused, 0);
    }
}

/// The belt halts dead, perhaps rolls back, and goes on at another speed. A stale shot would be one that misses the
/// stone, or takes one of the potatoes that touch it.
#[test]
fn a_stop_or_a_reversal_at_any_millimetre_fires_no_stale_shot() {
    let things =
        [Thing::stone(1100.0, 400.0, 50.0), Thing::potato(1055.0, 400.0, 40.0), Thing::potato(1145.0, 400.0, 40.0)];
    for (back_ms, onward_mm_s) in [(0, 500.0), (0, 2000.0), (300, 1500.0)] {
        for halt_mm in 100..1160 {
            let mut trial = Trial::new(&Settings::default(), things.clone());
            trial.run(halt_mm, 1000.0).run(100, 0.0).run(back_ms, -300.0).run(100, 0.0).finish(onward_mm_s);
            let (fired, ejected) = (trial.rig.counters().fired, trial.ejected());
            assert_eq!(ejected, [fired == 1, false, false], "halt at {halt_mm}, back {back_ms}, on at {onward_mm_s}");
            assert!(
                fired == 1 || (1000..=1100).contains(&halt_mm),
                "halt at {halt_mm}, back {back_ms}, on at {onward_mm_s}"
            );
            assert_eq!(trial.rig.late_shots(), 0, "halt at {halt_mm}, back {back_ms}, on at {onward_mm_s}");
        }
    }
}

#[test]
fn after_a_long_stop_only_what_is_seen_again_is_ejected() {
    let mut trial =
        Trial::new(&Settings::default(), [Thing::stone(1100.0, 400.0, 50.0), Thing::stone(1600.0, 400.0, 50.0)]);
    trial.run(1000, 1000.0).run(11_000, 0.0).finish(1000.0);
    assert_eq!((trial.ejected(), trial.held(Hold::BeltStopped)), (vec![false, true], 1));
}
