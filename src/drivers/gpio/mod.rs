//! Valves and encoder on the computer's own pins: a valve board on a real-time thread, at the far end of the link.

mod character_device;
mod edge_order;
mod encoder;
mod halt;
mod pin_board;
mod pins;
mod raspberry_pi;
mod settings;
#[cfg(test)]
mod tests;
mod timing;

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::time::{ClockId, clock_gettime};

use super::raise_priority_for_pins;
use super::serial::Port;
use character_device::CharacterDevice;
use halt::Duty;
use pin_board::PinBoard;
pub use settings::{GpioSettings, Level, Needs};
pub use timing::{Timing, timing};

/// The longest between looks at the switches. Edges wait in the kernel meanwhile, each with its time.
const PASS_US: u64 = 500;

/// Takes the pins, with every output off. They are let go, off again, when the port is dropped.
pub fn open(settings: &GpioSettings, needs: &Needs) -> Result<Port> {
    ensure!(
        settings.cut_off_heartbeat.is_some(),
        "the valves on `[gpio]` cannot be armed without a cut-off: a program that is killed or frozen leaves its pins \
         as they were, and an open valve would stay open.\n\
         Feed the valves through a relay that drops out when a pin stops toggling, as docs/gpio.md shows, and name that \
         pin as `gpio.cut_off_heartbeat`."
    );
    timing().check(needs)?;
    // A board that has just been dropped may still hold the pins.
    halt::await_rest();
    let device =
        CharacterDevice::open(settings).with_context(|| format!("cannot use the pins of {}", settings.chip))?;
    let board = PinBoard::new(raspberry_pi::where_possible(device, settings)?, settings, needs)?;
    Ok(Port::Local(start(board)?.0))
}

fn start(board: PinBoard) -> Result<(UnixStream, JoinHandle<()>)> {
    let (host_end, board_end) = UnixStream::pair()?;
    board_end.set_nonblocking(true)?;
    let duty = Duty::begin()?;
    let thread = thread::Builder::new().name("pins".into()).spawn(move || {
        raise_priority_for_pins();
        if let Err(error) = serve(board, &board_end, &duty) {
            eprintln!("error: the pins have stopped working: {error:#}");
        }
    })?;
    Ok((host_end, thread))
}

/// Returns when the host's end is closed.
fn serve(mut board: PinBoard, mut link: &UnixStream, duty: &Duty) -> Result<()> {
    halt::leave_signals_to_other_threads()?;
    let mut received = [0; 4096];
    loop {
        if halt::is_asked() {
            board.halt(now_us()?)?;
            duty.rest_while_halted();
        }
        let count = match link.read(&mut received) {
            Ok(count) if count > 0 => count,
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            _ => return Ok(()),
        };
        board.pass(now_us()?, &received[..count])?;
        while let Some(frame) = board.poll_transmit() {
            // A host that is not reading misses reports, as on a cable, and holds up no valve.
            link.write_all(&frame).ok();
        }
        let wait = Duration::from_micros(board.next_deadline_us().saturating_sub(now_us()?).min(PASS_US));
        match ppoll(&mut [PollFd::new(link.as_fd(), PollFlags::POLLIN)], Some(wait.into()), None) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// On the clock with which the kernel stamps edges.
fn now_us() -> io::Result<u64> {
    Ok(Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC)?).as_micros() as u64)
}
