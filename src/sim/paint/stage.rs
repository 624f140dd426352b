//! One harvester's belt, painted once and then photographed as it runs down the picture.

use super::body::{Kind, Painter, Sprite};
use super::colour::Colour;
use super::cut_outs::CutOuts;
use super::ellipse::Ellipse;
use super::field::{Field, Scenery};
use super::layer::{Axis, Layer};
use super::litter;
use super::surface::{Bars, Surface, ground};
use crate::domain::{Picture, Size};
use crate::sim::dice::Dice;

pub struct Stage {
    scenery: Scenery,
    /// An endless loop, as is the ground.
    belt: Layer,
    ground: Option<Layer>,
    canvas: Layer,
    dice: Dice,
}

impl Stage {
    /// The bars are the rods of a see-through web, or else the ribs of a rubber belt.
    ///
    /// A field's machine looks alike under every seed, but its dust and its ground lie differently.
    pub fn new(field: Field, seed: u64, size: Size, bar_pitch_px: usize, see_through: bool) -> Self {
        let (scenery, pitch_px) = (field.scenery(), bar_pitch_px.max(2) as f32);
        let (mut dice, soil) = (Dice::new(1 + field as u64, 4), scenery.soil);
        let aside_px = (seed.wrapping_sub(1).wrapping_mul(677) % 2003) as f32;
        let (colour, bars) = if see_through {
            (Colour::CLEAR, Bars { pitch_px, fill: 0.35, colour: scenery.rods, roundness: 0.9 })
        } else {
            (scenery.rubber, Bars { pitch_px, fill: 0.3, colour: scenery.ribs, roundness: 0.4 })
        };
        let surface =
            Surface { colour, bars: Some(bars), travel: Axis::Y, streaks: 0.05, dust_cover: 0.3, dust_opacity: 0.5 };
        let loop_size = Size::new(size.width, (2 * size.height).next_multiple_of(pitch_px as usize));
        let mut belt = surface.paint(&mut dice, loop_size, &soil, 2.0 * pitch_px, aside_px);
        litter::crumbs(&mut dice, &mut belt, &soil, 80, pitch_px / 10.0);
        let ground = see_through.then(|| ground(&mut dice, loop_size, &soil, Axis::Y, 2.0 * pitch_px, aside_px));
        Self { scenery, belt, ground, canvas: Layer::clear(size), dice }
    }

    pub fn body(&self, dice: &mut Dice, kind: Kind, shape: Ellipse) -> Sprite {
        let Scenery { soil, light, variety, ref rocks, .. } = self.scenery;
        let cut_outs = &CutOuts::default();
        Painter { soil, light, variety: Some(variety), rocks, cut_outs, photo_share: 0.0 }.paint(dice, kind, shape)
    }

    /// Takes a picture when the belt and the ground have run so far, with each sprite centred at its place.
    pub fn photograph<'a>(
        &mut self,
        belt_px: f64,
        ground_px: f64,
        brightness: f32,
        sprites: impl Iterator<Item = (&'a Sprite, [f32; 2])>,
    ) -> Picture {
        let layers = self.ground.iter().map(|ground| (ground, ground_px)).chain([(&self.belt, belt_px)]);
        for (layer, run_px) in layers {
            let length = layer.size.height as isize;
            let top = (run_px.round() as isize).rem_euclid(length);
            self.canvas.lay(layer, 0, top);
            self.canvas.lay(layer, 0, top - length);
        }
        for (sprite, centre) in sprites {
            sprite.lay_on(&mut self.canvas, centre);
        }
        self.scenery.lens.brightened(brightness).expose(&mut self.dice, &mut self.canvas)
    }
}
