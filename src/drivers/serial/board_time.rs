use potato_sorter_firmware_proto::{Exposure, Status};

use crate::drivers::RemoteClock;

const WINDOW_US: u64 = 1_000_000;

/// Moves the board's timestamps onto the host's clock.
#[derive(Default)]
pub struct BoardTime {
    clock: RemoteClock,
    /// What a clock that is slower than a crystal has lost.
    lost_us: u64,
    /// The board's time as this window began, and the least by which a report has been late in it.
    window: Option<(u64, u64)>,
    exposure: Option<Exposure>,
}

impl BoardTime {
    /// An exposure keeps the time that it was first given, in all the reports that repeat it.
    pub fn restate(&mut self, status: &mut Status, received_us: u64) {
        let host_us = self.on_host_clock(status.time_us, received_us);
        if self.exposure.map(|known| known.number) != status.exposure.map(|latest| latest.number) {
            self.exposure = status.exposure.map(|latest| Exposure {
                time_us: host_us.saturating_sub(status.time_us.saturating_sub(latest.time_us)),
                ..latest
            });
        }
        (status.time_us, status.exposure) = (host_us, self.exposure);
    }

    fn on_host_clock(&mut self, board_us: u64, received_us: u64) -> u64 {
        let host_us = self.clock.on_host_clock(board_us.saturating_add(self.lost_us), received_us);
        let late_us = received_us.saturating_sub(host_us);
        let (began_us, least_late_us) = self.window.get_or_insert((board_us, late_us));
        *least_late_us = late_us.min(*least_late_us);
        // No link holds every report back for so long, so lateness that they all share is the clock's.
        if board_us.saturating_sub(*began_us) >= WINDOW_US {
            self.lost_us += *least_late_us;
            self.window = None;
        }
        host_us
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_board_on_a_slow_resonator_does_not_fall_ever_further_behind() {
        let mut time = BoardTime::default();
        for true_us in (0..600_000_000).step_by(2_000) {
            let error_us = time.on_host_clock(true_us - true_us / 500, true_us).abs_diff(true_us);
            assert!(error_us < 4_000, "{error_us} µs off at {true_us}");
        }
    }
}
