use rand::{RngExt, SeedableRng};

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
    SimOta::default()
        .assign(&cells, &predictions, labels)
        .iter()
        .map(|found| (found.cell, found.label.class_id))
        .collect()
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

/// The whole table of costs, object by cell, with none of the short cuts.
fn by_definition(rule: SimOta, cells: &[Cell], predictions: &[f32], labels: &[Label]) -> Vec<(usize, Label)> {
    let old = rule.candidates == Candidates::BoxOrWindow;
    let places = |label: &Label, n: usize| {
        let (Cell { column, row, stride }, (x, y)) = (cells[n], label.bounds.centre());
        let (across, down) = (((column + 0.5) * stride - x).abs(), ((row + 0.5) * stride - y).abs());
        let in_box = 2.0 * across < label.bounds.width() && 2.0 * down < label.bounds.height();
        (across.max(down) < rule.radius * stride, in_box)
    };
    let is_candidate = |n: &usize| labels.iter().map(|l| places(l, *n)).any(|(near, in_box)| near || old && in_box);
    let candidates: Vec<_> = (0..cells.len()).filter(is_candidate).collect();
    let iou = |label: &Label, n: usize| decode_box(cells[n], &predictions[7 * n..]).iou(label.bounds);
    let cost = |label: &Label, n: usize| {
        let ((near, in_box), raw) = (places(label, n), &predictions[7 * n..]);
        let surprise = |class: usize| {
            let belief = f64::from(sigmoid(raw[4]) * sigmoid(raw[5 + class])).sqrt();
            -if class == label.class_id { belief } else { 1.0 - belief }.ln()
        };
        let penalty = if near && (in_box || !old) { 0.0 } else { 1e5 };
        surprise(0) + surprise(1) - 3.0 * (f64::from(iou(label, n)) + 1e-8).ln() + penalty
    };
    let chosen = |label: &Label| {
        let (mut by_iou, mut by_cost) = (candidates.clone(), candidates.clone());
        by_iou.sort_by(|&a, &b| iou(label, b).total_cmp(&iou(label, a)));
        by_cost.sort_by(|&a, &b| cost(label, a).total_cmp(&cost(label, b)));
        by_cost.truncate((by_iou.iter().take(rule.top_k).map(|&n| iou(label, n)).sum::<f32>() as usize).max(1));
        by_cost
    };
    let choices: Vec<_> = labels.iter().map(chosen).collect();
    let settle = |&n: &usize| {
        let mut rivals: Vec<_> = labels.iter().zip(&choices).filter(|(_, c)| c.contains(&n)).map(|(l, _)| l).collect();
        if rivals.len() > 1 {
            rivals = labels.iter().collect();
        }
        Some((n, *rivals.into_iter().min_by(|a, b| cost(a, n).total_cmp(&cost(b, n)))?))
    };
    candidates.iter().filter_map(settle).collect()
}

#[test]
fn every_rule_radius_and_top_k_gives_what_the_whole_table_of_costs_does() {
    let (cells, mut rng) =
        (Arch::YoloxNano.graph(2).cells(Size::new(128, 96)), rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let predictions: Vec<f32> = (0..7 * cells.len()).map(|_| rng.random_range(-0.5..1.5)).collect();
    let label = |n: usize| {
        let [x, y, width, height] = [128.0, 96.0, 70.0, 50.0].map(|most| rng.random_range(3.0..most));
        Label { bounds: PixelBox::around(x, y, width, height), class_id: n % 2, difficult: false }
    };
    let (labels, mut outcomes): (Vec<_>, _) = ((0..16).map(label).collect(), Vec::new());
    for candidates in [Candidates::Window, Candidates::BoxOrWindow] {
        for (radius, top_k) in [(0.5, 20), (1.5, 10), (2.5, 10), (3.5, 20)] {
            let rule = SimOta { radius, top_k, candidates };
            let got: Vec<_> = rule.assign(&cells, &predictions, &labels).iter().map(|m| (m.cell, m.label)).collect();
            assert_eq!(got, by_definition(rule, &cells, &predictions, &labels), "{rule:?}");
            assert!(!outcomes.contains(&got), "{rule:?} changes nothing");
            outcomes.push(got);
        }
    }
}
