use serde::{Deserialize, Serialize};

use super::paint::Field;
use crate::control::Problems;

/// The crop and conditions of the simulated harvester. The controller sees none of this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SimulatorSettings {
    pub seed: u64,
    pub field: Field,
    pub belt_speed_mm_s: f32,
    pub speed_wander_pct: f32,
    pub stops_per_minute: f32,
    /// The most that the belt runs backwards after a stop.
    pub roll_back_mm: f32,
    pub objects_per_m2: f32,
    /// Clods and stones, by count.
    pub impurity_pct: f32,
    /// Of the impurities; the rest are stones.
    pub clod_pct: f32,
    pub rolling_pct: f32,
    /// A see-through web: the ground shows, tubers bounce and small clods fall through.
    pub rod_web: bool,
    pub haulm_per_m2: f32,
    pub hands_per_minute: f32,
    pub dropped_frames_pct: f32,
    /// How far the machine's true values are from the rig's settings.
    pub force_error_pct: f32,
    pub density_error_pct: f32,
    pub delay_error_pct: f32,
}

impl Default for SimulatorSettings {
    fn default() -> Self {
        Self {
            seed: 1,
            field: Field::default(),
            belt_speed_mm_s: 1000.0,
            speed_wander_pct: 3.0,
            stops_per_minute: 0.0,
            roll_back_mm: 30.0,
            objects_per_m2: 43.0,
            impurity_pct: 20.0,
            clod_pct: 60.0,
            rolling_pct: 15.0,
            rod_web: false,
            haulm_per_m2: 0.5,
            hands_per_minute: 0.0,
            dropped_frames_pct: 1.0,
            force_error_pct: 0.0,
            density_error_pct: 0.0,
            delay_error_pct: 0.0,
        }
    }
}

impl SimulatorSettings {
    /// By how much stray daylight has changed the picture's brightness at this moment.
    pub(super) fn brightness_at(&self, time_us: u64) -> f32 {
        const PERIOD_S: f64 = 47.0;
        let angle = time_us as f64 / 1e6 / PERIOD_S * std::f64::consts::TAU + (self.seed % 1000) as f64;
        1.0 + self.field.light_drift() * angle.sin() as f32
    }

    pub fn check(&self) -> Result<(), Problems> {
        let mut problems = Problems::default();
        for (key, value, low, high) in [
            ("belt_speed_mm_s", self.belt_speed_mm_s, 0.0, 5000.0),
            ("speed_wander_pct", self.speed_wander_pct, 0.0, 30.0),
            ("stops_per_minute", self.stops_per_minute, 0.0, 20.0),
            ("roll_back_mm", self.roll_back_mm, 0.0, 200.0),
            ("objects_per_m2", self.objects_per_m2, 0.0, 150.0),
            ("impurity_pct", self.impurity_pct, 0.0, 100.0),
            ("clod_pct", self.clod_pct, 0.0, 100.0),
            ("rolling_pct", self.rolling_pct, 0.0, 100.0),
            ("haulm_per_m2", self.haulm_per_m2, 0.0, 20.0),
            ("hands_per_minute", self.hands_per_minute, 0.0, 30.0),
            ("dropped_frames_pct", self.dropped_frames_pct, 0.0, 100.0),
            ("force_error_pct", self.force_error_pct, -90.0, 200.0),
            ("density_error_pct", self.density_error_pct, -90.0, 200.0),
            ("delay_error_pct", self.delay_error_pct, -90.0, 200.0),
        ] {
            problems.within(&format!("simulator.{key}"), value, low..=high);
        }
        problems.into_result()
    }
}
