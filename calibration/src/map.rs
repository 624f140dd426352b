//! From pixels to belt millimetres and back, for an ideal camera or a measured one.

use nalgebra::Vector2;

use crate::perspective::Perspective;
use crate::{BeltPoint, Optics, Pixel, StraightMap};

/// A box that ends within this share of the picture from its edge may be cut by it.
const EDGE_SHARE: f32 = 0.008;
/// No pixel may look further from straight down than 65°.
const STEEPEST_SLOPE: f64 = 2.15;

/// With optics, along is 0 at the middle of the picture's upstream edge, and `margin_mm` is measured from the middle
/// of its side. So perfect optics give the straight map, on the belt's surface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BeltMap {
    pub(crate) straight: StraightMap,
    pub(crate) perspective: Option<Perspective>,
    view_length_mm: f32,
    view_across_mm: (f32, f32),
}

/// The part of an object that a picture shows, as seen from straight above. Each pair is the lower end, then the upper.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outline {
    pub along_mm: [f32; 2],
    pub across_mm: [f32; 2],
    /// Whether that end is the picture's edge.
    pub cut_along: [bool; 2],
    pub cut_across: [bool; 2],
}

impl BeltMap {
    pub fn new(straight: StraightMap, optics: Option<Optics>) -> Self {
        let (view_length_mm, view_across_mm) = (straight.view_length_mm(), straight.view_across_mm());
        let Some(optics) = optics else { return Self { straight, perspective: None, view_length_mm, view_across_mm } };
        let mut camera = Perspective::new(optics, straight.belt_runs, straight.mirrored, straight.mm_per_px.into());
        let [rear, front, near, far] =
            midpoints(&straight, [0.0, view_length_mm], view_across_mm.into()).map(|pixel| camera.on_belt(pixel, 0.0));
        camera.place_mm -= Vector2::new(near.x + f64::from(straight.margin_mm), rear.y).push(0.0);
        Self {
            straight,
            perspective: Some(camera),
            view_length_mm: (front.y - rear.y) as f32,
            view_across_mm: (-straight.margin_mm, (far.x - near.x) as f32 - straight.margin_mm),
        }
    }

    #[inline]
    pub fn straight(&self) -> &StraightMap {
        &self.straight
    }

    pub fn optics(&self) -> Option<Optics> {
        self.perspective.map(|camera| camera.optics)
    }

    /// Where the camera is, and how high above the belt. A straight map does not know.
    pub fn viewpoint(&self) -> Option<(BeltPoint, f32)> {
        self.perspective.map(|camera| (BeltPoint::at(camera.place_mm.xy()), camera.height_mm() as f32))
    }

    /// On the belt's surface.
    pub fn to_belt(&self, pixel: Pixel) -> BeltPoint {
        self.to_belt_at(pixel, 0.0)
    }

    pub fn to_pixel(&self, point: BeltPoint) -> Pixel {
        self.to_pixel_at(point, 0.0)
    }

    /// For something this high above the belt.
    pub fn to_belt_at(&self, pixel: Pixel, height_mm: f32) -> BeltPoint {
        match &self.perspective {
            Some(camera) => BeltPoint::at(camera.on_belt(pixel.vector(), height_mm.into())),
            None => self.straight.to_belt(pixel),
        }
    }

    pub fn to_pixel_at(&self, point: BeltPoint, height_mm: f32) -> Pixel {
        match &self.perspective {
            Some(camera) => Pixel::at(camera.in_picture(point.vector(), height_mm.into())),
            None => self.straight.to_pixel(point),
        }
    }

    /// How much of the belt's length the middle of the picture shows.
    pub fn view_length_mm(&self) -> f32 {
        self.view_length_mm
    }

    /// Where the middles of the picture's two sides lie across the belt.
    pub fn view_across_mm(&self) -> (f32, f32) {
        self.view_across_mm
    }

    /// How near to the picture's edge a box may be cut by it.
    #[inline]
    pub fn edge_mm(&self) -> f32 {
        EDGE_SHARE * self.straight.view_length_mm()
    }

    /// Pixels spread over the whole picture, its edges included.
    pub fn lattice(&self, steps: u16) -> impl Iterator<Item = Pixel> + use<> {
        let StraightMap { width_px, height_px, .. } = self.straight;
        let shares = (0..=steps).map(move |step| f32::from(step) / f32::from(steps));
        shares.clone().flat_map(move |y| shares.clone().map(move |x| Pixel { x: x * width_px, y: y * height_px }))
    }

