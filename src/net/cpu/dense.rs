//! Dense convolution as a matrix product that reads pixels where they lie, so nothing is unrolled or repacked.

use std::ops::Range;

use pulp::Simd;

use super::filter::{Filter, Operands};
use super::simd::{TILE_ROWS, accumulate, vectorised, with_tile};
use super::workers::piece;

const BLOCK: usize = 2 * TILE_ROWS;
const MAX_DEPTH: usize = 4096;
/// What a tap reads in the padding.
static ZEROS: [f32; MAX_DEPTH] = [0.0; MAX_DEPTH];

/// Where some grid places read and write. Places past `len` repeat earlier ones, so that tiles are always whole.
struct Block<'a> {
    filter: &'a Filter,
    operands: Operands,
    len: usize,
    reads: [usize; BLOCK],
    writes: [usize; BLOCK],
    /// A bit for each tap that falls in the padding.
    padded: [u64; BLOCK],
}

/// # Safety
/// As for [`Filter::run`].
pub unsafe fn apply<S: Simd>(simd: S, filter: &Filter, operands: Operands, places: Range<usize>, panels: Range<usize>) {
    assert!(filter.depth <= MAX_DEPTH && filter.sweep.taps.len() <= 64, "no architecture has so large a filter");
    let mut block = Block { filter, operands, len: 0, reads: [0; BLOCK], writes: [0; BLOCK], padded: [0; BLOCK] };
    vectorised!(simd, {
        for start in places.clone().step_by(BLOCK) {
            block.locate(start..places.end.min(start + BLOCK));
            for panel in panels.clone() {
                let channels = piece(panel, filter.panel_width, filter.outputs);
                // SAFETY: the caller's promise.
                unsafe { with_tile!(S, channels.len().div_ceil(S::F32_LANES), block.multiply(simd, channels.start)) };
            }
        }
    });
}

impl Block<'_> {
    #[inline(always)]
    fn locate(&mut self, places: Range<usize>) {
        let (sweep, input) = (&self.filter.sweep, self.operands.input.extent);
        self.len = places.len();
        if sweep.is_pointwise() {
            self.reads = std::array::from_fn(|n| (places.start + n).min(places.end - 1));
            self.writes = self.reads;
            return;
        }
        let inner = |at: usize, side: usize| at >= sweep.reach && at + sweep.reach < side;
        let mut n = 0;
        for run in sweep.runs(input, self.operands.output.extent, places) {
            for step in 0..run.len {
                let x = run.x + step * sweep.read_step;
                self.reads[n] = run.read + step * sweep.read_step;
                self.writes[n] = run.write + step * sweep.write_step;
                self.padded[n] = 0;
                if !(inner(run.y, input.height) && inner(x, input.width)) {
                    for (bit, tap) in sweep.taps.iter().enumerate() {
                        self.padded[n] |= u64::from(!tap.lands(run.y, x, input)) << bit;
                    }
                }
                n += 1;
            }
        }
        let (read, padded) = (self.reads[0], self.padded[0]);
        self.reads[n..].fill(read);
        self.padded[n..].fill(padded);
    }

    #[inline(always)]
    unsafe fn multiply<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, simd: S, channel: usize) {
        let Self { filter, operands, .. } = self;
        let (taps, input, exit) = (&filter.sweep.taps[..], operands.input, filter.exit(*operands));
        let tap_len = filter.depth * VECTORS * S::F32_LANES;
        // In a dense map, the three taps of a kernel row are one stretch of memory.
        let rows_join = input.pitch == filter.depth && filter.sweep.is_three_by_three();
        // SAFETY: `locate` marked every tap outside the input, and the panel holds `tap_len` weights for each tap.
        unsafe {
            let panel = filter.values.as_ptr().add(channel * taps.len() * filter.depth);
            let bias = filter.bias.as_ptr().add(channel).cast::<[S::f32s; VECTORS]>().read_unaligned();
            for first in (0..self.len).step_by(ROWS) {
                let (reads, padded) = (&self.reads[first..first + ROWS], &self.padded[first..first + ROWS]);
                let joined = if rows_join && padded.iter().all(|&bits| bits == 0) { 3 } else { 1 };
                let mut sums = [bias; ROWS];
                let mut bit = 0;
                while bit < taps.len() {
                    let mut rows = [ZEROS.as_ptr(); ROWS];
                    for m in 0..ROWS {
                        if padded[m] >> bit & 1 == 0 {
                            rows[m] = input.at(reads[m].wrapping_add_signed(taps[bit].offset(input.extent)), 0);
                        }
                    }
                    accumulate(simd, &mut sums, rows, 1, panel.add(bit * tap_len), joined * filter.depth);
                    bit += joined;
                }
                // A copy, so that the sums can stay in registers while they are built.
                let done = std::hint::black_box(sums);
                for (sums, &pixel) in done.iter().zip(&self.writes[first..self.len]) {
                    for (v, &sum) in sums.iter().enumerate() {
                        exit.emit(simd, pixel, channel + v * S::F32_LANES, sum);
                    }
                }
            }
        }
    }
}
