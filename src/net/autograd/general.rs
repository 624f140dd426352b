//! The CPU's kernels for the general operations, as differentiable ones. Most gradients are operations of the same set.

use anyhow::Result;
use candle_core::{DType, Device, Tensor};

use super::{Gradients, Ops, conv_operands, convolved, first_element, record};
use crate::net::cpu::Cpu;
use crate::net::graph::Op;
use crate::net::layer::ConvShape;
use crate::net::operand::Operand;

pub fn apply(cpu: Cpu, op: &Op, inputs: &[&Tensor], dims: &[usize]) -> Result<Tensor> {
    let (operands, count) = (operands(inputs)?, inputs.len());
    let (forward, backward, output_dims) = (op.clone(), op.clone(), dims.to_vec());
    record(
        inputs,
        dims.to_vec(),
        move |output| {
            // SAFETY: the layout made the dimensions fit, and the inputs outlive the call.
            unsafe { cpu.compute(&forward, &operands, &Operand::dense(output.address, &output_dims)) };
            Ok(())
        },
        move |tensors, upstream| back(cpu, &backward, &tensors[..count], tensors[3], upstream),
    )
}

pub fn convolve_biased(ops: &Ops, cpu: Cpu, shape: ConvShape, [input, weights, bias]: [&Tensor; 3]) -> Result<Tensor> {
    let ((source, filters), values) = (conv_operands(shape, input, weights)?, bias.flatten_all()?.to_vec1()?);
    let ops = ops.clone();
    record(
        &[input, weights, bias],
        convolved(input, shape),
        move |output| {
            // SAFETY: `conv_operands` checked the operands against the shape.
            unsafe { cpu.convolve_biased(shape, source, filters, &values, output) };
            Ok(())
        },
        move |[input, weights, bias, _], upstream| {
            let [input_gradient, weight_gradient, _] = ops.convolve_back(shape, input, weights, upstream)?;
            let sums = summed(cpu, upstream.reshape(((), shape.outputs))?, &[1, shape.outputs])?;
            Ok([input_gradient, weight_gradient, Some(sums.reshape(bias.shape())?)])
        },
    )
}

fn back(cpu: Cpu, op: &Op, inputs: &[&Tensor], output: &Tensor, upstream: &Tensor) -> Result<Gradients> {
    let compute = |op: Op, inputs: &[&Tensor], dims: &[usize]| computed(cpu, &op, inputs, dims);
    let linear = |n: usize| {
        let dims = inputs[n].dims();
        match *op {
            Op::Permute(ref order) => {
                let mut back: Vec<usize> = (0..order.len()).collect();
                back.sort_by_key(|&axis| order[axis]);
                compute(Op::Permute(back), &[upstream], dims)
            }
            Op::Narrow { axis, start } => compute(Op::Pad { axis, start }, &[upstream], dims),
            Op::Pad { axis, start } => compute(Op::Narrow { axis, start }, &[upstream], dims),
            Op::Add => summed(cpu, upstream.clone(), dims),
            Op::Mul => summed(cpu, compute(Op::Mul, &[upstream, inputs[1 - n]], upstream.dims())?, dims),
            Op::Mean { axis } => {
                let mut line = vec![1; dims.len()];
                line[axis] = dims[axis];
                let shares = Tensor::from_vec(vec![1.0 / dims[axis] as f32; dims[axis]], line, &Device::Cpu)?;
                compute(Op::Mul, &[upstream, &shares], dims)
            }
            Op::MatMul if n == 0 => compute(Op::MatMul, &[upstream, &inputs[1].t()?], dims),
            _ => compute(Op::MatMul, &[&inputs[0].t()?, upstream], dims),
        }
    };
    let mut gradients = Gradients::default();
    if let Op::Permute(_) | Op::Narrow { .. } | Op::Pad { .. } | Op::Add | Op::Mul | Op::Mean { .. } | Op::MatMul = op {
        for n in (0..inputs.len()).filter(|&n| inputs[n].track_op()) {
            gradients[n] = Some(linear(n)?);
        }
        return Ok(gradients);
    }
    let blanks = inputs.iter().map(|input| blank(input.dims())).collect::<Result<Vec<_>>>()?;
    let targets = operands(&blanks.iter().collect::<Vec<_>>())?;
    // SAFETY: each gradient has the dimensions of its value.
    unsafe { cpu.compute_back(op, &operands(inputs)?, &operand(output)?, &operand(upstream)?, &targets) };
    gradients.iter_mut().zip(blanks).for_each(|(gradient, filled)| *gradient = Some(filled));
    Ok(gradients)
}

/// Sums over the axes along which `dims` were repeated.
fn summed(cpu: Cpu, mut tensor: Tensor, dims: &[usize]) -> Result<Tensor> {
    let terms = tensor.elem_count() / dims.iter().product::<usize>();
    for axis in 0..dims.len() {
        if tensor.dim(axis)? != dims[axis] {
            tensor =
                computed(cpu, &Op::Mean { axis }, &[&tensor], &[&dims[..=axis], &tensor.dims()[axis + 1..]].concat())?;
        }
    }
    Ok(if terms == 1 { tensor } else { (tensor * terms as f64)? })
}

/// With no gradient.
fn computed(cpu: Cpu, op: &Op, inputs: &[&Tensor], dims: &[usize]) -> Result<Tensor> {
    let output = blank(dims)?;
    // SAFETY: the callers' dimensions fit their operations.
    unsafe { cpu.compute(op, &operands(inputs)?, &operand(&output)?) };
    Ok(output)
}

fn blank(dims: &[usize]) -> Result<Tensor> {
    // SAFETY: the callers hand it straight to a kernel that writes all of it.
    Ok(unsafe { Tensor::empty(dims, DType::F32, &Device::Cpu)? })
}

fn operand(tensor: &Tensor) -> Result<Operand> {
    Ok(Operand::new(first_element(tensor)?, tensor.dims().into(), tensor.stride().into()))
}

fn operands(tensors: &[&Tensor]) -> Result<Vec<Operand>> {
    tensors.iter().map(|tensor| operand(tensor)).collect()
}
