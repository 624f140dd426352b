//! YOLO: a text file for each picture, with a row for each object: its class's number, then shares of the picture.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::{Entry, Extent, Format, Object, Page, Parsed, Position, around, centred, number};
use crate::dataset::layout;

/// How a set's rows are to be read.
pub struct Key {
    /// Without them, classes are named by their numbers.
    pub names: Option<Vec<String>>,
    /// Rows go on with keypoints after the box, where they would otherwise be outlines.
    pub has_keypoints: bool,
}

pub fn parse(file: &Path, text: &str, key: &Key) -> Parsed {
    let mut parsed = Parsed::new(file, Format::Yolo);
    let rows = rows(text).map(|(line, row)| (Position("line", line), row));
    let objects = rows.filter_map(|(at, row)| parsed.checked(at, object(row, at, key))).collect();
    parsed.pages.push(Page { objects, ..Page::default() });
    parsed
}

/// Whether a text begins as labels do.
pub fn has_rows(text: &str) -> bool {
    rows(text).next().is_some_and(|(_, row)| numbers(row).is_ok_and(|numbers| numbers.len() >= 5))
}

fn rows(text: &str) -> impl Iterator<Item = (usize, &str)> {
    layout::lines(text).filter(|(_, line)| !line.starts_with('#'))
}

/// Commas are decimal where something else parts the numbers.
fn numbers(row: &str) -> Result<Vec<f64>> {
    let spaced = |letter: char| letter.is_whitespace() || letter == ';';
    let commas_part = row.contains('.') || !row.contains(spaced);
    let cells = row.split(|letter| spaced(letter) || (commas_part && letter == ',')).filter(|cell| !cell.is_empty());
    cells.map(|cell| number(cell).with_context(|| format!("`{cell}` is not a number"))).collect()
}

fn object(row: &str, position: Position, key: &Key) -> Result<Object> {
    let numbers = numbers(row)?;
    let (index, xywh) = match numbers[..] {
        // A sixth number is a detector's confidence.
        [index, x, y, width, height, ref rest @ ..] if rest.len() <= 1 || key.has_keypoints => {
            (index, centred(x, y, width, height))
        }
        [index, ref outline @ ..] if outline.len() >= 6 && outline.len().is_multiple_of(2) => {
            (index, around(outline.as_chunks().0.iter().copied()).unwrap_or_default())
        }
        _ => bail!("it has {} numbers; a box has 5, and an outline a class and pairs", numbers.len()),
    };
    if index < 0.0 || index.fract() != 0.0 {
        bail!("its class is {index}, not a whole number from 0");
    }
    let Some(names) = &key.names else { return Ok(Object::new(position, &index.to_string(), xywh, Extent::Shares)) };
    let class = names.get(index as usize).with_context(|| {
        format!(
            "its class is {index}, but the class list has {} names, counted from 0; was it overwritten?",
            names.len()
        )
    })?;
    Ok(Object::new(position, class, xywh, Extent::Shares))
}

pub fn write(entry: &Entry) -> String {
    let (width, height) = (entry.size.width as f64, entry.size.height as f64);
    let rows = entry.labels.iter().map(|label| {
        let [x0, y0, x1, y1] = label.bounds.corners().map(f64::from);
        let [x, y, w, h] = [(x0 + x1) / 2.0 / width, (y0 + y1) / 2.0 / height, (x1 - x0) / width, (y1 - y0) / height];
        format!("{} {x:.7} {y:.7} {w:.7} {h:.7}\n", label.class_id)
    });
    rows.collect()
}

/// `data.yaml`. Names are quoted as JSON, which YAML reads too, so that `no` stays a name.
pub fn write_settings(splits: &[&str], classes: &[String]) -> String {
    let folders: String = splits.iter().map(|split| format!("{split}: images/{split}\n")).collect();
    format!("{folders}nc: {}\nnames: {}\n", classes.len(), serde_json::json!(classes))
}
