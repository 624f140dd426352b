use std::time::Instant;

/// The time that exposures, encoder readings and deadlines are all stated in. It never runs backwards.
pub trait Clock: Send + Sync {
    fn now_us(&self) -> u64;

    /// The link calls this with the time in each of the board's reports.
    fn hear_board(&self, _board_us: u64) {}
}

/// Counts from its creation, whatever happens to the date.
pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now_us(&self) -> u64 {
        self.0.elapsed().as_micros() as u64
    }
}
