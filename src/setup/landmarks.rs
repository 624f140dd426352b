//! Notices a camera that has moved, from the machine's own parts that the picture shows beside the belt.

use image::imageops::{blur, grayscale, thumbnail};
use image::{GrayImage, Luma};
use potato_sorter_calibration::Pixel;

use crate::control::Settings;
use crate::domain::Picture;

const LONGEST_SIDE_PX: u32 = 640;
/// The belt itself wanders sideways by a few millimetres.
const CLEAR_OF_BELT_MM: f32 = 6.0;
const SEARCH_PX: i32 = 20;
const LEAST_PIXELS: usize = 1000;
const LEAST_LIKENESS: f32 = 0.5;
/// Along a plain rail every shift fits equally well, so the smallest of the good ones counts.
const AS_GOOD: f32 = 0.95;
/// About a tenth of a nozzle's pitch, and more than calibration leaves.
const ALLOWED_MM: f32 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Same,
    Moved {
        mm: f32,
    },
    /// It fits nowhere near: the camera has moved far, or the parts look different.
    Changed,
}

/// What stands still beside the belt.
pub struct Landmarks {
    pub picture: GrayImage,
    sides: Vec<Side>,
    mm_per_px: f32,
}

struct Side {
    pixels: Vec<(i32, i32)>,
    /// The picture's axes along which it has steady edges. Each must fit, or a long rail would outvote its bolts.
    axes: Vec<usize>,
}

impl Landmarks {
    /// From four or more pictures over a few seconds. `None` if they show nothing steady beside the belt.
    pub fn find(pictures: &[&Picture], rig: &Settings) -> Option<Self> {
        let (width, height) = pictures.first().filter(|_| pictures.len() >= 4)?.dimensions();
        let step = width.max(height).div_ceil(LONGEST_SIDE_PX);
        let greys: Vec<_> = pictures.iter().map(|&p| thumbnail(&grayscale(p), width / step, height / step)).collect();
        let (early, late) = greys.split_at(greys.len() / 2);
        let (early, late, picture) = (Edges::of(&median(early)), Edges::of(&median(late)), median(&greys));

        let (map, mut sides) = (rig.camera.map(), vec![Vec::new(), Vec::new()]);
        for (x, y, _) in picture.enumerate_pixels() {
            let across_mm = map.to_belt(Pixel { x: (x * step) as f32, y: (y * step) as f32 }).across_mm;
            if !(-CLEAR_OF_BELT_MM..rig.belt.width_mm + CLEAR_OF_BELT_MM).contains(&across_mm) {
                sides[usize::from(across_mm > 0.0)].push((x as i32, y as i32));
            }
        }
        let side = |pixels: Vec<_>| {
            let steadiness = early.likeness(&late, &pixels, (0, 0));
            Side { pixels, axes: (0..2).filter(|&axis| steadiness[axis] >= LEAST_LIKENESS).collect() }
        };
        let is_usable = |side: &Side| side.pixels.len() >= LEAST_PIXELS && !side.axes.is_empty();
        let sides: Vec<_> = sides.into_iter().map(side).filter(is_usable).collect();
        (!sides.is_empty()).then_some(Self { picture, sides, mm_per_px: rig.camera.mm_per_px * step as f32 })
    }

    /// Each side is placed by itself, so that a turned or raised camera shows too.
    pub fn place_against(&self, noted: &GrayImage) -> Place {
        if noted.dimensions() != self.picture.dimensions() {
            return Place::Changed;
        }
        let (now, noted) = (Edges::of(&self.picture), Edges::of(noted));
        let shift_px = |side: &Side| {
            let fit = |likeness: [f32; 2]| side.axes.iter().map(|&axis| likeness[axis]).fold(1.0, f32::min);
            let shifts = (-SEARCH_PX..=SEARCH_PX).flat_map(|y| (-SEARCH_PX..=SEARCH_PX).map(move |x| (x, y)));
            let fits: Vec<_> = shifts.map(|shift| (shift, fit(now.likeness(&noted, &side.pixels, shift)))).collect();
            let best = fits.iter().map(|fit| fit.1).reduce(f32::max).filter(|&best| best >= LEAST_LIKENESS)?;
            let good = fits.iter().filter(|fit| fit.1 >= AS_GOOD * best);
            good.map(|&((x, y), _)| (x as f32).hypot(y as f32)).reduce(f32::min)
        };
        match self.sides.iter().filter_map(shift_px).reduce(f32::max).map(|px| px * self.mm_per_px) {
            None => Place::Changed,
            Some(mm) if mm > ALLOWED_MM => Place::Moved { mm },
            Some(_) => Place::Same,
        }
    }
}

