//! Conversions, and the contact sheet.

use clap::ValueEnum;

use super::*;
use crate::dataset::{Format, contact_sheet};

const ODD_CLASS: &str = "\"石\" & <b>: no";

fn source() -> Folder {
    let difficult = voc("stone", "2.25 3.5 64 48").replace("<bndbox>", "<difficult>1</difficult><bndbox>");
    Folder::of(&[
        ("in/classes.txt", &format!("stone\nunused\n{ODD_CLASS}\n")),
        ("in/train/a & b.v2.xml", &voc("\"石\" &amp; &lt;b&gt;: no", "1 1 9 9")),
        ("in/train/a & b.v2.png", PICTURE),
        ("in/train/empty.xml", "<annotation/>"),
        ("in/train/empty.jpg", PICTURE),
        ("in/valid/c.xml", &difficult),
        ("in/valid/c.JPG", PICTURE),
    ])
}

fn convert(dataset: &Dataset, out: &Path, format: Format) -> anyhow::Result<Dataset> {
    dataset.copy_to(out, format, &dataset.sides(), || Ok(()))?;
    Dataset::open(out)
}

#[test]
fn any_format_converts_to_any_other_with_its_boxes_classes_splits_and_empty_pictures() {
    let folder = source();
    let original = folder.open("in");
    for &first in Format::value_variants() {
        let between = convert(&original, &folder.path().join(first.to_string()), first).unwrap();
        for &second in Format::value_variants() {
            let last = convert(&between, &folder.path().join(format!("{first}-{second}")), second).unwrap();
            assert_eq!((last.format, &last.classes), (second, &original.classes));
            assert_eq!((boxes(&last), members(&last)), (boxes(&original), members(&original)), "{first} to {second}");
            let held_out = last.split("val").unwrap()[0];
            assert_eq!(held_out.labels[0].difficult, ![first, second].contains(&Format::Yolo));
            assert_eq!(held_out.fingerprint, original.split("val").unwrap()[0].fingerprint);
            assert_problems(&last, &[(Kind::UnusedClass, "unused")]);
        }
    }
}

#[test]
fn coco_keeps_its_ids_and_crowds_and_other_formats_say_what_they_lose() {
    let json = r#"{"images": [{"id": 71, "file_name": "a.jpg", "width": 64, "height": 48}],
        "categories": [{"id": 9, "name": "stone"}], "annotations": [
        {"image_id": 71, "category_id": 9, "bbox": [1.125, 2, 30, 40], "area": 99.5, "iscrowd": 1}]}"#;
    let folder = Folder::of(&[("in/a.json", json), ("in/a.jpg", PICTURE)]);
    let original = folder.open("in");
    let copy = convert(&original, &folder.path().join("coco"), Format::Coco).unwrap();
    let facts = |set: &Dataset| format!("{:?} {:?}", set.samples[0].coco, set.category_ids);
    assert_eq!(facts(&copy), facts(&original));
    let copied = original.copy_to(&folder.path().join("voc"), Format::Voc, &["train"], || Ok(())).unwrap();
    assert_eq!(copied.lost, ["VOC has no crowd regions, so 1 are left out"]);
}

#[test]
fn pictures_of_one_name_stay_apart() {
    let folder = Folder::of(&[]);
    for (name, right) in [("train/a", 10), ("valid/A", 20), ("train/x/b", 30), ("train/x_b", 40)] {
        folder.add(&format!("in/{name}.xml"), voc("clod", &format!("1 1 {right} 9")));
        folder.add(&format!("in/{name}.jpg"), PICTURE);
    }
    let copy = convert(&folder.open("in"), &folder.path().join("out"), Format::Voc).unwrap();
    assert_eq!(
        boxes(&copy),
        ["train2_x_b clod 0 0 40 9", "train_a clod 0 0 10 9", "train_x_b clod 0 0 30 9", "val_A clod 0 0 20 9"]
    );
}

#[test]
fn a_copy_replaces_nothing_and_a_stopped_one_leaves_nothing() {
    let folder = source();
    folder.add("full/mine", "keep");
    let original = folder.open("in");
    for (out, cause) in [("in", "inside the set"), ("full/../in/new/er", "inside the set"), ("full", "not empty")] {
        let error = convert(&original, &folder.path().join(out), Format::Coco).err().unwrap();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
    assert!(
        original
            .copy_to(&folder.path().join("out"), Format::Yolo, &original.sides(), || anyhow::bail!("stop"))
            .is_err()
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn the_contact_sheet_shows_each_picture_and_object_and_keeps_names_as_text() {
    let page = contact_sheet(&source().open("in"));
    assert_eq!(["<figure>", "<rect ", "<img "].map(|tag| page.matches(tag).count()), [3, 2, 2]);
    assert!(page.contains("&amp; &lt;b&gt;: no") && !page.contains("<b>"));
}
