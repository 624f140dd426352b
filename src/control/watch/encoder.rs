//! Notices crop that moves through the picture while the encoder counts no forward travel.
//!
//! It follows detected objects, not texture: the ground moves on under a rod web that has stopped.

use crate::control::sighting::{Cut, Footprint, Sighting};
use crate::control::{Look, Settings};

/// A box within this of another's place shows the same object, if its size is the same too.
const SAME_PLACE_MM: f32 = 8.0;
const SAME_SIZE_SHARE: f32 = 0.2;
/// The surest boxes are enough, however crowded the belt is.
const BOXES_COMPARED: usize = 48;
/// One object may roll, or be picked up. Two that move alike are being carried.
const LEAST_TOGETHER: usize = 2;
/// It takes this many steps in a row, at about one speed, to call the encoder dead.
const STEPS_NEEDED: u32 = 2;
const SAME_SPEED_SHARE: f32 = 0.4;

pub struct EncoderWatch {
    min_speed_mm_s: f32,
    timeout_us: u64,
    /// Kept until the crop has moved, so that a crawl adds up to a step.
    anchor: Option<(Look, Vec<Footprint>)>,
    /// How many steps the crop has made without the encoder, and the speed of the latest.
    steps: (u32, f32),
}

impl EncoderWatch {
    pub fn new(settings: &Settings) -> Self {
        let (min_speed_mm_s, timeout_us) = (settings.belt.min_speed_mm_s, settings.stall_timeout_us());
        Self { min_speed_mm_s, timeout_us, anchor: None, steps: (0, 0.0) }
    }

    /// For when travel is counted from a new origin.
    pub fn restart(&mut self) {
        (self.anchor, self.steps) = (None, (0, 0.0));
    }

    /// True once the crop has clearly moved on without the encoder.
    pub fn finds_dead(&mut self, look: Look, sightings: &[Sighting]) -> bool {
        let mut whole: Vec<_> = sightings.iter().filter(|sighting| sighting.cut == Cut::Neither).collect();
        whole.sort_by(|a, b| b.opinion.confidence.total_cmp(&a.opinion.confidence));
        let boxes: Vec<_> = whole.iter().take(BOXES_COMPARED).map(|sighting| sighting.footprint).collect();
        let mut speed_mm_s = None;
        if let Some((then, before)) = &self.anchor {
            let elapsed_us = look.exposure_us.saturating_sub(then.exposure_us);
            let (elapsed_s, counted_mm) = (elapsed_us as f32 / 1e6, (look.travel_mm - then.travel_mm) as f32);
            if counted_mm < self.min_speed_mm_s * elapsed_s {
                match uncounted_step_mm(before, &boxes, counted_mm) {
                    Step::Still if elapsed_us < self.timeout_us / 2 => return false,
                    Step::Moved(step_mm) => speed_mm_s = Some(step_mm / elapsed_s),
                    Step::Still | Step::Unclear => {}
                }
            }
        }
        self.anchor = Some((look, boxes));
        let (steps, last_mm_s) = self.steps;
        self.steps = match speed_mm_s {
            Some(speed) if (speed - last_mm_s).abs() < SAME_SPEED_SHARE * speed.abs() => (steps + 1, speed),
            Some(speed) => (1, speed),
            None => (0, 0.0),
        };
        self.steps.0 >= STEPS_NEEDED
    }
}

enum Step {
    /// Most of the crop is where the encoder says.
    Still,
    Moved(f32),
    Unclear,
}

/// Each pair of like boxes in one lane votes for the step between them.
fn uncounted_step_mm(before: &[Footprint], after: &[Footprint], counted_mm: f32) -> Step {
    let is_alike = |a: &Footprint, b: &Footprint| {
        let same_size = |a_mm: f32, b_mm: f32| (a_mm - b_mm).abs() < SAME_SIZE_SHARE * a_mm.max(b_mm);
        (a.centre.across_mm - b.centre.across_mm).abs() < SAME_PLACE_MM
            && same_size(a.length_mm, b.length_mm)
            && same_size(a.width_mm, b.width_mm)
    };
    let pairs = before.iter().flat_map(|a| after.iter().filter(|b| is_alike(a, b)).map(move |b| (a, b)));
    let steps_mm: Vec<_> = pairs.map(|(a, b)| b.centre.along_mm - a.centre.along_mm - counted_mm).collect();
    let votes = |step_mm: f32| steps_mm.iter().filter(|&&other_mm| (other_mm - step_mm).abs() < SAME_PLACE_MM).count();
    let moved = steps_mm.iter().filter(|step_mm| step_mm.abs() >= SAME_PLACE_MM).map(|&mm| (votes(mm), mm));
    match (moved.max_by_key(|&(votes, _)| votes), votes(0.0)) {
        (Some((moved, step_mm)), still) if moved >= LEAST_TOGETHER && moved > 2 * still => Step::Moved(step_mm),
        (_, 0) => Step::Unclear,
        _ => Step::Still,
    }
}
