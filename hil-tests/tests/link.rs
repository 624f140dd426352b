//! The serial driver against the real board logic, over a pty.

use std::sync::Arc;
use std::thread;

use hil_tests::{Scenario, eventually, rig, shot};
use potato_sorter::drivers::serial::{Link, LinkError, LinkEvent, Port};
use potato_sorter::drivers::{BoardClock, SystemClock};
use potato_sorter::sim::Pty;
use potato_sorter_firmware_proto::{Board, BoardFault, Coils, Command, EngineState, Inputs, PROTOCOL_VERSION, Pulse};

const SPEED_MM_S: f32 = 2000.0;
const TICKS_PER_MS: u32 = 8;
/// Shots are sent this far ahead, so that a stalled test makes none late.
const LEAD_TICKS: u32 = 900 * TICKS_PER_MS;

/// Arms, and keeps one valve or another open for the next six seconds.
fn blowing() -> Scenario {
    let (scenario, status) = Scenario::armed(SPEED_MM_S);
    for n in 0..60 {
        let pulse = Pulse { nozzle: n as u8 % 32, wait_us: 1_000, open_us: 150_000 };
        scenario.send(shot(n, status.ticks.wrapping_add(LEAD_TICKS + n * 100 * TICKS_PER_MS), [pulse]));
    }
    scenario.await_status("a pulse", |status| status.counters.fired > 0);
    eventually("an open valve", || scenario.switches().pop());
    scenario
}

fn await_closed_for_lack_of_heartbeat(scenario: &Scenario) {
    let faulted = EngineState::Faulted(BoardFault::HeartbeatLost);
    eventually("the board's fault", || {
        (scenario.harvester.bench().harvester.engine().state() == faulted).then_some(())
    });
    assert_eq!(scenario.switches().last().unwrap().coils, Coils(0));
}

fn await_loss(scenario: &Scenario) -> LinkError {
    scenario.await_event("the loss", |event| if let LinkEvent::Lost(error) = event { Some(error) } else { None })
}

fn await_reconnection(scenario: &Scenario) {
    let connection = scenario.await_event("reconnection", |event| match event {
        LinkEvent::Connected(connection) => Some(connection),
        _ => None,
    });
    // An arming meant for the old connection must not reach the board, so it refuses the shot that follows.
    scenario.send(Command::Arm);
    scenario.link.send(connection, shot(0, 0, [])).unwrap();
    assert_eq!(
        scenario.await_status("the refusal", |status| status.counters.refused == 1).state,
        EngineState::Disarmed
    );
}

/// Sends one shot for each nozzle, and checks that each opens once, at its position and for its length.
fn fire_every_nozzle(scenario: &Scenario, from_ticks: u32) {
    const WAIT_MS: u32 = 3;
    let at_ticks = |nozzle: u8| from_ticks.wrapping_add(LEAD_TICKS + 131 * u32::from(nozzle));
    let open_us = |nozzle: u8| 5_000 + 777 * u32::from(nozzle);
    for nozzle in 0..32 {
        scenario.send(shot(
            nozzle.into(),
            at_ticks(nozzle),
            [Pulse { nozzle, wait_us: WAIT_MS * 1000, open_us: open_us(nozzle) }],
        ));
    }
    let end_ticks = at_ticks(31).wrapping_add(100 * TICKS_PER_MS);
    let counters =
        scenario.await_status("the last shot", |status| status.ticks.wrapping_sub(end_ticks) as i32 > 0).counters;
    assert_eq!((counters.fired, counters.late, counters.refused), (32, 0, 0));
    for nozzle in 0..32 {
        let mut edges = scenario.switches();
        edges.dedup_by_key(|switch| switch.coils.is_on(nozzle.into()));
        let edges: Vec<_> = edges.into_iter().skip_while(|switch| !switch.coils.is_on(nozzle.into())).collect();
        let [on, off] = edges[..] else { panic!("nozzle {nozzle} switched {edges:?}") };
        let error_ticks = on.ticks.wrapping_sub(at_ticks(nozzle).wrapping_add(WAIT_MS * TICKS_PER_MS)) as i32;
        assert!(error_ticks.abs() <= 1, "nozzle {nozzle} opened {error_ticks} ticks off");
        assert_eq!(off.time_us - on.time_us, u64::from(open_us(nozzle)));
    }
}

