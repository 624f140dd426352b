//! Inference that can be gone back along: node by node on the training kernels, with the folded weights on the device.

use std::collections::HashMap;

use anyhow::Result;
use candle_core::{Device, Tensor, Var};

use super::autograd::Ops;
use super::graph::Op;
use super::layer::Conv;
use super::{Graph, Hardware, Weights, plain};

pub struct Resident {
    graph: Graph,
    ops: Ops,
    device: Device,
    /// Filters and bias.
    convs: HashMap<String, [Tensor; 2]>,
    free: HashMap<String, Tensor>,
}

impl Resident {
    pub fn new(graph: Graph, weights: &Weights, hardware: &Hardware) -> Result<Self> {
        Self::on(graph, weights, hardware.ops()?, hardware.device())
    }

    pub(super) fn on(graph: Graph, weights: &Weights, ops: Ops, device: Device) -> Result<Self> {
        let (mut convs, mut free) = (HashMap::new(), HashMap::new());
        for conv in &graph.convs {
            let (shape, folded) = (conv.shape, weights.folded(conv)?);
            let filters = Tensor::from_vec(folded.weights, (shape.outputs, shape.kernel, shape.kernel, ()), &device)?;
            convs.insert(conv.name.clone(), [filters, Tensor::new(folded.bias, &device)?]);
        }
        for stored in &graph.free {
            free.insert(stored.name.clone(), weights.get(&stored.name)?.to_device(&device)?);
        }
        Ok(Self { graph, ops, device, convs, free })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Gives what [`super::reference::predict`] does, and the maps that the head reads (image, row, column, channel),
    /// finest first. The predictions are differentiable back to those, through the head alone.
    pub fn trace(&self, pictures: &Tensor) -> Result<(Tensor, Vec<Tensor>)> {
        let layout = self.graph.lay_out_for(pictures, None)?;
        let (layer, mut features) = (|conv: &Conv| self.convs[&conv.name].each_ref(), Vec::new());
        let predictions = plain::walk(&layout, pictures, |id, node, inputs| {
            let value = match &node.op {
                Op::Parameter(stored) => self.free[&stored.name].clone(),
                Op::Conv(conv) => {
                    let [filters, bias] = layer(conv);
                    let sums = self.ops.convolve_biased(conv.shape, inputs[0], filters, Some(bias))?;
                    self.ops.finish(sums, conv.style.activation, inputs.get(1).copied())?
                }
                Op::Gate(layers) => plain::gate(layers.each_ref().map(layer), inputs[0])?,
                // Training cuts the queries off from the features that they were made of.
                Op::Detach => inputs[0].clone(),
                op => self.ops.apply(op, inputs, &node.dims)?,
            };
            if !layout.features.contains(&id) {
                return Ok(value);
            }
            let variable = Var::from_tensor(&value.detach())?.into_inner();
            features.push(variable.clone());
            Ok(variable)
        })?;
        features.sort_by_key(|map| std::cmp::Reverse(map.dims()[1]));
        Ok((predictions, features))
    }
}
