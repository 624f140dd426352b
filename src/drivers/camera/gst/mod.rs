//! Video files, Jetson CSI cameras and users' own pipelines, through GStreamer.

mod camera;
mod feed;
mod video;

use std::sync::Arc;

use anyhow::Result;

use super::live::LiveCamera;
use super::player::Player;
use super::{Camera, CaptureSettings, Needs};
use crate::drivers::Clock;
use feed::Feed;
use video::Video;

/// A pipeline with a live source is a camera, and any other is footage.
pub fn open(settings: &CaptureSettings, needs: &Needs, clock: Arc<dyn Clock>) -> Result<Box<dyn Camera>> {
    let feed = Feed::prepare(settings, needs)?;
    if !feed.is_live {
        return Ok(Box::new(Player::new(Video::start(feed, settings, needs)?, &settings.source()?, settings, clock)));
    }
    let mut first = Some(feed);
    LiveCamera::open(settings, needs, clock, move |settings, needs| {
        camera::connect(first.take().map_or_else(|| Feed::prepare(settings, needs), Ok)?, needs)
    })
}
