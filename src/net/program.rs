//! A graph lowered for inference at one size: what the CPU and CUDA plans share.
//!
//! Batch norm is folded away, and so are concatenations, as their parts are written in place.

use anyhow::Result;

use super::graph::{ConvShape, Finish, Graph, Op};
use super::kernels::{Extent, Map};
use super::weights::{Folded, Weights};
use crate::domain::Size;

pub struct Program {
    pub buffers: Vec<Extent>,
    pub steps: Vec<Step>,
    /// Each is a whole buffer.
    pub outputs: Vec<View>,
}

/// Some neighbouring channels of a buffer.
#[derive(Clone, Copy, Debug)]
pub struct View {
    pub buffer: usize,
    pub first: usize,
    pub channels: usize,
}

pub struct Step {
    pub action: Action,
    /// The input, if there is one; then the shortcut, likewise.
    pub reads: Vec<View>,
    pub writes: View,
}

pub enum Action {
    Focus,
    Conv {
        shape: ConvShape,
        folded: Folded,
        silu: bool,
    },
    MaxPool {
        window: usize,
    },
    /// Copies, repeating pixels if the target is larger.
    Resample,
    Gate([Folded; 2]),
}

impl View {
    /// `whole` is the map of this view's buffer.
    pub fn within(self, whole: Map, element_bytes: usize) -> Map {
        whole.narrowed(self.first, self.channels, element_bytes)
    }

    #[cfg(feature = "cuda")]
    pub fn overlaps(self, other: Self) -> bool {
        self.buffer == other.buffer
            && self.first < other.first + other.channels
            && other.first < self.first + self.channels
    }
}

impl Program {
    pub fn lower(graph: &Graph, weights: &Weights, input: Size) -> Result<Self> {
        graph.check_size(input)?;
        let mut buffers = Vec::new();
        let mut views = vec![View { buffer: usize::MAX, first: 0, channels: 0 }; graph.nodes.len()];
        let mut copies = Vec::new();
        // Backwards, so that a concatenation has its place before its parts do.
        for (id, node) in graph.nodes.iter().enumerate().rev() {
            if views[id].channels == 0 {
                let Size { width, height } = node.size(input);
                views[id] = View { buffer: buffers.len(), first: 0, channels: node.channels };
                buffers.push(Extent { images: 1, height, width, channels: node.channels });
            }
            let Op::Concat(parts) = &node.op else { continue };
            let mut slot = View { channels: 0, ..views[id] };
            for &part in parts {
                slot = View { first: slot.first + slot.channels, channels: graph.nodes[part].channels, ..slot };
                if views[part].channels == 0 {
                    views[part] = slot;
                } else {
                    copies.push((part, slot));
                }
            }
        }
        let mut steps = Vec::new();
        for (id, node) in graph.nodes.iter().enumerate() {
            let mut add = |action, reads: &[usize], writes| {
                steps.push(Step { action, reads: reads.iter().map(|&read| views[read]).collect(), writes });
            };
            match &node.op {
                Op::Focus => add(Action::Focus, &[], views[id]),
                Op::Conv(conv) => {
                    let (shape, silu) = (conv.shape, conv.finish == Finish::NormSilu);
                    let reads: Vec<_> = [conv.input].into_iter().chain(conv.shortcut).collect();
                    add(Action::Conv { shape, folded: weights.folded(conv)?, silu }, &reads, views[id]);
                }
                Op::MaxPool { input, window } => add(Action::MaxPool { window: *window }, &[*input], views[id]),
                Op::Upsample(input) => add(Action::Resample, &[*input], views[id]),
                Op::Concat(_) => {}
                Op::Gate { input, layers } => {
                    add(Action::Gate([weights.folded(&layers[0])?, weights.folded(&layers[1])?]), &[*input], views[id]);
                }
            }
            for (_, slot) in copies.iter().filter(|(part, _)| *part == id) {
                add(Action::Resample, &[id], *slot);
            }
        }
        Ok(Self { buffers, steps, outputs: graph.outputs.iter().map(|&id| views[id]).collect() })
    }
}
