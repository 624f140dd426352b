//! The built program, with each stack as its camera and a simulated valve board on a pty.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

use super::gstreamer::record;
use super::*;

/// Runs for three seconds.
fn assert_runs_from(folder: &Path, capture: &str) {
    let (harvester, ..) = hil_tests::start_harvester(&hil_tests::rig(), 500.0);
    let slow_rig = REFERENCE.replace("fps = 55", "fps = 25").replace("max_speed_mm_s = 2100", "max_speed_mm_s = 1000");
    let timing = "[timing]\nheartbeat_timeout_ms = 1000";
    let text = format!("{slow_rig}\n{timing}\n[board]\nport = {:?}\n[capture]\n{capture}", harvester.port());
    fs::write(folder.join("rig.toml"), text).unwrap();
    let output = Command::new(hil_tests::built_sorter())
        .args(["run", "--json", "--seconds", "3", "--config"])
        .args([folder.join("rig.toml"), "--data".into(), folder.join("data")])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!((20..=85).contains(&result["frames"].as_u64().unwrap()), "{result}");
    assert!(result["frames_inferred"].as_u64().unwrap() >= 2 && result["valves_closed"] == true, "{result}");
}

#[test]
fn it_runs_from_a_video() {
    let folder = tempdir().unwrap();
    let pipeline = "videotestsrc num-buffers=20 ! video/x-raw,width=640,height=480,framerate=25/1 ! jpegenc ! qtmux";
    record(pipeline, &folder.path().join("belt.mov"));
    assert_runs_from(folder.path(), "video = 'belt.mov'\nrepeat = true");
}

#[test]
fn it_runs_from_the_fake_genicam_camera() {
    assert_runs_from(tempdir().unwrap().path(), "aravis_fake = true");
}

#[test]
#[ignore = "needs the kernel's vivid driver"]
fn it_runs_from_vivid() {
    assert_runs_from(tempdir().unwrap().path(), &format!("v4l2 = '{}'", vivid::device_file()));
}
