//! The YOLOX loss and its gradient. Few cells are positive, so both are worked out directly, on the host.

use std::iter::Sum;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::assign::Match;
use crate::net::{Cell, FIRST_CLASS, OBJECTNESS};
use crate::vision::decode_box;

const IOU_WEIGHT: f32 = 5.0;

#[derive(Clone, Copy)]
pub struct Weighting {
    pub class: f32,
    pub with_l1: bool,
}

/// Each is divided by the batch's positive cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Losses {
    pub iou: f64,
    pub objectness: f64,
    pub class: f64,
    pub l1: f64,
}

impl Losses {
    pub fn total(self) -> f64 {
        self.iou + self.objectness + self.class + self.l1
    }

    pub(super) fn divided(self, by: f64) -> Self {
        Self { iou: self.iou / by, objectness: self.objectness / by, class: self.class / by, l1: self.l1 / by }
    }
}

impl Sum for Losses {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            iou: a.iou + b.iou,
            objectness: a.objectness + b.objectness,
            class: a.class + b.class,
            l1: a.l1 + b.l1,
        })
    }
}

/// Gives the losses, and the total's gradient for each prediction. `matches` has a list for each picture.
pub fn loss(cells: &[Cell], predictions: &[f32], matches: &[Vec<Match>], weighting: Weighting) -> (Losses, Vec<f32>) {
    let share = (matches.iter().map(Vec::len).sum::<usize>().max(1) as f32).recip();
    let (mut gradient, picture_len) = (vec![0.0; predictions.len()], predictions.len() / matches.len());
    let pictures = predictions.par_chunks(picture_len).zip(gradient.par_chunks_mut(picture_len)).zip(matches);
    let losses: Vec<_> =
        pictures.map(|((raw, slopes), matches)| picture_loss(cells, raw, matches, weighting, share, slopes)).collect();
    (losses.into_iter().sum(), gradient)
}

fn picture_loss(
    cells: &[Cell],
    predictions: &[f32],
    matches: &[Match],
    weighting: Weighting,
    share: f32,
    gradient: &mut [f32],
) -> Losses {
    let width = predictions.len() / cells.len();
    let (mut losses, mut matches) = (Losses::default(), matches.iter().peekable());
    let add = |total: &mut f64, slope: &mut f32, weight: f32, (loss, own_slope): (f32, f32)| {
        *total += f64::from(share * weight * loss);
        *slope += share * weight * own_slope;
    };
    for (n, (raw, slopes)) in predictions.chunks(width).zip(gradient.chunks_mut(width)).enumerate() {
        let matched = matches.next_if(|found| found.cell == n);
        add(
            &mut losses.objectness,
            &mut slopes[OBJECTNESS],
            1.0,
            cross_entropy(raw[OBJECTNESS], f32::from(matched.is_some())),
        );
        let Some(matched) = matched else { continue };
        for (class, (&logit, slope)) in raw[FIRST_CLASS..].iter().zip(&mut slopes[FIRST_CLASS..]).enumerate() {
            let target = if class == matched.label.class_id { matched.iou } else { 0.0 };
            add(&mut losses.class, slope, weighting.class * matched.weight, cross_entropy(logit, target));
        }
        let (loss, box_slopes) = iou_loss(cells[n], raw, matched);
        losses.iou += f64::from(share * matched.weight * loss);
        slopes.iter_mut().zip(box_slopes).for_each(|(slope, own)| *slope = share * matched.weight * own);
        if weighting.with_l1 {
            let (Cell { column, row, stride }, truth) = (cells[n], matched.label.bounds);
            let ((x, y), log) = (truth.centre(), |side: f32| (side / stride + 1e-8).ln());
            let targets = [x / stride - column, y / stride - row, log(truth.width()), log(truth.height())];
            for ((value, target), slope) in raw.iter().zip(targets).zip(slopes) {
                add(&mut losses.l1, slope, matched.weight, ((value - target).abs(), (value - target).signum()));
            }
        }
    }
    losses
}

