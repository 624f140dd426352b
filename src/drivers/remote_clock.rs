/// Crystals differ by far less than one part in this many.
const DRIFT_DIVISOR: u64 = 4_000;

/// Moves a board's or a camera's timestamps onto the host's clock, going by the reports that arrived soonest.
#[derive(Default)]
pub struct RemoteClock {
    /// One moment, by the remote clock and by the host's.
    anchor: Option<(u64, u64)>,
    latest_us: u64,
}

impl RemoteClock {
    /// The result never runs backwards, and is never after `received_us`.
    pub fn on_host_clock(&mut self, remote_us: u64, received_us: u64) -> u64 {
        let predicted_us = self.anchor.map_or(u64::MAX, |(remote_then_us, host_then_us)| {
            let elapsed_us = remote_us.saturating_sub(remote_then_us);
            host_then_us.saturating_add(elapsed_us).saturating_add(elapsed_us / DRIFT_DIVISOR)
        });
        if received_us < predicted_us {
            self.anchor = Some((remote_us, received_us));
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
            let mut time = RemoteClock::default();
            for report in 0..100_000u64 {
                let true_us = report * 2_000;
                let remote_us = 7_000_000 + (true_us as f64 * (1.0 + drift)) as u64;
                // A USB adapter that hands over eight reports at a time.
                let received_us = (report | 7) * 2_000 + 100;
                let error_us = time.on_host_clock(remote_us, received_us).abs_diff(true_us);
                assert!(report < 16 || error_us < 150, "report {report} is {error_us} µs off");
            }
        }
    }
}
