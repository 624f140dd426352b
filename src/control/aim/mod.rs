//! Shapes the air for one object. Times are in milliseconds from the moment at which its centre crosses the jets.

mod body;
mod search;
mod shot;

use potato_sorter_firmware_proto::MAX_PULSES_PER_SHOT;
use smallvec::SmallVec;

use super::belt::BeltMotion;
use super::threshold::Threshold;
use super::track::{Fate, Track};
use super::{EjectorSettings, Hold, Settings};
use crate::domain::Role;
use body::{Body, Passage};
use search::{Lane, Search};
pub use shot::{shot, speed_tolerance_mm_s, trigger_lead_ms};

/// The furthest that a body is thought to stray, in standard deviations.
const STRAY: f32 = 3.0;
/// The belt's speed between one object's leaving and the next's is known to this share.
const SPEED_DOUBT: f32 = 0.03;
/// No object takes longer than this to pass the jets.
pub const LONGEST_PASSAGE_MS: f32 = 400.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Window {
    pub start_ms: f32,
    pub end_ms: f32,
}

impl Window {
    pub fn length_ms(self) -> f32 {
        self.end_ms - self.start_ms
    }

    fn shifted(self, by_ms: f32) -> Self {
        Self { start_ms: self.start_ms + by_ms, end_ms: self.end_ms + by_ms }
    }
}

/// Air from one nozzle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blast {
    pub nozzle: usize,
    pub window: Window,
}

pub type Air = SmallVec<[Blast; MAX_PULSES_PER_SHOT]>;

pub fn speed_at_jets_mm_ms(forward_mm_s: f32, ejector: &EjectorSettings) -> f32 {
    (forward_mm_s.powi(2) + ejector.fall_speed_mm_s.powi(2)).sqrt() / 1000.0
}

/// The rig at the moment of aiming.
pub struct Aimer<'a> {
    pub settings: &'a Settings,
    pub belt: BeltMotion,
    pub threshold: Threshold,
}

