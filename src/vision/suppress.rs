//! Thresholds, then non-maximum suppression across classes: one object gets one box, and so one decision.
//!
//! `detect`, the live sorter, `eval` and `tune` all come through here.

use std::fmt;

use super::Thresholds;
use crate::domain::{Class, Detection, Role};

impl Thresholds {
    pub fn confidence(self, role: Role) -> f32 {
        match role {
            Role::Keep => self.potato_conf,
            Role::Eject => self.impurity_conf,
        }
    }

    pub fn passes(self, detection: &Detection, classes: &[Class]) -> bool {
        detection.score >= self.confidence(classes[detection.class_id].role)
    }

    /// The candidates that reach their class's confidence and survive suppression, best first.
    pub fn select(self, candidates: &[Detection], classes: &[Class]) -> Vec<Detection> {
        self.sift(candidates.iter().filter(|found| self.passes(found, classes)).cloned().collect(), classes)
    }

    /// The boxes of [`Self::select`], followed by the weak ones that overlap none of them too much.
    pub fn sift(self, mut candidates: Vec<Detection>, classes: &[Class]) -> Vec<Detection> {
        candidates
            .sort_by(|a, b| self.passes(b, classes).cmp(&self.passes(a, classes)).then(b.score.total_cmp(&a.score)));
        suppress_in_order(candidates, self.nms_iou)
    }
}

impl fmt::Display for Thresholds {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { potato_conf, impurity_conf, nms_iou } = self;
        write!(f, "potato confidence {potato_conf:.2}, impurity confidence {impurity_conf:.2}, NMS {nms_iou:.2}")
    }
}

/// Keeps, best first, each detection that overlaps no better one by more than `iou_limit`.
///
/// A survivor takes each class's best score from the boxes it replaces. A network in doubt often names one class
/// in one cell and another in the next, each with certainty, so a single cell's scores hide the doubt.
pub fn suppress(mut detections: Vec<Detection>, iou_limit: f32) -> Vec<Detection> {
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    suppress_in_order(detections, iou_limit)
}

fn suppress_in_order(detections: Vec<Detection>, iou_limit: f32) -> Vec<Detection> {
    let mut kept: Vec<Detection> = Vec::new();
    for detection in detections {
        match kept.iter_mut().find(|better| better.bounds.iou(detection.bounds) > iou_limit) {
            Some(better) => {
                better
                    .class_scores
                    .iter_mut()
                    .zip(detection.class_scores)
                    .for_each(|(own, other)| *own = own.max(other));
            }
            None => kept.push(detection),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::PixelBox;
    use crate::vision::decode::detection;

    #[test]
    fn the_best_box_of_any_class_wins_and_keeps_the_doubt_of_those_it_replaces() {
        let at = |x: f32, scores: [f32; 2]| detection(PixelBox::new(x, 0.0, x + 10.0, 10.0), scores[..].into());
        let kept = suppress(vec![at(6.0, [0.0, 0.7]), at(3.0, [0.1, 0.8]), at(0.0, [0.9, 0.0])], 0.45);
        assert_eq!(kept, [at(0.0, [0.9, 0.8]), at(6.0, [0.0, 0.7])]);
    }

    #[test]
    fn a_potato_box_shields_its_object_only_if_it_reaches_its_confidence() {
        let at = |x: f32, scores: [f32; 3]| detection(PixelBox::new(x, 0.0, x + 10.0, 10.0), scores[..].into());
        let candidates = [at(0.0, [0.6, 0.0, 0.0]), at(1.0, [0.0, 0.5, 0.0]), at(50.0, [0.1, 0.0, 0.0])];
        let named = |found: Vec<Detection>| found.iter().map(|found| found.class_id).collect::<Vec<_>>();
        for (potato_conf, winner) in [(0.6, 0), (0.61, 1)] {
            let thresholds = Thresholds { potato_conf, impurity_conf: 0.5, nms_iou: 0.45 };
            assert_eq!(named(thresholds.select(&candidates, &Class::harvest())), [winner]);
            assert_eq!(named(thresholds.sift(candidates.to_vec(), &Class::harvest())), [winner, 0]);
        }
    }
}
