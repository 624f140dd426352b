//! One picture and what is known to be in it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::domain::{Label, Size};

#[derive(Clone, Debug)]
pub struct Sample {
    /// Its path in the set, less the extension and folders such as `images` and `train`.
    pub name: String,
    /// May not exist in a set that was opened for its labels only.
    pub picture: PathBuf,
    /// Of the upright picture.
    pub size: Size,
    /// Inside the picture, each with some area. None means that the picture is known to be empty.
    pub labels: Vec<Label>,
    pub coco: Option<CocoRecord>,
    /// Equal for copies of one file. Absent where the picture was not opened.
    pub fingerprint: Option<u64>,
}

/// What a COCO file says of a picture, untouched, as its figures are defined on that.
#[derive(Clone, Debug)]
pub struct CocoRecord {
    /// Unique within its file, so within a split.
    pub id: CocoId,
    pub truths: Vec<Truth>,
}

/// Most tools number their pictures, and some name them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged, from = "WrittenId")]
pub enum CocoId {
    Number(i64),
    Text(String),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an id must be a number or text")]
enum WrittenId {
    Whole(i64),
    /// As ids become on their way through an array of boxes.
    Decimal(f64),
    Text(String),
}

/// An object as an evaluation sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Truth {
    pub class_id: usize,
    /// Left, top, width and height, in pixels.
    pub xywh: [f64; 4],
    /// The annotation's own, which is that of its outline where it has one.
    pub area: f64,
    /// A region of many objects. It is not among the labels.
    pub crowd: bool,
    pub difficult: bool,
}

impl Sample {
    pub fn new(picture: PathBuf, size: Size, labels: Vec<Label>) -> Self {
        let name = picture.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, picture, size, labels, coco: None, fingerprint: None }
    }

    /// A COCO file's own annotations, or else the labels.
    pub fn truths(&self) -> Vec<Truth> {
        self.coco.as_ref().map_or_else(|| self.labels.iter().map(Truth::from).collect(), |coco| coco.truths.clone())
    }
}

impl From<&Label> for Truth {
    fn from(label: &Label) -> Self {
        let [x0, y0, x1, y1] = label.bounds.corners().map(f64::from);
        let (xywh, area) = ([x0, y0, x1 - x0, y1 - y0], (x1 - x0) * (y1 - y0));
        Self { class_id: label.class_id, xywh, area, crowd: false, difficult: label.difficult }
    }
}

impl From<WrittenId> for CocoId {
    fn from(id: WrittenId) -> Self {
        match id {
            WrittenId::Whole(number) => Self::Number(number),
            WrittenId::Decimal(number) => Self::Text(number.to_string()).normalised(),
            WrittenId::Text(text) => Self::Text(text).normalised(),
        }
    }
}

impl CocoId {
    /// `"42"` and `42` are one id.
    pub fn normalised(self) -> Self {
        match self {
            Self::Text(text) => text.parse().map_or(Self::Text(text), Self::Number),
            number => number,
        }
    }
}

impl fmt::Display for CocoId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
