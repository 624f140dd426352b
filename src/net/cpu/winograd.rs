//! 3x3 convolution with a quarter of the multiplications: Winograd's F(4x4, 3x3), after Lavin and Gray (2016).
//!
//! Each 6x6 patch of input is transformed, multiplied by transformed weights at each of its 36 points, and
//! transformed back into 4x4 outputs.

use std::ops::Range;

use pulp::Simd;

use super::filter::{Filter, Operands};
use super::simd::{Aligned, accumulate, load, store, vectorised, with_tile};
use super::workers::{piece, share, share_pieces, with_scratch};
use crate::net::kernels::Extent;

const POINTS: usize = 36;
/// Fewer patches than this cannot repay reading four times the weights.
pub const TILES_TO_REPAY_READING: usize = 12;
/// Nor fewer than this, transforming the weights for a single use.
pub const TILES_TO_REPAY_PACKING: usize = 64;
/// Transformed input that stays in the second-level cache.
const RESIDENT_INPUT: usize = 80 << 10;
/// Keeps the 36 planes off each other's cache sets.
const PLANE_GAP: usize = 16;

/// A filter whose values are laid out as panel, point, input, output.
pub struct Winograd(Filter);

struct Patches<'a> {
    filter: &'a Filter,
    operands: Operands,
    tiles: Range<usize>,
    /// Point, tile, channel.
    inputs: *mut f32,
    input_plane: usize,
    /// Likewise, for one panel.
    products: *mut f32,
    product_plane: usize,
}

fn tile_grid(map: Extent) -> Extent {
    Extent { height: map.height.div_ceil(4), width: map.width.div_ceil(4), ..map }
}

impl Winograd {
    pub fn suits(filter: &Filter, output: Extent, least_tiles: usize) -> bool {
        let sweep = &filter.sweep;
        let plain = sweep.is_three_by_three() && sweep.read_step == 1;
        plain && filter.depth * filter.outputs >= 192 && !filter.depthwise && tile_grid(output).pixels() >= least_tiles
    }

    pub fn new<S: Simd>(simd: S, filter: Filter) -> Self {
        let padded = filter.outputs.next_multiple_of(S::F32_LANES);
        let mut values = Aligned::zeros(POINTS * filter.depth * padded);
        let target = values.as_mut_ptr().expose_provenance();
        share_pieces(padded, filter.panel_width, |channels| {
            let (first, plane) = (channels.start * filter.depth, channels.len() * filter.depth);
            vectorised!(simd, {
                for at in (0..plane).step_by(S::F32_LANES) {
                    let mut columns = [[simd.splat_f32s(0.0); 6]; 3];
                    // SAFETY: this panel has 9 planes in the filter and 36 in the target, of whole vectors.
                    unsafe {
                        let from = filter.values.as_ptr().add(9 * first + at);
                        for (x, column) in columns.iter_mut().enumerate() {
                            let mut taps = [simd.splat_f32s(0.0); 3];
                            for (y, tap) in taps.iter_mut().enumerate() {
                                *tap = load(simd, from.add((3 * y + x) * plane), usize::MAX);
                            }
                            *column = spread_weights(simd, taps);
                        }
                        let to = (target as *mut f32).add(POINTS * first + at);
                        let [left, middle, right] = columns;
                        for y in 0..6 {
                            let row = spread_weights(simd, [left[y], middle[y], right[y]]);
                            for (x, value) in row.into_iter().enumerate() {
                                store(simd, to.add((6 * y + x) * plane), usize::MAX, value);
                            }
                        }
                    }
                }
            });
        });
        Self(Filter { values, ..filter })
    }

    /// # Safety
    /// As for [`Filter::run`].
    pub unsafe fn run<S: Simd>(&self, simd: S, operands: Operands) {
        let filter = &self.0;
        let (tiles, threads) = (tile_grid(operands.output.extent).pixels(), rayon::current_num_threads());
        let rows = if filter.panel_width / S::F32_LANES == 4 || S::REGISTER_COUNT < 32 { 6 } else { 8 };
        let most = (RESIDENT_INPUT / (POINTS * filter.depth)).clamp(18, 32).next_multiple_of(rows);
        let block = tiles.div_ceil(tiles.div_ceil(most)).next_multiple_of(rows);
        let blocks = tiles.div_ceil(block);
        // A small map has too few blocks to go round, so its outputs are shared out too.
        let shares = if blocks >= 4 * threads { 1 } else { threads };
        let group = filter.panels().div_ceil(shares);
        let input_plane = block * filter.depth.next_multiple_of(S::F32_LANES) + PLANE_GAP;
        let product_plane = block * filter.panel_width + PLANE_GAP;
        share(blocks * filter.panels().div_ceil(group), &|task| {
            with_scratch(POINTS * (input_plane + product_plane), |inputs| {
                let (tiles, products) = (piece(task % blocks, block, tiles), inputs.wrapping_add(POINTS * input_plane));
                let patches = Patches { filter, operands, tiles, inputs, input_plane, products, product_plane };
                // SAFETY: the caller's promise; tasks write apart, and the scratch holds both sets of planes.
                unsafe { patches.convolve(simd, piece(task / blocks, group, filter.panels())) };
            });
        });
    }
}

