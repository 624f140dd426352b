//! Finds the picture that a label file means.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::tree::{Tree, folder_of, pictures_under};
use crate::dataset::Problem;
use crate::dataset::layout::{self, Place};

pub struct Pictures {
    pub all: Vec<(PathBuf, Place)>,
    /// Where they were sought.
    pub folder: PathBuf,
    /// The folder is the set's own, so that each picture in it should have labels.
    pub is_own: bool,
    /// In lower case, as Windows does not tell cases apart.
    by_place: HashMap<Place, Vec<usize>>,
    by_stem: HashMap<String, Vec<usize>>,
}

impl Pictures {
    /// Those in `given`, or else in the set's folder, or else in folders such as `images` beside that.
    pub fn index(tree: &Tree, given: Option<&Path>, problems: &mut Vec<Problem>) -> Result<Self> {
        let mut folder = given.unwrap_or(&tree.root).to_owned();
        let mut paths = match given {
            Some(given) => pictures_under(given, |_| true, problems)?,
            None if tree.is_one_file => pictures_under(&tree.root, layout::is_structural, &mut Vec::new())?,
            None => tree.files.iter().filter(|file| layout::is_picture(file)).cloned().collect(),
        };
        let is_own = !tree.is_one_file && !paths.is_empty();
        if given.is_none() && paths.is_empty() {
            let real = tree.root.canonicalize()?;
            let twin =
                real.iter().map(|part| if part == "labels" { "images".as_ref() } else { part }).collect::<PathBuf>();
            let parent = real.parent().unwrap_or(&real).to_owned();
            // A `data` folder out there may hold anything.
            let holds_pictures = |name: &str| layout::is_structural(name) && !name.eq_ignore_ascii_case("data");
            let found = [twin, parent].into_iter().find_map(|near| {
                let paths = pictures_under(&near, holds_pictures, &mut Vec::new()).ok()?;
                (!paths.is_empty()).then_some((near, paths))
            });
            (folder, paths) = found.unwrap_or((folder, paths));
        }
        let all: Vec<_> = paths.iter().map(|path| (path.clone(), Place::of_file(path, &folder))).collect();
        let (mut by_place, mut by_stem) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, (_, place)) in all.iter().enumerate() {
            by_place.entry(Place { split: place.split, name: place.name.to_lowercase() }).or_default().push(index);
            by_stem.entry(place.stem().to_lowercase()).or_default().push(index);
        }
        Ok(Self { all, folder, is_own, by_place, by_stem })
    }

    pub fn has_stem(&self, stem: &str) -> bool {
        self.by_stem.contains_key(&stem.to_lowercase())
    }

    /// The picture at this place, or at an ending of it, or the only one of its name. `written` is the name in the
    /// label file, which settles a choice of extensions.
    pub fn find(&self, place: &Place, written: Option<&str>) -> Result<Option<usize>> {
        let at = |split, name: &str| self.by_place.get(&Place { split, name: name.to_lowercase() });
        let placed = place.endings().find_map(|name| at(place.split, name).or_else(|| at(None, name)));
        let Some(candidates) = placed.or_else(|| self.by_stem.get(&place.stem().to_lowercase())) else {
            return Ok(None);
        };
        // Another split's picture of the same name is another picture.
        let is_open = |index: &usize| place.split.zip(self.all[*index].1.split).is_none_or(|(own, other)| own == other);
        let mut candidates: Vec<_> = candidates.iter().copied().filter(is_open).collect();
        let file = written.and_then(|written| layout::parts(written).pop()).unwrap_or_default();
        let fit = |index: &usize| {
            let (path, other) = &self.all[*index];
            (path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(file)), other.stem() == place.stem())
        };
        let best = candidates.iter().map(fit).max();
        candidates.retain(|index| Some(fit(index)) == best);
        if let [first, second, ..] = candidates[..] {
            bail!("its picture could be {} or {}", self.all[first].0.display(), self.all[second].0.display());
        }
        Ok(candidates.pop())
    }
}

/// The path as it is written, from the label file's folder.
pub fn as_written(label_file: &Path, written: &str) -> PathBuf {
    folder_of(label_file).join(written.trim().replace('\\', "/"))
}
