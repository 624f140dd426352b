//! Where the valve board is, and how its serial port is opened.

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use nix::libc::{TIOCGSERIAL, TIOCSSERIAL, ioctl};
use nix::sys::termios::{ControlFlags, SetArg, tcgetattr, tcsetattr};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_serial::{ClearBuffer, SerialPort, SerialPortBuilderExt, SerialStream};

const STABLE_NAMES: &str = "/dev/serial/by-id";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BoardPort {
    pub port: PathBuf,
    #[serde(default = "usual_baud")]
    pub baud: u32,
    #[serde(default)]
    pub clock: Timekeeper,
}

/// Status reports alone take a quarter of this.
fn usual_baud() -> u32 {
    921_600
}

/// Whose time the sorter runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Timekeeper {
    #[default]
    #[serde(alias = "Host", alias = "HOST")]
    Host,
    /// For an emulated board: see [`BoardClock`](crate::drivers::BoardClock).
    #[serde(alias = "Board", alias = "BOARD")]
    Board,
}

#[derive(Debug)]
pub enum Port {
    Serial(BoardPort),
    /// To a board that runs on a thread of this process.
    Local(UnixStream),
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

impl BoardPort {
    /// A slower line cannot carry the board's reports.
    pub const BAUDS: RangeInclusive<u32> = 460_800..=12_000_000;

    /// At the usual baud rate.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { port: path.into(), baud: usual_baud(), clock: Timekeeper::Host }
    }
}

impl Port {
    /// A serial port at the usual baud rate.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self::Serial(BoardPort::at(path))
    }

    /// A replugged adapter may come back under another number, and another device may take its old one.
    pub(super) fn use_stable_name(&mut self) {
        if let Self::Serial(BoardPort { port, .. }) = self
            && let Some(stable) = alias_in(Path::new(STABLE_NAMES), port)
        {
            *port = stable;
        }
    }

    pub(super) fn open(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Serial(BoardPort { port, baud, .. }) => {
                let stream = tokio_serial::new(port.to_string_lossy(), *baud).dtr_on_open(true).open_native_async()?;
                keep_dtr_raised(&stream)?;
                ask_for_low_latency(&stream);
                stream.clear(ClearBuffer::All)?;
                Ok(Box::new(stream))
            }
            Self::Local(stream) => {
                stream.set_nonblocking(true)?;
                Ok(Box::new(tokio::net::UnixStream::from_std(stream.try_clone()?)?))
            }
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Serial(BoardPort { port, .. }) => write!(f, "the valve board at {}", port.display()),
            Self::Local(_) => f.write_str("the valves on this computer's pins"),
        }
    }
}

/// A link in `folder` to the device. A `device` that is itself a link is the user's own stable name, and has none.
fn alias_in(folder: &Path, device: &Path) -> Option<PathBuf> {
    let mut links = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    links.find(|link| link.canonicalize().is_ok_and(|target| target == device))
}

/// A rise of DTR resets some boards. Left high at closing, it does not rise at each reconnection.
fn keep_dtr_raised(port: &SerialStream) -> nix::Result<()> {
    // SAFETY: `port` stays open throughout.
    let fd = unsafe { BorrowedFd::borrow_raw(port.as_raw_fd()) };
    let mut mode = tcgetattr(fd)?;
    mode.control_flags.remove(ControlFlags::HUPCL);
    tcsetattr(fd, SetArg::TCSANOW, &mode)
}

/// An FTDI adapter then holds bytes for 1 ms and not 16. Ports that know no such thing refuse, and need nothing.
fn ask_for_low_latency(port: &SerialStream) {
    const ASYNC_LOW_LATENCY: c_int = 1 << 13;
    #[repr(C)]
    #[derive(Default)]
    struct SerialStruct {
        before: [c_int; 4],
        flags: c_int,
        after: [u64; 16],
    }
    let mut serial = SerialStruct::default();
    // SAFETY: the buffer is larger than the kernel's `serial_struct`, and has `flags` in the same place.
    unsafe {
        if ioctl(port.as_raw_fd(), TIOCGSERIAL, &raw mut serial) == 0 {
            serial.flags |= ASYNC_LOW_LATENCY;
            ioctl(port.as_raw_fd(), TIOCSSERIAL, &raw const serial);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_numbered_device_is_known_by_its_stable_name_and_a_link_keeps_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let dev = folder.path().canonicalize().unwrap();
        let by_id = dev.join("by-id");
        fs::create_dir(&by_id).unwrap();
        for (device, name) in [("ttyUSB0", "gps"), ("ttyUSB1", "valves")] {
            fs::write(dev.join(device), "").unwrap();
            symlink(Path::new("..").join(device), by_id.join(name)).unwrap();
        }
        symlink("ttyUSB1", dev.join("sorter")).unwrap();
        assert_eq!(alias_in(&by_id, &dev.join("ttyUSB1")), Some(by_id.join("valves")));
        assert_eq!(["sorter", "ttyAMA0"].map(|name| alias_in(&by_id, &dev.join(name))), [None, None]);
    }
}
