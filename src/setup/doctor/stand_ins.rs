//! What takes the place of a missing part, so that the others can still be run.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::Result;
use potato_sorter_firmware_proto::{Board, Inputs, MAX_NOZZLES};

use crate::control::Settings;
use crate::domain::{Class, Picture};
use crate::drivers::serial::Port;
use crate::drivers::{Camera, Clock, Frame, SystemClock};
use crate::runtime::Inference;

pub struct NoCamera;

impl Camera for NoCamera {
    fn next_frame(&mut self, timeout: Duration) -> Result<Option<Frame>> {
        sleep(timeout);
        Ok(None)
    }
}

pub fn blind_network(rig: &Settings) -> Result<Inference> {
    Inference::start(Class::harvest(), rig, || Ok(|_: &Picture| Ok(Vec::new())))
}

/// A board with nothing wired to it, under a belt that stands. It ends with its port.
pub fn idle_board() -> Result<Port> {
    let (host_end, mut stream) = UnixStream::pair()?;
    stream.set_read_timeout(Some(Duration::from_millis(2)))?;
    thread::Builder::new().name("idle board".into()).spawn(move || {
        let (mut board, clock, mut bytes) = (Board::new(1, MAX_NOZZLES as u8), SystemClock::default(), [0; 1024]);
        loop {
            match stream.read(&mut bytes) {
                Ok(count) if count > 0 => board.handle_bytes(clock.now_us(), &bytes[..count]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                _ => return,
            }
            board.handle_sample(clock.now_us(), 0, Inputs::default());
            while let Some(frame) = board.poll_transmit() {
                stream.write_all(&frame).ok();
            }
        }
    })?;
    Ok(Port::Local(host_end))
}
