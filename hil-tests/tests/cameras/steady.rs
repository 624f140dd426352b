//! The exposure loop against modelled sensors, which answer late, in steps, with noise and with gains it does not know.

use std::array;
use std::collections::VecDeque;

use potato_sorter::domain::Picture;
use potato_sorter::drivers::camera::Patch;
use potato_sorter::drivers::camera::steady::{GainUnit, Sensor, Setting, Span, Steady, read_patch, srgb_of};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const PERIOD_US: f64 = 1e6 / 55.0;
const CAP_US: f32 = 952.0;
const LEVEL: f32 = 118.0;
const PATCH: Patch = Patch { x: 0, y: 0, width: 12, height: 12 };
const GREY: [f32; 3] = [0.18; 3];
const POTATO: [f32; 3] = [0.45, 0.32, 0.13];
const STONE: [f32; 3] = [0.32; 3];

#[derive(Clone, Copy)]
struct Model {
    name: &'static str,
    sensor: Sensor,
    true_gain: fn(f32) -> f32,
    is_linear: bool,
    delay_frames: usize,
}

fn models() -> [Model; 4] {
    let sensor = |step_us: f32, max: f32, step: f32, unit| {
        let exposure_us = Some(Span { min: step_us.max(20.0), max: 1e6, step: step_us });
        Sensor { exposure_us, gain: Some((Span { min: 0.0, max, step }, unit)) }.capped(CAP_US)
    };
    let webcam = Model {
        name: "webcam with linear gain",
        sensor: sensor(100.0, 255.0, 1.0, GainUnit::Unknown),
        true_gain: |gain| 1.0 + 15.0 * gain / 255.0,
        is_linear: false,
        delay_frames: 2,
    };
    let in_db = |db: f32| 10f32.powf(db / 20.0);
    let industrial = sensor(1.0, 24.0, 0.125, GainUnit::Decibels);
    [
        Model { name: "industrial", sensor: industrial, true_gain: in_db, is_linear: true, delay_frames: 1 },
        webcam,
        Model {
            name: "slow webcam with 42 dB",
            true_gain: |gain| (7.0 * gain / 255.0).exp2(),
            delay_frames: 4,
            ..webcam
        },
        Model {
            name: "webcam with 16 gains",
            sensor: sensor(100.0, 15.0, 1.0, GainUnit::Unknown),
            true_gain: |gain| (gain / 4.0).exp2(),
            ..webcam
        },
    ]
}

/// What lies on the patch, and on how many of its twelve rows.
type Cover = Option<([f32; 3], u32)>;

struct Shot {
    time_s: f32,
    /// How far bare grey is from its level in the finished picture, in the worst colour.
    error: f32,
    setting: Setting,
}

/// A light of 0 stops fills the patch to its level at the longest exposure and no gain.
fn film(model: Model, seconds: f32, scene: impl Fn(f32) -> ([f32; 3], Cover)) -> (Vec<Shot>, Steady) {
    let (mut steady, mut random) = (Steady::new(model.sensor, LEVEL as u8, PERIOD_US), StdRng::seed_from_u64(1));
    let mut pending = VecDeque::from(vec![steady.setting(); model.delay_frames]);
    let mut shots = Vec::new();
    for exposure_us in (0..(f64::from(seconds) * 1e6 / PERIOD_US) as u64).map(|frame| (frame as f64 * PERIOD_US) as u64)
    {
        let (time_s, setting) = (exposure_us as f32 / 1e6, pending.pop_front().unwrap());
        let (stops, cover) = scene(time_s);
        let sensitivity = setting.exposure_us.unwrap() / CAP_US * (model.true_gain)(setting.gain.unwrap());
        let sensed = |surface: [f32; 3], c: usize| (surface[c] * stops[c].exp2() * sensitivity).min(1.0);
        let gains = steady.gains_for(exposure_us);
        let error = (0..3).map(|c| (srgb_of(sensed(GREY, c) * gains[c]) - LEVEL).abs()).fold(0.0, f32::max);
        shots.push(Shot { time_s, error, setting });
        if steady.wants_reading(exposure_us) {
            let picture = Picture::from_fn(PATCH.width, PATCH.height, |_, y| {
                let surface = cover.filter(|&(_, rows)| y < rows).map_or(GREY, |(surface, _)| surface);
                let value = |light: f32| if model.is_linear { 255.0 * light } else { srgb_of(light) };
                array::from_fn(|c| (value(sensed(surface, c)) + random.random_range(-3.0..3.0)).round() as u8).into()
            });
            steady.handle_reading(exposure_us + 2_000, read_patch(&picture, PATCH, model.is_linear));
        }
        pending.push_back(steady.setting());
    }
    assert!(shots.iter().all(|shot| shot.setting.exposure_us.unwrap() <= CAP_US));
    (shots, steady)
}

