//! PASCAL VOC: an XML file for each picture. It counts pixels from 1, and includes both ends.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use roxmltree::Node;

use super::xml::{self, child, escaped, text};
use super::{Entry, Extent, Format, Object, Page, Parsed, Position, corners, flag, number, tidy};
use crate::domain::Size;

pub fn parse(file: &Path, root: Node) -> Parsed {
    let mut parsed = Parsed::new(file, Format::Voc);
    let nodes = root.children().filter(|node| xml::is(*node, "object"));
    let positions = (1..).map(|number| Position("object", number));
    let objects = nodes.zip(positions).filter_map(|(node, at)| parsed.checked(at, object(node, at))).collect();
    let (picture, size) = (text(root, "filename").map(str::to_owned), child(root, "size").and_then(xml::size));
    parsed.pages.push(Page { picture, size, objects, ..Page::default() });
    parsed
}

fn object(node: Node, position: Position) -> Result<Object> {
    let class = text(node, "name").context("it has no <name>")?;
    let corners = child(node, "bndbox").context("it has no <bndbox>")?;
    let edge = |tag: &str| {
        let digits = text(corners, tag).with_context(|| format!("it has no <{tag}>"))?;
        number(digits).with_context(|| format!("<{tag}> is `{digits}`, not a pixel number"))
    };
    let [left, top, right, bottom] = [edge("xmin")?, edge("ymin")?, edge("xmax")?, edge("ymax")?];
    let furthest = left.max(right).max(top).max(bottom);
    ensure!(furthest > 1.0 || left == right, "its corners are shares of the picture, where VOC has pixels");
    // Many tools count from 0 all the same, so a corner there is no overshoot.
    let start = |first: f64| if (0.0..1.0).contains(&first) { 0.0 } else { first - 1.0 };
    // Equal corners come from a stray click, not from an object one pixel wide.
    let span = |a: f64, b: f64| (start(a.min(b)), if a == b { 0.0 } else { a.max(b) - start(a.min(b)) });
    let ((x, width), (y, height)) = (span(left, right), span(top, bottom));
    let difficult = text(node, "difficult").unwrap_or_default();
    Ok(Object {
        difficult: flag(difficult).with_context(|| format!("<difficult> is `{difficult}`, not 0 or 1"))?,
        ..Object::new(position, class, [x, y, width, height], Extent::Pixels)
    })
}

pub fn write(entry: &Entry, classes: &[String]) -> String {
    let Size { width, height } = entry.size;
    let mut xml = format!(
        "<annotation>\n  <filename>{}</filename>\n  \
         <size><width>{width}</width><height>{height}</height><depth>3</depth></size>\n",
        escaped(&entry.file)
    );
    for label in &entry.labels {
        let [x0, y0, xmax, ymax] = corners(label);
        let (class, difficult) = (escaped(&classes[label.class_id]), u8::from(label.difficult));
        let (xmin, ymin) = (tidy(x0 + 1.0), tidy(y0 + 1.0));
        xml += &format!(
            "  <object><name>{class}</name><pose>Unspecified</pose><truncated>0</truncated>\
             <difficult>{difficult}</difficult><bndbox><xmin>{xmin}</xmin><ymin>{ymin}</ymin>\
             <xmax>{xmax}</xmax><ymax>{ymax}</ymax></bndbox></object>\n"
        );
    }
    xml + "</annotation>\n"
}
