//! Training a detector: batches are augmented on their own threads while the network steps.
//!
//! `Job::new(&dataset, &Settings::default(), None, &hardware)?.run(out, observe)` is a whole run.

mod assign;
mod augment;
mod colour;
pub mod comparison;
mod curves;
mod history;
mod hold_out;
mod job;
mod loader;
mod loss;
mod memory;
mod recipe;
mod resume;
mod run;
mod settings;
mod size_weighting;
mod step;
mod warp;

pub use assign::{Candidates, SimOta};
pub use curves::curve_files;
pub use history::{Epoch, History, Score};
pub use hold_out::hold_out_val;
pub use job::{Init, Job};
pub use loader::Batch;
pub use loss::Losses;
pub use memory::peak_memory_mib;
pub use recipe::{Keep, Optimiser, Preset, Recipe};
pub use resume::resume_file;
pub use run::{Progress, Trained};
pub use settings::{Settings, Switches};
pub use size_weighting::{Formula, SizeWeighting};
pub use step::Learner;

#[cfg(test)]
mod tests;
