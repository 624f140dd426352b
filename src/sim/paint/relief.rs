use super::body::{Kind, Painter};
use super::colour::Colour;
use super::light::Light;
use super::noise::Noise;
use crate::sim::dice::Dice;

/// How an object's surface catches the light.
pub struct Relief {
    contrast: f32,
    gloss: f32,
    bumps: Noise,
    bump_step_px: [f32; 2],
    bump_height: f32,
    mud_bump_height: f32,
    /// The normals of a broken stone's flat faces.
    facets: Vec<[f32; 2]>,
}

impl Relief {
    pub fn random(dice: &mut Dice, painter: &Painter, kind: Kind, is_photo: bool, radius_px: f32) -> Self {
        let Painter { soil, light, .. } = painter;
        let earthy = 0.22 * soil.roughness.powi(2) * dice.between(0.3, 1.0);
        let bump_px = radius_px * dice.scale(0.4, 1.1);
        let facets = if kind == Kind::Stone && !is_photo && dice.chance(0.5) { 3 + dice.below(5) } else { 0 };
        Self {
            // A photo has some shading of its own.
            contrast: light.contrast * if is_photo { dice.between(0.5, 1.0) } else { dice.between(0.8, 1.2) },
            gloss: (0.35 * soil.wetness + dice.sometimes(0.25, 0.15)) * light.contrast,
            bumps: Noise::fractal(dice, bump_px),
            bump_step_px: [0, 1].map(|axis| (light.towards[axis] + 0.1) * bump_px * 0.3),
            bump_height: [0.02, earthy, 0.08][kind as usize]
                * if kind == Kind::Clod { 1.0 } else { dice.between(0.0, 1.0) },
            mud_bump_height: earthy * dice.between(0.0, 0.8),
            facets: (0..facets).map(|_| [dice.between(-0.65, 0.65), dice.between(-0.65, 0.65)]).collect(),
        }
    }

    pub fn shade(&self, colour: Colour, light: &Light, [x, y]: [f32; 2], mut normal: [f32; 2], soiled: f32) -> Colour {
        let gap = |facet: &&[f32; 2]| (facet[0] - normal[0]).powi(2) + (facet[1] - normal[1]).powi(2);
        if let Some(facet) = self.facets.iter().min_by(|a, b| gap(a).total_cmp(&gap(b))) {
            normal = [0, 1].map(|axis| 0.35 * normal[axis] + 0.65 * facet[axis]);
        }
        let height = self.bump_height + (self.mud_bump_height - self.bump_height) * soiled;
        let bump = if height > 0.015 {
            height * (self.bumps.at(x, y) - self.bumps.at(x + self.bump_step_px[0], y + self.bump_step_px[1]))
        } else {
            0.0
        };
        let facing = light.facing(normal[0], normal[1]);
        let gain = (1.0 + self.contrast * (facing - 0.75) + bump).max(0.1);
        colour.lit(gain).towards(Colour::WHITE, self.gloss * (facing + bump).min(1.0).powi(32))
    }
}
