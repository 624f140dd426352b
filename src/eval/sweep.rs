//! The tally of every setting in a grid, exactly, without trying each.
//!
//! Boxes that cannot affect each other are split into clusters. The live code is run on a cluster at one setting, and
//! its result holds for a whole block of the grid: raising a confidence changes nothing until it drops a survivor,
//! and raising the overlap limit nothing until it frees a suppressed box. What is left of the grid is covered in the
//! same way.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::tally::{MATCH_IOU, impurity_boxes};
use super::{Findings, Object, Scored, Tally};
use crate::domain::{Class, Detection, Role};
use crate::vision::Thresholds;

/// No crop lies in such a chain, and the time that one takes grows with the grid and the square of its length.
const MAX_CHAINED_OBJECTS: usize = 150;

/// The settings to try, in hundredths. The default is the paper's: 39,606 settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    pub potato_conf: RangeInclusive<u8>,
    pub impurity_conf: RangeInclusive<u8>,
    pub nms_iou: RangeInclusive<u8>,
}

/// Potato confidence, impurity confidence and overlap limit, in hundredths.
pub type Setting = [u8; 3];
type Block = [Range<u8>; 3];

impl Default for Grid {
    fn default() -> Self {
        Self { potato_conf: 45..=85, impurity_conf: 20..=65, nms_iou: 35..=55 }
    }
}

impl Grid {
    pub fn settings(&self) -> impl Iterator<Item = Setting> + use<> {
        let [potato, impurity, nms] = self.block();
        let pairs = potato.flat_map(move |potato| impurity.clone().map(move |impurity| (potato, impurity)));
        pairs.flat_map(move |(potato, impurity)| nms.clone().map(move |nms| [potato, impurity, nms]))
    }

    fn block(&self) -> Block {
        [&self.potato_conf, &self.impurity_conf, &self.nms_iou].map(|axis| *axis.start()..axis.end() + 1)
    }

    /// How far apart neighbours along each axis lie in a table, which has one spare place at each axis's end.
    fn strides(&self) -> [usize; 3] {
        let [_, impurity, nms] = self.block().map(|axis| axis.len() + 1);
        [impurity * nms, nms, 1]
    }

    fn place(&self, setting: Setting) -> usize {
        let (block, strides) = (self.block(), self.strides());
        (0..3).map(|axis| usize::from(setting[axis] - block[axis].start) * strides[axis]).sum()
    }
}

pub fn thresholds_at(setting: Setting) -> Thresholds {
    let [potato_conf, impurity_conf, nms_iou] = setting.map(share);
    Thresholds { potato_conf, impurity_conf, nms_iou }
}

fn share(hundredths: u8) -> f32 {
    f32::from(hundredths) / 100.0
}

/// Lost, removed and boxes. Until they are summed up, each is its step from the settings just below.
type Counts = [i64; 3];

pub struct Sweep {
    pub grid: Grid,
    objects: Tally,
    counts: Vec<Counts>,
}

impl Sweep {
    pub fn of(findings: &Findings, grid: &Grid) -> Result<Self> {
        let Findings { classes, pictures } = findings;
        let (block, strides) = (grid.block(), grid.strides());
        let blank = || vec![Counts::default(); (block[0].len() + 1) * strides[0]];
        let lowest = thresholds_at(block.clone().map(|axis| axis.start));
        let part = |pictures: &[Scored]| {
            let mut steps = blank();
            for cluster in pictures.iter().flat_map(|scored| clusters(scored, lowest, classes)) {
                ensure!(
                    cluster.candidates.len() <= MAX_CHAINED_OBJECTS
                        || lowest.select(&cluster.candidates, classes).len() <= MAX_CHAINED_OBJECTS,
                    "the boxes of over {MAX_CHAINED_OBJECTS} objects overlap in one chain in {}, at {lowest}; \
                     the detector finds objects everywhere",
                    cluster.scored.picture.display()
                );
                cluster.cover(block.clone(), classes, |block, tally| add(&mut steps, grid, block, tally));
            }
            Ok(steps)
        };
        let each = pictures.len().div_ceil(4 * rayon::current_num_threads()).max(1);
        let mut counts = pictures.par_chunks(each).map(part).try_reduce(blank, |mut sums, steps| {
            sums.as_flattened_mut().iter_mut().zip(steps.as_flattened()).for_each(|(sum, step)| *sum += step);
            Ok(sums)
        })?;
        for (axis, stride) in block.iter().zip(strides) {
            for place in (0..counts.len()).filter(|place| !(place / stride).is_multiple_of(axis.len() + 1)) {
                counts[place] = std::array::from_fn(|count| counts[place][count] + counts[place - stride][count]);
            }
        }
        let objects = pictures.iter().map(|scored| Tally::of_boxes(std::iter::empty(), &scored.objects, classes));
        Ok(Self { grid: grid.clone(), objects: objects.fold(Tally::default(), Tally::plus), counts })
    }

