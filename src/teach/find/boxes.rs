//! From the starter model's boxes to outlines.

use super::plane::{CELL_PX, Plane, cells_within, centre_px};
use super::{BELT, Blob};
use crate::domain::{Detection, PixelBox, Size};
use crate::teach::outline::Outline;

/// A box whose inside is less likely an object's than this is of the belt.
const FAINT: f32 = 0.3;
const CLEAR: f32 = 0.55;
/// A box this much inside a better one is of the same object.
const MOSTLY: f32 = 0.7;
/// Cells this likely widen an outline, by at most this share of its diameter.
const LIKELY: f32 = 0.7;
const OVERHANG: f32 = 0.08;

/// The middle of each box has the class that is given for it, and all that is outside every box is belt.
pub fn classes_of(
    proposals: &[Detection],
    class_of: impl Fn(PixelBox) -> Option<usize>,
    grid: Size,
) -> Vec<Option<usize>> {
    let mut classes = vec![Some(BELT); grid.area()];
    let edges = proposals.iter().map(|found| (Outline::oval(found.bounds, 0.0, 1.15), None));
    let middles = proposals.iter().map(|found| (Outline::oval(found.bounds, 0.0, 0.75), class_of(found.bounds)));
    for (oval, class) in edges.chain(middles) {
        cells_within(&oval, 0.0, grid).for_each(|cell| classes[cell] = class);
    }
    classes
}

/// The oval that fits each box best, with the likely cells round it. Boxes of the belt are left out.
pub fn outlined(proposals: &[Detection], likelihood: &Plane) -> Vec<Blob> {
    let mut ovals: Vec<(PixelBox, f32, f32)> = Vec::new();
    for &Detection { bounds, .. } in proposals {
        let leans = (-3..=3).map(|step| step as f32 * 0.22);
        let gain = |lean: &f32| {
            cells_within(&Outline::oval(bounds, *lean, 1.0), 0.0, likelihood.size)
                .map(|cell| likelihood.values[cell] - 0.5)
                .sum::<f32>()
        };
        let lean = leans.map(|lean| (lean, gain(&lean))).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |best| best.0);
        let inside = likelihood.mean_within(&Outline::oval(bounds, lean, 0.85));
        let is_new = ovals
            .iter()
            .all(|(better, ..)| better.intersection(bounds).area() < MOSTLY * bounds.area().min(better.area()));
        if inside >= FAINT && is_new {
            ovals.push((bounds, lean, inside));
        }
    }
    let whole: Vec<_> = ovals.iter().map(|&(bounds, lean, _)| Outline::oval(bounds, lean, 1.0)).collect();
    let (smooth, width) = (likelihood.blurred(1), likelihood.size.width);
    let blob = |(own, &(bounds, lean, inside)): (&Outline, &(PixelBox, f32, f32))| {
        let near: Vec<_> = whole.iter().filter(|other| other.gap_to(own) < own.diameter() / 2.0).collect();
        let is_own = |point: &[f32; 2]| near.iter().all(|other| other.distance_to(*point) >= own.distance_to(*point));
        let cells = cells_within(own, OVERHANG * own.diameter(), likelihood.size)
            .filter(|&cell| smooth.values[cell].min(likelihood.values[cell]) > LIKELY);
        let points = cells.map(|cell| centre_px(cell % width, cell / width)).filter(is_own);
        // Mud hides parts of an object from the classifier, but they are still within its oval.
        let outline = Outline::around(points.map(|point| (point, 0.4 * CELL_PX as f32)))
            .joined(&Outline::oval(bounds, lean, 0.94));
        Blob { outline, is_clear: inside >= CLEAR }
    };
    whole.iter().zip(&ovals).map(blob).collect()
}
