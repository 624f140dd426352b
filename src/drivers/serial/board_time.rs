use potato_sorter_firmware_proto::{Exposure, Status};

/// Crystals differ by far less than one part in this many.
const DRIFT_DIVISOR: u64 = 4_000;

/// Moves the board's timestamps onto the host's clock, going by the reports that arrived soonest.
#[derive(Default)]
pub struct BoardTime {
    /// One moment, by the board's clock and by the host's.
    anchor: Option<(u64, u64)>,
    latest_us: u64,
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

    /// The result never runs backwards, and is never after `received_us`.
    fn on_host_clock(&mut self, board_us: u64, received_us: u64) -> u64 {
        let predicted_us = self.anchor.map_or(u64::MAX, |(board_then_us, host_then_us)| {
            let elapsed_us = board_us.saturating_sub(board_then_us);
            host_then_us.saturating_add(elapsed_us).saturating_add(elapsed_us / DRIFT_DIVISOR)
        });
        if received_us < predicted_us {
            self.anchor = Some((board_us, received_us));
        }
        self.latest_us = self.latest_us.max(predicted_us.min(received_us));
        self.latest_us
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delayed_reports_keep_their_true_time_while_the_clocks_drift() {
        for drift in [-1e-4, 1e-4] {
            let mut time = BoardTime::default();
            for report in 0..100_000u64 {
                let true_us = report * 2_000;
                let board_us = 7_000_000 + (true_us as f64 * (1.0 + drift)) as u64;
                // A USB adapter that hands over eight reports at a time.
                let received_us = (report | 7) * 2_000 + 100;
                let error_us = time.on_host_clock(board_us, received_us).abs_diff(true_us);
                assert!(report < 16 || error_us < 150, "report {report} is {error_us} µs off");
            }
        }
    }
}
