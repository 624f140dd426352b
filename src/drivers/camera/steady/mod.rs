//! Holds the grey patch at one level and one colour. There is no clock or I/O here: readings in, settings out.
//!
//! The sensor is steered by the patch's brightest colour, and the other two are raised digitally, so that what has
//! burnt out stays white. Digital gain also fills the gaps between the sensor's steps. Brightness is in stops.

mod meter;
mod sensor;
mod tone;

use std::array;

use meter::FAINTEST_LIGHT;
pub use meter::read_patch;
pub use sensor::{GainUnit, Sensor, Setting, Span};
pub use tone::{Tone, ToneTables, light_table, srgb_of};

/// The share of an error that one reading corrects. The loop stays stable if gain is five times as steep as assumed.
const DAMPING: f32 = 0.4;
const LARGEST_STEP: f32 = 1.0;
/// The sensor is turned down only this late, so that it does not hunt between two of its steps.
const BACKLASH: f32 = 0.2;
/// Past these the picture is left too bright or too dark, for the health check to see.
const MOST_DIGITAL_CUT: f32 = 1.0;
const MOST_DIGITAL_GAIN: f32 = 2.0;
const MOST_BALANCE: f32 = 2.0;
const BURNT_OUT_LIGHT: f32 = 0.95;
const SETTLED_STEP: f32 = 0.02;

/// A greater change between readings is taken for crop on the patch, until it has lasted.
const SUDDEN: f32 = 0.3;
const BELIEVE_BRIGHTNESS_US: u64 = 1_000_000;
const BELIEVE_COLOUR_US: u64 = 5_000_000;
/// After a larger step the next reading cannot be foretold, as the gain's true curve may be unknown.
const SEEKING_STEP: f32 = 0.1;

/// A new setting usually shows in the second frame after it, and has surely shown by the fifth.
const USUAL_DELAY_FRAMES: f64 = 1.5;
const LONGEST_DELAY_FRAMES: f64 = 4.5;
const SHORTEST_WAIT_US: u64 = 100_000;

pub struct Steady {
    sensor: Sensor,
    target_light: f32,
    period_us: f64,
    /// Of sensor and digital gain together.
    brightness: f32,
    sensor_brightness: f32,
    balance: [f32; 3],
    last_step: f32,
    read_us: Option<u64>,
    earlier_gains: [f32; 3],
    believed: Option<Light>,
    doubted: Option<(u64, Light)>,
}

/// What falls on the patch, whatever the camera's setting.
#[derive(Clone, Copy)]
struct Light {
    level: f32,
    /// How far each colour is below the brightest, where that can be told.
    shortfalls: Option<[f32; 3]>,
}

impl Light {
    fn differs_in_level(self, other: Self) -> bool {
        (self.level - other.level).abs() > SUDDEN
    }

    fn differs_in_colour(self, other: Self) -> bool {
        self.shortfalls.zip(other.shortfalls).is_some_and(|(a, b)| (0..3).any(|c| (a[c] - b[c]).abs() > SUDDEN))
    }
}

impl Steady {
    /// Starts from the sensor's longest exposure and least gain.
    pub fn new(sensor: Sensor, grey_level: u8, period_us: f64) -> Self {
        let brightness = sensor.stops_of(sensor.fixed(f32::MAX, 0.0));
        Self {
            sensor,
            target_light: light_table(false)[usize::from(grey_level)],
            period_us,
            brightness,
            sensor_brightness: brightness,
            balance: [0.0; 3],
            last_step: f32::MAX,
            read_us: None,
            earlier_gains: [1.0; 3],
            believed: None,
            doubted: None,
        }
    }

    pub fn setting(&self) -> Setting {
        self.sensor.setting_for(self.sensor_brightness)
    }

