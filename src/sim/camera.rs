//! The simulated camera. An exposure only notes where things are; drawing waits until someone wants the picture.

use std::sync::Arc;

use super::dice::Dice;
use super::item::{Appearance, Item, Thing};
use super::paint::{self, Sprite, Stage};
use super::view::{Mounting, View};
use super::{Machine, ROD_PITCH_MM, SimulatorSettings};
use crate::domain::Picture;

/// The harvester drives one way while its web runs the other.
const GROUND_SPEED_MM_S: f64 = 700.0;

pub struct Snapshot {
    pub exposure_us: u64,
    pub(super) belt_mm: f64,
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
}

impl Studio {
    pub fn new(machine: &Machine, settings: &SimulatorSettings) -> Self {
        let (view, dice) = (machine.view, Dice::new(settings.seed, 4));
        let pitch_px = (ROD_PITCH_MM / view.mm_per_px).round() as usize;
        Self { stage: Stage::new(dice, view.size, pitch_px, settings.rod_web), view, mounting: view.mounting() }
    }

    pub fn photograph(&mut self, snapshot: &Snapshot) -> Picture {
        let placed = snapshot.things.iter().map(|(appearance, place_mm)| {
            let seen_mm = match appearance.thing {
                Thing::Body(_, shape) => self.view.seems_at(*place_mm, shape).0,
                Thing::Haulm { .. } | Thing::Hand { .. } => *place_mm,
            };
            (appearance, self.view.to_pixel(seen_mm))
        });
        let sprites: Vec<_> = placed
            .map(|(appearance, centre)| (appearance.sprite.get_or_init(|| self.paint(appearance)), centre))
            .collect();
        let ground_mm = -GROUND_SPEED_MM_S * snapshot.exposure_us as f64 / 1e6;
        let [belt_px, ground_px] = [snapshot.belt_mm, ground_mm].map(|mm| mm / f64::from(self.view.mm_per_px));
        self.mounting.apply(self.stage.photograph(belt_px, ground_px, sprites.into_iter()))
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
