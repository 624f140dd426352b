//! A network compiled for CUDA in f16. Every map has its own memory, so independent branches run side by side.

use std::collections::HashMap;
use std::iter::repeat;
use std::sync::Arc;

use anyhow::{Result, ensure};
use cudarc::driver::{CudaEvent, CudaStream};
use half::f16;

use super::convolution::{Convolution, Convolutions, Pass, Problem};
use super::general::Call;
use super::module::{BLOCK, Function, GROUP};
use super::{Gpu, Half, Memory, Module, Source, launch};
use crate::domain::Size;
use crate::net::kernels::{Extent, Map};
use crate::net::layer::ConvShape;
use crate::net::program::{Action, Program, Step, View};
use crate::net::weights::Folded;
use crate::net::{Graph, Weights};

/// Threads that share the pooling of each group of a gate's channels.
const GATE_SLICES: usize = 128;
const NOT_IN_GROUPS: &str = "the CUDA plan pools, enlarges and adds shortcuts only in whole groups of channels";

pub struct CudaPlan {
    layers: Vec<Layer>,
    /// The first is the GPU's own stream.
    lanes: Vec<Arc<CudaStream>>,
    outputs: Vec<Map>,
    module: Module,
    _memory: Vec<Memory>,
    gpu: Arc<Gpu>,
}

struct Layer {
    kernels: Vec<Kernel>,
    input: Map,
    output: Map,
    lane: usize,
    /// The layers that write what this one reads.
    after: Vec<usize>,
    done: CudaEvent,
}

enum Kernel {
    Focus,
    Pixels,
    Dense { plan: Arc<Convolution>, weights: usize, workspace: usize, sums: Map, finish: Finish },
    Depthwise { shape: ConvShape, weights: usize, finish: Finish },
    MaxPool(usize),
    Resample,
    Gate { hidden: usize, squeeze: usize, excite: usize, pooled: usize },
    General(Call),
}

/// As in `layers.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Finish {
    bias: usize,
    activation: Function,
    shortcut: Map,
}

/// One thread for each group of channels.
pub(super) fn threads(map: Map) -> usize {
    map.extent.pixels() * map.extent.channels.div_ceil(GROUP)
}

/// Whether each group of its channels can be read as one.
fn is_in_groups(map: Map) -> bool {
    [map.address / size_of::<f16>(), map.pitch, map.extent.channels].iter().all(|count| count.is_multiple_of(GROUP))
}

struct Builder<'a> {
    gpu: &'a Gpu,
    convolutions: Convolutions,
    memory: Vec<Memory>,
}

