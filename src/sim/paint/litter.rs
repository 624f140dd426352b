//! Things on a belt that are neither crop nor impurity, and so carry no label.

use std::f32::consts::PI;

use super::body::Sprite;
use super::colour::{Colour, ramp};
use super::layer::Layer;
use super::noise::Noise;
use super::soil::Soil;
use crate::domain::{PixelBox, Size};
use crate::sim::dice::Dice;

/// Draws round strokes in one colour.
struct Brush {
    colour: Colour,
    weave: Noise,
}

impl Brush {
    fn new(dice: &mut Dice, colour: Colour) -> Self {
        let weave_px = dice.scale(6.0, 30.0);
        Self { colour, weave: Noise::fractal(dice, weave_px) }
    }

    /// Returns where the stroke ends.
    fn stroke(&self, layer: &mut Layer, from: [f32; 2], heading: f32, length: f32, radii: [f32; 2]) -> [f32; 2] {
        let ((sin, cos), to) = (heading.sin_cos(), step(from, heading, length));
        layer.paint_near([from, to], radii[0].max(radii[1]), |x, y| {
            let (x, y) = (x - from[0], y - from[1]);
            let along = (x * cos + y * sin).clamp(0.0, length);
            let distance = ((x - along * cos).powi(2) + (y - along * sin).powi(2)).sqrt();
            let radius = radii[0] + (radii[1] - radii[0]) * along / length;
            if distance > radius + 0.5 {
                return Colour::CLEAR;
            }
            let side = ((y * cos - x * sin) / radius).clamp(-1.0, 1.0);
            self.colour.lit(1.05 - 0.3 * side * side + 0.07 * self.weave.at(x, y)) * ramp(radius - distance)
        });
        to
    }
}

fn step([x, y]: [f32; 2], heading: f32, length: f32) -> [f32; 2] {
    [x + length * heading.cos(), y + length * heading.sin()]
}

/// A clear sprite that reaches `reach_px` each way, and its centre.
fn blank(reach_px: f32) -> (Sprite, [f32; 2]) {
    let half = reach_px.ceil().max(1.0);
    let layer = Layer::clear(Size::new(2 * half as usize, 2 * half as usize));
    (Sprite { layer, bounds: PixelBox::new(-half, -half, half, half) }, [half, half])
}

/// A crooked stem, green or dried, with a few leaves.
pub fn haulm(dice: &mut Dice, length_px: f32) -> Sprite {
    const JOINTS: usize = 8;
    let (mut sprite, centre) = blank(length_px * 0.7);
    let colours =
        [Colour::rgb(84, 116, 48), Colour::rgb(176, 156, 96), Colour::rgb(88, 66, 40), Colour::rgb(132, 136, 62)];
    let colour = dice.pick(&colours).varied(dice, 0.15, 0.05);
    let (stem, leaf) = (Brush::new(dice, colour), Brush::new(dice, colour.towards(colours[0], 0.6)));
    let (mut heading, radius) = (dice.angle(), (length_px * dice.scale(0.006, 0.022)).max(0.6));
    let (mut joint, leafiness) = (step(centre, heading + PI, length_px / 2.0), dice.sometimes(0.5, 0.6));
    for _ in 0..JOINTS {
        joint = stem.stroke(&mut sprite.layer, joint, heading, length_px / JOINTS as f32, [radius; 2]);
        heading += dice.normal(0.18);
        let (side, shoot) = (heading + dice.normal(1.0), length_px * dice.between(0.04, 0.1));
        if dice.chance(leafiness) {
            let widest = leaf.stroke(&mut sprite.layer, joint, side, shoot, [0.5, shoot * 0.4]);
            leaf.stroke(&mut sprite.layer, widest, side, shoot, [shoot * 0.4, 0.5]);
        } else if dice.chance(0.25) {
            stem.stroke(&mut sprite.layer, joint, side, shoot * 2.0, [radius * 0.7, 0.5]);
        }
    }
    sprite
}

/// A gloved hand with its sleeve, its palm at the centre and its fingers along `heading`.
pub fn hand(dice: &mut Dice, palm_px: f32, heading: f32) -> Sprite {
    let (mut sprite, centre) = blank(palm_px * 3.2);
    let gloves = [
        Colour::rgb(50, 110, 200),
        Colour::rgb(235, 120, 40),
        Colour::rgb(225, 222, 210),
        Colour::rgb(45, 45, 50),
        Colour::any(dice),
    ];
    let [glove, sleeve] =
        [dice.pick(&gloves).varied(dice, 0.1, 0.05), Colour::any(dice).lit(0.6)].map(|colour| Brush::new(dice, colour));
    let (layer, spread) = (&mut sprite.layer, dice.between(0.04, 0.22));
    for (place, length) in [(-1.5, 0.65), (-0.5, 0.85), (0.5, 0.92), (1.5, 0.8)] {
        let knuckle = step(step(centre, heading, palm_px * 0.35), heading + PI / 2.0, place * palm_px * 0.25);
        glove.stroke(layer, knuckle, heading + place * spread, palm_px * length, [palm_px * 0.14, palm_px * 0.11]);
    }
    let thumb = heading + dice.pick(&[-1.0, 1.0]) * dice.between(0.7, 1.2);
    glove.stroke(layer, step(centre, heading + PI, palm_px * 0.3), thumb, palm_px, [palm_px * 0.22, palm_px * 0.12]);
    let wrist = glove.stroke(layer, centre, heading + PI, palm_px, [palm_px * 0.52, palm_px * 0.34]);
    sleeve.stroke(
        layer,
        step(wrist, heading + PI, palm_px * 0.2),
        heading + PI,
        palm_px * 1.5,
        [palm_px * 0.42, palm_px * 0.5],
    );
    sprite
}

/// Scatters loose soil, each crumb well under the size of the smallest clod.
pub fn crumbs(dice: &mut Dice, surface: &mut Layer, soil: &Soil, count: usize, largest_radius_px: f32) {
    for _ in 0..count {
        let place = [surface.size.width, surface.size.height].map(|side| dice.between(0.0, side as f32));
        let (colour, radius) = (soil.colour.varied(dice, 0.2, 0.02), dice.scale(0.6, largest_radius_px.max(0.7)));
        Brush::new(dice, colour).stroke(surface, place, dice.angle(), radius, [radius, radius * 0.6]);
    }
}
