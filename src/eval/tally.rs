//! The paper's operating figures: potatoes lost (PMR) and impurities removed (IDR).

use std::fmt;

use rayon::prelude::*;
use serde::Serialize;

use super::{Findings, Object, Rate, Scored};
use crate::domain::{Class, Detection, PixelBox, Role};
use crate::vision::Thresholds;

/// A box is on an object from this overlap.
pub(super) const MATCH_IOU: f32 = 0.5;

/// Every object of a kept class is a potato here, and every one of an ejected class an impurity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(into = "Rates")]
pub struct Tally {
    pub potatoes: u64,
    pub impurities: u64,
    pub lost: u64,
    pub removed: u64,
    /// Impurity boxes, whatever they lie on.
    pub boxes: u64,
}

#[derive(Serialize)]
struct Rates {
    pmr_pct: Option<f64>,
    idr_pct: Option<f64>,
    f1: f64,
    pmr: Rate,
    idr: Rate,
    impurity_precision: Rate,
}

impl Tally {
    pub fn of(findings: &Findings, thresholds: Thresholds) -> Self {
        let classes = &findings.classes;
        let picture = |scored: &Scored| {
            let found = thresholds.select(&scored.candidates, classes);
            Self::of_boxes(impurity_boxes(&found, scored, classes), &scored.objects, classes)
        };
        findings.pictures.par_iter().map(picture).reduce(Self::default, Self::plus)
    }

    /// `boxes` are those that would be ejected, best first.
    pub(super) fn of_boxes(boxes: impl Iterator<Item = PixelBox>, objects: &[Object], classes: &[Class]) -> Self {
        let is_potato = |object: &Object| classes[object.class_id].role == Role::Keep;
        let mut tally = Self::default();
        for object in objects.iter().filter(|object| !object.crowd) {
            *if is_potato(object) { &mut tally.potatoes } else { &mut tally.impurities } += 1;
        }
        for taken in take(boxes, objects) {
            tally.boxes += 1;
            if let Some(index) = taken {
                *if is_potato(&objects[index]) { &mut tally.lost } else { &mut tally.removed } += 1;
            }
        }
        tally
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            potatoes: self.potatoes + other.potatoes,
            impurities: self.impurities + other.impurities,
            lost: self.lost + other.lost,
            removed: self.removed + other.removed,
            boxes: self.boxes + other.boxes,
        }
    }

    pub fn pmr(self) -> Rate {
        Rate { count: self.lost, of: self.potatoes }
    }

    pub fn idr(self) -> Rate {
        Rate { count: self.removed, of: self.impurities }
    }

    pub fn precision(self) -> Rate {
        Rate { count: self.removed, of: self.boxes }
    }

    /// Of the impurities.
    pub fn f1(self) -> f64 {
        2.0 * self.removed as f64 / (self.boxes + self.impurities).max(1) as f64
    }
}

pub(super) fn impurity_boxes<'a>(
    found: &'a [Detection],
    scored: &'a Scored,
    classes: &'a [Class],
) -> impl Iterator<Item = PixelBox> + 'a {
    found.iter().filter(|found| classes[found.class_id].role == Role::Eject).map(|found| scored.visible(found.bounds))
}

/// Each box in turn takes the free object, of any class, that it overlaps most. A crowd is no object.
pub(super) fn take(boxes: impl Iterator<Item = PixelBox>, objects: &[Object]) -> impl Iterator<Item = Option<usize>> {
    let mut is_free: Vec<_> = objects.iter().map(|object| !object.crowd).collect();
    boxes.map(move |bounds| {
        let overlaps = objects.iter().map(|object| object.bounds.iou(bounds)).enumerate();
        let near = overlaps.filter(|&(index, iou)| is_free[index] && iou >= MATCH_IOU);
        let (index, _) = near.min_by(|a, b| b.1.total_cmp(&a.1))?;
        is_free[index] = false;
        Some(index)
    })
}

impl From<Tally> for Rates {
    fn from(tally: Tally) -> Self {
        let (pmr, idr) = (tally.pmr(), tally.idr());
        Self { pmr_pct: pmr.pct(), idr_pct: idr.pct(), f1: tally.f1(), pmr, idr, impurity_precision: tally.precision() }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "  PMR, potatoes lost        {}", self.pmr())?;
        writeln!(f, "  IDR, impurities removed   {}", self.idr())?;
        write!(f, "  Impurity F1               {:.4}", self.f1())
    }
}
