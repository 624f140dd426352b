//! The words that every part shares: pictures, boxes, classes and detections.

mod class;
mod detection;
mod geometry;
mod quality;
mod tuning;

pub use class::{Class, Role};
pub use detection::{ClassScores, Detection, Label};
pub use geometry::{PixelBox, Size};
pub use quality::PictureQuality;
pub use tuning::{Presets, Tuning};

/// 8-bit RGB, rows top to bottom.
pub type Picture = image::RgbImage;
