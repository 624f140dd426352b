//! `teach` and `dataset mine`, as a user meets them. `.ci/teach` checks how well a whole course sorts.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::{refusal, result, sorter};

fn simulate(folder: &Path, name: &str, batch: &str, seconds: u32) {
    let belt = format!("--field peat --rod-web --every-mm 300 --batch {batch} --seconds {seconds}");
    result(folder, &format!("simulate recording {name} {belt}"));
}

#[test]
fn a_model_taught_too_briefly_is_called_unfit_and_replaces_none() {
    let work = tempfile::tempdir().unwrap();
    let folder = work.path();
    for (name, batch, seconds) in [("bare", "empty", 2), ("<tubers>", "potato", 3), ("rocks", "stone", 3)] {
        simulate(folder, name, batch, seconds);
    }
    let in_use = include_bytes!("../../configs/starter-model.safetensors");
    fs::write(folder.join("model"), in_use).unwrap();
    // The starter takes these tubers for stones, and one step will not change its mind.
    let teach = "teach --empty bare --keep <tubers> --eject Flint=rocks/frames --steps 1 --out model";
    let output = sorter(folder, teach).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && message.contains("not fit to sort with"), "{message}");
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    let batches = summary["batches"].as_array().unwrap();
    assert_eq!(
        [&batches[0]["name"], &batches[0]["role"], &batches[1]["name"], &batches[1]["role"]],
        ["<tubers>", "keep", "flint", "eject"]
    );
    assert!(batches.iter().all(|batch| batch["held_out"].as_u64() > Some(10)), "{summary}");

    let (bundle, page) =
        (fs::read(folder.join("model.unfit")).unwrap(), fs::read_to_string(folder.join("model.html")).unwrap());
    let manifest = String::from_utf8_lossy(&bundle);
    assert!(manifest.contains("model-labelled") && manifest.contains("512x384"));
    assert!(page.contains("&lt;tubers&gt;") && !page.contains("<tubers>"));
    assert!(fs::read(folder.join("model")).unwrap() == in_use);
    assert!(!folder.join("model.teaching").exists());
}

#[test]
fn batches_that_cannot_teach_are_refused_with_advice() {
    let work = tempfile::tempdir().unwrap();
    let folder = work.path();
    for (name, batch, seconds) in [("bare", "empty", 2), ("potato", "potato", 3), ("stone", "empty", 1)] {
        simulate(folder, name, batch, seconds);
    }
    fs::create_dir(folder.join("nothing")).unwrap();
    for (arguments, cause) in [
        ("--empty bare --keep potato --eject stone --out model", "stone has 0 usable objects"),
        ("--empty bare --keep potato --eject nothing --out model", "nothing has no pictures"),
        ("--empty bare --keep potato --eject stone=potato --out model", "named twice"),
        ("--empty bare --keep stone --eject potato --out model", "--eject names `potato`"),
        ("--empty stone --keep potato --eject bare --out model", "it takes 5"),
        ("--empty bare --keep potato --eject stone --out potato/frames.csv", "would be replaced"),
    ] {
        let message = refusal(folder, &format!("teach {arguments}"));
        assert!(message.contains(cause), "{arguments}: {message}");
    }
    assert!(!folder.join("model").exists() && folder.join("model.html").exists());
}

#[test]
fn mined_pictures_are_a_data_set_for_either_tool() {
    let work = tempfile::tempdir().unwrap();
    simulate(work.path(), "rec", "mixed", 3);
    for tool in ["labelme", "cvat"] {
        let mined = result(work.path(), &format!("dataset mine rec {tool} --to {tool} --count 3"));
        let checked = result(work.path(), &format!("dataset check {tool}"));
        assert_eq!((&checked["images"], &checked["boxes"]), (&3.into(), &mined["boxes"]));
    }
    assert!(refusal(work.path(), "dataset mine rec rec").contains("not empty"));
}
