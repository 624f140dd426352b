//! Runs a recording through the real control core and valve engine, in virtual time.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use potato_sorter_firmware_proto::Counters;
use serde::Serialize;

use super::audit::Audit;
use super::virtual_rig::VirtualRig;
use crate::control::{Budget, Decision, Settings, State, Totals};
use crate::domain::{Class, Detection};
use crate::journal::{CoilPulse, Content, Recording};

/// Longer than any wait and pulse together.
const RUN_ON_US: u64 = 5_000_000;
/// A guard that trips all day must not fill the report.
const MAX_STATE_CHANGES: usize = 100;
const NOTABLE_CAUTION: f32 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct StateChange {
    pub time_us: u64,
    pub state: State,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub totals: Totals,
    pub late_pulses: u64,
    pub pulses: usize,
    pub shots: Counters,
    pub caution: f32,
    pub budget: Budget,
    pub state_changes: Vec<StateChange>,
}

/// `detect` is called only for the pictures that pacing picks, and its detections name `classes`.
pub fn replay(
    recording: Recording,
    settings: &Settings,
    classes: &[Class],
    detect: impl FnMut(&Path) -> Result<Vec<Detection>>,
) -> Result<(Report, Vec<CoilPulse>)> {
    replay_watched(recording, settings, classes, detect, drop)
}

/// As [`replay`], and tells `watch` what became of each object.
pub fn replay_watched(
    mut recording: Recording,
    settings: &Settings,
    classes: &[Class],
    mut detect: impl FnMut(&Path) -> Result<Vec<Detection>>,
    mut watch: impl FnMut(Decision),
) -> Result<(Report, Vec<CoilPulse>)> {
    let mut rig = VirtualRig::new(settings, classes)?;
    let mut audit = Audit::new(settings);
    let (mut reading, mut frame) = (recording.next_reading()?, recording.next_frame()?);
    let (mut now_us, mut state, mut state_changes) = (0, rig.controller.state(), Vec::new());
    loop {
        if let Some(due) = frame.take_if(|frame| reading.is_none_or(|reading| frame.ready_us < reading.time_us)) {
            now_us = due.ready_us;
            // Once the encoder's file has ended, the belt's place is unknown and nothing more can be decided.
            if let Some(look) = rig.controller.offer_frame(now_us, due.exposure_us).filter(|_| reading.is_some()) {
                let detections = match due.content {
                    Content::Detections(detections) => detections,
                    Content::Picture(path) => detect(&path)?,
                };
                audit.note_look(look, &detections);
                rig.handle_detections(now_us, look, &detections);
            }
            frame = recording.next_frame()?;
        } else if let Some(due) = reading {
            now_us = due.time_us;
            if let Some(jump) = rig.handle_encoder(now_us, due.counter).or_else(|| audit.note_reading(due)) {
                return Err(recording.bad_reading(format_args!(
                    "{jump}; check that `time_us` is in microseconds, that `ticks` wraps only at 32 bits, \
                     and `belt.ticks_per_mm`"
                )));
            }
            reading = recording.next_reading()?;
        } else {
            break;
        }
        std::iter::from_fn(|| rig.controller.poll_decision()).for_each(&mut watch);
        if rig.controller.state() != state && state_changes.len() < MAX_STATE_CHANGES {
            state = rig.controller.state();
            state_changes.push(StateChange { time_us: now_us, state });
        }
    }
    audit.check_direction(recording.encoder_path())?;
    recording.finish(settings.camera.fps)?;
    rig.run_valves_until(now_us + RUN_ON_US);
    let pulses = rig.take_pulses();
    let report = Report {
        totals: rig.totals(),
        late_pulses: rig.late_shots(),
        pulses: pulses.len(),
        shots: rig.counters(),
        caution: rig.controller.caution(),
        budget: *rig.controller.budget(),
        state_changes,
    };
    Ok((report, pulses))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Totals { frames, frames_inferred, unseen_mm, kept, ejected, held, .. } = &self.totals;
        writeln!(f, "{frames} frames, {frames_inferred} inferred; {unseen_mm:.0} mm of belt unseen")?;
        writeln!(
            f,
            "{kept} objects kept, {ejected} ejected with {} pulses; {} shots late",
            self.pulses, self.late_pulses
        )?;
        if self.caution >= NOTABLE_CAUTION {
            writeln!(
                f,
                "The detector is often in doubt, so doubtful impurities are kept. Check the lens, light and model."
            )?;
        }
        for (why, count) in held {
            writeln!(f, "{count} let through: {why}")?;
        }
        for StateChange { time_us, state } in &self.state_changes {
            writeln!(f, "at {:.3} s: {state}", *time_us as f64 / 1e6)?;
        }
        write!(f, "The {}.", self.budget)
    }
}
