//! Failures of camera, encoder and network, timed in virtual time against the real valve engine.

use hil_tests::field::{Field, small_rig};
use potato_sorter::control::{Advice, Condition, Fault, State};
use potato_sorter::domain::Class;
use potato_sorter::runtime::VirtualSorter;
use potato_sorter::sim::SimulatorSettings;
use potato_sorter_firmware_proto::{Coils, EngineState};

fn sorting(simulator: SimulatorSettings) -> Field {
    let mut field = Field::new(&small_rig(), &SimulatorSettings { impurity_pct: 40.0, ..simulator });
    assert_eq!(field.run(2.5).state(), State::Armed);
    field
}

fn fired(field: &Field) -> u32 {
    field.sorter.harvester.engine().counters().fired
}

#[test]
fn each_failure_closes_the_valves_within_a_second_and_nothing_fires_until_a_person_arms() {
    type Break = fn(&mut Field, bool);
    let failures: [(Fault, Break); 4] = [
        (Fault::EncoderDead, |field, broken| field.sorter.harvester.set_encoder_dead(broken)),
        (Fault::CameraLost, |field, broken| field.sorter.harvester.camera_on = !broken),
        (Fault::CameraFrozen, |field, broken| field.optics.frozen = broken),
        (Fault::InferenceHung, |field, broken| field.sorter.inference_us = if broken { 1_500_000 } else { 20_000 }),
    ];
    for (fault, set_broken) in failures {
        for (seed, belt_speed_mm_s) in [(1, 300.0), (2, 1000.0), (3, 2000.0)] {
            let mut field = sorting(SimulatorSettings { seed, belt_speed_mm_s, ..Default::default() });
            let (broken_us, case) = (field.sorter.now_us, format!("{fault:?} at {belt_speed_mm_s} mm/s"));
            set_broken(&mut field, true);
            assert_eq!(field.run(1.0).state(), State::Faulted(fault), "{case}");
            let engine = field.sorter.harvester.engine();
            assert_eq!((engine.state(), engine.coils()), (EngineState::Disarmed, Coils(0)), "{case}");
            assert!(field.state().to_string().ends_with("then arm again."));
            println!("{case}: {} ms", (field.states.last().unwrap().0 - broken_us) / 1000);

            let before = fired(&field);
            set_broken(&mut field, false);
            assert_eq!((field.run(2.0).state(), fired(&field)), (State::Faulted(fault), before), "{case}");
            field.sorter.controller.arm().unwrap();
            assert_eq!(field.run(4.0).state(), State::Armed, "{case}");
            assert!(fired(&field) > before, "{case}");
        }
    }
}

#[test]
fn a_dead_encoder_is_noticed_under_thin_and_thick_crop_and_at_a_crawl() {
    for (seed, (objects_per_m2, belt_speed_mm_s)) in (1..).zip([(15.0, 1000.0), (150.0, 1000.0), (43.0, 100.0)]) {
        let mut field = sorting(SimulatorSettings { seed, objects_per_m2, belt_speed_mm_s, ..Default::default() });
        field.run(4.0).sorter.harvester.set_encoder_dead(true);
        assert_eq!(field.run(1.0).state(), State::Faulted(Fault::EncoderDead), "{objects_per_m2}, {belt_speed_mm_s}");
    }
}

#[test]
fn an_encoder_that_counts_backwards_is_a_fault() {
    let mut believed = small_rig();
    believed.belt.encoder_reversed = true;
    let mut field = Field::new(&small_rig(), &SimulatorSettings::default());
    field.sorter = VirtualSorter::new(&believed, field.sorter.harvester, &Class::harvest()).unwrap();
    assert_eq!(field.run(3.0).state(), State::Faulted(Fault::EncoderDead));
}

#[test]
fn a_lost_camera_is_a_fault_over_a_stopped_belt_too() {
    let mut field = sorting(SimulatorSettings { belt_speed_mm_s: 0.0, ..Default::default() });
    field.sorter.harvester.camera_on = false;
    assert_eq!(field.run(1.0).state(), State::Faulted(Fault::CameraLost));
}

#[test]
fn poor_pictures_pause_ejection_and_the_pause_clears_itself() {
    type Spoil = fn(&mut Field, f32);
    let flaws: [(Condition, f32, Spoil); 4] = [
        (Condition::DarkPicture, 1.0, |field, amount| field.optics.light = 1.0 - 0.85 * amount),
        (Condition::DarkPicture, 1.0, |field, amount| field.optics.light = 1.0 - amount),
        (Condition::BlurredPicture, 1.0, |field, amount| field.optics.blur_px = 4.0 * amount),
        (Condition::DirtyWindow, 12.0, |field, amount| field.optics.mud_share = 0.4 * amount),
    ];
    for (condition, within_s, spoil) in flaws {
        let mut field = sorting(SimulatorSettings::default());
        spoil(&mut field, 1.0);
        assert_eq!(field.run(within_s).state(), State::Paused(condition));
        let before = fired(&field);
        assert_eq!((field.run(2.0).state(), fired(&field)), (State::Paused(condition), before));
        spoil(&mut field, 0.0);
        assert_eq!(field.run(4.0).state(), State::Armed, "{condition:?}");
        assert!(fired(&field) > before, "{condition:?}");
    }
}

#[test]
fn a_little_dirt_gives_advice_and_sorting_goes_on() {
    let mut field = sorting(SimulatorSettings::default());
    assert_eq!(field.run(6.0).sorter.controller.advice(), None);
    field.optics.mud_share = 0.12;
    assert_eq!((field.run(12.0).state(), field.sorter.controller.advice()), (State::Armed, Some(Advice::CleanWindow)));
}

#[test]
fn a_day_of_headlands_air_dips_and_dusk_needs_no_arming() {
    for rod_web in [false, true] {
        let day = hil_tests::day::harvest(&small_rig(), rod_web, 1, 120.0);
        assert_eq!(day.check(), Ok(()), "{day}");
    }
}
