//! The simulated camera's geometry. The simulator paints upright, from straight above, with the belt running down and
//! nozzle 0 on the left. That picture is then turned, or bent through the lens.

use std::f32::consts::TAU;

use image::Rgb;
use image::imageops::{flip_horizontal, interpolate_bilinear, rotate90, rotate180, rotate270};
use potato_sorter_calibration::{BeltMap, BeltPoint, Direction, Pixel};

use super::item::FLATNESS;
use super::paint::Ellipse;
use crate::control::CameraSettings;
use crate::domain::{Picture, PixelBox, Size};

const RIM_POINTS: u8 = 48;
const NEAR_MM: f32 = 30.0;

#[derive(Clone, Copy, Debug)]
pub struct View {
    /// Of the upright picture.
    pub size: Size,
    pub mm_per_px: f32,
    pub map: BeltMap,
    /// Of the upright picture's first corner, across and along.
    origin_mm: [f32; 2],
}

/// Makes the camera's picture from an upright one.
pub struct Mounting {
    view: View,
    /// With optics: for each pixel, where it lies in the upright picture.
    sources: Vec<[f32; 2]>,
}

impl View {
    pub fn new(camera: &CameraSettings) -> Self {
        let (map, mm_per_px) = (camera.map(), camera.mm_per_px);
        let size = match camera.belt_runs {
            Direction::Down | Direction::Up => camera.size,
            Direction::Left | Direction::Right => Size::new(camera.size.height, camera.size.width),
        };
        if camera.optics.is_none() {
            return Self { size, mm_per_px, map, origin_mm: [-camera.margin_mm, 0.0] };
        }
        let places = map.lattice(16).map(|pixel| map.to_belt(pixel)).map(|place| [place.across_mm, place.along_mm]);
        let seen = bounds(places);
        let [width, height] = [seen.x1 - seen.x0, seen.y1 - seen.y0].map(|mm| (mm / mm_per_px) as usize + 1);
        Self { size: Size::new(width, height), mm_per_px, map, origin_mm: [seen.x0, seen.y0] }
    }

    pub fn length_mm(self) -> f32 {
        self.map.view_length_mm()
    }

    pub fn picture_size(&self) -> Size {
        Size::new(self.map.straight().width_px as usize, self.map.straight().height_px as usize)
    }

    /// In the upright picture.
    pub fn to_pixel(self, place_mm: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|axis| (place_mm[axis] - self.origin_mm[axis]) / self.mm_per_px)
    }

    /// Whether a place is near enough to the picture to ask where it shows. Far off, a lens's formula folds back.
    pub fn is_near(&self, place_mm: [f32; 2]) -> bool {
        let ([x, y], margin_px) = (self.to_pixel(place_mm), NEAR_MM / self.mm_per_px);
        let is_within = |at: f32, side: usize| (-margin_px..side as f32 + margin_px).contains(&at);
        self.map.optics().is_none() || is_within(x, self.size.width) && is_within(y, self.size.height)
    }

    /// The place on the belt that a body's centre hides, and how much its height enlarges it.
    pub fn seems_at(&self, place_mm: [f32; 2], shape: Ellipse) -> ([f32; 2], f32) {
        let Some((eye, height_mm)) = self.map.viewpoint() else { return (place_mm, 1.0) };
        let (eye, zoom) = ([eye.across_mm, eye.along_mm], height_mm / (height_mm - FLATNESS * shape.short_radius));
        ([0, 1].map(|axis| eye[axis] + zoom * (place_mm[axis] - eye[axis])), zoom)
    }

    /// A body's box in the camera's picture, which it may lie outside of.
    pub fn box_of(&self, place_mm @ [across_mm, along_mm]: [f32; 2], shape: Ellipse) -> PixelBox {
        let Some((eye, eye_mm)) = self.map.viewpoint() else {
            let [width, height] = [[1.0, 0.0], [0.0, 1.0]].map(|axis| 2.0 * shape.reach(axis) / self.mm_per_px);
            let [x, y] = self.to_pixel(place_mm);
            return self.mounted_box(PixelBox::around(x, y, width, height));
        };
        let up_mm = FLATNESS * shape.short_radius;
        // Where the body is a unit ball, its rim is the circle at which the rays from the eye touch it.
        let [x, y] = shape.to_unit(eye.across_mm - across_mm, eye.along_mm - along_mm);
        let z = (eye_mm - up_mm) / up_mm;
        let (distance, aslant) = ((x * x + y * y + z * z).sqrt(), x.hypot(z));
        let (first, second) = ([z / aslant, 0.0, -x / aslant], [-x * y / aslant, aslant, -y * z / aslant]);
        let rim = (0..RIM_POINTS).map(|step| {
            let (sin, cos) = (TAU * f32::from(step) / f32::from(RIM_POINTS)).sin_cos();
            let [u, v, w] = [0, 1, 2].map(|axis| {
                let round = cos * first[axis] + sin * second[axis] / distance;
                [x, y, z][axis] / distance.powi(2) + (1.0 - distance.powi(-2)).sqrt() * round
            });
            let [across, along] = shape.turned(u * shape.long_radius, v * shape.short_radius);
            let point = BeltPoint { across_mm: across_mm + across, along_mm: along_mm + along };
            let Pixel { x, y } = self.map.to_pixel_at(point, up_mm * (1.0 + w));
            [x, y]
        });
        bounds(rim)
    }

    /// A box in the upright picture, as the camera is mounted.
    pub fn mounted_box(self, upright: PixelBox) -> PixelBox {
        bounds([(upright.x0, upright.y0), (upright.x1, upright.y1)].map(|(x, y)| {
            let [across_mm, along_mm] = [0, 1].map(|axis| [x, y][axis] * self.mm_per_px + self.origin_mm[axis]);
            let Pixel { x, y } = self.map.to_pixel(BeltPoint { across_mm, along_mm });
            [x, y]
        }))
    }

    pub fn mounting(self) -> Mounting {
        let Size { width, height } = self.map.optics().map_or(Size::new(0, 0), |_| self.picture_size());
        let source = |index: usize| {
            let place = self.map.to_belt(Pixel { x: (index % width) as f32 + 0.5, y: (index / width) as f32 + 0.5 });
            let ([x, y], last) = (self.to_pixel([place.across_mm, place.along_mm]), |side: usize| (side - 1) as f32);
            [(x - 0.5).clamp(0.0, last(self.size.width)), (y - 0.5).clamp(0.0, last(self.size.height))]
        };
        Mounting { view: self, sources: (0..width * height).map(source).collect() }
    }
}

