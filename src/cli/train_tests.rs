//! `train` and `ablate`, as a user meets them.

use std::fs;

use serde_json::json;

use crate::{refusal, result};

const QUICK: &str = "--init starter --size 64x64 --epochs 1 --threads 1";

#[test]
fn a_set_with_no_val_gives_up_a_tenth_and_its_labels_are_never_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    result(folder, "simulate dataset belt --count 200 --size 64x64");
    fs::remove_dir_all(folder.join("belt/ImageSets")).unwrap();
    let trained = result(folder, &format!("train belt {QUICK} --batch 32 --p3-attention --salw --out model"));
    let [pictures, held_out] = ["pictures", "val_pictures"].map(|key| trained[key].as_u64().unwrap());
    assert!(pictures + held_out == 200 && (10..=30).contains(&held_out), "{trained}");
    assert!(trained["val"]["ap50"].as_f64().unwrap() > 0.0 && folder.join("model.curves.svg").exists(), "{trained}");
    assert_eq!(result(folder, "eval belt --model model")["images"], held_out);
    assert_eq!(result(folder, &format!("train belt {QUICK} --batch 32 --keep last --out model"))["pictures"], 200);
    assert!(refusal(folder, "tune belt --model model").contains("trained on these pictures"));
    let message = refusal(folder, &format!("train belt {QUICK} --out belt/Annotations/000003.xml"));
    assert!(message.contains("000003.xml") && message.contains("not a model"), "{message}");
}

#[test]
fn jobs_of_a_comparison_run_alone_in_any_order_and_are_not_done_twice() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    result(folder, "simulate dataset belt --count 16 --size 64x64");
    let ablate = |more: &str| format!("ablate belt {QUICK} --seeds 2 --out runs {more}");
    assert!(refusal(folder, &ablate("--job 0")).contains("dataset split") && !folder.join("runs").exists());
    for (split, members) in [("train", 0..8), ("val", 8..12), ("test", 12..16)] {
        let names: String = members.map(|n| format!("{n:06}\n")).collect();
        fs::write(folder.join(format!("belt/ImageSets/Main/{split}.txt")), names).unwrap();
    }
    result(folder, &ablate("--job 9"));
    let table = result(folder, &ablate("--job 5"));
    assert_eq!(table["missing_jobs"], json!([0, 1, 2, 3, 4, 6, 7, 8]));
    let [baseline, both] = [0, 4].map(|row| &table["variants"][row]);
    let gain =
        both["figures"]["ap_pct"]["mean"].as_f64().unwrap() - baseline["figures"]["ap_pct"]["mean"].as_f64().unwrap();
    assert_eq!((&both["variant"], &both["less_baseline"]["ap_pct"]["mean"]), (&json!("P3+SimOTA"), &json!(gain)));
    let written = || fs::metadata(folder.join("runs/baseline-seed-1.safetensors")).unwrap().modified().unwrap();
    let before = written();
    fs::remove_file(folder.join("runs/baseline-seed-1.json")).unwrap();
    assert_eq!((result(folder, &ablate("--job 5")), written()), (result(folder, &ablate("--table")), before));
    assert_eq!(result(folder, &ablate("--table")), table);
    assert!(refusal(folder, &ablate("--job 10")).contains("0 to 9"));
    assert!(refusal(folder, &ablate("--batch 4")).contains("other settings"));
}
