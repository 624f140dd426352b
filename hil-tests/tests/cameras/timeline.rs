//! Exposure times from modelled stacks, whose frames arrive late by varying amounts.

use potato_sorter::drivers::camera::timeline::{Edge, Received, Stamp, Timeline};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const NOMINAL_US: f64 = 20_000.0;
/// The part of the delay that only calibration can find, where the stamps are not on the system's clock.
const TRANSFER_US: i64 = 9_000;
const BOOT_US: u64 = 86_400_000_000;

/// `stamp` gets a frame's number, its exposure's true start and length, and its arrival. Gives each frame's error.
fn errors_us(period_us: f64, stamp: impl Fn(u64, u64, u64, u64) -> Stamp) -> Vec<(u64, i64)> {
    let (mut timeline, mut random, mut system_us) = (Timeline::new(NOMINAL_US), StdRng::seed_from_u64(2), 0);
    let errors = (0..10_000).filter(|frame| frame % 97 != 50).map(|frame| {
        let start_us = BOOT_US + 1_000_000 + (frame as f64 * period_us) as u64;
        let exposure_us = if matches!(stamp(0, 0, 0, 0), Stamp::Arrival(_)) { 900 } else { 100 + frame / 10 };
        let most_us = [100, 100, 100, 4_000, 100, 12_000, 100, 100][random.random_range(0..8)];
        let stall_us = if frame % 300 == 299 { 70_000 } else { 0 };
        system_us =
            system_us.max(start_us + exposure_us + TRANSFER_US as u64 + stall_us + random.random_range(0..most_us));
        let received = Received { system_us, runtime_us: system_us - BOOT_US };
        let middle_us = timeline.middle_us(stamp(frame, start_us, exposure_us, system_us), exposure_us, received);
        (frame, middle_us as i64 - (start_us + exposure_us / 2 - BOOT_US) as i64)
    });
    errors.collect()
}

#[test]
fn the_kernels_stamps_give_the_middle_of_the_exposure_exactly() {
    let starts = errors_us(NOMINAL_US, |_, start_us, _, _| Stamp::System(start_us, Edge::Start));
    let ends = errors_us(NOMINAL_US, |_, start_us, length_us, _| Stamp::System(start_us + length_us, Edge::End));
    assert!(starts.iter().chain(&ends).all(|(_, error_us)| error_us.abs() <= 1));
}

#[test]
fn a_cameras_own_clock_is_followed_through_drift_and_steps_either_way() {
    for drift in [-1e-4, 1e-4] {
        for step_us in [0, 3_600_000_000, -3_600_000_000, 400_000, -400_000, -6_000i64] {
            let own_us = |frame: u64, start_us: u64| {
                ((start_us as f64 * (1.0 + drift)) as u64 + 37_000_000)
                    .saturating_add_signed(step_us * i64::from(frame >= 5_000))
            };
            // Jetson kernels claim the system's clock for stamps that are many seconds off it.
            for stamp in [Stamp::Camera, Stamp::System] {
                if step_us != 0 && matches!(stamp(0, Edge::Start), Stamp::System(..)) {
                    continue;
                }
                for (frame, error_us) in
                    errors_us(NOMINAL_US, |frame, start_us, _, _| stamp(own_us(frame, start_us), Edge::Start))
                {
                    let recovery = if step_us == -6_000 { 110 } else { 10 };
                    let is_recovering = frame < 10 || (step_us != 0 && (5_000..5_000 + recovery).contains(&frame));
                    let limit_us = if is_recovering { 12_000 } else { 150 };
                    assert!((error_us - TRANSFER_US).abs() < limit_us, "step {step_us}, frame {frame}: {error_us} µs");
                }
            }
        }
    }
}

#[test]
fn arrival_times_are_put_back_on_the_sensors_beat() {
    for period_us in [NOMINAL_US, 20_020.0, 19_900.0] {
        let errors = errors_us(period_us, |_, _, _, arrival_us| Stamp::Arrival(arrival_us));
        // Frames that a stall has held for longer than a beat cannot be told from later ones.
        for (frame, error_us) in
            errors.into_iter().filter(|(frame, _)| *frame > 100 && (3..299).contains(&(frame % 300)))
        {
            assert!((error_us - TRANSFER_US).abs() < 200, "period {period_us}, frame {frame}: {error_us} µs");
        }
    }
}
