//! An object's pixels, with the belt round it and its shadow, ready to be laid into another picture.

use image::{Rgb, Rgba, RgbaImage};

use super::outline::Outline;
use crate::domain::{Picture, PixelBox, Size};

/// How far the surroundings reach, in the object's diameters. Most of a shadow lies within it.
const SURROUNDINGS: f32 = 0.28;
const RIM_SAMPLES: usize = 96;

pub struct CutOut {
    /// Opacity fades to nothing away from the object, and towards its neighbours.
    pub pixels: RgbaImage,
    /// In those pixels.
    pub outline: Outline,
    /// The share of each pixel that the object itself covers, out of 255.
    cover: Vec<u8>,
    /// Pixels of plain belt, by which to find a place where it fits.
    rim: Vec<(u32, u32)>,
    /// The number of the picture that it comes from, and how bright the belt is there.
    pub picture: usize,
    pub belt_level: f32,
}

/// How a cut-out lies in a picture.
#[derive(Clone, Copy)]
pub struct Placement {
    /// Where its first pixel goes, which may be outside.
    pub corner: [i32; 2],
    pub gain: f32,
    pub is_transposed: bool,
}

impl CutOut {
    pub fn new(source: &Picture, picture: usize, belt_level: f32, outline: &Outline, others: &[Outline]) -> Self {
        let (reach_px, whole) = (SURROUNDINGS * outline.diameter() + 2.0, outline.bounds());
        let (x, y) = whole.centre();
        let window = PixelBox::around(x, y, whole.width() + 2.0 * reach_px, whole.height() + 2.0 * reach_px);
        let [x0, y0, x1, y1] = window.clipped(Size::of(source)).corners().map(|edge| edge.round() as u32);
        let others: Vec<_> = others.iter().filter(|other| other.gap_to(outline) < reach_px + 4.0).collect();
        let (mut cover, mut rim) = (Vec::new(), Vec::new());
        let pixels = RgbaImage::from_fn(x1 - x0, y1 - y0, |x, y| {
            let point = [x0 + x, y0 + y].map(|edge| edge as f32 + 0.5);
            let outside_px = outline.distance_to(point);
            let clear_px = others.iter().map(|other| other.distance_to(point)).fold(f32::MAX, f32::min);
            let own = (0.5 - outside_px / 1.5).clamp(0.0, 1.0);
            let around = (2.0 * (1.0 - outside_px / reach_px)).min((clear_px - 1.0) / 3.0).clamp(0.0, 1.0);
            cover.push((255.0 * own) as u8);
            rim.extend((outside_px > reach_px / 2.0 && outside_px < reach_px && clear_px > 4.0).then_some((x, y)));
            let [red, green, blue] = source[(x0 + x, y0 + y)].0;
            Rgba([red, green, blue, (255.0 * around.max(own)) as u8])
        });
        let rim = super::spread(&rim, RIM_SAMPLES);
        Self { pixels, outline: outline.moved([-(x0 as f32), -(y0 as f32)]), cover, rim, picture, belt_level }
    }

    pub fn outline_at(&self, placement: Placement) -> Outline {
        let outline = if placement.is_transposed { self.outline.transposed() } else { self.outline };
        outline.moved(placement.corner.map(|edge| edge as f32))
    }

    /// How unlike its own belt the picture is at that place. It is least where rods and ribs line up.
    pub fn misfit(&self, belt: &Picture, placement: Placement) -> f32 {
        let difference = |&(x, y): &(u32, u32)| {
            let (there, own) = (belt.get_pixel_checked(placement.x(x, y), placement.y(x, y))?, self.pixels[(x, y)]);
            Some(
                (0..3)
                    .map(|channel| (f32::from(there[channel]) - placement.gain * f32::from(own[channel])).abs())
                    .sum::<f32>(),
            )
        };
        let (sum, count) =
            self.rim.iter().filter_map(difference).fold((0.0, 0.0), |(sum, count), next| (sum + next, count + 1.0));
        if count > 0.0 { sum / count } else { f32::MAX }
    }

    pub fn lay_with_surroundings(&self, canvas: &mut Picture, placement: Placement) {
        self.lay(canvas, placement, self.pixels.pixels().map(|pixel| pixel[3]));
    }

    pub fn lay_alone(&self, canvas: &mut Picture, placement: Placement) {
        self.lay(canvas, placement, self.cover.iter().copied());
    }

    fn lay(&self, canvas: &mut Picture, placement: Placement, opacities: impl Iterator<Item = u8>) {
        for ((x, y, own), opacity) in self.pixels.enumerate_pixels().zip(opacities).filter(|(_, opacity)| *opacity > 0)
        {
            if let Some(Rgb(beneath)) = canvas.get_pixel_mut_checked(placement.x(x, y), placement.y(x, y)) {
                let share = f32::from(opacity) / 255.0;
                for (level, own) in beneath.iter_mut().zip(own.0) {
                    *level = (f32::from(*level) * (1.0 - share) + f32::from(own) * placement.gain * share + 0.5) as u8;
                }
            }
        }
    }

    /// As it was photographed.
    pub fn photo(&self) -> Picture {
        image::buffer::ConvertBuffer::convert(&self.pixels)
    }
}

impl Placement {
    // A negative coordinate wraps far outside.
    fn x(self, x: u32, y: u32) -> u32 {
        if self.is_transposed { y } else { x }.wrapping_add_signed(self.corner[0])
    }

    fn y(self, x: u32, y: u32) -> u32 {
        if self.is_transposed { x } else { y }.wrapping_add_signed(self.corner[1])
    }
}

/// The mean level of a picture away from these outlines.
pub fn belt_level(picture: &Picture, objects: &[Outline]) -> f32 {
    const EVERY_PX: usize = 7;
    let shaded: Vec<_> = objects.iter().map(|object| (object.centre(), 0.8 * object.diameter())).collect();
    let is_clear = |x: f32, y: f32| shaded.iter().all(|([x0, y0], reach)| (x - x0).abs().max((y - y0).abs()) > *reach);
    let places =
        (0..picture.height()).step_by(3).flat_map(|y| (y % 7..picture.width()).step_by(EVERY_PX).map(move |x| (x, y)));
    let levels = places.filter(|&(x, y)| is_clear(x as f32, y as f32)).flat_map(|place| picture[place].0);
    let (sum, count) = levels.fold((1.0, 1.0), |(sum, count), level| (sum + f32::from(level), count + 1.0));
    sum / count
}
