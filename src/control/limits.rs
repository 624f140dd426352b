//! The values that settings may take.

use std::fmt;
use std::ops::RangeInclusive;

use potato_sorter_calibration::Optics;
use potato_sorter_firmware_proto::{Encoder, MAX_NOZZLES, TICKS_PER_TOOTH};

use super::settings::LONGEST_STALL_MS;
use super::{Budget, CropSettings, Settings};
use crate::domain::Class;

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// Section and key, as in `belt.end_mm`.
    pub key: String,
    pub cause: String,
}

/// Everything that is wrong with some settings.
#[derive(Clone, Debug, Default, PartialEq, thiserror::Error)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn require(&mut self, holds: bool, key: &str, cause: impl fmt::Display) {
        if !holds {
            self.0.push(Problem { key: key.to_owned(), cause: cause.to_string() });
        }
    }

    pub fn within<T: PartialOrd + fmt::Display>(&mut self, key: &str, value: T, range: RangeInclusive<T>) {
        let (low, high) = (range.start(), range.end());
        self.require(range.contains(&value), key, format_args!("is {value}, but must be from {low} to {high}"));
    }

    pub fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(|Problem { key, cause }| format!("`{key}` {cause}")).collect();
        f.write_str(&lines.join("\n  "))
    }
}

macro_rules! ranges {
    ($problems:ident, $settings:ident.$section:ident { $($key:ident: $range:expr,)* }) => {
        $($problems.within(concat!(stringify!($section), ".", stringify!($key)), $settings.$section.$key, $range);)*
    };
}

impl Settings {
    /// Names every value out of range; failing that, every contradiction; failing that, a time budget not met.
    pub fn check(&self) -> Result<(), Problems> {
        self.values_out_of_range().into_result()?;
        self.unsound_optics().into_result()?;
        self.contradictions().into_result()?;
        Budget::of(self).check()
    }

    /// Refuses a density whose name nearly is one of `classes`. Other names may be meant for another model.
    pub fn check_class_names(&self, classes: &[Class]) -> Result<(), Problems> {
        let (mut problems, usual) = (Problems::default(), CropSettings::default().density_g_ml);
        for (name, _) in self.crop.density_g_ml.iter().filter(|&(name, density)| usual.get(name) != Some(density)) {
            let edits = |class: &Class| {
                strsim::damerau_levenshtein(&name.to_ascii_lowercase(), &class.name.to_ascii_lowercase())
            };
            let Some(nearest) = classes.iter().min_by_key(|class| edits(class)) else { break };
            let near_miss = 1..=(name.len().max(nearest.name.len()) / 3).max(1);
            problems.require(
                !near_miss.contains(&edits(nearest)),
                &format!("crop.density_g_ml.{name}"),
                format_args!("names no class of the model; the nearest is `{}`", nearest.name),
            );
        }
        problems.into_result()
    }

    pub fn values_out_of_range(&self) -> Problems {
        let mut problems = Problems::default();
        ranges!(problems, self.camera {
            mm_per_px: 0.01..=20.0,
            margin_mm: -5000.0..=5000.0,
            fps: 1.0..=2000.0,
            latency_ms: -100.0..=1000.0,
        });
        ranges!(problems, self.picture {
            min_brightness: 0.0..=200.0,
            max_blur_mm: 1.0..=100.0,
            max_dirty_pct: 1.0..=100.0,
        });
        if let Some(optics) = &self.camera.optics {
            for (key, values, range) in [
                ("focal_px", &optics.focal_px[..], 20.0..=1e6),
                ("centre_px", &optics.centre_px, 0.0..=65_535.0),
                ("radial", &optics.radial, -1e4..=1e4),
                ("tangential", &optics.tangential, -0.2..=0.2),
                ("tilt_along_deg", &[optics.tilt_along_deg], -45.0..=45.0),
                ("tilt_across_deg", &[optics.tilt_across_deg], -45.0..=45.0),
                ("turn_deg", &[optics.turn_deg], -20.0..=20.0),
            ] {
                values.iter().for_each(|&value| problems.within(&format!("camera.optics.{key}"), value, range.clone()));
            }
        }
        ranges!(problems, self.belt {
            width_mm: 20.0..=5000.0,
            end_mm: 100.0..=20_000.0,
            max_speed_mm_s: 20.0..=10_000.0,
            min_speed_mm_s: 5.0..=1000.0,
            stale_after_s: 2.0..=3600.0,
        });
        problems.within("belt.ticks_per_mm", self.belt.ticks_per_mm.0, 0.05..=1000.0);
        ranges!(problems, self.ejector {
            nozzles: 1..=MAX_NOZZLES,
            first_nozzle_mm: -500.0..=5000.0,
            pitch_mm: 2.0..=500.0,
            reach_mm: 0.0..=250.0,
            flight_ms: 0.0..=1000.0,
            fall_speed_mm_s: 0.0..=10_000.0,
            force_n: 0.01..=10_000.0,
            eject_speed_mm_s: 10.0..=20_000.0,
            air_margin: 1.2..=3.0,
            max_mass_g: 1.0..=100_000.0,
            open_delay_ms: 0.0..=200.0,
            close_delay_ms: 0.0..=200.0,
            min_pulse_ms: 0.1..=1000.0,
            max_pulse_ms: 1.0..=1000.0,
            rest_ms: 0.0..=1000.0,
            duty_pct: 1.0..=100.0,
            duty_burst_ms: 1.0..=600_000.0,
            compressor_nozzles: 0.01..=MAX_NOZZLES as f32,
            tank_ms: 10.0..=3_600_000.0,
            aim_error_mm: 0.0..=50.0,
            timing_error_ms: 0.0..=50.0,
        });
        for &extra_ms in &self.ejector.extra_delays_ms {
            problems.within("ejector.extra_delays_ms", extra_ms, -100.0..=100.0);
        }
        ranges!(problems, self.crop {
            height_ratio: 0.1..=2.0,
            elongation: 1.0..=3.0,
            slip_change_pct: 0.0..=50.0,
            max_slip_pct: 1.0..=50.0,
        });
        for (name, &density) in &self.crop.density_g_ml {
            problems.within(&format!("crop.density_g_ml.{name}"), density, 0.05..=10.0);
        }
        problems.within("sorting.sensitivity", self.sensitivity(), 0.0..=100.0);
        ranges!(problems, self.sorting {
            look_every_mm: 5.0..=2000.0,
            guard_share_pct: 20.0..=100.0,
            guard_objects: 10..=100_000,
            guard_after_s: 0.0..=600.0,
        });
        ranges!(problems, self.timing {
            camera_ms: 0.0..=5000.0,
            inference_ms: 0.1..=LONGEST_STALL_MS,
            control_ms: 0.1..=1000.0,
            link_ms: 0.1..=1000.0,
            heartbeat_timeout_ms: 10.0..=1000.0,
        });
        problems
    }

