//! Non-maximum suppression, across classes: one object gets one box, and so one decision.

use crate::domain::{Detection, PixelBox};

/// Keeps, best first, each detection that overlaps no better one by more than `iou_limit`.
pub fn suppress(mut detections: Vec<Detection>, iou_limit: f32) -> Vec<Detection> {
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut kept: Vec<PixelBox> = Vec::new();
    detections.retain(|detection| {
        let alone = kept.iter().all(|better| better.iou(detection.bounds) <= iou_limit);
        kept.extend(alone.then_some(detection.bounds));
        alone
    });
    detections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_box_of_any_class_wins_and_a_dropped_box_suppresses_nothing() {
        let at = |x: f32, class_id, score| Detection {
            bounds: PixelBox::new(x, 0.0, x + 10.0, 10.0),
            class_id,
            score,
            class_scores: Default::default(),
        };
        let kept = suppress(vec![at(6.0, 1, 0.7), at(3.0, 1, 0.8), at(0.0, 0, 0.9)], 0.45);
        assert_eq!(kept, [at(0.0, 0, 0.9), at(6.0, 1, 0.7)]);
    }
}
