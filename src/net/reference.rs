//! The network on plain candle operations: slow, and the measure that every fast path is checked against.

use anyhow::Result;
use candle_core::{DType, Device, Module, ModuleT, Tensor};
use candle_nn::{BatchNorm, Conv2d, Conv2dConfig};

use super::graph::{Conv, Finish, Graph, NORM_EPSILON, Op};
use super::weights::Weights;

/// Turns RGB bytes (image, row, column, colour) into predictions (image, cell, number), on the pictures' device.
pub fn predict(graph: &Graph, weights: &Weights, pictures: &Tensor) -> Result<Tensor> {
    walk(graph, weights, pictures, false)
}

pub(super) fn walk(graph: &Graph, weights: &Weights, pictures: &Tensor, batch_statistics: bool) -> Result<Tensor> {
    let mut values: Vec<Tensor> = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        values.push(match &node.op {
            Op::Focus => focus(pictures)?,
            Op::Conv(conv) => {
                let output = convolve(conv, weights, &values[conv.input], batch_statistics)?;
                match conv.shortcut {
                    Some(shortcut) => (output + &values[shortcut])?,
                    None => output,
                }
            }
            Op::MaxPool { input, window } => {
                // Repeating the edge changes no maximum.
                let edge = window / 2;
                let padded = values[*input].pad_with_same(2, edge, edge)?.pad_with_same(3, edge, edge)?;
                padded.max_pool2d_with_stride(*window, 1)?
            }
            Op::Upsample(input) => {
                let (_, _, height, width) = values[*input].dims4()?;
                values[*input].upsample_nearest2d(2 * height, 2 * width)?
            }
            Op::Concat(parts) => Tensor::cat(&parts.iter().map(|&part| &values[part]).collect::<Vec<_>>(), 1)?,
            Op::Gate { input, layers } => {
                let (map, [squeeze, excite]) = (&values[*input], &**layers);
                let logits =
                    |pooled| convolve(excite, weights, &convolve(squeeze, weights, &pooled, false)?.relu()?, false);
                let sum = (logits(map.mean_keepdim((2, 3))?)? + logits(map.max_keepdim(2)?.max_keepdim(3)?)?)?;
                map.broadcast_mul(&candle_nn::ops::sigmoid(&sum)?)?
            }
        });
    }
    let levels = graph.outputs.iter().map(|&id| values[id].flatten_from(2)).collect::<Result<Vec<_>, _>>()?;
    Ok(Tensor::cat(&levels, 2)?.transpose(1, 2)?.contiguous()?)
}

fn focus(pictures: &Tensor) -> Result<Tensor> {
    let (images, height, width, _) = pictures.dims4()?;
    let bgr = pictures.to_dtype(DType::F32)?.flip(&[3])?;
    let blocks = bgr.reshape((images, height / 2, 2, width / 2, 2, 3))?;
    Ok(blocks.permute([0, 4, 2, 5, 1, 3])?.reshape((images, (), height / 2, width / 2))?)
}

fn convolve(conv: &Conv, weights: &Weights, input: &Tensor, batch_statistics: bool) -> Result<Tensor> {
    let device: &Device = input.device();
    let shape = conv.shape;
    let config =
        Conv2dConfig { padding: shape.kernel / 2, stride: shape.stride, groups: shape.groups(), ..Default::default() };
    let filters = weights.get(&conv.weight_name())?.to_device(device)?;
    let learnt = weights.stacked(&conv.learnt_vectors())?.to_device(device)?;
    if conv.finish != Finish::NormSilu {
        return Ok(Conv2d::new(filters, Some(learnt.get(0)?), config).forward(input)?);
    }
    let running = weights.stacked(&conv.running_vectors())?.to_device(device)?;
    let (mean, variance) = (running.get(0)?, running.get(1)?);
    let norm = BatchNorm::new(shape.outputs, mean, variance, learnt.get(0)?, learnt.get(1)?, NORM_EPSILON.into())?;
    Ok(norm.forward_t(&Conv2d::new(filters, None, config).forward(input)?, batch_statistics)?.silu()?)
}
