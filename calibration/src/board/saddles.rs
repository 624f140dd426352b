//! Places where two dark and two light sectors meet. The grid library has such a finder, at ten times the cost.

use std::f32::consts::PI;

use calib_targets::ChessCorner;
use calib_targets::core::AxisEstimate;
use image::GrayImage;
use nalgebra::{Point2, Vector2, Vector3};

const RADIUS: usize = 4;
/// Half of a ring. The other half lies opposite.
const HALF_RING: [[isize; 2]; 4] = [[4, 0], [3, 3], [0, 4], [-3, 3]];
const LEAST_STRENGTH: i16 = 34;
/// Of the strongest, which leaves room for uneven light.
const LEAST_SHARE: i16 = 8;
const MOST_SADDLES: usize = 1000;
const DIRECTIONS: usize = 12;

/// The grey at a place, where the first pixel's centre is at 0.5. Outside the picture, it is that of the edge.
pub fn grey_at(picture: &GrayImage, at: Vector2<f32>) -> f32 {
    let split = |at: f32, side: u32| {
        let whole = ((at - 0.5) as u32).min(side - 2);
        (whole as usize, (at - 0.5 - whole as f32).clamp(0.0, 1.0))
    };
    let ((x, right), (y, down), width) = (split(at.x, picture.width()), split(at.y, picture.height()), picture.width());
    let row = |y: usize| {
        let pair = &picture.as_raw()[y * width as usize + x..][..2];
        f32::from(pair[0]) + right * (f32::from(pair[1]) - f32::from(pair[0]))
    };
    row(y) * (1.0 - down) + row(y + 1) * down
}

pub fn saddles(picture: &GrayImage) -> Vec<ChessCorner> {
    let (strengths, width) = (strengths(picture), picture.width() as usize);
    let least = (strengths.iter().copied().fold(0, i16::max) / LEAST_SHARE).max(LEAST_STRENGTH);
    let near = |index: usize| (0..25).map(move |cell| (cell, index + cell / 5 * width + cell % 5 - 2 * width - 2));
    let runs = strengths.chunks(32).enumerate().filter(|(_, run)| run.iter().copied().fold(0, i16::max) >= least);
    let mut peaks: Vec<_> = runs
        .flat_map(|(number, run)| 32 * number..32 * number + run.len())
        .filter(|&index| strengths[index] >= least && (RADIUS..width - RADIUS).contains(&(index % width)))
        .filter(|&index| near(index).all(|(_, other)| (strengths[other], other) <= (strengths[index], index)))
        .collect();
    peaks.sort_by_key(|&index| -strengths[index]);
    let saddle = |&index: &usize| {
        let weighted = near(index).map(|(cell, other)| {
            let weight = f32::from((strengths[other] - strengths[index] / 2).max(0));
            Vector2::new(cell % 5, cell / 5).cast::<f32>().add_scalar(-1.5).push(1.0) * weight
        });
        let sum: Vector3<f32> = weighted.sum();
        let at = Vector2::new(index % width, index / width).cast::<f32>() + sum.xy() / sum.z;
        Some(ChessCorner::new(Point2::from(at), axes(picture, at)?, strengths[index].into()))
    };
    peaks.iter().filter_map(saddle).take(MOST_SADDLES).collect()
}

/// Bennett and Lasenby's response on a ring of eight: opposite points agree, those between them differ, and the
/// centre is their mean. Rows run on into one another, so that the loop compiles to vector instructions.
fn strengths(picture: &GrayImage) -> Vec<i16> {
    let (greys, width) = (picture.as_raw(), picture.width() as usize);
    let (mut strengths, margin) = (vec![0; greys.len()], RADIUS * width);
    let count = greys.len() - 2 * margin;
    let shifted = |by: isize| &greys[margin.saturating_add_signed(by)..][..count];
    let [[a, e], [b, f], [c, g], [d, h]] =
        HALF_RING.map(|[x, y]| y * width as isize + x).map(|by| [by, -by].map(shifted));
    let (centre, inner) = (shifted(0), &mut strengths[margin..][..count]);
    for index in 0..count {
        let [a, b, c, d, e, f, g, h] = [a[index], b[index], c[index], d[index], e[index], f[index], g[index], h[index]];
        let sum = |one: u8, other: u8| i16::from(one) + i16::from(other);
        let (ae, bf, cg, dh) = (sum(a, e), sum(b, f), sum(c, g), sum(d, h));
        let edge = sum(a.abs_diff(e), b.abs_diff(f)) + sum(c.abs_diff(g), d.abs_diff(h));
        let stripe = (ae + bf + cg + dh - 8 * i16::from(centre[index])).abs() / 4;
        inner[index] = (ae - cg).abs() + (bf - dh).abs() - edge - stripe;
    }
    strengths
}

/// The two edges, with a dark sector from the first to the second. `None` unless there are just two.
fn axes(picture: &GrayImage, at: Vector2<f32>) -> Option<[AxisEstimate; 2]> {
    let step = PI / DIRECTIONS as f32;
    let ring: [f32; DIRECTIONS] = std::array::from_fn(|index| {
        let (sin, cos) = (step * index as f32).sin_cos();
        let offset = Vector2::new(cos, sin) * RADIUS as f32;
        grey_at(picture, at + offset) + grey_at(picture, at - offset)
    });
    let middle = (ring.into_iter().fold(f32::MAX, f32::min) + ring.into_iter().fold(0.0, f32::max)) / 2.0;
    let crossing = |into_dark: bool| {
        let mut angles = (0..DIRECTIONS).filter_map(|index| {
            let (from, to) = (ring[index] - middle, ring[(index + 1) % DIRECTIONS] - middle);
            ((from < 0.0) != into_dark && (to < 0.0) == into_dark).then(|| step * (index as f32 + from / (from - to)))
        });
        angles.next().filter(|_| angles.next().is_none())
    };
    let (first, second) = (crossing(true)?, crossing(false)?);
    Some([first, if second > first { second } else { second + PI }].map(AxisEstimate::from_angle))
}
