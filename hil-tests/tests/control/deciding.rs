use hil_tests::script::Thing;
use potato_sorter::control::{Controller, Method, Outcome, Settings};
use potato_sorter::domain::{Class, Presets, Tuning};

use crate::{Trial, procession, rig};

/// One object that the detector names differently in each stretch of the rig.
fn misread(stretches: &[(f32, usize)]) -> Vec<Thing> {
    let ends = stretches.iter().skip(1).map(|stretch| stretch.0).chain([f32::MAX]);
    let part = |(&(from_mm, class_id), to_mm)| Thing {
        class_id,
        found_mm: from_mm..to_mm,
        ..Thing::stone(1100.0, 400.0, 60.0)
    };
    stretches.iter().zip(ends).map(part).collect()
}

fn outcomes(things: impl Into<Vec<Thing>>) -> Vec<Outcome> {
    Trial::sorted(&Settings::default(), things).outcomes()
}

#[test]
fn a_few_wrong_looks_do_not_sway_the_decision() {
    assert_eq!(outcomes(misread(&[(-50.0, 0), (480.0, 2)])), [Outcome::Kept]);
    assert_eq!(outcomes(misread(&[(-50.0, 2), (480.0, 0)])), [Outcome::Ejected]);
}

#[test]
fn looks_at_a_stopped_belt_count_as_one() {
    let mut trial = Trial::new(&Settings::default(), misread(&[(-50.0, 0), (280.0, 2), (320.0, 0)]));
    trial.run(400, 1000.0).run(30_000, 0.0).finish(1000.0);
    assert_eq!(trial.outcomes(), [Outcome::Kept]);
}

#[test]
fn every_class_score_counts() {
    // Potato is the best class, but clod and stone together are far likelier.
    let thing = |scores: [f32; 3]| Thing {
        score: scores[0],
        class_scores: scores[..].into(),
        ..Thing::potato(1100.0, 400.0, 60.0)
    };
    let eager = rig(|rig| rig.sorting.sensitivity = 100.0.into());
    assert_eq!(Trial::sorted(&eager, [thing([0.5, 0.49, 0.49])]).outcomes(), [Outcome::Ejected]);
    assert_eq!(Trial::sorted(&eager, [thing([0.5, 0.01, 0.01])]).outcomes(), [Outcome::Kept]);
}

#[test]
fn only_what_rides_the_belt_to_its_end_gets_air() {
    let stone = Thing::stone(1100.0, 400.0, 40.0);
    let cases = [
        ("a speck in one look", Thing { found_mm: 560.0..630.0, ..stone.clone() }),
        ("a clod that falls through the web", Thing { found_mm: 0.0..350.0, ..stone.clone() }),
        ("a faint stain", Thing { score: 0.2, ..stone.clone() }),
        ("slower ground under the web", Thing { slip: -0.3, leave_mm: 1600.0, ..stone.clone() }),
        ("faster ground under the web", Thing { slip: 0.3, ..stone.clone() }),
    ];
    for (what, thing) in cases {
        assert_eq!(Trial::sorted(&Settings::default(), [thing]).pulses, [], "{what}");
    }
    assert_eq!(outcomes([stone]), [Outcome::Ejected]);
}

#[test]
fn dirt_on_the_lens_gets_no_air_even_from_a_creeping_belt() {
    let dirt = Thing { slip: -0.9999, ..Thing::stone(4e6, 400.0, 40.0) };
    let mut trial = Trial::new(&Settings::default(), [dirt]);
    assert_eq!(trial.script.detections().len(), 1);
    assert_eq!(trial.run(4000, 0.0).run(8000, 10.0).run(3000, 1000.0).pulses, []);
}

#[test]
fn touching_objects_keep_their_own_tracks_through_missed_looks() {
    let stone = |found_mm| Thing { found_mm, ..Thing::stone(1100.0, 400.0, 40.0) };
    let potato = |found_mm| Thing { found_mm, ..Thing::potato(1140.0, 400.0, 40.0) };
    let things = [stone(-50.0..250.0), stone(400.0..700.0), potato(250.0..400.0), potato(500.0..700.0)];
    assert_eq!(outcomes(things), [Outcome::Ejected, Outcome::Kept]);
}

