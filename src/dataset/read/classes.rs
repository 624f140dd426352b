//! A set's classes and their order, and the names that look like slips.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::{Tree, read_text};
use crate::dataset::formats::{Parsed, labelme};
use crate::dataset::layout::{self, has_extension};
use crate::dataset::{Format, Kind, Problem, ReadOptions, Sample, class_key};
use crate::domain::Class;

const MAX_CLASSES: usize = 5000;
/// A name is suspect beside a like one that has this many times its boxes.
const RARER_BY: usize = 3;

pub struct Classes {
    pub names: Vec<String>,
    pub category_ids: BTreeMap<i64, usize>,
    /// For each name as it is written. One that is refused has none.
    ids: HashMap<String, usize>,
}

#[derive(Default)]
struct Usage<'a> {
    boxes: usize,
    files: Vec<&'a Path>,
}

impl Classes {
    pub fn of(tree: &Tree, parsed: &[Parsed], options: &ReadOptions, problems: &mut Vec<Problem>) -> Self {
        let aliases: HashMap<_, _> =
            options.aliases.iter().map(|(from, to)| (class_key(from), class_key(to))).collect();
        let key = |name: &str| aliases.get(&class_key(name)).cloned().unwrap_or_else(|| class_key(name));
        let written = usage(parsed);
        let mut boxes = BTreeMap::<String, usize>::new();
        written.iter().for_each(|(name, usage)| *boxes.entry(key(name)).or_default() += usage.boxes);
        let is_fixed = !options.known_classes.is_empty();
        let listed = if is_fixed { options.known_classes.clone() } else { listed(tree, parsed, options, problems) };
        let listed: Vec<_> = listed.iter().map(|name| key(name)).collect();
        let usual: Vec<_> = Class::harvest().into_iter().map(|class| class.name).collect();
        let unlisted = usual.iter().filter(|name| boxes.contains_key(*name)).chain(boxes.keys()).filter(|_| !is_fixed);
        let (mut names, mut index) = (Vec::new(), HashMap::new());
        for name in listed.iter().chain(unlisted) {
            index.entry(name).or_insert_with(|| {
                names.push(name.clone());
                names.len() - 1
            });
        }
        if names.len().max(boxes.len()) > MAX_CLASSES {
            problems.push(Kind::UnknownClass.at(&tree.named, format!("it has more than {MAX_CLASSES} classes")));
            return Self { names: Vec::new(), category_ids: BTreeMap::new(), ids: HashMap::new() };
        }
        for (name, usage) in &written {
            let own = key(name);
            let is_likelier = |other: &&String| {
                let is_common = boxes.get(*other).is_some_and(|&count| count >= RARER_BY * boxes[&own]);
                (is_common || is_fixed || usual.contains(other)) && !usual.contains(&own) && is_slip_of(&own, other)
            };
            let meant = names.iter().chain(&usual).find(is_likelier);
            let cure =
                meant.map_or(String::new(), |meant| format!("; if it means {meant}, use --alias '{own}={meant}'"));
            let (kind, fault) = match meant {
                _ if !index.contains_key(&own) => (Kind::UnknownClass, "is not among --known-classes"),
                _ if is_fixed => continue,
                _ if !listed.is_empty() && !listed.contains(&own) => (Kind::SuspectClass, "is not in the class list"),
                Some(_) => (Kind::SuspectClass, "looks misspelt"),
                None => continue,
            };
            problems.extend(usage.files.iter().map(|file| kind.at(file, format!("the class `{name}` {fault}{cure}"))));
        }
        let id = |name: &str| index.get(&key(name)).copied();
        let categories =
            parsed.iter().flat_map(|file| &file.classes).filter_map(|(name, category)| category.zip(id(name)));
        // Each file's own ids were used to read it; where files disagree, an id means nothing outside its file.
        let categories: BTreeSet<_> = categories.collect();
        let mut category_ids: BTreeMap<_, _> = categories.iter().copied().collect();
        categories.iter().for_each(|(category, class)| {
            if category_ids.get(category).is_some_and(|other| other != class) {
                category_ids.remove(category);
            }
        });
        let ids = written.keys().filter_map(|name| Some(((*name).to_owned(), id(name)?))).collect();
        Self { names, category_ids, ids }
    }

    pub fn id(&self, written: &str) -> Option<usize> {
        self.ids.get(written).copied()
    }

    /// Says which classes have no boxes, if any.
    pub fn unused(&self, samples: &[Sample]) -> Option<String> {
        let mut is_used = vec![false; self.names.len()];
        samples.iter().flat_map(|sample| &sample.labels).for_each(|label| is_used[label.class_id] = true);
        let unused: Vec<_> =
            self.names.iter().zip(is_used).filter(|(_, used)| !used).map(|(name, _)| &**name).collect();
        (!unused.is_empty()).then(|| format!("these classes have no boxes: {}", unused.join(", ")))
    }
}

fn usage(parsed: &[Parsed]) -> BTreeMap<&str, Usage<'_>> {
    let mut written = BTreeMap::<_, Usage>::new();
    for file in parsed {
        for object in file.pages.iter().flat_map(|page| &page.objects) {
            let usage = written.entry(object.class.as_str()).or_default();
            usage.boxes += 1;
            if !usage.files.last().is_some_and(|last| std::ptr::eq(*last, &*file.file)) {
                usage.files.push(&file.file);
            }
        }
    }
    written
}

/// VOC and LabelMe files list no classes, but often lie beside a list.
fn listed(tree: &Tree, parsed: &[Parsed], options: &ReadOptions, problems: &mut Vec<Problem>) -> Vec<String> {
    if parsed.first().is_some_and(|file| matches!(file.format, Format::Voc | Format::Labelme)) {
        let names = read_lists(tree, options, problems).into_iter().flat_map(|(_, names)| names);
        return names.filter(|name| !labelme::RESERVED.contains(&name.as_str())).collect();
    }
    parsed.iter().flat_map(|file| &file.classes).map(|(name, _)| name.clone()).collect()
}

/// One wrong, missing or swapped letter, or two in a long name. Names that differ in a number are meant to.
fn is_slip_of(name: &str, other: &str) -> bool {
    let letters = |name: &str| name.replace(|letter: char| letter.is_numeric(), "");
    let (length, difference) = (other.chars().count(), name.len().abs_diff(other.len()));
    let allowed = if length >= 6 { 2 } else { usize::from(length >= 4) };
    difference <= 3 * allowed && letters(name) != letters(other) && strsim::osa_distance(name, other) <= allowed
}

pub fn is_class_list(file: &Path) -> bool {
    let known = ["classes", "_classes", "predefined_classes", "class_names", "labels"];
    has_extension(file, &["names", "labels"])
        || (has_extension(file, &["txt"]) && known.contains(&&*layout::stem(file)))
}

/// Each list in the tree, with its names.
pub fn read_lists(tree: &Tree, options: &ReadOptions, problems: &mut Vec<Problem>) -> Vec<(PathBuf, Vec<String>)> {
    let read = |file: &PathBuf| {
        let text = read_text(file, options).map_err(|error| problems.push(Kind::BadFile.at(file, error))).ok()?;
        Some((file.clone(), layout::lines(&text).map(|(_, name)| name.to_owned()).collect()))
    };
    tree.files.iter().filter(|file| is_class_list(file)).filter_map(read).collect()
}