impl CudaPlan {
    pub fn compile(gpu: &Arc<Gpu>, graph: &Graph, weights: &Weights, size: Size) -> Result<Self> {
        let Program { buffers, constants, steps, outputs } = Program::lower(graph, weights, size)?;
        let mut builder = Builder { gpu, convolutions: Convolutions::new(Half::F16), memory: Vec::new() };
        let (picture, constants) = (steps[0].writes.buffer, HashMap::<_, _>::from_iter(constants));
        let allocate = |(buffer, extent)| match constants.get(&buffer) {
            Some(values) => Ok(Map::dense(builder.halves(values)?, extent)),
            None if buffer == picture => builder.padded(extent),
            None => builder.zeros(extent, extent.channels),
        };
        let buffers = buffers.into_iter().enumerate().map(allocate).collect::<Result<Vec<_>>>()?;
        let map = |view: View| view.within(buffers[view.buffer], size_of::<f16>());
        let (mut layers, mut lanes, mut lane_ends) = (Vec::<Layer>::new(), vec![gpu.stream.clone()], vec![0]);
        for (index, Step { action, reads, writes }) in steps.iter().enumerate() {
            let mut after: Vec<_> =
                (0..index).filter(|&n| reads.iter().any(|read| read.overlaps(steps[n].writes))).collect();
            // A layer that reads only constants is captured too, if it follows the first.
            if after.is_empty() && index > 0 {
                after.push(0);
            }
            // A layer that continues no lane opens one, so that the captured graph has only the true dependencies.
            let lane = lane_ends.iter().position(|end| index == 0 || after.contains(end)).unwrap_or(lanes.len());
            if lane == lanes.len() {
                lanes.push(gpu.stream.context().new_stream()?);
                lane_ends.push(index);
            }
            lane_ends[lane] = index;
            let maps: Vec<_> = reads.iter().chain([writes]).copied().map(map).collect();
            let (mut input, output, mut kernels) = (maps[0], map(*writes), Vec::new());
            match action {
                Action::Focus => kernels.push(Kernel::Focus),
                Action::Pixels => kernels.push(Kernel::Pixels),
                Action::Conv { shape, folded, activation } => {
                    if !is_in_groups(input) && reads[0].buffer != picture {
                        input = builder.padded(input.extent)?;
                        kernels.push(Kernel::General(Call::copy(maps[0], input)?));
                    }
                    input.extent.channels = shape.inputs.next_multiple_of(GROUP);
                    let shortcut = reads.get(1).copied().map(map).unwrap_or_default();
                    ensure!(is_in_groups(shortcut), NOT_IN_GROUPS);
                    let finish = Finish { bias: 0, activation: (*activation).into(), shortcut };
                    kernels.push(builder.convolution(*shape, folded, input, finish)?);
                }
                Action::General(op, dims) => {
                    kernels.extend(Call::all_of(op, &maps, dims)?.into_iter().map(Kernel::General));
                }
                _ if !is_in_groups(input) || !is_in_groups(output) => {
                    ensure!(matches!(action, Action::Resample) && input.extent == output.extent, NOT_IN_GROUPS);
                    kernels.push(Kernel::General(Call::copy(input, output)?));
                }
                Action::MaxPool { window } => kernels.push(Kernel::MaxPool(*window)),
                Action::Resample => kernels.push(Kernel::Resample),
                Action::Gate(layers) => kernels.push(builder.gate(layers)?),
            }
            layers.push(Layer { kernels, input, output, lane, after, done: gpu.stream.context().new_event(None)? });
        }
        let (outputs, module) = (outputs.into_iter().map(map).collect(), Module::load(gpu, Source::INFERENCE)?);
        Ok(Self { layers, lanes, outputs, module, _memory: builder.memory, gpu: gpu.clone() })
    }

    /// Each level's f16 predictions.
    pub fn outputs(&self) -> &[Map] {
        &self.outputs
    }

    /// Puts the whole network on the GPU's stream.
    ///
    /// # Safety
    /// `picture` must be device memory that holds RGB bytes of the compiled size.
    pub unsafe fn enqueue(&self, picture: usize) -> Result<()> {
        for Layer { kernels, input, output, lane, after, done } in &self.layers {
            let (module, stream, input, output) = (&self.module, &self.lanes[*lane], *input, *output);
            for earlier in after.iter().map(|&n| &self.layers[n]).filter(|earlier| earlier.lane != *lane) {
                stream.wait(&earlier.done)?;
            }
            for kernel in kernels {
                // SAFETY: `compile` made each map and each set of weights to fit, and the plan owns them.
                unsafe {
                    match *kernel {
                        Kernel::General(ref call) => call.enqueue(module, stream)?,
                        Kernel::Pixels => launch!(module, stream, threads(output), pixels(picture, output))?,
                        Kernel::Focus => launch!(module, stream, threads(output), focus(picture, output))?,
                        Kernel::Dense { ref plan, weights, workspace, sums, finish } => {
                            plan.enqueue(&self.gpu, stream, [input.address, weights, sums.address], workspace)?;
                            launch!(module, stream, threads(output), finish_sums(sums, finish, output))?;
                        }
                        Kernel::Depthwise { shape: ConvShape { kernel, stride, .. }, weights, finish } => {
                            launch!(
                                module,
                                stream,
                                threads(output),
                                depthwise(kernel, stride, input, weights, finish, output)
                            )?;
                        }
                        Kernel::MaxPool(window) => {
                            launch!(module, stream, threads(output), max_pool(window, input, output))?
                        }
                        Kernel::Resample => launch!(module, stream, threads(output), resample(input, output))?,
                        Kernel::Gate { hidden, squeeze, excite, pooled } => {
                            let (slices, groups) = (GATE_SLICES, input.extent.channels / GROUP);
                            launch!(module, stream, slices * groups, gate_pool(slices, input, pooled))?;
                            launch!(module, stream, BLOCK, gate_weigh(slices, input, hidden, squeeze, excite, pooled))?;
                            launch!(module, stream, threads(output), gate_scale(input, pooled, output))?;
                        }
                    }
                }
            }
            done.record(stream)?;
        }
        Ok(self.lanes[1..].iter().try_for_each(|lane| self.lanes[0].join(lane))?)
    }
}

