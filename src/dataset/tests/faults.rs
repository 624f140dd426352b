//! What goes wrong in users' label files.

use super::*;
use crate::files;

#[test]
fn decimal_voc_corners_are_read_and_others_are_refused() {
    let folder = Folder::of(&[("a.xml", &voc("clod", "11.5 21,25 3e1 40.0")), ("a.jpg", PICTURE)]);
    assert_eq!(boxes(&folder.open("")), ["a clod 10.5 20.25 30 40"]);
    for (corners, cause) in [("1 NaN 9 9", "<ymin> is `NaN`"), ("0.1 0.1 0.9 0.9", "its corners are shares")] {
        folder.add("a.xml", voc("clod", corners));
        assert!(folder.refusal().contains(&format!("a.xml: object 1: {cause}")), "{}", folder.refusal());
    }
}

#[test]
fn absent_voc_tags_have_defaults_and_a_needed_one_is_named_with_its_object() {
    let folder = Folder::of(&[("a.xml", &voc("clod", "1 1 9 9")), ("a.jpg", PICTURE)]);
    let sample = &folder.open("").samples[0];
    assert_eq!((sample.size.to_string(), sample.labels[0].difficult), ("64x48".into(), false));
    folder
        .add("a.xml", voc("clod", "1 1 9 9").replace("</annotation>", "<object><name>x</name></object></annotation>"));
    assert_problems(&folder.inspect(), &[(Kind::BadObject, "a.xml: object 2: it has no <bndbox>")]);
}

#[test]
fn a_size_of_zero_gives_way_to_the_picture_and_another_size_is_an_error() {
    let labels = voc("clod", "1 1 9 9");
    let files = [
        ("a.xml", &*sized(&labels, 0, 0)),
        ("a.jpg", PICTURE),
        ("b.xml", &sized(&labels, 128, 96)),
        ("b.jpg", PICTURE),
    ];
    let dataset = Folder::of(&files).inspect();
    assert_eq!(dataset.samples[0].size.to_string(), "64x48");
    assert_problems(
        &dataset,
        &[(Kind::WrongSize, "b.xml: it labels a 128x96 picture, but the picture is 64x48"), (Kind::NoSize, "a.xml")],
    );
}

#[test]
fn boxes_drawn_before_an_exif_turn_are_turned_with_the_pixels() {
    for orientation in 5..=8 {
        let folder = Folder::of(&[("a.xml", &sized(&voc("clod", "9 9 24 16"), 64, 48))]);
        folder.add("a.jpg", jpeg_with_exif(orientation));
        let dataset = folder.open("");
        assert_problems(&dataset, &[(Kind::Turned, "boxes are turned")]);
        let bounds = dataset.samples[0].labels[0].bounds;
        for (x, y, pixel) in files::read_picture(&dataset.samples[0].picture).unwrap().enumerate_pixels() {
            let is_inside =
                (bounds.x0..bounds.x1).contains(&(x as f32)) && (bounds.y0..bounds.y1).contains(&(y as f32));
            assert_eq!(pixel[0] > 128, is_inside, "orientation {orientation} at {x}, {y}");
        }
    }
}

#[test]
fn an_exif_turn_that_the_size_cannot_settle_is_flagged() {
    let labels = voc("clod", "9 9 24 16");
    let folder = Folder::of(&[
        ("settled.xml", &sized(&labels, 48, 64)),
        ("half.xml", &sized(&labels, 64, 48)),
        ("unsized.xml", &labels),
    ]);
    for (name, orientation) in [("settled.jpg", 6), ("half.jpg", 3), ("unsized.jpg", 6)] {
        folder.add(name, jpeg_with_exif(orientation));
    }
    let dataset = folder.open("");
    assert_problems(&dataset, &[(Kind::Turned, "half.xml"), (Kind::Turned, "unsized.xml")]);
    assert!(boxes(&dataset).iter().all(|line| line.ends_with("8 8 24 16")));
}

