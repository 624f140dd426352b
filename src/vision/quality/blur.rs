//! The width of a picture's sharpest edges: an edge's whole step over its steepest slope.
//!
//! That ratio depends on neither the light nor on how much crop there is.

use super::{CELL, Cell, Grey, nth_smallest};

/// An edge's step is taken over this many pixels to each side.
const REACH: usize = 8;
/// Below this many levels, noise makes the steepest slope.
const LEAST_STEP: u8 = 24;
const LEAST_EDGES: usize = 12;
/// Shadows and rounded bodies have wide edges in the sharpest picture, so only the narrowest count.
const SHARPEST_SHARE: f32 = 0.15;

/// The worse of the two axes, as motion blurs only one.
pub fn edge_width_px(grey: &Grey, cells: &[Cell]) -> Option<f32> {
    let [across, down] = [1, grey.width].map(|stride| {
        let centres = cells.iter().map(|cell| cell.offset + CELL / 2 * (grey.width + 1));
        let is_inside = |centre: &usize| stride > 1 || (REACH..grey.width - REACH).contains(&(centre % grey.width));
        let mut widths: Vec<_> =
            centres.filter(is_inside).filter_map(|centre| width_at(grey, centre, stride)).collect();
        let sharpest = (widths.len() as f32 * SHARPEST_SHARE) as usize;
        nth_smallest(&mut widths, sharpest).filter(|_| widths.len() >= LEAST_EDGES)
    });
    let width_px = across.into_iter().chain(down).reduce(f32::max)?;
    // A perfect edge measures two pixels, which is no fault of a coarse camera's lens.
    Some((width_px.powi(2) - 4.0).max(0.0).sqrt())
}

fn width_at(grey: &Grey, centre: usize, stride: usize) -> Option<f32> {
    let span = grey.levels.get(centre.checked_sub(REACH * stride)?..=centre + REACH * stride)?;
    let line: [u8; 2 * REACH + 1] = std::array::from_fn(|index| span[index * stride]);
    let step = line.iter().max()? - line.iter().min()?;
    let rise_over_two = line.windows(3).map(|levels| levels[0].abs_diff(levels[2])).max()?;
    (step >= LEAST_STEP).then(|| 2.0 * f32::from(step) / f32::from(rise_over_two.max(1)))
}
