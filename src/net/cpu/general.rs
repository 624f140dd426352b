//! The kernel of each general operation, for plans and for training alike.

use pulp::Simd;

use super::activation::{activate, slope};
use super::gather::{Blending, Sampling};
use super::simd::with_simd;
use super::strided::{clear, combine, copy};
use super::{Cpu, matmul, rows};
use crate::net::graph::Op;
use crate::net::operand::{Operand, copies};
use crate::net::plain::highest;

impl Cpu {
    /// # Safety
    /// The operands must be live, with the dimensions that a layout gives them, and the output apart from the inputs.
    /// They must be dense unless [`Op::takes_strides`].
    pub(crate) unsafe fn compute(self, op: &Op, inputs: &[Operand], output: &Operand) {
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => forward(simd, op, inputs, output)) }
    }

    /// Writes each input's gradient from `upstream`, the output's. Only for operations that are not linear.
    ///
    /// # Safety
    /// As for [`Self::compute`], with all operands dense.
    pub(crate) unsafe fn compute_back(
        self,
        op: &Op,
        inputs: &[Operand],
        output: &Operand,
        upstream: &Operand,
        gradients: &[Operand],
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            with_simd!(self, simd => backward(simd, op, inputs, [&inputs[0], output, upstream, &gradients[0]], gradients))
        }
    }
}

unsafe fn forward<S: Simd>(simd: S, op: &Op, inputs: &[Operand], output: &Operand) {
    let (input, other) = (&inputs[0], &inputs[inputs.len() - 1]);
    // SAFETY: the caller's promise.
    unsafe {
        if let Op::Pad { axis, start } = *op {
            let end = start + input.dims[axis];
            clear(simd, &output.narrowed(axis, 0, start));
            clear(simd, &output.narrowed(axis, end, output.dims[axis] - end));
        }
        if let Some(copies) = copies(op, inputs, output) {
            return copies.iter().for_each(|[from, to]| copy(simd, from, to));
        }
        match *op {
            Op::Apply(activation) => combine(
                simd,
                [input, input, output],
                #[inline(always)]
                |x, _| activate(simd, activation, x),
            ),
            Op::Add | Op::Mul => {
                let is_sum = matches!(op, Op::Add);
                combine(
                    simd,
                    [input, other, output],
                    #[inline(always)]
                    |a, b| if is_sum { simd.add_f32s(a, b) } else { simd.mul_f32s(a, b) },
                );
            }
            Op::Mean { axis } | Op::Max { axis } => {
                rows::reduce(simd, axis, matches!(op, Op::Max { .. }), input, output)
            }
            Op::Softmax => rows::softmax(simd, input, output),
            Op::Standardise => rows::standardise(simd, input, output),
            Op::MatMul => matmul::multiply(simd, input, other, output),
            Op::Select => {
                let (rows, count, width) = (other.dims[1], output.dims[1], output.dims[2]);
                for image in 0..output.dims[0] {
                    for (rank, row) in highest(input.read(image * rows, rows), count).into_iter().enumerate() {
                        let chosen = other.read((image * rows + row) * width, width);
                        output.slice((image * count + rank) * width, width).copy_from_slice(chosen);
                    }
                }
            }
            Op::Sample(ref levels) => Sampling::new(levels, inputs).forward(simd, output),
            Op::Blend { window } => Blending { window, map: input, weights: other }.forward(simd, output),
            _ => unreachable!("{op:?} is no general operation"),
        }
    }
}

/// `first` holds the first input, the output, its gradient and the first input's.
unsafe fn backward<S: Simd>(simd: S, op: &Op, inputs: &[Operand], first: [&Operand; 4], gradients: &[Operand]) {
    let [input, _, upstream, gradient] = first;
    // SAFETY: the caller's promise.
    unsafe {
        if let Op::Sample(_) | Op::Blend { .. } = op {
            gradients.iter().for_each(|gradient| clear(simd, gradient));
        }
        match *op {
            Op::Apply(activation) => combine(
                simd,
                [input, upstream, gradient],
                #[inline(always)]
                |x, upstream| simd.mul_f32s(slope(simd, activation, x), upstream),
            ),
            Op::Max { axis } => rows::max_back(simd, axis, first),
            Op::Softmax => rows::softmax_back(simd, first),
            Op::Standardise => rows::standardise_back(simd, first),
            Op::Sample(ref levels) => Sampling::new(levels, inputs).backward(simd, upstream, gradients),
            Op::Blend { window } => {
                Blending { window, map: input, weights: &inputs[1] }.backward(simd, upstream, gradients)
            }
            _ => unreachable!("{op:?} has no kernel for its gradient"),
        }
    }
}
