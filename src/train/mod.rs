//! Training a detector: batches are augmented on their own threads while the network steps.

mod assign;
mod augment;
mod colour;
mod loader;
mod loss;
mod memory;
mod recipe;
mod resume;
mod run;
mod step;
mod warp;

pub use loader::Batch;
pub use loss::Losses;
pub use memory::peak_memory_mib;
pub use recipe::{CLASS_WEIGHT, Optimiser, Recipe};
pub use run::{Progress, Training};
pub use step::Learner;

#[cfg(test)]
mod tests;
