//! Textures, read from shared tables through a random window: far cheaper than computing noise for each pixel.

use std::sync::LazyLock;

use super::colour::ramp;
use crate::sim::dice::Dice;

const SIDE: usize = 256;
type Table = [f32; SIDE * SIDE];

/// Each table repeats, and has mean 0 and deviation 1.
struct Tables {
    white: Box<Table>,
    smooth: Box<Table>,
    fractal: Box<Table>,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables {
    white: table(&[1.0]),
    smooth: table(&[0.0, 0.0, 1.0]),
    fractal: table(&[0.12, 0.35, 0.55, 0.8, 1.0]),
});

/// Sums independent octaves of noise, finest first.
fn table(weights: &[f32]) -> Box<Table> {
    let mut dice = Dice::new(0, weights.len() as u64);
    let mut sum = vec![0.0; SIDE * SIDE];
    for (octave, weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
        let mut values: Vec<f32> = sum.iter().map(|_| dice.normal(1.0)).collect();
        for step in (0..octave).flat_map(|level| [1 << level, 1 << level, SIDE << level, SIDE << level]) {
            let at = |index: usize| values[index % values.len()];
            values = (0..values.len()).map(|i| at(i) + 2.0 * at(i + step) + at(i + 2 * step)).collect();
        }
        sum.iter_mut().zip(standardised(values)).for_each(|(total, value)| *total += weight * value);
    }
    standardised(sum).try_into().expect("the sum has a table's length")
}

fn standardised(values: Vec<f32>) -> Vec<f32> {
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    let deviation = (values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32).sqrt();
    values.iter().map(|value| (value - mean) / deviation).collect()
}

/// An endless run of independent values with deviation 1.
pub fn white(dice: &mut Dice) -> impl Iterator<Item = f32> + use<> {
    let table: &Table = &TABLES.white;
    (dice.below(table.len())..).map(move |index| table[index % table.len()])
}

/// A random field with mean 0 and deviation near 1.
#[derive(Clone, Copy)]
pub struct Noise {
    table: &'static Table,
    origin: [f32; 2],
    per_x: [f32; 2],
    per_y: [f32; 2],
}

impl Noise {
    /// Blobs about `size` across.
    pub fn smooth(dice: &mut Dice, size: f32) -> Self {
        Self::window(&TABLES.smooth, dice, 6.0 / size)
    }

    /// Clouds about `size` across, with detail down to a twentieth of that.
    pub fn fractal(dice: &mut Dice, size: f32) -> Self {
        Self::window(&TABLES.fractal, dice, 22.0 / size)
    }

    fn window(table: &'static Table, dice: &mut Dice, texels_per_unit: f32) -> Self {
        let (sin, cos) = dice.angle().sin_cos();
        let (sin, cos) = (sin * texels_per_unit, cos * texels_per_unit);
        let origin = [(); 2].map(|()| dice.between(0.0, SIDE as f32));
        Self { table, origin, per_x: [cos, sin], per_y: [-sin, cos] }
    }

    /// Draws the features out into streaks.
    pub fn stretched(self, along_x: f32, along_y: f32) -> Self {
        Self { per_x: self.per_x.map(|step| step / along_x), per_y: self.per_y.map(|step| step / along_y), ..self }
    }

    #[inline(always)]
    pub fn at(&self, x: f32, y: f32) -> f32 {
        // Adding this leaves 8.8 fixed point in the low bits; `floor` and casts are several times slower.
        const TO_FIXED_POINT: f32 = 49_152.0;
        let [u, v] =
            [0, 1].map(|i| (self.origin[i] + x * self.per_x[i] + y * self.per_y[i] + TO_FIXED_POINT).to_bits());
        let texel = |right: u32, down: u32| {
            self.table[((v >> 8) + down) as usize % SIDE * SIDE + ((u >> 8) + right) as usize % SIDE]
        };
        let (right, down) = ((u & 255) as f32 / 256.0, (v & 255) as f32 / 256.0);
        let [top, bottom] = [0, 1].map(|row| texel(0, row) + (texel(1, row) - texel(0, row)) * right);
        top + (bottom - top) * down
    }
}

/// Patches that cover a chosen share of a surface.
#[derive(Clone, Copy)]
pub struct Patches {
    noise: Noise,
    level: f32,
    hardness: f32,
}

impl Patches {
    /// A `hardness` of 0.3 gives a haze, and 5 a crisp edge.
    pub fn new(noise: Noise, cover: f32, hardness: f32) -> Self {
        let cover = cover.clamp(1e-6, 0.999);
        // The logistic curve is close enough to the normal distribution's.
        Self { noise, level: ((1.0 - cover) / cover).ln() / 1.7, hardness }
    }

    /// From 0 between the patches to 1 within them.
    pub fn at(&self, x: f32, y: f32) -> f32 {
        ramp((self.noise.at(x, y) - self.level) * self.hardness)
    }
}
