//! The serial cable between host and board: a real pty, and the faults of a real wire.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{OpenptyResult, openpty};
use nix::sys::termios::{SetArg, cfmakeraw, tcgetattr, tcsetattr};
use nix::unistd::ttyname;

use super::dice::Dice;

/// The board's end of a pseudo-terminal.
pub struct Pty {
    board_end: File,
    /// Held open so that the terminal outlives each host that opens and closes it.
    _host_end: OwnedFd,
    path: PathBuf,
}

impl Pty {
    pub fn open() -> Result<Self> {
        let open = || -> nix::Result<Self> {
            let OpenptyResult { master, slave } = openpty(None, None)?;
            let mut mode = tcgetattr(&slave)?;
            cfmakeraw(&mut mode);
            tcsetattr(&slave, SetArg::TCSANOW, &mode)?;
            fcntl(&master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
            Ok(Self { board_end: master.into(), path: ttyname(&slave)?, _host_end: slave })
        };
        open().context("cannot open a pseudo-terminal for the simulated valve board; check that /dev/pts is mounted")
    }

    /// The serial port for the host to open.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Gives what the host has sent, waiting a while if there is nothing yet.
    pub fn receive(&self, wait_ms: u8) -> Vec<u8> {
        let mut bytes = Vec::new();
        if poll(&mut [PollFd::new(self.board_end.as_fd(), PollFlags::POLLIN)], wait_ms).is_ok_and(|ready| ready > 0) {
            // This ends in `WouldBlock`, and keeps what it has read.
            (&self.board_end).read_to_end(&mut bytes).ok();
        }
        bytes
    }

    /// Like a UART, it loses what nobody reads.
    pub fn send(&self, bytes: &[u8]) {
        (&self.board_end).write_all(bytes).ok();
    }
}

pub struct Wire {
    pub unplugged: bool,
    /// The share of frames that are corrupted, dropped or repeated.
    pub fault_share: f32,
    /// How many have been.
    pub faults: u64,
    dice: Dice,
}

impl Wire {
    pub fn sound(dice: Dice) -> Self {
        Self { unplugged: false, fault_share: 0.0, faults: 0, dice }
    }

    pub fn carry(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut carried = Vec::new();
        for frame in bytes.split_inclusive(|&byte| byte == 0).filter(|_| !self.unplugged) {
            let start = carried.len();
            carried.extend(frame);
            if self.dice.chance(self.fault_share) {
                self.faults += 1;
                match self.dice.below(3) {
                    0 => carried[start + self.dice.below(frame.len())] ^= 1 << self.dice.below(8),
                    1 => carried.truncate(start),
                    _ => carried.extend(frame),
                }
            }
        }
        carried
    }
}
