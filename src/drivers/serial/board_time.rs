use potato_sorter_firmware_proto::{Exposure, Status};

use crate::drivers::RemoteClock;

/// Moves the board's timestamps onto the host's clock.
#[derive(Default)]
pub struct BoardTime {
    clock: RemoteClock,
    exposure: Option<Exposure>,
}

impl BoardTime {
    /// An exposure keeps the time that it was first given, in all the reports that repeat it.
    pub fn restate(&mut self, status: &mut Status, received_us: u64) {
        let host_us = self.clock.on_host_clock(status.time_us, received_us);
        if self.exposure.map(|known| known.number) != status.exposure.map(|latest| latest.number) {
            self.exposure = status.exposure.map(|latest| Exposure {
                time_us: host_us.saturating_sub(status.time_us.saturating_sub(latest.time_us)),
                ..latest
            });
        }
        (status.time_us, status.exposure) = (host_us, self.exposure);
    }
}
