//! The one loop that copies, combines and activates arrays with any strides.

use pulp::Simd;
use smallvec::SmallVec;

use super::simd::{load, store, vectorised};
use super::workers::share_pieces;
use crate::net::operand::{Axes, Operand};

pub const TASK_ELEMENTS: usize = 16 << 10;

impl Operand {
    #[inline(always)]
    pub(super) fn at(&self, element: usize) -> *mut f32 {
        (self.address as *mut f32).wrapping_add(element)
    }

    /// # Safety
    /// These elements must be live, and if they are written, nothing else may touch them meanwhile.
    #[inline(always)]
    pub(super) unsafe fn slice<'a>(&self, first: usize, len: usize) -> &'a mut [f32] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.at(first), len) }
    }

    /// # Safety
    /// As for [`Self::slice`].
    #[inline(always)]
    pub(super) unsafe fn read<'a>(&self, first: usize, len: usize) -> &'a [f32] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.at(first), len) }
    }
}

/// # Safety
/// As for [`combine`].
pub unsafe fn copy<S: Simd>(simd: S, input: &Operand, output: &Operand) {
    // SAFETY: the caller's promise.
    unsafe {
        each_row(
            simd,
            [input, input, output],
            #[inline(always)]
            |[from, _, to], [from_step, _, to_step], len| {
                if from_step == 1 && to_step == 1 && len >= S::F32_LANES.min(8) {
                    for n in (0..len).step_by(S::F32_LANES) {
                        store(simd, to.add(n), len - n, load(simd, from.add(n), len - n));
                    }
                } else {
                    (0..len).for_each(|n| *to.add(n * to_step) = *from.add(n * from_step));
                }
            },
        );
    }
}

/// # Safety
/// As for [`combine`].
pub unsafe fn clear<S: Simd>(simd: S, output: &Operand) {
    static ZERO: f32 = 0.0;
    let ones: Axes = output.dims.iter().map(|_| 1).collect();
    // SAFETY: the caller's promise.
    unsafe { copy(simd, &Operand::dense((&raw const ZERO).expose_provenance(), &ones), output) };
}

/// Writes `formula` of two inputs, whose dimensions of 1 are repeated, to the third operand.
///
/// # Safety
/// All must be live and of one rank, and the output apart from the inputs.
pub unsafe fn combine<S: Simd>(simd: S, operands: [&Operand; 3], formula: impl Fn(S::f32s, S::f32s) -> S::f32s + Sync) {
    // SAFETY: the caller's promise; a row holds `len` elements, or repeats one.
    unsafe {
        each_row(
            simd,
            operands,
            #[inline(always)]
            |[a, b, to], [a_step, b_step, to_step], len| {
                let width = if a_step <= 1 && b_step <= 1 && to_step == 1 { S::F32_LANES } else { 1 };
                let mut n = 0;
                while n < len {
                    let (a, b, count) = (a.add(n * a_step), b.add(n * b_step), width.min(len - n));
                    let a = if a_step == 1 { load(simd, a, count) } else { simd.splat_f32s(*a) };
                    let b = if b_step == 1 { load(simd, b, count) } else { simd.splat_f32s(*b) };
                    store(simd, to.add(n * to_step), count, formula(a, b));
                    n += width;
                }
            },
        );
    }
}

/// Visits the last operand's elements in rows that are as long as the strides allow. A visit gets each operand's
/// start and step, and the length.
fn each_row<S: Simd>(simd: S, operands: [&Operand; 3], visit: impl Fn([*mut f32; 3], [usize; 3], usize) + Sync) {
    // Innermost first.
    let mut axes: SmallVec<[(usize, [usize; 3]); 6]> = SmallVec::new();
    for (axis, &len) in operands[2].dims.iter().enumerate().rev().filter(|(_, len)| **len != 1) {
        let steps = operands.map(|operand| if operand.dims[axis] == 1 { 0 } else { operand.strides[axis] });
        match axes.last_mut() {
            Some((inner_len, inner)) if inner.map(|step| step * *inner_len) == steps => *inner_len *= len,
            _ => axes.push((len, steps)),
        }
    }
    axes.resize(axes.len().max(2), (1, [0; 3]));
    let ((row_len, steps), (rows, row_steps)) = (axes[0], axes[1]);
    share_pieces(operands[2].len(), TASK_ELEMENTS, |mut elements| {
        vectorised!(simd, {
            while !elements.is_empty() {
                let (mut starts, mut rest) = (operands.map(|operand| operand.at(0)), elements.start);
                let (mut column, row) = (rest % row_len, rest / row_len % rows);
                rest /= row_len;
                for (len, steps) in &axes[1..] {
                    starts = advanced(starts, *steps, rest % len);
                    rest /= len;
                }
                for _ in row..rows {
                    let len = (row_len - column).min(elements.len());
                    visit(advanced(starts, steps, column), steps, len);
                    (elements.start, column, starts) = (elements.start + len, 0, advanced(starts, row_steps, 1));
                    if elements.is_empty() {
                        break;
                    }
                }
            }
        });
    });
}

#[inline(always)]
fn advanced([a, b, c]: [*mut f32; 3], steps: [usize; 3], count: usize) -> [*mut f32; 3] {
    [a.wrapping_add(count * steps[0]), b.wrapping_add(count * steps[1]), c.wrapping_add(count * steps[2])]
}
