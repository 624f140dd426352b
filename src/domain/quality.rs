use serde::Serialize;

/// How fit one picture is for sorting, whatever it shows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PictureQuality {
    /// It equals the picture before, to the last bit. No live sensor does that.
    pub is_repeat: bool,
    /// The level, from 0 to 255, of the brightest things on the belt.
    pub brightness: f32,
    /// The width of its sharpest edges. `None` if it has too few to tell.
    pub blur_mm: Option<f32>,
    /// The share of the belt that is hidden behind something which does not move with it.
    pub dirty_pct: f32,
}
