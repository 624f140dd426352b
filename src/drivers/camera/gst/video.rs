//! A video as footage, each frame at the time that the file gives it.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use gstreamer::State;

use super::feed::{Feed, Pulled};
use crate::drivers::camera::live::LONGEST_START;
use crate::drivers::camera::player::{Cut, Footage};
use crate::drivers::camera::steady::Tone;
use crate::drivers::camera::{CaptureSettings, Frame, Needs};

pub struct Video {
    feed: Feed,
    settings: CaptureSettings,
    needs: Needs,
    first_cut: Option<Cut>,
    first_stamp_us: Option<u64>,
    /// The latest frame's start and end.
    latest_us: Option<(u64, u64)>,
}

impl Video {
    /// Reads the first frame, so that a file that cannot be played is refused at once.
    pub fn start(mut feed: Feed, settings: &CaptureSettings, needs: &Needs) -> Result<Self> {
        feed.go_to(State::Playing)?;
        let (settings, needs, started) = (settings.clone(), *needs, Instant::now());
        let mut video = Self { feed, settings, needs, first_cut: None, first_stamp_us: None, latest_us: None };
        while video.first_cut.is_none() {
            match video.next_cut(Duration::from_millis(50))? {
                Cut::End { .. } => bail!("it holds no picture that can be read"),
                Cut::Damaged | Cut::NotYet => ensure!(started.elapsed() < LONGEST_START, "it gives no picture"),
                frame => video.first_cut = Some(frame),
            }
        }
        Ok(video)
    }
}

impl Footage for Video {
    fn next_cut(&mut self, timeout: Duration) -> Result<Cut> {
        if let Some(cut) = self.first_cut.take() {
            return Ok(cut);
        }
        let end_us = self.latest_us.map_or(0, |(_, end_us)| end_us);
        let sample = match self.feed.pull(timeout)? {
            Pulled::Sample(sample) => sample,
            Pulled::Nothing => return Ok(Cut::NotYet),
            Pulled::End => return Ok(Cut::End { length_us: end_us }),
        };
        let Some((raw, buffer)) = self.feed.read(&sample)?.zip(sample.buffer()) else { return Ok(Cut::Damaged) };
        let stamp_us = buffer.pts().map(|stamp| stamp.useconds());
        let stated_us =
            stamp_us.and_then(|stamp_us| stamp_us.checked_sub(*self.first_stamp_us.get_or_insert(stamp_us)));
        let time_us = stated_us.filter(|&us| self.latest_us.is_none_or(|(last_us, _)| us > last_us)).unwrap_or(end_us);
        let length_us = buffer.duration().map(|length| length.useconds()).filter(|&us| us > 0);
        self.latest_us = Some((time_us, time_us + length_us.unwrap_or(self.needs.period_us() as u64)));
        let tone = Tone { is_linear: self.settings.linear.unwrap_or(raw.layout().format.is_bayer()), ..Tone::AS_SENT };
        Ok(Cut::Frame(Frame::new(time_us, move || raw.develop(tone))))
    }

    /// Not every file can be sought in, but each can be opened again.
    fn rewind(&mut self) -> Result<()> {
        (self.feed, self.first_stamp_us, self.latest_us) = (Feed::prepare(&self.settings, &self.needs)?, None, None);
        self.feed.go_to(State::Playing).map(drop)
    }
}
