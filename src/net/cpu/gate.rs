//! Channel attention for one picture.

use pulp::Simd;

use super::simd::vectorised;
use crate::net::kernels::Map;
use crate::net::weights::Folded;

/// Two passes over a map that is already in the cache, so one thread does them.
///
/// # Safety
/// Both maps must be live and apart, with one extent, and the layers must fit its channels.
pub unsafe fn apply<S: Simd>(simd: S, [squeeze, excite]: &[Folded; 2], input: Map, output: Map) {
    let (pixels, channels) = (input.extent.pixels(), input.extent.channels);
    vectorised!(simd, {
        // SAFETY: the caller's promise.
        let source = |pixel: usize| unsafe { std::slice::from_raw_parts(input.at(pixel, 0), channels) };
        let (mut means, mut peaks) = (vec![0.0; channels], vec![f32::NEG_INFINITY; channels]);
        for pixel in 0..pixels {
            for ((sum, peak), value) in means.iter_mut().zip(&mut peaks).zip(source(pixel)) {
                (*sum, *peak) = (*sum + value, peak.max(*value));
            }
        }
        means.iter_mut().for_each(|sum| *sum /= pixels as f32);
        let [by_mean, by_peak] = [means, peaks].map(|pooled| {
            let hidden: Vec<_> = dense(squeeze, &pooled).iter().map(|sum| sum.max(0.0)).collect();
            dense(excite, &hidden)
        });
        let gates: Vec<_> = by_mean.iter().zip(by_peak).map(|(a, b)| 1.0 / (1.0 + (-a - b).exp())).collect();
        for pixel in 0..pixels {
            // SAFETY: the caller's promise.
            let target = unsafe { std::slice::from_raw_parts_mut(output.at(pixel, 0), channels) };
            for ((scaled, value), gate) in target.iter_mut().zip(source(pixel)).zip(&gates) {
                *scaled = value * gate;
            }
        }
    });
}

fn dense(layer: &Folded, input: &[f32]) -> Vec<f32> {
    let rows = layer.weights.chunks(input.len()).zip(&layer.bias);
    rows.map(|(row, bias)| row.iter().zip(input).fold(*bias, |sum, (weight, value)| sum + weight * value)).collect()
}
