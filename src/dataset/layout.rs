//! What the names of a set's folders and files mean.

use std::path::Path;

pub const TRAIN: &str = "train";
pub const VAL: &str = "val";
pub const TEST: &str = "test";
/// Where pictures that were in none of the three are written.
pub const SPARE: &str = "spare";

/// Some that cannot be read are here too, so that they are reported and not overlooked.
const PICTURE_EXTENSIONS: [&str; 9] = ["jpg", "jpeg", "jfif", "png", "bmp", "webp", "tif", "tiff", "heic"];
/// Folders that tell what kind of file they hold, and nothing about a picture.
const KIND_FOLDERS: [&str; 12] = [
    "images",
    "jpegimages",
    "img",
    "imgs",
    "pictures",
    "frames",
    "data",
    "default",
    "obj",
    "labels",
    "annotations",
    "labelme",
];

/// Where a file stands in a set. A picture and its label file have the same place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub split: Option<&'static str>,
    /// The remaining folders and the file's stem, joined by `/`.
    pub name: String,
}

impl Place {
    /// Of a file, whatever its extension.
    pub fn of_file(path: &Path, root: &Path) -> Self {
        Self::of_text(&path.strip_prefix(root).unwrap_or(path).with_extension("jpg").to_string_lossy())
    }

    /// Of a picture as a label file or list names it: on either system, with or without its extension.
    pub fn of_text(path: &str) -> Self {
        let mut folders = parts(path);
        let file = folders.pop().unwrap_or_default();
        let split = folders.iter().rev().find_map(|folder| split_of_folder(folder));
        folders.retain(|folder| !is_structural(folder));
        folders.push(file.rsplit_once('.').filter(|_| is_picture(Path::new(file))).map_or(file, |(stem, _)| stem));
        Self { split, name: folders.join("/") }
    }

    pub fn stem(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// The name, then the name with ever fewer folders: paths are often from another machine.
    pub fn endings(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.name.as_str()), |name| Some(name.split_once('/')?.1))
    }
}

/// The named parts of a path of either system.
pub fn parts(path: &str) -> Vec<&str> {
    path.trim().split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part)).collect()
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

pub fn is_picture(path: &Path) -> bool {
    has_extension(path, &PICTURE_EXTENSIONS)
}

/// In lower case.
pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Whether a folder only sorts files by kind or by split.
pub fn is_structural(folder: &str) -> bool {
    KIND_FOLDERS.iter().any(|known| folder.eq_ignore_ascii_case(known)) || split_of_folder(folder).is_some()
}

/// Knows `valid`, COCO's `val2017` and CVAT's `obj_Validation_data`.
pub fn split_of_folder(folder: &str) -> Option<&'static str> {
    let folder = folder.to_lowercase();
    let word = folder.strip_prefix("obj_").and_then(|rest| rest.strip_suffix("_data")).unwrap_or(&folder);
    let undated = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
    match if word.len() - undated.len() == 4 { undated } else { word } {
        "train" | "training" => Some(TRAIN),
        "val" | "valid" | "validation" => Some(VAL),
        "test" | "testing" => Some(TEST),
        "spare" => Some(SPARE),
        _ => None,
    }
}

/// The split that a file's name mentions, as `instances_val2017.json` does.
pub fn split_in_name(path: &Path) -> Option<&'static str> {
    stem(path).rsplit(|letter: char| !letter.is_alphabetic()).find_map(split_of_folder)
}

pub fn split_key(name: &str) -> String {
    split_of_folder(name.trim()).map_or_else(|| name.trim().to_lowercase(), str::to_owned)
}

/// Trimmed, and numbered from 1, less the empty ones.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty())
}
