//! Places where two dark and two light sectors meet. The grid library has such a finder, at ten times the cost.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI};
use std::sync::LazyLock;

use calib_targets::ChessCorner;
use calib_targets::core::AxisEstimate;
use image::GrayImage;
use nalgebra::{Point2, Vector2, Vector3};

const RADIUS: usize = 4;
/// Half of a ring. The other half lies opposite.
const HALF_RING: [[isize; 2]; 4] = [[4, 0], [3, 3], [0, 4], [-3, 3]];
const LEAST_STRENGTH: i16 = 34;
const MOST_SADDLES: usize = 1000;
/// The share of the ring's variance that two waves of light and dark must explain.
const LEAST_EXPLAINED: f32 = 0.6;

static DIRECTIONS: LazyLock<[Vector2<f32>; 8]> =
    LazyLock::new(|| std::array::from_fn(|step| step as f32 * PI / 8.0).map(|at| Vector2::new(at.cos(), at.sin())));

/// The grey at a place, where the first pixel's centre is at 0.5. Outside the picture, it is that of the edge.
#[inline(always)]
pub fn grey_at(picture: &GrayImage, at: Vector2<f32>) -> f32 {
    let split = |at: f32, side: u32| {
        let whole = ((at - 0.5) as i32).max(0).min(side as i32 - 2);
        (whole as usize, (at - 0.5 - whole as f32).clamp(0.0, 1.0))
    };
    let ((x, right), (y, down), width) = (split(at.x, picture.width()), split(at.y, picture.height()), picture.width());
    let row = |y: usize| {
        let pair = &picture.as_raw()[y * width as usize + x..][..2];
        f32::from(pair[0]) + right * (f32::from(pair[1]) - f32::from(pair[0]))
    };
    row(y) * (1.0 - down) + row(y + 1) * down
}

/// Those with at least this share of the strongest one's strength.
pub fn saddles(picture: &GrayImage, least_share: f32) -> Vec<ChessCorner> {
    let (strengths, width) = (strengths(picture), picture.width() as usize);
    let least = LEAST_STRENGTH.max((f32::from(strengths.iter().copied().fold(0, i16::max)) * least_share) as i16);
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
    let opposite = |[x, y]: [isize; 2]| (shifted(y * width as isize + x), shifted(-y * width as isize - x));
    let ((a, e), (b, f)) = (opposite(HALF_RING[0]), opposite(HALF_RING[1]));
    let ((c, g), (d, h)) = (opposite(HALF_RING[2]), opposite(HALF_RING[3]));
    let (centre, inner) = (shifted(0), &mut strengths[margin..][..count]);
    // Stated here, so that the loop needs no bounds checks.
    assert!(a.len() == count && b.len() == count && c.len() == count && d.len() == count && centre.len() == count);
    assert!(e.len() == count && f.len() == count && g.len() == count && h.len() == count);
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

/// The two edges, with a dark sector from the first to the second. They are taken to lie square about that sector's
/// middle, because a camera's tone curve makes dark sectors look narrower. `None` where the sectors are unclear.
fn axes(picture: &GrayImage, at: Vector2<f32>) -> Option<[AxisEstimate; 2]> {
    let (mut wave, mut sum, mut squares) = (Vector2::zeros(), 0.0, 0.0);
    for direction in &*DIRECTIONS {
        let greys = [1.0, -1.0].map(|side| grey_at(picture, at + direction * side * RADIUS as f32));
        let doubled = Vector2::new(direction.x.powi(2) - direction.y.powi(2), 2.0 * direction.x * direction.y);
        wave += doubled * (greys[0] + greys[1]);
        (sum, squares) = (sum + greys[0] + greys[1], squares + greys[0].powi(2) + greys[1].powi(2));
    }
    let count = 2.0 * DIRECTIONS.len() as f32;
    let explained = 2.0 * wave.norm_squared() / (count * squares - sum * sum);
    let first = (wave.y.atan2(wave.x) / 2.0 + FRAC_PI_4).rem_euclid(PI);
    (explained > LEAST_EXPLAINED).then(|| [first, first + FRAC_PI_2].map(AxisEstimate::from_angle))
}
