//! A network compiled for the CPU: weights packed, activations fused, all maps in one arena that is allocated once.

use std::ops::Range;

use anyhow::{Result, ensure};
use pulp::Simd;

use super::filter::{Filter, Operands, Sweep};
use super::simd::{Aligned, with_simd};
use super::winograd::{TILES_TO_REPAY_READING, Winograd};
use super::workers::{share_pieces, with_scratch};
use super::{Cpu, gate, spatial};
use crate::domain::Size;
use crate::net::graph::Op;
use crate::net::kernels::Map;
use crate::net::operand::Operand;
use crate::net::program::{Action, Program, Step, View};
use crate::net::weights::Folded;
use crate::net::{Graph, Weights};

/// Weights of a chain, which must stay in the second-level cache.
const CHAIN_WEIGHTS: usize = 96 << 10;

pub struct CpuPlan {
    cpu: Cpu,
    size: Size,
    stages: Vec<Stage>,
    arena: Aligned,
    /// Maps of the buffers, with addresses counted from the arena's start.
    buffers: Vec<Map>,
    outputs: Vec<View>,
}

/// One layer, or a chain: a convolution and the pointwise ones after it, run together over a few pixels at a time,
/// while those are still in the cache.
struct Stage {
    layers: Vec<Layer>,
    /// Buffers that no other stage uses. They never reach the arena: each thread holds just the pixels it is on.
    private: Vec<usize>,
}

struct Layer {
    kernel: Kernel,
    reads: Vec<View>,
    writes: View,
}

enum Kernel {
    Focus,
    Pixels,
    Direct(Filter),
    Winograd(Winograd),
    MaxPool(usize),
    Resample,
    Gate([Folded; 2]),
    General(Op, Vec<Vec<usize>>),
}

impl CpuPlan {
    /// Call this, and [`Self::run`], on the thread pool that is to do the work.
    pub fn compile(cpu: Cpu, graph: &Graph, weights: &Weights, size: Size) -> Result<Self> {
        let Program { buffers, constants, steps, outputs } = Program::lower(graph, weights, size)?;
        let mut buffers: Vec<_> = buffers.into_iter().map(|extent| Map::dense(0, extent)).collect();
        let mut stages: Vec<Stage> = Vec::new();
        for step in steps {
            let layer = with_simd!(cpu, simd => Layer::new(simd, step));
            match stages.last_mut() {
                Some(Stage { layers, .. }) if layer.can_join(layers) => layers.push(layer),
                _ => stages.push(Stage { layers: vec![layer], private: Vec::new() }),
            }
        }
        let mut arena = Aligned::zeros(place(&mut buffers, &mut stages, &constants, &outputs));
        for (buffer, values) in constants {
            arena[buffers[buffer].address / size_of::<f32>()..][..values.len()].copy_from_slice(&values);
        }
        Ok(Self { cpu, size, stages, arena, buffers, outputs })
    }

    /// Takes RGB bytes of the compiled size, and gives each level's predictions, cell by cell.
    pub fn run(&mut self, picture: &[u8]) -> Result<impl Iterator<Item = &[f32]>> {
        ensure!(picture.len() == 3 * self.size.area(), "the plan takes pictures of {}", self.size);
        let (start, picture) = (self.arena.as_mut_ptr().expose_provenance(), picture.as_ptr().expose_provenance());
        let map = |buffer: usize| Map { address: start + self.buffers[buffer].address, ..self.buffers[buffer] };
        for stage in &self.stages {
            // SAFETY: the maps fit their layers and lie in the arena, apart from any other that is in use.
            unsafe { with_simd!(self.cpu, simd => stage.run(self.cpu, simd, picture, &map)) };
        }
        Ok(self.outputs.iter().map(|view| {
            let Map { address, extent, .. } = self.buffers[view.buffer];
            &self.arena[address / size_of::<f32>()..][..extent.elements()]
        }))
    }
}

impl Layer {
    fn new<S: Simd>(simd: S, Step { action, reads, writes }: Step) -> Self {
        let kernel = match action {
            Action::Focus => Kernel::Focus,
            Action::Pixels => Kernel::Pixels,
            Action::Conv { shape, folded, activation } => {
                let filter = Filter::pack(simd, shape, Sweep::forward(shape), &folded.weights)
                    .finished(&folded.bias, activation);
                if Winograd::suits(&filter, writes.extent, TILES_TO_REPAY_READING) {
                    Kernel::Winograd(Winograd::new(simd, filter))
                } else {
                    Kernel::Direct(filter)
                }
            }
            Action::MaxPool { window } => Kernel::MaxPool(window),
            Action::Resample => Kernel::Resample,
            Action::Gate(layers) => Kernel::Gate(layers),
            Action::General(op, dims) => Kernel::General(op, dims),
        };
        Self { kernel, reads, writes }
    }

    fn filter(&self) -> Option<&Filter> {
        if let Kernel::Direct(filter) = &self.kernel { Some(filter) } else { None }
    }

