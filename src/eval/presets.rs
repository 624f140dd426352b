//! Loss and removal along the sensitivity dial, and the three presets that follow from them.

use std::cmp::Reverse;
use std::fmt;

use rayon::prelude::*;
use serde::Serialize;

use super::limits::{Bar, best_by};
use super::text_table::TextTable;
use super::{Findings, Limits, Scored, Shortfall, Tally};
use crate::control::{OneLook, Settings};
use crate::domain::{Presets, Tuning};
use crate::vision::Thresholds;

const STEP: u8 = 5;
/// Where tuned thresholds apply just as they were searched.
const MIDDLE: u8 = 50;
/// Where the figures cannot tell levels apart, a preset lies this far from `balanced`.
const USUAL_GAP: u8 = 25;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Level {
    pub sensitivity: u8,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Serialize)]
pub struct Dial {
    pub presets: Presets,
    pub levels: Vec<Level>,
}

impl Dial {
    pub fn sensitivities() -> Vec<u8> {
        (0..=100).step_by(STEP.into()).collect()
    }

    /// Takes each picture as one look. The thresholds were chosen for the middle of the dial, so that is `balanced`.
    pub(super) fn of_pictures(findings: &Findings, thresholds: Thresholds, bar: Bar) -> Self {
        let classes = &findings.classes;
        let tuning = Tuning { impurity_conf: Some(thresholds.impurity_conf), ..Tuning::default() };
        let judge = OneLook::new(&Settings { tuning, ..Settings::default() }, classes);
        // A box that is too weak for its class speaks for keeping, but a high sensitivity may overrule it.
        let sift = |scored: &Scored| thresholds.sift(scored.candidates.clone(), classes);
        let found: Vec<_> = findings.pictures.par_iter().map(sift).collect();
        let level = |sensitivity: u8| {
            let tallies = findings.pictures.iter().zip(&found).map(|(scored, found)| {
                let condemned = found.iter().filter(|found| judge.condemns(found, sensitivity.into()));
                Tally::of_boxes(condemned.map(|found| scored.visible(found.bounds)), &scored.objects, classes)
            });
            Level { sensitivity, tally: tallies.fold(Tally::default(), Tally::plus) }
        };
        Self::around(MIDDLE, Self::sensitivities().into_par_iter().map(level).collect(), bar)
    }

    /// From the objects of recordings, at each of [`Self::sensitivities`]. `balanced` has the best F1 within the limits.
    pub fn of_objects(levels: Vec<Level>, limits: Limits) -> (Self, Option<Shortfall>) {
        let bar = Bar::new(limits, levels[0].tally.potatoes);
        let key = |level: &&Level| {
            // With potatoes alone, the least loss would always be at zero.
            let is_moot = level.tally.impurities == 0 && bar.is_met(level.tally);
            let tally = if is_moot { Tally { lost: 0, ..level.tally } } else { level.tally };
            (bar.merit(tally), Reverse(level.sensitivity.abs_diff(MIDDLE)))
        };
        let best = *best_by(levels.iter(), key).unwrap_or(&levels[0]);
        (Self::around(best.sensitivity, levels, bar), bar.shortfall(best.tally))
    }

    /// As far as the limits allow, `gentle` halves the loss and `thorough` removes the most.
    fn around(balanced: u8, levels: Vec<Level>, bar: Bar) -> Self {
        let pick = |side: std::ops::RangeInclusive<u8>, usual: u8, gain: &dyn Fn(Tally) -> i64| {
            let allowed = levels.iter().filter(|level| side.contains(&level.sensitivity) && bar.is_met(level.tally));
            let best = best_by(allowed, |level| (gain(level.tally), Reverse(level.sensitivity.abs_diff(usual))));
            f32::from(best.map_or(balanced, |level| level.sensitivity))
        };
        let half = levels.iter().find(|level| level.sensitivity == balanced).map_or(0, |level| level.tally.lost / 2);
        let presets = Presets {
            gentle: pick(0..=balanced, balanced.saturating_sub(USUAL_GAP), &|tally| -(tally.lost.max(half) as i64)),
            balanced: balanced.into(),
            thorough: pick(balanced..=100, balanced + USUAL_GAP, &|tally| tally.removed as i64),
        };
        Self { presets, levels }
    }

    pub fn at(&self, sensitivity: f32) -> Tally {
        let level = self.levels.iter().find(|level| f32::from(level.sensitivity) == sensitivity);
        level.map(|level| level.tally).unwrap_or_default()
    }

    pub(super) fn named(&self) -> [(&'static str, f32); 3] {
        let Presets { gentle, balanced, thorough } = self.presets;
        [("gentle", gentle), ("balanced", balanced), ("thorough", thorough)]
    }

    pub(super) fn table(&self) -> TextTable {
        let mut table = TextTable::new(["Preset", "Sensitivity", "Potatoes lost", "Impurities removed"]);
        for (name, sensitivity) in self.named() {
            let tally = self.at(sensitivity);
            table.row([name.into(), sensitivity.to_string(), tally.pmr().to_string(), tally.idr().to_string()]);
        }
        table
    }
}

impl fmt::Display for Dial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.table().fmt(f)
    }
}
