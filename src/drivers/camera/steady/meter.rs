//! Reads the light on the grey patch, in cells, so that a crumb of soil on it changes nothing.

use std::array;

use super::tone::light_table;
use crate::domain::Picture;
use crate::drivers::camera::Patch;

const CELLS_A_SIDE: u32 = 4;
const CELLS: usize = (CELLS_A_SIDE * CELLS_A_SIDE) as usize;
const FEWEST_ALIKE: usize = 12;
const ALIKE_SHARE: f32 = 0.2;
/// One step of a linear camera. Darker readings are mostly rounding.
pub const FAINTEST_LIGHT: f32 = 1.0 / 255.0;

/// Red, green and blue from 0 to 1, or `None` if the patch does not look even. It must lie inside the picture.
pub fn read_patch(picture: &Picture, patch: Patch, is_linear: bool) -> Option<[f32; 3]> {
    let light = light_table(is_linear);
    let part =
        |start: u32, len: u32, index: u32| start + len * index / CELLS_A_SIDE..start + len * (index + 1) / CELLS_A_SIDE;
    let cells: [[f32; 3]; CELLS] = array::from_fn(|cell| {
        let columns = part(patch.x, patch.width, cell as u32 % CELLS_A_SIDE);
        let rows = part(patch.y, patch.height, cell as u32 / CELLS_A_SIDE);
        let pixels = rows.flat_map(|y| columns.clone().map(move |x| picture[(x, y)].0));
        mean(pixels.map(|pixel| pixel.map(|value| light[usize::from(value)])))
    });
    let median: [f32; 3] =
        array::from_fn(|colour| *cells.map(|cell| cell[colour]).select_nth_unstable_by(CELLS / 2, f32::total_cmp).1);
    let alike = cells.into_iter().filter(|cell| {
        cell.iter().zip(median).all(|(light, median)| (light - median).abs() <= ALIKE_SHARE * median + FAINTEST_LIGHT)
    });
    (alike.clone().count() >= FEWEST_ALIKE).then(|| mean(alike))
}

fn mean(lights: impl Iterator<Item = [f32; 3]>) -> [f32; 3] {
    let (sums, count) =
        lights.fold(([0.0; 3], 0.0), |(sums, count), light| (array::from_fn(|c| sums[c] + light[c]), count + 1.0));
    sums.map(|sum: f32| sum / count)
}
