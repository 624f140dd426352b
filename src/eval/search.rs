//! Choosing a setting: from all of the grid, or in the paper's three stages.

use std::cmp::Reverse;

use clap::ValueEnum;
use serde::Serialize;

use super::limits::{Bar, best_by};
use super::sweep::{Setting, Sweep};

const USUAL_NMS: u8 = 45;
const COARSE_STEP: u8 = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Search {
    /// Every setting, in steps of 0.01
    #[default]
    Exhaustive,
    /// The paper's: confidences in steps of 0.05, then 0.01 where those held PMR, then the overlap limit
    Staged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Choice {
    pub setting: Setting,
    pub tried: usize,
}

impl Search {
    /// The best setting that it finds, which may fall short of the bar.
    pub(super) fn choose(self, sweep: &Sweep, bar: Bar) -> Choice {
        // Of equals, the one that keeps the most in doubt: potato boxes count soonest, and impurity boxes last.
        let key = |&[potato, impurity, nms]: &Setting| {
            (bar.merit(sweep.at([potato, impurity, nms])), Reverse(potato), impurity, Reverse(nms.abs_diff(USUAL_NMS)))
        };
        let best = |settings: &[Setting]| best_by(settings.iter().copied(), key).expect("a grid is never empty");
        let grid = &sweep.grid;
        let all: Vec<_> = grid.settings().collect();
        if self == Self::Exhaustive {
            return Choice { setting: best(&all), tried: all.len() };
        }
        let those = |wanted: &dyn Fn(Setting) -> bool| all.iter().copied().filter(|&at| wanted(at)).collect::<Vec<_>>();
        let usual_nms = USUAL_NMS.clamp(*grid.nms_iou.start(), *grid.nms_iou.end());
        let is_coarse = |[potato, impurity, nms]: Setting| {
            let steps = [potato - grid.potato_conf.start(), impurity - grid.impurity_conf.start()];
            nms == usual_nms && steps.iter().all(|step| step.is_multiple_of(COARSE_STEP))
        };
        let coarse = those(&is_coarse);
        let mut viable: Vec<_> = coarse.iter().copied().filter(|&at| bar.holds_pmr(sweep.at(at))).collect();
        viable.push(best(&coarse));
        let is_near = |a: Setting, b: Setting| a[0].abs_diff(b[0]) < COARSE_STEP && a[1].abs_diff(b[1]) < COARSE_STEP;
        let first_two =
            those(&|at| is_coarse(at) || at[2] == usual_nms && viable.iter().any(|&near| is_near(at, near)));
        let confidences = best(&first_two);
        let last = those(&|at| at[..2] == confidences[..2]);
        Choice { setting: best(&last), tried: first_two.len() + last.len() - 1 }
    }
}
