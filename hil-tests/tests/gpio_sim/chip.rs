//! A `gpio-sim` chip with a belt on its inputs and a logic analyser on its outputs.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant};

use potato_sorter::drivers::raise_priority_for_pins;
use potato_sorter_firmware_proto::TICKS_PER_TOOTH;

/// Each one's line is its number.
pub const VALVES: usize = 8;
pub const HEARTBEAT: usize = 8;
pub const LAMP: usize = 9;
pub const BUZZER: usize = 10;
const A: usize = 11;
const B: usize = 12;
pub const SPROCKET: usize = 13;
pub const EMERGENCY_STOP: usize = 14;
pub const AIR: usize = 15;
pub const ARM: usize = 16;
pub const SERVICE: usize = 17;
pub const EXPOSURE: usize = 18;
const LINES: usize = 19;

/// An output's change, as first seen at a tick of the belt.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub line: usize,
    pub ticks: u32,
    pub time: Instant,
}

pub struct Chip {
    label: String,
    pulls: Vec<File>,
    values: Vec<File>,
    pub ticks: AtomicU32,
    /// While set, channel A stands still.
    pub a_is_loose: AtomicBool,
    stopped: AtomicBool,
    changes: Mutex<Vec<Change>>,
}

impl Chip {
    pub fn new() -> Arc<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let label = format!("sorter-{}", COUNT.fetch_add(1, SeqCst));
        let folder = PathBuf::from("/sys/kernel/config/gpio-sim").join(&label);
        fs::create_dir(&folder).expect("these tests need gpio-sim: run them with .ci/gpio");
        fs::create_dir(folder.join("bank")).unwrap();
        for (file, text) in [("bank/num_lines", &*LINES.to_string()), ("bank/label", &label), ("live", "1")] {
            fs::write(folder.join(file), text).unwrap();
        }
        let [device, chip] = ["dev_name", "bank/chip_name"].map(|file| fs::read_to_string(folder.join(file)).unwrap());
        let open = |file: &str| {
            let path = |line| format!("/sys/devices/platform/{}/{}/sim_gpio{line}/{file}", device.trim(), chip.trim());
            (0..LINES).map(|line| File::options().read(true).write(file == "pull").open(path(line)).unwrap()).collect()
        };
        let (pulls, values, changes) = (open("pull"), open("value"), Mutex::default());
        Arc::new(Self {
            label,
            pulls,
            values,
            changes,
            ticks: 0.into(),
            a_is_loose: false.into(),
            stopped: false.into(),
        })
    }

    pub fn section(&self) -> String {
        format!(
            "chip = '{}'\nvalves = {:?}\nvalves_active = 'high'\ncut_off_heartbeat = {HEARTBEAT}\nlamp = {LAMP}\n\
             buzzer = {BUZZER}\nencoder_pins = [{A}, {B}]\nemergency_stop = {EMERGENCY_STOP}\nair_pressure = {AIR}\n\
             arm_button = {ARM}\nservice_enable = {SERVICE}\nexposure = {EXPOSURE}\n",
            self.label,
            Vec::from_iter(0..VALVES)
        )
    }

    pub fn set(&self, line: usize, high: bool) {
        self.pulls[line].write_all_at(if high { b"pull-up" } else { b"pull-down" }, 0).unwrap();
    }

    pub fn is_high(&self, line: usize) -> bool {
        let mut digit = [0];
        self.values[line].read_exact_at(&mut digit, 0).unwrap();
        digit == *b"1"
    }

    /// The driver's pull-ups replace the simulated levels, so this comes after it has taken the pins.
    pub fn close_safety_contacts(&self) {
        self.set(EMERGENCY_STOP, false);
        self.set(AIR, false);
        sleep(Duration::from_millis(50));
    }

    pub fn high_outputs(&self) -> Vec<usize> {
        (0..=BUZZER).filter(|&line| self.is_high(line)).collect()
    }

    pub fn changes(&self, wanted: impl Fn(usize) -> bool) -> Vec<Change> {
        self.changes.lock().unwrap().iter().copied().filter(|change| wanted(change.line)).collect()
    }

    /// How long after `since` the line last changed. It must not have been at rest before.
    pub fn last_change(&self, line: usize, since: Instant) -> Duration {
        let time = self.changes(|other| other == line).last().unwrap().time;
        assert!(time + Duration::from_millis(10) > since, "line {line} had stopped already");
        time.saturating_duration_since(since)
    }

    /// With `watched` outputs looked at on every tick.
    pub fn run_belt(self: &Arc<Self>, tick: Duration, watched: usize) -> Belt {
        let chip = self.clone();
        let thread = thread::spawn(move || {
            assert!(raise_priority_for_pins());
            let (start, mut levels) = (Instant::now(), [false; LINES]);
            for ticks in (1..).take_while(|_| !chip.stopped.load(SeqCst)) {
                sleep((start + tick * ticks).saturating_duration_since(Instant::now()));
                chip.step(ticks);
                for (line, level) in levels.iter_mut().enumerate().take(watched) {
                    if chip.is_high(line) != *level {
                        *level ^= true;
                        chip.changes.lock().unwrap().push(Change { line, ticks, time: Instant::now() });
                    }
                }
            }
        });
        Belt(self.clone(), Some(thread))
    }

    fn step(&self, ticks: u32) {
        self.ticks.store(ticks, SeqCst);
        match ticks % 4 {
            1 | 3 if self.a_is_loose.load(SeqCst) => {}
            phase @ (1 | 3) => self.set(A, phase == 1),
            phase => self.set(B, phase == 2),
        }
        if ticks.is_multiple_of(TICKS_PER_TOOTH / 2) {
            self.set(SPROCKET, !ticks.is_multiple_of(TICKS_PER_TOOTH));
        }
    }

    /// Where the belt starts.
    pub fn zero_the_encoder(&self) {
        self.set(A, false);
        self.set(B, false);
    }
}

/// Runs until it is dropped.
pub struct Belt(Arc<Chip>, Option<JoinHandle<()>>);

impl Drop for Belt {
    fn drop(&mut self) {
        self.0.stopped.store(true, SeqCst);
        self.1.take().map(JoinHandle::join);
    }
}
