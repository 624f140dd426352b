//! `record`, as a user meets it. Each recording must be one that `replay` takes, however it ended.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::{DEMO, json, refusal, sorter};

/// With a coarse camera, and an encoder that counts down.
fn rig() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let rig = DEMO.replace("640x480", "160x120").replace("mm_per_px = 1.4", "mm_per_px = 5.6");
    fs::write(folder.path().join("rig.toml"), rig.replace("[belt]", "[belt]\nencoder_reversed = true")).unwrap();
    folder
}

fn replayed_frames(folder: &Path) -> u64 {
    let report = json(sorter(folder, "replay rec --config rig.toml --pulses pulses.csv").output().unwrap());
    report["frames"].as_u64().unwrap()
}

#[test]
fn a_recording_is_paced_by_the_belt_holds_the_encoder_s_own_count_and_is_never_replaced() {
    let folder = rig();
    let record = "record rec --config rig.toml --seconds 2";
    let recorded = json(sorter(folder.path(), record).output().unwrap());
    let (pictures, belt_m) = (recorded["pictures"].as_u64().unwrap(), recorded["belt_m"].as_f64().unwrap());
    assert!((1.8..2.4).contains(&belt_m) && (5..=33).contains(&pictures), "{recorded}");
    assert_eq!(replayed_frames(folder.path()), pictures);

    let read = || fs::read_to_string(folder.path().join("rec/encoder.csv")).unwrap();
    let encoder = read();
    let counts: Vec<u32> = encoder.lines().skip(1).map(|row| row.split_once(',').unwrap().1.parse().unwrap()).collect();
    assert!((counts[counts.len() - 1].wrapping_sub(counts[0]) as i32) < -7000);
    assert!(refusal(folder.path(), record).contains("not empty"));
    assert_eq!(read(), encoder);
}

#[test]
fn a_recording_survives_ctrl_c_and_a_kill() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let folder = rig();
        let mut command = sorter(folder.path(), "record rec --config rig.toml --seconds 120");
        let mut record = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while !fs::read_to_string(folder.path().join("rec/frames.csv")).is_ok_and(|rows| rows.contains(".jpg")) {
            assert!(record.try_wait().unwrap().is_none(), "it ended with no picture");
            thread::sleep(Duration::from_millis(50));
        }
        kill(Pid::from_raw(record.id() as i32), signal).unwrap();
        assert_eq!(record.wait().unwrap().success(), signal == Signal::SIGINT);
        assert!(replayed_frames(folder.path()) > 0);
    }
}

#[test]
fn a_recording_that_runs_out_of_room_ends_on_a_whole_row_and_says_so() {
    let folder = rig();
    let limited = "trap '' XFSZ; ulimit -f 40; exec \"$0\" record rec --config rig.toml --seconds 120";
    let mut command = Command::new("sh");
    let output =
        command.args(["-c", limited, env!("CARGO_BIN_EXE_potato-sorter")]).current_dir(&folder).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && message.contains("can be read up to there"), "{message}");
    assert!(fs::read_to_string(folder.path().join("rec/encoder.csv")).unwrap().ends_with('\n'));
    assert!(replayed_frames(folder.path()) > 0);
}
