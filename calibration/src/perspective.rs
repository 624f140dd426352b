//! A real camera at its place above the belt. Belt vectors are across, along and down.

use nalgebra::{Matrix3, Vector2, Vector3};

use crate::{Direction, Optics};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Perspective {
    pub optics: Optics,
    /// From the camera's frame to the belt's. It includes any mirroring.
    to_belt: Matrix3<f64>,
    pub place_mm: Vector3<f64>,
}

/// Turns the camera about its axis until the belt runs down the picture.
pub(crate) fn upright(belt_runs: Direction, mirrored: bool) -> Matrix3<f64> {
    let ([x, y], side) = (belt_runs.unit(), if mirrored { -1.0 } else { 1.0 });
    Matrix3::new(side * y, -side * x, 0.0, x, y, 0.0, 0.0, 0.0, 1.0)
}

impl Perspective {
    /// Its axis meets the belt at the origin, where the scale is `mm_per_px`.
    pub fn new(optics: Optics, belt_runs: Direction, mirrored: bool, mm_per_px: f64) -> Self {
        let to_belt = optics.lean() * upright(belt_runs, mirrored);
        Self { optics, to_belt, place_mm: -mm_per_px * optics.mean_focal_px() * to_belt.column(2) }
    }

    pub fn height_mm(&self) -> f64 {
        -self.place_mm.z
    }

    /// How far a pixel's ray goes across and along for each millimetre down.
    pub fn slope(&self, pixel: Vector2<f64>) -> Vector2<f64> {
        let ray = self.to_belt * self.optics.ray(pixel);
        ray.xy() / ray.z
    }

    pub fn on_belt(&self, pixel: Vector2<f64>, height_mm: f64) -> Vector2<f64> {
        self.place_mm.xy() + self.slope(pixel) * (self.height_mm() - height_mm)
    }

    pub fn in_picture(&self, place_mm: Vector2<f64>, height_mm: f64) -> Vector2<f64> {
        self.optics.project(self.to_belt.tr_mul(&(place_mm.push(-height_mm) - self.place_mm)))
    }
}
