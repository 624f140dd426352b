//! Whole labelled pictures, each with its own soil, crop, belt, light and camera.

use std::f32::consts::PI;

use super::body::{Kind, Painter};
use super::cut_outs::CutOuts;
use super::ellipse::Ellipse;
use super::layer::Layer;
use super::lens::Lens;
use super::light::Light;
use super::litter;
use super::skin::{ROCKS, VARIETIES};
use super::soil::Soil;
use super::surface::{Surface, ground, side_rails};
use crate::domain::{Label, Picture, Size};
use crate::sim::dice::Dice;

const SMALLEST_OBJECT_PX: f32 = 14.0;
const MOST_OBJECTS: f32 = 110.0;

pub struct Scene {
    pub picture: Picture,
    pub labels: Vec<Label>,
    pub jpeg_quality: u8,
}

/// The same seed and index always give the same scene.
pub fn random_scene(seed: u64, index: u64, size: Size, cut_outs: &CutOuts) -> Scene {
    let dice = &mut Dice::new(seed, index);
    let on_table = dice.chance(0.17);
    let object_px = typical_object_px(dice, size, on_table);
    let mut soil = Soil::random(dice);
    if on_table && dice.chance(0.7) {
        soil.cling = 0.0;
    }
    let painter = Painter {
        soil,
        light: Light::random(dice),
        variety: dice.chance(0.3).then(|| *dice.pick(&VARIETIES)),
        rocks: &ROCKS,
        cut_outs,
        photo_share: *dice.pick(&[0.2, 0.6, 0.8, 1.0]),
    };
    let surface = match (on_table, dice.chance(0.22)) {
        (true, _) => Surface::table(dice),
        (false, true) => Surface::rod_web(dice, object_px),
        (false, false) => Surface::belt(dice, object_px),
    };
    let mut canvas = backdrop(dice, size, &surface, &soil, object_px, on_table);

    let palm_px = object_px * dice.between(1.3, 2.0);
    let hand = (dice.chance(0.08) && palm_px < size.height as f32 / 3.0).then(|| reaching_hand(dice, size, palm_px));
    let impurity_share = match dice.below(if on_table { 3 } else { 12 }) {
        0 => 0.0,
        _ => dice.between(0.15, 0.8),
    };
    let clod_share = dice.between(0.3, 0.85);
    let mut labels = Vec::new();
    for (centre, shape) in scatter(dice, size, object_px, on_table) {
        if hand.as_ref().is_none_or(|hand| hand.sample(centre[0], centre[1]).opacity() == 0.0) {
            let kind = Kind::random(dice, impurity_share, clod_share);
            labels.extend(Label::seen(
                painter.paint(dice, kind, shape).lay_on(&mut canvas, centre),
                kind as usize,
                size,
            ));
        }
    }
    for _ in 0..dice.sometimes(if on_table { 0.05 } else { 0.3 }, 6.0) as usize {
        let length_px = (object_px * dice.between(1.5, 5.0)).min(size.height as f32 * 0.7);
        litter::haulm(dice, length_px).lay_on(&mut canvas, anywhere(dice, size, 0.0));
    }
    if let Some(hand) = hand {
        canvas.lay(&hand, 0, 0);
    }
    let picture = Lens::random(dice, surface.travel, object_px).expose(dice, &mut canvas);
    let lowest_quality = if dice.chance(0.25) { 45.0 } else { 82.0 };
    Scene { picture, labels, jpeg_quality: dice.between(lowest_quality, 97.0) as u8 }
}

fn typical_object_px(dice: &mut Dice, size: Size, on_table: bool) -> f32 {
    let share = match (on_table, dice.chance(0.75)) {
        (true, _) => dice.scale(0.06, 0.7),
        (false, true) => dice.scale(0.065, 0.125),
        (false, false) => dice.scale(0.05, 0.4),
    };
    (share * size.width.min(size.height) as f32).max(SMALLEST_OBJECT_PX)
}

fn backdrop(dice: &mut Dice, size: Size, surface: &Surface, soil: &Soil, object_px: f32, on_table: bool) -> Layer {
    let mut canvas = surface.paint(dice, size, soil, object_px, 0.0);
    if surface.colour.opacity() == 0.0 {
        let web = std::mem::replace(&mut canvas, ground(dice, size, soil, surface.travel, object_px, 0.0));
        canvas.lay(&web, 0, 0);
    }
    let crumbs = dice.sometimes(if on_table { 0.1 } else { 0.5 }, 200.0) as usize;
    litter::crumbs(dice, &mut canvas, soil, crumbs, (object_px / 12.0).min(3.5));
    if !on_table && dice.chance(0.25) {
        side_rails(dice, &mut canvas, surface.travel);
    }
    canvas
}

/// A picture-sized layer with a hand that reaches in from one side.
fn reaching_hand(dice: &mut Dice, size: Size, palm_px: f32) -> Layer {
    let inwards = palm_px * dice.between(0.0, 2.2);
    let (x, heading) = *dice.pick(&[(inwards, 0.0), (size.width as f32 - inwards, PI)]);
    let (y, heading) = (dice.between(0.0, size.height as f32), heading + dice.normal(0.35));
    let mut layer = Layer::clear(size);
    litter::hand(dice, palm_px, heading).lay_on(&mut layer, [x, y]);
    layer
}

fn anywhere(dice: &mut Dice, size: Size, margin_px: f32) -> [f32; 2] {
    [size.width, size.height].map(|side| dice.between(-margin_px, side as f32 + margin_px))
}

/// Places shapes before they have a class, so that size and place say nothing of it.
fn scatter(dice: &mut Dice, size: Size, object_px: f32, on_table: bool) -> Vec<([f32; 2], Ellipse)> {
    let cover = if dice.chance(0.82) { dice.between(0.15, 0.5) } else { dice.scale(0.01, 0.3) };
    let count = (cover * size.area() as f32 / object_px.powi(2)).ceil().min(MOST_OBJECTS) as usize;
    let count = if dice.chance(0.02) { 0 } else { count };
    let (size_spread, huddle, closest) = (dice.between(0.12, 0.36), dice.between(0.0, 0.5), dice.between(0.75, 1.0));
    let largest_px = (0.75 * size.height as f32).max(SMALLEST_OBJECT_PX);
    // People frame what they photograph; a belt carries things past the edge.
    let margin_px = object_px * if on_table && dice.chance(0.7) { -0.55 } else { 0.35 };
    let mut placed: Vec<([f32; 2], Ellipse)> = Vec::new();
    for _ in 0..count {
        let diameter = (object_px * dice.normal(size_spread).exp()).clamp(SMALLEST_OBJECT_PX, largest_px);
        let shape = Ellipse::random(dice, diameter);
        let free_place = (0..12).find_map(|_| {
            let centre = if !placed.is_empty() && dice.chance(huddle) {
                let ((beside, other), (sin, cos)) = (*dice.pick(&placed), dice.angle().sin_cos());
                let distance = (shape.reach([cos, sin]) + other.reach([cos, sin])) * dice.between(closest, 1.02);
                [beside[0] + distance * cos, beside[1] + distance * sin]
            } else {
                anywhere(dice, size, margin_px)
            };
            let is_clear = |([x, y], other): &([f32; 2], Ellipse)| {
                let offset = [x - centre[0], y - centre[1]];
                offset[0].abs().max(offset[1].abs()) > shape.long_radius + other.long_radius
                    || shape.separation(*other, offset) >= closest
            };
            placed.iter().all(is_clear).then_some(centre)
        });
        placed.extend(free_place.map(|centre| (centre, shape)));
    }
    placed
}
