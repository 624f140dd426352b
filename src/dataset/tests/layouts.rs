//! The folders and shapes that labelling tools export.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::dataset::{CocoId, Format, Truth};

const ROW: &str = "0 0.25 0.5 0.25 0.5";

fn coco(file_name: &str) -> String {
    format!(
        r#"{{"images": [{{"id": 0, "file_name": "{file_name}", "width": 64, "height": 48}}],
        "categories": [{{"id": 1, "name": "stone"}}],
        "annotations": [{{"id": 0, "image_id": 0, "category_id": 1, "bbox": [8, 12, 16, 24]}}]}}"#
    )
}

/// Pictures of one name in train and val must each get their own labels.
#[track_caller]
fn assert_two_splits(labels: &[(&str, &str)], pictures: [&str; 2], entries: &[&str]) {
    let folder = Folder::of(&[labels, &pictures.map(|name| (name, PICTURE))].concat());
    for entry in entries {
        let dataset = folder.open(entry);
        assert_problems(&dataset, &[]);
        assert_eq!(boxes(&dataset), ["a stone 8 12 24 36"; 2], "{entry}");
        for (split, picture) in ["train", "valid"].into_iter().zip(pictures) {
            assert!(matches!(dataset.split(split).unwrap()[..], [only] if only.picture.ends_with(picture)), "{entry}");
        }
    }
}

#[test]
fn roboflows_exports_are_read_with_their_splits() {
    let (pictures, readme) = (["train/a.jpg", "valid/a.jpg"], ("README.roboflow.txt", "belt - v1\n====="));
    let (json, xml) = (coco("a.jpg"), voc("stone", "9 13 24 36"));
    assert_two_splits(
        &[("train/_annotations.coco.json", &json), ("valid/_annotations.coco.json", &json), readme],
        pictures,
        &[""],
    );
    assert_two_splits(
        &[("train/a.xml", &xml), ("valid/a.xml", &xml), ("valid/._a.xml", "\0"), readme],
        pictures,
        &[""],
    );
    let lists = [("train/_darknet.labels", "stone"), ("valid/_darknet.labels", "stone")];
    assert_two_splits(&[lists[0], lists[1], ("train/a.txt", ROW), ("valid/a.txt", ROW), readme], pictures, &[""]);
    let yaml = "train: ../train/images\nval: ../valid/images\n\nnc: 1\nnames: ['stone']\nroboflow:\n  version: 1";
    let labels = [("data.yaml", yaml), ("train/labels/a.txt", ROW), ("valid/labels/a.txt", ROW), readme];
    assert_two_splits(&labels, ["train/images/a.jpg", "valid/images/a.jpg"], &["", "data.yaml"]);
}

#[test]
fn yolo_settings_may_hold_another_machines_paths_or_lie_apart_from_the_set() {
    let rows = [("set/labels/train/a.txt", ROW), ("set/labels/val/a.txt", ROW)];
    let pictures = ["set/images/train/a.jpg", "set/images/val/a.jpg"];
    let windows = "path: C:\\belt\ntrain: C:\\belt\\images\\train\nval: [images/val]\ntest:\nnames:\n  0: stone\n";
    assert_two_splits(&[rows[0], rows[1], ("set/belt.yaml", windows)], pictures, &["", "set", "set/belt.yaml"]);
    let apart = "path: ../set\ntrain: images/train\nval: images/val\nnames: [stone]";
    assert_two_splits(&[rows[0], rows[1], ("cfg/belt.yaml", apart)], pictures, &["cfg/belt.yaml"]);
    let folder = Folder::of(&[("data.yaml", "names: [no, 1, on]"), ("a.txt", ROW), ("a.jpg", PICTURE)]);
    assert_eq!(folder.open("").classes, ["no", "1", "on"]);
}

