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
