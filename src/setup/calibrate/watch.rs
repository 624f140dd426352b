//! The rig as the steps meet it: frames, the encoder, and the board on the belt.

use anyhow::{Context, Result, bail, ensure};
use image::imageops::grayscale;
use potato_sorter_calibration::BoardView;
use potato_sorter_calibration::fit::{Counts, Survey};
use potato_sorter_firmware_proto::{BoardSettings, Command, Status};

use super::{Exhibit, Person, Task, map};
use crate::control::Settings;
use crate::domain::{Detection, Picture, Size};
use crate::drivers::Frame;
use crate::drivers::camera::Damaged;
use crate::runtime::Exposures;

pub const SECOND_US: u64 = 1_000_000;
const SILENCE_US: u64 = 5 * SECOND_US;
/// How long a person may take to start the belt or feed a stone.
pub const PATIENCE_US: u64 = 60 * SECOND_US;
const MOST_STOPS: usize = 5;
const ATTEMPTS: usize = 5;

pub trait Rig {
    fn now_us(&self) -> u64;

    /// Frames come from now on.
    fn open_camera(&mut self) -> Result<()>;

    /// Starts a new connection, disarmed. Reports come from now on.
    fn connect(&mut self, settings: BoardSettings) -> Result<()>;

    /// Gives the board a heartbeat, and waits a few milliseconds at most.
    fn next_event(&mut self) -> Result<Option<Event>>;

    fn send(&mut self, command: Command) -> Result<()>;

    /// What the sorter's model finds in a frame.
    fn detect(&mut self, frame: Frame) -> Result<Vec<Detection>>;
}

#[derive(Debug, thiserror::Error)]
#[error("the air pressure is low; check the compressor")]
pub struct LowAir;

pub enum Event {
    Status(Status),
    Frame(Frame),
}

/// The board as it lay between two runs of the belt.
pub struct Stop {
    pub picture: Picture,
    pub view: BoardView,
    /// `None` where the valve board was not connected.
    pub ticks: Option<i64>,
}

pub struct Watch<'a> {
    pub rig: &'a mut dyn Rig,
    pub counts: Counts,
    pub exposures: Exposures,
    /// Every exposure that the board has latched, where the camera is wired to it.
    pub latches_us: Vec<u64>,
    /// The latest.
    pub status: Option<Status>,
    settings: &'a Settings,
}

impl<'a> Watch<'a> {
    pub fn start(rig: &'a mut dyn Rig, settings: &'a Settings, camera: bool, valve_board: bool) -> Result<Self> {
        if camera {
            rig.open_camera()?;
        }
        if valve_board {
            rig.connect(settings.board())?;
        }
        let exposures = Exposures::new(&settings.camera);
        Ok(Self { rig, counts: Counts::default(), exposures, latches_us: Vec::new(), status: None, settings })
    }

    pub fn now_us(&self) -> u64 {
        self.rig.now_us()
    }

    fn poll(&mut self) -> Result<Option<Frame>> {
        match self.rig.next_event()? {
            Some(Event::Frame(frame)) => return Ok(Some(frame)),
            Some(Event::Status(status)) => {
                self.counts.note(status.time_us, status.ticks);
                let known = self.status.and_then(|status| status.exposure).map(|exposure| exposure.number);
                if let Some(exposure) = status.exposure.filter(|exposure| Some(exposure.number) != known) {
                    self.latches_us.push(exposure.time_us);
                    self.exposures.latch(exposure.time_us);
                }
                self.status = Some(status);
            }
            None => {}
        }
        Ok(None)
    }

    /// Lets time pass, and with it whatever has piled up while the person was thinking.
    pub fn wait(&mut self, us: u64) -> Result<()> {
        let until_us = self.now_us() + us;
        while self.now_us() < until_us {
            self.poll()?;
        }
        Ok(())
    }

    /// A report that the board made after this call.
    pub fn fresh_status(&mut self) -> Result<Status> {
        let asked_us = self.now_us();
        loop {
            if let Some(status) = self.status.filter(|status| status.time_us > asked_us) {
                return Ok(status);
            }
            ensure!(self.now_us() < asked_us + SILENCE_US, "the valve board is silent; check its cable");
            self.poll()?;
        }
    }

    /// Refuses to go on to a shot that the board would not, or should not, give.
    pub fn ready_for_air(&mut self) -> Result<Status> {
        let status = self.fresh_status()?;
        ensure!(!status.inputs.emergency_stop, "the emergency stop is pressed; release it, and start the step again");
        ensure!(!status.inputs.air_low, LowAir);
        Ok(status)
    }

