//! The lens, from views of the board in any poses.

use nalgebra::{Matrix3, Rotation3, UnitQuaternion, Vector2, Vector3};

use super::bundle::Unknowns;
use super::rms;
use crate::{BoardView, Optics};

/// The third radial term swings wildly where no corner was seen, so it must lower the cost by this share to be kept.
const THIRD_TERM_GAIN: f64 = 0.02;
/// A corner is dropped if its error is this many times the median, and large enough to matter.
const OUTLIER_FACTOR: f64 = 6.0;
const OUTLIER_FLOOR_PX: f64 = 0.3;

/// The lens's terms are the shared unknowns. Each view has a rotation vector, and its place in squares.
pub struct LensFit(pub Unknowns);

/// The third radial term may be left off the end.
pub fn optics(terms: &[f64]) -> Optics {
    Optics {
        focal_px: [terms[0], terms[1]],
        centre_px: [terms[2], terms[3]],
        tangential: [terms[4], terms[5]],
        radial: [terms[6], terms[7], terms.get(8).copied().unwrap_or(0.0)],
        ..Optics::default()
    }
}

/// Each corner's error in x and y, given where `project` puts it.
pub fn misses(view: &BoardView, project: impl Fn(Vector2<f64>) -> Vector2<f64>) -> Vec<f64> {
    let errors = view.corners.iter().map(|corner| (project(corner.squares) - corner.pixel).into());
    errors.collect::<Vec<[f64; 2]>>().into_flattened()
}

pub fn lengths(misses: &[f64]) -> impl Iterator<Item = f64> {
    misses.chunks(2).map(|miss| miss[0].hypot(miss[1]))
}

pub fn held_misses(view: &BoardView, optics: &Optics, own: &[f64]) -> Vec<f64> {
    let (facing, place) = pose(own);
    misses(view, |squares| optics.project(facing * squares.push(0.0) + place))
}

pub fn pose(own: &[f64]) -> (Rotation3<f64>, Vector3<f64>) {
    (Rotation3::new(Vector3::from_column_slice(&own[..3])), Vector3::from_column_slice(&own[3..]))
}

impl LensFit {
    /// Takes the corners that fit no lens out of `views`.
    pub fn new(views: &mut [BoardView], [width_px, height_px]: [f64; 2]) -> Option<Self> {
        let guess = Optics::ordinary(width_px, height_px);
        let own = views.iter().map(|view| first_pose(view, &guess)).collect::<Option<_>>()?;
        let mut fit = Self(Unknowns { shared: [guess.focal_px, guess.centre_px, [0.0; 2], [0.0; 2]].concat(), own });
        let mut cost = fit.solve(views);
        if fit.turn_over_stuck_poses(views) {
            cost = fit.solve(views);
        }
        let mut finer = Self(fit.0.clone());
        finer.0.shared.push(0.0);
        if finer.solve(views) < cost * (1.0 - THIRD_TERM_GAIN) {
            fit = finer;
        }
        if fit.drop_outliers(views) {
            fit.solve(views);
        }
        Some(fit)
    }

    pub fn optics(&self) -> Optics {
        optics(&self.0.shared)
    }

    fn solve(&mut self, views: &[BoardView]) -> f64 {
        self.0.solve(&|view, shared: &[f64], own: &[f64]| held_misses(&views[view], &optics(shared), own))
    }

    /// Through an unknown lens, a small board may seem to lean the opposite way, and no small step mends that.
    fn turn_over_stuck_poses(&mut self, views: &[BoardView]) -> bool {
        let (optics, mut any) = (self.optics(), false);
        for (view, own) in views.iter().zip(&mut self.0.own) {
            let error = |own: &[f64]| rms(held_misses(view, &optics, own));
            if let Some(better) = first_pose(view, &optics).filter(|fresh| error(fresh) < error(own)) {
                (*own, any) = (better, true);
            }
        }
        any
    }

    /// A view that is wrong as a whole keeps its corners, so that it shows in the residual.
    fn drop_outliers(&self, views: &mut [BoardView]) -> bool {
        let (optics, mut any) = (self.optics(), false);
        for (view, own) in views.iter_mut().zip(&self.0.own) {
            let errors: Vec<_> = lengths(&held_misses(view, &optics, own)).collect();
            let median = *errors.clone().select_nth_unstable_by(errors.len() / 2, f64::total_cmp).1;
            let mut is_kept = errors.iter().map(|&error| error <= (OUTLIER_FACTOR * median).max(OUTLIER_FLOOR_PX));
            view.corners.retain(|_| is_kept.next() == Some(true));
            any |= view.corners.len() < errors.len();
        }
        any
    }
}

/// A homography onto the rays holds the board's two axes and its place, all to one scale.
fn first_pose(view: &BoardView, optics: &Optics) -> Option<Vec<f64>> {
    let homography = view.homography(|pixel| optics.ray(pixel).xy())?;
    let scaled = homography / (homography.column(0).norm() * homography.column(1).norm()).sqrt();
    let (x, y) = (scaled.column(0).normalize(), scaled.column(1).normalize());
    let (sum, difference) = ((x + y).try_normalize(0.0)?, (x - y).try_normalize(0.0)?);
    let (x, y) = ((sum + difference).normalize(), (sum - difference).normalize());
    let facing = Rotation3::from_matrix_unchecked(Matrix3::from_columns(&[x, y, x.cross(&y)]));
    let own = [UnitQuaternion::from(facing).scaled_axis().as_slice(), scaled.column(2).as_slice()].concat();
    own.iter().all(|value| value.is_finite()).then_some(own)
}
