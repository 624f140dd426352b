use std::array;
use std::ops::{Add, Mul};

use bytemuck::{Pod, Zeroable};

use crate::sim::dice::Dice;

/// Red, green and blue from 0 to 1, multiplied by the opacity that follows them.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Colour(pub [f32; 4]);

impl Colour {
    pub const CLEAR: Self = Self([0.0; 4]);
    pub const BLACK: Self = Self::grey(0.0);
    pub const WHITE: Self = Self::grey(1.0);

    pub const fn rgb(red: u8, green: u8, blue: u8) -> Self {
        Self([red as f32 / 255.0, green as f32 / 255.0, blue as f32 / 255.0, 1.0])
    }

    pub const fn grey(level: f32) -> Self {
        Self([level, level, level, 1.0])
    }

    pub fn any(dice: &mut Dice) -> Self {
        Self([dice.between(0.0, 1.0), dice.between(0.0, 1.0), dice.between(0.0, 1.0), 1.0])
    }

    pub fn opacity(self) -> f32 {
        self.0[3]
    }

    /// Brighter or darker, and as opaque.
    pub fn lit(self, gain: f32) -> Self {
        self * Self::grey(gain)
    }

    pub fn towards(self, other: Self, share: f32) -> Self {
        self * (1.0 - share) + other * share
    }

    pub fn over(self, beneath: Self) -> Self {
        self + beneath * (1.0 - self.opacity())
    }

    /// A nearby colour: the arguments are the relative deviations of brightness and of hue.
    pub fn varied(self, dice: &mut Dice, brightness: f32, hue: f32) -> Self {
        let (warmth, green) = (dice.normal(hue), dice.normal(hue * 0.35));
        (self * Self([(warmth * 0.7).exp(), green.exp(), (-warmth).exp(), 1.0])).lit(dice.normal(brightness).exp())
    }

    /// The filter that turns `self` into `target`.
    pub fn filter_to(self, target: Self) -> Self {
        Self(array::from_fn(|channel| target.0[channel] / self.0[channel].max(0.05)))
    }
}

impl Add for Colour {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(array::from_fn(|channel| self.0[channel] + other.0[channel]))
    }
}

impl Mul for Colour {
    type Output = Self;

    fn mul(self, filter: Self) -> Self {
        Self(array::from_fn(|channel| self.0[channel] * filter.0[channel]))
    }
}

impl Mul<f32> for Colour {
    type Output = Self;

    fn mul(self, share: f32) -> Self {
        Self(self.0.map(|channel| channel * share))
    }
}

/// Rises smoothly from 0 at -0.5 to 1 at 0.5.
pub fn ramp(x: f32) -> f32 {
    let t = (x + 0.5).clamp(0.0, 1.0);
    t * t * (3.0 - 2.0 * t)
}
