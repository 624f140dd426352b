mod common;

use common::shot;
use potato_sorter_firmware_proto::{
    Board, BoardFault, BoardMessage, BoardSettings, Command, Decoder, EngineState, Frame, FrameError, Host, HostEvent,
    HostMessage, Inputs, MAX_FRAME_BYTES, MAX_PULSES_PER_SHOT, SettingsError, Shot, Signal, encode,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Both ends in virtual time, with a belt at 4 ticks a millisecond.
struct Link {
    host: Host,
    board: Board,
    now_us: u64,
    /// What happens to each frame in turn: 0 drops it, 1 repeats it, 2 damages it, and the rest pass it on.
    fates: std::iter::Cycle<std::vec::IntoIter<u8>>,
    events: Vec<HostEvent>,
}

impl Link {
    fn new(settings: BoardSettings, fates: Vec<u8>) -> Self {
        let (host, board) = (Host::new(settings), Board::new(7, 32));
        let mut link = Self { host, board, now_us: 0, fates: fates.into_iter().cycle(), events: Vec::new() };
        link.run(100);
        link
    }

    fn carry(&mut self, mut frame: Frame) -> Vec<u8> {
        match self.fates.next() {
            Some(0) => return Vec::new(),
            Some(1) => return frame.repeat(2),
            Some(2) => frame[3] ^= 0x10,
            _ => {}
        }
        frame.to_vec()
    }

    fn run(&mut self, ms: u64) {
        for _ in 0..ms {
            self.now_us += 1000;
            self.host.heartbeat(Signal::Sorting);
            while let Some(frame) = self.host.poll_transmit(self.now_us) {
                let bytes = self.carry(frame);
                self.board.handle_bytes(self.now_us, &bytes);
            }
            self.board.handle_sample(self.now_us, (self.now_us / 250) as u32, Inputs::default());
            while let Some(frame) = self.board.poll_transmit() {
                let bytes = self.carry(frame);
                self.events.extend(bytes.into_iter().filter_map(|byte| self.host.handle_byte(self.now_us, byte)));
            }
        }
    }

    fn armed(fates: Vec<u8>) -> Self {
        let mut link = Self::new(BoardSettings::default(), fates);
        link.host.send(Command::Arm).unwrap();
        link.run(50);
        assert_eq!(link.board.engine().state(), EngineState::Armed);
        link
    }
}

fn decode<M: serde::de::DeserializeOwned>(bytes: &[u8]) -> Vec<Result<M, FrameError>> {
    let mut decoder = Decoder::default();
    bytes.iter().filter_map(|&byte| decoder.push(byte)).collect()
}

#[test]
fn the_longest_message_fits_a_frame() {
    let pulses = [(u8::MAX, u32::MAX, u32::MAX); MAX_PULSES_PER_SHOT];
    let command = Command::Revise(Shot { min_ticks_per_s: u32::MAX, ..shot(u32::MAX, u32::MAX, &pulses) });
    let message = HostMessage::Command { connection: u32::MAX, sequence: u16::MAX, command };
    assert_eq!(decode(&encode(&message)), [Ok(message)]);
}

#[test]
fn a_sound_frame_of_another_version_is_told_from_a_damaged_one() {
    assert_eq!(decode::<BoardMessage>(b"\x02\x02\x05\x7d\x70\xef\x73\x00"), [Err(FrameError::Version(2))]);
}

#[test]
fn a_frame_past_the_longest_is_damaged_even_if_its_start_is_sound() {
    let mut content = [&[1, 1, 2][..], &[1; 152]].concat();
    content.extend(crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(&content).to_le_bytes());
    let mut frame = [0; MAX_FRAME_BYTES + 2];
    assert_eq!(cobs::encode(&content, &mut frame), MAX_FRAME_BYTES);
    frame[MAX_FRAME_BYTES] = 0x55;
    assert_eq!(decode::<BoardMessage>(&frame), [Err(FrameError::Damaged)]);
}

#[test]
fn a_board_refuses_more_nozzles_than_it_has() {
    let link = Link::new(BoardSettings { nozzles: 40, ..BoardSettings::default() }, Vec::new());
    assert_eq!(link.events[0], HostEvent::Refused(SettingsError::Nozzles(32)));
    assert!(!link.host.is_connected());
}

#[test]
fn after_a_reset_the_host_is_told_and_reconnects_disarmed() {
    let mut link = Link::armed(Vec::new());
    link.board = Board::new(8, 32);
    link.events.clear();
    link.host.send(Command::Arm).unwrap();
    link.run(50);
    assert!(matches!(link.events[..2], [HostEvent::Reset, HostEvent::Connected(_)]));
    assert_eq!(link.board.engine().state(), EngineState::Disarmed);
}

#[test]
fn a_repeated_heartbeat_is_no_sign_of_life() {
    let Link { mut host, mut board, now_us, .. } = Link::armed(Vec::new());
    host.heartbeat(Signal::Sorting);
    let frame = host.poll_transmit(now_us).unwrap();
    for now_us in (now_us..).step_by(1000).take(100) {
        board.handle_bytes(now_us, &frame);
        board.handle_sample(now_us, 0, Inputs::default());
    }
    assert_eq!(board.engine().state(), EngineState::Faulted(BoardFault::HeartbeatLost));
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_shot_fires_once_over_a_faulty_link(fates in prop::collection::vec(0..30u8, 997)) {
        let mut link = Link::armed(fates);
        for id in 0..100 {
            let at_ticks = (link.now_us / 250) as u32 + 400;
            link.host.send(Command::Schedule(shot(id, at_ticks, &[(id as u8 % 32, 5_000, 5_000)]))).unwrap();
            link.run(7);
        }
        link.run(200);
        let counters = link.board.engine().counters();
        prop_assert_eq!((counters.fired, counters.refused, counters.late, link.host.unacknowledged()), (100, 0, 0, 0));
    }
}
