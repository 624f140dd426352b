//! The printed chessboard: its sheet, finding it in a picture, and drawing it into one.

mod find;
mod render;
mod saddles;
mod sheet;

use calib_targets::core::estimate_homography_rect_to_img;
use nalgebra::{Matrix3, Point2, Vector2};

use crate::Pixel;
pub use render::{BoardPose, BoardRenderer};
pub use sheet::Paper;

/// Both are even, so that a corner lies at the centre. That corner is the same whichever way round the board is read.
const SQUARES: [i32; 2] = [12, 8];

/// A printed board, as it was measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chessboard {
    /// The bar is as long as the pattern.
    pub bar_mm: f64,
    /// Of the plate that the sheet is glued to.
    pub thickness_mm: f64,
}

impl Chessboard {
    pub fn square_mm(&self) -> f64 {
        self.bar_mm / f64::from(SQUARES[0])
    }
}

/// The board's corners in one picture.
#[derive(Clone, Debug, PartialEq)]
pub struct BoardView {
    pub(crate) corners: Vec<Corner>,
    /// Whether it reaches all four sides of the board. Only then is it known which corner is the centre.
    pub is_whole: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Corner {
    /// From the middle of what was seen. Its axes turn the same way as the picture's.
    pub squares: Vector2<f64>,
    pub pixel: Vector2<f64>,
}

impl BoardView {
    pub fn pixels(&self) -> impl Iterator<Item = Pixel> {
        self.corners.iter().map(|corner| Pixel::at(corner.pixel))
    }

    /// Roughly, as it takes no account of the lens.
    pub fn middle(&self) -> Pixel {
        Pixel::at(self.affine(|pixel| pixel).column(2).xy())
    }

    /// How far the board is from facing the camera, by how much it is foreshortened.
    pub fn tilt_deg(&self) -> f64 {
        let sides = self.affine(|pixel| pixel).fixed_view::<2, 2>(0, 0).singular_values();
        (sides.min() / sides.max()).acos().to_degrees()
    }

    /// The best fit from squares to wherever `place` puts the pixels.
    pub(crate) fn affine(&self, place: impl Fn(Vector2<f64>) -> Vector2<f64>) -> Matrix3<f64> {
        let (mut moments, mut products) = (Matrix3::zeros(), Matrix3::zeros());
        for Corner { squares, pixel } in &self.corners {
            moments += squares.push(1.0) * squares.push(1.0).transpose();
            products += place(*pixel).push(1.0) * squares.push(1.0).transpose();
        }
        products * moments.try_inverse().unwrap_or_default()
    }

    pub(crate) fn homography(&self, place: impl Fn(Vector2<f64>) -> Vector2<f64>) -> Option<Matrix3<f64>> {
        let pair = |corner: &Corner| (Point2::from(corner.squares), Point2::from(place(corner.pixel)));
        let (from, to): (Vec<_>, Vec<_>) = self.corners.iter().map(pair).unzip();
        Some(estimate_homography_rect_to_img(&from, &to)?.h)
    }
}
