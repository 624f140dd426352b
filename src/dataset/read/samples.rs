//! Joins each page of labels with its picture.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use tempfile::TempDir;

use super::boxes::{Canvas, reach};
use super::pictures::as_written;
use super::{Classes, Pictures, Tree, read_text, without_file};
use crate::dataset::formats::{Page, Parsed, labelme};
use crate::dataset::layout::{self, Place};
use crate::dataset::{CocoRecord, Format, Kind, Problem, ReadOptions, Sample};
use crate::files;

/// A picture that a split's list may name.
pub struct Found {
    /// Of its label file where it has its own, and else of the picture.
    pub place: Place,
    pub picture: PathBuf,
    pub label_file: Option<Arc<Path>>,
    /// None where it is unlabelled, or its labels cannot be used.
    pub sample: Option<Sample>,
}

struct Resolver<'a> {
    tree: &'a Tree,
    pictures: &'a Pictures,
    classes: &'a Classes,
    options: &'a ReadOptions,
    unpacked: OnceLock<std::io::Result<TempDir>>,
}

/// Also gives the folder of the pictures that had to be taken out of label files.
pub fn resolve(
    tree: &Tree,
    parsed: Vec<Parsed>,
    pictures: &Pictures,
    classes: &Classes,
    options: &ReadOptions,
    problems: &mut Vec<Problem>,
) -> (Vec<Found>, Option<TempDir>) {
    let resolver = Resolver { tree, pictures, classes, options, unpacked: OnceLock::new() };
    let pages = |Parsed { file, format, pages, .. }| pages.into_iter().map(move |page| (file.clone(), format, page));
    let pages: Vec<_> = parsed.into_iter().flat_map(pages).collect();
    let read = |(file, format, page)| {
        let mut problems = Vec::new();
        (resolver.page(&file, format, page, &mut problems), problems)
    };
    let (found, reported): (Vec<_>, Vec<_>) = pages.into_par_iter().map(read).unzip();
    let mut found: Vec<_> = found.into_iter().flatten().collect();
    problems.extend(reported.into_iter().flatten());
    let missing = problems.iter().filter(|problem| problem.kind == Kind::MissingPicture).count();
    if missing > 1 && missing == found.len() && pictures.all.is_empty() {
        problems.retain(|problem| problem.kind != Kind::MissingPicture);
        let message = format!(
            "none of its {missing} pictures is in {}; name their folder with --images",
            pictures.folder.display()
        );
        problems.push(Kind::MissingPicture.at(&tree.named, message));
    }
    let unlabelled = resolver.unlabelled(&found, problems);
    found.extend(unlabelled);
    (found, resolver.unpacked.into_inner().and_then(Result::ok))
}

