//! Finds pictures that are held out in name only.

use std::collections::{BTreeMap, BTreeSet};

use super::names::Origin;
use crate::dataset::layout::{SPARE, TEST, TRAIN, VAL};
use crate::dataset::{Dataset, Kind, Problem};

impl Dataset {
    /// Videos, copies and the given near-duplicates that lie in more than one split.
    pub fn leaks(&self, near_duplicates: &[(usize, usize)]) -> Vec<Problem> {
        let sides = self.sides();
        let rank = |index: usize| [TRAIN, VAL, TEST].iter().position(|side| *side == sides[index]);
        let mut used: Vec<_> = (0..sides.len()).filter(|&index| sides[index] != SPARE).collect();
        used.sort_by_key(|&index| rank(index));
        let origins: Vec<_> = self.samples.iter().map(|sample| Origin::of(&sample.name)).collect();
        let (mut videos, mut originals, mut files) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), BTreeMap::new());
        let mut twins = Vec::new();
        for index in used {
            if let Some(video) = origins[index].video() {
                videos.entry(video).or_default().push(index);
            }
            let same_file = self.samples[index].fingerprint.map(|print| *files.entry(print).or_insert(index));
            twins.extend(same_file.map(|first| (first, index, "a copy of")));
            let same_source = origins[index].original.as_ref().map(|name| *originals.entry(name).or_insert(index));
            twins.extend(same_source.map(|first| (first, index, "made from the same picture as")));
        }
        let ordered = |&(a, b): &(usize, usize)| {
            if rank(a) < rank(b) { (a, b, "nearly the same as") } else { (b, a, "nearly the same as") }
        };
        twins.extend(near_duplicates.iter().map(ordered));
        let mut told = BTreeSet::new();
        twins.retain(|&(first, index, _)| rank(first).is_some() && rank(first) != rank(index) && told.insert(index));
        let twins = twins.into_iter().map(|(first, index, relation)| {
            let (other, side) = (self.samples[first].picture.display(), sides[index]);
            Kind::Leak.at(
                &self.samples[index].picture,
                format!("it is in {side}, and {relation} {other} in {}", sides[first]),
            )
        });
        let videos = videos.into_iter().filter_map(|(video, frames)| {
            let parts: Vec<_> = frames.chunk_by(|&a, &b| sides[a] == sides[b]).collect();
            let counts: Vec<_> = parts.iter().map(|part| format!("{} in {}", part.len(), sides[part[0]])).collect();
            let message =
                format!("by their names, `{video}` is a video with frames in several splits: {}", counts.join(", "));
            Some(Kind::Leak.at(&self.samples[parts.get(1)?[0]].picture, message))
        });
        videos.chain(twins).collect()
    }
}
