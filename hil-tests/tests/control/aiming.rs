use hil_tests::script::Thing;
use potato_sorter::control::{Hold, Method, Settings};
use potato_sorter::domain::Size;
use potato_sorter_calibration::Direction;

use crate::{Trial, procession, rig};

fn plain() -> Settings {
    rig(|rig| rig.sorting.method = Method::Plain)
}

#[test]
fn air_follows_the_mass_with_a_margin() {
    for diameter_mm in [35.0, 50.0, 70.0, 90.0] {
        let push = Trial::sorted(&Settings::default(), [Thing::stone(1100.0, 405.0, diameter_mm)]).push(0);
        assert!((1.9..2.8).contains(&push), "{diameter_mm} mm: {push}");
    }
}

#[test]
fn slip_and_drift_are_predicted_to_the_belts_end() {
    for (slip, drift) in [(-0.12, 0.0), (0.12, 0.0), (0.0, 0.1), (-0.07, -0.07)] {
        let stone = [Thing { slip, drift, ..Thing::stone(1300.0, 400.0, 40.0) }];
        assert_eq!(Trial::sorted(&Settings::default(), stone.clone()).ejected(), [true], "{slip} {drift}");
        assert_eq!(Trial::sorted(&plain(), stone).ejected(), [false], "{slip} {drift}");
    }
}

#[test]
fn air_is_kept_off_a_touching_potato() {
    // The potato overlaps the stone's box, and lies under a nozzle that the stone needs.
    let things = [Thing::stone(1100.0, 400.0, 100.0), Thing::potato(1151.0, 441.0, 31.0)];
    let at_speed = |settings: &Settings, things: &[Thing]| Trial::new(settings, things).finish(1500.0).pulses.clone();
    let mut trial = Trial::new(&Settings::default(), things.clone());
    assert_eq!(trial.finish(1500.0).ejected(), [true, false]);
    assert!(trial.push(1) < 0.1, "{}", trial.push(1));
    let potato = &trial.script.things[1];
    assert!(potato.push(&at_speed(&Settings::default(), &things[..1]), &Settings::default()) > 0.3);
    assert!(potato.push(&at_speed(&plain(), &things), &Settings::default()) > 1.0);
}

#[test]
fn fire_is_held_when_a_potato_would_go_too() {
    // They lie apart in the picture, but the potato catches up and rides on the stone at the belt's end.
    let potato = Thing { slip: 0.12, ..Thing::potato(1200.0, 400.0, 45.0) };
    let trial = Trial::sorted(&Settings::default(), [Thing::stone(1200.0, 400.0, 50.0), potato]);
    assert_eq!((trial.open_us(), trial.held(Hold::Neighbour)), (0, 1));
}

#[test]
fn a_doubtful_place_gets_more_air() {
    let open_us = |aim_error_mm| {
        let settings = rig(|rig| rig.ejector.aim_error_mm = aim_error_mm);
        Trial::sorted(&settings, [Thing::stone(1100.0, 400.0, 35.0)]).open_us()
    };
    assert!(open_us(10.0) > open_us(0.0) * 5 / 4, "{} {}", open_us(10.0), open_us(0.0));
}

#[test]
fn neighbours_cover_for_a_masked_nozzle() {
    let settings = rig(|rig| rig.ejector.masked_nozzles = vec![16]);
    let trial = Trial::sorted(&settings, [Thing::stone(1100.0, 412.5, 65.0), Thing::stone(1400.0, 412.5, 25.0)]);
    assert_eq!(trial.pulses.iter().map(|pulse| pulse.nozzle).sum::<usize>(), 15 + 17);
    assert_eq!((trial.ejected(), trial.held(Hold::OutOfReach)), (vec![true, false], 1));
}