#[test]
fn the_handshake_hands_over_the_settings_and_leaves_the_board_disarmed() {
    let scenario = Scenario::connected(SPEED_MM_S);
    assert_eq!(scenario.await_status("a status", |_| true).state, EngineState::Disarmed);
    assert_eq!(*scenario.harvester.bench().harvester.engine().settings(), rig().board());
}

#[test]
fn a_board_that_reports_but_hears_no_command_is_given_up() {
    let pty = Pty::open().unwrap();
    let (port, clock) = (Port::at(pty.path()), Arc::new(BoardClock::default()));
    let host = thread::spawn(|| Link::open(port, rig().board(), clock).err());
    let (mut board, mut now_us) = (Board::new(1, 32), 0);
    eventually("the host's verdict", || {
        now_us += 20_000;
        let received = pty.receive(0);
        if *board.engine().settings() != rig().board() {
            board.handle_bytes(now_us, &received);
        }
        board.handle_sample(now_us, 0, Inputs::default());
        board.poll_transmit().inspect(|frame| pty.send(frame));
        host.is_finished().then_some(())
    });
    assert_eq!(host.join().unwrap().unwrap().downcast_ref(), Some(&LinkError::Backlog));
}

#[test]
fn a_missing_port_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let port = Port::at(folder.path().join("no-board"));
    let error = Link::open(port, rig().board(), Arc::new(SystemClock::default())).err().unwrap();
    assert!(format!("{error:#}").contains("no-board"), "{error:#}");
}

#[test]
fn a_board_of_another_protocol_version_is_refused_naming_both() {
    let mut content = vec![PROTOCOL_VERSION + 1, 0, 0];
    content.extend(crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&content).to_le_bytes());
    let mut frame = [0; 16];
    cobs::encode(&content, &mut frame);
    let pty = Pty::open().unwrap();
    let port = Port::at(pty.path());
    let host = thread::spawn(|| Link::open(port, rig().board(), Arc::new(SystemClock::default())).err());
    eventually("the host's verdict", || {
        pty.send(&frame);
        host.is_finished().then_some(())
    });
    let message = format!("{:#}", host.join().unwrap().unwrap());
    let versions = format!("version {}, and this end version {PROTOCOL_VERSION}", PROTOCOL_VERSION + 1);
    assert!(message.contains(&versions), "{message}");
}

#[test]
fn pulses_land_within_a_tick_of_their_position_across_the_encoder_s_wrap() {
    let (scenario, status) = Scenario::armed(SPEED_MM_S);
    fire_every_nozzle(&scenario, status.ticks);
}

#[test]
fn corrupted_dropped_and_repeated_frames_lose_and_double_no_pulse() {
    let (scenario, status) = Scenario::armed(SPEED_MM_S);
    scenario.harvester.bench().wire.fault_share = 0.15;
    fire_every_nozzle(&scenario, status.ticks);
    assert!(scenario.harvester.bench().wire.faults > 50);
}

#[test]
fn a_silent_host_closes_the_valves_though_its_link_is_alive() {
    let scenario = blowing();
    await_closed_for_lack_of_heartbeat(&scenario);
    assert!(scenario.link.events().try_iter().all(|event| !matches!(event, LinkEvent::Lost(_))));
}

#[test]
fn a_pulled_cable_closes_the_valves_and_the_link_comes_back_disarmed() {
    let scenario = blowing();
    scenario.harvester.bench().wire.unplugged = true;
    assert_eq!(await_loss(&scenario), LinkError::Silent);
    await_closed_for_lack_of_heartbeat(&scenario);
    scenario.harvester.bench().wire.unplugged = false;
    await_reconnection(&scenario);
}

#[test]
fn a_board_reset_is_noticed_and_the_link_comes_back_disarmed() {
    let (scenario, _) = Scenario::armed(SPEED_MM_S);
    scenario.harvester.bench().harvester.reset_board();
    assert_eq!(await_loss(&scenario), LinkError::Reset);
    await_reconnection(&scenario);
}

#[test]
fn closing_the_link_cuts_the_pulse_and_empties_the_queue() {
    let mut scenario = blowing();
    let status = scenario.link.close().unwrap();
    assert_eq!(status.state, EngineState::Disarmed);
    assert!(status.counters.cancelled > 0 && status.counters.fired + status.counters.cancelled == 60);
    assert_eq!(scenario.switches().last().unwrap().coils, Coils(0));
}
