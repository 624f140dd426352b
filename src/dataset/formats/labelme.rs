//! LabelMe: a JSON file for each picture, with shapes, and often the picture itself.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Entry, Extent, Format, Loose, Object, Page, Parsed, Position, around, centred, corners, size};
use crate::dataset::Kind;

/// Labels that LabelMe's own converters do not take for objects.
pub const RESERVED: [&str; 2] = ["__ignore__", "_background_"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    shapes: Vec<Shape>,
    image_path: Option<String>,
    image_data: Option<IgnoredAny>,
    image_width: Loose,
    image_height: Loose,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Shape {
    label: Loose,
    points: Vec<Vec<Loose>>,
    /// Old versions draw only polygons, and do not say so.
    shape_type: Option<String>,
    group_id: Loose,
    flags: Option<HashMap<String, Loose>>,
    /// As X-AnyLabeling writes it.
    difficult: Loose,
}

pub fn parse(file: &Path, text: &str) -> Result<Parsed> {
    let content: File = serde_json::from_str(text).context("it is not valid LabelMe")?;
    let mut parsed = Parsed::new(file, Format::Labelme);
    let (mut objects, mut groups) = (Vec::<Object>::new(), HashMap::new());
    for (shape, number) in content.shapes.iter().zip(1..) {
        let (position, kind) = (Position("shape", number), shape.shape_type.as_deref().unwrap_or("polygon"));
        let Some(object) = parsed.checked(position, object(shape, kind, position)) else { continue };
        let Some(object) = object.filter(|object| !RESERVED.contains(&object.class.as_str())) else {
            let label = shape.label.name().unwrap_or_default();
            parsed
                .report(Kind::LeftOut, format!("{position}, a {kind} named `{label}`, is no object, and is left out"));
            continue;
        };
        // Polygons of one label and group are the visible parts of one object.
        let group = shape.group_id.name().filter(|_| kind == "polygon").map(|id| (id, object.class.clone()));
        let index = group.map_or(objects.len(), |group| *groups.entry(group).or_insert(objects.len()));
        match objects.get_mut(index) {
            Some(whole) => {
                let ends = [whole.xywh, object.xywh].into_iter().flat_map(|[x, y, w, h]| [[x, y], [x + w, y + h]]);
                whole.xywh = around(ends).unwrap_or_default();
            }
            None => objects.push(object),
        }
    }
    parsed.pages.push(Page {
        picture: content.image_path,
        size: size(content.image_width.number(), content.image_height.number()),
        embedded: content.image_data.is_some(),
        objects,
        ..Page::default()
    });
    Ok(parsed)
}

/// `None` for a point or a line.
fn object(shape: &Shape, kind: &str, position: Position) -> Result<Option<Object>> {
    let class = shape.label.name().context("it has no label")?;
    let point = |pair: &Vec<Loose>| Some([pair.first()?.number()?, pair.get(1)?.number()?]);
    let points: Vec<_> = shape.points.iter().map(point).collect::<Option<_>>().context("a point is not two numbers")?;
    let bounds = || around(points.iter().copied()).context("it has no points");
    let (xywh, extent) = match (kind.trim().to_lowercase().as_str(), &points[..]) {
        ("circle", &[[x, y], [rim_x, rim_y]]) => {
            let diameter = 2.0 * (rim_x - x).hypot(rim_y - y);
            (centred(x, y, diameter, diameter), Extent::Around)
        }
        ("circle", _) => bail!("a circle has 2 points, and this has {}", points.len()),
        ("rectangle" | "polygon" | "mask", _) => (bounds()?, Extent::Pixels),
        ("rotation" | "oriented_rectangle", _) => (bounds()?, Extent::Around),
        ("point" | "points" | "line" | "linestrip", _) => return Ok(None),
        _ => bail!("its shape_type, `{kind}`, is not known"),
    };
    let flagged = shape.flags.as_ref().and_then(|flags| flags.get("difficult")).is_some_and(Loose::is_set);
    Ok(Some(Object { difficult: flagged || shape.difficult.is_set(), ..Object::new(position, &class, xywh, extent) }))
}

/// The bytes of the picture in a label file.
pub fn embedded_picture(text: &str) -> Result<Vec<u8>> {
    let content: Value = serde_json::from_str(text)?;
    let digits: String = content["imageData"].as_str().unwrap_or_default().split_whitespace().collect();
    BASE64_STANDARD.decode(digits).context("its imageData is not base64")
}

pub fn write(entry: &Entry, classes: &[String]) -> String {
    let shapes = entry.labels.iter().map(|label| {
        let [x0, y0, x1, y1] = corners(label);
        let flags = if label.difficult { json!({"difficult": true}) } else { json!({}) };
        json!({
            "label": classes[label.class_id], "points": [[x0, y0], [x1, y1]],
            "group_id": null, "description": "", "shape_type": "rectangle", "flags": flags,
        })
    });
    let file = json!({
        "version": "5.0.1", "flags": {}, "shapes": shapes.collect::<Vec<_>>(),
        "imagePath": entry.file, "imageData": null, "imageHeight": entry.size.height, "imageWidth": entry.size.width,
    });
    format!("{file:#}\n")
}
