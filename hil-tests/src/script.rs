//! A belt on which every object is placed by hand, with a faultless detector: for checking the control core alone.

use std::f32::consts::FRAC_PI_6;
use std::ops::Range;

use potato_sorter::control::Settings;
use potato_sorter::domain::{Class, ClassScores, Detection, PixelBox};
use potato_sorter::journal::CoilPulse;
use potato_sorter_calibration::BeltPoint;

/// The encoder wraps within the first metre.
const FIRST_COUNT: u32 = u32::MAX - 3000;

/// A round object.
#[derive(Clone, Debug)]
pub struct Thing {
    pub class_id: usize,
    pub score: f32,
    pub class_scores: ClassScores,
    pub diameter_mm: f32,
    /// The belt's travel when its centre reaches the belt's end, and its place across the belt then.
    pub leave_mm: f64,
    pub across_mm: f32,
    /// What it gains on the belt, and moves across it, in each millimetre of travel.
    pub slip: f32,
    pub drift: f32,
    /// The stretch of the rig in which the detector finds it.
    pub found_mm: Range<f32>,
    /// When its centre left the belt, and the belt's speed then.
    pub left: Option<(f64, f32)>,
}

impl Thing {
    pub fn potato(leave_mm: f64, across_mm: f32, diameter_mm: f32) -> Self {
        Self {
            class_id: 0,
            score: 0.9,
            class_scores: ClassScores::new(),
            diameter_mm,
            leave_mm,
            across_mm,
            slip: 0.0,
            drift: 0.0,
            found_mm: f32::MIN..f32::MAX,
            left: None,
        }
    }

    pub fn stone(leave_mm: f64, across_mm: f32, diameter_mm: f32) -> Self {
        Self { class_id: 2, ..Self::potato(leave_mm, across_mm, diameter_mm) }
    }

    /// The air that hit it, as a share of what ejects it.
    pub fn push(&self, pulses: &[CoilPulse], settings: &Settings) -> f32 {
        let (ejector, Some((left_ms, belt_mm_s))) = (&settings.ejector, self.left) else { return 0.0 };
        let speed_mm_ms = (belt_mm_s * (1.0 + self.slip)).hypot(ejector.fall_speed_mm_s) / 1000.0;
        let radius_mm = self.diameter_mm / 2.0 + ejector.reach_mm;
        let hit_ms = |pulse: &CoilPulse| {
            let off_centre_mm = ejector.across_mm(pulse.nozzle) - self.across_mm;
            let half_ms = (radius_mm.powi(2) - off_centre_mm.powi(2)).max(0.0).sqrt() / speed_mm_ms;
            let from_centre_ms = |time_us: u64| (time_us as f64 / 1000.0 - left_ms) as f32 - ejector.flight_ms;
            let (open_ms, close_ms) = ejector.delays_ms(pulse.nozzle);
            let (start_ms, end_ms) = (from_centre_ms(pulse.on_us) + open_ms, from_centre_ms(pulse.off_us) + close_ms);
            (end_ms.min(half_ms) - start_ms.max(-half_ms)).max(0.0)
        };
        let volume_ml = FRAC_PI_6 * self.diameter_mm.powi(3) * settings.crop.height_ratio / 1000.0;
        let mass_g = volume_ml * settings.crop.density_of(&Class::harvest()[self.class_id]);
        1000.0 * pulses.iter().map(hit_ms).sum::<f32>() * ejector.force_n / mass_g / ejector.eject_speed_mm_s
    }
}

pub struct Script {
    pub settings: Settings,
    pub things: Vec<Thing>,
    pub now_us: u64,
    pub travel_mm: f64,
}

impl Script {
    pub fn new(settings: &Settings, things: impl Into<Vec<Thing>>) -> Self {
        Self { settings: settings.clone(), things: things.into(), now_us: 0, travel_mm: 0.0 }
    }

    /// Runs the belt for a millisecond. What passes its end falls off for good.
    pub fn step(&mut self, speed_mm_s: f32) {
        self.now_us += 1000;
        self.travel_mm += f64::from(speed_mm_s) / 1000.0;
        for thing in self.things.iter_mut().filter(|thing| thing.left.is_none() && thing.leave_mm <= self.travel_mm) {
            let ago_ms = 1000.0 * (self.travel_mm - thing.leave_mm) / f64::from(speed_mm_s);
            thing.left = Some((self.now_us as f64 / 1000.0 - ago_ms, speed_mm_s));
        }
    }

    pub fn counter(&self) -> u32 {
        let ticks =
            FIRST_COUNT.wrapping_add((self.travel_mm * self.settings.belt.ticks_per_mm.0).floor() as i64 as u32);
        self.settings.board().ticks(ticks)
    }

    pub fn is_frame_due(&self) -> bool {
        (self.now_us / 1000).is_multiple_of((1000.0 / self.settings.camera.fps) as u64)
    }

    pub fn detections(&self) -> Vec<Detection> {
        let (camera, map) = (&self.settings.camera, self.settings.camera.map());
        let detect = |thing: &Thing| {
            let to_go_mm = (thing.leave_mm - self.travel_mm) as f32;
            let along_mm = self.settings.belt.end_mm - to_go_mm * (1.0 + thing.slip);
            let centre = map.to_pixel(BeltPoint { along_mm, across_mm: thing.across_mm - to_go_mm * thing.drift });
            let side = thing.diameter_mm / camera.mm_per_px;
            let bounds = PixelBox::around(centre.x, centre.y, side, side).clipped(camera.size);
            let Thing { class_id, score, .. } = *thing;
            (thing.left.is_none() && thing.found_mm.contains(&along_mm) && bounds.area() > side * side / 4.0)
                .then(|| Detection { bounds, class_id, score, class_scores: thing.class_scores.clone() })
        };
        self.things.iter().filter_map(detect).collect()
    }
}