#[test]
fn an_encoding_is_marked_declared_or_given_and_never_guessed() {
    let shift_jis = |text: &str| encoding_rs::SHIFT_JIS.encode(text).0.into_owned();
    let given = || ReadOptions { encoding: Some(encoding_rs::SHIFT_JIS), ..ReadOptions::default() };
    let folder = Folder::of(&[("a.txt", "0 .5 .5 .5 .5"), ("a.jpg", PICTURE)]);
    let utf_16: Vec<_> = "\u{feff}石\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in ["\u{feff}石\r\n".into(), "石".into(), utf_16, shift_jis("石")] {
        folder.add("classes.txt", list);
        assert_eq!(folder.inspect_with(given()).classes, ["石"]);
    }
    assert!(folder.refusal().contains("classes.txt: it is not UTF-8 text; name its encoding with --encoding"));
    let folder = Folder::of(&[("a.jpg", PICTURE)]);
    folder.add("a.xml", shift_jis(&format!("<?xml version='1.0' encoding='Shift_JIS'?>{}", voc("石", "1 1 9 9"))));
    assert_eq!(folder.open("").classes, ["石"]);
}

#[test]
fn class_names_match_by_one_rule_and_each_slip_is_listed_with_its_files() {
    let folder = Folder::of(&[]);
    for (name, class) in
        [("a", " Ishi "), ("b", "STONE\u{7f}"), ("c", "dokai"), ("d", "Baresho"), ("e", "potatoe"), ("f", "potatoe")]
    {
        folder.add(&format!("{name}.xml"), voc(class, "1 1 9 9"));
        folder.add(&format!("{name}.jpg"), PICTURE);
    }
    let dataset = folder.open("");
    assert_eq!(dataset.classes, ["potato", "clod", "stone", "potatoe"]);
    assert_problems(
        &dataset,
        &[(Kind::SuspectClass, "e.xml: the class `potatoe`"), (Kind::SuspectClass, "--alias 'potatoe=potato'")],
    );
    let fixed =
        ReadOptions { known_classes: ["stone", "Potato", "clod"].map(String::from).into(), ..ReadOptions::default() };
    assert_problems(
        &folder.inspect_with(fixed.clone()),
        &[(Kind::UnknownClass, "e.xml"), (Kind::UnknownClass, "f.xml")],
    );
    let mended = folder.inspect_with(ReadOptions { aliases: vec![("Potatoe".into(), "baresho".into())], ..fixed });
    assert_problems(&mended, &[]);
    assert_eq!(mended.samples.iter().map(|sample| sample.labels[0].class_id).collect::<Vec<_>>(), [0, 0, 2, 1, 1, 1]);
}

#[test]
fn a_class_list_keeps_its_order_and_a_shortened_or_reordered_one_is_refused() {
    let folder = Folder::of(&[
        ("classes.txt", "stone\nclod\npotato"),
        ("a.txt", "0 .5 .5 .5 .5\n2 .2 .2 .1 .1"),
        ("a.jpg", PICTURE),
    ]);
    assert_eq!(folder.open("").classes, ["stone", "clod", "potato"]);
    folder.add("classes.txt", "stone");
    assert!(folder.refusal().contains("a.txt: line 2: its class is 2, but the class list has 1 names"));
    folder.add("data.yaml", "names: [potato, clod, stone]");
    assert!(folder.refusal().contains("classes.txt: its classes (stone) differ from those of"));
}

#[test]
fn coco_ids_may_have_gaps_and_an_unused_parent_is_left_out_aloud() {
    let coco = r#"{"images": [{"id": 0, "file_name": "a.jpg", "width": 64, "height": 48}],
        "categories": [{"id": 90, "name": "potato", "supercategory": "potato"},
            {"id": 0, "name": "belt", "supercategory": "none"}, {"id": 3, "name": "stone", "supercategory": "belt"}],
        "annotations": [{"id": 1, "image_id": 0.0, "category_id": 90.0, "bbox": [1, 2, 3, 4]},
            {"id": 2, "image_id": "0", "category_id": 3, "bbox": ["5", "6", "7.5", "8"]}]}"#;
    let dataset = Folder::of(&[("_annotations.coco.json", coco), ("a.jpg", PICTURE)]).open("");
    assert_eq!(boxes(&dataset), ["a potato 1 2 4 6", "a stone 5 6 12.5 14"]);
    assert_eq!(
        (&dataset.classes, &dataset.category_ids),
        (&vec!["stone".into(), "potato".into()], &[(3, 0), (90, 1)].into())
    );
    assert_problems(&dataset, &[(Kind::UnusedClass, "category 0, `belt`, only groups the others")]);
}

