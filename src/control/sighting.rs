//! One detection, in belt millimetres.

use potato_sorter_calibration::{BeltMap, BeltPoint, Outline, Pixel};

use super::Settings;
use super::evidence::{ClassTable, Opinion};
use crate::domain::{Class, Detection};

/// A box on the belt.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    pub centre: BeltPoint,
    pub length_mm: f32,
    pub width_mm: f32,
}

impl Footprint {
    /// Intersection over union.
    pub fn overlap(&self, other: &Self) -> f32 {
        let shared = |apart: f32, a: f32, b: f32| ((a + b) / 2.0 - apart.abs()).min(a).min(b).max(0.0);
        let area = shared(self.centre.along_mm - other.centre.along_mm, self.length_mm, other.length_mm)
            * shared(self.centre.across_mm - other.centre.across_mm, self.width_mm, other.width_mm);
        area / (self.length_mm * self.width_mm + other.length_mm * other.width_mm - area)
    }
}

/// Which end of an object the picture hides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    Neither,
    Rear,
    Front,
}

#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// Of the part that is in the picture.
    pub footprint: Footprint,
    pub cut: Cut,
    pub cut_at_side: bool,
    pub opinion: Opinion,
}

impl Sighting {
    /// Where the centre of an object of this length would be. A cut box shows only one true edge.
    pub fn centre_for(&self, length_mm: f32) -> BeltPoint {
        let Footprint { centre, length_mm: shown_mm, .. } = self.footprint;
        let shift_mm = match self.cut {
            Cut::Neither => 0.0,
            Cut::Rear => (shown_mm - length_mm) / 2.0,
            Cut::Front => (length_mm - shown_mm) / 2.0,
        };
        BeltPoint { along_mm: centre.along_mm + shift_mm, ..centre }
    }
}

/// The part of the belt that the camera sees, and the meaning of the model's classes.
pub struct View {
    map: BeltMap,
    /// Ends at the picture's edge or the belt's end, whichever is first.
    pub length_mm: f32,
    belt_width_mm: f32,
    height_ratio: f32,
    classes: ClassTable,
}

impl View {
    pub fn new(settings: &Settings, classes: &[Class]) -> Self {
        let map = settings.camera.map();
        let (length_mm, belt_width_mm) = (map.view_length_mm().min(settings.belt.end_mm), settings.belt.width_mm);
        Self {
            map,
            length_mm,
            belt_width_mm,
            height_ratio: settings.crop.height_ratio,
            classes: ClassTable::new(classes, settings),
        }
    }

    pub fn knows(&self, detection: &Detection) -> bool {
        self.classes.knows(detection)
    }

    /// `None` for a box that is empty, or beside the belt.
    pub fn sight(&self, detection: &Detection) -> Option<Sighting> {
        let [x0, y0, x1, y1] = detection.bounds.corners();
        let corners = [Pixel { x: x0, y: y0 }, Pixel { x: x1, y: y1 }];
        let Outline { along_mm: [rear, front], across_mm: [near, far], cut_along, cut_across } =
            self.map.outline(corners, self.height_ratio)?;
        let front = front.min(self.length_mm);
        if front - rear < self.map.straight().mm_per_px || far < 0.0 || near > self.belt_width_mm {
            return None;
        }
        let cut = match (cut_along[0], cut_along[1] || front > self.length_mm - self.map.edge_mm()) {
            (true, _) => Cut::Rear,
            (false, true) => Cut::Front,
            (false, false) => Cut::Neither,
        };
        let centre = BeltPoint { along_mm: (rear + front) / 2.0, across_mm: (near + far) / 2.0 };
        Some(Sighting {
            footprint: Footprint { centre, length_mm: front - rear, width_mm: far - near },
            cut,
            cut_at_side: cut_across.contains(&true),
            opinion: self.classes.opinion(detection),
        })
    }
}
