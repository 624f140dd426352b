//! The objects of one class, cut out of its pictures.

use std::path::PathBuf;

use anyhow::Result;
use rand::RngExt;
use rayon::prelude::*;

use super::cut_out::{CutOut, belt_level};
use super::find::{Blob, Finder, Found, Shot, quantile};
use super::follow::{Follower, Sighting};
use super::footage::Footage;
use super::outline::Outline;
use super::{dice, spread};
use crate::domain::{Class, Picture};

const MOST_ELONGATION: f32 = 3.5;
/// Of the batch's median diameter.
const SIZES: std::ops::RangeInclusive<f32> = 0.35..=2.4;
const VIEWS_KEPT: usize = 2;
/// Objects are held out by stretches of the batch: the third of every five.
const STRETCHES: usize = 10;

/// Why an object is left out of training and tuning.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    Unclear,
    Thin,
    Small,
    Large,
    /// It is held out to be kept, and the trained model is sure that it is an impurity.
    Contested,
    /// The batch that it seems to belong in.
    Stray {
        like: usize,
    },
}

/// The class of the other role that the trained model gives a held-out object.
#[derive(Clone, Copy)]
pub struct Mistake {
    pub like: usize,
    pub score: f32,
}

pub struct Specimen {
    /// At least one.
    pub views: Vec<CutOut>,
    pub doubt: Option<Doubt>,
    pub is_held_out: bool,
    pub mistake: Option<Mistake>,
}

pub struct Batch {
    pub class: Class,
    pub folder: PathBuf,
    /// Those that were searched.
    pub pictures: Vec<PathBuf>,
    /// In the order of their coming.
    pub specimens: Vec<Specimen>,
    /// Pieces of this batch's belt with no object, but with its dust, crumbs and haulm.
    pub litter: Vec<CutOut>,
    /// The median, in the network's pixels.
    pub diameter_px: f32,
    /// One picture and all that was found in it, to show.
    pub example: (Picture, Vec<Blob>),
}

impl Batch {
    pub fn cut(class: Class, footage: Footage, shots: &[Shot], finder: &Finder, seed: u64) -> Result<Self> {
        let found = shots.par_iter().map(|shot| finder.find(shot)).collect::<Result<Vec<_>>>()?;
        let pictures: Vec<_> = shots.iter().map(|shot| &shot.picture).collect();
        let outlines: Vec<Vec<_>> =
            found.iter().map(|found| found.blobs.iter().map(|blob| blob.outline).collect()).collect();
        let levels: Vec<_> =
            pictures.par_iter().zip(&outlines).map(|(picture, all)| belt_level(picture, all)).collect();
        // Each object's views, as the numbers of a picture and of a blob in it.
        let (mut follower, mut objects, mut diameters) = (Follower::default(), Vec::new(), Vec::new());
        for (picture, all) in outlines.iter().enumerate() {
            let whole = |blob: usize| Some((blob, Sighting::whole(pictures[picture], all[blob].bounds())?));
            let (blobs, sightings): (Vec<_>, _) = (0..all.len()).filter_map(whole).unzip();
            for (blob, &object) in blobs.into_iter().zip(follower.follow(sightings)) {
                objects.resize(objects.len().max(object + 1), Vec::new());
                objects[object].push((picture, blob));
                diameters.push(all[blob].diameter());
            }
        }
        let diameter_px = quantile(&mut diameters, 0.5);

        let specimen = |(number, views): (usize, &Vec<(usize, usize)>)| {
            let mut views = views.clone();
            let doubt_of = |&(picture, blob): &(usize, usize)| doubt(&found[picture].blobs[blob], diameter_px);
            let doubt = views.iter().map(doubt_of).reduce(Option::and).flatten();
            views.retain(|view| doubt_of(view) == doubt);
            let cut = |(picture, blob): (usize, usize)| {
                let mut others = outlines[picture].clone();
                let own = others.swap_remove(blob);
                CutOut::new(pictures[picture], picture, levels[picture], &own, &others)
            };
            let views = spread(&views, VIEWS_KEPT).into_iter().map(cut).collect();
            Specimen { views, doubt, mistake: None, is_held_out: number * STRETCHES / objects.len() % 5 == 2 }
        };
        let litter = (0..pictures.len()).into_par_iter().flat_map_iter(|n| {
            let places = litter_places(&found[n], pictures[n], diameter_px, &mut dice(seed, "litter", n as u64));
            places.iter().map(|place| CutOut::new(pictures[n], n, levels[n], place, &outlines[n])).collect::<Vec<_>>()
        });
        let (specimens, litter) = (objects.par_iter().enumerate().map(specimen).collect(), litter.collect());
        let fullest = (0..pictures.len()).max_by_key(|&n| outlines[n].len()).unwrap_or(0);
        let example = (pictures[fullest].clone(), found[fullest].blobs.clone());
        Ok(Self { class, folder: footage.folder, pictures: footage.pictures, specimens, litter, diameter_px, example })
    }

    pub fn held_out(&self) -> usize {
        self.sound().filter(|specimen| specimen.is_held_out).count()
    }

    pub fn sound(&self) -> impl Iterator<Item = &Specimen> {
        self.specimens.iter().filter(|specimen| specimen.doubt.is_none())
    }
}

pub fn largest_diameter_px(batches: &[Batch]) -> f32 {
    batches.iter().map(|batch| batch.diameter_px).fold(1.0, f32::max)
}

fn doubt(blob: &Blob, usual_px: f32) -> Option<Doubt> {
    let ([narrowest, widest], size) = (blob.outline.widths(), blob.outline.diameter() / usual_px);
    let doubts = [
        (size < *SIZES.start(), Doubt::Small),
        (size > *SIZES.end(), Doubt::Large),
        (widest > MOST_ELONGATION * narrowest, Doubt::Thin),
        (!blob.is_clear, Doubt::Unclear),
    ];
    doubts.into_iter().find_map(|(holds, doubt)| holds.then_some(doubt))
}

/// Two places clear of every object: any one, and the one least like the empty belt.
fn litter_places(found: &Found, picture: &Picture, diameter_px: f32, rng: &mut impl RngExt) -> Vec<Outline> {
    let mut anywhere = |_| {
        let centre = [picture.width(), picture.height()].map(|side| rng.random_range(0.0..side as f32));
        Outline::around([(centre, 0.6 * diameter_px.max(8.0))])
    };
    let is_clear = |place: &Outline| {
        Sighting::whole(picture, place.bounds()).is_some()
            && found.blobs.iter().all(|blob| blob.outline.gap_to(place) > 4.0)
    };
    let places: Vec<_> = (0..40)
        .map(&mut anywhere)
        .filter(is_clear)
        .map(|place| (place, found.likelihood.mean_within(&place)))
        .collect();
    places
        .first()
        .into_iter()
        .chain(places.iter().max_by(|a, b| a.1.total_cmp(&b.1)))
        .map(|(place, _)| *place)
        .collect()
}
