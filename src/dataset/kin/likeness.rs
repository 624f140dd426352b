//! Finds near-duplicate pictures.
//!
//! The usual perceptual hashes describe a picture's broad layout, which all pictures of one belt share. Here two
//! pictures are alike only if their thumbnails agree in *every* cell, so one object in another place parts them.

use std::ops::Range;

use anyhow::Result;
use rand::seq::index::sample;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::dataset::Sample;
use crate::domain::Picture;
use crate::files;

const SIDE: usize = 32;
/// Of a thumbnail's 127: more than resizing, compression or exposure change a cell, and less than an object does.
const TOLERANCE: u8 = 45;
/// A picture with less contrast than this is not stretched, as that would only show its noise.
const LEAST_CONTRAST: f32 = 8.0;
const TREES: u64 = 24;
const LEAF_PICTURES: usize = 48;

/// Brightness about its mean, scaled so that the furthest cell is 127 away.
struct Thumbnail(Box<[i8; SIDE * SIDE]>);

#[derive(Default)]
pub struct Likenesses {
    /// Of indices, enough to link each cluster. Empty belts are rightly all alike, and would tie every video to every
    /// other, so they are in no pair.
    pub pairs: Vec<(usize, usize)>,
    /// The pictures that could not be decoded.
    pub failures: Vec<(usize, anyhow::Error)>,
}

impl Likenesses {
    pub fn of(samples: &[Sample], progress: impl Fn() + Sync) -> Self {
        let read = |own: &Sample| -> Result<_> {
            progress();
            Ok(Thumbnail::of(&files::read_picture(&own.picture)?))
        };
        let (mut thumbnails, mut failures) = (Vec::new(), Vec::new());
        for (index, thumbnail) in samples.par_iter().map(read).collect::<Vec<_>>().into_iter().enumerate() {
            match thumbnail {
                Ok(thumbnail) => thumbnails.extend((!samples[index].labels.is_empty()).then_some((index, thumbnail))),
                Err(error) => failures.push((index, error)),
            }
        }
        Self { pairs: alike(&thumbnails), failures }
    }
}

/// Comparing all pairs would be quadratic. Each tree instead parts the pictures again and again, and compares only
/// within its leaves. Alike pictures are seldom parted in every tree.
fn alike(thumbnails: &[(usize, Thumbnail)]) -> Vec<(usize, usize)> {
    let mut pairs: Vec<_> = (0..TREES).into_par_iter().flat_map_iter(|tree| search(thumbnails, tree)).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

fn search(thumbnails: &[(usize, Thumbnail)], seed: u64) -> Vec<(usize, usize)> {
    let (mut dice, mut pairs) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    let mut link = |a: usize, b: usize| pairs.extend((a != b).then_some((a.min(b), a.max(b))));
    let mut branches = vec![thumbnails.iter().collect::<Vec<_>>()];
    while let Some(members) = branches.pop() {
        if members.len() <= LEAF_PICTURES {
            for (at, (index, own)) in members.iter().enumerate() {
                // A few links each are enough to hold a cluster together.
                let earlier = members[..at].iter().filter(|(_, other)| other.is_like(own));
                earlier.take(4).for_each(|(other, _)| link(*index, *other));
            }
            continue;
        }
        let picked = sample(&mut dice, members.len(), 2);
        let ((first, a), (_, b)) = (members[picked.index(0)], members[picked.index(1)]);
        if a.is_like(b) {
            // Probably a belt at rest, whose pictures no cell would part.
            let (like, rest): (Vec<_>, _) = members.into_iter().partition(|(_, other)| other.is_like(a));
            like.into_iter().for_each(|(other, _)| link(*first, *other));
            branches.push(rest);
        } else {
            // By the cell in which these two differ most, which is where one of them has an object.
            let cell = (0..SIDE * SIDE).max_by_key(|&cell| a.0[cell].abs_diff(b.0[cell])).unwrap_or(0);
            let (from, to) = (f32::from(a.0[cell]), f32::from(b.0[cell]));
            let level = from + (to - from) * dice.random_range(0.3..0.7);
            let (darker, lighter) = members.into_iter().partition(|(_, own)| f32::from(own.0[cell]) < level);
            branches.extend([darker, lighter]);
        }
    }
    pairs
}

impl Thumbnail {
    fn of(picture: &Picture) -> Self {
        let (width, height) = (picture.width() as usize, picture.height() as usize);
        let band = |cell: usize, side: usize| -> Range<usize> {
            let start = cell * side / SIDE;
            start..((cell + 1) * side / SIDE).max(start + 1)
        };
        let means: [f32; SIDE * SIDE] = std::array::from_fn(|cell| {
            let (columns, rows) = (band(cell % SIDE, width), band(cell / SIDE, height));
            let row = |y: usize| &picture.as_raw()[3 * (y * width + columns.start)..3 * (y * width + columns.end)];
            let sum: u32 = rows.clone().map(|y| row(y).iter().map(|&value| u32::from(value)).sum::<u32>()).sum();
            sum as f32 / (3 * columns.len() * rows.len()) as f32
        });
        let mean = means.iter().sum::<f32>() / means.len() as f32;
        let contrast = means.iter().map(|cell| (cell - mean).abs()).fold(LEAST_CONTRAST, f32::max);
        Self(Box::new(means.map(|cell| ((cell - mean) * 127.0 / contrast) as i8)))
    }

    fn is_like(&self, other: &Self) -> bool {
        let furthest = |(a, b): (&[i8], &[i8])| a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).fold(0, u8::max);
        self.0.chunks(64).zip(other.0.chunks(64)).all(|part| furthest(part) <= TOLERANCE)
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;
    use image::imageops::{FilterType, brighten, resize};

    use super::*;

    /// Three small objects on one of two belts, whose rods have far more contrast in all than the objects.
    fn belt(scene: u64) -> Picture {
        let mut dice = ChaCha8Rng::seed_from_u64(scene);
        let spots = [(); 3].map(|()| (dice.random_range(4..124), dice.random_range(4..92)));
        Picture::from_fn(128, 96, |x, y| {
            let is_object = spots.iter().any(|&(left, top)| x.abs_diff(left) < 4 && y.abs_diff(top) < 4);
            let is_rod = if scene.is_multiple_of(2) { y % 24 < 12 } else { x % 32 < 16 };
            Rgb([if is_object {
                190
            } else if is_rod {
                90
            } else {
                30
            }; 3])
        })
    }

    #[test]
    fn resized_and_brightened_copies_are_found_among_pictures_that_share_a_belt() {
        let copy = |scene: u64| brighten(&resize(&belt(scene), 192, 192, FilterType::Triangle), 20);
        let pictures = (0..600).map(belt).chain((0..30).map(|n| copy(19 * n)));
        let thumbnails: Vec<_> = pictures.map(|picture| Thumbnail::of(&picture)).enumerate().collect();
        assert_eq!(alike(&thumbnails), (0..30).map(|n| (19 * n, 600 + n)).collect::<Vec<_>>());
    }

    #[test]
    fn a_belt_at_rest_gives_few_pairs_and_not_all_of_them() {
        let thumbnails: Vec<_> = (0..1000).map(|index| (index, Thumbnail(Box::new([5; SIDE * SIDE])))).collect();
        assert!((999..25_000).contains(&alike(&thumbnails).len()));
    }
}