    pub fn next_frame(&mut self) -> Result<Frame> {
        let asked_us = self.now_us();
        loop {
            if let Some(frame) = self.poll()? {
                return Ok(frame);
            }
            ensure!(self.now_us() < asked_us + SILENCE_US, "the camera sends no pictures; check its cable");
        }
    }

    /// The next sound picture, with its timestamp and whatever it shows of the board.
    pub fn look(&mut self) -> Result<(u64, Picture, Option<BoardView>)> {
        for _ in 0..100 {
            let frame = self.next_frame()?;
            let (stamp_us, wanted) = (frame.exposure_us, self.settings.camera.size);
            let Some(picture) = unless_damaged(frame.develop())? else { continue };
            let size = Size::of(&picture);
            ensure!(size == wanted, "the camera's pictures are {size}, but `camera.size` is {wanted}");
            let view = BoardView::find(&grayscale(&picture));
            return Ok((stamp_us, picture, view));
        }
        bail!("the camera's pictures are all damaged; check its cable")
    }

    /// The whole board, once it is at rest. `None` if it does not show.
    fn board_at_rest(&mut self) -> Result<Option<Stop>> {
        let mut before: Option<BoardView> = None;
        for _ in 0..8 {
            self.wait(SECOND_US / 4)?;
            let (_, picture, view) = self.look()?;
            let Some(view) = view.filter(|view| view.is_whole) else { continue };
            if before.replace(view.clone()).is_some_and(|before| before.middle().distance_px(view.middle()) < 0.5) {
                return Ok(Some(Stop { picture, view, ticks: self.counts.latest().map(|(_, ticks)| ticks) }));
            }
        }
        Ok(None)
    }

    /// Asks until the whole board lies still in the picture.
    pub fn lay_board(&mut self, person: &mut dyn Person, task: Task) -> Result<Stop> {
        for _ in 0..ATTEMPTS {
            person.ask_to(task)?;
            if let Some(stop) = self.board_at_rest()? {
                return Ok(stop);
            }
            person.tell("The camera does not see the whole board at rest. This is what it sees:");
            person.show("camera", Exhibit::Picture(self.look()?.1))?;
        }
        bail!("the camera does not see the whole board; check the focus, and that the board is lit but does not glare")
    }

    /// The board at three or more stops of the belt. Standing pictures are free of blur, latency and rolling shutter.
    pub fn carry_board(&mut self, person: &mut dyn Person) -> Result<Vec<Stop>> {
        let attempt = |_| -> Result<Option<Vec<Stop>>> {
            let mut stops = vec![self.lay_board(person, Task::LayBoardUpstream)?];
            while stops.len() < MOST_STOPS {
                person.ask_to(Task::JogBelt)?;
                let Some(stop) = self.board_at_rest()? else { break };
                stops.push(stop);
            }
            let views: Vec<_> = stops.iter().map(|stop| stop.view.clone()).collect();
            let is_enough = stops.len() >= 3 && Survey::is_carried_far_enough(&views, map::sides_px(self.settings));
            if !is_enough {
                person.tell("The board must show whole at three stops or more, over a fifth of the picture or more.");
            }
            Ok(is_enough.then_some(stops))
        };
        let stops = (0..ATTEMPTS).map(attempt).find_map(Result::transpose);
        stops.context("the belt did not carry the board far enough in view; use shorter runs, or the smaller board")?
    }

    /// Timestamps and views of the whole board, until it has moved and gone.
    pub fn follow_board(&mut self) -> Result<Vec<(u64, BoardView)>> {
        self.wait(SECOND_US / 4)?;
        let (until_us, step_px) = (self.now_us() + PATIENCE_US, self.settings.camera.size.width as f32 / 300.0);
        let (mut seen, mut misses) = (Vec::<(u64, BoardView)>::new(), 0);
        let moved_px = |from: Option<&(u64, BoardView)>, to: &BoardView| {
            from.map_or(0.0, |(_, from)| from.middle().distance_px(to.middle()))
        };
        while misses < 5 || seen.last().is_none_or(|(_, last)| moved_px(seen.first(), last) < 20.0 * step_px) {
            ensure!(self.now_us() < until_us, "the board did not pass through the picture within a minute");
            let (stamp_us, _, view) = self.look()?;
            misses += 1;
            if let Some(view) = view.filter(|view| view.is_whole) {
                misses = 0;
                // A long wait for the belt must not outweigh its run.
                if seen.len() < 5 || moved_px(seen.last(), &view) > step_px {
                    seen.push((stamp_us, view));
                }
            }
        }
        // A timestamp may be early, so the count must be known a little beyond the last.
        self.wait(SECOND_US / 4)?;
        Ok(seen)
    }
}

/// A damaged frame costs only itself.
pub fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Damaged>() => Ok(None),
        result => result.map(Some),
    }
}
