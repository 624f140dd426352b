//! The `[capture]` section. `docs/configuration.md` describes each key.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::PixelFormat;
use crate::domain::Size;

/// Leaves the sensor time between exposures.
const LONGEST_SHARE_OF_FRAME: f32 = 0.9;

/// What the rest of the rig asks of its camera.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    pub size: Size,
    pub fps: f32,
    pub max_speed_mm_s: f32,
}

impl Needs {
    pub fn period_us(&self) -> f64 {
        1e6 / f64::from(self.fps)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CaptureSettings {
    pub v4l2: Option<PathBuf>,
    pub gige: Option<String>,
    pub usb3_vision: Option<String>,
    pub aravis_fake: bool,
    pub jetson_csi: Option<u8>,
    pub pipeline: Option<String>,
    pub video: Option<PathBuf>,
    pub folder: Option<PathBuf>,
    pub repeat: bool,
    pub pixel_format: Option<PixelFormat>,
    /// The camera's values are proportional to light, and need the sRGB curve.
    pub linear: Option<bool>,
    pub max_blur_mm: f32,
    pub grey_patch: Option<Patch>,
    pub grey_level: u8,
    pub exposure_ms: Option<f32>,
    pub gain_pct: Option<f32>,
    /// The camera's own settings, each `name=value`, applied in this order.
    pub controls: Vec<String>,
}

impl Default for CaptureSettings {
    fn default() -> Self {
        Self {
            v4l2: None,
            gige: None,
            usb3_vision: None,
            aravis_fake: false,
            jetson_csi: None,
            pipeline: None,
            video: None,
            folder: None,
            repeat: false,
            pixel_format: None,
            linear: None,
            max_blur_mm: 2.0,
            grey_patch: None,
            grey_level: 118,
            exposure_ms: None,
            gain_pct: None,
            controls: Vec::new(),
        }
    }
}

/// A rectangle of the picture in pixels, by its top left corner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    V4l2(PathBuf),
    Gige(String),
    Usb3Vision(String),
    AravisFake,
    JetsonCsi(u8),
    Pipeline(String),
    Video(PathBuf),
    Folder(PathBuf),
}

impl Source {
    /// The Cargo feature that holds its driver.
    pub fn feature(&self) -> &'static str {
        match self {
            Self::V4l2(_) => "v4l",
            Self::Gige(_) | Self::Usb3Vision(_) | Self::AravisFake => "aravis",
            Self::JetsonCsi(_) | Self::Pipeline(_) | Self::Video(_) => "gstreamer",
            Self::Folder(_) => "default",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::V4l2(path) => write!(f, "the camera {}", path.display()),
            Self::Gige(name) => write!(f, "the GigE Vision camera {name}"),
            Self::Usb3Vision(name) => write!(f, "the USB3 Vision camera {name}"),
            Self::AravisFake => f.write_str("Aravis's fake camera"),
            Self::JetsonCsi(sensor) => write!(f, "the CSI camera {sensor}"),
            // Its text may hold a password.
            Self::Pipeline(_) => f.write_str("the pipeline in `capture.pipeline`"),
            Self::Video(path) => write!(f, "the video {}", path.display()),
            Self::Folder(path) => write!(f, "the picture folder {}", path.display()),
        }
    }
}

impl CaptureSettings {
    pub fn source(&self) -> Result<Source> {
        match &self.sources()[..] {
            [(_, source)] => Ok(source.clone()),
            _ => bail!("`[capture]` must name exactly one source of pictures"),
        }
    }

    /// Makes relative paths start from `folder`, and not from wherever the program was started.
    pub fn start_paths_from(&mut self, folder: &Path) {
        for path in [&mut self.v4l2, &mut self.video, &mut self.folder].into_iter().flatten() {
            *path = folder.join(&path);
        }
    }

    /// The longest exposure that keeps to both the blur limit and the frame rate.
    pub fn exposure_cap_us(&self, needs: &Needs) -> f32 {
        (1e6 * self.max_blur_mm / needs.max_speed_mm_s).min(LONGEST_SHARE_OF_FRAME * needs.period_us() as f32)
    }

