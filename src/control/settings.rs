//! What the core knows of its rig. `docs/configuration.md` describes each key; the defaults are the reference rig.

use std::collections::BTreeMap;

use potato_sorter_calibration::{BeltMap, Direction, Optics, StraightMap, TicksPerMm};
use potato_sorter_firmware_proto::{BoardSettings, Encoder};
use serde::{Deserialize, Serialize};

use super::{PictureSettings, Sensitivity};
use crate::domain::{Class, Role, Size, Tuning};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub camera: CameraSettings,
    pub picture: PictureSettings,
    pub belt: BeltSettings,
    pub ejector: EjectorSettings,
    pub crop: CropSettings,
    pub sorting: SortingSettings,
    pub timing: TimingSettings,
    /// From the model, not from the configuration.
    pub tuning: Tuning,
}

/// With the time to notice and to tell the board, a stall still closes the valves within a second.
pub(super) const LONGEST_STALL_MS: f32 = 800.0;

impl Settings {
    /// From 0 to 100, with a preset looked up.
    pub fn sensitivity(&self) -> f32 {
        self.sorting.sensitivity.level(self.tuning.presets)
    }

    /// A camera, encoder or network that is silent for this long has failed. It is twice the time that crop takes
    /// from the picture to the belt's end, by which everything that was seen has gone.
    pub fn stall_timeout_us(&self) -> u64 {
        let passage_ms = 1000.0 * self.belt.end_mm / self.belt.max_speed_mm_s;
        us((2.0 * passage_ms).min(LONGEST_STALL_MS)).into()
    }

    /// The limits that the valve engine must enforce for this rig.
    pub fn board(&self) -> BoardSettings {
        let ejector = &self.ejector;
        BoardSettings {
            nozzles: ejector.nozzles as u8,
            min_open_us: us(ejector.min_pulse_ms),
            max_open_us: us(ejector.max_pulse_ms),
            rest_us: us(ejector.rest_ms),
            duty_permille: (ejector.duty_pct * 10.0).round() as u16,
            duty_burst_us: us(ejector.duty_burst_ms),
            heartbeat_timeout_us: us(self.timing.heartbeat_timeout_ms),
            encoder_reversed: self.belt.encoder_reversed,
            encoder: self.belt.encoder,
            ..BoardSettings::default()
        }
    }
}

