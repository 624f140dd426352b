//! Reads PASCAL VOC: the usual three folders, or labels lying beside their pictures.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use roxmltree::{Document, Node, ParsingOptions};

use super::{Dataset, Sample, class_key};
use crate::domain::{Class, Label, PixelBox};
use crate::files;

pub(super) const PICTURES: &str = "JPEGImages";
pub(super) const ANNOTATIONS: &str = "Annotations";
pub(super) const SPLITS: &str = "ImageSets/Main";
const PICTURE_EXTENSIONS: [&str; 4] = ["jpg", "jpeg", "png", "bmp"];
const MAX_LABEL_MIB: u64 = 4;
const MAX_LIST_MIB: u64 = 256;

struct Object {
    class: String,
    bounds: PixelBox,
    difficult: bool,
}

pub fn read(root: &Path) -> Result<Dataset> {
    let folder = |name: &str| Some(root.join(name)).filter(|folder| folder.is_dir()).unwrap_or(root.to_owned());
    let label_files = by_stem(&folder(ANNOTATIONS), &["xml"])?;
    ensure!(
        !label_files.is_empty(),
        "{} holds no VOC label files (.xml), nor does an {ANNOTATIONS} folder in it",
        root.display()
    );
    let picture_folder = folder(PICTURES);
    let pictures = by_stem(&picture_folder, &PICTURE_EXTENSIONS)?;
    let read_one = |(stem, path): (&String, &PathBuf)| {
        let (named, objects) =
            parse(&files::read_text(path, MAX_LABEL_MIB)?).with_context(|| path.display().to_string())?;
        let picture = pictures.get(stem).or_else(|| pictures.get(picture_stem(&named?)));
        let picture = picture
            .with_context(|| format!("{}: its picture is not in {}", path.display(), picture_folder.display()))?;
        Ok((picture.clone(), objects))
    };
    // Collected first, so that the error is always that of the first bad file.
    let parsed =
        label_files.par_iter().map(read_one).collect::<Vec<Result<_>>>().into_iter().collect::<Result<Vec<_>>>()?;
    let names: BTreeSet<_> = parsed.iter().flat_map(|(_, objects)| objects).map(|object| &object.class).collect();
    let mut classes: Vec<String> = names.into_iter().cloned().collect();
    let usual = Class::harvest();
    classes.sort_by_key(|name| usual.iter().position(|class| class.name == *name).unwrap_or(usual.len()));
    let label = |Object { class, bounds, difficult }| Label {
        bounds,
        class_id: classes.iter().take_while(|name| **name != class).count(),
        difficult,
    };
    let samples = parsed
        .into_iter()
        .map(|(picture, objects)| Sample { picture, labels: objects.into_iter().map(label).collect() });
    Ok(Dataset { root: root.to_owned(), samples: samples.collect(), classes, splits: read_splits(root, &label_files)? })
}

/// A folder's files of these extensions. Hidden files are the system's, such as macOS's `._` twins.
fn by_stem(folder: &Path, extensions: &[&str]) -> Result<BTreeMap<String, PathBuf>> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<BTreeSet<_>>>();
    let wanted = |path: PathBuf| {
        let (stem, extension) = (path.file_stem()?.to_string_lossy().into_owned(), path.extension()?);
        (!stem.starts_with('.') && extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
            .then_some((stem, path))
    };
    Ok(list()
        .with_context(|| format!("cannot read the data set folder {}", folder.display()))?
        .into_iter()
        .filter_map(wanted)
        .collect())
}

/// A picture's name, without any folder (of either system) or picture extension.
fn picture_stem(name: &str) -> &str {
    let file = name.rsplit(['/', '\\']).next().unwrap_or(name);
    match file.rsplit_once('.') {
        Some((stem, extension)) if PICTURE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) => stem,
        _ => file,
    }
}

fn read_splits(root: &Path, label_files: &BTreeMap<String, PathBuf>) -> Result<BTreeMap<String, Vec<usize>>> {
    let indices: BTreeMap<&str, usize> = label_files.keys().map(String::as_str).zip(0..).collect();
    let folder = root.join(SPLITS);
    let lists = if folder.is_dir() { by_stem(&folder, &["txt"])? } else { BTreeMap::new() };
    let mut splits = BTreeMap::new();
    // VOC also has a list for each class, such as `cat_train`, in another format.
    for (name, path) in lists.into_iter().filter(|(name, _)| !name.contains('_')) {
        let text = files::read_text(&path, MAX_LIST_MIB)?;
        let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        let index = |line: &str| {
            let found = indices.get(line).or_else(|| indices.get(picture_stem(line)));
            found.copied().with_context(|| format!("{}: `{line}` has no label file", path.display()))
        };
        splits.insert(name.to_lowercase(), lines.map(index).collect::<Result<Vec<_>>>()?);
    }
    splits.retain(|_, members| !members.is_empty());
    if !splits.contains_key("train") {
        let held_out: BTreeSet<_> =
            splits.iter().filter(|(name, _)| *name != "trainval").flat_map(|(_, members)| members).collect();
        let rest: Vec<_> = (0..label_files.len()).filter(|index| !held_out.contains(index)).collect();
        splits.extend((!rest.is_empty()).then_some(("train".to_owned(), rest)));
    }
    Ok(splits)
}

