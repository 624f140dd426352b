use std::fmt::Write;
use std::fs;

use anyhow::{Result, bail};
use hil_tests::script::{Script, Thing};
use potato_sorter::control::Settings;
use potato_sorter::domain::Class;
use potato_sorter::journal::{CoilPulse, Recording};
use potato_sorter::runtime::replay::replay;

use crate::procession;

const NAMES: [&str; 3] = ["encoder.csv", "frames.csv", "detections.csv"];

/// The three files as they stand after `ms`.
fn record(ms: u64) -> [String; 3] {
    record_belt(ms, procession(60, 30.0, |index| index % 3 == 0), 1.0)
}

fn record_belt(ms: u64, things: Vec<Thing>, speed_share: f32) -> [String; 3] {
    let mut script = Script::new(&Settings::default(), things);
    let mut files =
        ["time_us,ticks\n", "frame,exposure_us,ready_us,image\n", "frame,x0,y0,x1,y1,class,score\n"].map(String::from);
    for step in 1..=ms {
        script.step(speed_share * (1000.0 + 300.0 * (step as f32 / 200.0).sin()));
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
    for ms in (0..60).chain((60..3200).step_by(97)) {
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

/// Changes the numbers in some columns of a file.
fn rewritten(text: &str, columns: &[usize], change: fn(f64) -> f64) -> String {
    let cell = |(column, cell): (usize, &str)| match cell.parse() {
        Ok(number) if columns.contains(&column) => change(number).to_string(),
        _ => cell.to_owned(),
    };
    text.lines().map(|line| line.split(',').enumerate().map(cell).collect::<Vec<_>>().join(",") + "\n").collect()
}

#[test]
fn an_unusable_recording_is_named_with_its_file_and_cause() {
    type Case = (usize, &'static [usize], fn(f64) -> f64, [&'static str; 2]);
    let cases: [Case; 8] = [
        (0, &[0], |us| us / 1000.0, ["encoder.csv, line ", "`time_us` is in microseconds"]),
        (0, &[0], |us| us + 1e9, ["encoder.csv runs from 1000001000", "on one clock"]),
        (0, &[1], |ticks| ticks % 65_536.0, ["encoder.csv, line 6", "wraps only at 32 bits"]),
        (0, &[1], |ticks| f64::from(u32::MAX) - ticks, ["encoder.csv counts one way", "`belt.encoder_reversed`"]),
        (1, &[1, 2], |us| us / 1000.0, ["frames.csv has", "must be in microseconds"]),
        (1, &[1, 2], |us| us + 1e9, ["frames.csv from 1000048000", "on one clock"]),
        (2, &[1, 2, 3, 4], |px| px / 640.0, ["detections.csv has no box", "not from 0 to 1"]),
        (2, &[0], |frame| frame + 1.0, ["detections.csv has rows", "none of them is in frames.csv"]),
    ];
    for (file, columns, change, expected) in cases {
        let mut files = record(3000);
        files[file] = rewritten(&files[file], columns, change);
        let error = format!("{:#}", pulses(&files).expect_err(expected[0]));
        assert!(expected.iter().all(|part| error.contains(part)), "{expected:?}: {error}");
    }
}

#[test]
fn an_empty_standing_or_reversing_belt_is_no_error() {
    let in_view =
        || (0..12).map(|index| Thing::stone(350.0 + 7.0 * index as f64, 50.0 + 60.0 * index as f32, 40.0)).collect();
    for (things, speed_share) in [(Vec::new(), 1.0), (Vec::new(), -1.0), (in_view(), 0.0), (in_view(), -0.5)] {
        assert_eq!(pulses(&record_belt(3000, things, speed_share)).unwrap(), [], "{speed_share}");
    }
}

#[test]
fn a_last_reading_with_no_line_ending_is_read_only_if_it_is_whole() {
    let cases = [
        ("time_us,ticks\n0,20000\n1000,20004\n2000,20008", 20_008),
        ("time_us,ticks\n0,20000\n1000,20004\n2000,2000", 20_004),
        ("time_us,ticks\r\n0,20000\r\n1000,20004\r\n2000,2000\r\n", 2000),
        ("time_us,ticks\n0,40\n1000,44\n2000,4", 44),
        ("time_us,ticks\n0,1005\n1000,1001\n2000,997", 997),
        ("time_us,ticks\n0,4294967290\n1000,4294967295\n2000,4", 4),
        ("ticks,time_us\n20000,0\n20004,1000\n20008,20", 20_004),
    ];
    for (text, expected) in cases {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(NAMES[0]), text).unwrap();
        fs::write(folder.path().join(NAMES[1]), "frame,exposure_us,ready_us\n").unwrap();
        let mut recording = Recording::open(folder.path(), Settings::default().camera.size).unwrap();
        let last = std::iter::from_fn(|| recording.next_reading().unwrap()).last();
        assert_eq!(last.unwrap().counter, expected, "{text:?}");
    }
}
