//! Depthwise convolution: channels lie along the vector, and several pixels share each loaded weight.

use std::ops::Range;

use pulp::Simd;

use super::filter::{Filter, Operands, Run};
use super::simd::{load, vectorised};

const PIXELS: usize = 4;

/// # Safety
/// As for [`Filter::run`].
pub unsafe fn apply<S: Simd>(simd: S, filter: &Filter, operands: Operands, places: Range<usize>) {
    let (sweep, input) = (&filter.sweep, operands.input.extent);
    vectorised!(simd, {
        for mut run in sweep.runs(input, operands.output.extent, places) {
            while run.len > 0 {
                let last = run.x + (PIXELS - 1) * sweep.read_step;
                let inner = run.len >= PIXELS && run.x >= sweep.reach && last + sweep.reach < input.width;
                // SAFETY: the caller's promise; several pixels go together only away from the sides.
                let done = unsafe {
                    if inner {
                        pixels::<S, PIXELS>(simd, filter, &operands, run)
                    } else {
                        pixels::<S, 1>(simd, filter, &operands, run)
                    }
                };
                run.len -= done;
                run.x += done * sweep.read_step;
                run.read += done * sweep.read_step;
                run.write += done * sweep.write_step;
            }
        }
    });
}

/// Computes the first `N` places of a run. A tap must land for all of them or for none.
#[inline(always)]
unsafe fn pixels<S: Simd, const N: usize>(simd: S, filter: &Filter, operands: &Operands, run: Run) -> usize {
    let (sweep, input) = (&filter.sweep, operands.input);
    let step = sweep.read_step * input.pitch;
    for channel in (0..filter.outputs).step_by(S::F32_LANES) {
        let available = filter.outputs - channel;
        // SAFETY: only taps that land are read, and weights and bias are padded to whole vectors.
        unsafe {
            let mut sums = [load(simd, filter.bias.as_ptr().add(channel), S::F32_LANES); N];
            for (index, tap) in sweep.taps.iter().enumerate() {
                if tap.lands(run.y, run.x, input.extent) {
                    let weight =
                        load(simd, filter.values.as_ptr().add(index * filter.panel_width + channel), usize::MAX);
                    let first = input.at(run.read.wrapping_add_signed(tap.offset(input.extent)), channel);
                    for (n, sum) in sums.iter_mut().enumerate() {
                        *sum = simd.mul_add_e_f32s(load(simd, first.add(n * step), available), weight, *sum);
                    }
                }
            }
            for (n, sum) in sums.into_iter().enumerate() {
                filter.emit(simd, operands, run.write + n * sweep.write_step, channel, sum);
            }
        }
    }
    N
}
