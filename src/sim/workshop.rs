//! The harvester under calibration: an empty belt that is run by hand, a printed board, and a test stone.

use std::sync::Arc;

use image::{DynamicImage, GrayImage, imageops};
use potato_sorter_calibration::{BeltMap, BeltPoint, BoardPose, BoardRenderer, Chessboard, Paper, Pixel};

use super::dice::Dice;
use super::item::{Appearance, Item, Thing};
use super::paint::{Ellipse, Kind};
use super::{Harvester, Machine, SimulatorSettings, Snapshot, Studio};
use crate::drivers::Frame;

const HOLD_US: u64 = 900_000;
/// Of the working speed.
const SLOW_PACE: f32 = 0.5;
const BLUR_PX: f32 = 0.8;
const NOISE_GREYS: f32 = 2.0;

#[derive(Clone, Copy)]
enum Whereabouts {
    Away,
    Waved {
        since_us: u64,
    },
    /// As it lay when the belt had run so far.
    Lying {
        pose: BoardPose,
        belt_mm: f64,
    },
}

struct Camera {
    renderer: BoardRenderer,
    empty_belt: GrayImage,
    board: Chessboard,
}

pub struct Workshop {
    pub harvester: Harvester,
    now_us: u64,
    map: BeltMap,
    belt_width_mm: f32,
    camera: Arc<Camera>,
    whereabouts: Whereabouts,
    starts_us: Option<u64>,
    stone: Ellipse,
    seed: u64,
    dice: Dice,
}

impl Workshop {
    /// `None` if the machine's camera has no optics.
    pub fn new(machine: &Machine, settings: &SimulatorSettings) -> Option<Self> {
        let empty = SimulatorSettings {
            belt_speed_mm_s: settings.belt_speed_mm_s.max(200.0),
            objects_per_m2: 0.0,
            haulm_per_m2: 0.0,
            hands_per_minute: 0.0,
            stops_per_minute: 0.0,
            ..settings.clone()
        };
        let (map, mut dice) = (machine.view.map, Dice::new(settings.seed, 5));
        let paper = if machine.belt_width_mm.min(map.view_length_mm()) >= 650.0 { Paper::A3 } else { Paper::A4 };
        // Printers shrink a page a little.
        let board = Chessboard { bar_mm: (paper.bar_mm() * dice.between(0.96, 1.0)).into(), thickness_mm: 5.0 };
        let empty_belt = Studio::new(machine, &empty).photograph(&Snapshot::new(0, 0.0, [].into_iter()));
        let camera =
            Camera { renderer: BoardRenderer::new(&map)?, empty_belt: imageops::grayscale(&empty_belt), board };
        let stones = std::iter::repeat_with(|| Ellipse::random(&mut dice, 42.0));
        let stone = stones.take(1000).find(|stone| stone.long_radius < 1.25 * stone.short_radius)?;
        Some(Self {
            harvester: Harvester::new(machine, &empty),
            now_us: 0,
            map,
            belt_width_mm: machine.belt_width_mm,
            camera: Arc::new(camera),
            whereabouts: Whereabouts::Away,
            starts_us: None,
            stone,
            seed: dice.seed(),
            dice,
        })
    }

    pub fn now_us(&self) -> u64 {
        self.now_us
    }

    pub fn board(&self) -> Chessboard {
        self.camera.board
    }

    pub fn board_place(&self) -> BeltPoint {
        self.pose(self.now_us, self.harvester.belt.position_mm).unwrap_or_default().centre
    }

    pub fn advance(&mut self, by_us: u64) {
        self.now_us += by_us;
        if self.starts_us.take_if(|starts_us| *starts_us <= self.now_us).is_some() {
            self.harvester.belt.throttle = SLOW_PACE;
        }
        self.harvester.advance_to(self.now_us);
    }

    /// Time in which nobody listens to the camera or the valve board.
    pub fn wait(&mut self, seconds: f32) {
        self.advance((1e6 * seconds) as u64);
        self.harvester.take_sent();
        while self.harvester.poll_snapshot().is_some() {}
    }

    pub fn stop_belt(&mut self) {
        self.harvester.belt.throttle = 0.0;
        self.wait(1.0);
    }

    pub fn start_slowly(&mut self) {
        self.starts_us = Some(self.now_us + 500_000);
    }

    pub fn jog(&mut self, about_mm: f32) {
        let until_mm = self.harvester.belt.position_mm + f64::from(about_mm * self.dice.between(0.7, 1.0));
        self.harvester.belt.throttle = 0.1;
        while self.harvester.belt.position_mm < until_mm {
            self.wait(0.005);
        }
        self.stop_belt();
    }

