//! Pictures that must stay on one side of a split: a video's frames, copies, and near-duplicates.

mod leaks;
mod likeness;
mod names;
mod partition;

pub use likeness::Likenesses;
pub use partition::{Partition, Plan};
