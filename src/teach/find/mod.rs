//! Finds whatever lies on a belt, with no labels but the knowledge that some pictures show it empty.
//!
//! The starter model names an unfamiliar crop badly, but it mostly sees that something is there, and it parts objects
//! that touch. Its boxes teach a small classifier what the cells of this crop and this belt look like. That one
//! then gives each box its outline, throws out what the empty belt has too, and adds what the starter missed. It
//! is taught once more from its own results.

mod blobs;
mod boxes;
mod features;
mod plane;

use anyhow::Result;
use rand::RngExt;
use rayon::prelude::*;

use super::outline::Outline;
use super::perceptron::{Examples, Perceptron};
use super::{dice, spread};
use crate::domain::{Detection, Picture, PixelBox, Size};
use crate::net::DeviceChoice;
use crate::vision::{Detector, DetectorOptions, Model};
pub use features::Channels;
use plane::Plane;
pub use plane::{cells_within, quantile};

const BELT: usize = 0;
const OBJECT: usize = 1;
/// A piece of the empty belt or of the machine that the starter takes for an object.
const MIMIC: usize = 2;
/// Of the loaded pictures, and half as many empty ones.
const PICTURES_STUDIED: usize = 72;
const CELLS_PER_PICTURE: usize = 3000;
const STEPS: usize = 1000;
const LEAST_PROPOSED: f32 = 0.2;

/// A picture, and the starter model's boxes in it, best first.
pub struct Shot {
    pub picture: Picture,
    proposals: Vec<Detection>,
}

#[derive(Clone, Copy, Debug)]
pub struct Blob {
    pub outline: Outline,
    /// Otherwise it is faint, a heap, or a ragged stain.
    pub is_clear: bool,
}

pub struct Found {
    pub blobs: Vec<Blob>,
    /// That a cell is an object's.
    pub likelihood: Plane,
}

pub struct Finder {
    classifier: Perceptron,
    /// One picture of the empty belt.
    empty: Picture,
}

impl Shot {
    /// The pictures are already fitted to `input`.
    pub fn all(pictures: Vec<Picture>, input: Size) -> Result<Vec<Self>> {
        let (starter, share) = (Model::starter()?, pictures.len().div_ceil(rayon::current_num_threads()).max(1));
        let options = DetectorOptions {
            device: Some(DeviceChoice::Cpu),
            threads: Some(1),
            size: Some(input),
            confidence: Some(LEAST_PROPOSED),
            ..Default::default()
        };
        let shoot = |pictures: Vec<Picture>| -> Result<Vec<Self>> {
            let mut detector = Detector::new(&starter, &options)?;
            pictures.into_iter().map(|picture| Ok(Self { proposals: detector.detect(&picture)?, picture })).collect()
        };
        let shares = pictures.into_par_iter().chunks(share).map(shoot).collect::<Result<Vec<_>>>()?;
        Ok(shares.into_iter().flatten().collect())
    }
}

impl Finder {
    /// Gives nothing if the loaded pictures show no object.
    pub fn learn(empty: &[Shot], batches: &[Vec<Shot>], seed: u64) -> Result<Option<Self>> {
        let studied = |shots| {
            let with_objects: Vec<_> = <[Shot]>::iter(shots).filter(|shot| !shot.proposals.is_empty()).collect();
            spread(&with_objects, PICTURES_STUDIED / batches.len())
        };
        let loaded: Vec<_> = batches.iter().map(Vec::as_slice).flat_map(studied).collect();
        let empty = spread(&empty.iter().collect::<Vec<_>>(), PICTURES_STUDIED / 2);
        let proposed =
            |shots: &[&Shot]| shots.iter().map(|shot| shot.proposals.len()).sum::<usize>() as f32 / shots.len() as f32;
        // A rare box on the empty belt may be of a leftover potato, unless it stays in one place.
        let are_common = proposed(&empty) > 0.05 * proposed(&loaded);
        let is_mimic = |bounds: PixelBox| {
            let has_it = |shot: &&&Shot| shot.proposals.iter().any(|other| other.bounds.iou(bounds) > 0.5);
            are_common || empty.iter().filter(has_it).count() > (empty.len() / 6).max(1)
        };
        let finder = |classifier| Self { classifier, empty: empty[empty.len() / 2].picture.clone() };
        let study = |round: u64, teacher: Option<&Self>| -> Result<Option<Self>> {
            let shots = empty.par_iter().map(|shot| (shot, false)).chain(loaded.par_iter().map(|shot| (shot, true)));
            let examples = shots.enumerate().map(|(index, (shot, is_loaded))| {
                let features = Channels::of(&shot.picture).features();
                let grid = features[0].size;
                let classes = match (is_loaded, teacher) {
                    (true, Some(teacher)) => classes_of(&teacher.find_in(shot, &features)?.blobs, grid),
                    (true, None) => boxes::classes_of(&shot.proposals, |_| Some(OBJECT), grid),
                    (false, _) => boxes::classes_of(&shot.proposals, |bounds| is_mimic(bounds).then_some(MIMIC), grid),
                };
                let rng = &mut dice(seed, "cells", 1000 * round + index as u64);
                Ok(sample(&features, &classes, rng))
            });
            let examples = examples.collect::<Result<Vec<_>>>()?.into_iter().fold(Examples::new(3), Examples::joined);
            let mix: Vec<_> = [BELT, BELT, OBJECT, MIMIC].into_iter().filter(|&class| examples.has(class)).collect();
            let learn = || Perceptron::learn(&examples, &mix, STEPS, &mut dice(seed, "finder", round)).map(finder);
            examples.has(OBJECT).then(learn).transpose()
        };
        study(0, None)?.map_or(Ok(None), |first| study(1, Some(&first)))
    }