impl Mounting {
    pub fn apply(&self, upright: Picture) -> Picture {
        let (straight, Size { width, height }) = (self.view.map.straight(), self.view.picture_size());
        if !self.sources.is_empty() {
            return Picture::from_fn(width as u32, height as u32, |x, y| {
                let [x, y] = self.sources[y as usize * width + x as usize];
                interpolate_bilinear(&upright, x, y).unwrap_or(Rgb([0; 3]))
            });
        }
        let picture = if straight.mirrored { flip_horizontal(&upright) } else { upright };
        match straight.belt_runs {
            Direction::Down => picture,
            Direction::Left => rotate90(&picture),
            Direction::Up => rotate180(&picture),
            Direction::Right => rotate270(&picture),
        }
    }
}

fn bounds(points: impl IntoIterator<Item = [f32; 2]>) -> PixelBox {
    let [x0, y0, x1, y1] =
        points.into_iter().fold([f32::MAX, f32::MAX, f32::MIN, f32::MIN], |[x0, y0, x1, y1], [x, y]| {
            [x0.min(x), y0.min(y), x1.max(x), y1.max(y)]
        });
    PixelBox::new(x0, y0, x1, y1)
}

#[cfg(test)]
mod tests {
    use potato_sorter_calibration::Optics;

    use super::*;

    #[test]
    fn pictures_turn_as_the_rig_s_map_says_in_every_mounting() {
        for belt_runs in [Direction::Down, Direction::Up, Direction::Left, Direction::Right] {
            for mirrored in [false, true] {
                let view =
                    View::new(&CameraSettings { size: Size::new(8, 6), belt_runs, mirrored, ..Default::default() });
                let mut upright = Picture::new(view.size.width as u32, view.size.height as u32);
                upright[(1, 2)].0 = [255; 3];
                let (x, y) = view.mounted_box(PixelBox::new(1.0, 2.0, 2.0, 3.0)).centre();
                assert_eq!(
                    view.mounting().apply(upright)[(x as u32, y as u32)].0,
                    [255; 3],
                    "{belt_runs:?}, mirrored {mirrored}"
                );
            }
        }
    }

    #[test]
    fn through_a_crooked_lens_a_body_is_painted_where_its_box_is() {
        let optics = Optics { radial: [-0.2, 0.05, 0.0], tilt_along_deg: 12.0, ..Optics::ordinary(640.0, 480.0) };
        let view =
            View::new(&CameraSettings { belt_runs: Direction::Left, optics: Some(optics), ..Default::default() });
        let (place_mm, shape) = ([60.0, 750.0], Ellipse::circle(70.0));
        let [x, y] = view.to_pixel(view.seems_at(place_mm, shape).0);
        let is_in = |u: u32, v: u32| (u as f32 + 0.5 - x).hypot(v as f32 + 0.5 - y) < 2.0;
        let upright = Picture::from_fn(view.size.width as u32, view.size.height as u32, |u, v| {
            Rgb([255 * u8::from(is_in(u, v)); 3])
        });
        let (x, y) = view.box_of(place_mm, shape).centre();
        assert!(view.mounting().apply(upright)[(x as u32, y as u32)][0] > 128);
    }
}