fn after(shots: &[Shot], time_s: f32) -> impl Iterator<Item = &Shot> {
    shots.iter().filter(move |shot| shot.time_s >= time_s)
}

fn worst<'a>(shots: impl Iterator<Item = &'a Shot>) -> f32 {
    shots.map(|shot| shot.error).fold(0.0, f32::max)
}

fn tinted(stops: f32) -> [f32; 3] {
    [stops - 0.7, stops, stops - 0.4]
}

#[test]
fn grey_holds_from_noon_to_dusk_through_clouds_and_passing_crop() {
    for model in models() {
        let (shots, _) = film(model, 600.0, |time_s| {
            let (day, cloud) = (time_s / 600.0, 0.3 * (time_s / 4.0).sin());
            let stops = 2.5 - 7.0 * day + cloud;
            let cover = [(POTATO, 12), (STONE, 12), (POTATO, 6), (STONE, 3)][time_s as usize / 3 % 4];
            ([stops - 0.2 - 0.8 * day, stops, stops - 0.9 + 0.8 * day], (time_s % 3.0 > 2.4).then_some(cover))
        });
        let mut errors: Vec<_> = after(&shots, 2.0).map(|shot| shot.error).collect();
        errors.sort_by(f32::total_cmp);
        let [median, p99, most] = [0.5, 0.99, 1.0].map(|share| errors[(share * (errors.len() - 1) as f32) as usize]);
        println!("{}: off by {median:.1} levels at the median, {p99:.1} at p99, {most:.1} at worst", model.name);
        assert!(median < 2.0 && p99 < 6.0, "{}: {median}, {p99}", model.name);
    }
}

#[test]
fn any_steady_light_is_found_within_three_seconds_and_then_nothing_hunts() {
    for model in models() {
        for stops in (-18..=12).map(|quarters| quarters as f32 / 4.0) {
            let (shots, steady) = film(model, 12.0, |_| (tinted(stops), None));
            assert!(worst(after(&shots, 3.0)) < 3.0, "{} at {stops}: {}", model.name, worst(after(&shots, 3.0)));
            let settings: Vec<_> = after(&shots, 3.0).map(|shot| shot.setting).collect();
            let changes = settings.windows(2).filter(|pair| pair[0] != pair[1]).count();
            assert!(changes <= 4 && steady.is_settled(), "{} at {stops}: {changes} changes", model.name);
            assert!(stops < 0.5 || settings[0].gain == Some(0.0), "gain comes before exposure");
        }
    }
}

#[test]
fn crop_on_the_patch_moves_nothing() {
    for model in models() {
        for (cover, seconds) in [((STONE, 12), 0.9), ((POTATO, 12), 4.5), ((STONE, 6), 20.0), ((POTATO, 3), 20.0)] {
            let (shots, _) =
                film(model, 26.0, |time_s| (tinted(-1.0), (5.0..5.0 + seconds).contains(&time_s).then_some(cover)));
            assert!(worst(after(&shots, 4.0)) < 2.0, "{} under {cover:?}: {}", model.name, worst(after(&shots, 4.0)));
        }
    }
}

#[test]
fn a_sudden_change_of_light_that_lasts_is_followed() {
    for model in models() {
        for (lamp, within_s) in [(tinted(2.5), 3.0), (tinted(-3.5), 3.0), ([0.0, -0.3, -1.3], 7.0)] {
            let (shots, _) = film(model, 15.0, |time_s| (if time_s < 5.0 { tinted(-1.0) } else { lamp }, None));
            let error = worst(after(&shots, 5.0 + within_s));
            assert!(error < 3.0, "{} under {lamp:?}: {error}", model.name);
        }
    }
}

#[test]
fn night_is_left_dark_and_named_and_morning_is_found_at_once() {
    for model in models() {
        let (shots, steady) = film(model, 60.0, |_| (tinted(-12.0), None));
        assert!(shots.last().unwrap().error > 60.0 && steady.caution().unwrap().contains("too little light"));
        let (shots, steady) = film(model, 66.0, |time_s| (tinted(if time_s < 60.0 { -12.0 } else { 1.0 }), None));
        assert!(worst(after(&shots, 64.0)) < 3.0 && steady.caution().is_none(), "{}", model.name);
        let (_, steady) = film(model, 3.0, |_| (tinted(0.0), Some((POTATO, 6))));
        assert!(steady.caution().unwrap().contains("does not look even"));
    }
}
