//! Watches a live rig's camera and encoder for the failures that raise no error of their own.

mod encoder;
mod pictures;

pub use encoder::EncoderWatch;
pub use pictures::{PictureSettings, PictureWatch};

use super::Settings;

/// Looks for the watch alone come this many times in one stall timeout, while the belt is slow or stands.
const CHECKS_PER_TIMEOUT: u64 = 6;

pub struct Watch {
    pub check_every_us: u64,
    pub encoder: EncoderWatch,
    pub pictures: PictureWatch,
}

impl Watch {
    pub fn new(settings: &Settings) -> Self {
        let timeout_us = settings.stall_timeout_us();
        Self {
            check_every_us: timeout_us / CHECKS_PER_TIMEOUT,
            encoder: EncoderWatch::new(settings),
            pictures: PictureWatch::new(settings.picture.clone(), timeout_us),
        }
    }
}
