//! What a setting must achieve, and which of two settings is the better.

use std::fmt;

use serde::Serialize;

use super::rate::TAIL;
use super::{Rate, Tally};

/// The default is the paper's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limits {
    /// The upper end of PMR's interval must lie below this.
    pub max_pmr_pct: f64,
    /// IDR must lie above this.
    pub min_idr_pct: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_pmr_pct: 1.0, min_idr_pct: 60.0 }
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PMR under {}% at its upper bound, and IDR over {}%", self.max_pmr_pct, self.min_idr_pct)
    }
}

/// Why nothing may be written.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Shortfall {
    #[error(
        "there are too few potatoes to tell: even with none of {potatoes} lost, PMR may be {bound_pct:.2}%. \
         It takes at least {needed}"
    )]
    TooFewPotatoes { potatoes: u64, bound_pct: f64, needed: u64 },
    #[error("no setting qualifies: the limits are {0}")]
    NothingQualifies(Limits),
}

/// The limits, for one set of objects.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bar {
    pub limits: Limits,
    potatoes: u64,
    /// The fewest lost potatoes that break the limit.
    too_many: u64,
}

impl Bar {
    pub fn new(limits: Limits, potatoes: u64) -> Self {
        let (mut low, mut high) = (0, potatoes);
        while low < high {
            let count = low.midpoint(high);
            let holds = Rate { count, of: potatoes }.interval_pct()[1] < limits.max_pmr_pct;
            (low, high) = if holds { (count + 1, high) } else { (low, count) };
        }
        Self { limits, potatoes, too_many: low }
    }

    pub fn holds_pmr(self, tally: Tally) -> bool {
        tally.lost < self.too_many
    }

    /// With no impurities to count, only PMR is held.
    pub fn is_met(self, tally: Tally) -> bool {
        self.holds_pmr(tally) && tally.idr().pct().is_none_or(|pct| pct > self.limits.min_idr_pct)
    }

    /// Greater is better. Within the limits F1 decides. Short of them the crop comes first, and then removal.
    pub fn merit(self, tally: Tally) -> (u8, f64, f64) {
        let spared = -(tally.lost as f64);
        match (self.is_met(tally), self.holds_pmr(tally)) {
            (true, _) => (2, tally.f1(), spared),
            (false, true) => (1, tally.removed as f64, spared),
            (false, false) => (0, spared, tally.f1()),
        }
    }

    pub fn shortfall(self, best: Tally) -> Option<Shortfall> {
        if self.too_many == 0 {
            let needed = (TAIL.ln() / (1.0 - self.limits.max_pmr_pct / 100.0).ln()) as u64 + 1;
            let bound_pct = Rate { count: 0, of: self.potatoes }.interval_pct()[1];
            return Some(Shortfall::TooFewPotatoes { potatoes: self.potatoes, bound_pct, needed });
        }
        (!self.is_met(best)).then_some(Shortfall::NothingQualifies(self.limits))
    }
}

/// The item whose key is greatest; of equals, the first.
pub(super) fn best_by<T, K: PartialOrd>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Option<T> {
    items
        .map(|item| (key(&item), item))
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|best| best.1)
}
