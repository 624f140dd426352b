//! Blur, noise and lighting, on RGB bytes.

use rand::RngExt;
use rand_distr::StandardNormal;

/// The weights are binomial, as OpenCV's are for these sizes. Edges are repeated.
pub fn blur(rgb: &mut [u8], width: usize, wide: bool) {
    let weights: &[u16] = if wide { &[1, 4, 6, 4, 1] } else { &[0, 4, 8, 4, 0] };
    let (line_len, height) = (3 * width, rgb.len() / (3 * width));
    let (source, mut sums) = (rgb.to_vec(), vec![0_u16; line_len + 12]);
    for (row, line) in rgb.chunks_mut(line_len).enumerate() {
        sums.fill(0);
        for (tap, weight) in weights.iter().enumerate() {
            let near = &source[(row + tap).saturating_sub(2).min(height - 1) * line_len..][..line_len];
            sums[6..].iter_mut().zip(near).for_each(|(sum, &level)| *sum += weight * u16::from(level));
        }
        for n in 0..6 {
            (sums[n], sums[line_len + 6 + n]) = (sums[6 + n % 3], sums[line_len + 3 + n % 3]);
        }
        for (level, near) in line.iter_mut().zip(sums.windows(13)) {
            *level = ((weights.iter().enumerate().map(|(tap, w)| w * near[3 * tap]).sum::<u16>() + 128) >> 8) as u8;
        }
    }
}

/// Sets about `share` of the pixels, each to one of these greys.
pub fn speckle(rgb: &mut [u8], share: f32, greys: &[u8], rng: &mut impl RngExt) {
    let pixels = rgb.as_chunks_mut::<3>().0;
    for n in 0..(share * pixels.len() as f32) as usize {
        pixels[rng.random_range(0..pixels.len())] = [greys[n % greys.len()]; 3];
    }
}

pub fn add_noise(rgb: &mut [u8], deviation: f32, rng: &mut impl RngExt) {
    for level in rgb {
        *level = (f32::from(*level) + 0.5 + deviation * rng.sample::<f32, _>(StandardNormal)) as u8;
    }
}

pub fn brighten(rgb: &mut [u8], factor: f32) {
    stretch_levels(rgb, 0.0, factor);
}

pub fn change_contrast(rgb: &mut [u8], factor: f32) {
    let mean = rgb.iter().map(|&level| u64::from(level)).sum::<u64>() as f32 / rgb.len() as f32;
    stretch_levels(rgb, mean, factor);
}

fn stretch_levels(rgb: &mut [u8], about: f32, factor: f32) {
    rgb.iter_mut().for_each(|level| *level = (about + factor * (f32::from(*level) - about) + 0.5) as u8);
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn a_blur_spreads_a_point_by_its_kernel_and_leaves_flat_colour_alone() {
        for (wide, middle_row) in [(false, [0, 32, 64, 32, 0]), (true, [6, 24, 36, 24, 6])] {
            let mut rgb = [255, 0, 9].repeat(25);
            rgb[3 * 12 + 1] = 255;
            blur(&mut rgb, 5, wide);
            assert!(rgb.chunks(3).skip(10).take(5).map(|pixel| pixel[1]).eq(middle_row), "{rgb:?}");
            assert!(rgb.chunks(3).all(|pixel| (pixel[0], pixel[2]) == (255, 9)));
        }
    }

    #[test]
    fn noise_and_lighting_have_the_strength_that_is_asked() {
        let (mut rng, mut rgb) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), vec![100; 30_000]);
        speckle(&mut rgb, 0.02, &[0, 255], &mut rng);
        for grey in [0, 255] {
            assert!((95..=100).contains(&rgb.chunks(3).filter(|pixel| *pixel == [grey; 3]).count()));
        }
        rgb.fill(100);
        add_noise(&mut rgb, 10.0, &mut rng);
        let variance = rgb.iter().map(|&level| (f32::from(level) - 100.0).powi(2)).sum::<f32>() / 30_000.0;
        assert!((97.0..103.0).contains(&variance), "{variance}");
        let mut levels = [50, 100, 150];
        change_contrast(&mut levels, 1.5);
        assert_eq!(levels, [25, 100, 175]);
        brighten(&mut levels, 2.0);
        assert_eq!(levels, [50, 200, 255]);
    }
}
