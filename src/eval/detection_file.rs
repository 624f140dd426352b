//! Another program's detections, in COCO's format for results.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::findings::{MAX_CANDIDATES, corners_of};
use super::{Findings, Scored, objects_of};
use crate::dataset::{CocoId, Dataset, Sample, class_key};
use crate::domain::{Class, Detection};
use crate::files;

const MAX_FILE_MIB: u64 = 2048;
/// Past any picture, and small enough to keep areas finite.
const MAX_EDGE_PX: f64 = 1e7;

#[derive(Deserialize)]
struct Entry {
    #[serde(deserialize_with = "id")]
    image_id: CocoId,
    #[serde(deserialize_with = "id")]
    category_id: CocoId,
    bbox: [f64; 4],
    score: f64,
}

/// Ids that have been through a tensor are written `3.0`.
fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<CocoId, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let whole = value.as_i64().or(value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64));
    let id = whole.map(CocoId::Number).or(value.as_str().map(|text| CocoId::Text(text.into()).normalised()));
    id.ok_or_else(|| D::Error::custom("an id must be a whole number or text"))
}

/// A whole COCO file whose annotations have scores.
#[derive(Deserialize)]
struct Wrapped {
    annotations: Vec<Entry>,
}

pub struct DetectionFile<'a> {
    dataset: &'a Dataset,
    /// By the sample's address, as the pictures may have no files.
    by_sample: HashMap<*const Sample, Vec<Detection>>,
}

/// What a data set's pictures and classes go by.
struct Ids<'a> {
    dataset: &'a Dataset,
    /// `None` where two go by the same.
    pictures: HashMap<CocoId, Option<&'a Sample>>,
    categories: BTreeMap<i64, usize>,
}

impl<'a> DetectionFile<'a> {
    /// Each split may number its pictures afresh. Then the ids are those of `split`.
    pub fn read(path: &Path, dataset: &'a Dataset, split: &str) -> Result<Self> {
        let (text, ids) = (files::read_text(path, MAX_FILE_MIB)?, Ids::of(dataset, split)?);
        Self::parse(&text, &ids).with_context(|| format!("cannot use the detections {}", path.display()))
    }

    fn parse(text: &str, ids: &Ids<'a>) -> Result<Self> {
        let entries: Vec<Entry> = match text.trim_start().starts_with('{') {
            true => serde_json::from_str(text).map(|file: Wrapped| file.annotations),
            false => serde_json::from_str(text),
        }
        .context("it must be a JSON list, each entry with image_id, category_id, bbox and score")?;
        let is_in_pixels = |Entry { bbox: [x, y, width, height], .. }: &Entry| (x + width).max(y + height) > 2.0;
        ensure!(
            entries.is_empty() || entries.iter().any(is_in_pixels),
            "its boxes are shares of the picture, where COCO has pixels"
        );
        let mut by_sample: HashMap<*const Sample, Vec<_>> = HashMap::new();
        for (entry, number) in entries.into_iter().zip(1..) {
            let (sample, detection) = ids.resolve(entry).with_context(|| format!("detection {number}"))?;
            let found = by_sample.entry(sample).or_default();
            ensure!(found.len() < MAX_CANDIDATES, "{} has over {MAX_CANDIDATES} detections, the limit", sample.name);
            found.push(detection);
        }
        Ok(Self { dataset: ids.dataset, by_sample })
    }

    fn found_in(&self, sample: &Sample) -> Option<&Vec<Detection>> {
        self.by_sample.get(&std::ptr::from_ref(sample))
    }

    pub fn covers(&self, split: &str) -> bool {
        self.dataset.split(split).is_ok_and(|samples| samples.iter().any(|sample| self.found_in(sample).is_some()))
    }

    /// `classes` are the set's, with their roles.
    pub fn findings(&self, classes: &[Class], split: &str) -> Result<Findings> {
        let mut samples = self.dataset.split(split)?;
        ensure!(
            self.by_sample.is_empty() || self.covers(split),
            "none of the detections is of a picture in the {split} split"
        );
        // COCO's figures rank equal scores by their pictures' ids.
        samples.sort_by_key(|sample| sample.coco.as_ref().map(|coco| &coco.id));
        let class_ids: Vec<_> = (0..classes.len()).collect();
        let scored = |sample: &Sample| {
            let (found, objects) = (self.found_in(sample).cloned().unwrap_or_default(), objects_of(sample, &class_ids));
            Scored { picture: sample.picture.clone(), size: None, objects, ranked: found.clone(), candidates: found }
        };
        Ok(Findings { classes: classes.to_vec(), pictures: samples.into_iter().map(scored).collect() })
    }
}

impl<'a> Ids<'a> {
    /// Outside COCO, a picture goes by its file's name, and classes count from 1.
    fn of(dataset: &'a Dataset, split: &str) -> Result<Self> {
        let mut pictures = picture_ids(dataset.samples.iter());
        pictures.extend(picture_ids(dataset.split(split)?.into_iter()));
        let counted = || (1..).zip(0..dataset.classes.len()).collect();
        let categories = if dataset.category_ids.is_empty() { counted() } else { dataset.category_ids.clone() };
        Ok(Self { dataset, pictures, categories })
    }

    fn resolve(&self, Entry { image_id, category_id, bbox, score }: Entry) -> Result<(&'a Sample, Detection)> {
        let root = self.dataset.root.display();
        let sample = self.pictures.get(&image_id).with_context(|| format!("{root} has no image {image_id}"))?;
        let sample = sample.with_context(|| format!("{root} has several images that {image_id} may mean"))?;
        let classes = &self.dataset.classes;
        let class_id = match &category_id {
            CocoId::Number(number) => self.categories.get(number).copied(),
            CocoId::Text(name) => classes.iter().position(|class| *class == class_key(name)),
        };
        let class_id = class_id.with_context(|| {
            let known: Vec<_> = self.categories.iter().map(|(id, &class)| format!("{id} {}", classes[class])).collect();
            format!("{root} has no category {category_id}; it has: {}", known.join(", "))
        })?;
        ensure!((0.0..=1.0).contains(&score), "its score is {score}, and must lie from 0 to 1");
        let is_box = bbox[2] >= 0.0 && bbox[3] >= 0.0 && bbox.iter().all(|edge| edge.abs() < MAX_EDGE_PX);
        ensure!(is_box, "its bbox is {bbox:?}, and must be x, y, width and height in pixels");
        Ok((
            sample,
            Detection { bounds: corners_of(bbox), class_id, score: score as f32, class_scores: Default::default() },
        ))
    }
}

fn picture_ids<'a>(samples: impl Iterator<Item = &'a Sample>) -> HashMap<CocoId, Option<&'a Sample>> {
    let mut ids = HashMap::new();
    for sample in samples {
        let names = [sample.picture.file_name(), sample.picture.file_stem()].into_iter().flatten();
        let names = names.map(|name| CocoId::Text(name.to_string_lossy().into_owned()).normalised());
        // In COCO, a name that is a number could be taken for another picture's id.
        let names = names.filter(|name| sample.coco.is_none() || matches!(name, CocoId::Text(_)));
        for id in names.chain(sample.coco.as_ref().map(|coco| coco.id.clone())) {
            let known = ids.entry(id).or_insert(Some(sample));
            known.take_if(|known| !std::ptr::eq(*known, sample));
        }
    }
    ids
}
