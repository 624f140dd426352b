//! COCO's twelve figures of average precision and recall.

use std::fmt;
use std::ops::RangeInclusive;

use rayon::prelude::*;
use serde::Serialize;

use crate::domain::{Detection, Label};

/// For each picture and class.
pub const MAX_DETECTIONS: usize = 100;
const OVERLAPS: usize = 10;

/// One picture's truth and findings.
pub struct Scored {
    pub labels: Vec<Label>,
    pub detections: Vec<Detection>,
}

/// A figure is -1 where no label falls in its range of sizes. Difficult objects count neither way.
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

impl Ranking {
    fn new(pictures: &[Scored], class: usize, areas: &RangeInclusive<f32>) -> Self {
        let mut ranking = Self { outcomes: Vec::new(), objects: 0 };
        for Scored { labels, detections } in pictures {
            let counts = |label: &Label| !label.difficult && areas.contains(&label.bounds.area());
            let labels: Vec<_> = labels.iter().filter(|label| label.class_id == class).collect();
            ranking.objects += labels.iter().filter(|label| counts(label)).count();
            let mut found: Vec<_> = detections.iter().filter(|found| found.class_id == class).collect();
            found.sort_by(|a, b| b.score.total_cmp(&a.score));
            let mut taken = vec![[false; OVERLAPS]; labels.len()];
            for (rank, found) in found.into_iter().take(MAX_DETECTIONS).enumerate() {
                let near =
                    labels.iter().enumerate().map(|(n, label)| (counts(label), label.bounds.iou(found.bounds), n));
                let mut near: Vec<_> = near.filter(|&(_, iou, _)| iou >= 0.5).collect();
                // An object that counts is preferred to one that does not, and then the closer.
                near.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
                let hits = std::array::from_fn(|overlap| {
                    let least = (10 + overlap) as f32 / 20.0;
                    match near.iter().rfind(|&&(_, iou, n)| iou >= least && !taken[n][overlap]) {
                        Some(&(counts, _, n)) => {
                            taken[n][overlap] = true;
                            counts.then_some(true)
                        }
                        None => areas.contains(&found.bounds.area()).then_some(false),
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
    use crate::domain::PixelBox;

    #[test]
    fn a_ranking_worked_by_hand_gives_its_figures() {
        let bounds = |x: f32, height: f32| PixelBox::new(x, 0.0, x + 10.0, height);
        let label = |x, difficult| Label { bounds: bounds(x, 10.0), class_id: 0, difficult };
        let found = |x, height, score| Detection {
            bounds: bounds(x, height),
            class_id: 0,
            score,
            class_scores: Default::default(),
        };
        // A hit, a difficult object, a repeat, and a hit that overlaps by 0.62.
        let detections =
            vec![found(0.0, 10.0, 0.9), found(40.0, 10.0, 0.8), found(0.0, 10.0, 0.7), found(20.0, 6.2, 0.6)];
        let labels = vec![label(0.0, false), label(20.0, false), label(40.0, true)];
        let metrics = CocoMetrics::of(&[Scored { labels, detections }], 2);
        let (both, first) = ((51.0 + 50.0 * 2.0 / 3.0) / 101.0, 51.0 / 101.0);
        let wanted = [both, first, 0.3 * both + 0.7 * first, 0.5, 0.65, -1.0];
        let got = [metrics.ap50, metrics.ap75, metrics.ap, metrics.ar1, metrics.ar100, metrics.ap_large];
        assert!(got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-12), "{got:?} for {wanted:?}");
    }
}
