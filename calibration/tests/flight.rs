//! The search for the flight time, against a stone that follows simpler rules than it assumes.

use potato_sorter_calibration::fit::{FlightSearch, Passage, PoorFit};

/// A stone over two nozzles, which needs 14 ms of air where the settings say 10.
fn search(flight_ms: f64, answer: impl Fn(usize, bool) -> bool) -> Result<(f64, usize), PoorFit> {
    let passage = Passage { chords_mm: vec![40.0, 28.0], belt_mm_s: 1000.0, needs_ms: 10.0 };
    let mut search = FlightSearch::new(60.0);
    while !search.is_done()? {
        let (air, stone) = (search.next_air(&passage, 148.0), search.results.len());
        let arrives_ms = flight_ms + (stone as f64 * 2.4).sin();
        let push = |chord_mm: &f64| {
            let half_ms = 500.0 * chord_mm / 1000f64.hypot(9.81 * flight_ms);
            (air.end_ms.min(arrives_ms + half_ms) - air.start_ms.max(arrives_ms - half_ms)).max(0.0)
        };
        search.note(passage.clone(), air, answer(stone, passage.chords_mm.iter().map(push).sum::<f64>() > 14.0));
    }
    Ok((search.estimate_ms().0, search.results.len()))
}

#[test]
fn the_flight_time_is_found_whichever_one_answer_is_wrong() {
    for flight_ms in [25.0, 71.5, 190.0] {
        for wrong in (0..12).chain([usize::MAX]) {
            let (found_ms, stones) = search(flight_ms, |stone, is_hit| is_hit != (stone == wrong)).unwrap();
            assert!((found_ms - flight_ms).abs() < 2.5 && stones <= 30, "{found_ms} from {stones}, wrong {wrong}");
        }
    }
}

#[test]
fn answers_that_say_nothing_are_refused() {
    assert!(search(60.0, |_, _| false).unwrap_err().0.contains("0 of 10 stones were hit; check the air"));
    assert!(search(60.0, |_, _| true).unwrap_err().0.contains("10 of 10 stones"));
}

#[test]
fn guessed_answers_are_mostly_refused() {
    let coin =
        |seed: usize, stone: usize| (((seed * 100 + stone) as f64 * 12.9898).sin() * 43758.5).fract().abs() < 0.5;
    let refused = (0..20).filter(|&seed| search(60.0, |stone, _| coin(seed, stone)).is_err()).count();
    assert!(refused >= 17, "{refused}");
}
