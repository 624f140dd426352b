//! A whole set written again, in another format or with other splits.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Serialize;

use super::layout::{SPARE, TEST, TRAIN, VAL};
use super::{Dataset, Format, Sample, Writer};

#[derive(Serialize)]
pub struct Copied {
    pub format: Format,
    pub images: usize,
    pub boxes: usize,
    /// What the new set cannot hold.
    pub lost: Vec<String>,
}

impl Dataset {
    /// Each sample's one split. A picture that is trained on is not held out, whatever else lists it.
    pub fn sides(&self) -> Vec<&'static str> {
        let mut sides = vec![SPARE; self.samples.len()];
        for side in [TEST, VAL, TRAIN] {
            self.splits.get(side).into_iter().flatten().for_each(|&index| sides[index] = side);
        }
        sides
    }

    pub fn ensure_can_copy_to(&self, destination: &Path) -> Result<()> {
        // There it would be read as a part of this set.
        let (source, full) = (self.root.canonicalize()?, std::path::absolute(destination)?);
        let is_inside = full
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok())
            .is_some_and(|real| real.starts_with(&source));
        ensure!(!is_inside, "{} is inside the set that is being read; write elsewhere", destination.display());
        Writer::ensure_free(destination)
    }

    /// `sides` has each sample's split. `proceed` is called for each picture, and its error stops the work.
    pub fn copy_to(
        &self,
        destination: &Path,
        format: Format,
        sides: &[&str],
        proceed: impl Fn() -> Result<()> + Sync,
    ) -> Result<Copied> {
        self.ensure_can_copy_to(destination)?;
        let writer = Writer::create_like(destination, format, self)?;
        let copy = |((sample, side), name): ((&Sample, &&str), String)| {
            proceed().and_then(|()| writer.add_sample(&name, side, sample))
        };
        self.samples.par_iter().zip(sides).zip(file_names(&self.samples, sides)).try_for_each(copy)?;
        writer.finish()?;
        let boxes = self.samples.iter().map(|sample| sample.labels.len()).sum();
        Ok(Copied { format, images: self.samples.len(), boxes, lost: self.lost_in(format) })
    }

    fn lost_in(&self, format: Format) -> Vec<String> {
        let difficult = self.samples.iter().flat_map(|sample| &sample.labels).filter(|label| label.difficult).count();
        let truths = self.samples.iter().filter_map(|sample| sample.coco.as_ref()).flat_map(|coco| &coco.truths);
        let crowds = truths.filter(|truth| truth.crowd).count();
        let other_splits: BTreeMap<_, _> =
            self.splits.iter().filter(|(name, _)| ![TRAIN, VAL, TEST, SPARE].contains(&name.as_str())).collect();
        let mut lost = Vec::new();
        if format == Format::Yolo && difficult > 0 {
            lost.push(format!("YOLO has no `difficult` flag, so the {difficult} boxes that had it are ordinary ones"));
        }
        if format != Format::Coco && crowds > 0 {
            lost.push(format!("{format} has no crowd regions, so {crowds} are left out"));
        }
        lost.extend(other_splits.keys().map(|name| format!("the list `{name}` is not kept, though its pictures are")));
        lost
    }
}

/// Without folders, and different even to Windows. What tells them apart goes in front, to keep a frame's number last.
fn file_names(samples: &[Sample], sides: &[&str]) -> Vec<String> {
    let flat =
        |sample: &Sample| sample.name.replace(['/', '\\'], "_").trim_matches([' ', '.']).replace(char::is_control, "_");
    let mut uses = HashMap::<_, usize>::new();
    samples.iter().for_each(|sample| *uses.entry(flat(sample).to_lowercase()).or_default() += 1);
    let (mut taken, mut copies): (HashSet<_>, _) = (uses.keys().cloned().collect(), HashMap::<_, usize>::new());
    let name = |(sample, side): (&Sample, &&str)| {
        let plain = flat(sample);
        if uses[&plain.to_lowercase()] == 1 && !plain.is_empty() {
            return plain;
        }
        let copy = copies.entry(format!("{side}_{}", plain.to_lowercase())).or_default();
        loop {
            *copy += 1;
            let name = if *copy == 1 { format!("{side}_{plain}") } else { format!("{side}{copy}_{plain}") };
            if taken.insert(name.to_lowercase()) {
                return name;
            }
        }
    };
    samples.iter().zip(sides).map(name).collect()
}
