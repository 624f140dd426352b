//! How good a model is on labelled pictures, and the thresholds that make the most of it.
//!
//! The network runs once, into [`Findings`]. Every figure and search works on those, and nothing is kept on disk.

mod breakdown;
mod class_order;
mod coco;
mod detection_file;
mod figures;
mod findings;
mod limits;
mod objects;
mod presets;
mod rate;
pub mod report;
mod search;
mod sweep;
mod tally;
#[cfg(test)]
mod tests;
mod text_table;
mod tune;
mod voc;

use anyhow::Result;

pub use breakdown::{Accuracy, SIZE_BINS};
pub use class_order::OrderCheck;
pub use coco::CocoMetrics;
pub use detection_file::DetectionFile;
pub use figures::{ClassFigures, Figures, SizeFigures};
pub use findings::{Findings, Object, Scored, objects_of, place_classes};
pub use limits::{Limits, Shortfall};
pub use objects::{LabelledObjects, tally_objects};
pub use presets::{Dial, Level};
pub use rate::Rate;
pub use search::Search;
pub use sweep::{Grid, Sweep};
pub use tally::Tally;
pub use text_table::TextTable;
pub use tune::{Outcome, SearchResult, Split, SplitTally, TuneOptions, tuning_splits};

use crate::dataset::Dataset;
use crate::net::Hardware;
use crate::vision::{DetectorOptions, Model};

/// COCO's average precision alone. [`Figures::of`] gives every figure, and [`Outcome::of`] tunes.
pub fn evaluate(
    hardware: Hardware,
    model: &Model,
    options: &DetectorOptions,
    dataset: &Dataset,
    split: &str,
) -> Result<CocoMetrics> {
    let findings = Findings::of_model(hardware, model, options, dataset, split)?;
    Ok(CocoMetrics::of(&findings.pictures, model.classes.len()))
}
