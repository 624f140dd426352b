//! One harvester's belt, painted once and then photographed as it runs down the picture.

use super::body::{Kind, Painter, Sprite};
use super::colour::Colour;
use super::cut_outs::CutOuts;
use super::ellipse::Ellipse;
use super::layer::{Axis, Layer};
use super::lens::Lens;
use super::light::Light;
use super::litter;
use super::skin::VARIETIES;
use super::soil::Soil;
use super::surface::{Bars, Surface, ground};
use crate::domain::{Picture, Size};
use crate::sim::dice::Dice;

pub struct Stage {
    soil: Soil,
    /// An endless loop, as is the ground.
    belt: Layer,
    ground: Option<Layer>,
    canvas: Layer,
    dice: Dice,
}

impl Stage {
    /// The bars are the rods of a see-through web, or else the ribs of a rubber belt.
    pub fn new(mut dice: Dice, size: Size, bar_pitch_px: usize, see_through: bool) -> Self {
        let (soil, pitch_px) = (Soil::loam(), bar_pitch_px.max(2) as f32);
        let (colour, bars) = if see_through {
            (Colour::CLEAR, Bars { pitch_px, fill: 0.35, colour: Colour::grey(0.3), roundness: 0.9 })
        } else {
            (Colour::grey(0.14), Bars { pitch_px, fill: 0.3, colour: Colour::grey(0.18), roundness: 0.4 })
        };
        let surface =
            Surface { colour, bars: Some(bars), travel: Axis::Y, streaks: 0.05, dust_cover: 0.3, dust_opacity: 0.5 };
        let loop_size = Size::new(size.width, (2 * size.height).next_multiple_of(pitch_px as usize));
        let mut belt = surface.paint(&mut dice, loop_size, &soil, 2.0 * pitch_px);
        litter::crumbs(&mut dice, &mut belt, &soil, 80, pitch_px / 10.0);
        let ground = see_through.then(|| ground(&mut dice, loop_size, &soil, Axis::Y, 2.0 * pitch_px));
        Self { soil, belt, ground, canvas: Layer::clear(size), dice }
    }

    pub fn body(&self, dice: &mut Dice, kind: Kind, shape: Ellipse) -> Sprite {
        let (variety, cut_outs) = (Some(VARIETIES[0]), &CutOuts::default());
        Painter { soil: self.soil, light: Light::HOOD, variety, cut_outs, photo_share: 0.0 }.paint(dice, kind, shape)
    }

    /// Takes a picture when the belt and the ground have run so far, with each sprite centred at its place.
    pub fn photograph<'a>(
        &mut self,
        belt_px: f64,
        ground_px: f64,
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
        Lens::TIDY.expose(&mut self.dice, &mut self.canvas)
    }
}
