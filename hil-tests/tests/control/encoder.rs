use hil_tests::script::Thing;
use potato_sorter::control::{Fault, Hold, Method, Settings, State};

use crate::{Trial, procession, rig};

/// Twenty stones that are not yet in view.
fn stones_ahead(trial: &Trial) -> Vec<Thing> {
    let ahead = |thing: Thing| Thing { leave_mm: thing.leave_mm + trial.script.travel_mm, ..thing };
    procession(20, 100.0, |_| true).into_iter().map(ahead).collect()
}

/// Moves the count, and nothing on the belt.
fn shift_count(trial: &mut Trial, by_mm: f64) {
    trial.script.travel_mm += by_mm;
    trial.script.things.iter_mut().for_each(|thing| thing.leave_mm += by_mm);
}

#[test]
fn sorting_goes_on_at_once_after_a_long_reversal() {
    for method in [Method::Tracked, Method::Plain] {
        let mut trial = Trial::new(&rig(|rig| rig.sorting.method = method), []);
        trial.run(4000, 1000.0).run(6000, -500.0);
        trial.script.things = stones_ahead(&trial);
        assert_eq!(trial.finish(1000.0).ejected(), [true; 20], "{method:?}");
    }
}

#[test]
fn belt_that_passes_unseen_after_a_reversal_is_counted() {
    let mut trial = Trial::new(&rig(|rig| rig.sorting.look_every_mm = 5.0), []);
    trial.inference_us = 0;
    trial.run(3600, 1000.0).run(2700, -1000.0).run(900, 1000.0).camera_on = false;
    trial.run(899, 1000.0).camera_on = true;
    let unseen_mm = trial.run(2000, 1000.0).rig.controller.totals().unseen_mm;
    assert!((unseen_mm - (900.0 - 672.0)).abs() < 0.5, "{unseen_mm}");
}

#[test]
fn a_board_whose_count_starts_again_sorts_once_it_is_armed() {
    let mut trial = Trial::new(&Settings::default(), [Thing::stone(5100.0, 400.0, 50.0)]);
    trial.run(5000, 1000.0).rig.controller.handle_fault(Fault::BoardReset);
    trial.run(1, 1000.0).rig.controller.forget_belt(5_001_000);
    shift_count(&mut trial, -5000.0);
    trial.run(50, 1000.0).rig.controller.arm().unwrap();
    trial.script.things = stones_ahead(&trial);
    assert_eq!(trial.finish(1000.0).run(3000, 1000.0).ejected(), [true; 20]);
    assert_eq!((trial.rig.counters().fired, trial.rig.totals().unseen_mm), (20, 0.0));
}

#[test]
fn a_jump_of_the_count_is_a_fault_that_drops_every_track_and_shot() {
    for jump_mm in [-200.0, 200.0, -16_384.0] {
        let things = [Thing::stone(1100.0, 400.0, 50.0), Thing::potato(1300.0, 400.0, 50.0)];
        let mut trial = Trial::new(&Settings::default(), things);
        shift_count(trial.run(1050, 1000.0), jump_mm);
        assert_eq!(trial.run(1, 1000.0).rig.controller.state(), State::Faulted(Fault::EncoderJumped));
        trial.rig.controller.arm().unwrap();
        assert_eq!((trial.finish(1000.0).open_us(), trial.held(Hold::NotSorting)), (0, 1), "{jump_mm}");
        trial.script.things = stones_ahead(&trial);
        assert_eq!(trial.finish(1000.0).ejected(), [true; 20], "{jump_mm}");
    }
}

#[test]
fn coarse_ticks_and_sparse_readings_are_no_jumps() {
    let mut coarse = Trial::new(&rig(|rig| (rig.belt.ticks_per_mm.0, rig.belt.max_speed_mm_s) = (0.05, 300.0)), []);
    assert_eq!(coarse.run(2000, 300.0).rig.controller.state(), State::Armed);

    let mut sparse = Trial::new(&Settings::default(), []);
    (0..500).for_each(|_| sparse.script.step(2100.0));
    assert_eq!(sparse.run(100, 2100.0).rig.controller.state(), State::Armed);
}
