//! One potato, clod or stone, painted with its shadow on a small layer of its own.

use super::colour::{Colour, ramp};
use super::cut_outs::{CutOut, CutOuts};
use super::ellipse::Ellipse;
use super::layer::Layer;
use super::light::Light;
use super::outline::Outline;
use super::relief::Relief;
use super::skin::{Skin, VARIETIES, Variety, rock_colour};
use super::soil::Soil;
use crate::domain::{PixelBox, Size};
use crate::sim::dice::Dice;

/// In the order of [`Class::harvest`](crate::domain::Class::harvest).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Potato,
    Clod,
    Stone,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Potato, Self::Clod, Self::Stone];

    pub fn name(self) -> &'static str {
        ["potato", "clod", "stone"][self as usize]
    }

    /// A potato, or with probability `impurity_share` a clod or a stone.
    pub fn random(dice: &mut Dice, impurity_share: f32, clod_share_of_impurities: f32) -> Self {
        match (dice.chance(impurity_share), dice.chance(clod_share_of_impurities)) {
            (false, _) => Self::Potato,
            (true, true) => Self::Clod,
            (true, false) => Self::Stone,
        }
    }
}

pub struct Sprite {
    pub(super) layer: Layer,
    /// The object without its shadow, measured from its centre, which is the layer's centre.
    pub bounds: PixelBox,
}

impl Sprite {
    /// Lays the sprite at the nearest whole pixel, and returns the object's box there.
    pub(super) fn lay_on(&self, canvas: &mut Layer, centre: [f32; 2]) -> PixelBox {
        let ([x, y], Size { width, height }) = (centre.map(f32::round), self.layer.size);
        canvas.lay(&self.layer, x as isize - width as isize / 2, y as isize - height as isize / 2);
        self.bounds_at(centre)
    }

    pub fn bounds_at(&self, centre: [f32; 2]) -> PixelBox {
        let [x, y] = centre.map(f32::round);
        PixelBox::new(self.bounds.x0 + x, self.bounds.y0 + y, self.bounds.x1 + x, self.bounds.y1 + y)
    }
}

/// What the objects of one scene have in common.
pub struct Painter<'a> {
    pub soil: Soil,
    pub light: Light,
    /// None for a mixed lot.
    pub variety: Option<Variety>,
    pub rocks: &'a [Colour],
    pub cut_outs: &'a CutOuts,
    /// How many objects have a photo for a skin, of the classes that have photos.
    pub photo_share: f32,
}

enum Face<'a> {
    Photo { cut_out: &'a CutOut, copy: &'a Layer, filter: Colour, turn: Ellipse },
    Drawn(Skin),
    Earth,
}

