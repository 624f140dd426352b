//! Feeds the frame decoder noise, damaged frames, and nonsense under a right checksum, in both directions.

use std::fmt::Debug;

use crc::{CRC_32_ISO_HDLC, Crc};
use potato_sorter_firmware_proto::{
    Board, BoardSettings, Command, Decoder, FrameError, Host, MAX_FRAME_BYTES, PROTOCOL_VERSION, encode,
};
use rand::RngExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dice::Dice;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

#[derive(Debug, Default)]
pub struct Tally {
    pub inputs: u64,
    pub accepted: u64,
    pub damaged: u64,
    pub other_version: u64,
}

/// Each input also goes to the end that would receive it.
pub fn episode(dice: &mut Dice, inputs: u64, tally: &mut Tally) {
    let (mut decoder, mut board, mut host) =
        (Decoder::default(), Board::new(7, 32), Host::new(BoardSettings::default()));
    for now_us in (0..inputs / 2).map(|step| step * 700) {
        board.handle_bytes(now_us, &try_one(dice, &mut decoder, Dice::host_message, tally));
        assert_eq!(board.engine().coils().0, 0, "bytes alone opened a valve");
        for byte in try_one(dice, &mut decoder, Dice::board_message, tally) {
            host.handle_byte(now_us, byte);
        }
        host.send(Command::Disarm).ok();
        host.poll_transmit(now_us);
    }
}

fn try_one<M>(dice: &mut Dice, decoder: &mut Decoder, draw: fn(&mut Dice) -> M, tally: &mut Tally) -> Vec<u8>
where
    M: Serialize + DeserializeOwned + PartialEq + Debug,
{
    let message = draw(dice);
    let sound = encode(&message);
    let mut input = spoil(dice, &sound);
    input.push(0);
    tally.inputs += 1;
    for piece in input.split_inclusive(|&byte| byte == 0) {
        let results: Vec<_> = piece.iter().filter_map(|&byte| decoder.push::<M>(byte)).collect();
        let version = content_of(piece).and_then(|content| content.first().copied());
        match &results[..] {
            [] => assert_eq!(piece, [0], "a frame went unreported"),
            [Ok(found)] => {
                assert_eq!(version, Some(PROTOCOL_VERSION), "{piece:02x?} is not sound, yet gave {found:?}");
                tally.accepted += 1;
            }
            [Err(FrameError::Version(other))] => {
                assert!(version == Some(*other) && *other != PROTOCOL_VERSION, "{piece:02x?} is not version {other}");
                tally.other_version += 1;
            }
            [Err(FrameError::Damaged)] => tally.damaged += 1,
            _ => panic!("one frame gave {results:?}"),
        }
    }
    let after: Vec<_> = sound.iter().filter_map(|&byte| decoder.push(byte)).collect();
    assert_eq!(after, [Ok(message)], "the decoder did not recover from {input:02x?}");
    input
}

/// Without its closing zero.
fn spoil(dice: &mut Dice, sound: &[u8]) -> Vec<u8> {
    let mut content = content_of(sound).expect("the encoder's frames are sound");
    match dice.up_to(4) {
        0 => return noise(dice, 400),
        1 => return mutate(dice, sound[..sound.len() - 1].to_vec()),
        2 => content = mutate(dice, content),
        3 => content.splice(dice.up_to(3) as usize.., noise(dice, 40)).for_each(drop),
        // Round the longest that the decoder has room for.
        _ => content.resize(MAX_FRAME_BYTES - 8 + dice.up_to(5) as usize, 1),
    }
    content.extend(CRC.checksum(&content).to_le_bytes());
    let mut frame = vec![0; cobs::max_encoding_length(content.len())];
    let length = cobs::encode(&content, &mut frame);
    frame.truncate(length);
    if dice.one_in(8) {
        frame.extend(noise(dice, 3));
    }
    frame
}

fn noise(dice: &mut Dice, most_bytes: u32) -> Vec<u8> {
    // Small bytes make variant numbers and lengths that exist.
    let mask = dice.pick(&[0xff, 0x83, 0x03]);
    (0..dice.up_to(most_bytes)).map(|_| dice.rng.random::<u8>() & mask).collect()
}

fn mutate(dice: &mut Dice, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..=dice.up_to(3) {
        let place = dice.up_to(bytes.len() as u32) as usize;
        match (dice.up_to(7), bytes.get_mut(place)) {
            (0..=2, Some(byte)) => *byte ^= 1 << dice.up_to(7),
            (3, Some(byte)) => *byte = dice.pick(&[0, 0x7f, 0x80, 0xff]),
            (4, Some(_)) => _ = bytes.remove(place),
            (5, _) => bytes.truncate(place),
            (6, _) => bytes.extend_from_within(place..),
            _ => bytes.insert(place, dice.rng.random()),
        }
    }
    bytes
}

/// Version and message of a whole frame, if it is sound as docs/protocol.md defines that.
fn content_of(frame: &[u8]) -> Option<Vec<u8>> {
    let mut content = frame.strip_suffix(&[0]).filter(|_| frame.len() <= MAX_FRAME_BYTES)?.to_vec();
    let length = cobs::decode_in_place(&mut content).ok()?;
    let (content, checksum) = content[..length].split_last_chunk()?;
    (CRC.checksum(content) == u32::from_le_bytes(*checksum)).then(|| content.to_vec())
}
