//! Everything on the belt: fed at one end, rolling and bouncing along, and tipped off the other.

use std::f32::consts::PI;

use super::belt::Belt;
use super::dice::Dice;
use super::item::{Appearance, Item, Thing};
use super::paint::{Ellipse, Kind};
use super::{Machine, ROD_PITCH_MM, SimulatorSettings};

/// Things come onto the belt well before the picture, which begins at 0.
const FEED_MM: f32 = -200.0;
/// The median diameter and its logarithmic spread, by kind.
const DIAMETERS_MM: [(f32, f32); 3] = [(58.0, 0.22), (48.0, 0.3), (44.0, 0.28)];
/// Rounded bodies touch before their outlines' bounding tangents do.
const TOUCHING: f32 = 0.92;
const JOSTLE_EVERY_S: f32 = 0.01;
const SKID_LIFE_S: f32 = 0.12;
const BOUNCES_PER_S: f32 = 2.0;
/// The share of a change in belt speed that a loose object does not follow at once.
const INERTIA: f32 = 0.25;
const PALM_MM: f32 = 90.0;
const REACH_S: f64 = 1.5;

pub struct Crop {
    pub items: Vec<Item>,

    settings: SimulatorSettings,
    width_mm: f32,
    view_mm: f32,
    end_mm: f32,
    /// The belt positions at which the next body and the next stem arrive.
    body_due_mm: f64,
    haulm_due_mm: f64,
    hand: Item,
    hand_due_s: f64,
    jostled_s: f64,
    jostled_speed_mm_s: f32,
    dice: Dice,
}

impl Crop {
    pub fn new(settings: &SimulatorSettings, machine: &Machine, mut dice: Dice) -> Self {
        Self {
            items: Vec::new(),

            settings: settings.clone(),
            width_mm: machine.belt_width_mm,
            view_mm: machine.view.length_mm(),
            end_mm: machine.belt_end_mm,
            body_due_mm: dice.gap(settings.objects_per_m2 * machine.belt_width_mm / 1e6),
            haulm_due_mm: dice.gap(settings.haulm_per_m2 * machine.belt_width_mm / 1e6),
            hand: new_hand(&mut dice, machine.view.length_mm()),
            hand_due_s: dice.wait_s(settings.hands_per_minute),
            jostled_s: 0.0,
            jostled_speed_mm_s: settings.belt_speed_mm_s,
            dice,
        }
    }

    /// Moves everything, and hands over each item whose centre passes the belt's end.
    pub fn advance(&mut self, now_s: f64, step_s: f32, belt: &Belt, tip: impl FnMut(Item)) {
        for item in &mut self.items {
            let velocity = item.velocity_mm_s(belt.speed_mm_s);
            item.place_mm = [0, 1].map(|axis| item.place_mm[axis] + velocity[axis] * step_s);
        }
        self.items.extract_if(.., |item| item.place_mm[1] >= self.end_mm).for_each(tip);
        self.feed(belt.position_mm + f64::from(belt.speed_mm_s * step_s));
        if now_s - self.jostled_s >= f64::from(JOSTLE_EVERY_S) {
            self.jostle(belt.speed_mm_s);
            self.move_hand(now_s);
            self.items.retain(|item| item.place_mm[1] < item.falls_at_mm);
            self.jostled_s = now_s;
        }
    }

    /// In the order of drawing.
    pub fn visible(&self) -> impl Iterator<Item = &Item> {
        let (bodies, haulm) = (self.items.iter(), self.items.iter());
        let hand = (self.jostled_s > self.hand_due_s).then_some(&self.hand);
        bodies.filter(|item| item.body().is_some()).chain(haulm.filter(|item| item.body().is_none())).chain(hand)
    }

    fn feed(&mut self, position_mm: f64) {
        while position_mm >= self.body_due_mm {
            self.feed_body(FEED_MM + (position_mm - self.body_due_mm) as f32);
            self.body_due_mm += self.dice.gap(self.settings.objects_per_m2 * self.width_mm / 1e6);
        }
        while position_mm >= self.haulm_due_mm {
            let thing = Thing::Haulm { length_mm: self.dice.between(100.0, 280.0) };
            let place_mm = [self.dice.between(0.0, self.width_mm), FEED_MM];
            self.items.push(Item::at_rest(Appearance::new(thing, &mut self.dice), place_mm));
            self.haulm_due_mm += self.dice.gap(self.settings.haulm_per_m2 * self.width_mm / 1e6);
        }
    }