impl Builder<'_> {
    fn keep(&mut self, memory: Memory) -> usize {
        let address = memory.address;
        self.memory.push(memory);
        address
    }

    fn zeros(&mut self, extent: Extent, pitch: usize) -> Result<Map> {
        Ok(Map { address: self.keep(self.gpu.zeros(extent.pixels() * pitch * size_of::<f16>())?), pitch, extent })
    }

    /// Tensor cores want whole groups of channels.
    fn padded(&mut self, extent: Extent) -> Result<Map> {
        self.zeros(extent, extent.channels.next_multiple_of(GROUP))
    }

    fn halves(&mut self, values: &[f32]) -> Result<usize> {
        let halves: Vec<_> = values.iter().map(|&value| f16::from_f32(value).to_bits()).collect();
        Ok(self.keep(self.gpu.upload(&halves)?))
    }

    fn gate(&mut self, [squeeze, excite]: &[Folded; 2]) -> Result<Kernel> {
        let (hidden, channels) = (squeeze.bias.len(), excite.bias.len());
        let packed = |layer: &Folded| [&layer.weights[..], &layer.bias].concat();
        let squeeze = self.keep(self.gpu.upload(&packed(squeeze))?);
        let excite = self.keep(self.gpu.upload(&packed(excite))?);
        let pooled = self.keep(self.gpu.reserve(2 * GATE_SLICES * channels * size_of::<f32>())?);
        Ok(Kernel::Gate { hidden, squeeze, excite, pooled })
    }

    /// `input` has whole groups of channels, of which those past the shape's are zeros.
    fn convolution(&mut self, shape: ConvShape, folded: &Folded, input: Map, finish: Finish) -> Result<Kernel> {
        let (inputs, outputs) = (shape.inputs.next_multiple_of(GROUP), shape.outputs.next_multiple_of(GROUP));
        let mut bias = folded.bias.clone();
        bias.resize(outputs, 0.0);
        let finish = Finish { bias: self.keep(self.gpu.upload(&bias)?), ..finish };
        if shape.depthwise {
            let of_tap = |tap: usize| folded.weights[tap..].iter().step_by(shape.taps()).copied().chain(repeat(0.0));
            let by_tap = (0..shape.taps()).flat_map(|tap| of_tap(tap).take(outputs));
            let weights = self.keep(self.gpu.upload(&by_tap.collect::<Vec<_>>())?);
            return Ok(Kernel::Depthwise { shape, weights, finish });
        }
        let padded = ConvShape { inputs, outputs, ..shape };
        let mut filters = vec![0.0; padded.weight_count()];
        for (to, from) in filters.chunks_mut(inputs).zip(folded.weights.chunks(shape.inputs)) {
            to[..shape.inputs].copy_from_slice(from);
        }
        let (weights, sums) = (self.halves(&filters)?, self.padded(input.extent.convolved(padded))?);
        let problem = Problem { pass: Pass::Forward, shape: padded, input: input.extent, input_pitch: input.pitch };
        // SAFETY: the three operands were made to fit the problem.
        let plan = unsafe { self.convolutions.fastest(self.gpu, problem, [input.address, weights, sums.address])? };
        let workspace = self.keep(self.gpu.reserve(plan.workspace_bytes)?);
        Ok(Kernel::Dense { plan, weights, workspace, sums, finish })
    }
}
