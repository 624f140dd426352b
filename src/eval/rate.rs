//! A share of a count, with its exact interval.

use std::fmt;
use std::iter::Sum;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use statrs::function::beta::inv_beta_reg;

/// Each tail of the 95% interval.
pub(super) const TAIL: f64 = 0.025;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rate {
    pub count: u64,
    pub of: u64,
}

impl Rate {
    /// `None` where there was nothing to count.
    pub fn pct(self) -> Option<f64> {
        (self.of > 0).then(|| 100.0 * self.count as f64 / self.of as f64)
    }

    /// Clopper and Pearson's 95% interval, which holds at any count, zero included.
    pub fn interval_pct(self) -> [f64; 2] {
        let lower = |count: u64| match count {
            0 => 0.0,
            _ => 100.0 * inv_beta_reg(count as f64, (self.of - count + 1) as f64, TAIL),
        };
        [lower(self.count), 100.0 - lower(self.of - self.count)]
    }

    pub(super) fn note(&mut self, counts: bool) {
        self.count += u64::from(counts);
        self.of += 1;
    }

    /// As in `97.1% of 240`, for a table's cell.
    pub fn brief(self) -> String {
        self.pct().map_or("-".into(), |pct| format!("{pct:.1}% of {}", self.of))
    }
}

impl Sum for Rate {
    fn sum<I: Iterator<Item = Self>>(rates: I) -> Self {
        rates.fold(Self::default(), |sum, rate| Self { count: sum.count + rate.count, of: sum.of + rate.of })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(pct) = self.pct() else { return f.write_str("unknown (none to count)") };
        let [low, high] = self.interval_pct();
        write!(f, "{pct:.2}% ({} of {}; 95% interval {low:.2} to {high:.2})", self.count, self.of)
    }
}

impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Rate", 4)?;
        fields.serialize_field("count", &self.count)?;
        fields.serialize_field("of", &self.of)?;
        fields.serialize_field("pct", &self.pct())?;
        fields.serialize_field("interval_pct", &self.interval_pct())?;
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Binomial, Discrete};

    use super::*;

    #[test]
    fn each_end_of_the_interval_leaves_two_and_a_half_percent_beyond_it() {
        for (count, of) in [(0, 1), (1, 1), (0, 368), (5, 44), (44, 44), (37, 40_000), (380_000, 400_000)] {
            let [low, high] = Rate { count, of }.interval_pct();
            let chance = |pct: f64, counts: std::ops::RangeInclusive<u64>| {
                let binomial = Binomial::new(pct / 100.0, of).unwrap();
                counts.map(|count| binomial.pmf(count)).sum::<f64>()
            };
            assert!(
                if count == 0 { low == 0.0 } else { (chance(low, count..=of) - TAIL).abs() < 1e-6 },
                "{count}/{of}"
            );
            assert!(
                if count == of { high == 100.0 } else { (chance(high, 0..=count) - TAIL).abs() < 1e-6 },
                "{count}/{of}"
            );
        }
    }
}
