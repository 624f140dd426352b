//! Times the control core: all its work in each frame interval, with 60 and with 600 objects in view.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hil_tests::script::{Script, Thing};
use potato_sorter::control::{Controller, Settings};
use potato_sorter::domain::{Class, PixelBox};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const SPEED_MM_S: f32 = 1000.0;
const SECONDS: u64 = 40;
const IMPURITY_SHARE: f64 = 0.35;
/// Each frame's time is the least of this many identical runs, which takes out other work on the machine.
const RUNS: usize = 3;
const LIMIT_AT_60: Duration = Duration::from_micros(100);
/// Near linear: ten times the objects may take this many times as long.
const GREATEST_GROWTH: f64 = 20.0;

/// Objects shrink as they grow in number, so that they cover the same share of the belt and touch as often.
fn crop(in_view: usize, settings: &Settings, rng: &mut StdRng) -> Vec<Thing> {
    let width_mm = settings.belt.width_mm;
    let columns = (in_view as f32 * width_mm / settings.camera.map().view_length_mm()).sqrt().round();
    let (cell_mm, row_mm) = (width_mm / columns, settings.camera.map().view_length_mm() * columns / in_view as f32);
    let rows = (SPEED_MM_S * SECONDS as f32 / row_mm) as usize;
    let thing = |index: usize| {
        let (row, column) = ((index as f32 / columns).floor(), index as f32 % columns);
        let diameter_mm = cell_mm * rng.random_range(0.4..0.9);
        let mut jostle_mm = || (cell_mm - diameter_mm) * rng.random_range(-0.5..0.5);
        let (leave_mm, across_mm) = (1100.0 + row * row_mm + jostle_mm(), (column + 0.5) * cell_mm + jostle_mm());
        let kind = if rng.random_bool(IMPURITY_SHARE) { Thing::stone } else { Thing::potato };
        let slip = if rng.random_bool(0.25) { rng.random_range(-0.04..0.0) } else { 0.0 };
        Thing { slip, ..kind(leave_mm.into(), across_mm, diameter_mm) }
    };
    (0..rows * columns as usize).map(thing).collect()
}

/// The time for each frame, and the number of objects ejected.
fn run(in_view: usize) -> Result<(Vec<Duration>, u64)> {
    let mut settings = Settings::default();
    (settings.ejector.nozzles, settings.ejector.pitch_mm, settings.ejector.first_nozzle_mm) = match in_view {
        ..=100 => (32, 25.0, 12.5),
        _ => (64, 12.5, 6.25),
    };
    settings.ejector.compressor_nozzles = 32.0;
    let mut rng = StdRng::seed_from_u64(1);
    let mut script = Script::new(&settings, crop(in_view, &settings, &mut rng));
    // Events are worked out first, so that the script's own work does not evict the core from the cache.
    let mut events = Vec::new();
    for _ in 0..SECONDS * 1000 {
        script.step(SPEED_MM_S);
        let mut detections = script.is_frame_due().then(|| script.detections());
        for found in detections.iter_mut().flatten() {
            let [x0, y0, x1, y1] = found.bounds.corners().map(|edge| edge + rng.random_range(-1.5..1.5));
            found.bounds = PixelBox::new(x0, y0, x1, y1);
        }
        events.push((script.now_us, script.counter(), detections));
    }
    let mut controller = Controller::new(&settings, &Class::harvest())?;
    controller.arm()?;
    let (mut times, mut start) = (Vec::with_capacity(events.len()), Instant::now());
    for &(now_us, ticks, ref detections) in &events {
        controller.handle_encoder(now_us, ticks);
        if let Some(detections) = detections {
            times.push(std::mem::replace(&mut start, Instant::now()).elapsed());
            if let Some(look) = controller.offer_frame(now_us, now_us) {
                controller.handle_detections(now_us, look, detections);
            }
        }
        controller.handle_time(now_us);
        while controller.poll_command().is_some() || controller.poll_decision().is_some() {}
    }
    Ok((times, controller.totals().ejected))
}

fn p99(in_view: usize) -> Result<Duration> {
    let (mut times, ejected) = run(in_view)?;
    for _ in 1..RUNS {
        times = times.into_iter().zip(run(in_view)?.0).map(|(best, again)| best.min(again)).collect();
    }
    times.sort();
    let (mean, p99) = (times.iter().sum::<Duration>() / times.len() as u32, times[times.len() * 99 / 100]);
    println!("{in_view} in view: mean {mean:.1?}, p99 {p99:.1?} a frame; {ejected} ejected in {SECONDS} s");
    Ok(p99)
}

fn main() -> Result<()> {
    let (usual, crowded) = (p99(60)?, p99(600)?);
    ensure!(usual <= LIMIT_AT_60, "p99 with 60 in view is over {LIMIT_AT_60:?}");
    ensure!(
        crowded.div_duration_f64(usual) <= GREATEST_GROWTH,
        "ten times the objects take over {GREATEST_GROWTH} times as long"
    );
    Ok(())
}
