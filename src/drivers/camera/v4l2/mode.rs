//! Finds the pixel format and frame rate in which a V4L2 camera gives the rig's size fast enough.

use std::mem;

use anyhow::{Result, bail};
use v4l::frameinterval::FrameIntervalEnum;
use v4l::framesize::FrameSizeEnum;
use v4l::v4l_sys as sys;
use v4l::v4l2::vidioc::VIDIOC_S_FMT;
use v4l::video::Capture;
use v4l::video::capture::Parameters;
use v4l::{Device, FourCC, Fraction};

use super::{ioctl, with_cure};
use crate::domain::Size;
use crate::drivers::camera::live::{LEAST_SHARE_OF_RATE, ensure_rate};
use crate::drivers::camera::pixels::{Layout, YuvRange, YuvStandardMatrix};
use crate::drivers::camera::{Needs, PixelFormat};

/// In order of preference: what the camera has developed itself, then raw, then compressed.
const FORMATS: [(&[u8; 4], PixelFormat); 14] = [
    (b"YUYV", PixelFormat::Yuyv),
    (b"UYVY", PixelFormat::Uyvy),
    (b"NV12", PixelFormat::Nv12),
    (b"YU12", PixelFormat::I420),
    (b"RGB3", PixelFormat::Rgb),
    (b"BGR3", PixelFormat::Bgr),
    (b"XR24", PixelFormat::Bgrx),
    (b"RGGB", PixelFormat::BayerRggb),
    (b"GRBG", PixelFormat::BayerGrbg),
    (b"GBRG", PixelFormat::BayerGbrg),
    (b"BA81", PixelFormat::BayerBggr),
    (b"MJPG", PixelFormat::Mjpeg),
    (b"JPEG", PixelFormat::Mjpeg),
    (b"GREY", PixelFormat::Mono),
];

pub fn choose(device: &Device, wanted: Option<PixelFormat>, needs: &Needs) -> Result<Layout> {
    let offered: Vec<_> = device.enum_formats()?.into_iter().map(|format| format.fourcc).collect();
    let mut usable = FORMATS.map(|(code, format)| (FourCC::new(code), format)).to_vec();
    usable.retain(|(code, format)| offered.contains(code) && wanted.is_none_or(|wanted| wanted == *format));
    if usable.len() > 1 {
        // Colour is never given up for speed unasked.
        usable.retain(|&(_, format)| format != PixelFormat::Mono);
    }
    let mut best_fps = None;
    for &(code, format) in &usable {
        let Some(layout) = set_format(device, code, format, needs.size)? else { continue };
        let fps = set_rate(device, code, needs).unwrap_or(needs.fps);
        if ensure_rate(fps, needs).is_ok() {
            return Ok(layout);
        }
        best_fps = Some(fps.max(best_fps.unwrap_or(0.0)));
    }
    best_fps.map(|fps| ensure_rate(fps, needs)).transpose()?;
    if usable.is_empty() {
        let offered: Vec<_> = offered.iter().map(FourCC::to_string).collect();
        let wanted = wanted.map_or("pixel format that can be read".into(), String::from);
        bail!("it has no {wanted}; it offers {}", offered.join(", "));
    }
    let mut sizes = Vec::new();
    for offer in usable.iter().flat_map(|&(code, _)| device.enum_framesizes(code).unwrap_or_default()) {
        let size = match offer.size {
            FrameSizeEnum::Discrete(size) => size.to_string(),
            FrameSizeEnum::Stepwise(sizes) => sizes.to_string(),
        };
        if !sizes.contains(&size) {
            sizes.push(size);
        }
    }
    bail!("it offers {}, but `camera.size` is {}", sizes.join(", "), needs.size)
}

/// `None` if the driver answers with something else.
fn set_format(device: &Device, code: FourCC, format: PixelFormat, size: Size) -> Result<Option<Layout>> {
    let (width, height, pixelformat) = (size.width as u32, size.height as u32, code.into());
    // SAFETY: these are plain C structures, the request takes this one, and `pix` is the member for this buffer type.
    let (pix, encoding) = unsafe {
        let mut request = sys::v4l2_format { type_: sys::v4l2_buf_type_V4L2_BUF_TYPE_VIDEO_CAPTURE, ..mem::zeroed() };
        let field = sys::v4l2_field_V4L2_FIELD_NONE;
        request.fmt.pix = sys::v4l2_pix_format { width, height, pixelformat, field, ..mem::zeroed() };
        ioctl(device, VIDIOC_S_FMT, &mut request).map_err(with_cure)?;
        (request.fmt.pix, request.fmt.pix.__bindgen_anon_1.ycbcr_enc)
    };
    // Where the encoding or the range is left at its default, the colour space implies it.
    let matrix = match (encoding, pix.colorspace) {
        (sys::v4l2_ycbcr_encoding_V4L2_YCBCR_ENC_709 | sys::v4l2_ycbcr_encoding_V4L2_YCBCR_ENC_XV709, _)
        | (0, sys::v4l2_colorspace_V4L2_COLORSPACE_REC709) => YuvStandardMatrix::Bt709,
        (sys::v4l2_ycbcr_encoding_V4L2_YCBCR_ENC_BT2020, _) | (0, sys::v4l2_colorspace_V4L2_COLORSPACE_BT2020) => {
            YuvStandardMatrix::Bt2020
        }
        _ => YuvStandardMatrix::Bt601,
    };
    let range = match (pix.quantization, pix.colorspace) {
        (sys::v4l2_quantization_V4L2_QUANTIZATION_FULL_RANGE, _) | (0, sys::v4l2_colorspace_V4L2_COLORSPACE_JPEG) => {
            YuvRange::Full
        }
        _ => YuvRange::Limited,
    };
    let layout = Layout { range, matrix, ..Layout::new(format, size, pix.bytesperline as usize) };
    Ok(((pix.width, pix.height, pix.pixelformat) == (width, height, pixelformat)).then_some(layout))
}

/// Sets the slowest rate that is fast enough; the driver alone would take the nearest. `None` if it has no say in it.
fn set_rate(device: &Device, code: FourCC, needs: &Needs) -> Option<f32> {
    let fps_of = |interval: &Fraction| interval.denominator as f32 / interval.numerator as f32;
    let offers = device.enum_frameintervals(code, needs.size.width as u32, needs.size.height as u32);
    let discrete = offers.into_iter().flatten().filter_map(|offer| match offer.interval {
        FrameIntervalEnum::Discrete(interval) => Some(interval),
        FrameIntervalEnum::Stepwise(_) => None,
    });
    let fast_enough = discrete.filter(|interval| fps_of(interval) >= LEAST_SHARE_OF_RATE * needs.fps);
    let interval = fast_enough.min_by(|a, b| fps_of(a).total_cmp(&fps_of(b)));
    let asked = Parameters::new(interval.unwrap_or(Fraction::new(1000, (1000.0 * needs.fps) as u32)));
    let given = device.set_params(&asked).or_else(|_| device.params()).ok()?;
    Some(fps_of(&given.interval)).filter(|fps| fps.is_normal())
}
