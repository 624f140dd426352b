use std::fmt;

use serde::{Deserialize, Serialize};

/// Eight bits a sample, in each case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum PixelFormat {
    Yuyv,
    Uyvy,
    Nv12,
    I420,
    Rgb,
    Bgr,
    Bgrx,
    BayerRggb,
    BayerGrbg,
    BayerGbrg,
    BayerBggr,
    Mjpeg,
    Mono,
}

impl PixelFormat {
    /// Ours first, and then what V4L2, GenICam and GStreamer call it.
    const NAMES: [(Self, &[&str]); 13] = [
        (Self::Yuyv, &["yuyv", "yuy2", "yuv422_8"]),
        (Self::Uyvy, &["uyvy", "yuv422packed"]),
        (Self::Nv12, &["nv12"]),
        (Self::I420, &["i420", "yu12"]),
        (Self::Rgb, &["rgb", "rgb3", "rgb8"]),
        (Self::Bgr, &["bgr", "bgr3", "bgr8"]),
        (Self::Bgrx, &["bgrx", "xr24", "bgra8"]),
        (Self::BayerRggb, &["rggb", "bayerrg8"]),
        (Self::BayerGrbg, &["grbg", "bayergr8"]),
        (Self::BayerGbrg, &["gbrg", "bayergb8"]),
        (Self::BayerBggr, &["bggr", "bayerbg8", "ba81"]),
        (Self::Mjpeg, &["mjpeg", "mjpg", "jpeg"]),
        (Self::Mono, &["mono", "grey", "gray8", "mono8"]),
    ];

    pub fn is_bayer(self) -> bool {
        matches!(self, Self::BayerRggb | Self::BayerGrbg | Self::BayerGbrg | Self::BayerBggr)
    }
}

impl TryFrom<String> for PixelFormat {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let known = Self::NAMES.iter().find(|(_, names)| names.contains(&name.as_str()));
        known.map(|&(format, _)| format).ok_or_else(|| {
            let names = Self::NAMES.map(|(_, names)| names[0]).join(", ");
            format!("`{text}` is not a pixel format that can be read; choose from {names}")
        })
    }
}

impl fmt::Display for PixelFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize].1[0])
    }
}

impl From<PixelFormat> for String {
    fn from(format: PixelFormat) -> Self {
        format.to_string()
    }
}
