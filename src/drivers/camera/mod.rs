//! Cameras, and what stands in for them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::Clock;
use crate::domain::Picture;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CaptureSettings {}

pub fn open(_settings: &CaptureSettings, _clock: Arc<dyn Clock>) -> Result<Box<dyn Camera>> {
    bail!("this build has no camera driver")
}

pub trait Camera: Send {
    /// Waits for the next frame, and gives `None` if there is none in time.
    fn next_frame(&mut self, timeout: Duration) -> Result<Option<Frame>>;
}

/// One exposure. Most are never looked at, so the pixels are decoded, or drawn, only on request.
pub struct Frame {
    /// On the runtime's [`Clock`](super::Clock).
    pub exposure_us: u64,
    develop: Box<dyn FnOnce() -> Result<Picture> + Send>,
}

impl Frame {
    pub fn new(exposure_us: u64, develop: impl FnOnce() -> Result<Picture> + Send + 'static) -> Self {
        Self { exposure_us, develop: Box::new(develop) }
    }

    pub fn develop(self) -> Result<Picture> {
        (self.develop)()
    }
}
