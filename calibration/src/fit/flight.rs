//! The flight time, from hits and misses on test stones. Times are from the moment that a stone leaves the belt.
//!
//! Air that ends too soon misses, and so does air that starts too late. Where those two edges lie depends on how much
//! air a stone needs, but the flight time lies between them. So a chance is kept for each pair of flight time and
//! need, and each stone gets the air whose result will tell most.

use super::{PoorFit, demand};

const LONGEST_FLIGHT_MS: usize = 300;
/// The need may be from a fifth to five times what the settings say.
const NEEDS: usize = 21;
const NEED_RANGE: f64 = 5.0;
/// The share of answers that are taken to be mistakes.
const SLIPS: f64 = 0.04;
/// What one stone's passage differs by from what its box promises.
const TIME_SCATTER_MS: f64 = 1.0;
const NEED_SCATTER: f64 = 0.08;
const EARLIEST_AIR_MS: f64 = -40.0;
const FEWEST_STONES: usize = 10;
const MOST_STONES: usize = 40;
/// The search ends when the flight time is this surely this near to the estimate.
const NEAR_MS: f64 = 3.0;
const SURE: f64 = 0.95;
/// And when the answers were this many times better foreseen than a coin's. Otherwise any guessing would converge.
const FORESIGHT: f64 = 10.0;
const HOPELESS_FORESIGHT: f64 = 1e-3;
/// The chance of a hit for a stone that checks an edge from its safe side.
const CHECK_CHANCE: f64 = 0.92;
const SAMPLES: usize = 400;

/// One stone at the jets, by its size and the settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Passage {
    /// Its length over each nozzle that blows.
    pub chords_mm: Vec<f64>,
    pub belt_mm_s: f64,
    /// The air that should eject it, summed over nozzles.
    pub needs_ms: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AirWindow {
    pub start_ms: f64,
    pub end_ms: f64,
}

#[derive(Clone, Copy)]
struct Guess {
    flight_ms: f64,
    need_factor: f64,
    chance: f64,
}

pub struct FlightSearch {
    guesses: Vec<Guess>,
    /// How much likelier the answers are as foreseen than as tosses of a coin.
    foresight: f64,
    /// Each stone, its air, and whether it was hit.
    pub results: Vec<(Passage, AirWindow, bool)>,
}

impl Guess {
    fn hit_chance(&self, passage: &Passage, air: AirWindow) -> f64 {
        let fall_mm_s = FlightSearch::fall_speed_mm_s(self.flight_ms);
        let half_ms_per_mm = 500.0 / (passage.belt_mm_s.powi(2) + fall_mm_s.powi(2)).sqrt();
        let overlaps = passage
            .chords_mm
            .iter()
            .map(|chord_mm| chord_mm * half_ms_per_mm)
            .map(|half_ms| air.end_ms.min(self.flight_ms + half_ms) - air.start_ms.max(self.flight_ms - half_ms));
        let (push_ms, nearest_ms) =
            overlaps.fold((0.0, f64::MIN), |(sum, most), overlap| (sum + overlap.max(0.0), most.max(overlap)));
        let needs_ms = self.need_factor * passage.needs_ms;
        let scatter_ms = TIME_SCATTER_MS * passage.chords_mm.len() as f64 + NEED_SCATTER * needs_ms;
        let margin = (push_ms + nearest_ms.min(0.0) - needs_ms) / scatter_ms;
        let clear = if margin.abs() > 10.0 { f64::from(margin > 0.0) } else { 1.0 / (1.0 + (-margin).exp()) };
        SLIPS + (1.0 - 2.0 * SLIPS) * clear
    }
}

impl FlightSearch {
    /// It looks near `expected_ms` first, but finds any flight time up to 300 ms.
    pub fn new(expected_ms: f64) -> Self {
        let guess = |index: usize| {
            let (flight_ms, step) = ((index / NEEDS) as f64, 2.0 * (index % NEEDS) as f64 / (NEEDS - 1) as f64 - 1.0);
            let near = 0.15 + (-((flight_ms - expected_ms) / 50.0).powi(2)).exp();
            Guess { flight_ms, need_factor: NEED_RANGE.powf(step), chance: near * (-2.0 * step * step).exp() }
        };
        let guesses = (0..NEEDS * (LONGEST_FLIGHT_MS + 1)).map(guess).collect();
        let mut search = Self { guesses, foresight: 1.0, results: vec![] };
        search.normalise();
        search
    }

    /// In free fall from a level belt.
    pub fn fall_speed_mm_s(flight_ms: f64) -> f64 {
        9.81 * flight_ms
    }