/// The loss and its slope, in a form that stays finite for any logit.
fn cross_entropy(logit: f32, target: f32) -> (f32, f32) {
    let small = (-logit.abs()).exp();
    let probability = if logit >= 0.0 { 1.0 } else { small } / (1.0 + small);
    (logit.max(0.0) - logit * target + small.ln_1p(), probability - target)
}

/// 5 (1 - IoU²), and its slopes for the raw x, y, width and height.
fn iou_loss(cell: Cell, raw: &[f32], matched: &Match) -> (f32, [f32; 4]) {
    let (own, truth) = (decode_box(cell, raw), matched.label.bounds);
    let shared = own.intersection(truth);
    if shared.area() == 0.0 {
        return (IOU_WEIGHT, [0.0; 4]);
    }
    let union = own.area() + truth.area() - shared.area();
    let iou = shared.area() / union;
    let by_iou = -2.0 * IOU_WEIGHT * iou;
    let (by_shared, by_own) = (by_iou * (1.0 + iou) / union, -by_iou * iou / union);
    // An edge moves the shared area only while it lies inside the truth.
    let axis = |low_inside: bool, high_inside: bool, side: f32, shared_across: f32| {
        let (low, high) = (f32::from(low_inside) * shared_across, f32::from(high_inside) * shared_across);
        (by_shared * (high - low) * cell.stride, by_shared * (high + low) * side / 2.0 + by_own * own.area())
    };
    let (x, width) = axis(own.x0 > truth.x0, own.x1 < truth.x1, own.width(), shared.height());
    let (y, height) = axis(own.y0 > truth.y0, own.y1 < truth.y1, own.height(), shared.width());
    (IOU_WEIGHT * (1.0 - iou * iou), [x, y, width, height])
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::domain::{Label, PixelBox};

    const CELLS: [Cell; 2] = [Cell { column: 0.0, row: 0.0, stride: 8.0 }, Cell { column: 1.0, row: 2.0, stride: 8.0 }];

    fn matches() -> [Vec<Match>; 1] {
        let label = Label { bounds: PixelBox::new(4.0, 12.0, 20.0, 20.0), class_id: 1, difficult: false };
        [vec![Match { cell: 1, label, iou: 0.5, weight: 0.8 }]]
    }

    #[test]
    fn the_terms_have_their_values_even_at_extreme_logits() {
        let predictions = [0.0, 0.0, 0.0, 0.0, 200.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 200.0, -200.0, 0.0];
        let (losses, gradient) = loss(&CELLS, &predictions, &matches(), Weighting { class: 3.0, with_l1: true });
        let wanted = [0.8 * 3.75, 200.0, 0.8 * 3.0 * 2f64.ln(), 0.8 * (0.5 + 2f64.ln())];
        let got = [losses.iou, losses.objectness, losses.class, losses.l1];
        assert!(got.iter().zip(wanted).all(|(got, wanted)| (got - wanted).abs() < 1e-5), "{got:?}");
        assert!(gradient.iter().all(|slope| slope.is_finite()));
    }

    #[test]
    fn the_gradient_matches_finite_differences() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
        for trial in 0..20 {
            let weighting = Weighting { class: 3.0, with_l1: trial % 2 == 0 };
            let predictions: Vec<f32> = (0..14).map(|_| rng.random_range(-1.0..1.0)).collect();
            let (_, gradient) = loss(&CELLS, &predictions, &matches(), weighting);
            for (n, &slope) in gradient.iter().enumerate() {
                let at = |step: f32| {
                    let mut moved = predictions.clone();
                    moved[n] += step;
                    loss(&CELLS, &moved, &matches(), weighting).0.total()
                };
                let measured = (at(5e-4) - at(-5e-4)) / 1e-3;
                assert!(
                    (measured - f64::from(slope)).abs() < 5e-3,
                    "trial {trial}, number {n}: {slope} for {measured}"
                );
            }
        }
    }
}