#[test]
fn two_boxes_on_one_object_give_one_decision() {
    let weaker = Thing { score: 0.6, class_id: 1, ..Thing::stone(1103.0, 402.0, 60.0) };
    assert_eq!(outcomes([Thing::stone(1100.0, 400.0, 60.0), weaker]), [Outcome::Ejected]);
}

#[test]
fn a_tuned_confidence_is_the_line_between_kept_and_ejected_and_presets_are_the_models() {
    let stone = |(index, score): (u8, f32)| Thing {
        score,
        class_scores: [0.05, 0.0, score][..].into(),
        ..Thing::stone(1100.0 + 150.0 * f64::from(index), 400.0, 50.0)
    };
    let things: Vec<_> = (0..).zip([0.35, 0.49, 0.5, 0.95]).map(stone).collect();
    let ejected = |impurity_conf, balanced| {
        let tuning = Tuning { impurity_conf, presets: Presets { gentle: 0.0, balanced, thorough: 100.0 } };
        Trial::sorted(&rig(|rig| rig.tuning = tuning), things.clone()).ejected()
    };
    assert_eq!(ejected(None, 50.0), [true; 4]);
    assert_eq!(ejected(Some(0.5), 50.0), [false, false, true, true]);
    assert_eq!(ejected(Some(0.4), 50.0), [false, true, true, true]);
    assert_eq!(ejected(None, 0.0), [false, true, true, true]);
}

#[test]
fn a_higher_sensitivity_ejects_all_that_a_lower_one_does_and_more() {
    let thing = |index: u8| {
        let impure = f32::from(index) / 39.0;
        let class_scores = [1.0 - impure, 0.0, impure][..].into();
        Thing { class_scores, ..Thing::stone(1100.0 + 150.0 * f64::from(index), 400.0, 50.0) }
    };
    let things: Vec<_> = (0..40).map(thing).collect();
    let ejected = [0.0, 25.0, 50.0, 75.0, 100.0].map(|sensitivity| {
        Trial::sorted(&rig(|rig| rig.sorting.sensitivity = f32::into(sensitivity)), things.clone()).ejected()
    });
    for pair in ejected.windows(2) {
        assert!(pair[0] != pair[1] && pair[0].iter().zip(&pair[1]).all(|(lower, higher)| lower <= higher), "{pair:?}");
    }
}

#[test]
fn a_detector_that_often_doubts_must_be_surer_of_a_clod_but_not_of_a_stone() {
    let last_three = |every_fifth_potato: [f32; 3]| {
        let scores = |index: usize| match index {
            197 => [0.3, 0.7, 0.0],
            198 => [0.3, 0.0, 0.7],
            199 => [0.02, 0.9, 0.0],
            _ if index.is_multiple_of(5) => every_fifth_potato,
            _ => [0.9, 0.01, 0.0],
        };
        let things = procession(200, 25.0, |index| index >= 197).into_iter().enumerate();
        let things: Vec<_> =
            things.map(|(index, thing)| Thing { class_scores: scores(index)[..].into(), ..thing }).collect();
        outcomes(things).split_off(197)
    };
    assert_eq!(last_three([0.9, 0.01, 0.0]), [Outcome::Ejected; 3]);
    assert_eq!(last_three([0.7, 0.3, 0.0]), [Outcome::Kept, Outcome::Ejected, Outcome::Ejected]);
}

#[test]
fn the_plain_method_overlooks_nothing_when_looks_are_unevenly_spaced() {
    let mut trial = Trial::new(&rig(|rig| rig.sorting.method = Method::Plain), procession(80, 23.0, |_| true));
    assert_eq!(trial.finish(1200.0).ejected(), [true; 80]);
}

#[test]
fn a_density_for_a_mistyped_class_is_refused_with_the_nearest_name() {
    let refusal = |name: &str| {
        let settings = rig(|rig| rig.crop.density_g_ml = [(name.to_owned(), 1.9)].into());
        Controller::new(&settings, &Class::harvest()).err().map(|problems| problems.to_string())
    };
    assert_eq!(
        refusal("clods").unwrap(),
        "`crop.density_g_ml.clods` names no class of the model; the nearest is `clod`"
    );
    assert!(refusal("Potatoes").unwrap().ends_with("`potato`"));
    assert_eq!(["Clod", "haulm"].map(refusal), [None, None]);
}
