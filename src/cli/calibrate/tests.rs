//! `calibrate`, as a user meets it: on a rehearsal rig, on saved pictures, and on a valve board at a serial port.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use potato_sorter::config::Config;
use potato_sorter::sim::{LiveHarvester, Machine};
use serde_json::Value;
use tempfile::TempDir;

const REFERENCE: &str = include_str!("../../../configs/reference-rig.toml");
const CROOKED: &str = include_str!("../../../configs/crooked-rig.toml");
const UNMEASURED: &str = "version = 1\n# Mine.\n[camera]\nsize = \"640x480\"\nfps = 55\n[belt]\nmax_speed_mm_s = 1500\n\
    [ejector]\nnozzles = 32\nforce_n = 6\nopen_delay_ms = 6\nclose_delay_ms = 4\n";

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn start(folder: &TempDir, arguments: &str, typed: &str) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_potato-sorter"));
    command.current_dir(folder).args(["--json", "calibrate", "--config", "rig.toml"]).args(arguments.split(' '));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A refusal may come before the input is read.
    child.stdin.as_mut().unwrap().write_all(typed.as_bytes()).ok();
    child
}

fn calibrate(folder: &TempDir, arguments: &str, typed: &str) -> Output {
    start(folder, arguments, typed).wait_with_output().unwrap()
}

fn json(output: &Output) -> Value {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_refused(folder: &TempDir, arguments: &str, typed: &str, cause: &str) {
    let before = fs::read(folder.path().join("rig.toml")).unwrap();
    let output = calibrate(folder, arguments, typed);
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains(cause), "{cause}: {message}");
    assert_eq!(fs::read(folder.path().join("rig.toml")).unwrap(), before);
}

/// Loss and removal with these settings.
fn sorting(report: &Value, settings: &str) -> Option<(f64, f64)> {
    let row = report["simulated_sorting"].as_array()?.iter().find(|row| row["settings"] == settings)?;
    row["loss_pct_by_weight"].as_f64().zip(row["removal_pct_by_weight"].as_f64())
}

fn assert_sorts_like_the_truth(report: &Value) {
    let [(loss, removal), (true_loss, true_removal)] =
        ["calibrated", "true"].map(|name| sorting(report, name).unwrap());
    assert!(true_removal > 93.0 && removal > true_removal - 1.0 && loss < true_loss + 0.15, "{report:#}");
}

fn saved(folder: &TempDir, report: &Value) -> Config {
    Config::load(&folder.path().join(report["config"].as_str().unwrap())).unwrap()
}

#[test]
fn a_rig_with_wrong_settings_sorts_badly_before_and_like_the_true_one_after() {
    let folder = folder_with(&[("rig.toml", REFERENCE), ("true.toml", CROOKED)]);
    let report = json(&calibrate(&folder, "--simulate true.toml", ""));
    assert_sorts_like_the_truth(&report);
    assert!(sorting(&report, "previous").unwrap().1 < 60.0, "{report:#}");

    let (found, truth) = (saved(&folder, &report), Config::parse(CROOKED).unwrap());
    assert!((found.camera.latency_ms - truth.camera.latency_ms).abs() < 0.5);
    assert!((found.belt.ticks_per_mm.0 / truth.belt.ticks_per_mm.0 - 1.0).abs() < 0.002);
    assert!((found.ejector.flight_ms - truth.ejector.flight_ms).abs() < 3.0);
    assert_eq!(fs::read_to_string(folder.path().join("rig.toml")).unwrap(), REFERENCE);
    for picture in ["board-A3.pdf", "map.png", "belt.svg", "latency.svg", "nozzles.svg", "jets.svg"] {
        assert!(folder.path().join("calibrations/001").join(picture).is_file(), "{picture}");
    }
}

#[test]
fn a_rig_that_has_the_belt_s_direction_wrong_too_removes_nearly_nothing_before() {
    let folder = folder_with(&[("rig.toml", &REFERENCE.replace("\"down\"", "\"up\"")), ("true.toml", CROOKED)]);
    let report = json(&calibrate(&folder, "--simulate true.toml", ""));
    assert_sorts_like_the_truth(&report);
    assert!(sorting(&report, "previous").is_none_or(|(_, removal)| removal < 10.0), "{report:#}");
}

#[test]
fn a_first_calibration_finds_a_mirrored_sideways_camera_a_reversed_encoder_and_a_dead_nozzle() {
    let truth = CROOKED
        .replace("\"640x480\"", "\"480x640\"")
        .replace("[326, 233]", "[233, 326]")
        .replace("\"down\"", "\"left\"\nmirrored = true")
        .replace("[belt]", "[belt]\nencoder_reversed = true")
        .replace("[ejector]", "[ejector]\nmasked_nozzles = [9]");
    let folder = folder_with(&[("rig.toml", &UNMEASURED.replace("640x480", "480x640")), ("true.toml", &truth)]);
    assert_refused(&folder, "jets --simulate true.toml", "", "calibrate `map` first");
    let report = json(&calibrate(&folder, "--simulate true.toml", ""));
    assert_sorts_like_the_truth(&report);
    let found = saved(&folder, &report);
    assert!(found.camera.mirrored && found.belt.encoder_reversed && found.ejector.masked_nozzles == [9]);
}