    fn feed_body(&mut self, along_mm: f32) {
        let (dice, settings) = (&mut self.dice, &self.settings);
        let kind = Kind::random(dice, settings.impurity_pct / 100.0, settings.clod_pct / 100.0);
        let (median_mm, spread) = DIAMETERS_MM[kind as usize];
        let diameter_mm = (median_mm * dice.normal(spread).exp()).clamp(24.0, 105.0);
        let stretch = if kind == Kind::Potato { settings.field.tuber_stretch() } else { 1.0 };
        let shape = Ellipse::random(dice, diameter_mm).stretched(stretch);
        let mut item = Item::at_rest(Appearance::new(Thing::Body(kind, shape), dice), [0.0, along_mm]);
        if dice.chance(settings.rolling_pct / 100.0) {
            item.roll = [dice.normal(0.015), -dice.between(0.0, 0.08)];
        }
        item.bounces = settings.rod_web && kind == Kind::Potato && dice.chance(0.2);
        if settings.rod_web && kind == Kind::Clod && 2.0 * shape.short_radius < ROD_PITCH_MM {
            item.falls_at_mm = dice.between(FEED_MM, 1.5 * self.end_mm - 0.5 * FEED_MM);
        }
        let half_width_mm = shape.reach([1.0, 0.0]);
        for _ in 0..20 {
            item.place_mm[0] = dice.between(half_width_mm, self.width_mm - half_width_mm);
            if self.items.iter().all(|other| item.separation(other) >= TOUCHING) {
                return self.items.push(item);
            }
        }
    }

    fn jostle(&mut self, belt_mm_s: f32) {
        let jolt_mm_s = INERTIA * (self.jostled_speed_mm_s - belt_mm_s);
        self.jostled_speed_mm_s = belt_mm_s;
        for index in 0..self.items.len() {
            if !self.items[index].is_loose() {
                continue;
            }
            let is_blocked = self.is_blocked(&self.items[index], belt_mm_s);
            let item = &mut self.items[index];
            item.skid_mm_s = item.skid_mm_s.map(|speed| speed * (1.0 - JOSTLE_EVERY_S / SKID_LIFE_S));
            item.skid_mm_s[1] += jolt_mm_s;
            if is_blocked {
                (item.roll, item.skid_mm_s) = ([0.0; 2], [0.0; 2]);
            } else if item.bounces && self.dice.chance(BOUNCES_PER_S * JOSTLE_EVERY_S) {
                item.skid_mm_s = [0.05, 0.08].map(|share| self.dice.normal(share * belt_mm_s));
            }
        }
    }

    /// Whether it is running into a neighbour or off the belt's side.
    fn is_blocked(&self, item: &Item, belt_mm_s: f32) -> bool {
        let [across, along] = item.velocity_mm_s(belt_mm_s);
        let is_ahead = |other: &Item| {
            across * (other.place_mm[0] - item.place_mm[0])
                + (along - belt_mm_s) * (other.place_mm[1] - item.place_mm[1])
                > 0.0
        };
        let half_width_mm = item.body().map_or(0.0, |(_, shape)| shape.reach([1.0, 0.0]));
        !(0.0..=self.width_mm).contains(&(item.place_mm[0] + half_width_mm.copysign(across)))
            || self.items.iter().any(|other| is_ahead(other) && item.separation(other) < TOUCHING)
    }

    /// A picker's hand comes in from the side and goes back, while the belt runs beneath it.
    fn move_hand(&mut self, now_s: f64) {
        let progress = (now_s - self.hand_due_s) / REACH_S;
        if progress > 1.0 {
            self.hand = new_hand(&mut self.dice, self.view_mm);
            self.hand_due_s = now_s + self.dice.wait_s(self.settings.hands_per_minute);
        } else if progress > 0.0 {
            self.hand.place_mm[0] = PALM_MM * (4.0 * (PI * progress as f32).sin() - 2.5);
        }
    }
}

fn new_hand(dice: &mut Dice, view_mm: f32) -> Item {
    let thing = Thing::Hand { palm_mm: PALM_MM, heading: dice.normal(0.25) };
    let along_mm = dice.between(0.0, view_mm);
    Item::at_rest(Appearance::new(thing, dice), [-2.5 * PALM_MM, along_mm])
}
