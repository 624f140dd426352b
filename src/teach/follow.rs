//! Recognises an object again in the next picture, so that it counts once and lies on one side of the hold-out.
//!
//! The objects themselves show how far the belt has run, so this needs no encoder, scale or direction.

use std::collections::BTreeMap;

use crate::domain::{Picture, PixelBox, Size};

/// Shifts that differ by no more than this are the same.
const AGREEMENT_PX: f32 = 3.0;
const EDGE_PX: f32 = 3.0;

#[derive(Clone, Copy)]
pub struct Sighting {
    bounds: PixelBox,
    /// The mean red, green and blue of its middle.
    colour: [f32; 3],
}

impl Sighting {
    /// None at the picture's edge, where the box may hold only part of its object.
    pub fn whole(picture: &Picture, bounds: PixelBox) -> Option<Self> {
        let ((x, y), Size { width, height }) = (bounds.centre(), Size::of(picture));
        let rooms = [bounds.x0, bounds.y0, width as f32 - bounds.x1, height as f32 - bounds.y1];
        let place =
            |n: i32| (x + (n % 5 - 2) as f32 * bounds.width() / 8.0, y + (n / 5 - 2) as f32 * bounds.height() / 8.0);
        let level = |channel| {
            (0..25).map(place).map(|(x, y)| f32::from(picture[(x as u32, y as u32)][channel])).sum::<f32>() / 25.0
        };
        rooms.iter().all(|&room| room > EDGE_PX).then(|| Self { bounds, colour: [0, 1, 2].map(level) })
    }

    fn centre(&self) -> [f32; 2] {
        self.bounds.centre().into()
    }

    /// The greatest relative difference in width, height or colour.
    fn unlikeness(&self, other: &Self) -> f32 {
        let measures = |sighting: &Self| {
            let (bounds, [red, green, blue]) = (sighting.bounds, sighting.colour.map(|level| level + 100.0));
            [bounds.width(), bounds.height(), red, green, blue]
        };
        measures(self).into_iter().zip(measures(other)).map(|(a, b)| (a - b).abs() / a.max(b)).fold(0.0, f32::max)
    }
}

#[derive(Default)]
pub struct Follower {
    last: Vec<Sighting>,
    last_objects: Vec<usize>,
    /// How many there have been.
    pub objects: usize,
}

impl Follower {
    /// Gives the number of each sighting's object. Objects are numbered as they come.
    pub fn follow(&mut self, sightings: Vec<Sighting>) -> &[usize] {
        let object = |link: Option<usize>| {
            self.objects += usize::from(link.is_none());
            link.map_or(self.objects - 1, |link| self.last_objects[link])
        };
        self.last_objects = links(&self.last, &sightings).into_iter().map(object).collect();
        self.last = sightings;
        &self.last_objects
    }
}

/// For each later sighting, the earlier one of the same object.
fn links(earlier: &[Sighting], later: &[Sighting]) -> Vec<Option<usize>> {
    let (shift, mut is_taken) = (shift(earlier, later), vec![false; earlier.len()]);
    let link = |sighting: &Sighting| {
        let ([x, y], [right, down]) = (sighting.centre(), shift?);
        let miss = |index: usize| {
            let [x0, y0] = earlier[index].centre();
            (x0 + right - x).hypot(y0 + down - y)
        };
        let nearest =
            (0..earlier.len()).filter(|&index| !is_taken[index]).min_by(|&a, &b| miss(a).total_cmp(&miss(b)))?;
        // Rolling takes an object some way from where the belt would have put it.
        is_taken[nearest] = miss(nearest) < 0.6 * sighting.bounds.area().sqrt();
        is_taken[nearest].then_some(nearest)
    };
    later.iter().map(link).collect()
}

/// The shift that most pairs of like objects agree on, if that is more than chance.
fn shift(earlier: &[Sighting], later: &[Sighting]) -> Option<[f32; 2]> {
    let mut votes: BTreeMap<[i32; 2], Vec<([f32; 2], f32)>> = BTreeMap::new();
    for (a, b) in earlier.iter().flat_map(|a| later.iter().map(move |b| (a, b))) {
        let (unlikeness, shift) = (a.unlikeness(b), [0, 1].map(|axis| b.centre()[axis] - a.centre()[axis]));
        let [sideways, onwards] = [f32::min, f32::max].map(|pick| pick(shift[0].abs(), shift[1].abs()));
        if unlikeness < 0.15 && sideways < 0.2 * onwards + AGREEMENT_PX {
            let [x, y] = shift.map(|px| (px / AGREEMENT_PX).floor() as i32);
            for square in [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]] {
                votes.entry(square).or_default().push((shift, unlikeness));
            }
        }
    }
    let weight = |pairs: &[(_, f32)]| pairs.iter().map(|(_, unlikeness)| 1.0 - 5.0 * unlikeness).sum::<f32>();
    let best = votes.into_values().max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
    let is_telling = weight(&best) >= 0.65 + 0.1 * earlier.len().min(later.len()) as f32;
    is_telling.then(|| [0, 1].map(|axis| best.iter().map(|(shift, _)| shift[axis]).sum::<f32>() / best.len() as f32))
}
