//! Whole sets, written as tools write them.

mod copying;
mod faults;
mod layouts;
mod splitting;

use std::fs;
use std::path::Path;

use jpeg_encoder::{ColorType, Encoder};
use tempfile::TempDir;

use super::{Dataset, Kind, ReadOptions};
use crate::domain::Picture;

/// Stands for a 64x48 picture, which is a PNG whatever its name, and unlike any other.
const PICTURE: &str = "a picture";

/// Alone in its parent, as pictures are also looked for in the folders beside a set.
struct Folder(TempDir, #[expect(dead_code, reason = "it is removed on drop")] TempDir);

impl Folder {
    fn of(files: &[(&str, &str)]) -> Self {
        let parent = tempfile::tempdir().unwrap();
        let folder = Self(tempfile::tempdir_in(&parent).unwrap(), parent);
        files.iter().for_each(|(name, content)| folder.add(name, content));
        folder
    }

    fn add(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if content.as_ref() != PICTURE.as_bytes() {
            return fs::write(path, content).unwrap();
        }
        let mut picture = Picture::new(64, 48);
        picture.iter_mut().zip(name.bytes()).for_each(|(value, letter)| *value = letter);
        picture.save_with_format(path, image::ImageFormat::Png).unwrap();
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn open(&self, name: &str) -> Dataset {
        Dataset::open(&self.path().join(name)).unwrap()
    }

    fn inspect(&self) -> Dataset {
        self.inspect_with(ReadOptions::default())
    }

    fn inspect_with(&self, options: ReadOptions) -> Dataset {
        Dataset::inspect(self.path(), &options).unwrap()
    }

    fn refusal(&self) -> String {
        format!("{:#}", Dataset::open(self.path()).err().expect("it was accepted"))
    }
}

/// Each box as `picture class x0 y0 x1 y1`.
fn boxes(dataset: &Dataset) -> Vec<String> {
    let mut boxes = Vec::new();
    for sample in &dataset.samples {
        for label in &sample.labels {
            let corners = label.bounds.corners().map(|edge| ((edge * 100.0).round() / 100.0).to_string());
            boxes.push(format!("{} {} {}", sample.name, dataset.classes[label.class_id], corners.join(" ")));
        }
    }
    boxes.sort();
    boxes
}

/// Each picture as `split name`.
fn members(dataset: &Dataset) -> Vec<String> {
    let lines = dataset.splits.iter().flat_map(|(split, members)| members.iter().map(move |&index| (split, index)));
    lines.map(|(split, index)| format!("{split} {}", dataset.samples[index].name)).collect()
}

/// The set has just these problems, each with these words in its file or message.
#[track_caller]
fn assert_problems(dataset: &Dataset, expected: &[(Kind, &str)]) {
    let mut pairs = dataset.problems.iter().zip(expected);
    let agrees = pairs.all(|(problem, (kind, words))| problem.kind == *kind && problem.to_string().contains(words));
    assert!(agrees && dataset.problems.len() == expected.len(), "{:#?}", dataset.problems);
}

/// One object, with its corners parted by spaces.
fn voc(class: &str, corners: &str) -> String {
    let tags = ["xmin", "ymin", "xmax", "ymax"].iter().zip(corners.split(' '));
    let edges: String = tags.map(|(tag, edge)| format!("<{tag}>{edge}</{tag}>")).collect();
    format!("<annotation><object><name>{class}</name><bndbox>{edges}</bndbox></object></annotation>")
}

fn sized(xml: &str, width: u32, height: u32) -> String {
    xml.replacen("<object>", &format!("<size><width>{width}</width><height>{height}</height></size><object>"), 1)
}

/// Stored as 64x48, black but for the box (8, 8, 24, 16).
fn jpeg_with_exif(orientation: u8) -> Vec<u8> {
    let is_object = |x, y| (8..24).contains(&x) && (8..16).contains(&y);
    let picture = Picture::from_fn(64, 48, |x, y| image::Rgb([255 * u8::from(is_object(x, y)); 3]));
    let exif =
        [b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0".as_slice(), &[orientation], &[0; 6]].concat();
    let mut jpeg = Vec::new();
    let mut encoder = Encoder::new(&mut jpeg, 95);
    encoder.add_app_segment(1, exif).unwrap();
    encoder.encode(&picture, 64, 48, ColorType::Rgb).unwrap();
    jpeg
}
