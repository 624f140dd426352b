//! From the network's raw numbers to scored boxes in input pixels.

use anyhow::{Result, ensure};

use crate::domain::{ClassScores, Detection, PixelBox};
use crate::net::{Cell, FIRST_CLASS, OBJECTNESS};

pub(super) const NOT_FINITE: &str =
    "the network's output is not finite, so nothing is known about this picture; the model may be damaged";
/// Far past any picture, and small enough to keep areas finite.
pub(super) const MAX_LOG_SIZE: f32 = 12.0;

pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

pub fn decode_box(cell: Cell, raw: &[f32]) -> PixelBox {
    let side = |log: f32| log.min(MAX_LOG_SIZE).exp() * cell.stride;
    PixelBox::around(
        (raw[0] + cell.column) * cell.stride,
        (raw[1] + cell.row) * cell.stride,
        side(raw[2]),
        side(raw[3]),
    )
}

/// The first of equal scores wins.
pub(super) fn detection(bounds: PixelBox, class_scores: ClassScores) -> Detection {
    let best = |best: (usize, f32), (id, &score): (usize, &f32)| if score > best.1 { (id, score) } else { best };
    let (class_id, score) = class_scores.iter().enumerate().fold((0, 0.0), best);
    Detection { bounds, class_id, score, class_scores }
}

/// The cells whose best score reaches `floor`, in order. `levels` hold `cell_width` numbers for each cell.
pub(super) fn decode<'a>(
    levels: impl IntoIterator<Item = &'a [f32]>,
    mut cells: &[Cell],
    cell_width: usize,
    floor: f32,
) -> Result<Vec<Detection>> {
    // Spares most cells an exponential; the margin leaves rounding to the real test below.
    let least_logit = (floor / (1.0 - floor)).ln().min(10.0) - 0.01;
    let mut found = Vec::new();
    for level in levels {
        ensure!(level.iter().fold(true, |finite, value| finite & value.is_finite()), NOT_FINITE);
        for (raw, &cell) in level.chunks_exact(cell_width).zip(cells).filter(|(raw, _)| raw[OBJECTNESS] >= least_logit)
        {
            let objectness = sigmoid(raw[OBJECTNESS]);
            let scores = raw[FIRST_CLASS..].iter().map(|&logit| objectness * sigmoid(logit)).collect();
            found.extend(Some(detection(decode_box(cell, raw), scores)).filter(|found| found.score >= floor));
        }
        cells = &cells[level.len() / cell_width..];
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CELLS: [Cell; 2] =
        [Cell { column: 0.0, row: 0.0, stride: 8.0 }, Cell { column: 3.0, row: 2.0, stride: 16.0 }];

    #[test]
    fn a_cell_becomes_a_box_about_its_corner_with_every_class_score() {
        let levels = [[0.0, 0.0, 0.0, 0.0, -9.0, 9.0, 9.0], [0.5, -0.5, 2f32.ln(), 0.0, 0.0, 0.0, 30.0]];
        let found = decode(levels.iter().map(|level| &level[..]), &CELLS, 7, 0.3).unwrap();
        assert_eq!(found, [detection(PixelBox::new(40.0, 16.0, 72.0, 32.0), [0.25, 0.5][..].into())]);
        assert_eq!((found[0].class_id, found[0].score), (1, 0.5));
    }

    #[test]
    fn any_number_that_is_not_finite_is_an_error_even_in_an_empty_cell() {
        for (place, bad) in
            (0..14).flat_map(|place| [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(|bad| (place, bad)))
        {
            let mut level = [-9.0; 14];
            level[place] = bad;
            assert_eq!(decode([&level[..]], &CELLS, 7, 0.3).unwrap_err().to_string(), NOT_FINITE);
        }
    }
}
