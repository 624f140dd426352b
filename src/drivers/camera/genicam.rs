//! GigE Vision and USB3 Vision cameras, through Aravis.

use std::ffi::CStr;
use std::slice;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aravis::glib::prelude::Cast;
use aravis::prelude::*;
use aravis::{AcquisitionMode, Buffer, BufferPayloadType, BufferStatus, Camera, GvStream, GvStreamSocketBuffer};

use super::live::{BUFFERS, Connection, Grab, Stream, ensure_rate};
use super::pixels::{Layout, RawFrame, YuvRange};
use super::steady::{GainUnit, Sensor, Setting, Span};
use super::timeline::{Edge, Stamp};
use super::{CaptureSettings, Needs, PixelFormat, Source, ensure_size};
use crate::domain::Size;

/// In order of preference. Bayer takes a third of the link that RGB does.
const FORMATS: [(aravis::PixelFormat, PixelFormat); 10] = [
    (aravis::PixelFormat::BAYER_RG_8, PixelFormat::BayerRggb),
    (aravis::PixelFormat::BAYER_GR_8, PixelFormat::BayerGrbg),
    (aravis::PixelFormat::BAYER_GB_8, PixelFormat::BayerGbrg),
    (aravis::PixelFormat::BAYER_BG_8, PixelFormat::BayerBggr),
    (aravis::PixelFormat::RGB_8_PACKED, PixelFormat::Rgb),
    (aravis::PixelFormat::BGR_8_PACKED, PixelFormat::Bgr),
    (aravis::PixelFormat::BGRA_8_PACKED, PixelFormat::Bgrx),
    (aravis::PixelFormat::YUV_422_YUYV_PACKED, PixelFormat::Yuyv),
    (aravis::PixelFormat::YUV_422_PACKED, PixelFormat::Uyvy),
    (aravis::PixelFormat::MONO_8, PixelFormat::Mono),
];
const AUTOMATICS: [&str; 4] = ["ExposureAuto", "GainAuto", "BalanceWhiteAuto", "BlackLevelAuto"];
const INTERFACES: [&CStr; 3] = [c"GigEVision", c"USB3Vision", c"Fake"];

pub fn connect(settings: &CaptureSettings, needs: &Needs) -> Result<Connection> {
    let camera = find(&settings.source()?)?;
    // A program that was killed has left it sending, and its size locked.
    camera.stop_acquisition().ok();
    for automatic in AUTOMATICS.into_iter().filter(|name| has(&camera, name)) {
        camera.set_string(automatic, "Off").with_context(|| format!("cannot turn {automatic} off"))?;
    }
    // Controls such as binning must come before the size, and others such as offsets after it, so all come twice.
    set_controls(&camera, settings).for_each(drop);
    set_format(&camera, settings.pixel_format)?;
    set_size(&camera, needs.size)?;
    let sensor = sensor(&camera)?;
    if let Some(exposure_us) = sensor.capped(settings.exposure_cap_us(needs)).exposure_us {
        // A long exposure would hold the frame rate down.
        camera.set_exposure_time(exposure_us.max.into()).context("cannot set its exposure")?;
    }
    camera.set_acquisition_mode(AcquisitionMode::Continuous)?;
    camera.set_frame_rate(needs.fps.into()).context("cannot set its frame rate")?;
    set_controls(&camera, settings).collect::<Result<()>>()?;
    let resulting = ["ResultingFrameRate", "ResultingFrameRateAbs", "AcquisitionResultingFrameRate"];
    let fps = resulting.into_iter().find(|name| has(&camera, name)).map(|name| camera.float(name));
    ensure_rate(fps.unwrap_or_else(|| camera.frame_rate())? as f32, needs)?;

    let stride = if has(&camera, "LinePitch") { camera.integer("LinePitch")? as usize } else { 0 };
    let stream = camera.create_stream().context("cannot receive from it")?;
    if let Some(stream) = stream.downcast_ref::<GvStream>() {
        stream.set_socket_buffer(GvStreamSocketBuffer::Auto);
    }
    for _ in 0..BUFFERS {
        stream.push_buffer(Buffer::new_allocate(camera.payload()? as usize));
    }
    camera.start_acquisition().context("it will not start")?;
    let stream = Box::new(Acquisition { stream, camera, stride });
    Ok(Connection { stream, sensor, is_linear: true, cautions: Vec::new() })
}

/// Asks only the named camera's kind of link, so that a USB rig sends nothing to the network.
fn find(source: &Source) -> Result<Camera> {
    let [gige, usb, fake] = INTERFACES;
    let (wanted, name) = match source {
        Source::Gige(name) => (gige, name.trim()),
        Source::Usb3Vision(name) => (usb, name.trim()),
        _ => (fake, "Fake_1"),
    };
    for interface in INTERFACES {
        let switch =
            if interface == wanted { aravis_sys::arv_enable_interface } else { aravis_sys::arv_disable_interface };
        // SAFETY: both calls only read the string, which is static.
        unsafe { switch(interface.as_ptr()) };
    }
    Camera::new(Some(name))
        .context("it does not answer; check its cable, that no other program has it, and its name with `arv-tool-0.8`")
}

fn has(camera: &Camera, feature: &str) -> bool {
    camera.is_feature_available(feature).unwrap_or(false)
}

