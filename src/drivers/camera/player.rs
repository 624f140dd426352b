//! Plays footage as a camera would have sent it, but never skips a frame.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{Camera, CaptureSettings, Description, Ended, Frame, Source};
use crate::drivers::Clock;

/// The clock need not keep pace with real time, so it is asked this often.
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// The caller may have real-time priority, and must not spin.
const SHORTEST_NAP: Duration = Duration::from_micros(100);

pub trait Footage: Send {
    /// The frames' times count from the start of the footage.
    fn next_cut(&mut self, timeout: Duration) -> Result<Cut>;

    fn rewind(&mut self) -> Result<()>;
}

pub enum Cut {
    Frame(Frame),
    Damaged,
    #[cfg_attr(not(feature = "gstreamer"), expect(dead_code))]
    NotYet,
    End {
        length_us: u64,
    },
}

pub struct Player<F> {
    footage: F,
    clock: Arc<dyn Clock>,
    repeats: bool,
    description: Description,
    /// When this round began. The first begins with the first frame asked for.
    start_us: Option<u64>,
    round_has_frames: bool,
    waiting: Option<Frame>,
}

impl<F: Footage> Player<F> {
    pub fn new(footage: F, source: &Source, settings: &CaptureSettings, clock: Arc<dyn Clock>) -> Self {
        let description = Description { summary: source.to_string(), ..Description::default() };
        let repeats = settings.repeat;
        Self { footage, clock, repeats, description, start_us: None, round_has_frames: false, waiting: None }
    }

    fn cue(&mut self, timeout: Duration) -> Result<()> {
        let name = &self.description.summary;
        match self.footage.next_cut(timeout).with_context(|| format!("cannot play {name}"))? {
            Cut::Frame(mut frame) => {
                frame.exposure_us += *self.start_us.get_or_insert_with(|| self.clock.now_us());
                (self.waiting, self.round_has_frames) = (Some(frame), true);
            }
            Cut::Damaged => self.description.damaged_frames += 1,
            Cut::NotYet => {}
            Cut::End { length_us } => {
                ensure!(self.round_has_frames, "{name} holds no picture that can be read");
                ensure!(self.repeats, Ended(name.clone()));
                self.footage.rewind().with_context(|| format!("cannot repeat {name}"))?;
                (self.start_us, self.round_has_frames) = (self.start_us.map(|start_us| start_us + length_us), false);
            }
        }
        Ok(())
    }
}

impl<F: Footage> Camera for Player<F> {
    fn next_frame(&mut self, timeout: Duration) -> Result<Option<Frame>> {
        let asked = Instant::now();
        loop {
            if self.waiting.is_none() {
                self.cue(timeout.saturating_sub(asked.elapsed()))?;
            }
            let early_us = self.waiting.as_ref().map(|frame| frame.exposure_us.saturating_sub(self.clock.now_us()));
            let left = timeout.saturating_sub(asked.elapsed());
            if early_us == Some(0) || left.is_zero() {
                return Ok(self.waiting.take_if(|_| early_us == Some(0)));
            }
            thread::sleep(early_us.map_or(SHORTEST_NAP, Duration::from_micros).min(left).min(LONGEST_NAP));
        }
    }

    fn describe(&self) -> Description {
        self.description.clone()
    }
}
