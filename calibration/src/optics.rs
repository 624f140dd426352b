//! How a real camera differs from an ideal one.

use nalgebra::{Matrix2, Matrix3, Rotation3, Vector2, Vector3};
use serde::{Deserialize, Serialize};

const NEWTON_STEPS: usize = 20;
/// As a share of the focal length. The step that follows such an error squares it.
const NEAR_ENOUGH: f64 = 1e-5;

/// A pinhole with Brown–Conrady distortion, and how it leans. The lens's terms mean what OpenCV's do, except that
/// the first pixel's centre is at 0.5.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Optics {
    pub focal_px: [f64; 2],
    pub centre_px: [f64; 2],
    #[serde(default)]
    pub radial: [f64; 3],
    #[serde(default)]
    pub tangential: [f64; 2],
    /// Positive when it looks downstream.
    #[serde(default)]
    pub tilt_along_deg: f64,
    /// Positive when it looks away from nozzle 0.
    #[serde(default)]
    pub tilt_across_deg: f64,
    /// About its own axis.
    #[serde(default)]
    pub turn_deg: f64,
}

impl Optics {
    /// A perfect lens of a usual angle, looking straight down.
    pub fn ordinary(width_px: f64, height_px: f64) -> Self {
        let focal_px = [1.1 * width_px.max(height_px); 2];
        Self { focal_px, centre_px: [width_px / 2.0, height_px / 2.0], ..Self::default() }
    }

    pub fn mean_focal_px(&self) -> f64 {
        (self.focal_px[0] * self.focal_px[1]).sqrt()
    }

    /// Of a point in the camera's own frame, whose z axis points forward.
    pub(crate) fn project(&self, point: Vector3<f64>) -> Vector2<f64> {
        let bent = self.distort(point.xy() / point.z);
        bent.component_mul(&Vector2::from(self.focal_px)) + Vector2::from(self.centre_px)
    }

    /// The direction, with z = 1, that a pixel looks in.
    pub(crate) fn ray(&self, pixel: Vector2<f64>) -> Vector3<f64> {
        let bent = (pixel - Vector2::from(self.centre_px)).component_div(&Vector2::from(self.focal_px));
        let mut ideal = bent;
        for _ in 0..NEWTON_STEPS {
            let error = bent - self.distort(ideal);
            ideal += self.distortion_slope(ideal).try_inverse().unwrap_or_else(Matrix2::identity) * error;
            if error.norm_squared() < NEAR_ENOUGH.powi(2) {
                break;
            }
        }
        ideal.push(1.0)
    }

    /// From a camera whose belt runs down its picture to across, along and down.
    pub(crate) fn lean(&self) -> Matrix3<f64> {
        let about = |axis, deg: f64| Rotation3::from_axis_angle(&axis, deg.to_radians());
        (about(Vector3::y_axis(), self.tilt_across_deg)
            * about(Vector3::x_axis(), -self.tilt_along_deg)
            * about(Vector3::z_axis(), self.turn_deg))
        .into_inner()
    }

    pub(crate) fn with_lean(self, lean: Matrix3<f64>) -> Self {
        Self {
            tilt_along_deg: lean.m23.asin().to_degrees(),
            tilt_across_deg: lean.m13.atan2(lean.m33).to_degrees(),
            turn_deg: lean.m21.atan2(lean.m22).to_degrees(),
            ..self
        }
    }

    fn distort(&self, ideal: Vector2<f64>) -> Vector2<f64> {
        let ([x, y], [p1, p2], r2) = (ideal.into(), self.tangential, ideal.norm_squared());
        let sideways =
            Vector2::new(2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x), p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y);
        ideal * self.stretch(r2) + sideways
    }

    fn stretch(&self, r2: f64) -> f64 {
        let [k1, k2, k3] = self.radial;
        1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))
    }

    fn distortion_slope(&self, ideal: Vector2<f64>) -> Matrix2<f64> {
        let ([x, y], [p1, p2], [k1, k2, k3], r2) = (ideal.into(), self.tangential, self.radial, ideal.norm_squared());
        let (stretch, growth) = (self.stretch(r2), 2.0 * (k1 + r2 * (2.0 * k2 + 3.0 * r2 * k3)));
        let shear = growth * x * y + 2.0 * (p1 * x + p2 * y);
        Matrix2::new(
            stretch + growth * x * x + 2.0 * p1 * y + 6.0 * p2 * x,
            shear,
            shear,
            stretch + growth * y * y + 6.0 * p1 * y + 2.0 * p2 * x,
        )
    }
}
