//! An object passing the jets, as sixteen guesses at its true place and tilt.

use std::array::from_fn;
use std::f32::consts::TAU;
use std::sync::LazyLock;

use super::search::Lane;
use super::{Blast, Window};
use crate::control::Settings;

const GUESSES: usize = 16;
/// Radius in standard deviations, and weight, of two rings of guesses. Together they have unit variance.
const RINGS: [(f32, f32); 2] = [(1.13, 0.88), (2.7, 0.12)];

/// One value for each guess. Loops over these compile to vector instructions.
pub type PerGuess = [f32; GUESSES];

struct Guesses {
    later: PerGuess,
    aside: PerGuess,
    /// To which side the long axis leans: a box does not show it.
    lean: PerGuess,
    weight: PerGuess,
}

static GUESSED: LazyLock<Guesses> = LazyLock::new(|| {
    let angle = |guess: usize| TAU * guess as f32 / GUESSES as f32;
    let ring = |guess: usize| RINGS[(guess + 1) % 2];
    Guesses {
        later: from_fn(|guess| ring(guess).0 * angle(guess).cos()),
        aside: from_fn(|guess| ring(guess).0 * angle(guess).sin()),
        lean: from_fn(|guess| if (guess / 2 + guess / 8) % 2 == 0 { 1.0 } else { -1.0 }),
        weight: from_fn(|guess| ring(guess).1 * RINGS.len() as f32 / GUESSES as f32),
    }
});

/// The expected passage of an object. Its size includes the jets' reach.
#[derive(Clone, Copy, Debug)]
pub struct Passage {
    pub centre_ms: f32,
    pub across_mm: f32,
    pub half_length_ms: f32,
    pub half_width_mm: f32,
    pub time_error_ms: f32,
    pub across_error_mm: f32,
    /// The air that ejects it, summed over nozzles.
    pub needs_ms: f32,
}

impl Passage {
    pub fn may_meet(&self, other: &Self, deviations: f32) -> bool {
        let span_ms = |passage: &Self| passage.half_length_ms + deviations * passage.time_error_ms;
        let span_mm = |passage: &Self| passage.half_width_mm + deviations * passage.across_error_mm;
        (self.centre_ms - other.centre_ms).abs() < span_ms(self) + span_ms(other)
            && (self.across_mm - other.across_mm).abs() < span_mm(self) + span_mm(other)
    }

    /// When the ellipse is over a nozzle. `tilt` is the correlation between its two directions.
    fn chord(&self, nozzle_mm: f32, tilt: f32) -> Chord {
        let (guessed, mut chord) = (&*GUESSED, Chord::default());
        for guess in 0..GUESSES {
            let offset =
                (nozzle_mm - self.across_mm - guessed.aside[guess] * self.across_error_mm) / self.half_width_mm;
            let half_ms = self.half_length_ms * ((1.0 - tilt * tilt) * (1.0 - offset * offset)).max(0.0).sqrt();
            let middle_ms = self.centre_ms
                + guessed.later[guess] * self.time_error_ms
                + guessed.lean[guess] * tilt * offset * self.half_length_ms;
            (chord.enters_ms[guess], chord.leaves_ms[guess]) = (middle_ms - half_ms, middle_ms + half_ms);
        }
        chord
    }
}

#[derive(Clone, Copy, Default)]
struct Chord {
    enters_ms: PerGuess,
    leaves_ms: PerGuess,
}

impl Chord {
    #[inline]
    fn hit_ms(&self, guess: usize, window: Window) -> f32 {
        // Unlike `f32::min`, a plain comparison is one vector instruction.
        let least = |a: f32, b: f32| if a < b { a } else { b };
        let most = |a: f32, b: f32| if a > b { a } else { b };
        most(least(self.leaves_ms[guess], window.end_ms) - most(self.enters_ms[guess], window.start_ms), 0.0)
    }
}

pub struct Body {
    /// For each lane; `None` where no guess lies over it.
    chords: Vec<Option<Chord>>,
    per_ms: f32,
    /// The air that hits it, as a share of what ejects it.
    pub push: PerGuess,
}

impl Body {
    /// Starts with the push of the air that is already `ordered`.
    pub fn new(passage: &Passage, lanes: &[Lane], ordered: &[Blast], settings: &Settings) -> Self {
        let stretch = settings.crop.elongation.powi(2);
        let chord_at = |nozzle_mm: f32| {
            let reach_mm = passage.half_width_mm + RINGS[1].0 * passage.across_error_mm;
            let tilt = (stretch - 1.0) / (stretch + 1.0);
            ((nozzle_mm - passage.across_mm).abs() < reach_mm).then(|| passage.chord(nozzle_mm, tilt))
        };
        let (per_ms, mut push) = (1.0 / passage.needs_ms, PerGuess::default());
        for blast in ordered {
            if let Some(chord) = chord_at(settings.ejector.across_mm(blast.nozzle)) {
                push = from_fn(|guess| push[guess] + per_ms * chord.hit_ms(guess, blast.window));
            }
        }
        Self { chords: lanes.iter().map(|lane| chord_at(lane.across_mm)).collect(), per_ms, push }
    }

    /// The push if a lane's window were changed; `None` if that lane cannot touch it.
    #[inline]
    pub fn push_after(&self, lane: usize, old: Window, new: Window) -> Option<PerGuess> {
        let chord = self.chords[lane].as_ref()?;
        Some(from_fn(|guess| self.push[guess] + self.per_ms * (chord.hit_ms(guess, new) - chord.hit_ms(guess, old))))
    }
}

/// The mean over the guesses of some function of the push.
#[inline]
pub fn expected(push: &PerGuess, of: impl Fn(f32) -> f32) -> f32 {
    let weight = &GUESSED.weight;
    let terms: PerGuess = from_fn(|guess| weight[guess] * of(push[guess]));
    let quarters: [f32; 4] = from_fn(|lane| (terms[lane] + terms[lane + 4]) + (terms[lane + 8] + terms[lane + 12]));
    quarters.iter().sum()
}

/// The chance that a push ejects. Force, density and volume are each uncertain, so the step at 1 is soft: it is that
/// of an error of about 30% in their product.
#[inline]
pub fn ejects(push: f32) -> f32 {
    let cube = push * push * push;
    1.0 - 1.0 / (1.0 + cube * cube)
}

pub fn ejects_slope(push: f32) -> f32 {
    6.0 * push.powi(5) / (1.0 + push.powi(6)).powi(2)
}
