//! Kernels that work along one axis of dense arrays. Each needs live operands with the dimensions of its operation.

use pulp::Simd;

use super::activation::tainted;
use super::simd::{decay, load, store, vectorised};
use super::strided::TASK_ELEMENTS;
use super::workers::share_pieces;
use crate::net::graph::STANDARDISE_EPSILON;
use crate::net::operand::Operand;

/// Shares `count` jobs that each touch about so many elements.
pub fn each<S: Simd>(simd: S, count: usize, elements: usize, visit: impl Fn(usize) + Sync) {
    share_pieces(count, TASK_ELEMENTS.div_ceil(elements), |jobs| {
        vectorised!(simd, {
            for job in jobs {
                visit(job);
            }
        });
    });
}

#[inline(always)]
fn sum<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let ((vectors, rest), mut total) = (S::as_simd_f32s(row), simd.splat_f32s(0.0));
    for &vector in vectors {
        total = simd.add_f32s(total, vector);
    }
    simd.reduce_sum_f32s(total) + rest.iter().sum::<f32>()
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let (((a, a_rest), (b, b_rest)), mut total) = ((S::as_simd_f32s(a), S::as_simd_f32s(b)), simd.splat_f32s(0.0));
    for (&a, &b) in a.iter().zip(b) {
        total = simd.mul_add_e_f32s(a, b, total);
    }
    simd.reduce_sum_f32s(total) + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

#[inline(always)]
fn peak<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let ((vectors, rest), mut best) = (S::as_simd_f32s(row), simd.splat_f32s(f32::NEG_INFINITY));
    for &vector in vectors {
        best = simd.max_f32s(best, vector);
    }
    rest.iter().fold(simd.reduce_max_f32s(best), |best, &value| best.max(value))
}

/// `to = a * from + b`, or with `to` in place of b.
#[inline(always)]
pub unsafe fn scale<S: Simd>(simd: S, from: *const f32, a: f32, b: Option<f32>, to: *mut f32, len: usize) {
    for n in (0..len).step_by(S::F32_LANES) {
        // SAFETY: the callers' rows hold `len` numbers.
        unsafe {
            let base = match b {
                Some(b) => simd.splat_f32s(b),
                None => load(simd, to.add(n), len - n),
            };
            store(
                simd,
                to.add(n),
                len - n,
                simd.mul_add_e_f32s(load(simd, from.add(n), len - n), simd.splat_f32s(a), base),
            );
        }
    }
}

/// The numbers before the axis, along it, and after it.
fn around(operand: &Operand, axis: usize) -> [usize; 3] {
    [operand.dims[..axis].iter().product(), operand.dims[axis], operand.dims[axis + 1..].iter().product()]
}

/// The maximum, or else the mean.
pub unsafe fn reduce<S: Simd>(simd: S, axis: usize, is_max: bool, input: &Operand, output: &Operand) {
    const STRIP: usize = 512;
    let [outer, len, inner] = around(input, axis);
    let strips = inner.div_ceil(STRIP);
    each(
        simd,
        outer * strips,
        len * inner.min(STRIP),
        #[inline(always)]
        // SAFETY: the caller's promise; each job has its own outputs.
        |job| unsafe {
            let (block, first) = (job / strips, job % strips * STRIP);
            let (to, width) = (output.at(block * inner + first), STRIP.min(inner - first));
            if inner == 1 {
                let row = input.read(block * len, len);
                return *to = if is_max { peak(simd, row) } else { sum(simd, row) / len as f32 };
            }
            let from = input.at(block * len * inner + first);
            // A few rows at a time are summed in a register.
            for start in (0..len).step_by(8) {
                for n in (0..width).step_by(S::F32_LANES) {
                    let mut total = load(simd, from.add(start * inner + n), width - n);
                    let earlier = (start > 0).then_some(to.cast_const());
                    for row in
                        (start + 1..len.min(start + 8)).map(|row| from.add(row * inner).cast_const()).chain(earlier)
                    {
                        let value = load(simd, row.add(n), width - n);
                        total = if is_max { simd.max_f32s(total, value) } else { simd.add_f32s(total, value) };
                    }
                    store(simd, to.add(n), width - n, total);
                }
            }
            if !is_max {
                scale(simd, to, 1.0 / len as f32, Some(0.0), to, width);
            }
        },
    );
}

