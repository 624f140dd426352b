//! The health checks, on a live simulated rig with parts broken.

use std::time::Duration;

use anyhow::anyhow;
use hil_tests::{rig, start_harvester};
use potato_sorter::control::Settings;
use potato_sorter::drivers::serial::Port;
use potato_sorter::setup::doctor::{Finding, Part, Parts, Verdict, examine};
use potato_sorter::sim::LiveHarvester;
use potato_sorter_firmware_proto::EngineState;

fn examined(believed: &Settings, spoil: impl FnOnce(&mut Parts, &LiveHarvester)) -> Vec<Finding> {
    let (harvester, camera, board) = start_harvester(&rig(), 1000.0);
    let mut parts = Parts { clock: harvester.clock(), camera: Ok(Box::new(camera)), board: Ok(board), inference: None };
    spoil(&mut parts, &harvester);
    examine(believed, parts, Duration::from_millis(1500)).unwrap()
}

fn failures(findings: &[Finding]) -> Vec<Part> {
    let failed = findings.iter().filter(|finding| finding.verdict == Verdict::Failed);
    failed.inspect(|finding| assert!(finding.cure.is_some(), "{finding}")).map(|finding| finding.part).collect()
}

fn verdict(findings: &[Finding], part: Part) -> Verdict {
    findings.iter().find(|finding| finding.part == part).unwrap().verdict
}

#[test]
fn a_sound_rig_passes() {
    let findings = examined(&rig(), |_, _| {});
    assert_eq!(failures(&findings), []);
    assert_eq!([Part::Picture, Part::Encoder, Part::Air].map(|part| verdict(&findings, part)), [Verdict::Good; 3]);
}

#[test]
fn each_of_several_failures_is_named_with_a_cure() {
    let mut believed = rig();
    (believed.belt.encoder_reversed, believed.picture.min_brightness) = (true, 200.0);
    let findings = examined(&believed, |_, harvester| {
        let inputs = &mut harvester.bench().harvester.inputs;
        (inputs.air_low, inputs.emergency_stop) = (true, true);
    });
    assert_eq!(failures(&findings), [Part::Picture, Part::Encoder, Part::Air, Part::Switches]);
}

#[test]
fn a_missing_board_or_camera_does_not_hide_the_state_of_the_other() {
    let no_board = examined(&rig(), |parts, _| parts.board = Ok(Port::at("no-such-port")));
    assert_eq!(failures(&no_board), [Part::Link]);
    assert_eq!([Part::Picture, Part::Air].map(|part| verdict(&no_board, part)), [Verdict::Good, Verdict::Unchecked]);

    let no_camera = examined(&rig(), |parts, _| parts.camera = Err(anyhow!("it is gone")));
    assert_eq!((failures(&no_camera), verdict(&no_camera, Part::Encoder)), (vec![Part::Camera], Verdict::Good));
    let silent = examined(&rig(), |_, harvester| harvester.bench().harvester.camera_on = false);
    assert_eq!(failures(&silent), [Part::Camera]);
}

#[test]
fn the_arm_button_does_nothing_during_a_check() {
    let (harvester, camera, board) = start_harvester(&rig(), 1000.0);
    let parts = Parts { clock: harvester.clock(), camera: Ok(Box::new(camera)), board: Ok(board), inference: None };
    let check = std::thread::spawn(|| examine(&rig(), parts, Duration::from_secs(2)));
    while !check.is_finished() {
        harvester.bench().harvester.inputs.arm_button ^= true;
        std::thread::sleep(Duration::from_millis(200));
        assert_ne!(harvester.bench().harvester.engine().state(), EngineState::Armed);
    }
    check.join().unwrap().unwrap();
}
