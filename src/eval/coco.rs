//! COCO's twelve figures of average precision and recall.

use std::fmt;
use std::ops::RangeInclusive;

use rayon::prelude::*;
use serde::Serialize;

use super::{Object, Scored};
use crate::domain::PixelBox;

/// For each picture and class.
pub const MAX_DETECTIONS: usize = 100;
pub(super) const OVERLAPS: usize = 10;

/// A figure is -1 where no label falls in its range of sizes. Crowds and difficult objects count neither way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CocoMetrics {
    pub ap: f64,
    pub ap50: f64,
    pub ap75: f64,
    pub ap_small: f64,
    pub ap_medium: f64,
    pub ap_large: f64,
    pub ar1: f64,
    pub ar10: f64,
    pub ar100: f64,
    pub ar_small: f64,
    pub ar_medium: f64,
    pub ar_large: f64,
}

#[derive(Clone, Copy)]
struct Outcome {
    score: f32,
    /// Its place among its picture's detections.
    rank: usize,
    /// For each least overlap: a hit, a miss, or left out.
    hits: [Option<bool>; OVERLAPS],
}

/// One class's detections in one range of sizes, best first.
struct Ranking {
    outcomes: Vec<Outcome>,
    objects: usize,
}

impl CocoMetrics {
    pub fn of(pictures: &[Scored], classes: usize) -> Self {
        let sizes = [0.0..=f32::MAX, 0.0..=1024.0, 1024.0..=9216.0, 9216.0..=f32::MAX];
        let [all, small, medium, large] = sizes.map(|areas| {
            let rankings = (0..classes).into_par_iter().map(|class| Ranking::new(pictures, class, &areas));
            rankings.filter(|ranking| ranking.objects > 0).collect::<Vec<_>>()
        });
        let ap = |rankings: &[Ranking], overlaps| mean(rankings, overlaps, Ranking::average_precision);
        let ar = |rankings: &[Ranking], most| mean(rankings, 0..=9, |ranking, overlap| ranking.recall(overlap, most));
        Self {
            ap: ap(&all, 0..=9),
            ap50: ap(&all, 0..=0),
            ap75: ap(&all, 5..=5),
            ap_small: ap(&small, 0..=9),
            ap_medium: ap(&medium, 0..=9),
            ap_large: ap(&large, 0..=9),
            ar1: ar(&all, 1),
            ar10: ar(&all, 10),
            ar100: ar(&all, MAX_DETECTIONS),
            ar_small: ar(&small, MAX_DETECTIONS),
            ar_medium: ar(&medium, MAX_DETECTIONS),
            ar_large: ar(&large, MAX_DETECTIONS),
        }
    }
}

impl fmt::Display for CocoMetrics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "AP {:.3}, AP50 {:.3}, AP75 {:.3}, recall {:.3}", self.ap, self.ap50, self.ap75, self.ar100)
    }
}

fn mean(rankings: &[Ranking], overlaps: RangeInclusive<usize>, figure: impl Fn(&Ranking, usize) -> f64) -> f64 {
    let figures: Vec<_> =
        overlaps.flat_map(|n| rankings.iter().map(move |r| (r, n))).map(|(r, n)| figure(r, n)).collect();
    if figures.is_empty() { -1.0 } else { figures.iter().fold(0.0, |sum, figure| sum + figure) / figures.len() as f64 }
}

/// From 0.5 to 0.95, rounded as numpy's `linspace` rounds them: boxes of whole pixels often land just on one.
pub(super) fn least_overlap(step: usize) -> f64 {
    if step == OVERLAPS - 1 { 0.95 } else { 0.5 + step as f64 * ((0.95 - 0.5) / 9.0) }
}

fn area(bounds: PixelBox) -> f64 {
    let [x0, y0, x1, y1] = bounds.corners().map(f64::from);
    (x1 - x0).max(0.0) * (y1 - y0).max(0.0)
}

/// In double precision, as the reference evaluators have it.
pub(super) fn iou(a: PixelBox, b: PixelBox) -> f64 {
    let shared = area(a.intersection(b));
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
}

/// With a crowd, it is the share of the box that lies inside.
fn overlap(bounds: PixelBox, object: &Object) -> f64 {
    match object.crowd {
        true => area(bounds.intersection(object.bounds)) / area(bounds).max(f64::MIN_POSITIVE),
        false => iou(bounds, object.bounds),
    }
}

