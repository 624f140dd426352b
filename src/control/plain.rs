//! The plain method, kept as a yardstick: one look as an object crosses a line, and air over its whole box.

use super::Settings;
use super::aim::{Air, Blast, Window, speed_at_jets_mm_ms};
use super::belt::BeltMotion;
use super::motion::Forecast;
use super::sighting::Sighting;
use super::track::{Track, Verdict};
use super::tracker::Tracker;

/// The line lies as late in the view as leaves most boxes whole one look later.
const LINE_SHARE: f32 = 0.78;
/// Boxes jitter, so without some overlap between looks an object could step over the line unseen.
const OVERLAP_MM: f32 = 2.0;
const LEAST_SCORE: f32 = 0.5;

/// Starts a track, never to be updated, for each sighting that has crossed the line in the last `step_mm`.
pub fn observe(tracker: &mut Tracker, sightings: &[Sighting], travel_mm: f64, step_mm: f32, view_mm: f32, end_mm: f32) {
    let line_mm = LINE_SHARE * view_mm;
    for sighting in sightings {
        let centre = sighting.footprint.centre;
        if step_mm > 0.0 && (line_mm - OVERLAP_MM..line_mm + step_mm + OVERLAP_MM).contains(&centre.along_mm) {
            let leave_mm = travel_mm + f64::from(end_mm - centre.along_mm);
            let forecast = Forecast { leave_mm, across_mm: centre.across_mm, ..Forecast::default() };
            tracker.start(sighting, travel_mm).forecast = forecast;
        }
    }
}

/// The best class decides, if its score is high enough.
pub fn verdict(track: &Track) -> Verdict {
    let impure = track.evidence.leans_to_eject() && track.evidence.confidence() >= LEAST_SCORE;
    if impure { Verdict::Eject } else { Verdict::Keep }
}

pub fn aim(target: &Track, belt: BeltMotion, settings: &Settings) -> Air {
    let ejector = &settings.ejector;
    let half_ms = target.length_mm / 2.0 / speed_at_jets_mm_ms(belt.speed_mm_s, ejector);
    let half_mm = target.width_mm.max(ejector.pitch_mm) / 2.0;
    (0..ejector.nozzles)
        .filter(|nozzle| !ejector.masked_nozzles.contains(nozzle))
        .filter(|&nozzle| (ejector.across_mm(nozzle) - target.forecast.across_mm).abs() <= half_mm)
        .map(|nozzle| Blast { nozzle, window: Window { start_ms: -half_ms, end_ms: half_ms } })
        .collect()
}
