//! The map, drawn on a picture of the belt.

use image::Rgb;
use potato_sorter_calibration::fit::Mapping;
use potato_sorter_calibration::{BeltPoint, Pixel};

use crate::domain::Picture;

const GRID_MM: usize = 100;
const GRID: Rgb<u8> = Rgb([240, 228, 66]);
const FIRST_EDGE: Rgb<u8> = Rgb([255, 130, 0]);
const FAR_EDGE: Rgb<u8> = Rgb([86, 180, 233]);
const GOOD: Rgb<u8> = Rgb([0, 220, 150]);
const POOR: Rgb<u8> = Rgb([255, 60, 200]);
/// A corner that misses the fit by more is marked as poor.
const POOR_MM: f64 = 0.5;

/// A grid on the belt, its two edges, an arrow downstream, and a dot for each corner that the fit was made from.
pub fn draw(mut picture: Picture, mapping: &Mapping, belt_width_mm: f32) -> Picture {
    let (map, thin) = (&mapping.map, picture.width().max(picture.height()).div_ceil(1000) as i32);
    let (length_mm, mm_per_px) = (map.view_length_mm(), map.straight().mm_per_px);
    let mut dot = |Pixel { x, y }: Pixel, side: i32, colour| {
        for (dx, dy) in (0..side).flat_map(|dx| (0..side).map(move |dy| (dx - side / 2, dy - side / 2))) {
            // A negative coordinate wraps far outside.
            if let Some(pixel) = picture.get_pixel_mut_checked((x as i32 + dx) as u32, (y as i32 + dy) as u32) {
                *pixel = colour;
            }
        }
    };
    for &(pixel, error_px) in &mapping.corners {
        let is_poor = error_px * f64::from(mm_per_px) > POOR_MM;
        dot(pixel, if is_poor { 4 * thin } else { 2 * thin }, if is_poor { POOR } else { GOOD });
    }
    let mut line = |[along, across]: [f32; 2], [to_along, to_across]: [f32; 2], side, colour| {
        let steps = 2.0 * (to_along - along).hypot(to_across - across) / mm_per_px;
        for share in (0..=steps as usize).map(|step| step as f32 / steps) {
            let [along_mm, across_mm] = [along + share * (to_along - along), across + share * (to_across - across)];
            dot(map.to_pixel(BeltPoint { along_mm, across_mm }), side, colour);
        }
    };
    let (rear_mm, front_mm, middle_mm) = (-0.08 * length_mm, 1.08 * length_mm, belt_width_mm / 2.0);
    for along_mm in (0..front_mm as usize).step_by(GRID_MM) {
        line([along_mm as f32, 0.0], [along_mm as f32, belt_width_mm], thin, GRID);
    }
    for across_mm in (0..belt_width_mm as usize).step_by(GRID_MM) {
        line([rear_mm, across_mm as f32], [front_mm, across_mm as f32], thin, GRID);
    }
    for (across_mm, colour) in [(0.0, FIRST_EDGE), (belt_width_mm, FAR_EDGE)] {
        line([rear_mm, across_mm], [front_mm, across_mm], 3 * thin, colour);
    }
    for (back, aside) in [(0.15, 0.0), (0.04, 0.03), (0.04, -0.03)] {
        let tail = [(0.95 - back) * length_mm, middle_mm + aside * length_mm];
        line(tail, [0.95 * length_mm, middle_mm], 3 * thin, FIRST_EDGE);
    }
    picture
}