    fn can_join(&self, chain: &[Layer]) -> bool {
        let pixels = |layer: &Layer| layer.writes.extent.pixels();
        let weights: Option<usize> = chain.iter().chain([self]).map(|layer| Some(layer.filter()?.values.len())).sum();
        self.filter().is_some_and(|filter| filter.sweep.is_pointwise())
            && weights.is_some_and(|weights| weights <= CHAIN_WEIGHTS)
            && pixels(self) == pixels(&chain[0])
            && pixels(self) >= 128 * rayon::current_num_threads()
    }

    #[inline(always)]
    fn operands(&self, buffer: impl Fn(usize) -> Map) -> Operands {
        let map = |view: &View| view.within(buffer(view.buffer), size_of::<f32>());
        let (output, shortcut) = (map(&self.writes), self.reads.get(1).map(map));
        Operands { input: self.reads.first().map_or(output, map), output, shortcut }
    }
}

impl Stage {
    unsafe fn run<S: Simd>(&self, cpu: Cpu, simd: S, picture: usize, map: &(impl Fn(usize) -> Map + Sync)) {
        let operands @ Operands { input, output, .. } = self.layers[0].operands(map);
        // SAFETY: the caller's promise.
        unsafe {
            match &self.layers[0].kernel {
                Kernel::Direct(_) if self.layers.len() > 1 => self.run_chain(simd, output.extent.pixels(), map),
                Kernel::Direct(filter) => filter.run(simd, operands),
                Kernel::Winograd(filter) => filter.run(simd, operands),
                Kernel::Focus => spatial::focus(simd, picture, output),
                Kernel::Pixels => spatial::pixels(simd, picture, output),
                Kernel::MaxPool(window) => spatial::max_pool(simd, *window, input, output),
                Kernel::Resample => spatial::resample(simd, input, output),
                Kernel::Gate(layers) => gate::apply(simd, layers, input, output),
                Kernel::General(op, dims) => {
                    let Layer { reads, writes, .. } = &self.layers[0];
                    let maps = reads.iter().chain([writes]).map(|view| view.within(map(view.buffer), size_of::<f32>()));
                    let operands: Vec<_> =
                        maps.zip(dims).map(|(map, dims)| Operand::pitched(map.address, dims, map.pitch)).collect();
                    cpu.compute(op, &operands[..reads.len()], &operands[reads.len()]);
                }
            }
        }
    }

    unsafe fn run_chain<S: Simd>(&self, simd: S, pixels: usize, map: &(impl Fn(usize) -> Map + Sync)) {
        let chain = || self.layers.iter().filter_map(|layer| Some((layer.filter()?, layer)));
        let places = Filter::places_per_task(chain().map(|(filter, _)| filter.work_per_place()).sum());
        let scratch_len = |buffers: &[usize]| buffers.iter().map(|&buffer| places * map(buffer).pitch).sum::<usize>();
        share_pieces(pixels, places, |pixels| {
            with_scratch(scratch_len(&self.private), |scratch| {
                let map = |buffer: usize| match self.private.iter().position(|&private| private == buffer) {
                    // Placed so that this task's first pixel falls on the buffer's share of the scratch.
                    Some(n) => {
                        let share = scratch.wrapping_add(scratch_len(&self.private[..n]));
                        let address = share.wrapping_sub(pixels.start * map(buffer).pitch).expose_provenance();
                        Map { address, ..map(buffer) }
                    }
                    None => map(buffer),
                };
                for (filter, layer) in chain() {
                    // SAFETY: the caller's promise. Only the first layer reads pixels of other tasks, and an earlier
                    // stage wrote those.
                    unsafe { filter.apply(simd, layer.operands(map), pixels.clone(), 0..filter.panels()) };
                }
            });
        });
    }
}

/// Gives each buffer the lowest address that is free for as long as it is in use. Returns the arena's length.
fn place(buffers: &mut [Map], stages: &mut [Stage], constants: &[(usize, Vec<f32>)], outputs: &[View]) -> usize {
    let views = stages.iter().enumerate().flat_map(|(time, stage)| {
        stage.layers.iter().flat_map(|layer| layer.reads.iter().chain([&layer.writes])).map(move |view| (time, view))
    });
    let mut lives = vec![(usize::MAX, 0); buffers.len()];
    for (time, view) in views.chain(outputs.iter().map(|view| (stages.len(), view))) {
        lives[view.buffer] = (lives[view.buffer].0.min(time), time);
    }
    constants.iter().for_each(|(buffer, _)| lives[*buffer] = (0, stages.len()));
    let mut order: Vec<_> = (0..buffers.len()).collect();
    order.sort_by_key(|&buffer| lives[buffer].0);
    let mut taken: Vec<(Range<usize>, usize)> = Vec::new();
    let mut arena_len = 0;
    for buffer in order {
        let ((born, dies), len) = (lives[buffer], buffers[buffer].extent.elements().next_multiple_of(16));
        if born == dies && stages[born].layers.len() > 1 {
            stages[born].private.push(buffer);
            continue;
        }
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
