//! Reads PASCAL VOC: the usual three folders, or labels lying beside their pictures.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::voc_labels::{Object, parse};
use super::{Dataset, Sample};
use crate::domain::{Class, Label};
use crate::files;

pub(super) const PICTURES: &str = "JPEGImages";
pub(super) const ANNOTATIONS: &str = "Annotations";
pub(super) const SPLITS: &str = "ImageSets/Main";
const PICTURE_EXTENSIONS: [&str; 4] = ["jpg", "jpeg", "png", "bmp"];
const MAX_LABEL_MIB: u64 = 4;
const MAX_LIST_MIB: u64 = 256;

pub fn read(root: &Path) -> Result<Dataset> {
    let folder = |name: &str| Some(root.join(name)).filter(|folder| folder.is_dir()).unwrap_or(root.to_owned());
    let label_files = one_each(by_stem(&folder(ANNOTATIONS), &["xml"])?);
    ensure!(
        !label_files.is_empty(),
        "{} holds no VOC label files (.xml), nor does an {ANNOTATIONS} folder in it",
        root.display()
    );
    let picture_folder = folder(PICTURES);
    let pictures = by_stem(&picture_folder, &PICTURE_EXTENSIONS)?;
    let read_one = |(stem, path): (&String, &PathBuf)| {
        let xml = files::read_text(path, MAX_LABEL_MIB)?;
        let read = || {
            let annotation = parse(&xml)?;
            let named = annotation.picture.as_deref().map(file_name);
            // Labellers leave a stale name behind when files are renamed, so it only settles a choice.
            let found = pictures.get(stem).or_else(|| pictures.get(picture_stem(named?)));
            let found = found.with_context(|| format!("its picture is not in {}", picture_folder.display()))?;
            let is_named = |path: &&PathBuf| named.is_some_and(|name| path.ends_with(name));
            let picture = found.iter().find(is_named).or(found.first().filter(|_| found.len() == 1));
            let picture =
                picture.with_context(|| format!("several pictures are named {stem}, and <filename> names none"))?;
            annotation.check_fits(files::picture_size(picture)?)?;
            anyhow::Ok((picture.clone(), annotation.objects))
        };
        read().with_context(|| path.display().to_string())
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
    let (samples, splits) = (samples.collect::<Vec<_>>(), read_splits(root, &label_files)?);
    let unlabelled = pictures.values().map(Vec::len).sum::<usize>().saturating_sub(samples.len());
    let members = |split: &str| splits.get(split).into_iter().flatten().collect::<BTreeSet<_>>();
    let leaked = members("train").intersection(&members("val")).count();
    let cautions = [
        (unlabelled, "have no label file, and are not used"),
        (leaked, "are in both train and val, which flatters the score"),
    ];
    let cautions = cautions.iter().filter(|(count, _)| *count > 0);
    let cautions = cautions.map(|(count, what)| format!("{count} pictures of {} {what}.", root.display())).collect();
    Ok(Dataset { root: root.to_owned(), samples, classes, cautions, splits })
}

fn one_each(files: BTreeMap<String, Vec<PathBuf>>) -> BTreeMap<String, PathBuf> {
    files.into_iter().filter_map(|(stem, mut paths)| Some((stem, paths.pop()?))).collect()
}

/// A folder's files of these extensions. Hidden files are the system's, such as macOS's `._` twins.
fn by_stem(folder: &Path, extensions: &[&str]) -> Result<BTreeMap<String, Vec<PathBuf>>> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<BTreeSet<_>>>();
    let wanted = |path: PathBuf| {
        let (stem, extension) = (path.file_stem()?.to_string_lossy().into_owned(), path.extension()?);
        (!stem.starts_with('.') && extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
            .then_some((stem, path))
    };
    let paths = list().with_context(|| format!("cannot read the data set folder {}", folder.display()))?;
    let mut found = BTreeMap::<_, Vec<_>>::new();
    paths.into_iter().filter_map(wanted).for_each(|(stem, path)| found.entry(stem).or_default().push(path));
    Ok(found)
}

/// Without any folder, of either system.
fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn picture_stem(path: &str) -> &str {
    let file = file_name(path);
    match file.rsplit_once('.') {
        Some((stem, extension)) if PICTURE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) => stem,
        _ => file,
    }
}

