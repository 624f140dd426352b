//! Framing: version byte, postcard message and CRC-32, COBS-encoded and ended by a zero.

use crc::{CRC_32_ISO_HDLC, Crc};
use heapless::Vec;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const PROTOCOL_VERSION: u8 = 1;
pub const MAX_FRAME_BYTES: usize = 160;

const CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
const CRC_BYTES: usize = 4;
// COBS adds one byte to a frame this short, and the closing zero is another.
const MAX_CONTENT_BYTES: usize = MAX_FRAME_BYTES - 2;

/// The bytes of one message on the wire.
pub type Frame = Vec<u8, MAX_FRAME_BYTES>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a frame was damaged on the link")]
    Damaged,
    #[error("the other end speaks protocol version {0}, and this end version {PROTOCOL_VERSION}")]
    Version(u8),
}

/// Frames a [`HostMessage`](crate::HostMessage) or a [`BoardMessage`](crate::BoardMessage).
pub fn encode(message: &impl Serialize) -> Frame {
    let mut content = [PROTOCOL_VERSION; MAX_CONTENT_BYTES];
    let room = &mut content[1..MAX_CONTENT_BYTES - CRC_BYTES];
    let end = 1 + postcard::to_slice(message, room).expect("the longest message fits a frame").len();
    let checksum = CRC.checksum(&content[..end]);
    content[end..end + CRC_BYTES].copy_from_slice(&checksum.to_le_bytes());
    let mut frame = Frame::from_array([0; MAX_FRAME_BYTES]);
    let length = cobs::encode(&content[..end + CRC_BYTES], &mut frame);
    frame.truncate(length + 1);
    frame
}

/// Finds messages in a stream of bytes, and recovers from damage at the next zero.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    bytes: Frame,
}

impl Decoder {
    /// Gives a result when `byte` ends a frame.
    pub fn push<M: DeserializeOwned>(&mut self, byte: u8) -> Option<Result<M, FrameError>> {
        if byte != 0 {
            // A frame that overflows loses its tail, and is refused for its length.
            self.bytes.push(byte).ok();
            return None;
        }
        let message = (!self.bytes.is_empty()).then(|| decode(&mut self.bytes));
        self.bytes.clear();
        message
    }
}

fn decode<M: DeserializeOwned>(bytes: &mut [u8]) -> Result<M, FrameError> {
    if bytes.len() >= MAX_FRAME_BYTES {
        return Err(FrameError::Damaged);
    }
    let length = cobs::decode_in_place(bytes).map_err(|_| FrameError::Damaged)?;
    let (content, checksum) = bytes[..length].split_last_chunk::<CRC_BYTES>().ok_or(FrameError::Damaged)?;
    match content {
        _ if CRC.checksum(content) != u32::from_le_bytes(*checksum) => Err(FrameError::Damaged),
        [PROTOCOL_VERSION, message @ ..] => postcard::from_bytes(message).map_err(|_| FrameError::Damaged),
        [version, ..] => Err(FrameError::Version(*version)),
        [] => Err(FrameError::Damaged),
    }
}