#[test]
fn each_nozzle_is_switched_early_by_its_own_delay() {
    let stone = [Thing::stone(1100.0, 412.5, 30.0)];
    let slow =
        rig(|rig| rig.ejector.extra_delays_ms = (0..32).map(|nozzle| if nozzle == 16 { 15.0 } else { 0.0 }).collect());
    let on_us = |settings: &Settings| Trial::sorted(settings, stone.clone()).pulses[0].on_us;
    assert_eq!(on_us(&Settings::default()) - on_us(&slow), 15_000);
}

#[test]
fn fingers_work_by_settings_alone() {
    let fingers = rig(|rig| {
        let ejector = &mut rig.ejector;
        (ejector.nozzles, ejector.first_nozzle_mm, ejector.pitch_mm, ejector.reach_mm) = (20, 20.0, 40.0, 18.0);
        (ejector.force_n, ejector.open_delay_ms, ejector.close_delay_ms) = (80.0, 45.0, 30.0);
        (ejector.min_pulse_ms, ejector.rest_ms, rig.belt.max_speed_mm_s) = (30.0, 40.0, 1200.0);
    });
    let is_stone = |index| index % 3 == 0;
    let trial = Trial::sorted(&fingers, procession(30, 30.0, is_stone));
    assert_eq!(trial.ejected(), (0..30).map(is_stone).collect::<Vec<_>>());
    assert!(trial.pulses.iter().all(|pulse| pulse.off_us - pulse.on_us >= 30_000));
}

#[test]
fn no_air_is_spent_on_what_is_too_heavy() {
    let settings = rig(|rig| rig.ejector.max_mass_g = 300.0);
    let trial = Trial::sorted(&settings, [Thing::stone(1100.0, 400.0, 80.0)]);
    assert_eq!((trial.open_us(), trial.held(Hold::TooHeavy)), (0, 1));
}

#[test]
fn a_small_compressor_gets_whole_shots_within_its_budget() {
    let settings = rig(|rig| (rig.ejector.compressor_nozzles, rig.ejector.tank_ms) = (0.2, 100.0));
    let trial = Trial::sorted(&settings, procession(60, 50.0, |_| true));
    let ejected = trial.ejected().iter().filter(|&&gone| gone).count() as u64;
    let air_us = trial.open_us() - 2000 * trial.pulses.len() as u64;
    assert!((600_000..=100_000 + 3_000_000 / 5).contains(&air_us), "{air_us}");
    assert_eq!(ejected + trial.held(Hold::AirBudget), 60);
}

#[test]
fn the_board_never_has_to_cut_a_pulse_for_rest_or_duty() {
    let settings = rig(|rig| (rig.ejector.duty_pct, rig.ejector.duty_burst_ms) = (15.0, 150.0));
    let train: Vec<_> = (0..40).map(|index| Thing::stone(1100.0 + 61.0 * f64::from(index), 410.0, 60.0)).collect();
    let counters = Trial::sorted(&settings, train).rig.counters();
    assert!((10..40).contains(&counters.fired) && counters.limited == 0, "{counters:?}");
}

#[test]
fn the_camera_and_encoder_may_be_mounted_any_way_round() {
    let things = procession(8, 40.0, |index| index % 3 == 0);
    let nozzles = |settings: &Settings| {
        let trial = Trial::sorted(settings, things.clone());
        (trial.ejected(), trial.pulses.iter().map(|pulse| pulse.nozzle).sum::<usize>())
    };
    let (wide, tall) = (Size::new(640, 480), Size::new(480, 640));
    for (belt_runs, size, flipped) in
        [(Direction::Up, wide, false), (Direction::Left, tall, true), (Direction::Right, tall, false)]
    {
        let settings = rig(|rig| {
            (rig.camera.belt_runs, rig.camera.size) = (belt_runs, size);
            (rig.camera.mirrored, rig.belt.encoder_reversed) = (flipped, flipped);
        });
        assert_eq!(nozzles(&settings), nozzles(&Settings::default()), "{belt_runs:?}");
    }
}
