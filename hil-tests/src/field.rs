//! A harvester in virtual time whose camera paints real pictures, which a test may spoil on their way.

use image::imageops::fast_blur;
use potato_sorter::control::{Settings, State};
use potato_sorter::domain::{Class, Picture, Size};
use potato_sorter::runtime::{VirtualSorter, quality_meter};
use potato_sorter::sim::{Harvester, Machine, SimulatorSettings, Studio, modelled_detections};
use potato_sorter::vision::QualityMeter;

/// The reference rig with a coarser camera, whose pictures are quicker to paint.
pub fn small_rig() -> Settings {
    let mut rig = Settings::default();
    (rig.camera.size, rig.camera.mm_per_px) = (Size::new(320, 240), 2.8);
    rig
}

/// What lies between the crop and the sensor.
pub struct Optics {
    /// 1 is daylight.
    pub light: f32,
    pub blur_px: f32,
    /// The share of the picture's rows, from the top, that mud covers.
    pub mud_share: f32,
    pub frozen: bool,
}

pub struct Field {
    pub sorter: VirtualSorter,
    pub optics: Optics,
    /// Each state that the sorter has entered, and when.
    pub states: Vec<(u64, State)>,
    machine: Machine,
    studio: Studio,
    meter: QualityMeter,
    last_picture: Option<Picture>,
}

impl Field {
    pub fn new(rig: &Settings, simulator: &SimulatorSettings) -> Self {
        let machine = Machine::new(rig, simulator).unwrap();
        Self {
            sorter: VirtualSorter::new(rig, Harvester::new(&machine, simulator), &Class::harvest()).unwrap(),
            optics: Optics { light: 1.0, blur_px: 0.0, mud_share: 0.0, frozen: false },
            states: Vec::new(),
            studio: Studio::new(&machine, simulator),
            meter: quality_meter(rig),
            last_picture: None,
            machine,
        }
    }

    pub fn state(&self) -> State {
        self.sorter.controller.state()
    }

    /// The detector is the modelled one, which sees through all of [`Optics`].
    pub fn run(&mut self, seconds: f32) -> &mut Self {
        let until_us = self.sorter.now_us + (seconds * 1e6) as u64;
        while self.sorter.now_us < until_us {
            let Self { sorter, optics, machine, studio, meter, last_picture, .. } = self;
            let pass = sorter.pass(|snapshot, look| {
                let held = last_picture.take().filter(|_| optics.frozen);
                let picture = last_picture.insert(held.unwrap_or_else(|| optics.spoil(studio.photograph(snapshot))));
                Ok((Some(meter.measure(picture, look.travel_mm())), modelled_detections(snapshot, machine)))
            });
            pass.unwrap();
            if self.states.last().is_none_or(|&(_, state)| state != self.state()) {
                self.states.push((self.sorter.now_us, self.state()));
            }
        }
        self
    }
}

impl Optics {
    pub fn spoil(&self, mut picture: Picture) -> Picture {
        let muddy_levels = (self.mud_share * picture.len() as f32) as usize;
        picture.iter_mut().take(muddy_levels).for_each(|level| *level = 60);
        if self.light < 1.0 {
            let gain = (256.0 * self.light) as u16;
            picture.iter_mut().for_each(|level| *level = ((u16::from(*level) * gain) >> 8) as u8);
        }
        if self.blur_px > 0.0 { fast_blur(&picture, self.blur_px) } else { picture }
    }
}
