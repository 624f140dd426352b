//! Which pictures are in which split: by a list where there is one, and else by their folder or label file.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::samples::Found;
use super::tree::folder_of;
use super::{Tree, YoloSettings, read_text};
use crate::dataset::layout::{self, Place, TEST, TRAIN, VAL, has_extension};
use crate::dataset::{Format, Kind, Problem, ReadOptions, Sample};

type Members = BTreeMap<String, BTreeSet<usize>>;

pub fn assign(
    tree: &Tree,
    format: Format,
    settings: Option<&YoloSettings>,
    found: Vec<Found>,
    options: &ReadOptions,
    problems: &mut Vec<Problem>,
) -> (Vec<Sample>, BTreeMap<String, Vec<usize>>) {
    let mut members = Members::new();
    let mut lists = lists_in(tree, format);
    if let Some(settings) = settings.filter(|settings| settings.sources.iter().any(|source| source.found.is_some())) {
        lists = follow(settings, &found, &mut members, problems);
    }
    if !lists.is_empty() {
        let names = Names::of(&found);
        for (split, file) in lists {
            match read_text(&file, options) {
                Ok(text) => members.entry(split).or_default().extend(names.listed(&file, &text, format, problems)),
                Err(error) => problems.push(Kind::BadFile.at(&file, error)),
            }
        }
    }
    // Only now are the pictures that cannot be used left out.
    let (mut samples, mut new_index, mut own_splits) = (Vec::new(), Vec::new(), Vec::new());
    for Found { place, sample, .. } in found {
        new_index.push(sample.is_some().then_some(samples.len()));
        own_splits.extend(sample.is_some().then_some(place.split));
        samples.extend(sample);
    }
    members.values_mut().for_each(|members| *members = members.iter().filter_map(|&index| new_index[index]).collect());
    members.retain(|_, members| !members.is_empty());
    // One file is one split, whatever it is called, unless it says otherwise itself.
    if tree.is_one_file && own_splits.iter().all(|split| *split == own_splits[0]) {
        own_splits.fill(None);
    }
    place_the_rest(&mut members, &own_splits, &samples, problems);
    (samples, members.into_iter().map(|(name, members)| (name, members.into_iter().collect())).collect())
}

fn place_the_rest(members: &mut Members, own_splits: &[Option<&str>], samples: &[Sample], problems: &mut Vec<Problem>) {
    let listed: BTreeSet<_> = members.keys().cloned().collect();
    let is_wider = |name: &str| ["trainval", "default", "all"].contains(&name);
    let mut is_placed = vec![false; samples.len()];
    members
        .iter()
        .filter(|(name, _)| !is_wider(name))
        .flat_map(|(_, set)| set)
        .for_each(|&index| is_placed[index] = true);
    for (index, split) in own_splits.iter().enumerate() {
        if let Some(split) = split.filter(|split| !is_placed[index] && !listed.contains(*split)) {
            members.entry(split.to_owned()).or_default().insert(index);
            is_placed[index] = true;
        }
    }
    let rest: BTreeSet<_> = (0..samples.len()).filter(|&index| !is_placed[index]).collect();
    if members.contains_key(TRAIN) {
        problems.extend(
            rest.iter().map(|&index| Kind::InNoSplit.at(&samples[index].picture, "it is labelled, but in no split")),
        );
    } else if !rest.is_empty() {
        members.insert(TRAIN.to_owned(), rest);
    }
    for (first, second) in [(TRAIN, VAL), (TRAIN, TEST), (VAL, TEST)] {
        let both = members.get(first).zip(members.get(second)).into_iter().flat_map(|(a, b)| a.intersection(b));
        let message = format!("it is in both {first} and {second}, which flatters the score");
        problems.extend(both.map(|&index| Kind::Leak.at(&samples[index].picture, &message)));
    }
}

/// VOC's `ImageSets/Main`, and Darknet's `train.txt` and the like.
fn lists_in(tree: &Tree, format: Format) -> Vec<(String, PathBuf)> {
    let is_list = |file: &&PathBuf| {
        let folder = file.parent().unwrap_or(file);
        let is_main = || layout::stem(folder) == "main" || layout::stem(folder) == "imagesets";
        let is_darknets = || folder == tree.root && layout::split_of_folder(&layout::stem(file)).is_some();
        has_extension(file, &["txt"]) && format.has_a_file_per_picture() && (is_main() || is_darknets())
    };
    tree.files.iter().filter(is_list).map(|file| (layout::split_key(&layout::stem(file)), file.clone())).collect()
}

/// Adds the pictures in the folders that the settings name, and gives the lists that they name.
fn follow(
    settings: &YoloSettings,
    found: &[Found],
    members: &mut Members,
    problems: &mut Vec<Problem>,
) -> Vec<(String, PathBuf)> {
    let mut by_folder = HashMap::<_, Vec<_>>::new();
    found
        .iter()
        .enumerate()
        .for_each(|(index, found)| by_folder.entry(folder_of(&found.picture)).or_default().push(index));
    let by_folder: Vec<_> =
        by_folder.into_iter().filter_map(|(folder, held)| Some((folder.canonicalize().ok()?, held))).collect();
    let mut lists = Vec::new();
    for source in &settings.sources {
        match &source.found {
            Some(list) if list.is_file() => lists.push((source.split.to_owned(), list.clone())),
            Some(named) => {
                let inside = by_folder.iter().filter(|(folder, _)| folder.starts_with(named));
                members.entry(source.split.to_owned()).or_default().extend(inside.flat_map(|(_, held)| held));
            }
            None => {
                let message = format!("its {} pictures, `{}`, are not there", source.split, source.written);
                problems.push(Kind::LeftOut.at(&settings.file, message));
            }
        }
    }
    lists
}

/// Pictures by each ending of their names, with and without their split.
struct Names(HashMap<Place, Vec<usize>>);

impl Names {
    fn of(found: &[Found]) -> Self {
        let mut names = HashMap::<_, Vec<_>>::new();
        for (index, Found { place, label_file, .. }) in found.iter().enumerate() {
            for (name, split) in place.endings().flat_map(|name| [(name, place.split), (name, None)]) {
                let same = names.entry(Place { split, name: name.to_lowercase() }).or_default();
                // An unlabelled twin, such as a mask, does not make a name ambiguous.
                if same.is_empty() || (label_file.is_some() && same.last() != Some(&index)) {
                    same.push(index);
                }
            }
        }
        Self(names)
    }

    fn get(&self, line: &str) -> Option<&[usize]> {
        let place = Place::of_text(line.trim_matches('"'));
        let at = |split, name: &str| self.0.get(&Place { split, name: name.to_lowercase() });
        place.endings().find_map(|name| at(place.split, name).or_else(|| at(None, name))).map(Vec::as_slice)
    }

    fn listed(&self, file: &Path, text: &str, format: Format, problems: &mut Vec<Problem>) -> Vec<usize> {
        let lines = layout::lines(text);
        // VOC also has a list for each class, whose lines end in a flag.
        let is_flagged =
            |line: &str| [" -1", " 0", " 1"].iter().any(|flag| line.ends_with(flag)) && self.get(line).is_none();
        if format == Format::Voc && lines.clone().all(|(_, line)| is_flagged(line)) {
            return Vec::new();
        }
        let find = |(number, line): (usize, &str)| {
            let fault = match self.get(line) {
                Some([only]) => return Some(*only),
                Some(_) => "could be any of several pictures",
                None => "has no label file or picture",
            };
            problems.push(Kind::BadFile.at(file, format!("line {number}: `{line}` {fault}")));
            None
        };
        lines.filter_map(find).collect()
    }
}
