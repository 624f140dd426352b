//! Turns air at the jets into a shot for the valve board.

use potato_sorter_firmware_proto::{MAX_PULSES_PER_SHOT, Pulse, Shot, ShotId};

use super::Blast;
use crate::control::settings::us;
use crate::control::track::Aimed;
use crate::control::{EjectorSettings, Settings};

/// A board that polls its encoder learns of a count a little after it went by.
const LEAST_WAIT_MS: f32 = 5.0;
/// Every nozzle can start its air at least this long before the target's centre arrives.
const LEAST_HEAD_START_MS: f32 = 25.0;

/// How long before its object leaves the belt a shot is triggered.
///
/// Zero is best: from there on the object is in flight, and nothing that the belt does can spoil the timing.
/// Only slow valves or a short flight need more.
pub fn trigger_lead_ms(ejector: &EjectorSettings) -> f32 {
    let slowest_ms = ejector.open_delay_ms + ejector.extra_delays_ms.iter().copied().fold(0.0, f32::max);
    (LEAST_WAIT_MS + slowest_ms + LEAST_HEAD_START_MS - ejector.flight_ms).max(0.0)
}

pub fn earliest_air_ms(nozzle: usize, ejector: &EjectorSettings) -> f32 {
    LEAST_WAIT_MS + ejector.delays_ms(nozzle).0 - ejector.flight_ms - trigger_lead_ms(ejector)
}

/// How far the belt's speed may be from that for which a shot was aimed.
pub fn speed_tolerance_mm_s(speed_mm_s: f32) -> f32 {
    0.1 * speed_mm_s + 30.0
}

pub fn shot(id: u32, aimed: &Aimed, settings: &Settings) -> Shot {
    let (ejector, scale) = (&settings.ejector, settings.belt.ticks_per_mm);
    let centre_ms = trigger_lead_ms(ejector) + ejector.flight_ms;
    let pulse = |&Blast { nozzle, window }: &Blast| {
        let (open_delay_ms, close_delay_ms) = ejector.delays_ms(nozzle);
        let on_ms = centre_ms + window.start_ms.max(earliest_air_ms(nozzle, ejector)) - open_delay_ms;
        let open_ms =
            (centre_ms + window.end_ms - close_delay_ms - on_ms).clamp(ejector.min_pulse_ms, ejector.max_pulse_ms);
        Pulse { nozzle: nozzle as u8, wait_us: us(on_ms), open_us: us(open_ms) }
    };
    let tolerance_mm_s = speed_tolerance_mm_s(aimed.speed_mm_s);
    let ticks_per_s = |mm_s: f32| scale.ticks(mm_s.max(settings.belt.min_speed_mm_s).into()) as u32;
    Shot {
        id: ShotId(id),
        at_ticks: scale.ticks(aimed.trigger_mm) as u32,
        min_ticks_per_s: ticks_per_s(aimed.speed_mm_s - tolerance_mm_s),
        max_ticks_per_s: ticks_per_s(aimed.speed_mm_s + tolerance_mm_s),
        pulses: aimed.air.iter().take(MAX_PULSES_PER_SHOT).map(pulse).collect(),
    }
}
