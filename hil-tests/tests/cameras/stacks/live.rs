//! What all live cameras share, against a stack that does as it is told.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use potato_sorter::domain::Size;
use potato_sorter::drivers::camera::live::{Connection, Grab, LiveCamera, Stream};
use potato_sorter::drivers::camera::pixels::{Layout, RawFrame};
use potato_sorter::drivers::camera::steady::{Sensor, Setting, Span};
use potato_sorter::drivers::camera::timeline::{Edge, Stamp};
use potato_sorter::drivers::camera::{CaptureSettings, Needs, Patch, PixelFormat};
use potato_sorter::drivers::{Camera, SystemClock};

use super::*;

const NEEDS: Needs = Needs { size: Size::new(16, 16), fps: 100.0, max_speed_mm_s: 2000.0 };

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Sound,
    HalfDamaged,
    Unplugged,
    Silent,
    Hung,
}

struct Scripted {
    mood: Arc<Mutex<Mood>>,
    started: Instant,
    frames: u32,
    exposure_us: f32,
}

impl Stream for Scripted {
    fn grab(&mut self, _: Duration) -> Result<Grab> {
        thread::sleep(Duration::from_millis(10));
        self.frames += 1;
        let mood = *self.mood.lock().unwrap();
        match mood {
            Mood::Unplugged => bail!("no such device"),
            Mood::HalfDamaged if self.frames.is_multiple_of(2) => return Ok(Grab::Damaged),
            Mood::Silent => return Ok(Grab::Nothing),
            Mood::Hung => thread::sleep(Duration::from_secs(600)),
            _ => {}
        }
        let pixel = [0.1, 0.2, 0.15].map(|sensitivity| (sensitivity * self.exposure_us) as u8);
        let raw = RawFrame::if_whole(Layout::new(PixelFormat::Rgb, NEEDS.size, 0), &pixel.repeat(256)).unwrap();
        Ok(Grab::Frame(raw, Stamp::Camera(self.started.elapsed().as_micros() as u64, Edge::End)))
    }

    fn apply(&mut self, setting: Setting) -> Result<()> {
        self.exposure_us = setting.exposure_us.unwrap();
        Ok(())
    }
}

fn start(needs: Needs, grey_patch: Option<Patch>) -> (Result<Box<dyn Camera>>, impl Fn(Mood)) {
    let (mood, settings) =
        (Arc::new(Mutex::new(Mood::Sound)), CaptureSettings { aravis_fake: true, grey_patch, ..Default::default() });
    let shared = mood.clone();
    let camera = LiveCamera::open(&settings, &needs, Arc::new(SystemClock::default()), move |_, _| {
        ensure!(*shared.lock().unwrap() != Mood::Unplugged, "not found");
        let stream = Box::new(Scripted { mood: shared.clone(), started: Instant::now(), frames: 0, exposure_us: 0.0 });
        let sensor = Sensor { exposure_us: Some(Span { min: 10.0, max: 1e6, step: 1.0 }), gain: None };
        Ok(Connection { stream, sensor, is_linear: true, cautions: Vec::new() })
    });
    (camera, move |new| *mood.lock().unwrap() = new)
}

#[test]
fn the_first_frame_is_already_exposed_and_balanced_for_the_patch() {
    let mut camera = start(NEEDS, Some(Patch { x: 0, y: 0, width: 16, height: 16 })).0.unwrap();
    assert_near(next(&mut *camera).develop().unwrap()[(8, 8)].0, [118; 3], 3, "the patch");
    assert_eq!(camera.describe().cautions, [""; 0]);
}

#[test]
fn damaged_frames_are_dropped_and_a_lost_camera_comes_back_by_itself() {
    let (camera, set) = start(NEEDS, None);
    let mut camera = camera.unwrap();
    set(Mood::HalfDamaged);
    let mut last_us = (0..20).map(|_| next(&mut *camera).exposure_us).last().unwrap();
    assert!(camera.describe().damaged_frames >= 10);
    for (mood, words) in [(Mood::Unplugged, "no such device"), (Mood::Silent, "it has sent nothing for 2 s")] {
        set(mood);
        assert_fails(next_error(&mut *camera), words);
        set(Mood::Sound);
        let exposure_us = next_frame_after_errors(&mut *camera).exposure_us;
        assert!(exposure_us > last_us + 400_000);
        last_us = exposure_us;
    }
}

#[test]
fn a_stack_that_hangs_holds_nobody_up() {
    let (camera, set) = start(NEEDS, None);
    let (mut camera, began) = (camera.unwrap(), Instant::now());
    set(Mood::Hung);
    while camera.next_frame(Duration::from_millis(200)).unwrap().is_some() {}
    drop(camera);
    assert!(began.elapsed() < PATIENCE);
}

#[test]
fn another_size_is_refused_at_once() {
    let needs = Needs { size: Size::new(32, 16), ..NEEDS };
    assert_fails(start(needs, None).0, "its size is 16x16, but `camera.size` is 32x16");
}