impl Painter<'_> {
    pub fn paint(&self, dice: &mut Dice, kind: Kind, shape: Ellipse) -> Sprite {
        let radius_px = shape.mean_radius();
        let face = self.face(dice, kind, shape);
        let outline = self.outline(dice, kind, &face);
        let (earth, mud) = (self.soil.earth(dice, radius_px), self.soil.mud(dice, radius_px));
        let relief = Relief::random(dice, self, kind, matches!(face, Face::Photo { .. }), radius_px);
        let bounds = bounds_of(&outline, shape);
        let shadow = self.light.shadow_offset().map(|offset| offset * shape.short_radius);

        let size = self.layer_size(bounds, shape);
        let mut layer = Layer::from_fn(size, |x, y| {
            let (x, y) = (x - (size.width / 2) as f32, y - (size.height / 2) as f32);
            let [u, v] = shape.to_unit(x, y);
            let (distance, edge) = ((u * u + v * v).sqrt().max(1e-6), outline.radius_towards(u, v));
            let cover = ((edge - distance) * radius_px + 0.5).clamp(0.0, 1.0);
            let beneath = if cover < 1.0 {
                self.shadow(&outline, shape.to_unit(x - shadow[0], y - shadow[1]))
            } else {
                Colour::CLEAR
            };
            if cover == 0.0 {
                return beneath;
            }
            let (direction, depth) = ([u / distance, v / distance], (distance / edge).min(1.0));
            let clean = match &face {
                Face::Photo { cut_out, copy, filter, turn } => {
                    cut_out.colour(copy, turn.turned(direction[0], direction[1]), depth) * *filter
                }
                Face::Drawn(skin) => skin.at(x / radius_px, y / radius_px),
                Face::Earth => earth.at(x, y),
            };
            let soiled = if kind == Kind::Clod { 0.0 } else { mud.opacity_at(x, y) };
            let colour = if soiled > 0.01 { clean.towards(earth.at(x, y), soiled) } else { clean };
            // The edge's bumps fade inwards, or they would run to the centre as spokes.
            let slope = distance + (depth - distance) * depth * depth;
            let normal = shape.turned(direction[0] * slope, direction[1] * slope);
            beneath.towards(relief.shade(colour, &self.light, [x, y], normal, soiled), cover)
        });
        layer.blur(dice.sometimes(0.3, 0.9));
        Sprite { layer, bounds }
    }

    fn face(&self, dice: &mut Dice, kind: Kind, shape: Ellipse) -> Face<'_> {
        let variety = self.variety.unwrap_or_else(|| *dice.pick(&VARIETIES));
        let photos = self.cut_outs.of(kind);
        if photos.is_empty() || !dice.chance(self.photo_share) {
            return match kind {
                Kind::Potato => Face::Drawn(Skin::potato(dice, variety)),
                Kind::Stone => Face::Drawn(Skin::stone(dice, self.rocks)),
                Kind::Clod => Face::Earth,
            };
        }
        let cut_out = dice.pick(photos);
        // A few photos must stand for every variety and rock, so some are dyed.
        let dye = match kind {
            Kind::Clod => self.soil.colour,
            Kind::Potato if dice.chance(0.3) => cut_out.mean.towards(variety.colour, dice.between(0.4, 1.0)),
            Kind::Stone if dice.chance(0.2) => rock_colour(dice, self.rocks),
            _ => cut_out.mean,
        };
        // One class's photos may all be sharper than another's.
        let detail = if dice.chance(0.25) { dice.between(0.3, 0.8) } else { 0.9 };
        Face::Photo {
            cut_out,
            copy: cut_out.copy_for(2.0 * shape.long_radius * detail),
            filter: cut_out.mean.filter_to(dye.varied(dice, 0.1, 0.03)),
            turn: Ellipse::random(dice, 1.0),
        }
    }

    fn outline(&self, dice: &mut Dice, kind: Kind, face: &Face) -> Outline {
        let crumbliness = (self.soil.roughness + dice.normal(0.2)).clamp(0.0, 1.0);
        let (lobes, crumbs) = match (kind, face) {
            (_, Face::Photo { cut_out, turn, .. }) if dice.chance(0.8) => {
                let turned = |x, y| {
                    let [x, y] = turn.turned(x, y);
                    cut_out.outline.radius_towards(x, y)
                };
                return Outline::from_fn(turned).normalised();
            }
            (Kind::Stone, _) if dice.chance(0.55) => return Outline::angular(dice),
            (Kind::Clod, _) if dice.chance(0.1) => return Outline::angular(dice),
            // Few clods are rolled smooth. Were many, a model would learn to eject every muddy tuber.
            (Kind::Clod, _) if dice.chance(0.05) => (dice.between(0.02, 0.09), 0.02),
            (Kind::Clod, _) => (dice.between(0.01, 0.08), 0.04 + 0.05 * crumbliness),
            (Kind::Potato | Kind::Stone, _) => (dice.between(0.01, 0.08), dice.sometimes(0.4, 0.015)),
        };
        Outline::lumpy(dice, lobes, crumbs)
    }

    fn layer_size(&self, bounds: PixelBox, shape: Ellipse) -> Size {
        let Light { shadow_darkness, shadow_softness, .. } = self.light;
        let shadow = if shadow_darkness > 0.0 { shape.long_radius * (shadow_softness / 2.0 + 0.05) } else { 0.0 };
        let [right, down] = self.light.shadow_offset().map(|offset| offset.abs() * shape.short_radius + shadow + 2.0);
        let side = |low: f32, high: f32, margin: f32| 2 * (high.max(-low) + margin).ceil() as usize;
        Size::new(side(bounds.x0, bounds.x1, right), side(bounds.y0, bounds.y1, down))
    }

    fn shadow(&self, outline: &Outline, [u, v]: [f32; 2]) -> Colour {
        let inside = outline.radius_towards(u, v) - (u * u + v * v).sqrt();
        Colour::BLACK * (self.light.shadow_darkness * ramp(inside / self.light.shadow_softness))
    }
}

fn bounds_of(outline: &Outline, shape: Ellipse) -> PixelBox {
    outline.corners().into_iter().fold(PixelBox::default(), |bounds, [u, v]| {
        let [x, y] = shape.turned(u * shape.long_radius, v * shape.short_radius);
        PixelBox::new(bounds.x0.min(x), bounds.y0.min(y), bounds.x1.max(x), bounds.y1.max(y))
    })
}
