use nalgebra::Vector2;
use serde::{Deserialize, Serialize};

/// A place in the picture, from its top left corner. The first pixel's centre is (0.5, 0.5).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pixel {
    pub x: f32,
    pub y: f32,
}

/// A place on the rig, in the plane of the crop. It stands still while the belt runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BeltPoint {
    /// Downstream from where the crop enters the picture.
    pub along_mm: f32,
    /// From the belt's edge on the side of nozzle 0.
    pub across_mm: f32,
}

/// The encoder's scale. Travel is `f64`: a season's running still resolves a micrometre.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TicksPerMm(pub f64);

impl TicksPerMm {
    pub fn mm(self, ticks: i64) -> f64 {
        ticks as f64 / self.0
    }

    /// The nearest whole count.
    pub fn ticks(self, mm: f64) -> i64 {
        (mm * self.0).round() as i64
    }
}

impl Pixel {
    pub fn distance_px(self, other: Self) -> f32 {
        (self.vector() - other.vector()).norm() as f32
    }

    pub(crate) fn vector(self) -> Vector2<f64> {
        Vector2::new(self.x, self.y).cast()
    }

    pub(crate) fn at(vector: Vector2<f64>) -> Self {
        Self { x: vector.x as f32, y: vector.y as f32 }
    }
}

impl BeltPoint {
    pub fn distance_mm(self, other: Self) -> f32 {
        (self.along_mm - other.along_mm).hypot(self.across_mm - other.across_mm)
    }

    /// Across, then along.
    pub(crate) fn vector(self) -> Vector2<f64> {
        Vector2::new(self.across_mm, self.along_mm).cast()
    }

    pub(crate) fn at(vector: Vector2<f64>) -> Self {
        Self { across_mm: vector.x as f32, along_mm: vector.y as f32 }
    }
}