impl Patches<'_> {
    unsafe fn convolve<S: Simd>(&self, simd: S, panels: Range<usize>) {
        vectorised!(simd, {
            // SAFETY: the caller's promise.
            unsafe {
                self.transform_inputs(simd);
                for panel in panels {
                    let channels = piece(panel, self.filter.panel_width, self.filter.outputs);
                    with_tile!(S, channels.len().div_ceil(S::F32_LANES), self.multiply(simd, channels.start));
                    self.transform_outputs(simd, channels);
                }
            }
        });
    }

    /// A tile's first output row and column, and that pixel's number.
    #[inline(always)]
    fn corner(&self, tile: usize) -> (usize, usize, usize) {
        let map = self.operands.output.extent;
        let grid = tile_grid(map);
        let (line, x) = (tile / grid.width, tile % grid.width * 4);
        let (image, y) = (line / grid.height, line % grid.height * 4);
        (y, x, (image * map.height + y) * map.width + x)
    }

    #[inline(always)]
    unsafe fn transform_inputs<S: Simd>(&self, simd: S) {
        let (input, depth) = (self.operands.input, self.filter.depth);
        let Extent { height, width, .. } = input.extent;
        for (slot, tile) in self.tiles.clone().enumerate() {
            let (top, left, pixel) = self.corner(tile);
            let origin = pixel.wrapping_sub(width + 1);
            // Part of a vector is slow to load. In a dense map the rest is the next pixels', and is never used.
            let inside = input.pitch == depth && pixel + 4 * width + 4 + S::F32_LANES < input.extent.pixels();
            let readable = if inside { usize::MAX } else { depth };
            for channel in (0..depth).step_by(S::F32_LANES) {
                let mut rows = [[simd.splat_f32s(0.0); 6]; 6];
                // SAFETY: only pixels inside the map are read; a slot in a plane holds whole vectors.
                unsafe {
                    for (y, row) in rows.iter_mut().enumerate() {
                        if (top + y).wrapping_sub(1) < height {
                            let first = input.at(origin.wrapping_add(y * width), channel);
                            let mut values = [simd.splat_f32s(0.0); 6];
                            for (x, value) in values.iter_mut().enumerate() {
                                if (left + x).wrapping_sub(1) < width {
                                    *value = load(simd, first.wrapping_add(x * input.pitch), readable - channel);
                                }
                            }
                            *row = spread_inputs(simd, values);
                        }
                    }
                    let to = self.inputs.add(slot * depth.next_multiple_of(S::F32_LANES) + channel);
                    for x in 0..6 {
                        for (y, value) in spread_inputs(simd, column(&rows, x)).into_iter().enumerate() {
                            store(simd, to.add((6 * y + x) * self.input_plane), usize::MAX, value);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn multiply<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, simd: S, channel: usize) {
        let (filter, count) = (self.filter, self.tiles.len());
        let slot_len = filter.depth.next_multiple_of(S::F32_LANES);
        for point in 0..POINTS {
            // SAFETY: rows past the last tile repeat it and are not stored.
            unsafe {
                let panel =
                    filter.values.as_ptr().add((POINTS * channel + point * VECTORS * S::F32_LANES) * filter.depth);
                for first in (0..count).step_by(ROWS) {
                    let mut rows = [std::ptr::null(); ROWS];
                    for (m, row) in rows.iter_mut().enumerate() {
                        *row = self.inputs.add(point * self.input_plane + (first + m).min(count - 1) * slot_len);
                    }
                    let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
                    accumulate(simd, &mut sums, rows, 1, panel, filter.depth);
                    let to = self.products.add(point * self.product_plane + first * filter.panel_width);
                    for (m, sums) in sums.into_iter().enumerate() {
                        if first + m < count {
                            to.add(m * filter.panel_width).cast::<[S::f32s; VECTORS]>().write_unaligned(sums);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn transform_outputs<S: Simd>(&self, simd: S, channels: Range<usize>) {
        let (filter, Extent { height, width, .. }) = (self.filter, self.operands.output.extent);
        let exit = filter.exit(self.operands);
        for (slot, tile) in self.tiles.clone().enumerate() {
            let (top, left, pixel) = self.corner(tile);
            for channel in channels.clone().step_by(S::F32_LANES) {
                let mut rows = [[simd.splat_f32s(0.0); 4]; 6];
                // SAFETY: `multiply` filled this slot of every plane; only pixels inside the map are written.
                unsafe {
                    let from = self.products.add(slot * filter.panel_width + channel - channels.start);
                    for (y, row) in rows.iter_mut().enumerate() {
                        let mut values = [simd.splat_f32s(0.0); 6];
                        for (x, value) in values.iter_mut().enumerate() {
                            *value = load(simd, from.add((6 * y + x) * self.product_plane), usize::MAX);
                        }
                        *row = gather_outputs(simd, values);
                    }
                    let bias = load(simd, filter.bias.as_ptr().add(channel), usize::MAX);
                    for x in 0..4.min(width - left) {
                        for (y, sum) in gather_outputs(simd, column(&rows, x)).into_iter().enumerate() {
                            if top + y < height {
                                let sum = simd.add_f32s(sum, bias);
                                exit.emit(simd, pixel + y * width + x, channel, sum);
                            }
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn column<V: Copy, const N: usize>(rows: &[[V; N]; 6], x: usize) -> [V; 6] {
    [rows[0][x], rows[1][x], rows[2][x], rows[3][x], rows[4][x], rows[5][x]]
}

/// `base + factor * value`
#[inline(always)]
fn plus<S: Simd>(simd: S, base: S::f32s, factor: f32, value: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(factor), value, base)
}

// The three transforms use the interpolation points 0, 1, -1, 2, -2 and infinity.

#[inline(always)]
fn spread_weights<S: Simd>(simd: S, [a, b, c]: [S::f32s; 3]) -> [S::f32s; 6] {
    let zero = simd.splat_f32s(0.0);
    let at_one = plus(simd, zero, -1.0 / 6.0, simd.add_f32s(a, c));
    let at_two = plus(simd, plus(simd, zero, 1.0 / 24.0, a), 1.0 / 6.0, c);
    [
        plus(simd, zero, 0.25, a),
        plus(simd, at_one, -1.0 / 6.0, b),
        plus(simd, at_one, 1.0 / 6.0, b),
        plus(simd, at_two, 1.0 / 12.0, b),
        plus(simd, at_two, -1.0 / 12.0, b),
        c,
    ]
}

#[inline(always)]
fn spread_inputs<S: Simd>(simd: S, d: [S::f32s; 6]) -> [S::f32s; 6] {
    let (even_one, odd_one) = (plus(simd, d[4], -4.0, d[2]), plus(simd, d[3], -4.0, d[1]));
    let (even_two, odd_two) = (simd.sub_f32s(d[4], d[2]), simd.sub_f32s(d[3], d[1]));
    [
        plus(simd, plus(simd, d[4], -5.0, d[2]), 4.0, d[0]),
        simd.add_f32s(even_one, odd_one),
        simd.sub_f32s(even_one, odd_one),
        plus(simd, even_two, 2.0, odd_two),
        plus(simd, even_two, -2.0, odd_two),
        plus(simd, plus(simd, d[5], -5.0, d[3]), 4.0, d[1]),
    ]
}

#[inline(always)]
fn gather_outputs<S: Simd>(simd: S, m: [S::f32s; 6]) -> [S::f32s; 4] {
    let (even_one, odd_one) = (simd.add_f32s(m[1], m[2]), simd.sub_f32s(m[1], m[2]));
    let (even_two, odd_two) = (simd.add_f32s(m[3], m[4]), simd.sub_f32s(m[3], m[4]));
    [
        simd.add_f32s(simd.add_f32s(m[0], even_one), even_two),
        plus(simd, odd_one, 2.0, odd_two),
        plus(simd, even_one, 4.0, even_two),
        simd.add_f32s(plus(simd, odd_one, 8.0, odd_two), m[5]),
    ]
}
