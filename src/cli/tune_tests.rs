//! `eval`, `tune` and `import`, as a user meets them.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{refusal, result};

const STARTER: &[u8] = include_bytes!("../../configs/starter-model.safetensors");
const RIG: &str = include_str!("../../configs/reference-rig.toml");

/// A few simulated pictures in `set`, and the starter as `model`.
fn workshop() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    result(folder.path(), "simulate dataset set --count 20 --seed 9");
    fs::write(folder.path().join("model"), STARTER).unwrap();
    folder
}

#[test]
fn changed_labels_change_the_next_result_and_bad_detections_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, value: Value| fs::write(folder.path().join(name), value.to_string()).unwrap();
    let found = json!({"image_id": 7, "category_id": 30.0, "bbox": [10, 10, 50, 50], "score": 0.9});
    write("found.json", json!([found]));
    let command = "eval truth.json --detections found.json";
    for (category, ap, pmr) in [(30, 1.0, Value::Null), (10, 0.0, 100.0.into())] {
        let annotation = json!({"id": 1, "image_id": 7, "category_id": category, "bbox": [10, 10, 50, 50]});
        let categories = json!([{"id": 10, "name": "Potato"}, {"id": 30, "name": "ishi"}]);
        let image = json!({"id": 7, "file_name": "a.jpg", "width": 99, "height": 99});
        write("truth.json", json!({"images": [image], "annotations": [annotation], "categories": categories}));
        let figures = result(folder.path(), command);
        assert_eq!((&figures["ap"], &figures["pmr_pct"]), (&ap.into(), &pmr));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    assert!(refusal(folder.path(), &format!("{command} --report truth.json")).contains("would be replaced"));
    for (key, value, cause) in [
        ("image_id", json!(8), "has no image 8"),
        ("category_id", json!(2), "it has: 10 potato, 30 stone"),
        ("score", json!(90), "from 0 to 1"),
        ("bbox", json!([60, 60, -50, -50]), "width and height"),
    ] {
        let mut bad = found.clone();
        bad[key] = value;
        write("found.json", json!([found, bad]));
        let message = refusal(folder.path(), command);
        assert!(message.contains("found.json: detection 2") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_bundle_changes_only_if_a_setting_qualifies_and_then_gives_the_reported_figures() {
    let workshop = workshop();
    let folder = workshop.path();
    assert!(refusal(folder, "tune set --model model").contains("too few potatoes"));
    assert_eq!(fs::read(folder.join("model")).unwrap(), STARTER);
    let tuned = result(folder, "tune set --model model --max-pmr 60 --min-idr 10 --report a.html --csv a.csv");
    let figures = result(folder, "eval set --model model");
    for key in ["potato_conf", "impurity_conf", "nms_iou", "pmr_pct", "idr_pct", "f1"] {
        assert!(tuned[key].is_f64() && tuned[key] == figures[key], "{key}: {tuned}");
    }
    assert_eq!(fs::read_to_string(folder.join("a.csv")).unwrap().lines().count(), 1 + 39_606);
}

#[test]
fn a_wrong_order_of_classes_is_refused_with_the_right_one() {
    let workshop = workshop();
    let message = refusal(workshop.path(), "import model set --classes clod,potato,stone --out named");
    assert!(
        message.contains("--classes \"potato,clod,stone\"") && !workshop.path().join("named").exists(),
        "{message}"
    );
    let imported = result(workshop.path(), "import model set --classes Baresho,dokai,ishi --eject stone --out named");
    assert_eq!(imported["classes"][1], json!({"name": "clod", "role": "keep"}));
    let renamed = result(workshop.path(), "import named --unchecked --classes potato,clod,stone --out renamed");
    assert_eq!(renamed["classes"], imported["classes"]);
}

#[test]
fn no_output_replaces_a_file_of_another_kind_and_potatoes_are_never_ejected() {
    let workshop = workshop();
    let folder = workshop.path();
    fs::write(folder.join("rig.toml"), "version = 1").unwrap();
    for command in [
        "import model --unchecked --out",
        "tune set --model model --out",
        "tune set --model model --csv",
        "eval set --model model --report",
        "export --model model --out",
        "train set --out",
        "teach --empty a --keep b=b --eject c=c --out",
        "teach --empty a --keep b=b --eject c=c --out new --report",
    ] {
        assert!(refusal(folder, &format!("{command} rig.toml")).contains("replaced"), "{command}");
        assert!(refusal(folder, &format!("{command} folder/")).contains("is a folder"), "{command}");
    }
    assert_eq!(fs::read(folder.join("rig.toml")).unwrap(), b"version = 1");
    for command in ["train set", "import model --unchecked"] {
        assert!(refusal(folder, &format!("{command} --eject Potato --out new")).contains("--eject names `Potato`"));
    }
}

/// 400 objects at 1 m/s, in five lanes, which the detector names as `look` says.
fn record(folder: &Path, look: impl Fn(usize) -> (&'static str, f32)) {
    let [mut encoder, mut frames, mut detections] =
        ["time_us,ticks\n", "frame,exposure_us,ready_us\n", "frame,x0,y0,x1,y1,class,score\n"].map(String::from);
    for ms in (0..26_000).step_by(5) {
        writeln!(encoder, "{},{}", 1000 * ms, 4 * ms).unwrap();
    }
    for ms in (0..26_000).step_by(40) {
        writeln!(frames, "{ms},{},{}", 1000 * ms, 1000 * ms + 30_000).unwrap();
        for index in 0..400 {
            let (x, y, (class, score)) = (80 + 110 * (index % 5), (ms as f32 - 60.0 * index as f32) / 1.4, look(index));
            if (0.0..445.0).contains(&y) {
                writeln!(detections, "{ms},{x},{y},{},{},{class},{score}", x + 35, y + 35.0).unwrap();
            }
        }
    }
    fs::create_dir(folder).unwrap();
    for (name, text) in [("encoder.csv", encoder), ("frames.csv", frames), ("detections.csv", detections)] {
        fs::write(folder.join(name), text).unwrap();
    }
}

#[test]
fn batches_are_counted_by_object_and_the_sensitivity_found_parts_them() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rig.toml"), RIG).unwrap();
    record(&folder.path().join("crop"), |index| if index % 20 == 0 { ("clod", 0.65) } else { ("potato", 0.95) });
    record(&folder.path().join("stones"), |_| ("stone", 0.85));
    let tuned = result(folder.path(), "tune --batch potato=crop --batch stone=stones --config rig.toml");
    let counts = |at: &Value| ["pmr", "idr"].map(|rate| ["count", "of"].map(|key| at[rate][key].as_u64().unwrap()));
    assert_eq!(counts(&tuned), [[0, 400], [400, 400]]);
    assert_eq!(counts(&tuned["recordings"]["levels"][10]), [[20, 400], [400, 400]]);
    assert!(tuned["presets"]["thorough"].as_f64().unwrap() < 50.0, "{}", tuned["presets"]);
}
