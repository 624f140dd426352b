use std::fmt::Write;
use std::fs;

use anyhow::{Result, bail};
use hil_tests::script::Script;
use potato_sorter::control::Settings;
use potato_sorter::domain::Class;
use potato_sorter::journal::{CoilPulse, Recording};
use potato_sorter::runtime::replay::replay;

use crate::procession;

const NAMES: [&str; 3] = ["encoder.csv", "frames.csv", "detections.csv"];

/// The three files as they stand after `ms`.
fn record(ms: u64) -> [String; 3] {
    let mut script = Script::new(&Settings::default(), procession(60, 30.0, |index| index % 3 == 0));
    let mut files =
        ["time_us,ticks\n", "frame,exposure_us,ready_us,image\n", "frame,x0,y0,x1,y1,class,score\n"].map(String::from);
    for step in 1..=ms {
        script.step(1000.0 + 300.0 * (step as f32 / 200.0).sin());
        writeln!(files[0], "{},{}", script.now_us, script.counter()).unwrap();
        if script.is_frame_due() && step + 30 <= ms {
            writeln!(files[1], "{step},{},{},", script.now_us, script.now_us + 30_000).unwrap();
            for found in script.detections() {
                let ([x0, y0, x1, y1], class) = (found.bounds.corners(), &Class::harvest()[found.class_id].name);
                writeln!(files[2], "{step},{x0:.1},{y0:.1},{x1:.1},{y1:.1},{class},{}", found.score).unwrap();
            }
        }
    }
    files
}

fn pulses(files: &[impl AsRef<[u8]>; 3]) -> Result<Vec<CoilPulse>> {
    let (folder, settings) = (tempfile::tempdir()?, Settings::default());
    for (name, text) in NAMES.iter().zip(files) {
        fs::write(folder.path().join(name), text)?;
    }
    let recording = Recording::open(folder.path(), settings.camera.size)?;
    Ok(replay(recording, &settings, &Class::harvest(), |_| bail!("no picture is needed"))?.1)
}

#[test]
fn files_cut_off_at_any_moment_give_the_same_pulses_up_to_it() {
    let whole = pulses(&record(3200)).unwrap();
    assert!(whole.len() >= 20);
    for ms in (1000..3200).step_by(97) {
        let until =
            |pulses: &[CoilPulse]| pulses.iter().filter(|pulse| pulse.on_us <= 1000 * ms).copied().collect::<Vec<_>>();
        assert_eq!(until(&pulses(&record(ms)).unwrap()), until(&whole), "{ms} ms");
    }
}

#[test]
fn files_as_spreadsheets_save_them_give_the_same_pulses() {
    let clean = record(2000);
    let variants: [fn(&str) -> Vec<u8>; 7] = [
        |text| text.replace(',', ";").replace('.', ",").into(),
        |text| text.replace(',', "\t").replace('\n', "\r\n").to_uppercase().into(),
        |text| format!("\u{feff}North field, row 3\n\n{}", text.replace('\n', "\n,,\n\n")).into(),
        |text| text.replace(',', " , ").into(),
        |text| {
            text.lines()
                .map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + ",note\n")
                .collect::<String>()
                .into()
        },
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("{text}2001000").into(),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(
            pulses(&clean.each_ref().map(|text| variant(text))).unwrap(),
            pulses(&clean).unwrap(),
            "variant {index}"
        );
    }
}

#[test]
fn a_bad_row_is_named_with_its_file_line_and_cause() {
    let cases = [
        (0, "500,4.29E+09", "encoder.csv, line 2: `ticks` is \"4.29E+09\", but must be a whole number"),
        (0, "1.000,5", "encoder.csv, line 2: `time_us` is \"1.000\""),
        (0, "9000,5", "encoder.csv, line 3: `time_us` is \"1000\", but must be no earlier than the row above"),
        (0, "#REF!,5", "encoder.csv, line 2: `time_us` is \"#REF!\""),
        (1, "0,900,800,", "frames.csv, line 2: `ready_us` is \"800\""),
        (2, "0,10,10,50,50,stoen,0.9", "detections.csv, line 2: `class` is \"stoen\""),
        (2, "0,10,10,50,50,stone,90", "`score` is \"90\", but must be from 0 to 1"),
        (2, "0,10,10,50,50,stone,0,9", "is there a comma in a number?"),
        (2, "0,10,nan,50,50,stone,0.9", "`y0` is \"nan\""),
        (2, "0,900,10,950,50,stone,0.9", "outside a picture of 640x480"),
        (2, "9999,10,10,50,50,stone,0.9", "sort the rows by frame"),
    ];
    for (file, row, expected) in cases {
        let mut files = record(300);
        files[file] = files[file].replacen('\n', &format!("\n{row}\n"), 1);
        let error = format!("{:#}", pulses(&files).unwrap_err());
        assert!(error.contains(expected), "{row}: {error}");
    }
}
