//! A pipeline that ends in this program.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use gstreamer::prelude::*;
use gstreamer::{self as gst, BufferFlags, Caps, ClockTime, MessageType, MessageView, Sample, State, Structure};
use gstreamer_app::AppSink;
use gstreamer_video::{VideoColorMatrix, VideoColorRange, VideoInfo, VideoMeta};

use crate::domain::Size;
use crate::drivers::camera::live::BUFFERS;
use crate::drivers::camera::pixels::{Layout, Plane, RawFrame, YuvRange, YuvStandardMatrix};
use crate::drivers::camera::{CaptureSettings, Needs, PixelFormat, Source, ensure_size};

const RAW: &str = "video/x-raw";
const BAYER: &str = "video/x-bayer";
const JPEG: &str = "image/jpeg";
/// In order of preference.
const FORMATS: [(&str, Option<&str>, PixelFormat); 13] = [
    (RAW, Some("RGB"), PixelFormat::Rgb),
    (RAW, Some("BGR"), PixelFormat::Bgr),
    (RAW, Some("BGRx"), PixelFormat::Bgrx),
    (RAW, Some("YUY2"), PixelFormat::Yuyv),
    (RAW, Some("UYVY"), PixelFormat::Uyvy),
    (RAW, Some("NV12"), PixelFormat::Nv12),
    (RAW, Some("I420"), PixelFormat::I420),
    (BAYER, Some("rggb"), PixelFormat::BayerRggb),
    (BAYER, Some("grbg"), PixelFormat::BayerGrbg),
    (BAYER, Some("gbrg"), PixelFormat::BayerGbrg),
    (BAYER, Some("bggr"), PixelFormat::BayerBggr),
    (JPEG, None, PixelFormat::Mjpeg),
    (RAW, Some("GRAY8"), PixelFormat::Mono),
];

pub struct Feed {
    pub pipeline: gst::Pipeline,
    pub is_live: bool,
    sink: AppSink,
    size: Size,
    /// The bus tells it only once.
    failure: Option<String>,
}

pub enum Pulled {
    Sample(Sample),
    Nothing,
    End,
}

impl Feed {
    /// Leaves the pipeline paused.
    pub fn prepare(settings: &CaptureSettings, needs: &Needs) -> Result<Self> {
        gst::init()?;
        let pipeline = build(&settings.source()?, needs)?;
        let sink = pipeline.iterate_sinks().into_iter().flatten().find_map(|sink| sink.downcast::<AppSink>().ok());
        let sink = sink.context("it must end in an `appsink`, or in no sink")?;
        let usable =
            FORMATS.into_iter().filter(|&(.., format)| settings.pixel_format.is_none_or(|only| only == format));
        let caps: Caps =
            usable.map(|(kind, name, _)| Structure::builder(kind).field_if_some("format", name).build()).collect();
        sink.set_caps(Some(&sink.caps().map_or(caps.clone(), |own| own.intersect(&caps))));
        sink.set_sync(false);
        sink.set_max_buffers(BUFFERS);
        // Times are then on the system's monotonic clock, even if an element offers one of its own.
        pipeline.use_clock(Some(&gst::SystemClock::obtain()));
        let mut feed = Self { pipeline, is_live: false, sink, size: needs.size, failure: None };
        feed.is_live = feed.go_to(State::Paused)? == gst::StateChangeSuccess::NoPreroll;
        feed.sink.set_drop(feed.is_live);
        Ok(feed)
    }

    pub fn go_to(&mut self, state: State) -> Result<gst::StateChangeSuccess> {
        self.pipeline.set_state(state).or_else(|error| self.check().and(Err(error.into())))
    }

    pub fn pull(&mut self, timeout: Duration) -> Result<Pulled> {
        // Before the pull, so that the frames from before a failure or the end all come first.
        let (health, has_ended) = (self.check(), self.sink.is_eos());
        let timeout = if health.is_ok() { timeout } else { Duration::ZERO };
        match self.sink.try_pull_sample(ClockTime::from_useconds(timeout.as_micros().min(1_000_000) as u64)) {
            Some(sample) => Ok(Pulled::Sample(sample)),
            // A source that fails also sends an end, and a sink that has not started yet reports one.
            None if has_ended && self.sink.current_state() == State::Playing => self.check().map(|()| Pulled::End),
            None => health.map(|()| Pulled::Nothing),
        }
    }

