//! Non-maximum suppression, across classes: one object gets one box, and so one decision.

use crate::domain::Detection;

/// Keeps, best first, each detection that overlaps no better one by more than `iou_limit`.
///
/// A survivor takes each class's best score from the boxes it replaces. A network in doubt often names one class
/// in one cell and another in the next, each with certainty, so a single cell's scores hide the doubt.
pub fn suppress(mut detections: Vec<Detection>, iou_limit: f32) -> Vec<Detection> {
    detections.sort_by(|a, b| b.score.total_cmp(&a.score));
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
}
