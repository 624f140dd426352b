//! USB and other cameras that the kernel drives, through V4L2.

mod controls;
mod mode;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;
use std::{fs, ptr};

use anyhow::{Context, Error, Result, ensure};
use nix::libc::POLLIN;
use v4l::buffer::{Flags, Type};
use v4l::io::traits::CaptureStream;
use v4l::prelude::{Device, MmapStream};
use v4l::v4l2::vidioc::_IOC_TYPE;

use super::live::{BUFFERS, Connection, Grab, LONGEST_START, Stream};
use super::pixels::{Layout, RawFrame};
use super::steady::Setting;
use super::timeline::{Edge, Stamp};
use super::{CaptureSettings, Needs};
use controls::Controls;

const UVC_CAMERA_CLOCK: &str = "/sys/module/uvcvideo/parameters/hwtimestamps";

pub fn connect(path: &Path, settings: &CaptureSettings, needs: &Needs) -> Result<Connection> {
    let device = Device::with_path(path).map_err(with_cure)?;
    let capabilities = device.query_caps().context("it is not a V4L2 device")?;
    ensure!(
        capabilities.capabilities.contains(v4l::capability::Flags::VIDEO_CAPTURE | v4l::capability::Flags::STREAMING),
        "it does not stream single-planar video; try the camera's other device files, or a `pipeline` with `v4l2src`"
    );
    let controls = Controls::list(&device);
    let mut cautions = controls.stop_automatics(&device);
    settings.control_pairs().try_for_each(|(name, value)| controls.set_by_name(&device, name, value))?;
    // A control may change the format, as a flip does the Bayer order, and the format may change a control's range.
    let layout = mode::choose(&device, settings.pixel_format, needs)?;
    let controls = Controls::list(&device);

    // Unless it is told otherwise, this driver stamps the first packet's arrival, and flags it as the exposure's start.
    let stamps_arrival =
        capabilities.driver == "uvcvideo" && fs::read_to_string(UVC_CAMERA_CLOCK).is_ok_and(|text| text.trim() == "0");
    if stamps_arrival {
        cautions.push(format!("its driver stamps frames as they start to arrive; write 1 to {UVC_CAMERA_CLOCK}"));
    }
    let mut buffers = MmapStream::with_buffers(&device, Type::VideoCapture, BUFFERS).map_err(with_cure)?;
    // The first call starts the camera. After a call that has timed out, all others fail.
    buffers.set_timeout(LONGEST_START);
    buffers.next().map_err(with_cure).context("it will not start")?;
    let sensor = controls.sensor();
    let stream = Box::new(Capture { buffers, device, controls, layout, stamps_arrival });
    Ok(Connection { stream, sensor, is_linear: false, cautions })
}

fn with_cure(error: io::Error) -> Error {
    let cure = match error.kind() {
        ErrorKind::NotFound => "check its cable, and its name under /dev/v4l/by-id",
        ErrorKind::PermissionDenied => "add this user to the group `video`",
        ErrorKind::ResourceBusy => "close the other program that uses it",
        ErrorKind::StorageFull => "its USB port lacks the bandwidth; use another, or `pixel_format = \"mjpeg\"`",
        _ => "check its cable",
    };
    anyhow::anyhow!("{error}; {cure}")
}

/// The crate's own calls leave out the YUV matrix, and panic on controls that are newer than it is.
///
/// # Safety
/// `T` must be the type that `request` takes.
unsafe fn ioctl<T>(device: &Device, request: _IOC_TYPE, argument: &mut T) -> io::Result<()> {
    // SAFETY: the device is open, and the caller vouches for the type.
    unsafe { v4l::v4l2::ioctl(device.handle().fd(), request, ptr::from_mut(argument).cast()) }
}

struct Capture {
    buffers: MmapStream<'static>,
    device: Device,
    controls: Controls,
    layout: Layout,
    stamps_arrival: bool,
}

impl Stream for Capture {
    fn grab(&mut self, timeout: Duration) -> Result<Grab> {
        match self.device.handle().poll(POLLIN, timeout.as_millis() as i32) {
            Ok(0) => return Ok(Grab::Nothing),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(Grab::Nothing),
            ready => ready?,
        };
        let (bytes, about) = self.buffers.next().map_err(with_cure)?;
        let stamp_us = (about.timestamp.sec as u64).wrapping_mul(1_000_000).wrapping_add(about.timestamp.usec as u64);
        let marks_start = about.flags & Flags::TSTAMP_SRC_MASK == Flags::TSTAMP_SRC_SOE && !self.stamps_arrival;
        let edge = if marks_start { Edge::Start } else { Edge::End };
        let is_monotonic = about.flags & Flags::TIMESTAMP_MASK == Flags::TIMESTAMP_MONOTONIC;
        let stamp = if is_monotonic { Stamp::System(stamp_us, edge) } else { Stamp::Camera(stamp_us, edge) };
        let sound = bytes.get(..about.bytesused as usize).filter(|_| !about.flags.contains(Flags::ERROR));
        let raw = sound.and_then(|bytes| RawFrame::if_whole(self.layout, bytes));
        Ok(raw.map_or(Grab::Damaged, |raw| Grab::Frame(raw, stamp)))
    }

    fn apply(&mut self, setting: Setting) -> Result<()> {
        self.controls.apply(&self.device, setting)
    }
}
