use potato_sorter_firmware_proto::{Pulse, Pulses, Shot, ShotId};

/// A shot that holds at any forward speed. Each pulse is nozzle, wait and length.
pub fn shot(id: u32, at_ticks: u32, pulses: &[(u8, u32, u32)]) -> Shot {
    let pulses: Pulses = pulses.iter().map(|&(nozzle, wait_us, open_us)| Pulse { nozzle, wait_us, open_us }).collect();
    Shot { id: ShotId(id), at_ticks, min_ticks_per_s: 0, max_ticks_per_s: u32::MAX, pulses }
}
