//! One thing on the belt: what it is, and how it moves.

use std::f32::consts::PI;
use std::sync::{Arc, OnceLock};

use super::dice::Dice;
use super::paint::{Ellipse, Kind, Sprite};

/// An object's height, as a share of its width.
pub const FLATNESS: f32 = 0.85;

#[derive(Clone, Copy, Debug)]
pub enum Thing {
    Body(Kind, Ellipse),
    Haulm { length_mm: f32 },
    Hand { palm_mm: f32, heading: f32 },
}

/// All that the camera needs of an item, beside its place. Most frames are never drawn, so the sprite waits for one.
pub struct Appearance {
    pub thing: Thing,
    /// Seeds every chance that belongs to this item, so that they do not depend on which frames are looked at.
    pub seed: u64,
    pub sprite: OnceLock<Sprite>,
}

impl Appearance {
    pub fn new(thing: Thing, dice: &mut Dice) -> Arc<Self> {
        Arc::new(Self { thing, seed: dice.seed(), sprite: OnceLock::new() })
    }
}

pub struct Item {
    pub appearance: Arc<Appearance>,
    /// Across the belt, and along it.
    pub place_mm: [f32; 2],
    /// Its motion on the belt, as a share of the belt's speed.
    pub roll: [f32; 2],
    /// Its motion on the belt from a bounce or a jolt, which dies away.
    pub skid_mm_s: [f32; 2],
    pub bounces: bool,
    /// Where along the belt it will drop between the rods.
    pub falls_at_mm: f32,
}

impl Item {
    pub fn at_rest(appearance: Arc<Appearance>, place_mm: [f32; 2]) -> Self {
        Self { appearance, place_mm, roll: [0.0; 2], skid_mm_s: [0.0; 2], bounces: false, falls_at_mm: f32::INFINITY }
    }

    pub fn body(&self) -> Option<(Kind, Ellipse)> {
        match self.appearance.thing {
            Thing::Body(kind, shape) => Some((kind, shape)),
            Thing::Haulm { .. } | Thing::Hand { .. } => None,
        }
    }

    pub fn is_loose(&self) -> bool {
        self.bounces || self.roll != [0.0; 2]
    }

    pub fn velocity_mm_s(&self, belt_mm_s: f32) -> [f32; 2] {
        [belt_mm_s * self.roll[0] + self.skid_mm_s[0], belt_mm_s * (1.0 + self.roll[1]) + self.skid_mm_s[1]]
    }

    /// Below 1 when the two bodies overlap.
    pub fn separation(&self, other: &Self) -> f32 {
        let offset = [0, 1].map(|axis| other.place_mm[axis] - self.place_mm[axis]);
        match (self.body(), other.body()) {
            (Some((_, a)), Some((_, b))) if offset[1].abs() < a.long_radius + b.long_radius => a.separation(b, offset),
            _ => f32::INFINITY,
        }
    }
}

/// Of an ellipsoid with this outline.
pub fn volume_ml(shape: Ellipse) -> f32 {
    4.0 / 3.0 * PI * shape.long_radius * shape.short_radius.powi(2) * FLATNESS / 1000.0
}
