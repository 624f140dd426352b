//! The machine as it truly is, which may differ from what its settings say.

use super::SimulatorSettings;
use super::view::View;
use crate::control::{Problems, Settings};
use crate::domain::Class;

/// From exposure to a ready frame, unless the rig allows its camera less.
const CAMERA_DELAY_MS: f32 = 30.0;
const MOST_MEGAPIXELS: f32 = 4.2;

#[derive(Clone, Copy, Debug)]
pub(super) struct Nozzle {
    pub across_mm: f32,
    pub open_delay_s: f32,
    pub close_delay_s: f32,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub(super) view: View,
    pub(super) frame_interval_us: u64,
    pub(super) frame_delay_us: u64,
    /// By how much a frame's timestamp is later than its exposure.
    pub(super) stamp_latency_us: i64,
    pub(super) belt_width_mm: f32,
    pub(super) belt_end_mm: f32,
    pub(super) ticks_per_mm: f64,
    pub(super) encoder_reversed: bool,
    pub(super) flight_s: f32,
    pub(super) fall_speed_mm_s: f32,
    pub(super) nozzles: Vec<Nozzle>,
    pub(super) jet_radius_mm: f32,
    pub(super) force_n: f32,
    pub(super) eject_speed_m_s: f32,
    /// By [`Kind`](super::paint::Kind).
    pub(super) densities_g_ml: Vec<f32>,
}

impl Machine {
    /// The rig that the settings describe, but for the simulator's errors.
    pub fn new(rig: &Settings, simulator: &SimulatorSettings) -> Result<Self, Problems> {
        rig.check()?;
        simulator.check()?;
        check_size(rig)?;
        let Settings { camera, belt, ejector, crop, timing, .. } = rig;
        let [force, density, delay] =
            [simulator.force_error_pct, simulator.density_error_pct, simulator.delay_error_pct]
                .map(|pct| 1.0 + pct / 100.0);
        let nozzle = |index| {
            let (open_ms, close_ms) = ejector.delays_ms(index);
            Nozzle {
                across_mm: ejector.across_mm(index),
                open_delay_s: delay * open_ms / 1e3,
                close_delay_s: delay * close_ms / 1e3,
            }
        };
        Ok(Self {
            view: View::new(camera),
            frame_interval_us: (1e6 / camera.fps) as u64,
            frame_delay_us: (1e3 * CAMERA_DELAY_MS.min(0.9 * timing.camera_ms).max(camera.latency_ms)) as u64,
            stamp_latency_us: (1e3 * camera.latency_ms) as i64,
            belt_width_mm: belt.width_mm,
            belt_end_mm: belt.end_mm,
            ticks_per_mm: belt.ticks_per_mm.0,
            encoder_reversed: belt.encoder_reversed,
            flight_s: ejector.flight_ms / 1e3,
            fall_speed_mm_s: ejector.fall_speed_mm_s,
            nozzles: (0..ejector.nozzles).map(nozzle).collect(),
            jet_radius_mm: ejector.reach_mm,
            force_n: force * ejector.force_n,
            eject_speed_m_s: ejector.eject_speed_mm_s / 1e3,
            densities_g_ml: Class::harvest().iter().map(|class| density * crop.density_of(class)).collect(),
        })
    }
}

/// Past these, painting takes too much memory or the crop too much time.
fn check_size(Settings { camera, belt, .. }: &Settings) -> Result<(), Problems> {
    let mut problems = Problems::default();
    let needs = |what: &str| format!("must be {what} for the simulator");
    let megapixels = camera.size.area() as f32 / 1e6;
    problems.require(
        megapixels <= MOST_MEGAPIXELS,
        "camera.size",
        needs(&format!("at most {MOST_MEGAPIXELS} megapixels")),
    );
    problems.require(camera.mm_per_px >= 0.3, "camera.mm_per_px", needs("at least 0.3"));
    problems.require((200.0..=2500.0).contains(&belt.width_mm), "belt.width_mm", needs("from 200 to 2500"));
    problems.require(belt.end_mm <= 4000.0, "belt.end_mm", needs("at most 4000"));
    problems.into_result()
}
