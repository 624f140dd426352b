//! Mixes the batches' objects into labelled pictures of the empty belt.
//!
//! No seam may tell a network where an object is, or of what class. So an object is laid with its own surroundings
//! and shadow, at a place where the belt matches them; pieces of bare belt from every batch are laid in the same
//! way; and some objects are laid bare and turned, so that no batch's belt always goes with its class.

use std::f32::consts::TAU;
use std::ops::Range;

use image::imageops::crop_imm;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::batch::{Batch, Specimen, largest_diameter_px};
use super::cut_out::{CutOut, Placement, belt_level};
use super::outline::Outline;
use crate::domain::{Label, Picture, PixelBox, Role, Size};

const PLACES_TRIED: usize = 14;
const BARE_SHARE: f64 = 0.25;
/// Of the smaller one's diameter.
const MOST_OVERLAP: f32 = 0.15;

pub struct Mixer<'a> {
    /// Each with its level.
    belts: Vec<(&'a Picture, f32)>,
    batches: &'a [Batch],
    /// By class.
    specimens: Vec<Vec<&'a Specimen>>,
    /// How much of a scene is kept crop.
    kept_shares: Range<f64>,
    size: Size,
    /// Of the class with the largest objects.
    diameter_px: f32,
}

struct Laid<'a> {
    cut_out: &'a CutOut,
    placement: Placement,
    outline: Outline,
    class_id: usize,
}

impl<'a> Mixer<'a> {
    /// It uses only the held-out objects, or only the others. No belt may be smaller than `size`.
    pub fn new(belts: &'a [Picture], batches: &'a [Batch], held_out: bool, size: Size) -> Self {
        let specimens = batches.iter().map(|batch| batch.sound().filter(|one| one.is_held_out == held_out).collect());
        let belts = belts.iter().map(|belt| (belt, belt_level(belt, &[]))).collect();
        // Training needs many impurities. Tuning needs as few as a harvest has, or it would eject too readily.
        let kept_shares = if held_out { 0.75..0.85 } else { 0.25..0.85 };
        Self {
            belts,
            batches,
            specimens: specimens.collect(),
            kept_shares,
            size,
            diameter_px: largest_diameter_px(batches),
        }
    }

    /// How many objects would fill a scene.
    pub fn room(&self) -> f32 {
        self.size.area() as f32 / self.diameter_px.powi(2)
    }

    pub fn scene(&self, rng: &mut impl RngExt) -> (Picture, Vec<Label>) {
        let ((belt, level), Size { width, height }) = (self.belts[rng.random_range(0..self.belts.len())], self.size);
        let (left, top) =
            (rng.random_range(0..=belt.width() - width as u32), rng.random_range(0..=belt.height() - height as u32));
        let belt = crop_imm(belt, left, top, width as u32, height as u32).to_image();
        let mut canvas = belt.clone();

        let cover = if rng.random_bool(0.85) { rng.random_range(0.2..0.6) } else { rng.random_range(0.0..0.2) };
        let count = (cover * self.room()).round() as usize;
        let litter =
            (0..count / 3 + 2).filter_map(|_| self.batches.choose(rng)?.litter.choose(rng)).collect::<Vec<_>>();
        for piece in litter {
            if let Some(placement) = self.place(piece, &belt, level, &[], false, rng) {
                piece.lay_with_surroundings(&mut canvas, placement);
            }
        }

        let (kept_share, mut objects) = (rng.random_range(self.kept_shares.clone()), Vec::new());
        for _ in 0..count {
            let role = if rng.random_bool(kept_share) { Role::Keep } else { Role::Eject };
            let Some((class_id, cut_out)) = self.pick(role, rng) else { continue };
            let is_bare = rng.random_bool(BARE_SHARE);
            let Some(placement) = self.place(cut_out, &belt, level, &objects, is_bare, rng) else { continue };
            if !is_bare {
                cut_out.lay_with_surroundings(&mut canvas, placement);
            }
            objects.push(Laid { cut_out, placement, outline: cut_out.outline_at(placement), class_id });
        }
        // Last, so that no object lies under another's piece of belt.
        objects.iter().for_each(|object| object.cut_out.lay_alone(&mut canvas, object.placement));
        (
            canvas,
            objects
                .iter()
                .filter_map(|object| Label::seen(object.outline.bounds(), object.class_id, self.size))
                .collect(),
        )
    }

