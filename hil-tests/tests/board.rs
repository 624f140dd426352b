//! The numbered scenarios, against the simulated board on a pty. `.ci/firmware` runs them against the firmware.

use std::process::Command;

use hil_tests::board::Bench;
use hil_tests::board::device::Simulated;
use serde_json::Value;

/// Each scenario's verdict by its first letter, and the page.
fn run(arguments: &[&str]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_hil")).current_dir(&folder).arg("--json").args(arguments).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let verdicts =
        report["outcomes"].as_array().unwrap().iter().map(|outcome| &outcome["verdict"].as_str().unwrap()[..1]);
    (verdicts.collect(), std::fs::read_to_string(folder.path().join("hil-report.html")).unwrap())
}

#[test]
fn pulses_and_switches_hold_and_the_report_has_their_histograms() {
    let (verdicts, page) = run(&["--only", "1,2,3,4,5,6,7,8,9,10"]);
    assert_eq!((verdicts.as_str(), page.matches("<svg").count()), ("pppppppppp", 19));
}

#[test]
fn each_fault_closes_the_valves_until_the_host_arms_again() {
    assert_eq!(run(&["--only", "11,12,13,14,15,16"]).0, "ppppps");
}

#[test]
fn a_board_given_by_its_port_opens_no_valve_without_leave() {
    let bench = Bench::free_running(Box::new(Simulated::default())).unwrap();
    let port = bench.port();
    let others = "2,3,4,5,6,7,8,9,11,12,13,14,15,16,17,18,19,20";
    // This host keeps real time, so on a busy machine it needs a long timeout.
    let config = tempfile::NamedTempFile::new().unwrap();
    let rig = include_str!("../rig.toml").replace("[timing]", "[timing]\nheartbeat_timeout_ms = 1000");
    std::fs::write(&config, rig).unwrap();
    let (port, config) = (port.to_str().unwrap(), config.path().to_str().unwrap());
    assert_eq!(run(&["--port", port, "--config", config, "--only", others]).0, "s".repeat(18));
    assert!(bench.state().trace.edges.iter().all(|edge| edge.valves() == 0));
}