fn set_controls(camera: &Camera, settings: &CaptureSettings) -> impl Iterator<Item = Result<()>> {
    settings.control_pairs().map(|(name, value)| {
        ensure!(has(camera, name), "it has no feature `{name}`; `arv-tool-0.8 features` lists them");
        let set = camera.device().context("it is gone")?.set_features_from_string(&format!("{name}={value}"));
        set.with_context(|| format!("it refuses `{name}={value}` in `capture.controls`"))
    })
}

fn set_format(camera: &Camera, wanted: Option<PixelFormat>) -> Result<()> {
    let offered = camera.dup_available_pixel_formats()?;
    let usable = FORMATS
        .into_iter()
        .find(|&(code, format)| offered.contains(&code.raw().into()) && wanted.is_none_or(|wanted| wanted == format));
    let (code, _) = usable.with_context(|| {
        let offered = camera.dup_available_pixel_formats_as_strings().unwrap_or_default().join(", ");
        let wanted = wanted.map_or("pixel format that can be read".into(), String::from);
        format!("it has no {wanted}; it offers {offered}")
    })?;
    camera.set_pixel_format(code).context("cannot set its pixel format")
}

/// Takes the middle of the sensor.
fn set_size(camera: &Camera, size: Size) -> Result<()> {
    let (width, height) = (size.width as i32, size.height as i32);
    let offsets = || ["OffsetX", "OffsetY"].into_iter().filter(|name| has(camera, name));
    // A camera that centres itself has offsets that cannot be written.
    offsets().for_each(|name| drop(camera.set_integer(name, 0)));
    let (widest, highest) = (camera.width_bounds()?.1, camera.height_bounds()?.1);
    ensure!(
        width <= widest && height <= highest,
        "its size is at most {widest}x{highest}, but `camera.size` is {size}"
    );
    let (x_step, y_step) = (camera.width_increment()?, camera.height_increment()?);
    let refusal = || format!("it refuses {size}; its width goes in steps of {x_step}, and its height of {y_step}");
    camera.set_integer("Width", width.into()).with_context(refusal)?;
    camera.set_integer("Height", height.into()).with_context(refusal)?;
    for name in offsets() {
        let spare = i64::from(if name == "OffsetX" { widest - width } else { highest - height });
        // An odd offset would change the Bayer order.
        let step = 2 * camera.integer_increment(name)?.max(1);
        camera.set_integer(name, spare / 2 / step * step).ok();
    }
    let found = Size::new(camera.integer("Width")? as usize, camera.integer("Height")? as usize);
    ensure_size(found, size).with_context(refusal)
}

fn sensor(camera: &Camera) -> Result<Sensor> {
    // Whole steps inside the bounds, which a value rounded to f32 could otherwise overstep.
    let span = |(min, max): (f64, f64), step: f64| Span {
        min: ((min / step).ceil() * step) as f32,
        max: ((max / step).floor() * step) as f32,
        step: step as f32,
    };
    let (step, unit) = if has(camera, "Gain") { (0.125, GainUnit::Decibels) } else { (1.0, GainUnit::Unknown) };
    let exposure_us = camera.is_exposure_time_available()?.then(|| camera.exposure_time_bounds()).transpose()?;
    let gain = camera.is_gain_available()?.then(|| camera.gain_bounds()).transpose()?;
    Ok(Sensor { exposure_us: exposure_us.map(|us| span(us, 1.0)), gain: gain.map(|gain| (span(gain, step), unit)) })
}

struct Acquisition {
    stream: aravis::Stream,
    camera: Camera,
    stride: usize,
}

impl Acquisition {
    fn read(&self, buffer: &Buffer) -> Option<RawFrame> {
        let holds_picture = matches!(
            buffer.payload_type(),
            BufferPayloadType::Image | BufferPayloadType::ExtendedChunkData | BufferPayloadType::Multipart
        );
        let (data, len) = buffer.data();
        if buffer.status() != BufferStatus::Success || !holds_picture || data.is_null() {
            return None;
        }
        let (_, format) = FORMATS.into_iter().find(|&(code, _)| code == buffer.image_pixel_format())?;
        let size = Size::new(buffer.image_width().try_into().ok()?, buffer.image_height().try_into().ok()?);
        // Unlike a webcam's, GenICam's YUV spans the full range.
        let layout = Layout { range: YuvRange::Full, ..Layout::new(format, size, self.stride) };
        // SAFETY: the buffer owns `len` bytes at `data`, and nothing writes them until it is back in the stream.
        RawFrame::if_whole(layout, unsafe { slice::from_raw_parts(data, len) })
    }
}

impl Stream for Acquisition {
    fn grab(&mut self, timeout: Duration) -> Result<Grab> {
        let Some(buffer) = self.stream.timeout_pop_buffer(timeout.as_micros() as u64) else { return Ok(Grab::Nothing) };
        // The buffer's other time is the host's date at its arrival.
        let stamp = Stamp::Camera(buffer.timestamp() / 1000, Edge::Start);
        let grab = self.read(&buffer).map_or(Grab::Damaged, |raw| Grab::Frame(raw, stamp));
        self.stream.push_buffer(buffer);
        Ok(grab)
    }

    fn apply(&mut self, Setting { exposure_us, gain }: Setting) -> Result<()> {
        exposure_us
            .map(|us| self.camera.set_exposure_time(us.into()))
            .transpose()
            .context("cannot set its exposure")?;
        gain.map(|gain| self.camera.set_gain(gain.into())).transpose().context("cannot set its gain")?;
        Ok(())
    }
}

impl Drop for Acquisition {
    fn drop(&mut self) {
        self.camera.stop_acquisition().ok();
    }
}
