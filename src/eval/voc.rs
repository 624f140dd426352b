//! VOC2007's eleven-point average precision, as the official YOLOX evaluator works it out.

use super::Scored;
use super::coco::{OVERLAPS, iou, least_overlap};
use crate::domain::PixelBox;

/// The official evaluator runs the network down to this score.
pub(super) const CONFIDENCE: f32 = 0.01;

/// A detection, and the object of its class that it overlaps most.
struct Claim {
    score: f32,
    iou: f64,
    /// Counted through all pictures. `None` for a difficult object or a crowd.
    object: Option<usize>,
}

/// At each overlap from 0.5 to 0.95. `None` for a class with no object that counts.
pub(super) fn average_precisions(pictures: &[Scored], class: usize) -> Option<[f64; OVERLAPS]> {
    let (mut claims, mut objects) = (Vec::new(), 0);
    for scored in pictures {
        let own = scored.objects.iter().filter(|object| object.class_id == class);
        let own: Vec<_> = own
            .map(|object| {
                let counts = !object.difficult && !object.crowd;
                objects += usize::from(counts);
                (object.bounds, counts.then(|| objects - 1))
            })
            .collect();
        let is_run_here = scored.size.is_some();
        for found in scored.ranked.iter().filter(|found| found.class_id == class) {
            if is_run_here && found.score < CONFIDENCE {
                continue;
            }
            let bounds = as_written(found.bounds);
            let overlaps = own.iter().map(|&(other, object)| (iou(bounds, other), object));
            let (iou, object) = overlaps.min_by(|a, b| b.0.total_cmp(&a.0)).unwrap_or((0.0, None));
            claims.push(Claim { score: found.score, iou, object });
        }
    }
    claims.sort_by(|a, b| b.score.total_cmp(&a.score));
    (objects > 0).then(|| std::array::from_fn(|overlap| eleven_points(&claims, objects, least_overlap(overlap))))
}

/// The evaluator rounds corners to a tenth, and reads the far ones as pixels that are inside the box.
fn as_written(bounds: PixelBox) -> PixelBox {
    let [x0, y0, x1, y1] = bounds.corners().map(|edge| ((f64::from(edge) * 10.0).round_ties_even() / 10.0) as f32);
    PixelBox::new(x0, y0, x1 + 1.0, y1 + 1.0)
}

fn eleven_points(claims: &[Claim], objects: usize, least_iou: f64) -> f64 {
    let (mut is_taken, mut hits, mut judged, mut best) = (vec![false; objects], 0.0, 0.0, [0.0f64; 11]);
    for claim in claims {
        match claim.object.filter(|_| claim.iou > least_iou) {
            None if claim.iou > least_iou => continue,
            Some(object) if !is_taken[object] => (is_taken[object], hits) = (true, hits + 1.0),
            _ => {}
        }
        judged += 1.0;
        // As in numpy, three, six and seven tenths come out a hair high.
        let reached = best.iter_mut().zip(0..).take_while(|&(_, step)| hits / objects as f64 >= f64::from(step) * 0.1);
        reached.for_each(|(best, _)| *best = best.max(hits / judged));
    }
    best.iter().sum::<f64>() / 11.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::Object;
    use crate::eval::tests::{found, object, scored};

    #[test]
    fn a_repeat_is_false_a_difficult_object_is_left_out_and_three_tenths_fall_just_short() {
        let mut objects: Vec<_> = (0..10u8).map(|place| object(100.0 * f32::from(place), 0)).collect();
        objects.push(Object { difficult: true, ..object(2000.0, 0) });
        let boxes = [(0.0, 0.9), (2000.0, 0.8), (1.0, 0.7), (100.0, 0.6), (200.0, 0.5)];
        let pictures = [scored(objects, boxes.map(|(x, score)| found(x, 0, score)).into())];
        // Recalls 0 and 0.1 at precision 1, and 0.2 at 3 of 4.
        assert_eq!(average_precisions(&pictures, 0).unwrap()[0], 2.75 / 11.0);
        assert_eq!(average_precisions(&pictures, 1), None);
    }
}
