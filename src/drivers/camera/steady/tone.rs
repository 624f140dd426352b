//! Digital gain and white balance, which work alike on every camera.

use std::array;

/// For red, green and blue, the picture's value for each of the camera's.
pub type ToneTables = [[u8; 256]; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tone {
    /// Factors on the light in red, green and blue.
    pub gains: [f32; 3],
    /// The camera's values are proportional to light, and not on the sRGB curve.
    pub is_linear: bool,
}

impl Tone {
    pub const AS_SENT: Self = Self { gains: [1.0; 3], is_linear: false };

    /// `None` where they would change nothing.
    pub fn tables(self) -> Option<ToneTables> {
        (self != Self::AS_SENT).then(|| {
            let light = light_table(self.is_linear);
            self.gains.map(|gain| light.map(|light| srgb_of(light * gain).round() as u8))
        })
    }
}

/// The light that each of a camera's values stands for, from 0 to 1.
pub fn light_table(is_linear: bool) -> [f32; 256] {
    array::from_fn(|value| match value as f32 / 255.0 {
        share if is_linear => share,
        share if share <= 0.04045 => share / 12.92,
        share => ((share + 0.055) / 1.055).powf(2.4),
    })
}

/// From 0 to 255.
pub fn srgb_of(light: f32) -> f32 {
    255.0 * if light <= 0.003_130_8 { 12.92 * light } else { 1.055 * light.min(1.0).powf(1.0 / 2.4) - 0.055 }
}
