//! Labelled pictures, with what a network found in them.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish};
use rayon::prelude::*;

use super::{coco, voc};
use crate::control::DETECTION_FLOOR;
use crate::dataset::{Dataset, Sample, Truth, class_key};
use crate::domain::{Class, Detection, PixelBox, Size};
use crate::files;
use crate::net::Hardware;
use crate::vision::{Detector, DetectorOptions, Model, suppress};

/// The settings behind YOLOX's published figures.
const CONFIDENCE: f32 = 0.001;
const NMS_IOU: f32 = 0.65;
/// For one picture.
pub(super) const MAX_CANDIDATES: usize = 3000;

pub struct Findings {
    pub classes: Vec<Class>,
    pub pictures: Vec<Scored>,
}

/// One picture's truth and findings.
pub struct Scored {
    pub picture: PathBuf,
    /// Known where the network was run here. Detections from a file are taken just as they are.
    pub size: Option<Size>,
    pub objects: Vec<Object>,
    /// For average precision, whose definition expects suppression inside each class.
    pub ranked: Vec<Detection>,
    /// For thresholds: what the live sorter would have before suppression.
    pub candidates: Vec<Detection>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Object {
    pub bounds: PixelBox,
    pub class_id: usize,
    pub difficult: bool,
    /// Many objects under one box.
    pub crowd: bool,
    /// Of its outline where the labels state that, and otherwise of its box.
    pub area_px: f32,
}

impl Scored {
    /// A network's box may reach past the picture, where no label does.
    pub fn visible(&self, bounds: PixelBox) -> PixelBox {
        self.size.map_or(bounds, |size| bounds.clipped(size))
    }
}

impl Findings {
    pub fn of_model(
        hardware: Hardware,
        model: &Model,
        options: &DetectorOptions,
        dataset: &Dataset,
        split: &str,
    ) -> Result<Self> {
        Self::of_samples(hardware, model, options, dataset, &dataset.split(split)?)
    }

    /// `samples` are some of the set's.
    pub fn of_samples(
        hardware: Hardware,
        model: &Model,
        options: &DetectorOptions,
        dataset: &Dataset,
        samples: &[&Sample],
    ) -> Result<Self> {
        let pictures = run_model(hardware, model, options, samples, &place_classes(dataset, &model.classes)?)?;
        Ok(Self { classes: model.classes.clone(), pictures })
    }
}

/// For each of the set's classes, its place among a model's, by name. One that no label uses need not have a place.
pub fn place_classes(dataset: &Dataset, classes: &[Class]) -> Result<Vec<usize>> {
    let place = |(id, name): (usize, &String)| match classes.iter().position(|class| class_key(&class.name) == *name) {
        None if dataset.samples.iter().flat_map(Sample::truths).any(|truth| truth.class_id == id) => {
            let names = classes.iter().map(|class| class.name.as_str()).collect::<Vec<_>>().join(", ");
            bail!(
                "{} has the class `{name}`, but the model knows only: {names}. --alias renames a class",
                dataset.root.display()
            )
        }
        place => Ok(place.unwrap_or_default()),
    };
    dataset.classes.iter().enumerate().map(place).collect()
}

/// `class_ids` gives the id to use for each of the set's classes.
pub fn objects_of(sample: &Sample, class_ids: &[usize]) -> Vec<Object> {
    let object = |Truth { class_id, xywh, area, crowd, difficult }| Object {
        bounds: corners_of(xywh),
        class_id: class_ids[class_id],
        difficult,
        crowd,
        area_px: area as f32,
    };
    sample.truths().into_iter().map(object).collect()
}

pub(super) fn corners_of([x, y, width, height]: [f64; 4]) -> PixelBox {
    PixelBox::new(x as f32, y as f32, (x + width) as f32, (y + height) as f32)
}

pub(super) fn run_model(
    hardware: Hardware,
    model: &Model,
    options: &DetectorOptions,
    samples: &[&Sample],
    class_ids: &[usize],
) -> Result<Vec<Scored>> {
    let mut detector = Detector::on(hardware, model, &DetectorOptions { floor: Some(CONFIDENCE), ..*options })?;
    let floor = DETECTION_FLOOR.min(model.thresholds.potato_conf).min(model.thresholds.impurity_conf);
    let progress = ProgressBar::new(samples.len() as u64).with_finish(ProgressFinish::AndClear);
    let mut scored = Vec::new();
    for samples in samples.chunks(4 * rayon::current_num_threads()) {
        let pictures =
            samples.par_iter().map(|sample| files::read_picture(&sample.picture)).collect::<Result<Vec<_>>>()?;
        let found = samples.iter().zip(&pictures).map(|(sample, picture)| {
            let found = detector
                .candidates(picture)
                .with_context(|| format!("cannot detect in {}", sample.picture.display()))?;
            Ok((sample, Size::of(picture), found))
        });
        scored.par_extend(found.collect::<Result<Vec<_>>>()?.into_par_iter().map(|(sample, size, mut found)| {
            found.sort_by(|a, b| b.score.total_cmp(&a.score));
            found.truncate(MAX_CANDIDATES);
            Scored {
                picture: sample.picture.clone(),
                size: Some(size),
                objects: objects_of(sample, class_ids),
                candidates: found[..found.partition_point(|found| found.score >= floor)].to_vec(),
                ranked: best_of_each_class(found),
            }
        }));
        progress.inc(samples.len() as u64);
    }
    Ok(scored)
}

/// Only those that COCO or VOC will look at.
fn best_of_each_class(mut candidates: Vec<Detection>) -> Vec<Detection> {
    candidates.iter_mut().for_each(|candidate| candidate.class_scores = Default::default());
    candidates.sort_by_key(|candidate| candidate.class_id);
    let classes = candidates.chunk_by(|a, b| a.class_id == b.class_id);
    let ranked = classes.flat_map(|class| suppress(class.to_vec(), NMS_IOU).into_iter().enumerate());
    let wanted = ranked.filter(|(rank, found)| *rank < coco::MAX_DETECTIONS || found.score >= voc::CONFIDENCE);
    wanted.map(|(_, found)| found).collect()
}
