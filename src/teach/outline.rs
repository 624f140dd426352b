//! The edge of an object, as a convex polygon in pixels. Crop is round enough for that.

use std::array;
use std::f32::consts::TAU;
use std::sync::LazyLock;

use crate::domain::PixelBox;

const SIDES: usize = 32;
static NORMALS: LazyLock<[[f32; 2]; SIDES]> =
    LazyLock::new(|| array::from_fn(|side| (side as f32 * TAU / SIDES as f32).sin_cos()).map(|(sin, cos)| [cos, sin]));

/// How far it reaches from the picture's origin along each normal: right first, then down.
#[derive(Clone, Copy, Debug)]
pub struct Outline([f32; SIDES]);

impl Outline {
    /// Round discs, each a centre and a radius.
    pub fn around(discs: impl IntoIterator<Item = ([f32; 2], f32)>) -> Self {
        let normals = &*NORMALS;
        Self(discs.into_iter().fold([f32::MIN; SIDES], |reaches, ([x, y], radius)| {
            array::from_fn(|side| reaches[side].max(normals[side][0] * x + normals[side][1] * y + radius))
        }))
    }

    /// The ellipse that touches a box's four sides, scaled by `share`. It leans from -1 to 1, as a correlation does.
    pub fn oval(bounds: PixelBox, lean: f32, share: f32) -> Self {
        let (a, b) = (share * bounds.width() / 2.0, share * bounds.height() / 2.0);
        let reaches = NORMALS.map(|[x, y]| ((a * x).powi(2) + (b * y).powi(2) + 2.0 * lean * a * x * b * y).sqrt());
        Self(reaches).moved(bounds.centre().into())
    }

    /// Round both.
    pub fn joined(&self, other: &Self) -> Self {
        Self(array::from_fn(|side| self.0[side].max(other.0[side])))
    }

    /// Negative inside.
    pub fn distance_to(&self, [x, y]: [f32; 2]) -> f32 {
        NORMALS
            .iter()
            .zip(&self.0)
            .map(|(normal, reach)| normal[0] * x + normal[1] * y - reach)
            .fold(f32::MIN, f32::max)
    }

    /// The space between two outlines; negative by as much as they overlap.
    pub fn gap_to(&self, other: &Self) -> f32 {
        (0..SIDES).map(|side| -self.0[side] - other.0[(side + SIDES / 2) % SIDES]).fold(f32::MIN, f32::max)
    }

    pub fn moved(&self, [x, y]: [f32; 2]) -> Self {
        let normals = &*NORMALS;
        Self(array::from_fn(|side| self.0[side] + normals[side][0] * x + normals[side][1] * y))
    }

    /// With x and y exchanged.
    pub fn transposed(&self) -> Self {
        Self(array::from_fn(|side| self.0[(SIDES + SIDES / 4 - side) % SIDES]))
    }

    pub fn bounds(&self) -> PixelBox {
        PixelBox::new(-self.0[SIDES / 2], -self.0[3 * SIDES / 4], self.0[0], self.0[SIDES / 4])
    }

    pub fn centre(&self) -> [f32; 2] {
        self.bounds().centre().into()
    }

    /// Where each side meets the next.
    pub fn corners(&self) -> [[f32; 2]; SIDES] {
        array::from_fn(|side| {
            let next = (side + 1) % SIDES;
            let ([ax, ay], [bx, by], (a, b)) = (NORMALS[side], NORMALS[next], (self.0[side], self.0[next]));
            [a * by - b * ay, b * ax - a * bx].map(|cross| cross / (ax * by - ay * bx))
        })
    }

    /// Its least and greatest width.
    pub fn widths(&self) -> [f32; 2] {
        let widths = (0..SIDES / 2).map(|side| self.0[side] + self.0[side + SIDES / 2]);
        widths.fold([f32::MAX, 0.0], |[least, most], width| [least.min(width), most.max(width)])
    }

    /// Its mean width.
    pub fn diameter(&self) -> f32 {
        self.0.iter().sum::<f32>() * 2.0 / SIDES as f32
    }
}
