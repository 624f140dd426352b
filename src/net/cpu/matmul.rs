//! Products of two computed matrices, on the register tile that convolution uses.

use std::ops::Range;

use pulp::Simd;

use super::simd::{TILE_ROWS, accumulate, load, panel_width, store, vectorised, with_tile};
use super::workers::{piece, share, with_scratch};
use crate::net::operand::Operand;

/// Rows that repay packing the right matrix.
const BLOCK: usize = 8 * TILE_ROWS;

#[derive(Clone, Copy)]
struct Matrix {
    start: *mut f32,
    row_step: usize,
    column_step: usize,
}

impl Operand {
    fn matrix(&self, mut index: usize) -> Matrix {
        let (outer, mut first) = (self.dims.len() - 2, 0);
        for axis in (0..outer).rev() {
            (first, index) = (first + index % self.dims[axis] * self.strides[axis], index / self.dims[axis]);
        }
        Matrix { start: self.at(first), row_step: self.strides[outer], column_step: self.strides[outer + 1] }
    }
}

impl Matrix {
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut f32 {
        self.start.wrapping_add(row * self.row_step + column * self.column_step)
    }
}

/// # Safety
/// The operands must be live and fit each other. The inputs may have any strides; the output's rows are unbroken.
pub unsafe fn multiply<S: Simd>(simd: S, left: &Operand, right: &Operand, output: &Operand) {
    let outer = output.dims.len() - 2;
    let (rows, depth, columns) = (output.dims[outer], right.dims[outer], output.dims[outer + 1]);
    let (blocks, width) = (rows.div_ceil(BLOCK), panel_width::<S>(columns));
    share(output.len() / (rows * columns) * blocks, &|task| {
        let [left, right, output] = [left, right, output].map(|operand| operand.matrix(task / blocks));
        with_scratch(depth * width, |packed| {
            vectorised!(simd, {
                for panel in (0..columns.div_ceil(width)).map(|panel| piece(panel, width, columns)) {
                    let (vectors, rows) = (panel.len().div_ceil(S::F32_LANES), piece(task % blocks, BLOCK, rows));
                    // SAFETY: the caller's promise; the scratch holds `depth` rows of a panel.
                    unsafe {
                        for k in 0..depth {
                            let (from, to) = (right.at(k, panel.start), packed.add(k * vectors * S::F32_LANES));
                            for n in (0..panel.len()).step_by(S::F32_LANES) {
                                let unbroken = if right.column_step == 1 { panel.len() - n } else { 1 };
                                store(
                                    simd,
                                    to.add(n),
                                    usize::MAX,
                                    load(simd, from.add(n * right.column_step), unbroken),
                                );
                            }
                            if right.column_step != 1 {
                                (0..panel.len()).for_each(|n| *to.add(n) = *from.add(n * right.column_step));
                            }
                        }
                        with_tile!(S, vectors, tiles(simd, left, packed, depth, output, rows, panel));
                    }
                }
            });
        });
    });
}

#[inline(always)]
unsafe fn tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    left: Matrix,
    packed: *const f32,
    depth: usize,
    output: Matrix,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    for first in rows.clone().step_by(ROWS) {
        let mut starts = [std::ptr::null(); ROWS];
        for (m, start) in starts.iter_mut().enumerate() {
            *start = left.at((first + m).min(rows.end - 1), 0);
        }
        let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        // SAFETY: rows past the last repeat it and are not stored.
        unsafe {
            accumulate(simd, &mut sums, starts, left.column_step, packed, depth);
            for (row, sums) in (first..rows.end).zip(&std::hint::black_box(sums)) {
                for (column, &sum) in columns.clone().step_by(S::F32_LANES).zip(sums) {
                    store(simd, output.at(row, column), columns.end - column, sum);
                }
            }
        }
    }
}
