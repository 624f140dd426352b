//! How good a model is on labelled pictures.

mod coco;

use anyhow::{Context, Result};
use rayon::prelude::*;

pub use coco::{CocoMetrics, Scored};

use crate::dataset::{Dataset, Sample, class_key};
use crate::domain::{Detection, Label, Size};
use crate::files;
use crate::net::Hardware;
use crate::vision::{Detector, DetectorOptions, Model, suppress};

/// The settings behind YOLOX's published figures.
const CONFIDENCE: f32 = 0.001;
const NMS_IOU: f32 = 0.65;
const MAX_CANDIDATES: usize = 3000;

/// Average precision, with suppression inside each class as its definition expects.
pub fn evaluate(
    hardware: Hardware,
    model: &Model,
    options: &DetectorOptions,
    dataset: &Dataset,
    split: &str,
) -> Result<CocoMetrics> {
    let known = |name: &String| {
        model.classes.iter().position(|class| class_key(&class.name) == *name).with_context(|| {
            let names = model.classes.iter().map(|class| class.name.as_str()).collect::<Vec<_>>().join(", ");
            format!("{} has the class `{name}`, but the model knows only: {names}", dataset.root.display())
        })
    };
    let class_ids = dataset.classes.iter().map(known).collect::<Result<Vec<_>>>()?;
    let mut detector = Detector::on(hardware, model, &DetectorOptions { confidence: Some(CONFIDENCE), ..*options })?;
    let mut scored = Vec::new();
    for samples in dataset.split(split)?.chunks(4 * rayon::current_num_threads()) {
        let pictures =
            samples.par_iter().map(|sample| files::read_picture(&sample.picture)).collect::<Result<Vec<_>>>()?;
        let candidates = pictures.iter().map(|picture| detector.candidates(picture)).collect::<Result<Vec<_>>>()?;
        let score = |((sample, picture), candidates): ((&&Sample, _), _)| Scored {
            labels: sample.labels.iter().map(|label| Label { class_id: class_ids[label.class_id], ..*label }).collect(),
            detections: best_of_each_class(candidates, Size::of(picture)),
        };
        scored.par_extend(samples.par_iter().zip(&pictures).zip(candidates).map(score));
    }
    Ok(CocoMetrics::of(&scored, model.classes.len()))
}

fn best_of_each_class(mut candidates: Vec<Detection>, picture: Size) -> Vec<Detection> {
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates.truncate(MAX_CANDIDATES);
    candidates.sort_by_key(|candidate| candidate.class_id);
    let classes = candidates.chunk_by(|a, b| a.class_id == b.class_id);
    let kept = classes.flat_map(|class| suppress(class.to_vec(), NMS_IOU).into_iter().take(coco::MAX_DETECTIONS));
    kept.map(|found| Detection { bounds: found.bounds.clipped(picture), class_scores: Default::default(), ..found })
        .collect()
}
