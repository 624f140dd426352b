//! The map of an ideal camera, and the four ways in which a camera can be turned.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BeltPoint, Pixel};

/// The way in which the crop moves through the picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    #[serde(alias = "Down", alias = "DOWN")]
    Down,
    #[serde(alias = "Up", alias = "UP")]
    Up,
    #[serde(alias = "Left", alias = "LEFT")]
    Left,
    #[serde(alias = "Right", alias = "RIGHT")]
    Right,
}

impl Direction {
    pub const ALL: [Self; 4] = [Self::Down, Self::Up, Self::Left, Self::Right];

    /// As a step in the picture, whose y axis points down.
    pub fn unit(self) -> [f64; 2] {
        match self {
            Self::Down => [0.0, 1.0],
            Self::Up => [0.0, -1.0],
            Self::Left => [-1.0, 0.0],
            Self::Right => [1.0, 0.0],
        }
    }

    pub fn nearest([x, y]: [f64; 2]) -> Self {
        match (x.abs() > y.abs(), x > 0.0, y > 0.0) {
            (true, true, _) => Self::Right,
            (true, false, _) => Self::Left,
            (false, _, true) => Self::Down,
            (false, _, false) => Self::Up,
        }
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The map of a camera that looks straight at the belt, with no distortion.
///
/// With the picture turned so that the belt runs down, nozzle 0 is on the left, or on the right if `mirrored`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StraightMap {
    pub width_px: f32,
    pub height_px: f32,
    pub mm_per_px: f32,
    pub belt_runs: Direction,
    pub mirrored: bool,
    /// From the picture's side to the belt's edge, on the side of nozzle 0.
    pub margin_mm: f32,
}

impl StraightMap {
    #[inline]
    pub fn to_belt(&self, Pixel { x, y }: Pixel) -> BeltPoint {
        let (along_px, across_px) = match self.belt_runs {
            Direction::Down => (y, x),
            Direction::Up => (self.height_px - y, self.width_px - x),
            Direction::Left => (self.width_px - x, y),
            Direction::Right => (x, self.height_px - y),
        };
        let across_mm = self.mirror(across_px) * self.mm_per_px - self.margin_mm;
        BeltPoint { along_mm: along_px * self.mm_per_px, across_mm }
    }

    pub fn to_pixel(&self, point: BeltPoint) -> Pixel {
        let along_px = point.along_mm / self.mm_per_px;
        let across_px = self.mirror((point.across_mm + self.margin_mm) / self.mm_per_px);
        let (x, y) = match self.belt_runs {
            Direction::Down => (across_px, along_px),
            Direction::Up => (self.width_px - across_px, self.height_px - along_px),
            Direction::Left => (self.width_px - along_px, across_px),
            Direction::Right => (along_px, self.height_px - across_px),
        };
        Pixel { x, y }
    }

    /// How much of the belt's length one picture shows.
    #[inline]
    pub fn view_length_mm(&self) -> f32 {
        self.sides_px().0 * self.mm_per_px
    }

    /// Where the picture's two sides lie across the belt.
    #[inline]
    pub fn view_across_mm(&self) -> (f32, f32) {
        (-self.margin_mm, self.sides_px().1 * self.mm_per_px - self.margin_mm)
    }

    /// The picture's size along the belt and across it.
    #[inline]
    fn sides_px(&self) -> (f32, f32) {
        match self.belt_runs {
            Direction::Down | Direction::Up => (self.height_px, self.width_px),
            Direction::Left | Direction::Right => (self.width_px, self.height_px),
        }
    }

    #[inline]
    fn mirror(&self, across_px: f32) -> f32 {
        if self.mirrored { self.sides_px().1 - across_px } else { across_px }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_direction_maps_a_pixel_and_maps_it_back() {
        let pixel = Pixel { x: 100.0, y: 40.0 };
        let cases = [
            (Direction::Down, false, 80.0, 190.0),
            (Direction::Down, true, 80.0, 1070.0),
            (Direction::Up, false, 880.0, 1070.0),
            (Direction::Left, false, 1080.0, 70.0),
            (Direction::Right, false, 200.0, 870.0),
            (Direction::Right, true, 200.0, 70.0),
        ];
        for (belt_runs, mirrored, along_mm, across_mm) in cases {
            let map =
                StraightMap { width_px: 640.0, height_px: 480.0, mm_per_px: 2.0, belt_runs, mirrored, margin_mm: 10.0 };
            assert_eq!(map.to_belt(pixel), BeltPoint { along_mm, across_mm }, "{belt_runs:?}");
            assert_eq!(map.to_pixel(map.to_belt(pixel)), pixel, "{belt_runs:?}");
        }
    }
}
