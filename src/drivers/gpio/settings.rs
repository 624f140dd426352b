//! The `[gpio]` section. `docs/configuration.md` describes each key.

use std::collections::BTreeMap;

use potato_sorter_firmware_proto::{Encoder, TICKS_PER_TOOTH};
use serde::{Deserialize, Serialize};

use super::pins::Line;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    #[serde(alias = "High", alias = "HIGH")]
    High,
    #[serde(alias = "Low", alias = "LOW")]
    Low,
}

impl Level {
    /// Whether a line that is active at this level is high when `active`.
    pub(super) fn is_high_when(self, active: bool) -> bool {
        active == (self == Self::High)
    }
}

/// A wrong guess at the chip or at the valves' level would open valves, so neither has a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpioSettings {
    pub chip: String,
    pub valves: Vec<Line>,
    pub valves_active: Level,
    pub cut_off_heartbeat: Option<Line>,
    pub encoder_pins: Vec<Line>,
    pub emergency_stop: Line,
    pub air_pressure: Option<Line>,
    pub arm_button: Option<Line>,
    pub service_enable: Option<Line>,
    pub exposure: Option<Line>,
    #[serde(default)]
    pub exposure_active: Level,
    pub lamp: Option<Line>,
    pub buzzer: Option<Line>,
    #[serde(default)]
    pub lamp_and_buzzer_active: Level,
}

/// What the rest of the rig asks of its pins.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub nozzles: usize,
    pub encoder: Encoder,
    pub ticks_per_mm: f64,
    pub max_speed_mm_s: f64,
}

impl Needs {
    pub(super) fn edges_per_mm(&self) -> f64 {
        match self.encoder {
            Encoder::Quadrature => self.ticks_per_mm,
            Encoder::Sprocket => self.ticks_per_mm / f64::from(TICKS_PER_TOOTH),
        }
    }

    /// At the highest speed.
    pub fn edges_per_s(&self) -> f64 {
        self.edges_per_mm() * self.max_speed_mm_s
    }
}

impl GpioSettings {
    /// Each wrong key, with the cause.
    pub fn problems(&self, needs: &Needs) -> Vec<(String, String)> {
        let mut problems = Vec::new();
        let mut refuse = |key: &str, cause: String| problems.push((format!("gpio.{key}"), cause));
        if self.valves.len() != needs.nozzles {
            let (pins, nozzles) = (self.valves.len(), needs.nozzles);
            refuse("valves", format!("lists {pins} pins, but `ejector.nozzles` is {nozzles}"));
        }
        let (count, wanted) = match needs.encoder {
            Encoder::Quadrature => (2, "two pins, A and B, for a quadrature encoder"),
            Encoder::Sprocket => (1, "one pin for a sprocket sensor"),
        };
        if self.encoder_pins.len() != count {
            refuse("encoder_pins", format!("must list {wanted}; `belt.encoder` sets the kind"));
        }
        let mut users = BTreeMap::new();
        for (key, line) in self.lines() {
            match users.insert(line, key) {
                Some(other) if other == key => refuse(key, format!("lists pin {line} twice")),
                Some(other) => refuse(key, format!("uses pin {line}, and so does `gpio.{other}`")),
                None => {}
            }
        }
        problems
    }

    /// Every pin, with the key that names it.
    pub(super) fn lines(&self) -> impl Iterator<Item = (&'static str, Line)> {
        let keys = [
            ("valves", &self.valves[..]),
            ("cut_off_heartbeat", self.cut_off_heartbeat.as_slice()),
            ("encoder_pins", &self.encoder_pins),
            ("emergency_stop", std::slice::from_ref(&self.emergency_stop)),
            ("air_pressure", self.air_pressure.as_slice()),
            ("arm_button", self.arm_button.as_slice()),
            ("service_enable", self.service_enable.as_slice()),
            ("exposure", self.exposure.as_slice()),
            ("lamp", self.lamp.as_slice()),
            ("buzzer", self.buzzer.as_slice()),
        ];
        keys.into_iter().flat_map(|(key, lines)| lines.iter().map(move |&line| (key, line)))
    }

    /// Each output with the level at which it is active, valves first.
    pub(super) fn outputs(&self) -> impl Iterator<Item = (Line, Level)> {
        let valves = self.valves.iter().map(|&line| (line, self.valves_active));
        let indicators = self.lamp.into_iter().chain(self.buzzer).map(|line| (line, self.lamp_and_buzzer_active));
        valves.chain(self.cut_off_heartbeat.map(|line| (line, Level::High))).chain(indicators)
    }

    pub(super) fn switches(&self) -> impl Iterator<Item = Line> {
        [Some(self.emergency_stop), self.air_pressure, self.arm_button, self.service_enable].into_iter().flatten()
    }
}