#[test]
fn a_sprocket_is_measured_on_the_running_belt() {
    let truth = CROOKED.replace("[belt]", "[belt]\nencoder = \"sprocket\"");
    let folder = folder_with(&[("rig.toml", &truth.replace("= 4.3", "= 4")), ("true.toml", &truth)]);
    let report = json(&calibrate(&folder, "belt latency jets --simulate true.toml", ""));
    assert_sorts_like_the_truth(&report);
    assert!((saved(&folder, &report).belt.ticks_per_mm.0 / 4.3 - 1.0).abs() < 0.003);
}

#[test]
fn steps_refuse_a_map_or_air_that_is_wrong() {
    let feeble = format!("{CROOKED}\n[simulator]\nforce_error_pct = -90\n");
    for (rig, truth, step, cure) in [
        (CROOKED.replace("\"down\"", "\"up\""), CROOKED, "belt", "the board moved down in the picture"),
        (CROOKED.replace("= 1.45", "= 1.48"), CROOKED, "latency", "the camera may have moved"),
        (CROOKED.to_owned(), &feeble, "jets", "were hit; check the air pressure"),
    ] {
        let folder = folder_with(&[("rig.toml", &rig), ("true.toml", truth)]);
        assert_refused(&folder, &format!("{step} --simulate true.toml"), "", cure);
        assert_eq!(fs::read_to_string(folder.path().join("calibrations/001/rehearsed.toml")).unwrap(), rig);
    }
}

#[test]
fn saved_pictures_give_the_same_map_and_bad_answers_change_nothing() {
    let folder = folder_with(&[("rig.toml", UNMEASURED), ("true.toml", CROOKED)]);
    let live = calibrate(&folder, "map --simulate true.toml", "");
    let dialogue = String::from_utf8_lossy(&live.stderr).into_owned();
    let mut lengths: Vec<_> = dialogue.lines().filter_map(|line| Some(line.split_once("in mm: ")?.1)).collect();
    let (arguments, typed) = ("--pictures calibrations/001", lengths.join("\r\n"));
    assert_refused(&folder, arguments, &lengths[..4].join("\n"), "the input ended");
    assert_refused(&folder, arguments, "36\n", "give 100 to 1200 mm");
    lengths.swap(3, 5);
    lengths[0] = "300";
    assert_refused(&folder, arguments, &lengths.join("\n"), "check the length of the board's bar");

    let report = json(&calibrate(&folder, arguments, &typed));
    assert_eq!(report["steps"], json(&live)["steps"]);
    assert!(report["unfit"].as_str().unwrap().contains("`belt.ticks_per_mm`"));
    assert!(fs::read_to_string(folder.path().join("rig.toml")).unwrap().contains("# Mine."));
    assert_eq!(fs::read_to_string(folder.path().join("rig.toml.before-1")).unwrap(), UNMEASURED);
}

/// A board with four nozzles on a serial port, with timeouts that a loaded computer keeps.
fn board_at_a_port() -> (LiveHarvester, TempDir) {
    let text = REFERENCE.replace("nozzles = 32", "nozzles = 4") + "\n[timing]\nheartbeat_timeout_ms = 1000\n";
    let config = Config::parse(&text).unwrap();
    let machine = Machine::new(&config.control(), &config.simulator).unwrap();
    let (harvester, _) = LiveHarvester::start(&machine, &config.simulator).unwrap();
    let port = harvester.port().to_owned();
    (harvester, folder_with(&[("rig.toml", &format!("{text}[board]\nport = {port:?}\n"))]))
}

fn fired(harvester: &LiveHarvester) -> Vec<usize> {
    harvester.bench().harvester.switches().flat_map(|switch| switch.coils.nozzles()).collect()
}

#[test]
fn each_nozzle_fires_in_turn_after_the_word_and_a_silent_one_is_masked() {
    let (harvester, folder) = board_at_a_port();
    harvester.bench().harvester.inputs.service_enable = true;
    assert_refused(&folder, "nozzles", "\n\n\n\n", "type `fire`");
    assert_refused(&folder, "nozzles", "\n\n\n", "the input ended");
    assert!(fired(&harvester).is_empty());

    let report = json(&calibrate(&folder, "nozzles", "14\n39\n8,9 cm\nFire\ny\nagain\nYES\nn\ny\n"));
    let mut order = fired(&harvester);
    order.dedup();
    assert!(order == [0, 1, 2, 3] && fired(&harvester).len() >= 5);
    let ejector = saved(&folder, &report).ejector;
    assert_eq!((ejector.first_nozzle_mm, ejector.pitch_mm, ejector.masked_nozzles), (14.0, 25.0, vec![2]));
    assert_refused(&folder, "nozzles", "\n\n\nfire\nother\nother\ny\ny\n", "connect the coils in order");
}

#[test]
fn nothing_fires_without_the_service_switch_and_ctrl_c_ends_the_wait() {
    let (harvester, folder) = board_at_a_port();
    let before = fs::read(folder.path().join("rig.toml")).unwrap();
    let mut child = start(&folder, "nozzles", "\n\n\nfire\ny\ny\ny\ny\n");
    let mut dialogue = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(dialogue.any(|line| line.contains("Hold the service-enable switch to fire nozzle 0")));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert!(dialogue.any(|line| line.contains("changed nothing: interrupted")));
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(fired(&harvester).is_empty());
    assert_eq!(fs::read(folder.path().join("rig.toml")).unwrap(), before);
}
