//! Records a rig's pictures and encoder. It has no model, and no way to arm.

use std::fmt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use crossbeam::channel::{Receiver, Sender, TrySendError, bounded, select, unbounded};
use potato_sorter_calibration::TicksPerMm;
use serde::Serialize;

use super::{Exposures, Hardware, capture};
use crate::control::Settings;
use crate::drivers::Frame;
use crate::drivers::camera::{Damaged, Ended};
use crate::drivers::serial::{Link, LinkEvent};
use crate::journal::{EncoderReading, EncoderWriter, FrameWriter, create_recording};
use crate::sim::{Harvester, Machine, SimulatorSettings, Studio};

/// A standing belt still gets pictures, so that a replay does not take its camera for dead.
const IDLE_PICTURE_US: u64 = 500_000;
const SILENT_CAMERA_US: u64 = 5_000_000;
/// Pictures that may wait for the disk.
const WAITING_MIB: usize = 128;
/// A kill loses no more of a recording than this.
const COMMIT_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Recorded {
    pub folder: PathBuf,
    pub seconds: f64,
    pub belt_m: f64,
    /// From the camera.
    pub frames: u64,
    pub pictures: u64,
    /// Frames that were due, but found the disk too far behind.
    pub dropped: u64,
    /// Frames that were due, but could not be decoded.
    pub damaged: u64,
}

/// Picks frames by belt travel.
pub struct Pace {
    every_mm: f64,
    scale: TicksPerMm,
    first_us: Option<u64>,
    counter: Option<u32>,
    ticks: i64,
    /// The exposure time and travel of the last picture.
    last: Option<(u64, f64)>,
}

impl Pace {
    /// Without `every_mm`, as often as the sorter looks.
    pub fn new(rig: &Settings, every_mm: Option<f32>) -> Self {
        let every_mm = every_mm.unwrap_or(rig.sorting.look_every_mm).into();
        Self { every_mm, scale: rig.belt.ticks_per_mm, first_us: None, counter: None, ticks: 0, last: None }
    }

    fn note(&mut self, reading: EncoderReading, so_far: &mut Recorded) {
        let before = self.counter.replace(reading.counter).unwrap_or(reading.counter);
        self.ticks += i64::from(reading.counter.wrapping_sub(before) as i32);
        so_far.seconds = reading.time_us.saturating_sub(*self.first_us.get_or_insert(reading.time_us)) as f64 / 1e6;
        so_far.belt_m = self.scale.mm(self.ticks.abs()) / 1e3;
    }

    fn takes(&mut self, exposure_us: u64) -> bool {
        let travel_mm = self.scale.mm(self.ticks);
        let is_due = |(last_us, last_mm): (u64, f64)| {
            (travel_mm - last_mm).abs() >= self.every_mm || exposure_us >= last_us + IDLE_PICTURE_US
        };
        let takes = self.first_us.is_some_and(|first_us| first_us <= exposure_us) && self.last.is_none_or(is_due);
        if takes {
            self.last = Some((exposure_us, travel_mm));
        }
        takes
    }
}

/// Records until `carry_on` says no. After an error too, what was recorded until then can be read.
pub fn record(
    folder: &Path,
    rig: &Settings,
    Hardware { clock, camera, board }: Hardware,
    mut pace: Pace,
    mut carry_on: impl FnMut(&Recorded) -> bool,
) -> Result<Recorded> {
    let (link, _) = Link::open(board, rig.board(), clock.clone())?;
    let (_keep_capturing, stop_capturing) = bounded(0);
    let frames = capture::start(camera, stop_capturing)?;
    let (encoder_writer, frame_writer) = create_recording(folder)?;
    let (readings, readings_to_write) = unbounded();
    let (pictures, pictures_to_write) = bounded(((WAITING_MIB << 20) / (3 * rig.camera.size.area())).max(2));
    let mut so_far = Recorded { folder: folder.to_owned(), ..Default::default() };
    // It ends quietly when a writer has, as that one has the cause.
    let mut watch = |readings: Sender<EncoderReading>, pictures: Sender<(Frame, u64)>| {
        let (mut heard_us, mut camera_error, mut exposures) = (clock.now_us(), None, Exposures::new(&rig.camera));
        while carry_on(&so_far) {
            select! {
                recv(link.events()) -> event => match event? {
                    LinkEvent::Status(status) => {
                        // Undoes the board's reversal: a recording holds the encoder's own count.
                        let reading = EncoderReading { time_us: status.time_us, counter: rig.board().ticks(status.ticks) };
                        pace.note(reading, &mut so_far);
                        status.exposure.inspect(|exposure| exposures.latch(exposure.time_us));
                        if readings.send(reading).is_err() {
                            break;
                        }
                    }
                    LinkEvent::Lost(error) => return Err(error).context("the encoder's count is lost"),
                    _ => {}
                },
                recv(frames) -> frame => match frame? {
                    Err(error) if error.is::<Ended>() => break,
                    // A camera may recover by itself.
                    Err(error) => camera_error = Some(error),
                    Ok(mut frame) => {
                        frame.exposure_us = exposures.time_of(frame.exposure_us);
                        heard_us = clock.now_us().max(heard_us).max(frame.exposure_us);
                        (camera_error, so_far.frames) = (None, so_far.frames + 1);
                        match pace.takes(frame.exposure_us).then(|| pictures.try_send((frame, heard_us))) {
                            Some(Ok(())) => so_far.pictures += 1,
                            Some(Err(TrySendError::Full(_))) => so_far.dropped += 1,
                            Some(Err(TrySendError::Disconnected(_))) => break,
                            None => {}
                        }
                    }
                },
                default(COMMIT_EVERY) => {}
            }
            if clock.now_us() > heard_us + SILENT_CAMERA_US {
                let cause = camera_error.unwrap_or_else(|| anyhow!("check its cable and trigger"));
                return Err(
                    cause.context(format!("the camera has given no frame for {} s", SILENT_CAMERA_US / 1_000_000))
                );
            }
        }
        Ok(())
    };
    let outcome = thread::scope(|scope| {
        let picture_writer = scope.spawn(|| write_pictures(frame_writer, pictures_to_write));
        let reading_writer = scope.spawn(|| write_readings(encoder_writer, readings_to_write));
        let (watched, died) = (watch(readings, pictures), |_| anyhow!("the writer has died"));
        let damaged = picture_writer.join().map_err(died)??;
        reading_writer.join().map_err(died)?.and(watched).map(|()| damaged)
    });
    let ended =
        || format!("the recording ended after {:.1} s; {} can be read up to there", so_far.seconds, folder.display());
    let damaged = outcome.with_context(ended)?;
    Ok(Recorded { pictures: so_far.pictures - damaged, damaged, ..so_far })
}

