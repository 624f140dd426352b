//! The fits that measure a rig. Each gives its residual, or refuses with advice.

mod bundle;
mod flight;
mod lens;
mod mount;
mod survey;
mod travel;

pub use flight::{AirWindow, FlightSearch, Passage};
pub use survey::{Mapping, Survey, Taped};
pub use travel::{Counts, Latency, Line, board_centre};

/// Why a measurement cannot be trusted, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PoorFit(pub String);

/// Like `anyhow::ensure!`. A comparison with NaN fails it.
macro_rules! demand {
    ($holds:expr, $($advice:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::fit::PoorFit(format!($($advice)+)));
        }
    };
}
use demand;

fn rms(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value * value, count + 1.0));
    f64::sqrt(sum / count)
}