#[test]
fn darknets_lists_and_cocos_own_folders_give_the_splits() {
    let darknet = [
        ("obj.names", "stone"),
        ("obj.data", "classes = 1\ntrain = data/train.txt"),
        ("train.txt", "data/obj_train_data/a.jpg"),
        ("valid.txt", "D:\\darknet\\data\\obj_valid_data\\A.JPG\r\n"),
        ("obj_train_data/a.txt", ROW),
        ("obj_valid_data/a.txt", ROW),
    ];
    assert_two_splits(&darknet, ["obj_train_data/a.jpg", "obj_valid_data/a.jpg"], &["", "obj.data"]);
    let (plain, windows) = (coco("a.jpg"), coco(r"C:\\Users\\x\\val2017\\a.jpg"));
    let labels = [
        ("annotations/instances_train2017.json", &*plain),
        ("annotations/instances_val2017.json", &windows),
        ("found.json", "[]"),
    ];
    assert_two_splits(&labels, ["train2017/a.jpg", "val2017/a.jpg"], &["", "annotations"]);
}

#[test]
fn a_missing_picture_is_not_taken_from_another_split() {
    let folder = Folder::of(&[("annotations/val.json", &coco("a.jpg")), ("train/a.jpg", PICTURE)]);
    assert!(folder.refusal().contains("val.json: a.jpg, its picture is not in"), "{}", folder.refusal());
}

#[test]
fn voc_lists_and_stale_file_names_are_read_as_tools_leave_them() {
    let stale = voc("stone", "1 1 9 9").replace("<object>", "<filename>b.jpg</filename><object>");
    let dataset = Folder::of(&[
        ("Annotations/a.XML", &format!("\u{feff}\r\n{stale}")),
        ("Annotations/b.xml", "<annotation/>"),
        ("Annotations/c.xml", "<annotation><filename>C:\\belt\\empty.PNG</filename></annotation>"),
        ("ImageSets/Main/stone_val.txt", "a  1\nb -1\n"),
        ("ImageSets/Main/val.txt", "\r\nb.jpg\r\n\r\n"),
        ("JPEGImages/a.JPEG", PICTURE),
        ("JPEGImages/b.jpg", PICTURE),
        ("JPEGImages/empty.jpg", PICTURE),
        ("JPEGImages/empty.PNG", PICTURE),
        ("SegmentationClass/a.png", PICTURE),
    ])
    .open("");
    assert_eq!(members(&dataset), ["train a", "train empty", "val b"]);
    assert_problems(&dataset, &[(Kind::Unlabelled, "empty.jpg")]);
}

#[test]
fn yolo_rows_may_be_outlines_or_have_other_separators() {
    for row in [
        "0 0.125 0.5 0.25 0.25 0.375 0.5 0.25 0.75",
        "# class x y w h\n0.0\t0.25\t0.5\t0.25\t0.5\t0.93",
        "0 0,25 0,5 0,25 0,5",
        "0;0,25;0,5;0,25;0,5",
        "0, 0.25, 0.5, 0.25, 0.5",
    ] {
        let folder = Folder::of(&[("classes.txt", "stone"), ("a.txt", row), ("a.jpg", PICTURE)]);
        assert_eq!(boxes(&folder.open("")), ["a stone 8 12 24 36"], "{row}");
    }
    let posed =
        [("data.yaml", "names: [stone]\nkpt_shape: [1, 2]"), ("a.txt", &format!("{ROW} 0.9 0.9")), ("a.jpg", PICTURE)];
    assert_eq!(boxes(&Folder::of(&posed).open("")), ["a stone 8 12 24 36"]);
}

#[test]
fn labelme_shapes_become_boxes_and_an_embedded_picture_is_used() {
    let json = r#"{"imagePath": "..\\gone\\a.jpg", "imageData": "DATA", "shapes": [
        {"label": "clod", "shape_type": "circle", "points": [[2, 20], [5, 24]]},
        {"label": "stone", "points": [[10, 10], [20, 12], [15, 18]], "group_id": 1},
        {"label": "stone", "shape_type": "polygon", "points": [[30, 10], [40, 12], [35, 28]], "group_id": 1},
        {"label": "stone", "shape_type": "line", "points": [[1, 1], [9, 9]]}]}"#;
    let dataset = Folder::of(&[("a.json", &json.replace("DATA", &BASE64_STANDARD.encode(jpeg_with_exif(1))))]).open("");
    assert_eq!(boxes(&dataset), ["a clod 0 15 7 25", "a stone 10 10 40 28"]);
    assert_problems(&dataset, &[(Kind::LeftOut, "shape 4, a line")]);
    assert_eq!(fs::read(&dataset.samples[0].picture).unwrap(), jpeg_with_exif(1));
}

