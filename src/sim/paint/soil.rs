//! One field's soil: its clods, the mud on its crop and the dust on its belt are all this colour.

use super::colour::Colour;
use super::noise::{Noise, Patches};
use crate::sim::dice::Dice;

#[derive(Clone, Copy)]
pub struct Soil {
    pub colour: Colour,
    /// From 0 for dust to 1 for shining mud.
    pub wetness: f32,
    /// How much of the crop it typically hides, from 0 to 1.
    pub cling: f32,
    /// How often it clings as an even film and not in patches.
    filminess: f32,
    /// From 0 for smooth clods to 1 for crumbly ones.
    pub roughness: f32,
    grain_px: f32,
    grain_contrast: f32,
    mottle_contrast: f32,
}

impl Soil {
    pub fn random(dice: &mut Dice) -> Self {
        // Most soils are brown loam; the rest are red clay, grey silt, pale sand or black peat.
        let (red, blueness, greenness) = if dice.chance(0.7) {
            (dice.between(0.3, 0.56), dice.between(0.46, 0.72), dice.between(0.52, 0.72))
        } else {
            (dice.between(0.17, 0.66), dice.between(0.38, 0.86), dice.between(0.3, 0.7))
        };
        let blue = red * blueness;
        Self {
            colour: Colour([red, blue + (red - blue) * greenness, blue, 1.0]),
            wetness: dice.sometimes(0.3, 1.0),
            cling: if dice.chance(0.12) { 0.0 } else { dice.between(0.2, 0.75) },
            filminess: dice.between(0.0, 2.0),
            // Sand is pale and crumbles; only darker clay rolls into smooth balls.
            roughness: dice.between((4.0 * (red - 0.5)).max(0.0), 1.0),
            grain_px: dice.scale(1.3, 4.5),
            grain_contrast: dice.scale(0.025, 0.13),
            mottle_contrast: dice.scale(0.04, 0.15),
        }
    }

    pub fn loam() -> Self {
        Self {
            colour: Colour::rgb(118, 94, 66),
            wetness: 0.1,
            cling: 0.35,
            filminess: 0.6,
            roughness: 0.6,
            grain_px: 2.5,
            grain_contrast: 0.07,
            mottle_contrast: 0.08,
        }
    }

    pub fn dyed(self, colour: Colour, wetness: f32, roughness: f32) -> Self {
        Self { colour, wetness, roughness, ..self }
    }

    /// The soil as it lies on, or makes up, one object.
    pub fn earth(&self, dice: &mut Dice, radius_px: f32) -> Earth {
        let mottle_px = radius_px * dice.scale(0.3, 1.2);
        Earth {
            colour: self.colour.varied(dice, 0.11, 0.02),
            grain: Noise::smooth(dice, self.grain_px * (radius_px / 25.0).max(1.0).sqrt()),
            grain_contrast: self.grain_contrast * dice.scale(0.75, 1.3),
            mottle: Noise::fractal(dice, mottle_px),
            mottle_contrast: self.mottle_contrast * dice.scale(0.75, 1.3),
        }
    }

    pub fn mud(&self, dice: &mut Dice, radius_px: f32) -> Mud {
        let amount = (self.cling * dice.between(0.2, 1.6)).min(0.9);
        let (film, cover) = match (dice.chance(self.filminess), dice.chance(0.5)) {
            (true, true) => (amount, 0.0),
            (true, false) => (amount * 0.6, amount * 0.4 / (1.0 - amount * 0.6)),
            (false, _) => (0.0, amount),
        };
        let [patch_px, film_px] = [(); 2].map(|()| radius_px * dice.scale(0.4, 1.8));
        Mud {
            patches: Patches::new(Noise::fractal(dice, patch_px), cover, dice.scale(0.35, 5.0)),
            patch_opacity: dice.between(0.75, 1.0),
            film,
            film_unevenness: dice.between(0.15, 1.2) * film * (1.0 - film),
            film_noise: Noise::fractal(dice, film_px),
        }
    }
}

pub struct Earth {
    colour: Colour,
    grain: Noise,
    grain_contrast: f32,
    mottle: Noise,
    mottle_contrast: f32,
}

impl Earth {
    pub fn at(&self, x: f32, y: f32) -> Colour {
        self.colour.lit(1.0 + self.grain_contrast * self.grain.at(x, y) + self.mottle_contrast * self.mottle.at(x, y))
    }
}

pub struct Mud {
    patches: Patches,
    patch_opacity: f32,
    film: f32,
    film_unevenness: f32,
    film_noise: Noise,
}

impl Mud {
    pub fn opacity_at(&self, x: f32, y: f32) -> f32 {
        let film = (self.film + self.film_unevenness * self.film_noise.at(x, y)).clamp(0.0, 1.0);
        film + (1.0 - film) * self.patch_opacity * self.patches.at(x, y)
    }
}
