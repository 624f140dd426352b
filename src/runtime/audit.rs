//! Holds a recording's encoder against its rig and its pictures.

use std::path::Path;

use anyhow::{Result, ensure};
use potato_sorter_calibration::{BeltPoint, Pixel};

use crate::control::{Jump, Look, Settings};
use crate::domain::Detection;
use crate::journal::EncoderReading;

/// Speed is also judged over stretches this long, as a wrong unit of time makes no single step large.
const STRETCH_US: u64 = 1_000_000;
/// A logger may stamp a whole batch of readings with one time.
const STRETCH_JITTER_US: u64 = 100_000;
/// A box this near to where another was carried shows the same object.
const SAME_PLACE_MM: f32 = 8.0;
const BOXES_COMPARED: usize = 16;
/// Fewer matches than this, or a smaller majority, may be chance.
const LEAST_MATCHES: usize = 20;
const LEAST_MAJORITY: usize = 4;
const ENOUGH_MATCHES: usize = 1000;

pub struct Audit<'a> {
    settings: &'a Settings,
    stretch_start: Option<(u64, u32)>,
    /// Its travel, and the centres of its boxes.
    last_look: Option<(f64, Vec<BeltPoint>)>,
    /// Boxes that moved as far as the encoder says: in its direction, and in the other.
    with_encoder: usize,
    against_encoder: usize,
}

impl<'a> Audit<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, stretch_start: None, last_look: None, with_encoder: 0, against_encoder: 0 }
    }

    pub fn note_reading(&mut self, reading: EncoderReading) -> Option<Jump> {
        let now = (reading.time_us, reading.counter);
        let start = *self.stretch_start.get_or_insert(now);
        if now.0 >= start.0 + STRETCH_US {
            self.stretch_start = Some(now);
        }
        Jump::between(start, now, STRETCH_JITTER_US, &self.settings.belt)
    }

    pub fn note_look(&mut self, look: Look, detections: &[Detection]) {
        if self.with_encoder + self.against_encoder >= ENOUGH_MATCHES {
            return;
        }
        let map = self.settings.camera.map();
        let centres = detections.iter().map(|found| found.bounds.centre());
        let centres: Vec<_> = centres.map(|(x, y)| map.to_belt(Pixel { x, y })).collect();
        if let Some((last_mm, before)) = &self.last_look {
            let moved_by = |step_mm: f32| {
                let is_carried = |from: &&BeltPoint| {
                    centres.iter().any(|to| {
                        (to.along_mm - from.along_mm - step_mm).hypot(to.across_mm - from.across_mm) < SAME_PLACE_MM
                    })
                };
                before.iter().take(BOXES_COMPARED).filter(is_carried).count()
            };
            let step_mm = (look.travel_mm() - last_mm) as f32;
            if step_mm.abs() > 2.0 * SAME_PLACE_MM {
                self.with_encoder += moved_by(step_mm);
                self.against_encoder += moved_by(-step_mm);
            }
        }
        self.last_look = Some((look.travel_mm(), centres));
    }

    /// A falling count alone proves nothing: the belt may really have run backwards.
    pub fn check_direction(&self, encoder: &Path) -> Result<()> {
        ensure!(
            self.against_encoder < LEAST_MATCHES.max(LEAST_MAJORITY * self.with_encoder),
            "{} counts one way while the crop in the pictures moves the other; \
             check `belt.encoder_reversed` and `camera.belt_runs`",
            encoder.display()
        );
        Ok(())
    }
}
