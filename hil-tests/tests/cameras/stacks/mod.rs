//! The tests that need the feature `cameras`, and what they share.

mod aravis;
mod argus;
mod gstreamer;
mod live;
mod pixels;
mod program;
mod vivid;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::Result;
use hil_tests::eventually;
use potato_sorter::drivers::{Camera, Clock, Frame, SystemClock};

use crate::{HandClock, PATIENCE, REFERENCE, assert_fails, next, open, rig};

/// All but MJPEG.
const FORMATS: [&str; 12] =
    ["yuyv", "uyvy", "nv12", "i420", "rgb", "bgr", "bgrx", "rggb", "grbg", "gbrg", "bggr", "mono"];
static CLOCK: LazyLock<Arc<SystemClock>> = LazyLock::new(Arc::default);

fn open_live(size: &str, fps: f32, capture: &str) -> Result<Box<dyn Camera>> {
    // These sizes could not sort, so they are set past the rig's checks.
    let mut config = rig(tempfile::tempdir()?.path(), "folder = 'none'")?;
    (config.camera.size, config.camera.fps, config.capture) =
        (size.parse().unwrap(), fps, Some(toml::from_str(capture)?));
    assert_eq!(config.capture.as_ref().unwrap().problems(&config.camera_needs()), []);
    open(&config, CLOCK.clone())
}

fn next_error(camera: &mut dyn Camera) -> Result<()> {
    Err(eventually("an error", || camera.next_frame(Duration::ZERO).err()))
}

fn next_frame_after_errors(camera: &mut dyn Camera) -> Frame {
    eventually("the camera to come back", || camera.next_frame(Duration::ZERO).ok().flatten())
}

#[track_caller]
fn assert_near(found: [u8; 3], wanted: [u8; 3], tolerance: u8, case: &str) {
    assert!((0..3).all(|c| found[c].abs_diff(wanted[c]) <= tolerance), "{case}: {found:?} is not {wanted:?}");
}

/// Gives the times, which a reader that is late for its frames must not change.
fn assert_fresh_and_rising(camera: &mut dyn Camera) -> Vec<u64> {
    let (mut times_us, mut least_age_us) = (Vec::new(), u64::MAX);
    for frame in 0..30 {
        std::thread::sleep(Duration::from_millis(if frame % 10 == 5 { 107 } else { 0 }));
        let exposure_us = next(camera).exposure_us;
        least_age_us = least_age_us.min(CLOCK.now_us().checked_sub(exposure_us).expect("a frame from the future"));
        times_us.push(exposure_us);
    }
    assert!(least_age_us < 100_000 && times_us.is_sorted_by(|a, b| a < b), "{least_age_us} µs old; {times_us:?}");
    times_us
}

fn assert_on_beat(camera: &mut dyn Camera, period_us: u64) {
    let gaps_us: Vec<_> = assert_fresh_and_rising(camera).windows(2).map(|pair| pair[1] - pair[0]).collect();
    let is_on_beat = |gap_us: &u64| *gap_us > period_us / 2 && (gap_us + 100) % period_us <= 200;
    assert!(gaps_us.iter().all(is_on_beat), "{gaps_us:?}");
}