    pub fn at(&self, setting: Setting) -> Tally {
        let [lost, removed, boxes] = self.counts[self.grid.place(setting)].map(|count| count as u64);
        Tally { lost, removed, boxes, ..self.objects }
    }

    /// The potatoes and impurities, with nothing ejected.
    pub fn objects(&self) -> Tally {
        self.objects
    }
}

/// Marks a block's eight corners, so that running sums along the three axes fill it.
fn add(steps: &mut [Counts], grid: &Grid, block: &Block, tally: Tally) {
    for corner in 0..8u8 {
        let setting =
            std::array::from_fn(|axis| if corner >> axis & 1 == 0 { block[axis].start } else { block[axis].end });
        let sign = if corner.count_ones().is_multiple_of(2) { 1 } else { -1 };
        let counts = [tally.lost, tally.removed, tally.boxes];
        steps[grid.place(setting)].iter_mut().zip(counts).for_each(|(step, count)| *step += sign * count as i64);
    }
}

/// Boxes that may suppress each other or contend for an object, with those objects.
struct Cluster<'a> {
    scored: &'a Scored,
    /// Best first.
    candidates: Vec<Detection>,
    objects: Vec<Object>,
}

/// Only clusters with an impurity box matter.
fn clusters<'a>(scored: &'a Scored, lowest: Thresholds, classes: &[Class]) -> Vec<Cluster<'a>> {
    let Scored { candidates, objects, .. } = scored;
    let is_impurity = |index: usize| classes[candidates[index].class_id].role == Role::Eject;
    let may_take = |index: usize, object: usize| {
        is_impurity(index) && objects[object].bounds.iou(scored.visible(candidates[index].bounds)) >= MATCH_IOU
    };
    let mut loose: Vec<_> = (0..candidates.len()).filter(|&index| lowest.passes(&candidates[index], classes)).collect();
    let (mut loose_objects, mut clusters): (Vec<_>, _) = ((0..objects.len()).collect(), Vec::new());
    while let Some(first) = loose.iter().position(|&index| is_impurity(index)) {
        let (mut members, mut member_objects, mut visited) = (vec![loose.swap_remove(first)], Vec::new(), 0);
        while let Some(&member) = members.get(visited) {
            let known = member_objects.len();
            member_objects.extend(loose_objects.extract_if(.., |&mut object| may_take(member, object)));
            members.extend(loose.extract_if(.., |&mut other| {
                candidates[member].bounds.iou(candidates[other].bounds) > lowest.nms_iou
                    || member_objects[known..].iter().any(|&object| may_take(other, object))
            }));
            visited += 1;
        }
        // Ties go by the picture's own order, as they do when it is taken whole.
        members.sort_by(|&a, &b| candidates[b].score.total_cmp(&candidates[a].score).then(a.cmp(&b)));
        member_objects.sort();
        clusters.push(Cluster {
            scored,
            candidates: members.into_iter().map(|index| candidates[index].clone()).collect(),
            objects: member_objects.into_iter().map(|index| objects[index]).collect(),
        });
    }
    clusters
}

impl Cluster<'_> {
    /// Gives blocks that together make up `whole`, each with its tally.
    fn cover(&self, whole: Block, classes: &[Class], mut give: impl FnMut(&Block, Tally)) {
        let mut open = vec![whole];
        while let Some(mut block) = open.pop() {
            let thresholds = thresholds_at(block.clone().map(|axis| axis.start));
            let survivors = thresholds.select(&self.candidates, classes);
            let weakest = |role| {
                let own = survivors.iter().rfind(|found| classes[found.class_id].role == role);
                own.map_or(f32::INFINITY, |found| found.score)
            };
            let loosest = self.loosest_hold(&survivors, thresholds, classes);
            let last_alike = [weakest(Role::Keep), weakest(Role::Eject), loosest.next_down()];
            for axis in 0..3 {
                if let Some(change) = block[axis].clone().skip(1).find(|&value| share(value) > last_alike[axis]) {
                    let mut rest = block.clone();
                    (rest[axis].start, block[axis].end) = (change, change);
                    open.push(rest);
                }
            }
            give(&block, Tally::of_boxes(impurity_boxes(&survivors, self.scored, classes), &self.objects, classes));
        }
    }

    /// The overlap limit at which the first suppressed box would survive.
    fn loosest_hold(&self, survivors: &[Detection], thresholds: Thresholds, classes: &[Class]) -> f32 {
        let (mut better, mut loosest) = (0, f32::INFINITY);
        let key = |found: &Detection| (found.bounds, found.class_id, found.score);
        for found in self.candidates.iter().filter(|found| thresholds.passes(found, classes)) {
            if survivors.get(better).is_some_and(|survivor| key(survivor) == key(found)) {
                better += 1;
            } else {
                let overlaps = survivors[..better].iter().map(|survivor| survivor.bounds.iou(found.bounds));
                loosest = loosest.min(overlaps.fold(0.0, f32::max));
            }
        }
        loosest
    }
}
