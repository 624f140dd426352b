//! Holds each coil to its shortest and longest pulse, its rest and its duty, from its switching alone.

use potato_sorter_firmware_proto::{BoardSettings, Coils, MAX_NOZZLES};

#[derive(Clone, Copy, Default)]
struct Coil {
    switched_us: Option<u64>,
    /// On-time that is not yet earned back, in thousandths of a microsecond, as of `settled_us`.
    heat: u64,
    settled_us: u64,
}

/// For one connection.
pub struct Wear {
    limits: BoardSettings,
    pub coils: Coils,
    each: [Coil; MAX_NOZZLES],
}

impl Wear {
    pub fn new(limits: BoardSettings) -> Self {
        assert!(limits.max_open_us.max(limits.heartbeat_timeout_us) <= 1_000_000, "the board took {limits:?}");
        Self { limits, coils: Coils::default(), each: [Coil::default(); MAX_NOZZLES] }
    }

    /// When the first of the open coils has had its longest pulse.
    pub fn deadline_us(&self) -> Option<u64> {
        let opened_us = self.coils.nozzles().filter_map(|nozzle| self.each[nozzle].switched_us).min()?;
        Some(opened_us + u64::from(self.limits.max_open_us))
    }

    /// The board had asked to be called by `due_us`, and is not to blame for on-time after that.
    pub fn watch(&mut self, now_us: u64, due_us: u64, coils: Coils, may_cut_short: bool) {
        let BoardSettings { min_open_us, rest_us, duty_permille, duty_burst_us, .. } = self.limits;
        for nozzle in Coils(coils.0 | self.coils.0).nozzles() {
            let (coil, was_on) = (&mut self.each[nozzle], self.coils.is_on(nozzle));
            let on_us = if was_on { now_us.min(due_us).saturating_sub(coil.settled_us) } else { 0 };
            let earned = (now_us - coil.settled_us).saturating_mul(duty_permille.into());
            (coil.heat, coil.settled_us) = ((coil.heat + on_us * 1000).saturating_sub(earned), now_us);
            assert!(coil.heat / 1000 <= duty_burst_us.into(), "coil {nozzle} is past its duty");
            if was_on != coils.is_on(nozzle) {
                let lasted_us = coil.switched_us.replace(now_us).map_or(u64::MAX, |since_us| now_us - since_us);
                assert!(was_on || lasted_us >= rest_us.into(), "coil {nozzle} rested only {lasted_us} µs");
                let is_whole = lasted_us >= min_open_us.into();
                assert!(!was_on || is_whole || may_cut_short, "coil {nozzle} was on for only {lasted_us} µs");
            }
        }
        self.coils = coils;
        assert!(self.deadline_us().is_none_or(|deadline_us| now_us < deadline_us), "a pulse is past the longest");
    }
}
