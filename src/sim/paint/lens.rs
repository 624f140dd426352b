//! What a camera does to a scene: uneven light, blur, colour cast, tone curve and noise.

use super::colour::Colour;
use super::layer::{Axis, Layer};
use super::noise::white;
use crate::domain::Picture;
use crate::sim::dice::Dice;

#[derive(Clone, Copy)]
pub struct Lens {
    /// Exposure and colour cast.
    gain: Colour,
    vignette: f32,
    /// The change of brightness from the centre to the right and to the bottom.
    gradient: [f32; 2],
    /// Lifts the middle tones, or lowers them when negative.
    tone: f32,
    /// Dust in the air or on the window.
    haze: f32,
    blur_px: f32,
    motion: (Axis, f32),
    noise: f32,
}

impl Lens {
    /// A well set-up industrial camera, with a short exposure.
    pub const TIDY: Self = Self {
        gain: Colour::WHITE,
        vignette: 0.12,
        gradient: [0.0; 2],
        tone: 0.0,
        haze: 0.0,
        blur_px: 0.0,
        motion: (Axis::Y, 0.0),
        noise: 0.008,
    };

    /// A plainer camera, under a coloured lamp.
    pub fn tinted(gain: Colour) -> Self {
        Self { gain, vignette: 0.3, gradient: [0.08, -0.05], blur_px: 0.6, noise: 0.014, ..Self::TIDY }
    }

    pub fn brightened(self, gain: f32) -> Self {
        Self { gain: self.gain.lit(gain), ..self }
    }

    pub fn random(dice: &mut Dice, travel: Axis, object_px: f32) -> Self {
        let cast = if dice.chance(0.25) { 0.09 } else { 0.03 };
        let exposure = if dice.chance(0.2) { dice.scale(0.5, 1.5) } else { dice.scale(0.72, 1.15) };
        Self {
            gain: Colour::grey(exposure).varied(dice, 0.0, cast),
            vignette: dice.sometimes(0.6, 0.45),
            gradient: [(); 2].map(|()| dice.normal(0.07)),
            tone: dice.normal(0.14),
            haze: dice.sometimes(0.15, 0.12),
            blur_px: dice.sometimes(0.7, (object_px / 35.0).clamp(0.8, 3.0)),
            motion: (travel, dice.sometimes(0.15, (object_px / 7.0).min(8.0))),
            noise: dice.scale(0.002, 0.02),
        }
    }

    pub fn expose(&self, dice: &mut Dice, scene: &mut Layer) -> Picture {
        scene.blur(self.blur_px);
        scene.smear(self.motion.0, self.motion.1);
        let (width, height) = (scene.size.width, scene.size.height);
        let falloff = |index: usize, count: usize, gradient: f32| {
            let from_centre = 2.0 * index as f32 / count as f32 - 1.0;
            1.0 + from_centre * (gradient - self.vignette / 2.0 * from_centre)
        };
        let columns: Vec<_> = (0..width).map(|x| self.gain * falloff(x, width, self.gradient[0])).collect();
        let mut picture = Picture::new(width as u32, height as u32);
        for (y, row) in picture.chunks_exact_mut(3 * width).enumerate() {
            let row_gain = falloff(y, height, self.gradient[1]);
            let inputs = scene.row(y).iter().zip(&columns).zip(white(dice));
            for (pixel, ((colour, gain), noise)) in row.as_chunks_mut::<3>().0.iter_mut().zip(inputs) {
                let levels = (*colour * *gain * row_gain).0.map(|level| {
                    let level = level.clamp(0.0, 1.0);
                    let level = level + (self.tone * level + self.haze) * (1.0 - level) + self.noise * noise;
                    // Adding 2^23 leaves the rounded level in the low byte; unlike a cast, this vectorises.
                    (level.clamp(0.0, 1.0) * 255.0 + 8_388_608.0).to_bits() as u8
                });
                pixel.copy_from_slice(&levels[..3]);
            }
        }
        picture
    }
}
