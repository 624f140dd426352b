//! The `latency` step. While the belt starts, late timestamps make the board seem to fall behind the encoder.

use anyhow::Result;
use potato_sorter_calibration::fit::Latency;
use potato_sorter_firmware_proto::{Encoder, TICKS_PER_TOOTH};

use super::chart::{Series, chart};
use super::watch::Watch;
use super::{Calibration, Finding, Task, belt, rounded};
use crate::control::Settings;

impl Calibration<'_> {
    pub(super) fn latency(&mut self, settings: &Settings, watch: &mut Watch) -> Result<Finding> {
        let board = self.board()?;
        watch.lay_board(self.person, Task::LayBoardUpstream)?;
        self.person.ask_to(Task::StartBelt)?;
        let seen = watch.follow_board()?;
        let places_mm = belt::places_mm(seen.iter().map(|(_, view)| view), &board, settings)?;
        let sightings: Vec<_> = seen.iter().map(|&(stamp_us, _)| stamp_us).zip(places_mm).collect();
        let ticks_per_mm = settings.belt.ticks_per_mm.0;
        let step_ticks = if settings.belt.encoder == Encoder::Sprocket { TICKS_PER_TOOTH } else { 1 };
        let Latency { ms, doubt_ms, rms_mm } =
            Latency::fit(&sightings, &watch.counts, ticks_per_mm, f64::from(step_ticks) / ticks_per_mm)?;

        // The sorter gives each frame the nearest exposure that the board has latched, so those must be met squarely.
        let lag_ms = |&(stamp_us, _): &(u64, f64)| {
            let lags_ms = watch.latches_us.iter().map(|&latch_us| (stamp_us as f64 - latch_us as f64) / 1e3);
            let nearest_ms = lags_ms.min_by(|a, b| (a - ms).abs().total_cmp(&(b - ms).abs()));
            nearest_ms.filter(|lag_ms| (lag_ms - ms).abs() <= 500.0 / f64::from(settings.camera.fps)).unwrap_or(ms)
        };
        let mut lags_ms: Vec<_> = sightings.iter().map(lag_ms).collect();
        let ms = *lags_ms.select_nth_unstable_by(sightings.len() / 2, f64::total_cmp).1;

        let series = |name, latency_ms| {
            let errors_mm = Latency::errors_mm(&sightings, &watch.counts, ticks_per_mm, latency_ms);
            let first_mm = errors_mm[0];
            Series::dots(name, sightings.iter().zip(errors_mm).map(|(&(_, mm), error_mm)| (mm, error_mm - first_mm)))
        };
        let axes = ["The board's place along the belt (mm)", "Picture ahead of the encoder (mm)"];
        let both = [series("with this latency", ms), series("with none", 0.0)];
        self.person.show("latency", chart(&format!("Timestamps are {ms:.1} ms late"), axes, &both)?)?;
        let summary = format!(
            "{} views follow the encoder to {rms_mm:.2} mm, and the latency is sure to {doubt_ms:.1} ms.",
            sightings.len()
        );
        let residuals = vec![("rms_mm", rms_mm), ("doubt_ms", doubt_ms)];
        Ok(Finding { values: vec![("camera.latency_ms", rounded(ms, 1).into())], residuals, summary })
    }
}
