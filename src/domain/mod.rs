//! The words that every part shares: pictures, boxes, classes and detections.

mod class;
mod detection;
mod geometry;
mod tuning;
mod quality;

pub use class::{Class, Role};
pub use detection::{ClassScores, Detection, Label};
pub use geometry::{PixelBox, Size};
pub use tuning::{Presets, Tuning};
pub use quality::PictureQuality;

/// 8-bit RGB, rows top to bottom.
pub type Picture = image::RgbImage;