#[test]
fn cvat_shapes_become_the_boxes_round_them() {
    let xml = r#"<annotations><image name="sub/a.jpg" subset="Validation" width="64" height="48"><tag label="wet"/>
        <box label="a" xtl="20" ytl="20" xbr="40" ybr="30" rotation="90.00"/>
        <box label="b" xtl="20" ytl="20" xbr="30" ybr="30" rotation="45"/>
        <ellipse label="c" cx="30" cy="20" rx="10" ry="5" rotation="270"/>
        <polygon label="d" points="1.5,2;9,3;4,8"/><mask label="e" rle="1, 5" left="3" top="4" width="5" height="6"/>
        <points label="e" points="1,2"/></image></annotations>"#;
    let dataset = Folder::of(&[("annotations.xml", xml), ("images/Validation/sub/a.jpg", PICTURE)]).open("");
    let expected = ["a 25 15 35 35", "b 17.93 17.93 32.07 32.07", "c 25 10 35 30", "d 1.5 2 9 8", "e 3 4 8 10"];
    assert_eq!(boxes(&dataset), expected.map(|line| format!("a {line}")));
    assert_eq!(members(&dataset), ["val a"]);
    assert_problems(&dataset, &[(Kind::LeftOut, "sub/a.jpg, shape 6: <points>")]);
}

#[test]
fn cvat_tracks_fill_their_frames_until_they_go_outside() {
    let xml = r#"<annotations><meta><task><start_frame>0</start_frame><stop_frame>10</stop_frame>
        <frame_filter>step=2</frame_filter><original_size><width>64</width><height>48</height></original_size></task></meta>
        <track id="0" label="stone"><box frame="0" outside="0" xtl="0" ytl="0" xbr="10" ybr="10"/>
        <box frame="4" outside="0" xtl="20" ytl="0" xbr="30" ybr="10"/>
        <box frame="6" outside="1" xtl="20" ytl="0" xbr="30" ybr="10"/></track></annotations>"#;
    let folder = Folder::of(&[("annotations.xml", xml)]);
    [0, 2, 4, 6, 10].iter().for_each(|frame| folder.add(&format!("images/frame_{frame:06}.PNG"), PICTURE));
    let dataset = folder.open("annotations.xml");
    assert_eq!(
        boxes(&dataset),
        ["frame_000000 stone 0 0 10 10", "frame_000002 stone 10 0 20 10", "frame_000004 stone 20 0 30 10"]
    );
    assert_eq!((dataset.samples.len(), dataset.problems.len()), (5, 0));
}

#[test]
fn coco_truth_opens_without_pictures_and_keeps_what_its_figures_need() {
    let json = coco("a.jpg").replace(
        "24]}",
        r#"24]}, {"image_id": 0, "category_id": 1, "bbox": [60.1, 0, 30, 9], "area": 7.5, "iscrowd": 1}"#,
    );
    let folder = Folder::of(&[("test.json", &json)]);
    let options = ReadOptions { labels_only: true, ..ReadOptions::default() };
    let dataset = Dataset::open_with(&folder.path().join("test.json"), &options).unwrap();
    let sample = dataset.split("train").unwrap()[0];
    assert_eq!((sample.labels.len(), &sample.coco.as_ref().unwrap().id), (1, &CocoId::Number(0)));
    assert_eq!(
        sample.truths()[1],
        Truth { class_id: 0, xywh: [60.1, 0.0, 30.0, 9.0], area: 7.5, crowd: true, difficult: false }
    );
    assert!(folder.refusal().contains("its picture is not in"));
}

#[test]
fn a_folder_of_several_formats_or_none_is_not_guessed_at() {
    let folder = Folder::of(&[("a.jpg", PICTURE), ("notes.json", "{}")]);
    assert!(folder.refusal().contains("holds no VOC, COCO, YOLO, LabelMe or CVAT labels"));
    folder.add("a.txt", ROW);
    assert!(folder.refusal().contains("name the classes in order with --known-classes"));
    folder.add("a.xml", voc("stone", "1 1 9 9"));
    assert!(folder.refusal().contains("several formats (VOC, YOLO)"));
    assert_eq!(
        boxes(&folder.inspect_with(ReadOptions { format: Some(Format::Voc), ..ReadOptions::default() })),
        ["a stone 0 0 9 9"]
    );
}
