//! A graph lowered for inference at one size: what the CPU and CUDA plans share.
//!
//! Batch norm is folded away, and so are concatenations of channels, as their parts are written in place. Reshaping and
//! picking channels only name memory anew.

use anyhow::Result;

use super::graph::{Graph, Layout, Node, NodeId, Op, extent};
use super::kernels::{Extent, Map};
use super::layer::{Activation, ConvShape};
use super::weights::{Folded, Weights};
use crate::domain::Size;

#[derive(Default)]
pub struct Program {
    pub buffers: Vec<Extent>,
    /// Buffers that no step writes, and their contents.
    pub constants: Vec<(usize, Vec<f32>)>,
    pub steps: Vec<Step>,
    /// Each is a whole buffer.
    pub outputs: Vec<View>,
}

/// Some neighbouring channels of a buffer, which is cut into as many equal rows as the extent has pixels.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub buffer: usize,
    pub first: usize,
    pub extent: Extent,
}

pub struct Step {
    pub action: Action,
    /// The node's inputs.
    pub reads: Vec<View>,
    pub writes: View,
}

pub enum Action {
    Focus,
    Pixels,
    /// The activation is SiLU or a clamp.
    Conv {
        shape: ConvShape,
        folded: Folded,
        activation: Option<Activation>,
    },
    MaxPool {
        window: usize,
    },
    /// Copies, repeating pixels if the target is larger.
    Resample,
    Gate([Folded; 2]),
    /// With the dimensions of each input, and last of the output.
    General(Op, Vec<Vec<usize>>),
}

impl View {
    /// `whole` is the map of this view's buffer.
    pub fn within(self, whole: Map, element_bytes: usize) -> Map {
        let pitch = whole.pitch * whole.extent.pixels() / self.extent.pixels();
        Map { address: whole.address + self.first * element_bytes, pitch, extent: self.extent }
    }

    #[cfg(feature = "cuda")]
    pub fn overlaps(self, other: Self) -> bool {
        let meet = self.first < other.first + other.extent.channels && other.first < self.first + self.extent.channels;
        // Channels compare only where the buffer is cut into the same rows.
        self.buffer == other.buffer && (meet || self.extent.pixels() != other.extent.pixels())
    }
}

impl Op {
    /// Its kernel reads and writes channels that lie among others.
    pub fn takes_strides(&self) -> bool {
        use Op::*;
        !matches!(self, Pixels | Parameter(_) | Constant(_) | Reshape | Detach)
            && !matches!(self, Mean { .. } | Max { .. } | Softmax | Standardise | Select | Sample(_) | Blend { .. })
    }
}

impl Node {
    fn joins_channels(&self) -> bool {
        matches!(self.op, Op::Concat { axis } if axis + 1 == self.dims.len())
    }

    fn picks_channels(&self) -> bool {
        matches!(self.op, Op::Narrow { axis, .. } if axis + 1 == self.dims.len())
    }
}

impl Program {
    pub fn lower(graph: &Graph, weights: &Weights, input: Size) -> Result<Self> {
        graph.check_size(input)?;
        let (Layout { nodes, outputs, .. }, mut program) = (graph.lay_out(1, input, None), Self::default());
        let (mut views, mut copies): (Vec<Option<View>>, Vec<(NodeId, View)>) = (vec![None; nodes.len()], Vec::new());
        // Backwards, so that a concatenation has its place before its parts do.
        for (id, node) in nodes.iter().enumerate().rev() {
            if matches!(node.op, Op::Reshape | Op::Detach) || node.picks_channels() {
                continue;
            }
            let mut slot = *views[id].get_or_insert_with(|| program.buffer(&node.dims));
            for &part in node.inputs.iter().filter(|_| node.joins_channels()) {
                slot.extent = extent(&nodes[part].dims);
                if views[part].is_none() && nodes[part].op.takes_strides() && !nodes[part].picks_channels() {
                    views[part] = Some(slot);
                } else {
                    copies.push((part, slot));
                }
                slot.first += slot.extent.channels;
            }
        }
        let mut placed: Vec<View> = Vec::new();
        for (id, node) in nodes.iter().enumerate() {
            let inputs = node.inputs.iter().map(|&input| (placed[input], nodes[input].dims.clone())).collect();
            placed.push(program.add(node, inputs, views[id], weights)?);
            for &(_, writes) in copies.iter().filter(|(part, _)| *part == id) {
                program.steps.push(Step { action: Action::Resample, reads: vec![placed[id]], writes });
            }
        }
        Ok(Self { outputs: outputs.iter().map(|&id| placed[id]).collect(), ..program })
    }

    fn buffer(&mut self, dims: &[usize]) -> View {
        self.buffers.push(extent(dims));
        View { buffer: self.buffers.len() - 1, first: 0, extent: extent(dims) }
    }

    /// Copies channels that lie among others.
    fn dense(&mut self, view: View) -> View {
        if view.extent.elements() == self.buffers[view.buffer].elements() {
            return view;
        }
        let writes = self.buffer(&view.extent.dims());
        self.steps.push(Step { action: Action::Resample, reads: vec![view], writes });
        writes
    }

    /// Gives where the node's value lies. `place` is absent if that follows from its input's.
    fn add(
        &mut self,
        node: &Node,
        inputs: Vec<(View, Vec<usize>)>,
        place: Option<View>,
        weights: &Weights,
    ) -> Result<View> {
        let (mut reads, mut dims): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let Some(writes) = place else {
            let (extent, input) = (extent(&node.dims), reads[0]);
            return Ok(match node.op {
                Op::Narrow { start, .. } => View { first: input.first + start, extent, ..input },
                _ if extent.channels == input.extent.channels => View { extent, ..input },
                _ => View { extent, ..self.dense(input) },
            });
        };
        let action = match &node.op {
            Op::Focus => Action::Focus,
            Op::Pixels => Action::Pixels,
            Op::Parameter(stored) => {
                self.constants.push((writes.buffer, weights.get(&stored.name)?.flatten_all()?.to_vec1()?));
                return Ok(writes);
            }
            Op::Constant(values) => {
                self.constants.push((writes.buffer, values.to_vec()));
                return Ok(writes);
            }
            Op::Concat { .. } if node.joins_channels() => return Ok(writes),
            Op::Conv(conv) => {
                Action::Conv { shape: conv.shape, folded: weights.folded(conv)?, activation: conv.style.activation }
            }
            Op::MaxPool { window, .. } => Action::MaxPool { window: *window },
            Op::Upsample => Action::Resample,
            Op::Gate(layers) => Action::Gate([weights.folded(&layers[0])?, weights.folded(&layers[1])?]),
            op => {
                if !op.takes_strides() {
                    reads.iter_mut().for_each(|read| *read = self.dense(*read));
                }
                dims.push(node.dims.clone());
                Action::General(op.clone(), dims)
            }
        };
        self.steps.push(Step { action, reads, writes });
        Ok(writes)
    }
}