fn write_readings(mut writer: EncoderWriter, readings: Receiver<EncoderReading>) -> Result<()> {
    let mut last_us = 0;
    while let Ok(first) = readings.recv() {
        thread::sleep(COMMIT_EVERY / 10);
        let mut batch: Vec<_> = [first].into_iter().chain(readings.try_iter()).collect();
        // The estimate of the board's clock may step back a little as it improves.
        for reading in &mut batch {
            last_us = reading.time_us.max(last_us);
            reading.time_us = last_us;
        }
        writer.add(&batch)?;
    }
    Ok(())
}

/// Gives the number of damaged frames.
fn write_pictures(mut writer: FrameWriter, pictures: Receiver<(Frame, u64)>) -> Result<u64> {
    let (mut committed, mut damaged) = (Instant::now(), 0);
    let written = pictures.into_iter().try_for_each(|(frame, ready_us)| -> Result<()> {
        match (frame.exposure_us, frame.develop()) {
            (_, Err(error)) if error.is::<Damaged>() => damaged += 1,
            (exposure_us, picture) => writer.add(exposure_us, ready_us, &picture?)?,
        }
        if committed.elapsed() >= COMMIT_EVERY {
            writer.commit()?;
            committed = Instant::now();
        }
        Ok(())
    });
    written.and(writer.commit()).map(|()| damaged)
}

/// As [`record`], of the simulated harvester and in virtual time.
pub fn record_simulated(
    folder: &Path,
    machine: &Machine,
    simulator: &SimulatorSettings,
    mut pace: Pace,
    mut carry_on: impl FnMut(&Recorded) -> bool,
) -> Result<Recorded> {
    const READING_US: u64 = 2_000;
    let (mut encoder_writer, mut frame_writer) = create_recording(folder)?;
    let (mut harvester, mut studio) = (Harvester::new(machine, simulator), Studio::new(machine, simulator));
    let (mut so_far, mut readings) = (Recorded { folder: folder.to_owned(), ..Default::default() }, Vec::new());
    let mut now_us = 0;
    while carry_on(&so_far) {
        harvester.advance_to(now_us);
        harvester.take_sent();
        let reading = EncoderReading { time_us: now_us, counter: harvester.counter() };
        pace.note(reading, &mut so_far);
        readings.push(reading);
        while let Some(snapshot) = harvester.poll_snapshot() {
            so_far.frames += 1;
            if pace.takes(snapshot.exposure_us) {
                encoder_writer.add(&std::mem::take(&mut readings))?;
                frame_writer.add(snapshot.exposure_us, now_us, &studio.photograph(&snapshot))?;
                so_far.pictures += 1;
            }
        }
        now_us += READING_US;
    }
    encoder_writer.add(&readings)?;
    frame_writer.commit()?;
    Ok(so_far)
}

impl fmt::Display for Recorded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { folder, seconds, belt_m, frames, pictures, dropped, damaged } = self;
        write!(
            f,
            "{}: {seconds:.1} s, {belt_m:.1} m of belt, {pictures} pictures of {frames} frames",
            folder.display()
        )?;
        if *dropped > 0 {
            write!(f, "; {dropped} more were dropped, as the disk or processor could not keep up")?;
        }
        if *damaged > 0 {
            write!(f, "; {damaged} more came damaged from the camera")?;
        }
        Ok(())
    }
}
