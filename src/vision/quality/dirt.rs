//! Finds dirt on the window. Whatever rides the belt passes every cell of its lane, so a cell that stays still while
//! the rest of its lane flickers is covered.

use std::collections::BTreeMap;

use potato_sorter_calibration::BeltPoint;

use super::nth_smallest;

/// Two pictures show different crop in a cell once the belt has moved this far.
const LEAST_STEP_MM: f64 = 30.0;
/// Changes are averaged over about this many pictures, and nothing is said before then.
const MEMORY: u32 = 60;
/// A cell is covered if it changes less than this share of its lane's livelier cells.
const COVERED_SHARE: f32 = 0.25;
/// A lane that changes by fewer levels than this is plain and empty, and tells nothing.
const LEAST_CHANGE: f32 = 2.0;

pub struct Dirt {
    /// Indices of cells.
    lanes: Vec<Vec<usize>>,
    /// The belt's travel and each cell's level, in the last picture that counted.
    last: Option<(f64, Vec<f32>)>,
    changes: Vec<f32>,
    pictures: u32,
}

impl Dirt {
    pub fn new(places: impl ExactSizeIterator<Item = BeltPoint>, lane_mm: f32) -> Self {
        let (changes, mut lanes) = (vec![0.0; places.len()], BTreeMap::<_, Vec<_>>::new());
        for (cell, place) in places.enumerate() {
            lanes.entry((place.across_mm / lane_mm) as u32).or_default().push(cell);
        }
        Self { lanes: lanes.into_values().collect(), last: None, changes, pictures: 0 }
    }

    pub fn learn(&mut self, levels: &[f32], travel_mm: f64) {
        if let Some((last_mm, before)) = &self.last {
            if (travel_mm - last_mm).abs() < LEAST_STEP_MM {
                return;
            }
            self.pictures = MEMORY.min(self.pictures + 1);
            for ((change, now), before) in self.changes.iter_mut().zip(levels).zip(before) {
                *change += ((now - before).abs() - *change) / self.pictures as f32;
            }
        }
        self.last = Some((travel_mm, levels.to_vec()));
    }

    pub fn hidden_pct(&self) -> f32 {
        if self.pictures < MEMORY {
            return 0.0;
        }
        let covered_in = |lane: &Vec<usize>| {
            let mut changes: Vec<_> = lane.iter().map(|&cell| self.changes[cell]).collect();
            let lively = nth_smallest(&mut changes, lane.len() * 9 / 10).filter(|&change| change >= LEAST_CHANGE);
            lively.map_or(0, |lively| changes.iter().filter(|&&change| change < COVERED_SHARE * lively).count())
        };
        100.0 * self.lanes.iter().map(covered_in).sum::<usize>() as f32 / self.changes.len().max(1) as f32
    }
}
