//! What the objects lie on: belts, a see-through rod web over the ground, and tables.

use super::colour::{Colour, ramp};
use super::layer::{Axis, Layer};
use super::noise::{Noise, Patches, white};
use super::soil::Soil;
use crate::domain::Size;
use crate::sim::dice::Dice;

/// Ribs, bars or rods across the direction of travel.
#[derive(Clone, Copy)]
pub struct Bars {
    pub pitch_px: f32,
    /// The share of the pitch that a bar fills.
    pub fill: f32,
    pub colour: Colour,
    /// From 0 for a flat stripe to 1 for a round rod.
    pub roundness: f32,
}

impl Bars {
    fn over(&self, beneath: Colour, along_px: f32) -> Colour {
        let turns = along_px / self.pitch_px;
        let from_middle = (turns - turns as u32 as f32 - 0.5) * self.pitch_px;
        let half_width = self.fill * self.pitch_px / 2.0;
        let side = from_middle / half_width;
        let bar = self.colour.lit(1.0 + self.roundness * (0.3 - 0.8 * side * side - 0.25 * side).max(-0.8));
        beneath.towards(bar, ramp((half_width - from_middle.abs()) / 1.5))
    }
}

#[derive(Clone, Copy)]
pub struct Surface {
    /// Clear between the rods of a web.
    pub colour: Colour,
    pub bars: Option<Bars>,
    pub travel: Axis,
    /// The contrast of scuffs or wood grain along the travel.
    pub streaks: f32,
    pub dust_cover: f32,
    pub dust_opacity: f32,
}

impl Surface {
    pub fn belt(dice: &mut Dice, object_px: f32) -> Self {
        let colour = if dice.chance(0.75) {
            Colour::grey(dice.scale(0.06, 0.35)).varied(dice, 0.0, 0.05)
        } else {
            let dyes = [
                Colour::rgb(36, 96, 66),
                Colour::rgb(40, 84, 160),
                Colour::rgb(210, 210, 200),
                Colour::rgb(120, 60, 44),
            ];
            dice.pick(&dyes).varied(dice, 0.2, 0.1)
        };
        let bars = dice.chance(0.65).then(|| Bars {
            pitch_px: (object_px * dice.scale(0.12, 2.0)).max(4.0),
            fill: dice.between(0.12, 0.6),
            colour: colour.lit(dice.scale(0.5, 2.0)),
            roundness: dice.sometimes(0.5, 1.0),
        });
        Self {
            colour,
            bars,
            travel: if dice.chance(0.65) { Axis::Y } else { Axis::X },
            streaks: dice.sometimes(0.4, 0.15),
            dust_cover: dice.sometimes(0.85, 0.8),
            dust_opacity: dice.between(0.35, 0.95),
        }
    }

    pub fn rod_web(dice: &mut Dice, object_px: f32) -> Self {
        let rods = Bars {
            pitch_px: (object_px * dice.between(0.4, 0.9)).max(6.0),
            fill: dice.between(0.25, 0.55),
            colour: Colour::grey(dice.scale(0.1, 0.6)).towards(Colour::rgb(110, 66, 40), dice.sometimes(0.4, 0.7)),
            roundness: dice.between(0.5, 1.0),
        };
        Self { colour: Colour::CLEAR, bars: Some(rods), ..Self::belt(dice, object_px) }
    }

    pub fn table(dice: &mut Dice) -> Self {
        let (colour, streaks) = match dice.below(6) {
            0 => (Colour::grey(dice.between(0.85, 1.1)), 0.0),
            1 => (Colour::grey(dice.between(0.0, 0.1)), 0.0),
            2 => (Colour::grey(dice.between(0.1, 0.9)), dice.sometimes(0.3, 0.05)),
            3 => (Colour::rgb(160, 116, 72).varied(dice, 0.3, 0.1), dice.between(0.03, 0.16)),
            _ => (Colour::any(dice), dice.sometimes(0.3, 0.05)),
        };
        Self { colour, streaks, bars: None, dust_cover: dice.sometimes(0.15, 0.1), ..Self::belt(dice, 1.0) }
    }

    /// Another `aside_px` gives another piece of the same surface.
    pub fn paint(&self, dice: &mut Dice, size: Size, soil: &Soil, object_px: f32, aside_px: f32) -> Layer {
        let [drift_px, streak_px, grain_px] =
            [object_px * dice.scale(0.8, 6.0), dice.scale(6.0, 40.0), dice.scale(1.5, 5.0)];
        let drifts = Noise::fractal(dice, drift_px).stretched(1.0, 1.0 + dice.sometimes(0.4, 4.0));
        let dust = Patches::new(drifts, self.dust_cover, dice.scale(0.15, 1.2));
        let dust_colour = soil.colour.lit(dice.between(0.65, 1.15));
        let (streaks, grain) = (Noise::fractal(dice, streak_px).stretched(1.0, 25.0), Noise::smooth(dice, grain_px));
        let (grittiness, start_px) = (dice.between(0.0, 0.2), dice.between(0.0, 500.0));
        Layer::from_fn(size, |x, y| {
            let (across, along) = if self.travel == Axis::Y { (x + aside_px, y) } else { (y + aside_px, x) };
            let mut colour = self.bars.map_or(self.colour, |bars| bars.over(self.colour, along + start_px));
            if colour.opacity() > 0.0 && self.streaks > 0.0 {
                colour = colour.lit(1.0 + self.streaks * streaks.at(across, along));
            }
            if colour.opacity() > 0.0 && self.dust_cover > 0.0 {
                let share = (dust.at(across, along) + grittiness * grain.at(x, y)).clamp(0.0, 1.0);
                colour = colour.towards(dust_colour * colour.opacity(), share * self.dust_opacity);
            }
            colour
        })
    }
}

/// The field beneath a rod web: in shade, out of focus, and streaked by the harvester's own speed.
pub fn ground(dice: &mut Dice, size: Size, soil: &Soil, travel: Axis, object_px: f32, aside_px: f32) -> Layer {
    let (lump_px, streak) = (object_px * dice.scale(0.4, 2.0), dice.scale(1.0, 6.0));
    let lumps = Noise::fractal(dice, lump_px);
    let lumps = if travel == Axis::Y { lumps.stretched(1.0, streak) } else { lumps.stretched(streak, 1.0) };
    let (colour, contrast) = (soil.colour.lit(dice.between(0.2, 0.85)), dice.between(0.08, 0.3));
    let mut grit = white(dice);
    Layer::from_fn(size, |x, y| {
        colour.lit(1.0 + contrast * lumps.at(x + aside_px, y) + 0.03 * grit.next().unwrap_or_default())
    })
}

/// The machine's frame, along both sides of the belt.
pub fn side_rails(dice: &mut Dice, canvas: &mut Layer, travel: Axis) {
    let paint = if dice.chance(0.5) { Colour::any(dice).lit(0.7) } else { Colour::grey(dice.between(0.05, 0.7)) };
    let (width, height) = (canvas.size.width as f32, canvas.size.height as f32);
    let span = if travel == Axis::Y { width } else { height };
    let reach = span * dice.between(0.02, 0.12);
    for edge in [0.0, span] {
        let line = if travel == Axis::Y { [[edge, 0.0], [edge, height]] } else { [[0.0, edge], [width, edge]] };
        canvas.paint_near(line, reach, |x, y| {
            let inwards = (if travel == Axis::Y { x } else { y } - edge).abs();
            paint.lit(1.0 - 0.4 * (inwards / reach).powi(6)) * ramp(reach - inwards)
        });
    }
}
