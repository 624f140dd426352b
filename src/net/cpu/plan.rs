//! A network compiled for the CPU: weights packed, activations fused, all maps in one arena that is allocated once.

use std::ops::Range;

use anyhow::{Result, ensure};
use pulp::Simd;

use super::filter::{Filter, Operands, Sweep};
use super::simd::{Aligned, with_simd};
use super::winograd::{TILES_TO_REPAY_READING, Winograd};
use super::workers::share_pieces;
use super::{Cpu, spatial};
use crate::domain::Size;
use crate::net::kernels::Map;
use crate::net::program::{Action, Program, Step, View};
use crate::net::{Graph, Weights};

/// Weights of a chain, which must stay in the second-level cache.
const CHAIN_WEIGHTS: usize = 96 << 10;

pub struct CpuPlan {
    cpu: Cpu,
    size: Size,
    stages: Vec<Vec<Layer>>,
    arena: Aligned,
    /// Maps of the buffers, with addresses counted from the arena's start.
    buffers: Vec<Map>,
    outputs: Vec<View>,
}

/// A stage is one layer, or a chain: a convolution and the pointwise ones after it, run together over a few pixels
/// at a time, while those are still in the cache.
struct Layer {
    kernel: Kernel,
    reads: Vec<View>,
    writes: View,
}

enum Kernel {
    Focus,
    Direct(Filter),
    Winograd(Winograd),
    MaxPool(usize),
    Resample,
}

impl CpuPlan {
    /// Call this, and [`Self::run`], on the thread pool that is to do the work.
    pub fn compile(cpu: Cpu, graph: &Graph, weights: &Weights, size: Size) -> Result<Self> {
        let Program { buffers, steps, outputs } = Program::lower(graph, weights, size)?;
        let mut buffers: Vec<_> = buffers.into_iter().map(|extent| Map::dense(0, extent)).collect();
        let mut stages: Vec<Vec<Layer>> = Vec::new();
        for step in steps {
            let layer = with_simd!(cpu, simd => Layer::new(simd, step, &buffers));
            match stages.last_mut() {
                Some(chain) if layer.can_join(chain, &buffers) => chain.push(layer),
                _ => stages.push(vec![layer]),
            }
        }
        let arena = Aligned::zeros(place(&mut buffers, &stages, &outputs));
        Ok(Self { cpu, size, stages, arena, buffers, outputs })
    }

    /// Takes RGB bytes of the compiled size, and gives each level's predictions, cell by cell.
    pub fn run(&mut self, picture: &[u8]) -> Result<impl Iterator<Item = &[f32]>> {
        ensure!(picture.len() == 3 * self.size.area(), "the plan takes pictures of {}", self.size);
        let (start, picture) = (self.arena.as_mut_ptr().expose_provenance(), picture.as_ptr().expose_provenance());
        let map = |view: View| {
            let whole = self.buffers[view.buffer];
            view.within(Map { address: start + whole.address, ..whole }, size_of::<f32>())
        };
        for stage in &self.stages {
            // SAFETY: the maps fit their layers and lie in the arena, apart from any other that is in use.
            unsafe { with_simd!(self.cpu, simd => run_stage(simd, stage, picture, &map)) };
        }
        Ok(self.outputs.iter().map(|view| {
            let Map { address, extent, .. } = self.buffers[view.buffer];
            &self.arena[address / size_of::<f32>()..][..extent.elements()]
        }))
    }
}

impl Layer {
    fn new<S: Simd>(simd: S, Step { action, reads, writes }: Step, buffers: &[Map]) -> Self {
        let kernel = match action {
            Action::Focus => Kernel::Focus,
            Action::Conv { shape, folded, silu } => {
                let filter =
                    Filter::pack(simd, shape, Sweep::forward(shape), &folded.weights).finished(&folded.bias, silu);
                if Winograd::suits(&filter, buffers[writes.buffer].extent, TILES_TO_REPAY_READING) {
                    Kernel::Winograd(Winograd::new(simd, filter))
                } else {
                    Kernel::Direct(filter)
                }
            }
            Action::MaxPool { window } => Kernel::MaxPool(window),
            Action::Resample => Kernel::Resample,
        };
        Self { kernel, reads, writes }
    }

