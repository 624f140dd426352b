//! Levenberg–Marquardt for unknowns that all views share, beside some of each view's own. The latter are eliminated
//! view by view, so time grows only in step with the number of views.

use nalgebra::{DMatrix, DVector};

const MOST_STEPS: usize = 60;
/// A step that lowers the cost by less than this share is the last.
const SETTLED: f64 = 1e-5;
const NUDGE: f64 = 1e-6;

#[derive(Clone, Debug)]
pub struct Unknowns {
    pub shared: Vec<f64>,
    pub own: Vec<Vec<f64>>,
}

/// Takes a view's number, the shared unknowns and the view's own, and gives its errors.
pub trait Errors: Fn(usize, &[f64], &[f64]) -> Vec<f64> {}
impl<F: Fn(usize, &[f64], &[f64]) -> Vec<f64>> Errors for F {}

/// One view's normal equations, with the shared unknowns first.
struct Normal {
    curvature: DMatrix<f64>,
    gradient: DVector<f64>,
}

impl Unknowns {
    /// The sum of the squared errors.
    pub fn cost(&self, errors: &impl Errors) -> f64 {
        let views = self.own.iter().enumerate();
        views.flat_map(|(view, own)| errors(view, &self.shared, own)).map(|error| error * error).sum()
    }

    /// Gives the cost that is left.
    pub fn solve(&mut self, errors: &impl Errors) -> f64 {
        let (mut cost, mut damping) = (self.cost(errors), 1e-4);
        for _ in 0..MOST_STEPS {
            let (normals, before) = (self.normals(errors), cost);
            while damping < 1e6 {
                let trial = self.stepped(&normals, damping).map(|trial| (trial.cost(errors), trial));
                if let Some(better) = trial.filter(|(trial_cost, _)| *trial_cost < cost) {
                    (cost, *self) = better;
                    damping /= 10.0;
                    break;
                }
                damping *= 10.0;
            }
            if before - cost <= SETTLED * before || damping >= 1e6 {
                break;
            }
        }
        cost
    }

    /// Shared unknowns that lie one standard deviation off in independent directions, if each error has this deviation.
    pub fn deviations(&self, errors: &impl Errors, deviation: f64) -> Option<Vec<Vec<f64>>> {
        let (reduced, _) = self.reduce(&self.normals(errors), 0.0)?;
        let root = reduced.curvature.cholesky()?.inverse().cholesky()?.unpack();
        let shifted = |column: usize| self.shared.iter().enumerate().map(move |(row, value)| (row, column, value));
        let shifted = |column| shifted(column).map(|(row, column, value)| value + deviation * root[(row, column)]);
        Some((0..self.shared.len()).map(|column| shifted(column).collect()).collect())
    }

    fn normals(&self, errors: &impl Errors) -> Vec<Normal> {
        let normal = |(view, own): (usize, &Vec<f64>)| {
            let (mut all, shared) = ([&self.shared[..], own].concat(), self.shared.len());
            let at = |all: &[f64]| DVector::from_vec(errors(view, &all[..shared], &all[shared..]));
            let here = at(&all);
            let mut slopes = DMatrix::zeros(here.len(), all.len());
            for index in 0..all.len() {
                let (value, nudge) = (all[index], NUDGE * all[index].abs().max(1.0));
                all[index] = value + nudge;
                slopes.set_column(index, &((at(&all) - &here) / nudge));
                all[index] = value;
            }
            Normal { curvature: slopes.tr_mul(&slopes), gradient: slopes.tr_mul(&here) }
        };
        self.own.iter().enumerate().map(normal).collect()
    }

    /// The equations for the shared unknowns alone, and how each view's own follow from their step.
    fn reduce(&self, normals: &[Normal], damping: f64) -> Option<(Normal, Vec<Normal>)> {
        let shared = self.shared.len();
        let mut reduced = Normal { curvature: DMatrix::zeros(shared, shared), gradient: DVector::zeros(shared) };
        let mut followers = Vec::new();
        for Normal { curvature, gradient } in normals {
            let (mut curvature, own) = (curvature.clone(), gradient.len() - shared);
            curvature.set_diagonal(&(curvature.diagonal() * (1.0 + damping)));
            let coupling = curvature.view((shared, 0), (own, shared)).into_owned();
            let inner = curvature.view((shared, shared), (own, own)).into_owned().cholesky()?;
            let follower =
                Normal { curvature: inner.solve(&coupling), gradient: inner.solve(&gradient.rows(shared, own)) };
            reduced.curvature += curvature.view((0, 0), (shared, shared)) - coupling.tr_mul(&follower.curvature);
            reduced.gradient += gradient.rows(0, shared) - coupling.tr_mul(&follower.gradient);
            followers.push(follower);
        }
        Some((reduced, followers))
    }

    fn stepped(&self, normals: &[Normal], damping: f64) -> Option<Self> {
        let (reduced, followers) = self.reduce(normals, damping)?;
        let step = reduced.curvature.cholesky()?.solve(&reduced.gradient);
        let less = |values: &[f64], step: &DVector<f64>| values.iter().zip(step).map(|(a, b)| a - b).collect();
        let own = self.own.iter().zip(&followers).map(|(own, by)| less(own, &(&by.gradient - &by.curvature * &step)));
        Some(Self { shared: less(&self.shared, &step), own: own.collect() })
    }
}
