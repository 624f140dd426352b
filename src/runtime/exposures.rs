//! When each frame was really exposed.

use std::collections::VecDeque;

use crate::control::CameraSettings;

/// More than any camera holds in its buffers.
const LATCHES_KEPT: usize = 64;

pub struct Exposures {
    latency_us: i64,
    frame_interval_us: u64,
    /// What the board's exposure input has latched, oldest first.
    latched_us: VecDeque<u64>,
}

impl Exposures {
    pub fn new(camera: &CameraSettings) -> Self {
        let (latency_us, frame_interval_us) = ((1e3 * camera.latency_ms) as i64, (1e6 / camera.fps) as u64);
        Self { latency_us, frame_interval_us, latched_us: VecDeque::new() }
    }

    /// Each report repeats the latest latch.
    pub fn latch(&mut self, time_us: u64) {
        if self.latched_us.back().is_none_or(|&last_us| time_us > last_us) {
            self.latched_us.drain(..self.latched_us.len().saturating_sub(LATCHES_KEPT - 1));
            self.latched_us.push_back(time_us);
        }
    }

    /// The board's own time for the exposure where the camera is wired to it; otherwise the camera's, corrected.
    pub fn time_of(&self, stamped_us: u64) -> u64 {
        let expected_us = stamped_us.saturating_add_signed(-self.latency_us);
        let nearest_us = self.latched_us.iter().copied().min_by_key(|latched_us| latched_us.abs_diff(expected_us));
        nearest_us.filter(|us| us.abs_diff(expected_us) < self.frame_interval_us / 2).unwrap_or(expected_us)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_takes_the_latch_nearest_to_its_corrected_stamp_and_never_another_frame_s() {
        let mut exposures = Exposures::new(&CameraSettings { fps: 50.0, latency_ms: 25.0, ..Default::default() });
        assert_eq!(exposures.time_of(128_000), 103_000);
        [80_000, 100_000, 100_000, 120_000].into_iter().for_each(|time_us| exposures.latch(time_us));
        assert_eq!([128_000, 118_000, 168_000].map(|us| exposures.time_of(us)), [100_000, 100_000, 143_000]);
    }
}
