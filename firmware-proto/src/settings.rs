use serde::{Deserialize, Serialize};

pub const MAX_NOZZLES: usize = 64;

// Whatever a host asks for, a board holds to these.
const LONGEST_PULSE_US: u32 = 1_000_000;
const LONGEST_HEARTBEAT_TIMEOUT_US: u32 = 1_000_000;
const SHORTEST_REPORT_INTERVAL_US: u32 = 500;

/// What measures the belt's travel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoder {
    #[default]
    #[serde(alias = "Quadrature", alias = "QUADRATURE")]
    Quadrature,
    /// One pulse a tooth, which the board divides into [`TICKS_PER_TOOTH`](crate::TICKS_PER_TOOTH). It has no direction.
    #[serde(alias = "Sprocket", alias = "SPROCKET")]
    Sprocket,
}

/// The limits that a board enforces. The host sends them when it connects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoardSettings {
    pub nozzles: u8,
    pub min_open_us: u32,
    pub max_open_us: u32,
    /// The least time for which a coil stays off between pulses.
    pub rest_us: u32,
    /// The share of time for which one coil may be on, in the long run.
    pub duty_permille: u16,
    /// The on-time that a rested coil may spend before its duty binds.
    pub duty_burst_us: u32,
    /// A pulse that would start later than this after its time is dropped.
    pub late_after_us: u32,
    pub heartbeat_timeout_us: u32,
    pub report_interval_us: u32,
    /// The counter runs down when the belt runs forward.
    pub encoder_reversed: bool,
    pub encoder: Encoder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SettingsError {
    #[error("the board drives 1 to {0} nozzles")]
    Nozzles(u8),
    #[error("the shortest pulse must be above zero, and the longest between that and 1 s")]
    PulseLengths,
    #[error("the duty must be above zero and at most 100%, and its burst must hold the longest pulse")]
    Duty,
    #[error("the heartbeat timeout must be above zero and at most 1 s")]
    HeartbeatTimeout,
    #[error("reports must be at least 0.5 ms apart")]
    ReportInterval,
}

impl Default for BoardSettings {
    fn default() -> Self {
        Self {
            nozzles: 32,
            min_open_us: 4_000,
            max_open_us: 150_000,
            rest_us: 4_000,
            duty_permille: 500,
            duty_burst_us: 1_000_000,
            late_after_us: 2_000,
            heartbeat_timeout_us: 80_000,
            report_interval_us: 2_000,
            encoder_reversed: false,
            encoder: Encoder::Quadrature,
        }
    }
}

impl BoardSettings {
    /// Checks the settings for a board that has `outputs` coil drivers.
    pub fn check(&self, outputs: u8) -> Result<(), SettingsError> {
        let outputs = outputs.min(MAX_NOZZLES as u8);
        let rules = [
            ((1..=outputs).contains(&self.nozzles), SettingsError::Nozzles(outputs)),
            (
                self.min_open_us > 0 && (self.min_open_us..=LONGEST_PULSE_US).contains(&self.max_open_us),
                SettingsError::PulseLengths,
            ),
            ((1..=1000).contains(&self.duty_permille) && self.duty_burst_us >= self.max_open_us, SettingsError::Duty),
            ((1..=LONGEST_HEARTBEAT_TIMEOUT_US).contains(&self.heartbeat_timeout_us), SettingsError::HeartbeatTimeout),
            (self.report_interval_us >= SHORTEST_REPORT_INTERVAL_US, SettingsError::ReportInterval),
        ];
        rules.into_iter().try_for_each(|(holds, error)| if holds { Ok(()) } else { Err(error) })
    }

    /// Turns the hardware counter's value into ticks, which always rise as the belt runs forward.
    pub fn ticks(&self, counter: u32) -> u32 {
        if self.encoder_reversed { counter.wrapping_neg() } else { counter }
    }
}
