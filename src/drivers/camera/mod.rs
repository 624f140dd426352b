//! Cameras, and the footage that stands in for them. `docs/cameras.md` says how each behaves.

mod folder;
mod format;
#[cfg(feature = "aravis")]
mod genicam;
#[cfg(feature = "gstreamer")]
mod gst;
#[cfg(feature = "camera-stack")]
pub mod live;
#[cfg(feature = "camera-stack")]
pub mod pixels;
mod player;
mod settings;
pub mod steady;
pub mod timeline;
#[cfg(feature = "v4l")]
mod v4l2;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::Clock;
use crate::domain::{Picture, Size};
use folder::Folder;
pub use format::PixelFormat;
use player::Player;
pub use settings::{CaptureSettings, Needs, Patch, Source};

/// Opens the one source that the settings name. A live camera has sent a good picture by the time this returns.
pub fn open(settings: &CaptureSettings, needs: &Needs, clock: Arc<dyn Clock>) -> Result<Box<dyn Camera>> {
    let source = settings.source()?;
    let attempt = || -> Result<Box<dyn Camera>> {
        match &source {
            Source::Folder(path) => Ok(Box::new(Player::new(Folder::open(path, needs)?, &source, settings, clock))),
            #[cfg(feature = "v4l")]
            Source::V4l2(path) => {
                let path = path.clone();
                live::LiveCamera::open(settings, needs, clock, move |settings, needs| {
                    v4l2::connect(&path, settings, needs)
                })
            }
            #[cfg(feature = "aravis")]
            Source::Gige(_) | Source::Usb3Vision(_) | Source::AravisFake => {
                live::LiveCamera::open(settings, needs, clock, genicam::connect)
            }
            #[cfg(feature = "gstreamer")]
            Source::JetsonCsi(_) | Source::Pipeline(_) | Source::Video(_) => gst::open(settings, needs, clock),
            #[allow(unreachable_patterns, reason = "in a build with every driver")]
            _ => bail!("this program was built without its driver; build it with `--features {}`", source.feature()),
        }
    };
    attempt().with_context(|| format!("cannot open {source}"))
}

pub trait Camera: Send {
    /// Waits for the next frame, and gives `None` if there is none in time. After an error the camera may still
    /// recover by itself, unless that error is [`Ended`].
    fn next_frame(&mut self, timeout: Duration) -> Result<Option<Frame>>;

    fn describe(&self) -> Description {
        Description::default()
    }
}

/// What a health check should tell about a camera.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub summary: String,
    /// What makes its pictures or their times worse than they could be, each with its cure.
    pub cautions: Vec<String>,
    pub damaged_frames: u64,
}

/// One exposure. Most are never looked at, so the pixels are decoded, or drawn, only on request.
pub struct Frame {
    /// The middle of the exposure, on the runtime's [`Clock`].
    pub exposure_us: u64,
    develop: Box<dyn FnOnce() -> Result<Picture> + Send>,
}

impl Frame {
    pub fn new(exposure_us: u64, develop: impl FnOnce() -> Result<Picture> + Send + 'static) -> Self {
        Self { exposure_us, develop: Box::new(develop) }
    }

    /// An error that is [`Damaged`] costs this frame alone.
    pub fn develop(self) -> Result<Picture> {
        (self.develop)()
    }
}

/// A folder or a video has been played to its end.
#[derive(Debug, thiserror::Error)]
#[error("{0} has ended; set `capture.repeat = true` to play it without end")]
pub struct Ended(String);

/// Damage that only decoding could show. Frames with plainer damage are never handed out.
#[derive(Debug, thiserror::Error)]
#[error("the frame is damaged: {0}")]
pub struct Damaged(pub String);

fn ensure_size(found: Size, wanted: Size) -> Result<()> {
    ensure!(found == wanted, "its size is {found}, but `camera.size` is {wanted}");
    Ok(())
}
