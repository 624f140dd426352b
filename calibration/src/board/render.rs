//! Draws the board as a known camera would see it, for simulated rigs and tests.

use image::GrayImage;
use nalgebra::{Rotation3, Vector2, Vector3};

use super::{Chessboard, SQUARES};
use crate::perspective::Perspective;
use crate::{BeltMap, BeltPoint};

const PAPER_GREY: f64 = 215.0;
const INK_GREY: f64 = 30.0;
const MARGIN_SQUARES: f64 = 0.95;

/// Where the board's printed face is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BoardPose {
    pub centre: BeltPoint,
    pub height_mm: f32,
    /// At 0 its long side lies across the belt.
    pub spin_deg: f32,
    /// About the across and the along axis.
    pub tilt_deg: [f32; 2],
}

pub struct BoardRenderer {
    camera: Perspective,
    /// For each pixel, and one more row and column.
    slopes: Vec<Vector2<f64>>,
    size: [usize; 2],
}

impl BoardRenderer {
    /// `None` for a map without optics, which has no viewpoint.
    pub fn new(map: &BeltMap) -> Option<Self> {
        let (camera, size) = (map.perspective?, [map.straight.width_px as usize, map.straight.height_px as usize]);
        let pixels = (0..=size[1]).flat_map(|y| (0..=size[0]).map(move |x| Vector2::new(x, y).cast::<f64>()));
        Some(Self { camera, slopes: pixels.map(|pixel| camera.slope(pixel.add_scalar(0.5))).collect(), size })
    }

    /// Sharp and free of noise, over whatever `picture` shows.
    pub fn draw(&self, picture: &mut GrayImage, board: &Chessboard, pose: BoardPose) {
        let radians = |deg: f32| f64::from(deg).to_radians();
        let facing = Rotation3::new(Vector2::from(pose.tilt_deg.map(radians)).push(0.0))
            * Rotation3::new(Vector3::z() * radians(pose.spin_deg));
        let centre = pose.centre.vector().push(-f64::from(pose.height_mm));
        let (to_board, stride) = (facing.inverse(), self.size[0] + 1);
        let eye = to_board * (self.camera.place_mm - centre) / board.square_mm();
        let squares = |index: usize| {
            let ray = to_board * self.slopes[index].push(1.0);
            eye.xy() - ray.xy() * (eye.z / ray.z)
        };
        let half = Vector2::from(SQUARES).cast::<f64>() / 2.0;
        let sheet = half.add_scalar(MARGIN_SQUARES);
        for (x, y, grey) in picture.enumerate_pixels_mut() {
            let index = y as usize * stride + x as usize;
            let at = squares(index);
            if !(at.x.abs() < sheet.x + 0.5 && at.y.abs() < sheet.y + 0.5) {
                continue;
            }
            // The pattern's exact mean over a box of the pixel's size.
            let width = (squares(index + 1) - at).zip_map(&(squares(index + stride) - at), f64::hypot);
            let mean = |reach: Vector2<f64>, integral: fn(f64) -> f64| {
                let over = |axis: usize| {
                    let [from, to] = [-0.5, 0.5].map(|side| at[axis] + side * width[axis]);
                    let upto = |end: f64| integral(end.clamp(-reach[axis], reach[axis]));
                    (upto(to) - upto(from)) / width[axis]
                };
                over(0) * over(1)
            };
            let zigzag = |end: f64| (end.rem_euclid(2.0) - 1.0).abs();
            let (paper, ink) = (mean(sheet, |end| end), (mean(half, |end| end) + mean(half, zigzag)) / 2.0);
            let mixed = f64::from(grey[0]) * (1.0 - paper) + PAPER_GREY * (paper - ink) + INK_GREY * ink;
            grey[0] = mixed.round() as u8;
        }
    }
}