/// Gives the picture's name, if there is one, and the objects.
fn parse(xml: &str) -> Result<(Option<String>, Vec<Object>)> {
    let options = ParsingOptions { nodes_limit: 200_000, ..Default::default() };
    let document = Document::parse_with_options(xml.trim_start(), options).context("it is not well-formed XML")?;
    let root = document.root_element();
    ensure!(is(root, "annotation"), "its outer element is <{}>, where VOC has <annotation>", root.tag_name().name());
    let objects = root.children().filter(|node| is(*node, "object"));
    let objects = objects.zip(1..).map(|(node, number)| object(node).with_context(|| format!("object {number}")));
    Ok((text(root, "filename").map(str::to_owned), objects.collect::<Result<_>>()?))
}

fn object(node: Node) -> Result<Object> {
    let class = class_key(text(node, "name").context("it has no <name>")?);
    let corners = node.children().find(|child| is(*child, "bndbox")).context("it has no <bndbox>")?;
    let number = |tag: &str| {
        let digits = text(corners, tag).with_context(|| format!("it has no <{tag}>"))?;
        digits
            .parse::<f32>()
            .ok()
            .filter(|value| value.abs() < 1e6)
            .with_context(|| format!("<{tag}> is `{digits}`, not a pixel number"))
    };
    let [left, top, right, bottom] = [number("xmin")?, number("ymin")?, number("xmax")?, number("ymax")?];
    // VOC counts pixels from 1 and includes both ends. Some tools keep corners in the order they were dragged.
    let bounds = PixelBox::new(
        (left.min(right) - 1.0).max(0.0),
        (top.min(bottom) - 1.0).max(0.0),
        left.max(right),
        top.max(bottom),
    );
    let difficult = match text(node, "difficult").map(str::to_lowercase).as_deref() {
        None | Some("0" | "false" | "unspecified") => false,
        Some("1" | "true") => true,
        Some(other) => bail!("<difficult> is `{other}`, not 0 or 1"),
    };
    Ok(Object { class, bounds, difficult })
}

fn is(node: Node, tag: &str) -> bool {
    node.tag_name().name().eq_ignore_ascii_case(tag)
}

fn text<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    node.children().find(|child| is(*child, tag))?.text().map(str::trim).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotation(name: &str, corners: [&str; 4]) -> String {
        let [xmin, ymin, xmax, ymax] = corners;
        format!(
            "<annotation><object><name>{name}</name><bndbox><xmin>{xmin}</xmin><ymin>{ymin}</ymin>\
             <xmax>{xmax}</xmax><ymax>{ymax}</ymax></bndbox></object></annotation>"
        )
    }

    fn open(files: &[(&str, &str)]) -> Result<Dataset> {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        read(folder.path())
    }

    #[test]
    fn labels_as_tools_really_write_them_are_read_alike() {
        let dataset = open(&[
            ("a.xml", &annotation("stone", ["11", "21", "30", "40"])),
            ("b.XML", &format!("\u{feff}\r\n{}", annotation(" Ishi ", ["30.0", " 40 ", "11.0", "21"]))),
            ("c.xml", &annotation("Potato", ["1", "1", "2.5", "3"])),
            ("d.xml", "<annotation><filename>C:\\belt\\empty.PNG</filename></annotation>"),
            ("._a.xml", "\0"),
            ("a.jpg", ""),
            ("b.JPEG", ""),
            ("c.png", ""),
            ("empty.PNG", ""),
            ("ImageSets/Main/val.txt", "\r\nb.jpg\r\n\r\n"),
        ])
        .unwrap();
        assert_eq!(dataset.classes, ["potato", "stone"]);
        let stone = [Label { bounds: PixelBox::new(10.0, 20.0, 30.0, 40.0), class_id: 1, difficult: false }];
        assert_eq!([&dataset.samples[0].labels, &dataset.samples[1].labels], [&stone; 2]);
        assert_eq!(dataset.samples[2].labels[0].bounds, PixelBox::new(0.0, 0.0, 2.5, 3.0));
        assert!(dataset.samples[3].labels.is_empty());
        assert_eq!(dataset.splits, [("train".to_owned(), vec![0, 2, 3]), ("val".to_owned(), vec![1])].into());
    }

    #[test]
    fn a_bad_set_is_refused_with_the_file_and_the_cause() {
        let good = annotation("clod", ["1", "1", "9", "9"]);
        for (files, cause) in [
            (vec![("a.xml", "<annotation>"), ("a.jpg", "")], "a.xml: it is not well-formed XML"),
            (
                vec![("a.xml", &annotation("clod", ["1", "NaN", "9", "9"])), ("a.jpg", "")],
                "a.xml: object 1: <ymin> is `NaN`",
            ),
            (vec![("a.xml", &good)], "a.xml: its picture is not in"),
            (
                vec![("a.xml", &good), ("a.jpg", ""), ("ImageSets/Main/train.txt", "z")],
                "train.txt: `z` has no label file",
            ),
            (vec![("a.jpg", "")], "holds no VOC label files"),
        ] {
            let message = format!("{:#}", open(&files).err().unwrap());
            assert!(message.contains(cause), "{message}");
        }
    }
}
