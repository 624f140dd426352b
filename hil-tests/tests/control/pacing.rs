use hil_tests::script::Thing;
use potato_sorter::control::{Advice, Hold, Settings, Stage};

use crate::{Trial, procession, rig};

#[test]
fn looks_follow_travel_and_a_stopped_belt_costs_one_a_second() {
    let looks = |speed_mm_s| {
        Trial::new(&Settings::default(), []).run(15_000, speed_mm_s).rig.controller.totals().frames_inferred
    };
    assert_eq!([0.0, 500.0, 1000.0].map(looks), [15, 100, 200]);
}

#[test]
fn overload_sheds_looks_and_advises_slowing_before_any_belt_is_unseen() {
    let loaded = |inference_ms: u64| {
        let mut trial = Trial::new(&Settings::default(), procession(40, 100.0, |index| index % 2 == 0));
        trial.inference_us = 1000 * inference_ms;
        trial.finish(1000.0);
        trial
    };
    assert_eq!(loaded(150).rig.controller.advice(), None);

    let trial = loaded(250);
    let controller = &trial.rig.controller;
    let Some(Advice::SlowDown { to_mm_s }) = controller.advice() else { panic!("no advice") };
    assert!((850.0..950.0).contains(&to_mm_s), "{to_mm_s}");
    assert_eq!((controller.totals().unseen_mm, trial.rig.late_shots()), (0.0, 0));
    assert_eq!(trial.ejected(), (0..40).map(|index| index % 2 == 0).collect::<Vec<_>>());
    let inference = controller.stage_figures()[Stage::Inference as usize];
    assert_eq!(inference.over_allowance, controller.totals().frames_inferred);

    assert!(loaded(800).rig.controller.totals().unseen_mm > 1000.0);
}

#[test]
fn belt_that_passes_between_two_looks_is_counted_as_unseen() {
    let mut trial = Trial::new(&rig(|rig| rig.sorting.look_every_mm = 5.0), []);
    trial.inference_us = 0;
    trial.run(900, 1000.0).camera_on = false;
    trial.run(899, 1000.0).camera_on = true;
    let unseen_mm = trial.run(2000, 1000.0).rig.controller.totals().unseen_mm;
    assert!((unseen_mm - (900.0 - 672.0)).abs() < 0.5, "{unseen_mm}");
}

#[test]
fn a_shot_that_a_stalled_host_would_send_late_is_counted_and_not_fired() {
    let mut trial = Trial::new(&Settings::default(), [Thing::stone(1100.0, 400.0, 50.0)]);
    trial.run(900, 1000.0);
    (0..195).for_each(|_| trial.script.step(1000.0));
    trial.finish(1000.0);
    assert_eq!((trial.rig.late_shots(), trial.open_us()), (1, 0));
}

#[test]
fn a_slow_link_that_the_budget_accepts_costs_no_object() {
    let settings =
        rig(|rig| (rig.timing.link_ms, rig.timing.inference_ms, rig.belt.max_speed_mm_s) = (150.0, 20.0, 1100.0));
    let mut trial = Trial::new(&settings, procession(40, 100.0, |index| index % 2 == 0));
    trial.inference_us = 55_000;
    assert_eq!(trial.finish(1100.0).ejected(), (0..40).map(|index| index % 2 == 0).collect::<Vec<_>>());
    assert!(std::iter::from_fn(|| trial.rig.controller.poll_decision()).all(|decision| decision.looks >= 7));
}

#[test]
fn a_shot_that_the_board_drops_as_late_is_not_counted_as_ejected() {
    let mut trial =
        Trial::new(&Settings::default(), [Thing::stone(1100.0, 400.0, 50.0), Thing::stone(2500.0, 400.0, 50.0)]);
    trial.run(1050, 1000.0);
    (0..200).for_each(|_| trial.script.step(1000.0));
    assert_eq!((trial.finish(1000.0).ejected(), trial.rig.counters().late), (vec![false, true], 1));
    let totals = trial.rig.totals();
    assert_eq!((totals.ejected, totals.held), (1, [(Hold::Dropped, 1)].into()));
    assert_eq!((totals.ejected_g, trial.rig.late_shots()), (totals.kept_g, 1));
}
