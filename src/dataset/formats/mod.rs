//! The label formats. Each file reads one into [`Parsed`], knowing nothing of folders and pictures, and writes it.

pub mod coco;
pub mod cvat;
pub mod labelme;
pub mod voc;
mod xml;
pub mod yolo;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{CocoId, CocoRecord, Kind, Problem};
use crate::domain::{Label, Size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Voc,
    Coco,
    Yolo,
    Labelme,
    Cvat,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["VOC", "COCO", "YOLO", "LabelMe", "CVAT"][*self as usize])
    }
}

/// What one label file says.
pub struct Parsed {
    pub file: Arc<Path>,
    pub format: Format,
    pub pages: Vec<Page>,
    /// The file's own list of classes, with COCO's ids.
    pub classes: Vec<(String, Option<i64>)>,
    pub problems: Vec<Problem>,
}

/// What a label file says of one picture.
#[derive(Default)]
pub struct Page {
    pub picture: Option<String>,
    pub size: Option<Size>,
    pub split: Option<&'static str>,
    pub objects: Vec<Object>,
    pub coco_id: Option<CocoId>,
    /// The file holds the picture too.
    pub embedded: bool,
    /// A video's frame that the file implies but does not mention, and that may have been deleted.
    pub implied: bool,
    /// The file could not be read.
    pub broken: bool,
}

pub struct Object {
    pub position: Position,
    pub class: String,
    /// Left, top, width and height. The last two are negative where corners were dragged backwards.
    pub xywh: [f64; 4],
    pub extent: Extent,
    pub area: Option<f64>,
    pub crowd: bool,
    pub difficult: bool,
}

/// Where in its file an object is, as in `line 3`.
#[derive(Clone, Copy)]
pub struct Position(pub &'static str, pub usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Pixels,
    /// Of the picture's width and height.
    Shares,
    /// Pixels round a circle or a turned shape, which may rightly reach far past the picture's edge.
    Around,
}

/// One picture's labels, to be written.
pub struct Entry {
    pub name: String,
    /// The picture's, without folders.
    pub file: String,
    pub split: String,
    pub size: Size,
    pub labels: Vec<Label>,
    pub coco: Option<CocoRecord>,
}

impl Format {
    /// Whether each picture has a label file of its own name.
    pub fn has_a_file_per_picture(self) -> bool {
        matches!(self, Self::Voc | Self::Yolo | Self::Labelme)
    }
}

impl Parsed {
    pub fn new(file: &Path, format: Format) -> Self {
        Self { file: file.into(), format, pages: Vec::new(), classes: Vec::new(), problems: Vec::new() }
    }

    pub fn report(&mut self, kind: Kind, message: impl fmt::Display) {
        self.problems.push(kind.at(&self.file, message));
    }

    /// What was read, or nothing and an error on record.
    fn checked<T>(&mut self, subject: impl fmt::Display, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.report(Kind::BadObject, format!("{subject}: {error:#}"))).ok()
    }
}

impl Object {
    fn new(position: Position, class: &str, xywh: [f64; 4], extent: Extent) -> Self {
        Self { position, class: class.to_owned(), xywh, extent, area: None, crowd: false, difficult: false }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

/// An XML file by its outer element. `None` is some other program's file.
pub fn parse_xml(file: &Path, text: &str) -> Result<Option<Parsed>> {
    let document = xml::parse(text)?;
    let root = document.root_element();
    Ok(match root.tag_name().name().to_lowercase().as_str() {
        "annotation" => Some(voc::parse(file, root)),
        "annotations" => Some(cvat::parse(file, root)),
        _ => None,
    })
}

/// A JSON file by its keys. `None` is some other program's file, or a list of detections.
pub fn parse_json(file: &Path, text: &str) -> Result<Option<Parsed>> {
    #[derive(Deserialize)]
    struct Keys {
        shapes: Option<IgnoredAny>,
        images: Option<IgnoredAny>,
        categories: Option<IgnoredAny>,
    }
    if text.trim_start().starts_with('[') {
        return Ok(None);
    }
    match serde_json::from_str(text).context("it is not well-formed JSON")? {
        Keys { shapes: Some(_), .. } => labelme::parse(file, text).map(Some),
        Keys { images: Some(_), categories: Some(_), .. } => coco::parse(file, text).map(Some),
        _ => Ok(None),
    }
}

/// A JSON value where a number belongs. Scripts often quote them, and one bad value must not hide the others.
#[derive(Default, Deserialize)]
#[serde(untagged)]
enum Loose {
    Number(f64),
    Flag(bool),
    Text(String),
    #[default]
    Absent,
    Other(IgnoredAny),
}

impl Loose {
    fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Text(text) => number(text),
            _ => None,
        }
    }

    fn is_set(&self) -> bool {
        match self {
            Self::Flag(flag) => *flag,
            Self::Text(text) => flag(text) == Some(true),
            _ => self.number().is_some_and(|number| number != 0.0),
        }
    }

    fn name(&self) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()).filter(|text| !text.trim().is_empty()),
            _ => self.number().map(|number| number.to_string()),
        }
    }
}

/// A finite number, with a decimal point or comma.
fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    text.parse().or_else(|_| text.replace(',', ".").parse()).ok().filter(|number: &f64| number.is_finite())
}

fn flag(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "" | "0" | "false" | "no" | "unspecified" => Some(false),
        "1" | "true" | "yes" => Some(true),
        _ => None,
    }
}

/// Some labellers write 0 by 0, which is kept so that it can be reported.
fn size(width: Option<f64>, height: Option<f64>) -> Option<Size> {
    let side = |side: f64| side.min(u32::MAX.into()).round() as usize;
    Some(Size::new(side(width?), side(height?)))
}

/// Left, top, width and height of the box round some points.
fn around(points: impl IntoIterator<Item = [f64; 2]>) -> Option<[f64; 4]> {
    let corners = points.into_iter().map(|[x, y]| [x, y, x, y]);
    let [x0, y0, x1, y1] = corners.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])])?;
    Some([x0, y0, x1 - x0, y1 - y0])
}

fn centred(x: f64, y: f64, width: f64, height: f64) -> [f64; 4] {
    [x - width / 2.0, y - height / 2.0, width, height]
}

/// To a hundredth of a pixel, which hides the noise of binary fractions.
pub fn tidy(pixels: f64) -> f64 {
    (pixels * 100.0).round() / 100.0
}

fn corners(label: &Label) -> [f64; 4] {
    label.bounds.corners().map(|edge| tidy(edge.into()))
}
