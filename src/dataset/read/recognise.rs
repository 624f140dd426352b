//! Which of a tree's files are labels, and in which format, by their contents.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;

use super::classes::{self, is_class_list};
use super::{Pictures, Tree, YoloSettings, read_text};
use crate::dataset::formats::{self, Page, Parsed, yolo};
use crate::dataset::layout::{self, Place, has_extension};
use crate::dataset::{Format, Kind, Problem, ReadOptions};

/// The format, and its files. YOLO's settings are found here, if the user did not name them.
pub fn label_files(
    tree: &Tree,
    settings: &mut Option<YoloSettings>,
    pictures: &Pictures,
    options: &ReadOptions,
    problems: &mut Vec<Problem>,
) -> Result<(Format, Vec<Parsed>)> {
    let is_wanted = |format| tree.format.is_none_or(|wanted| wanted == format);
    let (mut by_format, mut broken) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let is_marked_up = |file: &&PathBuf| tree.is_one_file || has_extension(file, &["xml", "json"]);
    let marked_up = tree.files.par_iter().filter(|file| tree.format != Some(Format::Yolo) && is_marked_up(file));
    for (file, read) in marked_up.map(|file| (file, parse(file, options))).collect::<Vec<_>>() {
        match read {
            Ok(Some(parsed)) if is_wanted(parsed.format) => by_format.entry(parsed.format).or_default().push(parsed),
            Ok(_) => {}
            Err(error) => broken.push(Kind::BadFile.at(file, error)),
        }
    }
    let texts: Vec<_> = tree.files.iter().filter(|file| is_wanted(Format::Yolo) && may_be_yolo(file, tree)).collect();
    let has_rows = |file: &Path| read_text(file, options).is_ok_and(|text| yolo::has_rows(&text));
    let has_picture = |file: &Path| pictures.has_stem(Place::of_file(file, &tree.root).stem());
    // With nothing else to go by, empty or faulty rows count too.
    if texts.iter().any(|file| has_rows(file) || (by_format.is_empty() && broken.is_empty() && has_picture(file))) {
        by_format.insert(Format::Yolo, Vec::new());
    }
    if by_format.len() > 1 {
        let formats = by_format.keys().map(Format::to_string).collect::<Vec<_>>().join(", ");
        bail!(
            "{} holds labels in several formats ({formats}); name one's folder or file, or use --label-format",
            tree.named.display()
        );
    }
    let Some((format, mut parsed)) = by_format.pop_first().or_else(|| guess(&broken, tree)) else {
        let wanted = tree.format.map_or("VOC, COCO, YOLO, LabelMe or CVAT".into(), |format| format.to_string());
        bail!("{} holds no {wanted} labels", tree.named.display());
    };
    if format == Format::Yolo {
        let key = yolo_key(tree, settings, options, problems);
        let is_filed =
            |file: &Path| file.strip_prefix(&tree.root).is_ok_and(|path| path.iter().any(|part| part == "labels"));
        let read = |file: &&PathBuf| match read_text(file, options) {
            Ok(text) => {
                (is_filed(file) || has_picture(file) || yolo::has_rows(&text)).then(|| yolo::parse(file, &text, &key))
            }
            Err(error) => {
                (is_filed(file) || has_picture(file)).then(|| unreadable(Kind::BadFile.at(file, error), format))
            }
        };
        parsed = texts.par_iter().filter_map(read).collect();
        if let Some(first) = parsed.first_mut() {
            first.classes = key.names.into_iter().flatten().map(|name| (name, None)).collect();
        }
    }
    let extension = if matches!(format, Format::Voc | Format::Cvat) { "xml" } else { "json" };
    broken.retain(|problem| format != Format::Yolo && (tree.is_one_file || has_extension(&problem.file, &[extension])));
    parsed.extend(broken.into_iter().map(|problem| unreadable(problem, format)));
    Ok((format, parsed))
}

fn parse(file: &Path, options: &ReadOptions) -> Result<Option<Parsed>> {
    let text = read_text(file, options)?;
    let is_xml =
        text.trim_start().starts_with('<') || (has_extension(file, &["xml"]) && !text.trim_start().starts_with('{'));
    if is_xml { formats::parse_xml(file, &text) } else { formats::parse_json(file, &text) }
}

/// Where every label file is broken, so that each is still named.
fn guess(broken: &[Problem], tree: &Tree) -> Option<(Format, Vec<Parsed>)> {
    let by_name = if has_extension(&broken.first()?.file, &["xml"]) { Format::Voc } else { Format::Coco };
    Some((tree.format.unwrap_or(by_name), Vec::new()))
}

/// It still claims its picture, which is then not reported as unlabelled as well.
fn unreadable(problem: Problem, format: Format) -> Parsed {
    let mut parsed = Parsed::new(&problem.file, format);
    parsed.pages.extend(format.has_a_file_per_picture().then(|| Page { broken: true, ..Page::default() }));
    parsed.problems.push(problem);
    parsed
}

fn may_be_yolo(file: &Path, tree: &Tree) -> bool {
    let inside = file.strip_prefix(&tree.root).unwrap_or(file);
    let is_split_list = || {
        inside.iter().any(|part| part.eq_ignore_ascii_case("ImageSets"))
            || (inside.iter().count() == 1 && layout::split_of_folder(&layout::stem(file)).is_some())
    };
    has_extension(file, &["txt"]) && !is_class_list(file) && !is_split_list()
}

/// A wrong order would swap potatoes and stones, so all of a set's class lists must agree.
fn yolo_key(
    tree: &Tree,
    settings: &mut Option<YoloSettings>,
    options: &ReadOptions,
    problems: &mut Vec<Problem>,
) -> yolo::Key {
    let mut lists = classes::read_lists(tree, options, problems);
    let mut all: Vec<_> = settings.take().into_iter().collect();
    if all.is_empty() {
        for file in tree.files.iter().filter(|file| has_extension(file, &["yaml", "yml"])) {
            match YoloSettings::read(file, options) {
                Ok(read) => all.extend(read),
                Err(error) => problems.push(Kind::BadFile.at(file, error)),
            }
        }
    }
    lists.extend(all.iter().map(|settings| (settings.file.clone(), settings.names.clone())));
    *settings =
        all.into_iter().min_by_key(|settings| (settings.file.iter().count(), layout::stem(&settings.file) != "data"));
    let longest = lists.iter().filter(|(_, names)| !names.is_empty()).max_by_key(|(_, names)| names.len());
    if let Some((first, fullest)) = longest {
        let keys = |names: &[String]| names.iter().map(|name| crate::dataset::class_key(name)).collect::<Vec<_>>();
        for (file, names) in lists.iter().filter(|(_, names)| !keys(fullest).starts_with(&keys(names))) {
            let (own, other) = (names.join(", "), fullest.join(", "));
            let message = format!("its classes ({own}) differ from those of {} ({other})", first.display());
            problems.push(Kind::UnknownClass.at(file, message));
        }
    }
    let given = Some(&options.known_classes).filter(|names| !names.is_empty());
    let names = longest.map(|(_, names)| names).or(given).cloned();
    if names.is_none() && !problems.iter().any(|problem| problem.kind.is_error()) {
        let message = "it has no data.yaml, obj.names or classes.txt; name the classes in order with --known-classes";
        problems.push(Kind::UnknownClass.at(&tree.named, message));
    }
    yolo::Key { names, has_keypoints: settings.as_ref().is_some_and(|settings| settings.has_keypoints) }
}