fn read_splits(root: &Path, label_files: &BTreeMap<String, PathBuf>) -> Result<BTreeMap<String, Vec<usize>>> {
    let indices: BTreeMap<&str, usize> = label_files.keys().map(String::as_str).zip(0..).collect();
    let folder = root.join(SPLITS);
    let lists = if folder.is_dir() { one_each(by_stem(&folder, &["txt"])?) } else { BTreeMap::new() };
    let mut splits = BTreeMap::new();
    for (name, path) in lists {
        let text = files::read_text(&path, MAX_LIST_MIB)?;
        let lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        // VOC also has a list for each class, whose lines end in a flag.
        let is_flagged =
            |line: &str| !indices.contains_key(line) && [" -1", " 0", " 1"].iter().any(|flag| line.ends_with(flag));
        if lines.clone().all(is_flagged) {
            continue;
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Picture, PixelBox};

    const PICTURE: &str = "a 64x48 picture";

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
            match *content {
                PICTURE => Picture::new(64, 48).save_with_format(path, image::ImageFormat::Png).unwrap(),
                _ => fs::write(path, content).unwrap(),
            }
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
            ("empty.jpg", PICTURE),
            ("ImageSets/Main/stone_val.txt", "a  1\nb -1\n"),
            ("._a.xml", "\0"),
            ("a.jpg", PICTURE),
            ("b.JPEG", PICTURE),
            ("c.png", PICTURE),
            ("empty.PNG", PICTURE),
            ("ImageSets/Main/val.txt", "\r\nb.jpg\r\n\r\n"),
        ])
        .unwrap();
        assert_eq!(dataset.classes, ["potato", "stone"]);
        let stone = [Label { bounds: PixelBox::new(10.0, 20.0, 30.0, 40.0), class_id: 1, difficult: false }];
        assert_eq!([&dataset.samples[0].labels, &dataset.samples[1].labels], [&stone; 2]);
        assert_eq!(dataset.samples[2].labels[0].bounds, PixelBox::new(0.0, 0.0, 2.5, 3.0));
        assert!(dataset.samples[3].labels.is_empty() && dataset.samples[3].picture.ends_with("empty.PNG"));
        assert!(
            matches!(&dataset.cautions[..], [only] if only.starts_with("1 pictures") && only.contains("no label file"))
        );
        assert_eq!(dataset.splits, [("train".to_owned(), vec![0, 2, 3]), ("val".to_owned(), vec![1])].into());
    }

    #[test]
    fn a_bad_set_is_refused_with_the_file_and_the_cause() {
        let good = annotation("clod", ["1", "1", "9", "9"]);
        let sized = |w: u32, h: u32| {
            good.replace("<object>", &format!("<size><width>{w}</width><height>{h}</height></size><object>"))
        };
        for (files, cause) in [
            (vec![("a.xml", "<annotation>"), ("a.jpg", PICTURE)], "a.xml: it is not well-formed XML"),
            (
                vec![("a.xml", &annotation("clod", ["1", "NaN", "9", "9"])), ("a.jpg", PICTURE)],
                "a.xml: object 1: <ymin> is `NaN`",
            ),
            (
                vec![("a.xml", &annotation("clod", ["0.1", "0.1", "0.9", "0.9"])), ("a.jpg", PICTURE)],
                "shares of the picture",
            ),
            (
                vec![("a.xml", &annotation("clod", ["70", "1", "90", "9"])), ("a.jpg", PICTURE)],
                "lies outside its 64x48 picture",
            ),
            (
                vec![("a.xml", &sized(128, 96)), ("a.jpg", PICTURE)],
                "it labels a 128x96 picture, but the picture is 64x48",
            ),
            (vec![("a.xml", &sized(0, 0)), ("a.jpg", PICTURE), ("a.png", PICTURE)], "several pictures are named a"),
            (vec![("a.xml", &good)], "a.xml: its picture is not in"),
            (
                vec![("a.xml", &good), ("a.jpg", PICTURE), ("ImageSets/Main/train.txt", "z")],
                "train.txt: `z` has no label file",
            ),
            (vec![("a.jpg", PICTURE)], "holds no VOC label files"),
        ] {
            let message = format!("{:#}", open(&files).err().unwrap());
            assert!(message.contains(cause), "{message}");
        }
    }
}
