//! From a folder or label file to a [`Dataset`]: find the files, parse them, match them with pictures, then check.

mod boxes;
mod classes;
mod pictures;
mod recognise;
mod samples;
mod splits;
mod tree;
mod yolo_settings;

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Dataset, Kind, ReadOptions, Sample, problem};
use crate::files;
use classes::Classes;
use pictures::Pictures;
use tree::Tree;
use yolo_settings::YoloSettings;

const MAX_LABEL_MIB: u64 = 1024;

pub fn dataset(root: &Path, options: &ReadOptions) -> Result<Dataset> {
    let mut problems = Vec::new();
    let (tree, mut settings) = Tree::open(root, options, &mut problems)?;
    let pictures = Pictures::index(&tree, options.images.as_deref(), &mut problems)?;
    let (format, mut parsed) = recognise::label_files(&tree, &mut settings, &pictures, options, &mut problems)?;
    parsed.iter_mut().for_each(|file| problems.append(&mut file.problems));
    let classes = Classes::of(&tree, &parsed, options, &mut problems);
    let (found, unpacked) = samples::resolve(&tree, parsed, &pictures, &classes, options, &mut problems);
    let (mut samples, splits) = splits::assign(&tree, format, settings.as_ref(), found, options, &mut problems);
    drop_shared_folders(&mut samples);
    let has_errors = problems.iter().any(|problem| problem.kind.is_error());
    ensure!(has_errors || !samples.is_empty(), "{} lists no pictures", root.display());
    problems
        .extend(classes.unused(&samples).filter(|_| !has_errors).map(|message| Kind::UnusedClass.at(root, message)));
    problems.sort_by(|a, b| (a.kind, &a.file).cmp(&(b.kind, &b.file)));
    Ok(Dataset {
        root: root.to_owned(),
        format,
        classes: classes.names,
        category_ids: classes.category_ids,
        samples,
        cautions: problem::cautions(&problems),
        problems,
        splits,
        _unpacked: unpacked,
    })
}

/// A folder that holds every picture, such as `VOC2007`, tells none of them apart.
fn drop_shared_folders(samples: &mut [Sample]) {
    let first = samples.first().map_or("", |sample| &sample.name);
    let is_shared = |end: &usize| samples.iter().all(|sample| sample.name.starts_with(&first[..*end]));
    let shared = first.rmatch_indices('/').map(|(at, _)| at + 1).find(is_shared).unwrap_or(0);
    samples.iter_mut().for_each(|sample| sample.name.replace_range(..shared, ""));
}

/// Errors do not name the file, as a problem does that. A byte-order mark decides the encoding, then an XML
/// declaration, then being valid UTF-8, and only then the user's option: one set often mixes them.
fn read_text(path: &Path, options: &ReadOptions) -> Result<String> {
    let bytes = files::read_bytes(path, MAX_LABEL_MIB).map_err(without_file)?;
    let marked = encoding_rs::Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
    let (encoding, bytes) = match marked.or_else(|| declared_encoding(&bytes)) {
        Some(encoding) => (encoding, bytes),
        None => match String::from_utf8(bytes) {
            Ok(text) => return Ok(text),
            Err(error) => (options.encoding.unwrap_or(encoding_rs::UTF_8), error.into_bytes()),
        },
    };
    let (text, _, malformed) = encoding.decode(&bytes);
    ensure!(!malformed, "it is not {} text; name its encoding with --encoding, such as shift_jis", encoding.name());
    Ok(text.into_owned())
}

/// Other than Unicode, which files declare whatever they are saved as.
fn declared_encoding(bytes: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let label = str::from_utf8(declaration).ok()?.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    encoding_rs::Encoding::for_label(label.as_bytes()).filter(|known| known.output_encoding() != encoding_rs::UTF_8)
}

fn without_file(error: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!("{}", error.root_cause())
}
