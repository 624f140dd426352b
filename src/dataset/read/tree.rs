//! The files that a data set's name stands for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::YoloSettings;
use crate::dataset::layout::{self, has_extension};
use crate::dataset::{Format, Kind, Problem, ReadOptions};

const MAX_FILES: usize = 5_000_000;
/// An archiver's leavings, and VOC's masks, which are named as the pictures are.
const SKIPPED_FOLDERS: [&str; 3] = ["__MACOSX", "SegmentationClass", "SegmentationObject"];

pub struct Tree {
    /// As the user gave it.
    pub named: PathBuf,
    pub root: PathBuf,
    /// In order of their paths.
    pub files: Vec<PathBuf>,
    /// One label file was named, so the others near it are not part of the set.
    pub is_one_file: bool,
    /// What the user's choice of file or option implies.
    pub format: Option<Format>,
}

impl Tree {
    pub fn open(
        named: &Path,
        options: &ReadOptions,
        problems: &mut Vec<Problem>,
    ) -> Result<(Self, Option<YoloSettings>)> {
        let is_folder = named.metadata().with_context(|| format!("cannot read {}", named.display()))?.is_dir();
        ensure!(!has_extension(named, &["zip"]) || is_folder, "{} is an archive; unpack it first", named.display());
        let folder = if is_folder { named } else { folder_of(named) };
        let is_yolo_file = !is_folder && has_extension(named, &["yaml", "yml", "data", "names", "labels", "txt"]);
        let format = if is_yolo_file { Some(Format::Yolo) } else { options.format };
        let is_one_file = !is_folder && !is_yolo_file;
        let mut tree =
            Self { named: named.to_owned(), root: folder.to_owned(), files: Vec::new(), is_one_file, format };
        if is_one_file {
            tree.files.push(named.to_owned());
            return Ok((tree, None));
        }
        let mut settings = None;
        if !is_folder && has_extension(named, &["yaml", "yml"]) {
            let read = YoloSettings::read(named, options).and_then(|read| read.context("it has no `names`"));
            let read = read.with_context(|| named.display().to_string())?;
            tree.root = read.root();
            settings = Some(read);
        }
        tree.files = walk(&tree.root, |_| true, problems)?;
        Ok((tree, settings))
    }
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// The files under a folder, less hidden ones such as macOS's `._` twins. `enter` picks among its own subfolders.
pub fn walk(folder: &Path, enter: impl Fn(&str) -> bool, problems: &mut Vec<Problem>) -> Result<Vec<PathBuf>> {
    std::fs::read_dir(folder).with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_shunned = entry.file_type().is_dir() && entry.depth() == 1 && !enter(&name);
        entry.depth() == 0 || !(name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name) || is_shunned)
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).into_iter().filter_entry(wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let cause = error.io_error().map_or("it links to a folder that holds it".into(), ToString::to_string);
                problems.push(Kind::LeftOut.at(error.path().unwrap_or(folder), format!("it is left out: {cause}")));
            }
        }
        ensure!(files.len() <= MAX_FILES, "{} holds more than {MAX_FILES} files", folder.display());
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    Ok(files)
}

pub fn pictures_under(
    folder: &Path,
    enter: impl Fn(&str) -> bool,
    problems: &mut Vec<Problem>,
) -> Result<Vec<PathBuf>> {
    Ok(walk(folder, enter, problems)?.into_iter().filter(|file| layout::is_picture(file)).collect())
}