    /// The digital gains that go with the setting at which this frame was most likely exposed.
    pub fn gains_for(&self, exposure_us: u64) -> [f32; 3] {
        let delay_us = (USUAL_DELAY_FRAMES * self.period_us) as u64;
        if self.read_us.is_some_and(|read_us| exposure_us < read_us + delay_us) {
            return self.earlier_gains;
        }
        self.balance.map(|balance| (self.brightness - self.sensor.stops_of(self.setting()) + balance).exp2())
    }

    pub fn wants_reading(&self, exposure_us: u64) -> bool {
        let wait_us = SHORTEST_WAIT_US.max((LONGEST_DELAY_FRAMES * self.period_us) as u64);
        self.read_us.is_none_or(|read_us| exposure_us >= read_us + wait_us)
    }

    /// Takes what [`read_patch`] made of a frame as the camera sent it. [`Self::setting`] is to be applied at once.
    pub fn handle_reading(&mut self, now_us: u64, reading: Option<[f32; 3]>) {
        (self.earlier_gains, self.read_us) = (self.gains_for(u64::MAX), Some(now_us));
        let Some(reading) = reading else { return };
        let brightest = reading.into_iter().fold(FAINTEST_LIGHT / 4.0, f32::max);
        let shows_colour = reading.iter().all(|light| (FAINTEST_LIGHT..BURNT_OUT_LIGHT).contains(light));
        let light = Light {
            level: brightest.log2() - self.sensor.stops_of(self.setting()),
            shortfalls: shows_colour.then(|| reading.map(|light| (brightest / light).log2().min(MOST_BALANCE))),
        };
        if self.doubts(now_us, light) {
            return;
        }
        let known_colour = self.believed.and_then(|believed| believed.shortfalls);
        if let Some(shortfalls) = light.shortfalls {
            let share = if known_colour.is_some() { DAMPING } else { 1.0 };
            self.balance = array::from_fn(|c| self.balance[c] + share * (shortfalls[c] - self.balance[c]));
        }
        (self.believed, self.doubted) = (Some(Light { shortfalls: light.shortfalls.or(known_colour), ..light }), None);

        let error = self.target_light.log2() - light.level - self.brightness;
        let brightness = (self.brightness + (DAMPING * error).clamp(-LARGEST_STEP, LARGEST_STEP))
            .clamp(-MOST_DIGITAL_CUT, self.top() + MOST_DIGITAL_GAIN);
        (self.last_step, self.brightness) = ((brightness - self.brightness).abs(), brightness);
        self.sensor_brightness = self.sensor_brightness.clamp(brightness, brightness + BACKLASH);
    }

    pub fn is_settled(&self) -> bool {
        self.last_step < SETTLED_STEP
    }

    pub fn caution(&self) -> Option<&'static str> {
        if self.believed.is_none() {
            Some("the grey patch does not look even; clean it, and check `capture.grey_patch`")
        } else if self.brightness > self.top() + MOST_DIGITAL_GAIN / 2.0 {
            Some("there is too little light for the camera's exposure and gain; add light or open the lens")
        } else if self.brightness < -MOST_DIGITAL_CUT / 2.0 {
            Some("there is too much light for the camera's shortest exposure; shade the belt or close the lens")
        } else {
            None
        }
    }

    fn top(&self) -> f32 {
        self.sensor.stops_of(self.sensor.fixed(f32::MAX, 100.0))
    }

    fn doubts(&mut self, now_us: u64, light: Light) -> bool {
        let patience_us = match self.believed {
            Some(believed) if light.differs_in_colour(believed) => BELIEVE_COLOUR_US,
            Some(believed) if light.differs_in_level(believed) && self.last_step < SEEKING_STEP => {
                BELIEVE_BRIGHTNESS_US
            }
            _ => return false,
        };
        let lasting = self.doubted.filter(|&(_, last)| !light.differs_in_level(last) && !light.differs_in_colour(last));
        let since_us = lasting.map_or(now_us, |(since_us, _)| since_us);
        self.doubted = Some((since_us, light));
        now_us < since_us + patience_us
    }
}
