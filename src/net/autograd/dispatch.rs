//! Chooses, for each node, between the fast kernels and plain candle, and gives each the types and channels it needs.

use anyhow::Result;
use candle_core::{DType, Tensor, Var};

use super::{Ops, convolved, general};
use crate::net::graph::Op;
use crate::net::kernels::NormKind;
use crate::net::layer::{Activation, BatchNorm, ConvShape};
use crate::net::plain;

impl Ops {
    /// Any operation that has no weights. `dims` are the result's.
    pub fn apply(&self, op: &Op, inputs: &[&Tensor], dims: &[usize]) -> Result<Tensor> {
        let native = || inputs[0].to_dtype(self.kernels.dtype());
        let is_native = |map: &&Tensor| {
            map.dtype() == self.kernels.dtype() && matches!(map.dims(), [_, _, _, n] if n % self.channel_multiple == 0)
        };
        match (op, self.host) {
            (Op::Focus, _) => self.focus(inputs[0]),
            (&Op::MaxPool { window, stride: stride @ 2.. }, None) => {
                let blocks = [dims[0], dims[1], stride, dims[2], stride, dims[3]];
                let everywhere = self.max_pool(window, 1, &native()?)?.reshape(&blocks)?;
                Ok(everywhere.narrow(2, 0, 1)?.narrow(4, 0, 1)?.contiguous()?.reshape(dims)?)
            }
            (&Op::MaxPool { window, stride }, _) => self.max_pool(window, stride, &native()?),
            (Op::Upsample, _) => self.upsample(&native()?),
            (Op::Concat { axis: 3 }, _) if inputs.iter().all(is_native) => {
                inputs[1..].iter().try_fold(inputs[0].clone(), |joined, part| self.concat(&joined, part))
            }
            (Op::Pixels | Op::Constant(_) | Op::Concat { .. } | Op::Reshape | Op::Detach | Op::Select, _)
            | (_, None) => plain::apply(op, inputs, dims),
            (_, Some(cpu)) => general::apply(cpu, op, inputs, dims),
        }
    }

    pub fn finish(&self, sums: Tensor, activation: Option<Activation>, shortcut: Option<&Tensor>) -> Result<Tensor> {
        let output = match activation {
            Some(activation) => self.apply(&Op::Apply(activation), &[&sums], sums.dims())?,
            None => sums,
        };
        match shortcut {
            Some(shortcut) if shortcut.dtype() == output.dtype() => Ok((output + shortcut)?),
            Some(shortcut) => self.apply(&Op::Add, &[&output, shortcut], output.dims()),
            None => Ok(output),
        }
    }

    /// Gives f32.
    pub fn convolve_biased(
        &self,
        shape: ConvShape,
        input: &Tensor,
        filters: &Tensor,
        bias: Option<&Tensor>,
    ) -> Result<Tensor> {
        let sums = match (self.host, bias) {
            (Some(cpu), Some(bias)) => return general::convolve_biased(self, cpu, shape, [input, filters, bias]),
            // Tokens and boxes keep their precision.
            (None, _) if shape.kernel == 1 && !shape.depthwise && input.dtype() == DType::F32 => {
                let rows = input.reshape(((), shape.inputs))?.matmul(&filters.flatten_from(1)?.t()?)?;
                rows.reshape(convolved(input, shape))?
            }
            _ => {
                let (padded, input, filters) = self.padded(shape, input, filters)?;
                let sums = self.convolve(padded, &input, &filters)?;
                sums.narrow(sums.rank() - 1, 0, shape.outputs)?.to_dtype(DType::F32)?.contiguous()?
            }
        };
        Ok(bias.iter().try_fold(sums, |sums, bias| sums.broadcast_add(bias))?)
    }

    /// Normalises by this batch, and moves the `running` mean and variance towards its own.
    pub fn convolve_norm(
        &self,
        shape: ConvShape,
        kind: NormKind,
        [input, filters, affine]: [&Tensor; 3],
        running: &Var,
    ) -> Result<Tensor> {
        if shape.outputs.is_multiple_of(self.channel_multiple) {
            let (padded, input, filters) = self.padded(shape, input, filters)?;
            return self.convolve_norm_fused(padded, kind, [&input, &filters, affine], running);
        }
        let NormKind(BatchNorm { epsilon, momentum }, activation) = kind;
        let sums = self.convolve_biased(shape, input, filters, None)?;
        let rows = sums.reshape(((), shape.outputs))?;
        let (mean, count) = (rows.mean(0)?, rows.dim(0)? as f64);
        let centred = rows.broadcast_sub(&mean)?;
        let variance = centred.sqr()?.mean(0)?;
        let batch = Tensor::stack(&[mean.detach(), (variance.detach() * (count / (count - 1.0).max(1.0)))?], 0)?;
        running.set(&((running.detach() * f64::from(1.0 - momentum))? + (batch * f64::from(momentum))?)?)?;
        let gain = (affine.get(0)? / (variance + f64::from(epsilon))?.sqrt()?)?;
        self.finish(
            centred.broadcast_mul(&gain)?.broadcast_add(&affine.get(1)?)?.reshape(sums.shape())?,
            activation,
            None,
        )
    }

    /// The operands as the kernels take them. Focus has padded its own channels.
    fn padded(&self, shape: ConvShape, input: &Tensor, filters: &Tensor) -> Result<(ConvShape, Tensor, Tensor)> {
        let [inputs, outputs] =
            [shape.inputs, shape.outputs].map(|count| count.next_multiple_of(self.channel_multiple));
        let (padded, last) = (ConvShape { inputs, outputs, ..shape }, input.rank() - 1);
        let input = input.to_dtype(self.kernels.dtype())?.pad_with_zeros(last, 0, inputs - input.dim(last)?)?;
        let filters = filters.pad_with_zeros(3, 0, padded.depth() - shape.depth())?;
        Ok((padded, input.contiguous()?, filters.pad_with_zeros(0, 0, outputs - shape.outputs)?.contiguous()?))
    }
}