    /// At the working speed, with the board put away.
    pub fn run_clear(&mut self) {
        (self.whereabouts, self.harvester.belt.throttle) = (Whereabouts::Away, 1.0);
        self.wait(1.0);
    }

    pub fn wave_board(&mut self) {
        self.stop_belt();
        self.whereabouts = Whereabouts::Waved { since_us: self.now_us };
    }

    pub fn lay_board_upstream(&mut self) {
        self.stop_belt();
        self.lay(self.half_depth_mm() + 35.0, self.belt_width_mm / 2.0, 0.0);
    }

    pub fn lay_board_at_edge(&mut self, is_first: bool) {
        let inset_mm = self.half_depth_mm() + 35.0;
        let across_mm = if is_first { inset_mm } else { self.belt_width_mm - inset_mm };
        self.lay(self.map.view_length_mm() / 2.0, across_mm, 90.0);
    }

    pub fn send_board(&mut self) {
        self.harvester.belt.throttle = SLOW_PACE;
        self.wait(1.0);
        self.lay(-self.half_depth_mm(), self.belt_width_mm / 2.0, 0.0);
    }

    /// The same stone each time, turned any way.
    pub fn feed_stone(&mut self) {
        self.wait(1.0);
        let thing = Thing::Body(Kind::Stone, self.stone.facing(self.dice.angle()));
        let place_mm = [self.dice.between(0.2, 0.8) * self.belt_width_mm, -300.0];
        self.harvester.crop.items.push(Item::at_rest(Appearance::new(thing, &mut self.dice), place_mm));
    }

    /// It shows the board and not the stone, which only the modelled detector sees.
    pub fn frame(&self, snapshot: &Snapshot) -> Frame {
        let (camera, pose) = (self.camera.clone(), self.pose(snapshot.exposure_us, snapshot.belt_mm));
        let mut dice = Dice::new(self.seed, snapshot.exposure_us);
        Frame::new(snapshot.exposure_us, move || {
            let mut picture = camera.empty_belt.clone();
            if let Some(pose) = pose {
                camera.renderer.draw(&mut picture, &camera.board, pose);
            }
            let mut picture = imageops::blur(&picture, BLUR_PX);
            picture.iter_mut().for_each(|grey| *grey = (f32::from(*grey) + 0.5 + dice.normal(NOISE_GREYS)) as u8);
            Ok(DynamicImage::from(picture).into_rgb8())
        })
    }

    fn half_depth_mm(&self) -> f32 {
        self.camera.board.bar_mm as f32 / 3.0
    }

    fn lay(&mut self, along_mm: f32, across_mm: f32, spin_deg: f32) {
        let [along, across, spin] = [8.0, 8.0, 2.0].map(|reach| self.dice.between(-reach, reach));
        let pose = BoardPose {
            centre: BeltPoint { along_mm: along_mm + along, across_mm: across_mm + across },
            height_mm: self.camera.board.thickness_mm as f32,
            spin_deg: spin_deg + spin,
            tilt_deg: [0.0; 2],
        };
        self.whereabouts = Whereabouts::Lying { pose, belt_mm: self.harvester.belt.position_mm };
    }

    fn pose(&self, time_us: u64, now_mm: f64) -> Option<BoardPose> {
        match self.whereabouts {
            Whereabouts::Away => None,
            Whereabouts::Lying { mut pose, belt_mm } => {
                pose.centre.along_mm += (now_mm - belt_mm) as f32;
                Some(pose)
            }
            Whereabouts::Waved { since_us } => {
                let place = time_us.checked_sub(since_us)? / HOLD_US;
                let (mut dice, straight) = (Dice::new(self.seed + 1, place), self.map.straight());
                let [x, y] = [place % 4, place / 4 % 4].map(|step| (step as f32 + 0.5) / 4.0 + dice.normal(0.02));
                let (height_mm, lean, slant_deg) = (dice.between(100.0, 180.0), dice.angle(), dice.between(20.0, 35.0));
                Some(BoardPose {
                    centre: self
                        .map
                        .to_belt_at(Pixel { x: x * straight.width_px, y: y * straight.height_px }, height_mm),
                    height_mm,
                    spin_deg: dice.between(0.0, 360.0),
                    tilt_deg: [lean.cos(), lean.sin()].map(|share| share * slant_deg),
                })
            }
        }
    }
}
