//! Shifts of hue, saturation and value.

use crate::net::cpu::Cpu;

const PIXELS: usize = 64;

/// `hue` is in sixths of a turn, `saturation` a share of 1, and `value` in levels of 255.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HsvShift {
    pub hue: f32,
    pub saturation: f32,
    pub value: f32,
}

impl HsvShift {
    pub fn apply(self, rgb: &mut [u8]) {
        if self == Self::default() {
            return;
        }
        Cpu::default().widened(
            #[inline(always)]
            || {
                // One colour to an array and no branches, so that the compiler vectorises the arithmetic.
                for chunk in rgb.as_chunks_mut::<3>().0.chunks_mut(PIXELS) {
                    let (mut planes, mut shifted) = ([[0.0; PIXELS]; 3], [[0; PIXELS]; 3]);
                    for (n, pixel) in chunk.iter().enumerate() {
                        [planes[0][n], planes[1][n], planes[2][n]] = pixel.map(f32::from);
                    }
                    for n in 0..PIXELS {
                        [shifted[0][n], shifted[1][n], shifted[2][n]] =
                            self.shift(planes[0][n], planes[1][n], planes[2][n]);
                    }
                    for (n, pixel) in chunk.iter_mut().enumerate() {
                        *pixel = [shifted[0][n] as u8, shifted[1][n] as u8, shifted[2][n] as u8];
                    }
                }
            },
        );
    }

    /// Gives each level in the low byte.
    #[inline(always)]
    fn shift(self, r: f32, g: f32, b: f32) -> [u32; 3] {
        let top = r.max(g).max(b);
        let chroma = top - r.min(g).min(b);
        let (lean, base) = if top == r {
            (g - b, 0.0)
        } else if top == g {
            (b - r, 2.0)
        } else {
            (r - g, 4.0)
        };
        let hue = base + lean / chroma.max(1e-6) + self.hue;
        let saturation = (chroma / top.max(1e-6) + self.saturation).clamp(0.0, 1.0);
        let value = (top + self.value).clamp(0.0, 255.0);
        let level = |peak: f32| {
            let turn = (hue - peak).abs();
            let fade = (turn.min((6.0 - turn).abs()) - 1.0).clamp(0.0, 1.0);
            (value * (1.0 - saturation * fade) + 8_388_608.0).to_bits()
        };
        [level(0.0), level(2.0), level(4.0)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shifted(mut rgb: [u8; 3], hue: f32, saturation: f32, value: f32) -> [u8; 3] {
        HsvShift { hue, saturation, value }.apply(&mut rgb);
        rgb
    }

    #[test]
    fn each_shift_does_its_own_part_and_a_tiny_one_changes_nothing() {
        assert_eq!(shifted([200, 100, 100], 0.5, 0.0, 0.0), [200, 150, 100]);
        assert_eq!(shifted([200, 100, 100], -0.5, 0.0, 0.0), [200, 100, 150]);
        assert_eq!(shifted([100, 150, 200], 0.0, -0.6, 0.0), [200, 200, 200]);
        assert_eq!(shifted([100, 200, 150], 0.0, 0.0, -100.0), [50, 100, 75]);
        for rgb in (0..1 << 24).step_by(9973).map(|n: u32| [n as u8, (n >> 8) as u8, (n >> 16) as u8]) {
            assert_eq!(shifted(rgb, 1e-6, 0.0, 0.0), rgb);
        }
    }
}