    /// Whether every pixel looks down at the belt, and at a place of its own.
    pub fn is_sound(&self) -> bool {
        self.perspective.is_none_or(|camera| {
            let is_sound = |pixel: Vector2<f64>| {
                let (place, step) = (camera.on_belt(pixel, 0.0), pixel - Vector2::from(camera.optics.centre_px));
                let axis = camera.on_belt(pixel - step, 0.0);
                camera.slope(pixel).norm() < STEEPEST_SLOPE
                    && (camera.in_picture(place, 0.0) - pixel).norm() < 0.01
                    && (camera.on_belt(pixel - 0.02 * step, 0.0) - axis).norm() <= (place - axis).norm() + 1e-6
            };
            self.view_length_mm > 0.0 && self.lattice(12).map(Pixel::vector).all(is_sound)
        })
    }

    /// Of an object with this box, which is `height_ratio` times as high as it is wide. `None` if the box is empty.
    #[inline]
    pub fn outline(&self, corners: [Pixel; 2], height_ratio: f32) -> Option<Outline> {
        let [a, b] = corners.map(|corner| self.straight.to_belt(corner));
        let (length_mm, (left_mm, right_mm)) = (self.straight.view_length_mm(), self.straight.view_across_mm());
        let (rear, front) = (a.along_mm.min(b.along_mm).max(0.0), a.along_mm.max(b.along_mm).min(length_mm));
        let (near, far) = (a.across_mm.min(b.across_mm).max(left_mm), a.across_mm.max(b.across_mm).min(right_mm));
        if front - rear < self.straight.mm_per_px || far - near < self.straight.mm_per_px {
            return None;
        }
        let edge_mm = self.edge_mm();
        let flat = Outline {
            along_mm: [rear, front],
            across_mm: [near, far],
            cut_along: [rear < edge_mm, front > length_mm - edge_mm],
            cut_across: [near < left_mm + edge_mm, far > right_mm - edge_mm],
        };
        Some(self.perspective.as_ref().map_or(flat, |camera| self.solid(camera, flat, height_ratio.into())))
    }

    /// The box's sides touch an ellipsoid that lies on the belt. At the height of its centre they enclose its shadow,
    /// which is longer than the ellipsoid wherever the camera sees it from the side.
    fn solid(&self, camera: &Perspective, flat: Outline, height_ratio: f64) -> Outline {
        let [rear, front, near, far] =
            midpoints(&self.straight, flat.along_mm, flat.across_mm).map(|pixel| camera.slope(pixel));
        let slope = Vector2::new(near.x + far.x, rear.y + front.y) / 2.0;
        let spread = Vector2::new((far - near).norm(), (front - rear).norm()) / 2.0;

        let radius = spread.zip_map(&slope, |spread, slope| spread / (1.0 + (height_ratio * slope).powi(2)).sqrt());
        let least_radius = match (flat.cut_across.contains(&true), flat.cut_along.contains(&true)) {
            (false, false) => radius.min(),
            (false, true) => radius.x,
            (true, false) => radius.y,
            (true, true) => radius.max(),
        };
        let depth_mm = camera.height_mm() / (1.0 + height_ratio * least_radius);
        let ends = |axis: usize| {
            let aside = height_ratio * least_radius * slope[axis];
            let shadow = spread[axis].max((least_radius.powi(2) + aside.powi(2)).sqrt());
            let excess = shadow - (shadow.powi(2) - aside.powi(2)).sqrt();
            let half = (spread[axis] - excess).max(spread[axis] / 2.0);
            [-half, half].map(|offset| (camera.place_mm[axis] + (slope[axis] + offset) * depth_mm) as f32)
        };
        Outline { across_mm: ends(0), along_mm: ends(1), ..flat }
    }
}

