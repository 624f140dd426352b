//! The camera drivers, opened from a configuration as the commands open them. `.ci/cameras` runs those that need a stack.

mod folder;
mod settings;
#[cfg(feature = "cameras")]
mod stacks;
mod steady;
mod timeline;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use potato_sorter::config::Config;
use potato_sorter::drivers::{Camera, Clock, Frame, camera};

const REFERENCE: &str = include_str!("../../../configs/reference-rig.toml");
/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Moves only when it is told to.
#[derive(Default)]
struct HandClock(AtomicU64);

impl HandClock {
    fn set(&self, now_us: u64) {
        self.0.store(now_us, SeqCst);
    }
}

impl Clock for HandClock {
    fn now_us(&self) -> u64 {
        self.0.load(SeqCst)
    }
}

/// The reference rig with these lines under `[capture]`, saved in `folder`.
fn rig(folder: &Path, capture: &str) -> Result<Config> {
    fs::write(folder.join("rig.toml"), format!("{REFERENCE}\n[capture]\n{capture}\n"))?;
    Config::load(&folder.join("rig.toml"))
}

fn open(config: &Config, clock: Arc<dyn Clock>) -> Result<Box<dyn Camera>> {
    camera::open(config.capture.as_ref().unwrap(), &config.camera_needs(), clock)
}

fn next(camera: &mut dyn Camera) -> Frame {
    camera.next_frame(PATIENCE).unwrap().expect("no frame came")
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = format!("{:#}", result.err().expect("it did not fail"));
    assert!(message.contains(words), "{message}");
}
