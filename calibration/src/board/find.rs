//! Finds the board, or a part of it, and places each corner to a few hundredths of a pixel.

use std::borrow::Cow;

use calib_targets::chessboard::{ChessboardDetector, ChessboardParams};
use image::GrayImage;
use nalgebra::{Matrix2, Vector2};

use super::saddles::{grey_at, saddles};
use super::{BoardView, Corner, SQUARES};

/// The corner detector looks at a ring of fixed size, so it wants squares of some 10 to 40 pixels.
const SEARCH_SIDE_PX: u32 = 640;
const FEWEST_CORNERS: usize = 20;
/// Of a square. Beyond it, perspective spoils the corner's symmetry.
const WINDOW_SHARE: f32 = 0.35;
const WINDOW_STEPS: i32 = 4;

impl BoardView {
    pub fn find(picture: &GrayImage) -> Option<Self> {
        let usual = (picture.width().max(picture.height()) / SEARCH_SIDE_PX).max(1);
        let mut best: Option<Self> = None;
        // Weak saddles are mostly the belt's texture, but in uneven light some are the board's.
        let attempts = [(usual, 0.35), (usual, 0.12), (usual / 2, 0.25), (usual * 2, 0.25)];
        for (shrink, least_share) in attempts.into_iter().filter(|&(shrink, _)| shrink > 0) {
            let found = find_shrunk(picture, shrink, least_share);
            best = best.into_iter().chain(found).max_by_key(|view| view.corners.len());
            if best.as_ref().is_some_and(|view| view.is_whole) {
                break;
            }
        }
        best
    }
}

fn find_shrunk(picture: &GrayImage, shrink: u32, least_share: f32) -> Option<BoardView> {
    let small = Some(shrunk(picture, shrink)).filter(|small| small.width().min(small.height()) >= 32)?;
    let found = ChessboardDetector::new(ChessboardParams::default()).ok()?.detect(&saddles(&small, least_share))?;
    let radius_px = WINDOW_SHARE * shrink as f32 * found.cell_size?;
    let corners = found.corners.iter().filter_map(|corner| {
        let pixel = symmetry_centre(picture, corner.position.coords * shrink as f32, radius_px)?.cast();
        Some(Corner { squares: Vector2::new(corner.grid.u, corner.grid.v).cast(), pixel })
    });
    let mut corners: Vec<_> = corners.collect();
    let [low, high] = trim(&mut corners)?;
    corners.iter_mut().for_each(|corner| corner.squares -= (low + high) / 2.0);

    let (span, [long, short]) = (high - low, SQUARES.map(|squares| f64::from(squares - 2)));
    if corners.len() < FEWEST_CORNERS || span.min() < 3.0 || span.max() > long || span.min() > short {
        return None;
    }
    let mut view = BoardView { corners, is_whole: span.max() == long && span.min() == short };
    if view.affine(|pixel| pixel).determinant() < 0.0 {
        view.corners.iter_mut().for_each(|corner| corner.squares.y *= -1.0);
    }
    Some(view)
}

/// Drops outer rows that have hardly any corners, as those may lie beside the board. Gives the span of the rest.
fn trim(corners: &mut Vec<Corner>) -> Option<[Vector2<f64>; 2]> {
    loop {
        let low = corners.iter().map(|corner| corner.squares).reduce(|a, b| a.inf(&b))?;
        let high = corners.iter().map(|corner| corner.squares).reduce(|a, b| a.sup(&b))?;
        let is_thin = |&(axis, end): &(usize, f64)| corners.iter().filter(|at| at.squares[axis] == end).count() <= 2;
        let Some((axis, end)) = [(0, low.x), (0, high.x), (1, low.y), (1, high.y)].into_iter().find(is_thin) else {
            return Some([low, high]);
        };
        corners.retain(|corner| corner.squares[axis] != end);
    }
}

fn shrunk(picture: &GrayImage, shrink: u32) -> Cow<'_, GrayImage> {
    if shrink == 1 {
        return Cow::Borrowed(picture);
    }
    let (width, shrink) = (picture.width() as usize, shrink as usize);
    let (mut small, mut columns) = (Vec::new(), vec![0u32; width]);
    for rows in picture.chunks_exact(shrink * width) {
        columns.fill(0);
        for row in rows.chunks_exact(width) {
            columns.iter_mut().zip(row).for_each(|(sum, &grey)| *sum += u32::from(grey));
        }
        let share = 1.0 / shrink.pow(2) as f32;
        small.extend(columns.chunks_exact(shrink).map(|sums| (sums.iter().sum::<u32>() as f32 * share) as u8));
    }
    let [width, height] = [picture.width(), picture.height()].map(|side| side / shrink as u32);
    Cow::Owned(GrayImage::from_raw(width, height, small).unwrap_or_default())
}

/// A chessboard looks the same when it is turned half round about a corner, however it is tilted, blurred or exposed.
fn symmetry_centre(picture: &GrayImage, rough: Vector2<f32>, radius_px: f32) -> Option<Vector2<f32>> {
    let room_px = rough.min().min(picture.width() as f32 - rough.x).min(picture.height() as f32 - rough.y) - 3.0;
    if room_px < radius_px / 2.0 {
        return None;
    }
    let step_px = radius_px.min(room_px) / WINDOW_STEPS as f32;
    let offsets = (0..=WINDOW_STEPS)
        .flat_map(|y| (-WINDOW_STEPS..=WINDOW_STEPS).map(move |x| Vector2::new(x, y)))
        .filter(|at| (at.y, at.x) > (0, 0) && at.dot(at) <= WINDOW_STEPS * (WINDOW_STEPS + 1))
        .map(|at| at.cast::<f32>() * step_px);
    let mismatch = |centre: Vector2<f32>, offset| grey_at(picture, centre + offset) - grey_at(picture, centre - offset);

    // The slopes hardly change as the centre settles, so they are taken once.
    let slope = |offset| {
        let along = |nudge: Vector2<f32>| mismatch(rough + nudge, offset) - mismatch(rough - nudge, offset);
        Vector2::new(along(Vector2::x() * step_px / 2.0), along(Vector2::y() * step_px / 2.0)) / step_px
    };
    let slopes: Vec<_> = offsets.map(|offset| (offset, slope(offset))).collect();
    let inverse = slopes.iter().map(|(_, slope)| slope * slope.transpose()).sum::<Matrix2<f32>>().try_inverse()?;
    let mut centre = rough;
    for _ in 0..12 {
        let step =
            inverse * slopes.iter().map(|&(offset, slope)| slope * mismatch(centre, offset)).sum::<Vector2<f32>>();
        centre -= step;
        if step.norm() < 5e-3 * step_px {
            return ((centre - rough).norm() < radius_px / 2.0).then_some(centre);
        }
    }
    None
}