impl Resolver<'_> {
    fn page(&self, file: &Arc<Path>, format: Format, page: Page, problems: &mut Vec<Problem>) -> Option<Found> {
        let (own_file, written) = (format.has_a_file_per_picture(), page.picture.as_deref());
        let subject = written.filter(|_| !own_file).map_or(String::new(), |written| format!("{written}, "));
        let mut report = |kind: Kind, message: String| problems.push(kind.at(file, format!("{subject}{message}")));
        let mut place = self.place(file, own_file, &page);
        let located = self.locate(file, &place, &page).map_err(|error| report(Kind::BadPicture, format!("{error:#}")));
        let is_absent = matches!(located, Ok(None));
        let stated = page.size.filter(|size| size.area() > 0);
        if is_absent && page.implied && !self.options.labels_only {
            return None;
        }
        let needs_picture = !self.options.labels_only || format == Format::Yolo;
        if is_absent && needs_picture && !page.broken {
            report(Kind::MissingPicture, format!("its picture is not in {}", self.pictures.folder.display()));
        }
        let (path, picture_place) = located.ok().flatten().unzip();
        let mut name = place.name.clone();
        if let Some(Some(picture_place)) = picture_place {
            place.split = place.split.or(picture_place.split);
            name.clone_from(&picture_place.name);
        }
        let opened = path
            .as_deref()
            .filter(|_| needs_picture || stated.is_none())
            .map(|path| (path, files::picture_header(path)));
        let (header, damage) = match opened {
            Some((path, Err(error))) => (None, Some(Kind::BadPicture.at(path, without_file(error)))),
            other => (other.and_then(|(_, header)| header.ok()), None),
        };
        let canvas = match &header {
            Some(header) => Some(Canvas::of(header, page.size, &mut report)),
            None if format == Format::Yolo => None,
            None => Some(Canvas::without_picture(stated.unwrap_or_else(|| reach(&page.objects)), !needs_picture)),
        };
        let picture = path.unwrap_or_else(|| {
            as_written(file, written.filter(|_| !own_file).unwrap_or(&format!("{}.jpg", place.stem())))
        });
        let sample = canvas.filter(|_| !page.broken).map(|canvas| Sample {
            name,
            picture: picture.clone(),
            size: canvas.upright,
            labels: canvas.labels(&page.objects, self.classes, &mut report),
            coco: page.coco_id.clone().map(|id| CocoRecord { id, truths: canvas.truths(&page.objects, self.classes) }),
            fingerprint: header.map(|header| header.fingerprint),
        });
        problems.extend(damage);
        Some(Found { place, picture, label_file: Some(file.clone()), sample })
    }

    fn place(&self, file: &Path, own_file: bool, page: &Page) -> Place {
        let of_file = Place::of_file(file, &self.tree.root);
        if own_file {
            return of_file;
        }
        let written = Place::of_text(page.picture.as_deref().unwrap_or_default());
        let folder = of_file.name.strip_suffix(of_file.stem()).unwrap_or_default();
        let split = page.split.or(of_file.split).or(layout::split_in_name(file)).or(written.split);
        Place { split, name: format!("{folder}{}", written.name) }
    }

    /// Labellers leave a stale name behind when files are renamed, so a label file's own name comes first.
    fn locate(&self, file: &Path, place: &Place, page: &Page) -> Result<Option<(PathBuf, Option<&Place>)>> {
        let written = page.picture.as_deref();
        let indexed = |place: &Place| {
            let found = self.pictures.find(place, written)?.map(|index| &self.pictures.all[index]);
            anyhow::Ok(found.map(|(path, place)| (path.clone(), Some(place))))
        };
        if let Some(found) = indexed(place)? {
            return Ok(Some(found));
        }
        if let Some(written) = written {
            if let Some(found) = indexed(&Place { split: place.split, ..Place::of_text(written) })? {
                return Ok(Some(found));
            }
            let path = as_written(file, written);
            if path.is_file() {
                return Ok(Some((path, None)));
            }
        }
        page.embedded.then(|| Ok((self.unpack(file)?, None))).transpose()
    }

    fn unpack(&self, file: &Path) -> Result<PathBuf> {
        let bytes = labelme::embedded_picture(&read_text(file, self.options)?)?;
        let folder =
            self.unpacked.get_or_init(TempDir::new).as_ref().map_err(|error| anyhow!("cannot unpack it: {error}"))?;
        let extension =
            image::guess_format(&bytes).map_err(|_| anyhow!("its imageData is not a picture"))?.extensions_str()[0];
        let path = folder.path().join(file.strip_prefix(&self.tree.root).unwrap_or(file)).with_extension(extension);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(&path, bytes)?;
        Ok(path)
    }

    /// Reports the pictures that have two sets of labels or none, and gives the latter.
    fn unlabelled(&self, found: &[Found], problems: &mut Vec<Problem>) -> Vec<Found> {
        let mut claimed = HashMap::with_capacity(found.len());
        for (found, file) in found.iter().filter_map(|found| Some((found, found.label_file.as_deref()?))) {
            let is_opened = found.sample.as_ref().is_some_and(|sample| sample.fingerprint.is_some());
            if let Some(other) =
                claimed.insert(found.picture.as_os_str(), file).filter(|other| is_opened || *other != file)
            {
                let message = format!("{} is labelled in {} too", found.picture.display(), other.display());
                problems.push(Kind::LabelledTwice.at(file, message));
            }
        }
        let folders: HashSet<_> = found.iter().filter_map(|found| found.picture.parent()).collect();
        let is_ours =
            |path: &Path| self.pictures.is_own || path.parent().is_some_and(|folder| folders.contains(folder));
        let rest =
            self.pictures.all.par_iter().filter(|(path, _)| !claimed.contains_key(path.as_os_str()) && is_ours(path));
        let read = |(path, place): &(PathBuf, Place)| {
            let (sample, problem) = match self.options.unlabelled_as_empty.then(|| files::picture_header(path)) {
                Some(Ok(header)) => {
                    let (name, fingerprint) = (place.name.clone(), Some(header.fingerprint));
                    (Some(Sample { name, fingerprint, ..Sample::new(path.clone(), header.size, Vec::new()) }), None)
                }
                Some(Err(error)) => (None, Some(Kind::BadPicture.at(path, without_file(error)))),
                None => (
                    None,
                    Some(Kind::Unlabelled.at(path, "it has no labels, so it is not used; see --unlabelled-as-empty")),
                ),
            };
            (Found { place: place.clone(), picture: path.clone(), label_file: None, sample }, problem)
        };
        let (unlabelled, reported): (Vec<_>, Vec<_>) = rest.map(read).unzip();
        problems.extend(reported.into_iter().flatten());
        unlabelled
    }
}