pub(super) fn us(ms: f32) -> u32 {
    (ms * 1000.0).round() as u32
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CameraSettings {
    pub size: Size,
    pub mm_per_px: f32,
    pub belt_runs: Direction,
    pub mirrored: bool,
    pub margin_mm: f32,
    pub fps: f32,
    /// By how much the camera's timestamps are later than its exposures.
    pub latency_ms: f32,
    /// `None` for a camera that looks straight down through a perfect lens.
    pub optics: Option<Optics>,
}

impl Default for CameraSettings {
    fn default() -> Self {
        let size = Size::new(640, 480);
        Self {
            size,
            mm_per_px: 1.4,
            belt_runs: Direction::Down,
            mirrored: false,
            margin_mm: 48.0,
            fps: 55.0,
            latency_ms: 0.0,
            optics: None,
        }
    }
}

impl CameraSettings {
    pub fn map(&self) -> BeltMap {
        let Self { size, mm_per_px, belt_runs, mirrored, margin_mm, optics, .. } = *self;
        let (width_px, height_px) = (size.width as f32, size.height as f32);
        BeltMap::new(StraightMap { width_px, height_px, mm_per_px, belt_runs, mirrored, margin_mm }, optics)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BeltSettings {
    pub width_mm: f32,
    /// From where the crop enters the picture to where it leaves the belt.
    pub end_mm: f32,
    pub encoder: Encoder,
    pub ticks_per_mm: TicksPerMm,
    pub encoder_reversed: bool,
    pub max_speed_mm_s: f32,
    /// Below this the belt counts as stopped, and nothing is ejected.
    pub min_speed_mm_s: f32,
    /// After a stop this long, objects that the camera has not seen again may have been moved, and are kept.
    pub stale_after_s: f32,
}

impl Default for BeltSettings {
    fn default() -> Self {
        Self {
            width_mm: 800.0,
            end_mm: 1000.0,
            encoder: Encoder::Quadrature,
            ticks_per_mm: TicksPerMm(4.0),
            encoder_reversed: false,
            max_speed_mm_s: 2100.0,
            min_speed_mm_s: 40.0,
            stale_after_s: 10.0,
        }
    }
}

/// A row of air jets or fingers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EjectorSettings {
    pub nozzles: usize,
    pub first_nozzle_mm: f32,
    pub pitch_mm: f32,
    /// How far from an object's outline a nozzle still pushes it.
    pub reach_mm: f32,
    pub masked_nozzles: Vec<usize>,
    /// From an object's centre leaving the belt to its crossing the jets.
    pub flight_ms: f32,
    /// The speed that it has gained downwards by then.
    pub fall_speed_mm_s: f32,
    pub force_n: f32,
    /// The sideways speed that sends an object past the divider.
    pub eject_speed_mm_s: f32,
    /// How many times the air that should just eject it an object gets, where no potato is near.
    pub air_margin: f32,
    pub max_mass_g: f32,
    pub open_delay_ms: f32,
    pub close_delay_ms: f32,
    /// For each nozzle, what it adds to both delays. Empty if they are all alike.
    pub extra_delays_ms: Vec<f32>,
    pub min_pulse_ms: f32,
    pub max_pulse_ms: f32,
    pub rest_ms: f32,
    pub duty_pct: f32,
    pub duty_burst_ms: f32,
    /// How many nozzles the compressor can keep open without end.
    pub compressor_nozzles: f32,
    /// The air in a full tank, as the time for which it would feed one nozzle.
    pub tank_ms: f32,
    /// Standard deviations of what calibration leaves wrong.
    pub aim_error_mm: f32,
    pub timing_error_ms: f32,
}

impl Default for EjectorSettings {
    fn default() -> Self {
        Self {
            nozzles: 32,
            first_nozzle_mm: 12.5,
            pitch_mm: 25.0,
            reach_mm: 3.0,
            masked_nozzles: Vec::new(),
            flight_ms: 60.0,
            fall_speed_mm_s: 590.0,
            force_n: 6.0,
            eject_speed_mm_s: 800.0,
            air_margin: 2.1,
            max_mass_g: 2500.0,
            open_delay_ms: 6.0,
            close_delay_ms: 4.0,
            extra_delays_ms: Vec::new(),
            min_pulse_ms: 4.0,
            max_pulse_ms: 150.0,
            rest_ms: 4.0,
            duty_pct: 50.0,
            duty_burst_ms: 1000.0,
            compressor_nozzles: 4.0,
            tank_ms: 10_000.0,
            aim_error_mm: 1.0,
            timing_error_ms: 1.0,
        }
    }
}

impl EjectorSettings {
    pub fn across_mm(&self, nozzle: usize) -> f32 {
        self.first_nozzle_mm + self.pitch_mm * nozzle as f32
    }

    /// From switching a coil on to air, and from switching it off to none.
    pub fn delays_ms(&self, nozzle: usize) -> (f32, f32) {
        let extra_ms = self.extra_delays_ms.get(nozzle).copied().unwrap_or(0.0);
        (self.open_delay_ms + extra_ms, self.close_delay_ms + extra_ms)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CropSettings {
    /// A lying object's height over its width.
    pub height_ratio: f32,
    /// A typical object's length over its width.
    pub elongation: f32,
    /// How much a rolling object's slip changes in a metre, as a standard deviation.
    pub slip_change_pct: f32,
    /// What gains on the belt or falls behind it by more than this is not lying on it.
    pub max_slip_pct: f32,
    /// By class name.
    pub density_g_ml: BTreeMap<String, f32>,
}

const USUAL_DENSITIES_G_ML: [(&str, f32); 3] = [("potato", 1.08), ("clod", 1.6), ("stone", 2.6)];

impl Default for CropSettings {
    fn default() -> Self {
        let density_g_ml = USUAL_DENSITIES_G_ML.map(|(name, density)| (name.to_owned(), density)).into();
        Self { height_ratio: 0.85, elongation: 1.3, slip_change_pct: 1.5, max_slip_pct: 20.0, density_g_ml }
    }
}

impl CropSettings {
    /// A class with no stated density is taken to be as light as a potato if kept, and as heavy as a stone if ejected.
    pub fn density_of(&self, class: &Class) -> f32 {
        let stated = self.density_g_ml.iter().map(|(name, &density)| (name.as_str(), density));
        let [potato, _, stone] = USUAL_DENSITIES_G_ML;
        let named = stated.chain(USUAL_DENSITIES_G_ML).find(|(name, _)| name.eq_ignore_ascii_case(&class.name));
        named.unwrap_or(if class.role == Role::Keep { potato } else { stone }).1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// One decision from all looks, and a shaped shot.
    #[serde(alias = "Tracked", alias = "TRACKED")]
    Tracked,
    /// One look, and air over the whole box: the yardstick.
    #[serde(alias = "Plain", alias = "PLAIN")]
    Plain,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SortingSettings {
    pub method: Method,
    pub sensitivity: Sensitivity,
    pub look_every_mm: f32,
    /// The loss guard pauses when more than this share of the latest objects has been judged impure for so long.
    pub guard_share_pct: f32,
    pub guard_objects: usize,
    pub guard_after_s: f32,
}

impl Default for SortingSettings {
    fn default() -> Self {
        Self {
            method: Method::Tracked,
            sensitivity: Sensitivity::Balanced,
            look_every_mm: 75.0,
            guard_share_pct: 90.0,
            guard_objects: 100,
            guard_after_s: 2.0,
        }
    }
}

/// The time allowed to each stage, and the timeouts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimingSettings {
    pub camera_ms: f32,
    pub inference_ms: f32,
    pub control_ms: f32,
    pub link_ms: f32,
    pub heartbeat_timeout_ms: f32,
}

impl Default for TimingSettings {
    fn default() -> Self {
        Self { camera_ms: 35.0, inference_ms: 100.0, control_ms: 2.0, link_ms: 10.0, heartbeat_timeout_ms: 80.0 }
    }
}