/// The pixels in the middle of a rectangle's rear, front, near and far sides.
fn midpoints(map: &StraightMap, [rear, front]: [f32; 2], [near, far]: [f32; 2]) -> [Vector2<f64>; 4] {
    let (along, across) = ((rear + front) / 2.0, (near + far) / 2.0);
    [(rear, across), (front, across), (along, near), (along, far)]
        .map(|(along_mm, across_mm)| map.to_pixel(BeltPoint { along_mm, across_mm }).vector())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Direction;

    fn mountings() -> impl Iterator<Item = StraightMap> {
        Direction::ALL.into_iter().flat_map(|belt_runs| {
            [false, true].map(|mirrored| StraightMap {
                width_px: 640.0,
                height_px: 480.0,
                mm_per_px: 1.4,
                belt_runs,
                mirrored,
                margin_mm: 48.0,
            })
        })
    }

    fn crooked() -> Optics {
        Optics {
            radial: [-0.25, 0.08, 0.0],
            tangential: [0.002, -0.001],
            tilt_along_deg: 12.0,
            tilt_across_deg: -6.0,
            turn_deg: 3.0,
            ..Optics::ordinary(640.0, 480.0)
        }
    }

    #[test]
    fn perfect_optics_give_the_straight_map_in_every_mounting() {
        for straight in mountings() {
            let map = BeltMap::new(straight, Some(Optics::ordinary(640.0, 480.0)));
            assert!(map.lattice(4).all(|pixel| map.to_belt(pixel).distance_mm(straight.to_belt(pixel)) < 1e-3));
            assert!((map.view_length_mm() - straight.view_length_mm()).abs() < 1e-3);
        }
    }

    #[test]
    fn a_lens_that_folds_the_picture_or_sees_the_horizon_is_unsound() {
        let is_sound = |optics| mountings().all(|straight| BeltMap::new(straight, Some(optics)).is_sound());
        assert!(is_sound(crooked()));
        assert!(!is_sound(Optics { radial: [-0.9, 0.0, 0.0], ..crooked() }));
        assert!(!is_sound(Optics { tilt_along_deg: 55.0, ..crooked() }));
    }

    /// The box round many points on the surface of an ellipsoid that lies on the belt.
    fn box_of(map: &BeltMap, centre: BeltPoint, [across, along, up]: [f32; 3]) -> [Pixel; 2] {
        let (mut low, mut high) = (Vector2::repeat(f64::MAX), Vector2::repeat(f64::MIN));
        for (a, b) in (0..60).flat_map(|a| (0..30).map(move |b| (a as f32 * 0.1047, b as f32 * 0.1047))) {
            let point = BeltPoint {
                across_mm: centre.across_mm + across * a.cos() * b.sin(),
                along_mm: centre.along_mm + along * a.sin() * b.sin(),
            };
            let pixel = map.to_pixel_at(point, up * (1.0 + b.cos())).vector();
            (low, high) = (low.inf(&pixel), high.sup(&pixel));
        }
        [low, high].map(Pixel::at)
    }

    #[test]
    fn small_and_large_objects_are_placed_and_sized_by_their_own_height() {
        for map in mountings().map(|straight| BeltMap::new(straight, Some(crooked()))) {
            for (x, y) in [(70.0, 70.0), (320.0, 240.0), (570.0, 400.0), (90.0, 410.0)] {
                for (across, along) in [(12.0, 12.0), (25.0, 35.0), (50.0, 42.0)] {
                    let centre = map.to_belt_at(Pixel { x, y }, 30.0);
                    let corners = box_of(&map, centre, [across, along, 0.85 * f32::min(across, along)]);
                    let Outline { across_mm: [near, far], along_mm: [rear, front], .. } =
                        map.outline(corners, 0.85).unwrap();
                    let found = BeltPoint { across_mm: (near + far) / 2.0, along_mm: (rear + front) / 2.0 };
                    assert!(found.distance_mm(centre) < 1.0, "{found:?} for {centre:?}, radius {across}");
                    let sizes = [(far - near) / across / 2.0, (front - rear) / along / 2.0];
                    assert!(sizes.iter().all(|size| (size - 1.0).abs() < 0.04), "{sizes:?}");
                }
            }
        }
    }

    #[test]
    fn a_box_cut_by_the_picture_keeps_its_true_edge() {
        for map in mountings().map(|straight| BeltMap::new(straight, Some(crooked()))) {
            let centre = BeltPoint { along_mm: map.view_length_mm() - 20.0, across_mm: 300.0 };
            let outline = map.outline(box_of(&map, centre, [30.0, 30.0, 25.5]), 0.85).unwrap();
            assert_eq!(outline.cut_along, [false, true]);
            assert!((outline.along_mm[0] - (centre.along_mm - 30.0)).abs() < 1.5, "{outline:?} for {centre:?}");
        }
    }
}