#[test]
fn corners_may_come_in_any_order_and_a_box_with_no_area_is_reported() {
    let shape = |points| format!(r#"{{"label": "clod", "shape_type": "rectangle", "points": {points}}}"#);
    let shapes = format!(r#"{{"shapes": [{}, {}]}}"#, shape("[[30, 5], [10, 20]]"), shape("[[7, 7], [7, 20]]"));
    let dataset = Folder::of(&[("a.json", &shapes), ("a.jpg", PICTURE)]).open("");
    assert_eq!(boxes(&dataset), ["a clod 10 5 30 20"]);
    assert_problems(&dataset, &[(Kind::LeftOut, "a.json: shape 2: it has no area")]);
    assert_eq!(
        boxes(&Folder::of(&[("a.xml", &voc("clod", "30 40 11 21")), ("a.jpg", PICTURE)]).open("")),
        ["a clod 10 20 30 40"]
    );
}

#[test]
fn a_small_overshoot_is_clipped_and_counted_and_a_large_one_is_refused_by_line() {
    let folder = Folder::of(&[("obj.names", "clod"), ("a.txt", "0 0.5 0.5 1.004 0.5\n"), ("a.jpg", PICTURE)]);
    let dataset = folder.open("");
    assert_eq!(boxes(&dataset), ["a clod 0 12 64 36"]);
    assert_problems(&dataset, &[(Kind::Clipped, "a.txt: line 1: it reaches 0.13 px past the edge")]);
    folder.add("a.txt", "0 .5 .5 .1 .1\r\n\r\n0 1.1 .5 .2 .2\r\n0 30 20 10 10\r\n");
    assert_problems(
        &folder.inspect(),
        &[(Kind::BadObject, "a.txt: line 3: it reaches 13 px outside"), (Kind::BadObject, "not pixels")],
    );
}

#[test]
fn empty_pictures_are_kept_and_told_from_unlabelled_ones() {
    let files = [("obj.names", "clod"), ("a.txt", "0 .5 .5 .5 .5"), ("empty.txt", "\n")];
    let folder = Folder::of(&[&files[..], &["a.jpg", "empty.jpg", "unseen.jpg"].map(|name| (name, PICTURE))].concat());
    let dataset = folder.open("");
    assert_eq!(members(&dataset), ["train a", "train empty"]);
    assert_problems(&dataset, &[(Kind::Unlabelled, "unseen.jpg")]);
    let dataset = folder.inspect_with(ReadOptions { unlabelled_as_empty: true, ..ReadOptions::default() });
    assert_eq!(members(&dataset), ["train a", "train empty", "train unseen"]);
}

#[test]
fn every_problem_is_named_once_and_the_sound_files_are_still_read() {
    let good = voc("clod", "1 1 9 9");
    let folder = Folder::of(&[
        ("broken.xml", "<annotation>"),
        ("broken.jpg", PICTURE),
        ("good.jpg", PICTURE),
        ("text.jpg", "words"),
    ]);
    ["good", "orphan", "text", "twin", "cut"].iter().for_each(|name| folder.add(&format!("{name}.xml"), &good));
    ["twin.jpg", "twin.png"].iter().for_each(|name| folder.add(name, PICTURE));
    folder.add("cut.jpg", jpeg_with_exif(1).split_last_chunk::<9>().unwrap().0);
    folder.add("ImageSets/Main/val.txt", "good\nbroken\ngone\n");
    let dataset = folder.inspect();
    let expected = [
        (Kind::BadFile, "val.txt: line 3: `gone` has no label file"),
        (Kind::BadFile, "broken.xml: it is not well-formed XML"),
        (Kind::MissingPicture, "orphan.xml: its picture is not in"),
        (Kind::BadPicture, "cut.jpg: it was cut short"),
        (Kind::BadPicture, "text.jpg: it is not a JPEG"),
        (Kind::BadPicture, "twin.xml: its picture could be"),
        (Kind::Unlabelled, "twin.png"),
    ];
    assert_problems(&dataset, &expected);
    assert!(boxes(&dataset).contains(&"good clod 0 0 9 9".into()) && folder.refusal().contains("has 6 errors"));
}
