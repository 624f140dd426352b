//! COCO: one JSON file for many pictures, which refers to pictures and classes by id.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::json;

use super::{Entry, Extent, Format, Loose, Object, Page, Parsed, Position, size, tidy};
use crate::dataset::{CocoId, Kind, Truth};

#[derive(Deserialize)]
struct File {
    images: Vec<Image>,
    #[serde(default)]
    annotations: Vec<Annotation>,
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    id: CocoId,
    file_name: Option<String>,
    #[serde(default)]
    width: Loose,
    #[serde(default)]
    height: Loose,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotation {
    id: Loose,
    image_id: Option<CocoId>,
    category_id: Loose,
    bbox: Option<Vec<Loose>>,
    area: Loose,
    iscrowd: Loose,
    /// As CVAT writes them.
    attributes: Option<Attributes>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Attributes {
    Known { difficult: Loose },
    Other(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
struct Category {
    id: Loose,
    name: Loose,
    #[serde(default)]
    supercategory: Loose,
}

pub fn parse(file: &Path, text: &str) -> Result<Parsed> {
    let File { images, annotations, categories } = serde_json::from_str(text).context("it is not valid COCO")?;
    let mut parsed = Parsed::new(file, Format::Coco);
    let names = read_categories(&mut parsed, &categories, &annotations);
    let mut pages = HashMap::new();
    for Image { id, file_name, width, height } in images {
        if pages.insert(id.clone(), parsed.pages.len()).is_some() {
            parsed.report(Kind::BadFile, format!("two images have the id {id}"));
        }
        let (picture, size) = (file_name.or_else(|| Some(id.to_string())), size(width.number(), height.number()));
        parsed.pages.push(Page { picture, size, coco_id: Some(id), ..Page::default() });
    }
    for (annotation, number) in annotations.into_iter().zip(1..) {
        let position = match annotation.id.number() {
            Some(id) => Position("annotation", id as usize),
            None => Position("annotation number", number),
        };
        let read = || {
            let id = annotation.image_id.clone().context("it has no image_id")?;
            let page = pages.get(&id).with_context(|| format!("no image has its image_id, {id}"))?;
            Ok((*page, object(&annotation, position, &names)?))
        };
        if let Some((page, object)) = parsed.checked(position, read()) {
            parsed.pages[page].objects.push(object);
        }
    }
    Ok(parsed)
}

/// Names by id. Roboflow adds a parent of all the classes, which would become a class that has no objects.
fn read_categories(parsed: &mut Parsed, categories: &[Category], annotations: &[Annotation]) -> BTreeMap<i64, String> {
    let used: HashSet<_> = annotations.iter().filter_map(|annotation| whole(&annotation.category_id)).collect();
    let parents: HashSet<_> = categories.iter().filter_map(|category| category.supercategory.name()).collect();
    let mut names = BTreeMap::new();
    for category in categories {
        let Some((id, name)) = whole(&category.id).zip(category.name.name()) else {
            parsed.report(Kind::BadFile, "a category lacks a name, or a whole number as its id");
            continue;
        };
        // COCO's own `person` is its own supercategory.
        let is_parent = parents.contains(&name) && category.supercategory.name().as_ref() != Some(&name);
        if is_parent && !used.contains(&id) {
            parsed
                .report(Kind::UnusedClass, format!("category {id}, `{name}`, only groups the others, and is left out"));
        } else if names.insert(id, name.clone()).is_some_and(|other| other != name) {
            parsed.report(Kind::BadFile, format!("two categories have the id {id}"));
        }
    }
    parsed.classes = names.iter().map(|(id, name)| (name.clone(), Some(*id))).collect();
    names
}

fn whole(value: &Loose) -> Option<i64> {
    value.number().filter(|number| number.fract() == 0.0).map(|number| number as i64)
}

fn object(annotation: &Annotation, position: Position, names: &BTreeMap<i64, String>) -> Result<Object> {
    let id = whole(&annotation.category_id).context("it has no category_id")?;
    let class = names.get(&id).with_context(|| format!("no category has its category_id, {id}"))?;
    let xywh = match annotation.bbox.as_deref() {
        None | Some([]) => bail!("it has no bbox"),
        Some([x, y, width, height]) => [x, y, width, height].map(Loose::number),
        Some(_) => [None; 4],
    };
    let [Some(x), Some(y), Some(width), Some(height)] = xywh else { bail!("its bbox is not four numbers") };
    Ok(Object {
        area: annotation.area.number(),
        crowd: annotation.iscrowd.is_set(),
        difficult: matches!(&annotation.attributes, Some(Attributes::Known { difficult }) if difficult.is_set()),
        ..Object::new(position, class, [x, y, width, height], Extent::Pixels)
    })
}

/// Pictures keep the ids that they came with, unless those clash.
pub fn write(entries: &[Entry], classes: &[String], category_ids: &[i64], out: &mut impl Write) -> Result<()> {
    let own_ids: HashSet<_> = entries.iter().filter_map(|entry| Some(&entry.coco.as_ref()?.id)).collect();
    let id = |entry: &Entry, number| match &entry.coco {
        Some(coco) if own_ids.len() == entries.len() => coco.id.clone(),
        _ => CocoId::Number(number),
    };
    let images = entries.iter().zip(1..).map(|(entry, number)| {
        json!({"id": id(entry, number), "file_name": entry.file, "width": entry.size.width, "height": entry.size.height})
    });
    let truths = entries.iter().zip(1..).flat_map(|(entry, number)| {
        let tidied = |truth: Truth| Truth { xywh: truth.xywh.map(tidy), area: tidy(truth.area), ..truth };
        let of_labels = || entry.labels.iter().map(Truth::from).map(tidied).collect();
        let (image, truths) =
            (id(entry, number), entry.coco.as_ref().map_or_else(of_labels, |coco| coco.truths.clone()));
        truths.into_iter().map(move |truth| (image.clone(), truth))
    });
    let annotations = truths.zip(1..).map(|((image, truth), number): (_, u64)| {
        let mut annotation = json!({
            "id": number, "image_id": image, "category_id": category_ids[truth.class_id],
            "bbox": truth.xywh, "area": truth.area, "iscrowd": u8::from(truth.crowd), "segmentation": [],
        });
        if truth.difficult {
            annotation["attributes"] = json!({"difficult": true});
        }
        annotation
    });
    let categories = classes.iter().zip(category_ids).map(|(name, id)| json!({"id": id, "name": name}));
    write!(out, "{{\"info\": {{}}, \"licenses\": []")?;
    write_list("categories", categories, out)?;
    write_list("images", images, out)?;
    write_list("annotations", annotations, out)?;
    Ok(writeln!(out, "}}")?)
}

/// An item a line, without holding them all.
fn write_list(key: &str, items: impl Iterator<Item = serde_json::Value>, out: &mut impl Write) -> Result<()> {
    write!(out, ",\n\"{key}\": [")?;
    for (index, item) in items.enumerate() {
        write!(out, "{}\n{item}", if index == 0 { "" } else { "," })?;
    }
    Ok(write!(out, "\n]")?)
}