    fn filter(&self) -> Option<&Filter> {
        if let Kernel::Direct(filter) = &self.kernel { Some(filter) } else { None }
    }

    fn can_join(&self, chain: &[Layer], buffers: &[Map]) -> bool {
        let pixels = |layer: &Layer| buffers[layer.writes.buffer].extent.pixels();
        let weights: Option<usize> = chain.iter().chain([self]).map(|layer| Some(layer.filter()?.values.len())).sum();
        self.filter().is_some_and(|filter| filter.sweep.is_pointwise())
            && weights.is_some_and(|weights| weights <= CHAIN_WEIGHTS)
            && pixels(self) == pixels(&chain[0])
            && pixels(self) >= 128 * rayon::current_num_threads()
    }

    fn operands(&self, map: &impl Fn(View) -> Map) -> Operands {
        Operands { input: map(self.reads[0]), output: map(self.writes), shortcut: self.reads.get(1).copied().map(map) }
    }
}

unsafe fn run_stage<S: Simd>(simd: S, stage: &[Layer], picture: usize, map: &(impl Fn(View) -> Map + Sync)) {
    let (layer, output) = (&stage[0], map(stage[0].writes));
    // SAFETY: the caller's promise. In a chain, only the first layer reads pixels of other tasks.
    unsafe {
        match &layer.kernel {
            Kernel::Direct(_) if stage.len() > 1 => {
                let chain = || stage.iter().filter_map(|layer| Some((layer.filter()?, layer)));
                let places = Filter::places_per_task(chain().map(|(filter, _)| filter.work_per_place()).sum());
                share_pieces(output.extent.pixels(), places, |pixels| {
                    for (filter, layer) in chain() {
                        filter.apply(simd, layer.operands(map), pixels.clone(), 0..filter.panels());
                    }
                });
            }
            Kernel::Direct(filter) => filter.run(simd, layer.operands(map)),
            Kernel::Winograd(filter) => filter.run(simd, layer.operands(map)),
            Kernel::Focus => spatial::focus(simd, picture, output),
            Kernel::MaxPool(window) => spatial::max_pool(simd, *window, map(layer.reads[0]), output),
            Kernel::Resample => spatial::resample(simd, map(layer.reads[0]), output),
        }
    }
}

/// Gives each buffer the lowest address that is free for as long as it is in use. Returns the arena's length.
fn place(buffers: &mut [Map], stages: &[Vec<Layer>], outputs: &[View]) -> usize {
    let views = stages.iter().enumerate().flat_map(|(time, stage)| {
        stage.iter().flat_map(|layer| layer.reads.iter().chain([&layer.writes])).map(move |view| (time, view))
    });
    let mut lives = vec![(usize::MAX, 0); buffers.len()];
    for (time, view) in views.chain(outputs.iter().map(|view| (stages.len(), view))) {
        lives[view.buffer] = (lives[view.buffer].0.min(time), time);
    }
    let mut order: Vec<_> = (0..buffers.len()).collect();
    order.sort_by_key(|&buffer| lives[buffer].0);
    let mut taken: Vec<(Range<usize>, usize)> = Vec::new();
    let mut arena_len = 0;
    for buffer in order {
        let ((born, dies), len) = (lives[buffer], buffers[buffer].extent.elements().next_multiple_of(16));
        taken.retain(|(_, until)| *until >= born);
        taken.sort_by_key(|(range, _)| range.start);
        let start =
            taken.iter().fold(0, |start, (range, _)| if start + len <= range.start { start } else { range.end });
        taken.push((start..start + len, dies));
        buffers[buffer].address = start * size_of::<f32>();
        arena_len = arena_len.max(start + len);
    }
    arena_len
}