    /// Each key that cannot be used, and why.
    pub fn problems(&self, needs: &Needs) -> Vec<(String, String)> {
        let sources = self.sources();
        let [(named, source)] = &sources[..] else {
            let named: Vec<_> = sources.iter().map(|(key, _)| format!("`{key}`")).collect();
            let cause = match &named[..] {
                [] => {
                    "names no source; add `v4l2`, `gige`, `usb3_vision`, `jetson_csi`, `pipeline`, `video` or `folder`"
                        .into()
                }
                _ => format!("names {}, but takes only one source", named.join(" and ")),
            };
            return vec![("capture".into(), cause)];
        };
        let mut problems = Vec::new();
        let mut require = |holds: bool, key: &str, cause: &str| {
            if !holds {
                problems.push((format!("capture.{key}"), cause.to_owned()));
            }
        };
        let is_blank = match source {
            Source::V4l2(path) | Source::Video(path) | Source::Folder(path) => path.as_os_str().is_empty(),
            Source::Gige(text) | Source::Usb3Vision(text) | Source::Pipeline(text) => {
                text.trim().is_empty() || text.contains('\0')
            }
            Source::AravisFake | Source::JetsonCsi(_) => false,
        };
        require(!is_blank, named, "is empty, or is not text");

        let mut within = |key: &str, value: Option<f32>, range: RangeInclusive<f32>, reason: &str| {
            let (Some(value), low, high) = (value, range.start(), range.end()) else { return };
            require(range.contains(&value), key, &format!("is {value}, but must be from {low} to {high}{reason}"));
        };
        within("max_blur_mm", Some(self.max_blur_mm), 0.05..=100.0, "");
        within("grey_level", Some(self.grey_level.into()), 30.0..=220.0, "");
        within("gain_pct", self.gain_pct, 0.0..=100.0, "");
        let reason = ", to keep to `capture.max_blur_mm` at `belt.max_speed_mm_s`, and to `camera.fps`";
        within("exposure_ms", self.exposure_ms, 0.001..=self.exposure_cap_us(needs).ceil() / 1000.0, reason);

        if let Some(Patch { x, y, width, height }) = self.grey_patch {
            let fits = |start: u32, len: u32, side: usize| len >= 8 && start.saturating_add(len) as usize <= side;
            let is_inside = fits(x, width, needs.size.width) && fits(y, height, needs.size.height);
            require(is_inside, "grey_patch", &format!("must be 8x8 or more, and inside the {} picture", needs.size));
            for (key, fixed) in [("exposure_ms", self.exposure_ms), ("gain_pct", self.gain_pct)] {
                require(fixed.is_none(), key, "cannot be fixed while `capture.grey_patch` steers it; remove one");
            }
        }
        let has_controls = matches!(source.feature(), "v4l" | "aravis");
        require(has_controls || self.controls.is_empty(), "controls", "serves only `v4l2`, `gige` and `usb3_vision`");
        for control in &self.controls {
            let sides = control.split_once('=').filter(|_| !control.contains('\0'));
            let is_pair = sides.is_some_and(|(name, value)| !name.trim().is_empty() && !value.trim().is_empty());
            require(is_pair, "controls", &format!("holds {control:?}, but each must be \"name=value\""));
        }
        problems
    }

    /// The names and values in `controls`.
    pub fn control_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.controls.iter().filter_map(|pair| pair.split_once('=')).map(|(name, value)| (name.trim(), value.trim()))
    }

    fn sources(&self) -> Vec<(&'static str, Source)> {
        let named = [
            ("v4l2", self.v4l2.clone().map(Source::V4l2)),
            ("gige", self.gige.clone().map(Source::Gige)),
            ("usb3_vision", self.usb3_vision.clone().map(Source::Usb3Vision)),
            ("aravis_fake", self.aravis_fake.then_some(Source::AravisFake)),
            ("jetson_csi", self.jetson_csi.map(Source::JetsonCsi)),
            ("pipeline", self.pipeline.clone().map(Source::Pipeline)),
            ("video", self.video.clone().map(Source::Video)),
            ("folder", self.folder.clone().map(Source::Folder)),
        ];
        named.into_iter().filter_map(|(key, source)| Some((key, source?))).collect()
    }
}