impl Aimer<'_> {
    /// Gives no air if that already ordered for other objects is enough. `duty_left_ms` is asked for each nozzle.
    pub fn aim(&self, target: &Track, tracks: &[Track], duty_left_ms: impl Fn(usize) -> f32) -> Result<Air, Hold> {
        let ejector = &self.settings.ejector;
        let passage = self.passage(target, 0.0, Role::Eject);
        let (neighbours, ordered) = self.surroundings(target, &passage, tracks);

        let reach_mm = passage.half_width_mm + passage.across_error_mm * STRAY / 2.0;
        let off_centre_mm = |nozzle: usize| (ejector.across_mm(nozzle) - passage.across_mm).abs();
        let mut lanes: Vec<Lane> = (0..ejector.nozzles)
            .filter(|&nozzle| off_centre_mm(nozzle) < reach_mm && !ejector.masked_nozzles.contains(&nozzle))
            .filter_map(|nozzle| self.lane(nozzle, &ordered, duty_left_ms(nozzle)))
            .collect();
        lanes.sort_by(|a, b| off_centre_mm(a.nozzle).total_cmp(&off_centre_mm(b.nozzle)));
        lanes.truncate(MAX_PULSES_PER_SHOT);

        let body = |passage: &Passage| Body::new(passage, &lanes, &ordered, self.settings);
        let neighbours = neighbours.iter().map(|(passage, stake)| (body(passage), *stake));
        let mut air = Search::new(&lanes, &passage, body(&passage), neighbours, ejector.air_margin).best_air()?;
        air.iter_mut().for_each(|blast| self.bridge(blast, &ordered));
        Ok(air)
    }

    /// The objects that the target's air might touch, each with its stake, and the air already ordered near them.
    fn surroundings(&self, target: &Track, passage: &Passage, tracks: &[Track]) -> (Vec<(Passage, f32)>, Vec<Blast>) {
        let (mut neighbours, mut ordered) = (Vec::new(), Vec::new());
        let target_ms = self.leaves_in_ms(target);
        let near_mm = 2.0 * passage.half_width_mm + STRAY * passage.across_error_mm;
        for track in tracks {
            let apart_mm = (track.forecast.across_mm - passage.across_mm).abs() - track.width_mm;
            if apart_mm > 2.0 * near_mm || track.id == target.id {
                continue;
            }
            let offset_ms = self.leaves_in_ms(track) - target_ms;
            if offset_ms.abs() > LONGEST_PASSAGE_MS {
                continue;
            }
            if let Fate::Aimed(aimed) = &track.fate {
                ordered
                    .extend(aimed.air.iter().map(|blast| Blast { window: blast.window.shifted(offset_ms), ..*blast }));
            }
            let other = self.passage(track, offset_ms, Role::Keep);
            if passage.may_meet(&other, STRAY) {
                neighbours.extend(Some((other, track.stake(self.threshold))).filter(|&(_, stake)| stake > 1e-3));
            }
        }
        (neighbours, ordered)
    }

    fn leaves_in_ms(&self, track: &Track) -> f32 {
        match track.left_us {
            Some(left_us) => -((self.belt.now_us - left_us) as f32) / 1000.0,
            None => 1000.0 * (track.forecast.leave_mm - self.belt.travel_mm) as f32 / self.belt.speed_mm_s,
        }
    }

    fn passage(&self, track: &Track, offset_ms: f32, role: Role) -> Passage {
        let (ejector, forecast) = (&self.settings.ejector, &track.forecast);
        let speed_mm_ms = speed_at_jets_mm_ms(self.belt.speed_mm_s * (1.0 + forecast.slip), ejector);
        let aim_variance = ejector.aim_error_mm.powi(2);
        // An error in place becomes an error in time at the belt's speed: on a slow belt it is large.
        let time_variance = (forecast.leave_variance + aim_variance) / (self.belt.speed_mm_s / 1000.0).powi(2)
            + ejector.timing_error_ms.powi(2)
            + (SPEED_DOUBT * (offset_ms.abs() + trigger_lead_ms(ejector))).powi(2);
        Passage {
            centre_ms: offset_ms,
            across_mm: forecast.across_mm,
            half_length_ms: (track.length_mm / 2.0 + ejector.reach_mm) / speed_mm_ms,
            half_width_mm: track.width_mm / 2.0 + ejector.reach_mm,
            time_error_ms: time_variance.sqrt(),
            across_error_mm: (forecast.across_variance + aim_variance).sqrt(),
            needs_ms: track.mass_g(role, self.settings) * ejector.eject_speed_mm_s / ejector.force_n / 1000.0,
        }
    }

    /// What a nozzle is free to do, between the air that other shots have ordered from it.
    fn lane(&self, nozzle: usize, ordered: &[Blast], duty_left_ms: f32) -> Option<Lane> {
        let ejector = &self.settings.ejector;
        let mut free = Window { start_ms: shot::earliest_air_ms(nozzle, ejector), end_ms: LONGEST_PASSAGE_MS / 2.0 };
        for Blast { window, .. } in ordered.iter().filter(|blast| blast.nozzle == nozzle) {
            if window.start_ms + window.end_ms < 0.0 {
                free.start_ms = free.start_ms.max(window.end_ms);
            } else {
                free.end_ms = free.end_ms.min(window.start_ms);
            }
        }
        let outlasts_coil_ms = ejector.close_delay_ms - ejector.open_delay_ms;
        let shortest_ms = (ejector.min_pulse_ms + outlasts_coil_ms).max(0.5);
        let longest_ms = (ejector.max_pulse_ms.min(duty_left_ms) + outlasts_coil_ms).min(free.length_ms());
        let across_mm = ejector.across_mm(nozzle);
        (shortest_ms <= longest_ms).then_some(Lane { nozzle, across_mm, free, shortest_ms, longest_ms })
    }

    /// Closes a gap to other air that is too short for the valve to rest in, so that the two pulses merge.
    fn bridge(&self, blast: &mut Blast, ordered: &[Blast]) {
        let ejector = &self.settings.ejector;
        let too_short = 0.0..ejector.rest_ms + ejector.open_delay_ms - ejector.close_delay_ms;
        for other in ordered.iter().filter(|other| other.nozzle == blast.nozzle) {
            if too_short.contains(&(blast.window.start_ms - other.window.end_ms)) {
                blast.window.start_ms = other.window.end_ms;
            } else if too_short.contains(&(other.window.start_ms - blast.window.end_ms)) {
                blast.window.end_ms = other.window.start_ms;
            }
        }
    }
}