    /// One object alone on the belt, and its box.
    pub fn portrait(&self, cut_out: &CutOut) -> (Picture, PixelBox) {
        let (width, height) = (self.size.width as u32, self.size.height as u32);
        let belt = self.belts[cut_out.picture % self.belts.len()].0;
        let (left, top) = ((belt.width() - width) / 2, (belt.height() - height) / 2);
        let mut canvas = crop_imm(belt, left, top, width, height).to_image();
        let [x, y] = cut_out.outline.centre();
        let [x, y] = [width as f32 / 2.0 - x, height as f32 / 2.0 - y].map(|edge| edge as i32);
        let at = |corner| Placement { corner, gain: 1.0, is_transposed: false };
        let places = (-16..=16).flat_map(|step| [[x + step, y], [x, y + step]]).map(at);
        let placement = best_fit(cut_out, &canvas, places).unwrap_or(at([x, y]));
        cut_out.lay_with_surroundings(&mut canvas, placement);
        (canvas, cut_out.outline_at(placement).bounds())
    }

    fn pick(&self, role: Role, rng: &mut impl RngExt) -> Option<(usize, &'a CutOut)> {
        let classes: Vec<_> = (0..self.batches.len()).filter(|&class| self.batches[class].class.role == role).collect();
        let class = *classes.choose(rng)?;
        Some((class, self.specimens[class].choose(rng)?.views.choose(rng)?))
    }

    /// The best of several places near one spot, or round one neighbour.
    fn place(
        &self,
        cut_out: &CutOut,
        belt: &Picture,
        level: f32,
        others: &[Laid],
        is_bare: bool,
        rng: &mut impl RngExt,
    ) -> Option<Placement> {
        // A brighter belt may mean more light or only more dust, so the light is evened out in part.
        let gain = (level / cut_out.belt_level).clamp(0.6, 1.6).powf(rng.random_range(0.5..1.0))
            * rng.random_range(0.94..1.06);
        let unplaced = Placement { corner: [0, 0], gain, is_transposed: is_bare };
        let own = cut_out.outline_at(unplaced);
        let (own_centre, diameter_px) = (own.centre(), own.diameter());
        let is_free = |placement: &Placement| {
            let outline = cut_out.outline_at(*placement);
            others
                .iter()
                .all(|other| other.outline.gap_to(&outline) > -MOST_OVERLAP * diameter_px.min(other.outline.diameter()))
        };
        (0..3).find_map(|_| {
            let neighbour = others.choose(rng).filter(|_| rng.random_bool(0.35));
            let spot = [self.size.width, self.size.height].map(|side| rng.random_range(0.0..side as f32));
            let mut places = (0..PLACES_TRIED).map(|_| {
                let (sin, cos) = rng.random_range(0.0..TAU).sin_cos();
                let (from, distance) = neighbour.map_or((spot, rng.random_range(0.0..0.6) * diameter_px), |other| {
                    (other.outline.centre(), rng.random_range(0.4..0.52) * (diameter_px + other.outline.diameter()))
                });
                let corner = [from[0] + distance * cos - own_centre[0], from[1] + distance * sin - own_centre[1]];
                Placement { corner: corner.map(|edge| edge.round() as i32), ..unplaced }
            });
            if is_bare {
                return places.find(is_free);
            }
            let Placement { corner: [x, y], .. } = best_fit(cut_out, belt, places.filter(is_free))?;
            let nudges = (-2..=2).flat_map(|step| [[x + step, y], [x, y + step]]);
            best_fit(cut_out, belt, nudges.map(|corner| Placement { corner, ..unplaced }).filter(is_free))
        })
    }
}

fn best_fit(cut_out: &CutOut, belt: &Picture, places: impl Iterator<Item = Placement>) -> Option<Placement> {
    let fits = places.map(|place| (place, cut_out.misfit(belt, place)));
    fits.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
}