    pub fn find(&self, shot: &Shot) -> Result<Found> {
        self.find_in(shot, &Channels::of(&shot.picture).features())
    }

    fn find_in(&self, shot: &Shot, features: &[Plane]) -> Result<Found> {
        /// So many rows stay in the processor's cache.
        const CHUNK: usize = 2048;
        let (size, mut values) = (features[0].size, Vec::new());
        for first in (0..size.area()).step_by(CHUNK) {
            let rows = CHUNK.min(size.area() - first);
            let shares = self.classifier.probabilities(rows, |row, column| features[column].values[first + row])?;
            values.extend(shares.as_chunks::<3>().0.iter().map(|shares| shares[OBJECT]));
        }
        let likelihood = Plane { size, values };
        let mut blobs = boxes::outlined(&shot.proposals, &likelihood);
        let mut rest = likelihood.clone();
        for blob in &blobs {
            cells_within(&blob.outline, 1.0, size).for_each(|cell| rest.values[cell] = 0.0);
        }
        blobs.extend(blobs::blobs(&rest));
        blobs.retain(|blob| !is_fixed(&shot.picture, &self.empty, blob.outline.bounds()));
        Ok(Found { blobs, likelihood })
    }
}

/// Whether the empty belt's picture has the same pattern in the same place, as it has of a bolt on the machine.
fn is_fixed(picture: &Picture, empty: &Picture, bounds: PixelBox) -> bool {
    const CORRELATION: f32 = 0.85;
    let (x, y) = bounds.centre();
    let middle = PixelBox::around(x, y, 0.7 * bounds.width(), 0.7 * bounds.height()).clipped(Size::of(picture));
    let [x0, y0, x1, y1] = middle.corners().map(|edge| edge as u32);
    let [own, other] = [picture, empty].map(|source| {
        let places = (y0..y1).flat_map(|y| (x0..x1).map(move |x| (x, y)));
        let levels: Vec<f32> = places.map(|place| source[place].0.map(f32::from).iter().sum()).collect();
        let mean = levels.iter().sum::<f32>() / levels.len() as f32;
        levels.into_iter().map(|level| level - mean).collect::<Vec<_>>()
    });
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    dot(&own, &other) > CORRELATION * (dot(&own, &own) * dot(&other, &other)).sqrt()
}

/// What the blobs say of each cell. An edge says nothing, or its errors would grow with each round.
fn classes_of(blobs: &[Blob], grid: Size) -> Vec<Option<usize>> {
    let mut classes = vec![Some(BELT); grid.area()];
    for Blob { outline, is_clear } in blobs {
        cells_within(outline, if *is_clear { 0.5 } else { 4.0 }, grid).for_each(|cell| classes[cell] = None);
    }
    for blob in blobs.iter().filter(|blob| blob.is_clear) {
        cells_within(&blob.outline, -1.0, grid).for_each(|cell| classes[cell] = Some(OBJECT));
    }
    classes
}

fn sample(features: &[Plane], classes: &[Option<usize>], rng: &mut impl RngExt) -> Examples {
    let mut examples = Examples::new(3);
    for _ in 0..CELLS_PER_PICTURE {
        let cell = rng.random_range(0..classes.len());
        // Light drifts, so no recording may be known by its brightness. The first feature is the only one to show it.
        let drift = rng.random_range(-0.15..0.15);
        let row = features
            .iter()
            .enumerate()
            .map(|(column, plane)| plane.values[cell] + if column == 0 { drift } else { 0.0 });
        classes[cell].into_iter().for_each(|class| examples.add(class, row.clone()));
    }
    examples
}
