//! SimOTA: which cells should predict which object, judged by what they predict now.

use crate::domain::{Label, PixelBox};
use crate::net::{Cell, FIRST_CLASS, OBJECTNESS};
use crate::vision::{decode_box, sigmoid};

/// A cell may take an object whose centre lies within this many strides of its own, on both axes.
const RADIUS: f32 = 1.5;
/// An object gets as many cells as its best overlaps, this many of them, add up to.
const TOP_K: usize = 10;
const IOU_WEIGHT: f32 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    pub cell: usize,
    pub label: Label,
    pub iou: f32,
}

struct Candidate {
    cell: usize,
    bounds: PixelBox,
    /// The class cost if every class were absent.
    absent_cost: f32,
}

/// `predictions` hold one picture's raw numbers, cell by cell.
pub fn assign(cells: &[Cell], predictions: &[f32], labels: &[Label]) -> Vec<Match> {
    let width = predictions.len() / cells.len();
    let raw = |cell: usize| &predictions[cell * width..][..width];
    let belief =
        |cell: usize, class: usize| (sigmoid(raw(cell)[OBJECTNESS]) * sigmoid(raw(cell)[FIRST_CLASS + class])).sqrt();
    let surprise = |probability: f32| -probability.ln().max(-100.0);
    let windows: Vec<Vec<usize>> = labels.iter().map(|label| window(cells, label.bounds)).collect();
    let mut near: Vec<usize> = windows.concat();
    near.sort_unstable();
    near.dedup();
    let candidate = |&cell: &usize| Candidate {
        cell,
        bounds: decode_box(cells[cell], raw(cell)),
        absent_cost: (0..width - FIRST_CLASS).map(|class| surprise(1.0 - belief(cell, class))).sum(),
    };
    let candidates: Vec<_> = near.iter().map(candidate).collect();
    // For each candidate: how many objects chose it, the last that did, and the cheapest that could have.
    let mut claims = vec![(0, 0, (f32::INFINITY, 0)); candidates.len()];
    let mut overlaps = Vec::new();
    for (object, (label, window)) in labels.iter().zip(&windows).enumerate() {
        overlaps.clear();
        overlaps.extend(candidates.iter().map(|c| c.bounds.iou(label.bounds)).filter(|&iou| iou > 0.0));
        if overlaps.len() > TOP_K {
            overlaps.select_nth_unstable_by(TOP_K, |a, b| b.total_cmp(a));
        }
        let wanted = (overlaps.iter().take(TOP_K).sum::<f32>() as usize).max(1);
        let cost = |&cell: &usize| {
            let slot = near.partition_point(|&other| other < cell);
            let (candidate, belief) = (&candidates[slot], belief(cell, label.class_id));
            let class_cost = candidate.absent_cost - surprise(1.0 - belief) + surprise(belief);
            (class_cost - IOU_WEIGHT * (candidate.bounds.iou(label.bounds) + 1e-8).ln(), slot)
        };
        let mut costs: Vec<_> = window.iter().map(cost).collect();
        costs.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (rank, (cost, slot)) in costs.into_iter().enumerate() {
            let (count, chooser, cheapest) = &mut claims[slot];
            if rank < wanted {
                (*count, *chooser) = (*count + 1, object);
            }
            if cost < cheapest.0 {
                *cheapest = (cost, object);
            }
        }
    }
    let settle = |(candidate, (count, chooser, (_, cheapest))): (&Candidate, (usize, usize, (f32, usize)))| {
        let label = labels[if count > 1 { cheapest } else { chooser }];
        (count > 0).then(|| Match { cell: candidate.cell, label, iou: candidate.bounds.iou(label.bounds) })
    };
    candidates.iter().zip(claims).filter_map(settle).collect()
}

/// The cells near a box's centre. Levels, and the rows in each, are in order, so they are found by bisection.
fn window(cells: &[Cell], bounds: PixelBox) -> Vec<usize> {
    let (x, y) = bounds.centre();
    let offset = |place: f32, stride: f32, centre: f32| place + 0.5 - centre / stride;
    let (mut near, mut start) = (Vec::new(), 0);
    while let Some(&Cell { stride, .. }) = cells.get(start) {
        let level = &cells[start..start + cells[start..].partition_point(|cell| cell.stride == stride)];
        let first = level.partition_point(|cell| offset(cell.row, stride, y) <= -RADIUS);
        let last = level.partition_point(|cell| offset(cell.row, stride, y) < RADIUS);
        near.extend((first..last).filter(|&n| offset(level[n].column, stride, x).abs() < RADIUS).map(|n| start + n));
        start += level.len();
    }
    near
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Size;
    use crate::net::Arch;

    fn label(x: f32, class_id: usize) -> Label {
        Label { bounds: PixelBox::around(x, 30.0, 16.0, 16.0), class_id, difficult: false }
    }

    /// Every cell predicts a speck, but for those given, which predict a box and lean to a class.
    fn assigned(labels: &[Label], sure: &[(usize, Label)]) -> Vec<(usize, usize)> {
        let cells = Arch::YoloxNano.graph(2).cells(Size::new(64, 64));
        let mut predictions = [0.0, 0.0, -6.0, -6.0, -4.0, -4.0, -4.0].repeat(cells.len());
        for &(n, Label { bounds, class_id, .. }) in sure {
            let (Cell { column, row, stride }, (x, y)) = (cells[n], bounds.centre());
            let side = (bounds.width() / stride).ln();
            predictions[7 * n..][..5].copy_from_slice(&[x / stride - column, y / stride - row, side, side, 2.0]);
            predictions[7 * n + FIRST_CLASS + class_id] = 2.0;
        }
        assign(&cells, &predictions, labels).iter().map(|found| (found.cell, found.label.class_id)).collect()
    }

    #[test]
    fn an_object_gets_as_many_cells_as_its_overlaps_add_up_to_and_only_near_its_centre() {
        // Three overlaps of 0.88 make two cells. Cell 0 predicts as well, but lies far off.
        let sure = [(0, label(31.0, 0)), (27, label(31.0, 0)), (28, label(31.0, 0)), (35, label(31.0, 1))];
        assert_eq!(assigned(&[label(30.0, 0)], &sure), [(27, 0), (28, 0)]);
        assert_eq!(assigned(&[label(30.0, 0)], &[]).len(), 1);
        assert_eq!(assigned(&[], &sure), []);
    }

    #[test]
    fn a_contested_cell_goes_to_the_object_that_it_fits_best() {
        for labels in [[label(28.0, 0), label(32.0, 1)], [label(32.0, 1), label(28.0, 0)]] {
            assert_eq!(assigned(&labels, &[(27, label(31.0, 1))]), [(27, 1)]);
        }
    }
}
