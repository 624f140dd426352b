//! The simulated camera. An exposure only notes where things are; drawing waits until someone wants the picture.

use std::sync::Arc;

use super::dice::Dice;
use super::item::{Appearance, Item, Thing};
use super::paint::{self, Sprite, Stage};
use super::view::{Mounting, View};
use super::{Machine, ROD_PITCH_MM, SimulatorSettings};
use crate::domain::{Label, Picture};

/// The harvester drives one way while its web runs the other.
const GROUND_SPEED_MM_S: f64 = 700.0;

pub struct Snapshot {
    pub exposure_us: u64,
    pub belt_mm: f64,
    /// In the order of drawing, each with its place across and along the belt.
    pub(super) things: Vec<(Arc<Appearance>, [f32; 2])>,
}

impl Snapshot {
    pub(super) fn new<'a>(exposure_us: u64, belt_mm: f64, items: impl Iterator<Item = &'a Item>) -> Self {
        Self { exposure_us, belt_mm, things: items.map(|item| (item.appearance.clone(), item.place_mm)).collect() }
    }
}

/// Turns snapshots into pictures.
pub struct Studio {
    stage: Stage,
    view: View,
    mounting: Mounting,
    settings: SimulatorSettings,
}

impl Studio {
    pub fn new(machine: &Machine, settings: &SimulatorSettings) -> Self {
        let view = machine.view;
        let pitch_px = (ROD_PITCH_MM / view.mm_per_px).round() as usize;
        let stage = Stage::new(settings.field, settings.seed, view.size, pitch_px, settings.rod_web);
        Self { stage, view, mounting: view.mounting(), settings: settings.clone() }
    }

    pub fn photograph(&mut self, snapshot: &Snapshot) -> Picture {
        let sprites: Vec<_> = snapshot.things.iter().map(|(thing, place_mm)| self.placed(thing, *place_mm)).collect();
        let ground_mm = -GROUND_SPEED_MM_S * snapshot.exposure_us as f64 / 1e6;
        let [belt_px, ground_px] = [snapshot.belt_mm, ground_mm].map(|mm| mm / f64::from(self.view.mm_per_px));
        let brightness = self.settings.brightness_at(snapshot.exposure_us);
        self.mounting.apply(self.stage.photograph(belt_px, ground_px, brightness, sprites.into_iter()))
    }

    /// What the snapshot's picture truly shows.
    pub fn labels(&self, snapshot: &Snapshot) -> Vec<Label> {
        let label = |(appearance, place_mm): &(Arc<Appearance>, [f32; 2])| {
            let Thing::Body(kind, _) = appearance.thing else { return None };
            let (sprite, centre) = self.placed(appearance, *place_mm);
            let bounds = self.view.is_near(*place_mm).then(|| self.view.mounted_box(sprite.bounds_at(centre)))?;
            Label::seen(bounds, kind as usize, self.view.picture_size())
        };
        snapshot.things.iter().filter_map(label).collect()
    }

    /// Its sprite, and where its centre is in the upright picture.
    fn placed<'a>(&self, appearance: &'a Appearance, place_mm: [f32; 2]) -> (&'a Sprite, [f32; 2]) {
        let seen_mm = match appearance.thing {
            Thing::Body(_, shape) => self.view.seems_at(place_mm, shape).0,
            Thing::Haulm { .. } | Thing::Hand { .. } => place_mm,
        };
        (appearance.sprite.get_or_init(|| self.paint(appearance)), self.view.to_pixel(seen_mm))
    }

    fn paint(&self, appearance: &Appearance) -> Sprite {
        let (dice, px_per_mm) = (&mut Dice::new(appearance.seed, 0), 1.0 / self.view.mm_per_px);
        match appearance.thing {
            Thing::Body(kind, shape) => {
                self.stage.body(dice, kind, shape.scaled(px_per_mm * self.view.seems_at([0.0; 2], shape).1))
            }
            Thing::Haulm { length_mm } => paint::haulm(dice, length_mm * px_per_mm),
            Thing::Hand { palm_mm, heading } => paint::hand(dice, palm_mm * px_per_mm, heading),
        }
    }
}