/// The first of equal maxima takes the gradient.
pub unsafe fn max_back<S: Simd>(simd: S, axis: usize, [input, output, upstream, gradient]: [&Operand; 4]) {
    let [outer, len, inner] = around(input, axis);
    each(
        simd,
        outer,
        len * inner,
        #[inline(always)]
        // SAFETY: the caller's promise; each job has its own block.
        |block| unsafe {
            let [first, size] = [block * len * inner, len * inner];
            let (values, slopes) = (input.read(first, size), gradient.slice(first, size));
            slopes.fill(0.0);
            for (n, best) in output.read(block * inner, inner).iter().enumerate() {
                if let Some(winner) = (n..size).step_by(inner).find(|&at| values[at] == *best) {
                    slopes[winner] = *upstream.at(block * inner + n);
                }
            }
        },
    );
}

/// Visits the start and the length of each row along the last axis.
fn each_row<S: Simd>(simd: S, operand: &Operand, visit: impl Fn(usize, usize) + Sync) {
    let [rows, len, _] = around(operand, operand.dims.len() - 1);
    each(
        simd,
        rows,
        len,
        #[inline(always)]
        |row| visit(row * len, len),
    );
}

pub unsafe fn softmax<S: Simd>(simd: S, input: &Operand, output: &Operand) {
    each_row(
        simd,
        input,
        #[inline(always)]
        // SAFETY: the caller's promise; each visit has its own row.
        |first, len| unsafe {
            let (best, to) = (simd.splat_f32s(peak(simd, input.read(first, len))), output.at(first));
            for n in (0..len).step_by(S::F32_LANES) {
                let value = load(simd, input.at(first + n), len - n);
                store(simd, to.add(n), len - n, tainted(simd, decay(simd, simd.sub_f32s(best, value)), value));
            }
            scale(simd, to, sum(simd, output.read(first, len)).recip(), Some(0.0), to, len);
        },
    );
}

pub unsafe fn softmax_back<S: Simd>(simd: S, [_, output, upstream, gradient]: [&Operand; 4]) {
    each_row(
        simd,
        output,
        #[inline(always)]
        // SAFETY: the caller's promise; each visit has its own row.
        |first, len| unsafe {
            let (shares, slopes) = (output.read(first, len), upstream.read(first, len));
            let expected = dot(simd, shares, slopes);
            for ((to, share), slope) in gradient.slice(first, len).iter_mut().zip(shares).zip(slopes) {
                *to = share * (slope - expected);
            }
        },
    );
}

/// Leaves the row less its mean in `to`, and gives the reciprocal of its deviation.
#[inline(always)]
unsafe fn centre<S: Simd>(simd: S, row: &[f32], to: *mut f32) -> f32 {
    // SAFETY: the callers' `to` is as long as the row.
    let centred = unsafe {
        scale(simd, row.as_ptr(), 1.0, Some(-sum(simd, row) / row.len() as f32), to, row.len());
        std::slice::from_raw_parts(to, row.len())
    };
    (dot(simd, centred, centred) / row.len() as f32 + STANDARDISE_EPSILON).sqrt().recip()
}

pub unsafe fn standardise<S: Simd>(simd: S, input: &Operand, output: &Operand) {
    each_row(
        simd,
        input,
        #[inline(always)]
        // SAFETY: the caller's promise; each visit has its own row.
        |first, len| unsafe {
            let to = output.at(first);
            scale(simd, to, centre(simd, input.read(first, len), to), Some(0.0), to, len);
        },
    );
}

pub unsafe fn standardise_back<S: Simd>(simd: S, [input, output, upstream, gradient]: [&Operand; 4]) {
    each_row(
        simd,
        input,
        #[inline(always)]
        // SAFETY: the caller's promise; each visit has its own row.
        |first, len| unsafe {
            let (to, normal, slopes) = (gradient.at(first), output.read(first, len), upstream.read(first, len));
            let spread = centre(simd, input.read(first, len), to);
            let [level, tilt] =
                [sum(simd, slopes), dot(simd, slopes, normal)].map(|total| -spread * total / len as f32);
            scale(simd, slopes.as_ptr(), spread, Some(level), to, len);
            scale(simd, normal.as_ptr(), tilt, None, to, len);
        },
    );
}
