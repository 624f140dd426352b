//! The clean surface of a potato or a stone, from code. Lengths are in the object's radii.

use super::colour::{Colour, ramp};
use super::noise::{Noise, Patches};
use crate::sim::dice::Dice;

#[derive(Clone, Copy)]
pub struct Variety {
    pub colour: Colour,
    /// The most of its skin that turns corky.
    netting: f32,
}

impl Variety {
    pub const fn new(red: u8, green: u8, blue: u8, netting: f32) -> Self {
        Self { colour: Colour::rgb(red, green, blue), netting }
    }
}

pub const VARIETIES: [Variety; 12] = [
    Variety::new(208, 172, 98, 0.3),   // yellow
    Variety::new(214, 168, 78, 0.3),   // gold
    Variety::new(206, 186, 132, 0.1),  // white
    Variety::new(224, 204, 160, 0.1),  // cream
    Variety::new(188, 152, 96, 0.45),  // buff
    Variety::new(168, 134, 86, 0.6),   // russet
    Variety::new(150, 112, 70, 0.6),   // dark russet
    Variety::new(150, 58, 60, 0.4),    // red
    Variety::new(164, 96, 80, 0.5),    // brick
    Variety::new(204, 136, 120, 0.25), // pink
    Variety::new(90, 56, 78, 0.25),    // purple
    Variety::new(66, 56, 54, 0.15),    // blue-black
];

pub const ROCKS: [Colour; 10] = [
    Colour::rgb(132, 134, 136), // grey
    Colour::rgb(158, 160, 160),
    Colour::rgb(122, 132, 146), // slate
    Colour::rgb(96, 100, 106),
    Colour::rgb(62, 64, 70),    // basalt
    Colour::rgb(216, 216, 212), // quartz
    Colour::rgb(190, 186, 174), // limestone
    Colour::rgb(146, 138, 128), // sandstone
    Colour::rgb(142, 116, 110), // red granite
    Colour::rgb(120, 128, 120), // greenstone
];

pub fn rock_colour(dice: &mut Dice, rocks: &[Colour]) -> Colour {
    dice.pick(rocks).varied(dice, 0.12, 0.025)
}

/// Blotches, flecks or dots of one colour.
struct Marking {
    patches: Patches,
    colour: Colour,
    opacity: f32,
}

impl Marking {
    fn new(dice: &mut Dice, noise: fn(&mut Dice, f32) -> Noise, size: [f32; 2], cover: f32, colour: Colour) -> Self {
        let size = dice.scale(size[0], size[1]);
        let patches = Patches::new(noise(dice, size), cover, dice.scale(0.7, 3.0));
        Self { patches, colour, opacity: if cover > 0.0 { dice.between(0.35, 0.9) } else { 0.0 } }
    }
}

struct Eye {
    centre: [f32; 2],
    radius: f32,
    depth: f32,
}

pub struct Skin {
    colour: Colour,
    cloud: Noise,
    cloud_contrast: f32,
    markings: Vec<Marking>,
    eyes: Vec<Eye>,
    /// Veins follow this field's zero line.
    veins: Option<(Noise, f32, Colour)>,
}

impl Skin {
    pub fn potato(dice: &mut Dice, variety: Variety) -> Self {
        let colour = variety.colour.varied(dice, 0.08, 0.04);
        let cork = Colour::rgb(160, 124, 76).varied(dice, 0.16, 0.04);
        let blemish = *dice.pick(&[colour.lit(0.55), Colour::rgb(104, 72, 42), Colour::rgb(170, 84, 70), cork]);
        let lenticel = if dice.chance(0.7) { colour.lit(0.55) } else { cork.lit(1.25) };
        let covers = [(0.8, variety.netting), (0.6, variety.netting), (0.5, 0.15), (0.8, 0.07)];
        let [scurf, netting, blemishes, lenticels] = covers.map(|(often, most)| dice.sometimes(often, most));
        let markings = vec![
            Marking::new(dice, Noise::fractal, [0.25, 0.9], scurf, cork),
            Marking::new(dice, Noise::smooth, [0.04, 0.1], netting, colour.towards(cork, 0.5).lit(0.7)),
            Marking::new(dice, Noise::fractal, [0.25, 0.7], blemishes, blemish),
            Marking::new(dice, Noise::smooth, [0.05, 0.12], lenticels, lenticel),
        ];
        let eyes = (0..dice.below(6))
            .map(|_| Eye {
                centre: [dice.between(-0.8, 0.8), dice.between(-0.8, 0.8)],
                radius: dice.between(0.05, 0.15),
                depth: dice.between(0.2, 0.6),
            })
            .collect();
        Self { eyes, ..Self::clouded(dice, colour, 0.09, markings) }
    }

    pub fn stone(dice: &mut Dice, rocks: &[Colour]) -> Self {
        let colour = rock_colour(dice, rocks);
        let stain = rock_colour(dice, rocks);
        let [stains, dark, pale] =
            [(0.5, 0.5), (0.35, 0.3), (0.35, 0.3)].map(|(often, most)| dice.sometimes(often, most));
        let markings = vec![
            Marking::new(dice, Noise::fractal, [0.5, 1.6], stains, stain),
            Marking::new(dice, Noise::smooth, [0.05, 0.2], dark, colour.lit(0.45)),
            Marking::new(dice, Noise::smooth, [0.05, 0.2], pale, colour.towards(Colour::WHITE, 0.6)),
        ];
        let veins = dice.chance(0.25).then(|| {
            let vein = if dice.chance(0.7) { colour.towards(Colour::WHITE, 0.6) } else { colour.lit(0.5) };
            (Noise::smooth(dice, 1.0).stretched(1.0, 5.0), dice.between(0.08, 0.3), vein)
        });
        Self { veins, ..Self::clouded(dice, colour, 0.16, markings) }
    }

    fn clouded(dice: &mut Dice, colour: Colour, most_contrast: f32, mut markings: Vec<Marking>) -> Self {
        markings.retain(|marking| marking.opacity > 0.0);
        let size = dice.scale(0.5, 1.8);
        let (cloud, cloud_contrast) = (Noise::fractal(dice, size), dice.between(0.02, most_contrast));
        Self { colour, cloud, cloud_contrast, markings, eyes: Vec::new(), veins: None }
    }

    pub fn at(&self, x: f32, y: f32) -> Colour {
        let mut colour = self.colour;
        for marking in &self.markings {
            colour = colour.towards(marking.colour, marking.opacity * marking.patches.at(x, y));
        }
        if let Some((field, width, vein)) = &self.veins {
            colour = colour.towards(*vein, ramp(0.5 - field.at(x, y).abs() / width));
        }
        for Eye { centre, radius, depth } in &self.eyes {
            let distance = ((x - centre[0]).powi(2) * 2.0 + (y - centre[1]).powi(2)) / (radius * radius);
            if distance < 1.0 {
                colour = colour * Colour::WHITE.towards(Colour::rgb(60, 30, 10), depth * (1.0 - distance));
            }
        }
        colour.lit(1.0 + self.cloud_contrast * self.cloud.at(x, y))
    }
}
