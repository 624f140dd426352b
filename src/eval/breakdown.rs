//! What one setting takes each object for: the confusion matrix, and precision and recall by class and size.

use serde::Serialize;

use super::tally::take;
use super::{Findings, Rate, Scored};
pub use crate::dataset::SIZE_BINS;
use crate::dataset::size_bin;
use crate::domain::{Class, Detection};
use crate::vision::Thresholds;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Accuracy {
    pub precision: Rate,
    pub recall: Rate,
}

pub(super) struct Breakdown {
    /// For each class and size bin. A box has the size of the object that it lies on, or else its own.
    pub accuracy: Vec<[Accuracy; SIZE_BINS.len()]>,
    /// Rows are labels and columns detections. The last of each is "nothing".
    pub confusion: Vec<Vec<u64>>,
}

impl Accuracy {
    pub(super) fn pooled<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self { precision: parts.clone().map(|part| part.precision).sum(), recall: parts.map(|part| part.recall).sum() }
    }
}

/// A box with the object that it lies on, a box alone, or an object alone.
pub(super) type Pair = (Option<Detection>, Option<usize>);

/// Boxes of every class take objects of every class, best first.
pub(super) fn pairs(scored: &Scored, thresholds: Thresholds, classes: &[Class]) -> Vec<Pair> {
    let found = thresholds.select(&scored.candidates, classes);
    let taken: Vec<_> = take(found.iter().map(|found| scored.visible(found.bounds)), &scored.objects).collect();
    let missed =
        (0..scored.objects.len()).filter(|&index| !scored.objects[index].crowd && !taken.contains(&Some(index)));
    found.into_iter().map(Some).zip(taken.iter().copied()).chain(missed.map(|index| (None, Some(index)))).collect()
}

impl Breakdown {
    pub fn of(findings: &Findings, thresholds: Thresholds) -> Self {
        let nothing = findings.classes.len();
        let mut accuracy = vec![<[Accuracy; SIZE_BINS.len()]>::default(); nothing];
        let mut confusion = vec![vec![0; nothing + 1]; nothing + 1];
        for scored in &findings.pictures {
            for (found, object) in pairs(scored, thresholds, &findings.classes) {
                let object = object.map(|index| &scored.objects[index]);
                let label = object.map_or(nothing, |object| object.class_id);
                let named = found.as_ref().map_or(nothing, |found| found.class_id);
                confusion[label][named] += 1;
                let bounds = object.map(|object| object.bounds).or(found.map(|found| scored.visible(found.bounds)));
                let bin = size_bin(bounds.unwrap_or_default());
                if label != nothing {
                    accuracy[label][bin].recall.note(label == named);
                }
                if named != nothing {
                    accuracy[named][bin].precision.note(label == named);
                }
            }
        }
        Self { accuracy, confusion }
    }
}
