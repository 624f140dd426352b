//! The edge of an object before it is stretched and turned: a radius, near 1, for each direction.

use std::array;
use std::f32::consts::TAU;

use super::noise::Noise;
use crate::sim::dice::Dice;

const SPOKES: usize = 128;

#[derive(Clone)]
pub struct Outline([f32; SPOKES]);

impl Outline {
    /// Asks for the radius along each unit direction.
    pub fn from_fn(mut radius_along: impl FnMut(f32, f32) -> f32) -> Self {
        Self(array::from_fn(|spoke| {
            let turn = spoke as f32 * 4.0 / SPOKES as f32;
            let x = (turn - 2.0).abs() - 1.0;
            let y = (1.0 - x.abs()).copysign(2.0 - turn);
            radius_along(x / x.hypot(y), y / x.hypot(y))
        }))
    }

    /// A circle with broad lobes and small crumbs, each of the given relative height.
    pub fn lumpy(dice: &mut Dice, lobes: f32, crumbs: f32) -> Self {
        let (lobe_size, crumb_size) = (dice.scale(0.9, 1.8), dice.scale(0.2, 0.7));
        let (lobe, crumb) = (Noise::smooth(dice, lobe_size), Noise::smooth(dice, crumb_size));
        Self::from_fn(|x, y| (lobes * lobe.at(x, y) + crumbs * crumb.at(x, y)).exp()).normalised()
    }

    /// A polygon with worn corners.
    pub fn angular(dice: &mut Dice) -> Self {
        let (count, start, sharpness) = (4 + dice.below(5), dice.angle(), 5 + dice.below(20) as i32);
        let sides: Vec<_> = (0..count)
            .map(|side| {
                let (sin, cos) = (start + (side as f32 + dice.between(-0.28, 0.28)) * TAU / count as f32).sin_cos();
                let distance = dice.between(0.8, 1.1);
                (cos / distance, sin / distance)
            })
            .collect();
        Self::from_fn(|x, y| {
            let nearness: f32 = sides.iter().map(|(nx, ny)| (nx * x + ny * y).max(0.0).powi(sharpness)).sum();
            nearness.powf(-1.0 / sharpness as f32).min(1.35)
        })
        .normalised()
    }

    /// Scaled to a mean radius of 1.
    pub fn normalised(&self) -> Self {
        let mean = self.0.iter().sum::<f32>() / SPOKES as f32;
        Self(self.0.map(|radius| radius / mean))
    }

    pub fn radius_towards(&self, x: f32, y: f32) -> f32 {
        // Spokes are spaced evenly round a diamond, which spares an arctangent for each pixel.
        let leaning = x / (x.abs() + y.abs() + 1e-9);
        let spoke = if y >= 0.0 { 1.0 - leaning } else { 3.0 + leaning } * (SPOKES / 4) as f32;
        let before = spoke as u32 as usize;
        let (first, second) = (self.0[before % SPOKES], self.0[(before + 1) % SPOKES]);
        first + (second - first) * (spoke - before as f32)
    }

    pub fn corners(&self) -> Vec<[f32; 2]> {
        let mut corners = Vec::with_capacity(SPOKES);
        Self::from_fn(|x, y| {
            let radius = self.0[corners.len()];
            corners.push([x * radius, y * radius]);
            radius
        });
        corners
    }
}
