//! A fine count from a sensor that gives one pulse for each tooth of a sprocket.

/// At the usual 10 mm a tooth, this makes 4 ticks a millimetre.
pub const TICKS_PER_TOOTH: u32 = 40;

/// Pulses closer than this are one edge that bounced.
const SHORTEST_TOOTH_US: u64 = 500;
const LONGEST_TOOTH_US: u64 = 250_000;

/// Between teeth, the count runs on at the speed of the last one, and stops short of the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sprocket {
    tooth_ticks: u32,
    tooth_us: Option<u64>,
    took_us: Option<u64>,
    /// What the next tooth should take, if the belt can be trusted to reach it.
    expected_us: Option<u32>,
}

impl Sprocket {
    pub fn handle_pulse(&mut self, time_us: u64) {
        let took_us = self.tooth_us.map(|last_us| time_us.saturating_sub(last_us));
        if took_us.is_some_and(|took_us| took_us < SHORTEST_TOOTH_US) {
            return;
        }
        // A belt that brakes evenly to a stop takes at least 30% longer over its last tooth than over the one before.
        let steady = |&took_us: &u64| took_us <= self.took_us.map_or(0, |before_us| before_us + before_us / 5);
        self.expected_us = took_us.filter(steady).filter(|&us| us <= LONGEST_TOOTH_US).map(|us| us as u32);
        (self.tooth_us, self.took_us) = (Some(time_us), took_us);
        self.tooth_ticks = self.tooth_ticks.wrapping_add(TICKS_PER_TOOTH);
    }

    pub fn ticks(&self, now_us: u64) -> u32 {
        let guessed = self.expected_us.map_or(0, |tooth_us| self.since_us(now_us) * TICKS_PER_TOOTH / tooth_us);
        self.tooth_ticks.wrapping_add(guessed.min(TICKS_PER_TOOTH - 1))
    }

    /// The count at the last tooth, if nothing is known of the travel since: the belt is braking, or a tooth is overdue.
    pub fn lost_since(&self, now_us: u64) -> Option<u32> {
        let on_course = self.expected_us.is_some_and(|tooth_us| self.since_us(now_us) <= tooth_us + tooth_us / 4);
        (!on_course).then_some(self.tooth_ticks)
    }

    fn since_us(&self, now_us: u64) -> u32 {
        now_us.saturating_sub(self.tooth_us.unwrap_or(0)).min(2 * LONGEST_TOOTH_US) as u32
    }
}
