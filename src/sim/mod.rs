//! The simulated harvester, and the labelled pictures that its painter makes.

pub mod dice;
pub mod paint;