    /// `None` if it is damaged.
    pub fn read(&self, sample: &Sample) -> Result<Option<RawFrame>> {
        let (buffer, caps) = sample.buffer().zip(sample.caps()).context("it sent a frame with no format")?;
        let layout = layout_of(buffer, caps, self.size)?;
        ensure_size(layout.size, self.size)?;
        let bytes = buffer.map_readable().ok().filter(|_| !buffer.flags().contains(BufferFlags::CORRUPTED));
        Ok(bytes.and_then(|bytes| RawFrame::if_whole(layout, &bytes)))
    }

    /// Also empties the bus, which would otherwise grow.
    fn check(&mut self) -> Result<()> {
        while let Some(message) = self.pipeline.bus().and_then(|bus| bus.pop_filtered(&[MessageType::Error])) {
            let MessageView::Error(error) = message.view() else { continue };
            let cure = if error.debug().is_some_and(|detail| detail.contains("not-negotiated")) {
                " Its elements cannot agree on a format; check its sizes and rates, or end it with `videoconvert`"
            } else if error.error().matches(gst::CoreError::MissingPlugin) {
                " Most decoders, H.264's too, are in the package gstreamer1.0-libav"
            } else {
                ""
            };
            self.failure.get_or_insert_with(|| format!("{}{cure}", error.error()));
        }
        self.failure.as_ref().map_or(Ok(()), |failure| Err(anyhow!("{failure}")))
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.pipeline.set_state(State::Null).ok();
    }
}

fn build(source: &Source, needs: &Needs) -> Result<gst::Pipeline> {
    let text = match source {
        Source::Video(_) => "filesrc name=file ! decodebin name=decoder ! videoconvert ! appsink".to_owned(),
        // The hardware converts to RGB, as only it knows its YUV matrix.
        Source::JetsonCsi(sensor) => format!(
            "nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={},height={},framerate={}/1 \
             ! nvvidconv ! video/x-raw,format=BGRx ! appsink",
            needs.size.width,
            needs.size.height,
            needs.fps.ceil()
        ),
        Source::Pipeline(text) if text.split('!').any(|part| part.trim_start().starts_with("appsink")) => text.clone(),
        Source::Pipeline(text) => format!("{} ! appsink", text.trim().trim_end_matches('!')),
        other => bail!("{other} is not read through GStreamer"),
    };
    let element = gst::parse::launch_full(&text, None, gst::ParseFlags::FATAL_ERRORS)?;
    let pipeline: gst::Pipeline = element.downcast().ok().context("it has no source")?;
    if let (Source::Video(path), Some(file), Some(decoder)) =
        (source, pipeline.by_name("file"), pipeline.by_name("decoder"))
    {
        ensure!(path.metadata()?.is_file(), "it is not a file");
        File::open(path)?;
        file.set_property("location", path.to_str().context("its path is not UTF-8")?);
        // A Jetson's own decoders keep their pictures in memory that `videoconvert` cannot read.
        if decoder.find_property("force-sw-decoders").is_some() {
            decoder.set_property("force-sw-decoders", true);
        }
    }
    Ok(pipeline)
}

fn layout_of(buffer: &gst::BufferRef, caps: &gst::CapsRef, usual_size: Size) -> Result<Layout> {
    let about = caps.structure(0).context("it sent a frame with no format")?;
    let known = FORMATS.into_iter().find(|&(kind, name, _)| {
        about.has_name(kind) && name.is_none_or(|name| about.get::<&str>("format") == Ok(name))
    });
    let (kind, _, format) = known.with_context(|| format!("it sends {caps}, which cannot be read"))?;
    let side = |name: &str, usual: usize| about.get::<i32>(name).map_or(usual, |side| side.max(0) as usize);
    let size = Size::new(side("width", usual_size.width), side("height", usual_size.height));
    if kind != RAW {
        return Ok(Layout::new(format, size, size.width.next_multiple_of(4)));
    }
    let (info, mut layout) = (VideoInfo::from_caps(caps)?, Layout::new(format, size, 0));
    let meta = buffer.meta::<VideoMeta>();
    let (offsets, strides) =
        meta.as_ref().map_or((info.offset(), info.stride()), |meta| (meta.offset(), meta.stride()));
    for (plane, (&offset, &stride)) in layout.planes.iter_mut().zip(offsets.iter().zip(strides)) {
        *plane = Plane { offset, stride: stride.max(0) as usize };
    }
    if info.colorimetry().range() == VideoColorRange::Range0_255 {
        layout.range = YuvRange::Full;
    }
    layout.matrix = match info.colorimetry().matrix() {
        VideoColorMatrix::Bt709 => YuvStandardMatrix::Bt709,
        VideoColorMatrix::Bt2020 => YuvStandardMatrix::Bt2020,
        _ => YuvStandardMatrix::Bt601,
    };
    Ok(layout)
}