impl Ranking {
    fn new(pictures: &[Scored], class: usize, areas: &RangeInclusive<f32>) -> Self {
        let mut ranking = Self { outcomes: Vec::new(), objects: 0 };
        for scored in pictures {
            let counts = |object: &Object| !object.difficult && !object.crowd && areas.contains(&object.area_px);
            let objects: Vec<_> = scored.objects.iter().filter(|object| object.class_id == class).collect();
            ranking.objects += objects.iter().filter(|object| counts(object)).count();
            let mut found: Vec<_> = scored.ranked.iter().filter(|found| found.class_id == class).collect();
            found.sort_by(|a, b| b.score.total_cmp(&a.score));
            let mut taken = vec![[false; OVERLAPS]; objects.len()];
            for (rank, found) in found.into_iter().take(MAX_DETECTIONS).enumerate() {
                let bounds = scored.visible(found.bounds);
                let near = objects.iter().enumerate().map(|(n, object)| (counts(object), overlap(bounds, object), n));
                let mut near: Vec<_> = near.filter(|&(_, iou, _)| iou >= 0.5).collect();
                // An object that counts is preferred to one that does not, and then the closer.
                near.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
                let hits = std::array::from_fn(|overlap| {
                    match near.iter().rfind(|&&(_, iou, n)| iou >= least_overlap(overlap) && !taken[n][overlap]) {
                        Some(&(counts, _, n)) => {
                            taken[n][overlap] = !objects[n].crowd;
                            counts.then_some(true)
                        }
                        None => areas.contains(&bounds.area()).then_some(false),
                    }
                });
                ranking.outcomes.push(Outcome { score: found.score, rank, hits });
            }
        }
        ranking.outcomes.sort_by(|a, b| b.score.total_cmp(&a.score));
        ranking
    }

    fn recall(&self, overlap: usize, most: usize) -> f64 {
        let hits = self.outcomes.iter().filter(|outcome| outcome.rank < most && outcome.hits[overlap] == Some(true));
        hits.count() as f64 / self.objects as f64
    }

    /// The best precision at or past each of 101 recalls, averaged.
    fn average_precision(&self, overlap: usize) -> f64 {
        let judged = self.outcomes.iter().filter_map(|outcome| outcome.hits[overlap]).zip(1..);
        let mut precisions: Vec<f64> = judged
            .filter(|(hit, _)| *hit)
            .zip(1..)
            .map(|((_, seen), hits)| f64::from(hits) / f64::from(seen))
            .collect();
        for n in (1..precisions.len()).rev() {
            precisions[n - 1] = precisions[n - 1].max(precisions[n]);
        }
        let recalls: Vec<_> = (1..=precisions.len()).map(|hits| hits as f64 / self.objects as f64).collect();
        let at = |step: u8| precisions.get(recalls.partition_point(|&recall| recall < f64::from(step) * 0.01));
        (0..=100).filter_map(at).sum::<f64>() / 101.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Detection;
    use crate::eval::tests::{found, object, scored};

    #[test]
    fn a_ranking_worked_by_hand_gives_its_figures() {
        // A hit, a difficult object, a repeat, and a hit that overlaps by 0.62.
        let short = Detection { bounds: PixelBox::new(100.0, 0.0, 150.0, 31.0), ..found(100.0, 0, 0.6) };
        let detections = vec![found(0.0, 0, 0.9), found(200.0, 0, 0.8), found(0.0, 0, 0.7), short];
        let objects = vec![object(0.0, 0), object(100.0, 0), Object { difficult: true, ..object(200.0, 0) }];
        let metrics = CocoMetrics::of(&[scored(objects, detections)], 2);
        let (both, first) = ((51.0 + 50.0 * 2.0 / 3.0) / 101.0, 51.0 / 101.0);
        let wanted = [both, first, 0.3 * both + 0.7 * first, 0.5, 0.65, -1.0];
        let got = [metrics.ap50, metrics.ap75, metrics.ap, metrics.ar1, metrics.ar100, metrics.ap_large];
        assert!(got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-12), "{got:?} for {wanted:?}");
    }

    #[test]
    fn a_crowd_excuses_every_box_inside_it_and_the_stated_area_picks_the_size() {
        let crowd = Object { bounds: PixelBox::new(100.0, 0.0, 900.0, 50.0), crowd: true, ..object(100.0, 0) };
        let objects = vec![Object { area_px: 900.0, ..object(0.0, 0) }, crowd];
        let detections = vec![found(200.0, 0, 0.9), found(300.0, 0, 0.8), found(0.0, 0, 0.7)];
        let metrics = CocoMetrics::of(&[scored(objects, detections)], 1);
        assert_eq!((metrics.ap, metrics.ap_small, metrics.ap_medium), (1.0, 1.0, -1.0));
    }
}
