//! A made-up picture for checks and benchmarks.

use candle_core::{Device, Tensor};
use image::Rgb;

use crate::domain::{Picture, Size};

/// Shaded ovals of many colours on a dark, barred and grainy ground.
pub fn test_card(size: Size) -> Picture {
    const PITCH: u32 = 96;
    let scramble =
        |a: u32, b: u32| (a.wrapping_mul(0x9e37_79b9) ^ b.wrapping_mul(0x85eb_ca6b)).wrapping_mul(0xc2b2_ae35);
    Picture::from_fn(size.width as u32, size.height as u32, |x, y| {
        let [_, width, height, tint] =
            scramble(x / PITCH + 1, y / PITCH + 1).to_le_bytes().map(|byte| f32::from(byte) / 255.0);
        let offset = |at: u32, stretch: f32| ((at % PITCH) as f32 - PITCH as f32 / 2.0) / (16.0 + 22.0 * stretch);
        let radius = offset(x, width).powi(2) + offset(y, height).powi(2);
        let colour = match radius {
            ..1.0 => [200.0 - 70.0 * tint, 160.0 - 35.0 * tint, 90.0 + 40.0 * tint].map(|c| c * (1.0 - 0.35 * radius)),
            _ => [if y % 20 < 7 { 58.0 } else { 40.0 }; 3],
        };
        Rgb(colour.map(|c| (c + (scramble(x, y) >> 29) as f32) as u8))
    })
}

/// Several different ones, as a network takes them.
pub fn test_cards(size: Size, count: usize) -> candle_core::Result<Tensor> {
    let bytes = test_card(Size::new(size.width, size.height * count)).into_raw();
    Tensor::from_vec(bytes, (count, size.height, size.width, 3), &Device::Cpu)
}