/// It drops the dust and the crop that pass.
fn median(pictures: &[GrayImage]) -> GrayImage {
    GrayImage::from_fn(pictures[0].width(), pictures[0].height(), |x, y| {
        let mut levels: Vec<_> = pictures.iter().map(|picture| picture[(x, y)].0[0]).collect();
        Luma([*levels.select_nth_unstable(pictures.len() / 2).1])
    })
}

/// Slopes of brightness, which another light changes only in scale.
struct Edges {
    slopes: Vec<[f32; 2]>,
    width: i32,
    height: i32,
}

impl Edges {
    fn of(picture: &GrayImage) -> Self {
        let (soft, width, height) = (blur(picture, 1.0), picture.width(), picture.height());
        let level = |x: u32, y: u32| f32::from(soft[(x.min(width - 1), y.min(height - 1))].0[0]);
        let slope = |(x, y, _): (u32, u32, _)| {
            [level(x + 1, y) - level(x.saturating_sub(1), y), level(x, y + 1) - level(x, y.saturating_sub(1))]
        };
        Self { slopes: soft.enumerate_pixels().map(slope).collect(), width: width as i32, height: height as i32 }
    }

    /// For each axis, from -1 to 1. It is 0 where too few of `pixels` stay in the picture.
    fn likeness(&self, other: &Self, pixels: &[(i32, i32)], (right, down): (i32, i32)) -> [f32; 2] {
        let (mut products, mut own, mut others, mut count) = ([0.0; 2], [0.0; 2], [0.0; 2], 0);
        for &(x, y) in pixels {
            if (0..self.width).contains(&(x + right)) && (0..self.height).contains(&(y + down)) {
                let a = self.slopes[(y * self.width + x) as usize];
                let b = other.slopes[((y + down) * self.width + x + right) as usize];
                for axis in 0..2 {
                    products[axis] += a[axis] * b[axis];
                    own[axis] += a[axis] * a[axis];
                    others[axis] += b[axis] * b[axis];
                }
                count += 1;
            }
        }
        [0, 1].map(|axis| {
            if 3 * count < pixels.len() { 0.0 } else { products[axis] / (own[axis] * others[axis]).sqrt().max(1.0) }
        })
    }
}

#[cfg(test)]
mod tests {
    use image::Rgb;
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// The reference rig's pictures: rails, perhaps with bolts, beside a belt that never looks the same.
    fn landmarks(seed: u64, (right, down): (i32, i32), light: f32, rail: f32, bolt: f32) -> Option<Landmarks> {
        let mut dice = ChaCha8Rng::seed_from_u64(seed);
        let mut picture = || {
            Picture::from_fn(640, 480, |x, y| {
                let (x, y) = (x as i32 - right, y as i32 - down);
                let inwards = x.min(640 - x);
                let level = match inwards {
                    12..22 if y.rem_euclid(97) < 10 => 60.0 + rail + bolt,
                    8..26 => 60.0 + rail,
                    ..34 => 60.0,
                    _ => dice.random_range(20.0..200.0),
                };
                Rgb([(light * level + dice.random_range(0.0..8.0)) as u8; 3])
            })
        };
        let pictures: Vec<_> = (0..4).map(|_| picture()).collect();
        Landmarks::find(&pictures.iter().collect::<Vec<_>>(), &Settings::default())
    }

    #[test]
    fn a_shift_either_way_is_noticed_and_another_light_is_not() {
        let noted = landmarks(0, (0, 0), 1.0, 50.0, 90.0).unwrap().picture;
        let place = |shift, light| landmarks(1, shift, light, 50.0, 90.0).unwrap().place_against(&noted);
        assert_eq!([place((0, 0), 0.5), place((1, 0), 1.0)], [Place::Same; 2]);
        for (shift, true_mm) in [((5, 0), 7.0), ((0, -8), 11.2)] {
            let found = place(shift, 1.0);
            assert!(matches!(found, Place::Moved { mm } if (mm - true_mm).abs() < 2.9), "{found:?}");
        }
        assert_ne!(place((0, 45), 1.0), Place::Same);
    }

    #[test]
    fn a_plain_rail_gives_no_false_alarm_and_a_blank_margin_no_answer() {
        let noted = landmarks(0, (0, 0), 1.0, 50.0, 0.0).unwrap().picture;
        assert_eq!(landmarks(1, (0, 0), 1.0, 50.0, 0.0).unwrap().place_against(&noted), Place::Same);
        assert!(landmarks(0, (0, 0), 1.0, 0.0, 0.0).is_none());
    }
}