    /// The air to give the next stone, if it is like `passage`.
    pub fn next_air(&self, passage: &Passage, longest_ms: f64) -> AirWindow {
        let samples = self.samples();
        let moments = |air: AirWindow| {
            let hits = samples.iter().map(|guess| guess.hit_chance(passage, air));
            hits.fold([0.0; 2], |[sum, squares], hit| [sum + hit, squares + hit * hit]).map(|sum| sum / SAMPLES as f64)
        };
        // Once the answer seems sure, it is checked from both sides of both edges in turn.
        let (is_sure, turn, flight_ms) = (self.is_sure(), self.results.len(), self.estimate_ms().0);
        let merit = |air: AirWindow| {
            let [mean, square] = moments(air);
            if !is_sure {
                return (square - mean * mean) / (mean * (1.0 - mean)).sqrt();
            }
            let is_due = (air.end_ms - flight_ms < longest_ms / 2.0) == (turn % 4 < 2);
            f64::from(is_due) - (mean - if turn % 2 == 0 { CHECK_CHANCE } else { 1.0 - CHECK_CHANCE }).abs()
        };
        let ends = (0..LONGEST_FLIGHT_MS + longest_ms as usize + 40).step_by(2).map(|end_ms| end_ms as f64 - 20.0);
        let windows = ends.map(|end_ms| AirWindow { start_ms: (end_ms - longest_ms).max(EARLIEST_AIR_MS), end_ms });
        let best = windows.map(|air| (merit(air), air)).max_by(|a, b| a.0.total_cmp(&b.0));
        best.expect("there are windows to choose from").1
    }

    pub fn note(&mut self, passage: Passage, air: AirWindow, is_hit: bool) {
        for guess in &mut self.guesses {
            let hit = guess.hit_chance(&passage, air);
            guess.chance *= if is_hit { hit } else { 1.0 - hit };
        }
        self.foresight *= 2.0 * self.normalise();
        self.results.push((passage, air, is_hit));
    }

    /// For each whole millisecond from 0, the chance that it is the flight time.
    pub fn chances(&self) -> impl Iterator<Item = f64> {
        self.guesses.chunks(NEEDS).map(|guesses| guesses.iter().map(|guess| guess.chance).sum())
    }

    /// The flight time and its standard deviation, leaving out far guesses that only a run of mistakes would explain.
    pub fn estimate_ms(&self) -> (f64, f64) {
        let chances: Vec<_> = self.chances().collect();
        let peak = (0..chances.len()).max_by(|&a, &b| chances[a].total_cmp(&chances[b])).unwrap_or(0) as f64;
        let near = || self.guesses.iter().filter(|guess| (guess.flight_ms - peak).abs() <= 4.0 * NEAR_MS);
        let total: f64 = near().map(|guess| guess.chance).sum();
        let mean = near().map(|guess| guess.chance * guess.flight_ms).sum::<f64>() / total;
        (mean, (near().map(|guess| guess.chance * (guess.flight_ms - mean).powi(2)).sum::<f64>() / total).sqrt())
    }

    /// How many answers the best guess finds plainly wrong.
    pub fn contradictions(&self) -> usize {
        let best = self.guesses.iter().max_by(|a, b| a.chance.total_cmp(&b.chance));
        let is_odd = |(passage, air, is_hit): &&(Passage, AirWindow, bool)| {
            best.is_some_and(|best| (best.hit_chance(passage, *air) - f64::from(*is_hit)).abs() > 0.85)
        };
        self.results.iter().filter(is_odd).count()
    }

    /// Whether the flight time is known. An error means that more stones will not help.
    pub fn is_done(&self) -> Result<bool, PoorFit> {
        let (stones, hits) = (self.results.len(), self.results.iter().filter(|result| result.2).count());
        if stones < FEWEST_STONES {
            return Ok(false);
        }
        let is_more_than_slips = |count: usize| count > (stones - FEWEST_STONES) / 4;
        demand!(
            is_more_than_slips(hits),
            "{hits} of {stones} stones were hit; check the air pressure, that `belt.end_mm` is right and that nozzle 0 is \
             on the side that was taped, or take a smaller stone"
        );
        demand!(
            is_more_than_slips(stones - hits),
            "{hits} of {stones} stones were hit, whenever the air came; look for a valve that sticks open, and for stones \
             that pass the divider with no air"
        );
        let is_done = self.is_sure() && self.foresight >= FORESIGHT;
        demand!(
            is_done || (stones < MOST_STONES && self.foresight > HOPELESS_FORESIGHT),
            "the results of {stones} stones fit no one flight time; use one rounded stone that does not roll, and keep \
             the belt's speed and the air pressure steady"
        );
        Ok(is_done)
    }

    fn is_sure(&self) -> bool {
        let (flight_ms, _) = self.estimate_ms();
        let near = self.guesses.iter().filter(|guess| (guess.flight_ms - flight_ms).abs() <= NEAR_MS);
        near.map(|guess| guess.chance).sum::<f64>() >= SURE
    }

    /// Guesses at even steps of chance, so that each stands for the same share.
    fn samples(&self) -> Vec<Guess> {
        let (mut samples, mut total) = (Vec::new(), 0.0);
        for guess in &self.guesses {
            total += guess.chance;
            samples.resize((total * SAMPLES as f64).round() as usize, *guess);
        }
        samples
    }

    /// Gives what the chances summed to.
    fn normalise(&mut self) -> f64 {
        let total: f64 = self.guesses.iter().map(|guess| guess.chance).sum();
        self.guesses.iter_mut().for_each(|guess| guess.chance /= total);
        total
    }
}