    fn unsound_optics(&self) -> Problems {
        let (camera, mut problems) = (&self.camera, Problems::default());
        let Some(Optics { centre_px: [x, y], .. }) = camera.optics else { return problems };
        let is_central = |at: f64, side: usize| (at / side as f64 - 0.5).abs() < 0.15;
        problems.require(
            is_central(x, camera.size.width) && is_central(y, camera.size.height),
            "camera.optics.centre_px",
            format_args!("is far from the middle of a picture of {}; calibrate `map` at this size", camera.size),
        );
        let cause = "folds the picture over, or looks too far from straight down; calibrate `map` again";
        problems.require(camera.map().is_sound(), "camera.optics", cause);
        problems
    }

    fn contradictions(&self) -> Problems {
        let Self { camera, belt, ejector, sorting, .. } = self;
        let mut problems = Problems::default();
        let mut at_most = |key: &str, value: f32, other: &str, limit: f32| {
            problems.require(value <= limit, key, format_args!("is {value}, which is more than {other} ({limit:.1})"));
        };
        at_most("belt.min_speed_mm_s", belt.min_speed_mm_s, "`belt.max_speed_mm_s`", belt.max_speed_mm_s);
        at_most("ejector.min_pulse_ms", ejector.min_pulse_ms, "`ejector.max_pulse_ms`", ejector.max_pulse_ms);
        at_most("ejector.max_pulse_ms", ejector.max_pulse_ms, "`ejector.duty_burst_ms`", ejector.duty_burst_ms);
        let longest_ms = ejector.max_pulse_ms + ejector.close_delay_ms - 1.0;
        at_most("ejector.open_delay_ms", ejector.open_delay_ms, "the longest pulse can outlast", longest_ms);
        let widest_mm = Budget::of(self).widest_look_spacing_mm;
        at_most("sorting.look_every_mm", sorting.look_every_mm, "the spacing that gives three looks", widest_mm);

        if belt.encoder == Encoder::Sprocket {
            let tooth_mm = belt.ticks_per_mm.mm(TICKS_PER_TOOTH.into());
            let cause = format_args!(
                "puts the sprocket's teeth {tooth_mm:.1} mm apart, and they must be from 4 to 40; \
                 it is {TICKS_PER_TOOTH} over the belt's travel in millimetres from one tooth to the next"
            );
            problems.require((4.0..=40.0).contains(&tooth_mm), "belt.ticks_per_mm", cause);
            let rate_hz = f64::from(belt.max_speed_mm_s) / tooth_mm;
            let cause = format_args!("gives {rate_hz:.0} teeth a second, and a board counts 1500 at most");
            problems.require(rate_hz <= 1500.0, "belt.max_speed_mm_s", cause);
            let cause = "must be false, as a sprocket sensor has no direction";
            problems.require(!belt.encoder_reversed, "belt.encoder_reversed", cause);
        }
        let (near_mm, far_mm) = camera.map().view_across_mm();
        let slack_mm = ejector.pitch_mm;
        problems.require(
            near_mm <= slack_mm && far_mm >= belt.width_mm - slack_mm,
            "belt.width_mm",
            format_args!(
                "is {}, but the picture shows only {near_mm:.0} to {far_mm:.0} mm across the belt; \
                 check `camera.size`, `camera.mm_per_px`, `camera.margin_mm` and `camera.belt_runs`",
                belt.width_mm
            ),
        );
        let (nozzles, last_mm) = (ejector.nozzles, ejector.across_mm(ejector.nozzles - 1));
        problems.require(
            last_mm <= belt.width_mm + 2.0 * slack_mm,
            "ejector.pitch_mm",
            format_args!("puts the last of {nozzles} nozzles at {last_mm} mm, on a belt {} mm wide", belt.width_mm),
        );
        for nozzle in &ejector.masked_nozzles {
            let cause = format_args!("names nozzle {nozzle}, but they are numbered 0 to {}", nozzles - 1);
            problems.require(*nozzle < nozzles, "ejector.masked_nozzles", cause);
        }
        let delays = ejector.extra_delays_ms.len();
        let cause = format_args!("has {delays} values, but there are {nozzles} nozzles");
        problems.require(delays == 0 || delays == nozzles, "ejector.extra_delays_ms", cause);
        let causal = (0..nozzles).map(|nozzle| ejector.delays_ms(nozzle)).all(|(open, close)| open.min(close) >= 0.0);
        problems.require(causal, "ejector.extra_delays_ms", "makes a nozzle's delay negative");
        problems
    }
}
