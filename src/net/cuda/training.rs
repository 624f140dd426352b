//! The training kernels on CUDA: bf16 feature maps, f32 weights and sums.

use std::sync::Arc;

use anyhow::{Result, ensure};
use candle_core::DType;
use parking_lot::Mutex;

use super::convolution::{Convolutions, Pass, Problem};
use super::module::{BLOCK, Function, GROUP, WARP};
use super::plan::{Finish, threads};
use super::{Gpu, Half, Memory, Module, Source, launch};
use crate::net::kernels::{Kernels, Map, Norm, NormKind, Slots, Update};
use crate::net::layer::{BatchNorm, ConvShape};

/// Blocks that share a pass over a map: enough to fill a large GPU.
const MAX_SLICES: usize = 528;

pub struct TrainingKernels {
    convolutions: Mutex<Convolutions>,
    module: Module,
    gpu: Arc<Gpu>,
}

/// The `Norm` of `training.cu`.
#[repr(C)]
struct WholeNorm {
    vectors: Norm,
    epsilon: f32,
    momentum: f32,
    activation: Function,
}

impl WholeNorm {
    fn new(NormKind(BatchNorm { epsilon, momentum }, activation): NormKind, vectors: Norm) -> Self {
        Self { vectors, epsilon, momentum, activation: activation.into() }
    }
}

/// Launches on the GPU's one stream.
macro_rules! run {
    ($self:ident, $threads:expr, $($call:tt)+) => {
        launch!($self.module, &$self.gpu.stream, $threads, $($call)+)
    };
}

impl TrainingKernels {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        let (major, _) = gpu.stream.context().compute_capability()?;
        ensure!(major >= 8, "training needs bf16, which {} lacks; use `--device cpu`", gpu.name());
        let convolutions = Mutex::new(Convolutions::new(Half::Bf16));
        Ok(Self { convolutions, module: Module::load(gpu, Source::TRAINING)?, gpu: gpu.clone() })
    }

    fn floats(&self, count: usize) -> Result<Memory> {
        self.gpu.reserve(count * size_of::<f32>())
    }

    /// Weights as the kernels read them: bf16 for cuDNN, or tap by tap for a depthwise convolution.
    unsafe fn prepared(&self, shape: ConvShape, weights: usize) -> Result<Memory> {
        let (count, prepared) = (shape.weight_count(), self.floats(shape.weight_count())?);
        // SAFETY: both hold `count` numbers.
        unsafe {
            if shape.depthwise {
                run!(self, count, transpose(shape.outputs, shape.taps(), weights, prepared.address))?;
            } else {
                run!(self, count, to_half(count, weights, prepared.address))?;
            }
        }
        Ok(prepared)
    }

    unsafe fn cudnn(&self, pass: Pass, shape: ConvShape, input: Map, weights: &Memory, output: Map) -> Result<()> {
        let problem = Problem { pass, shape, input: input.extent, input_pitch: input.pitch };
        let plan = self.convolutions.lock().recommended(&self.gpu, problem)?;
        let (operands, workspace) =
            ([input.address, weights.address, output.address], self.gpu.reserve(plan.workspace_bytes)?);
        // SAFETY: the caller's promise; memory is freed in stream order.
        unsafe { plan.enqueue(&self.gpu, &self.gpu.stream, operands, workspace.address) }
    }
}

fn slices(map: Map) -> Result<usize> {
    let channels = map.extent.channels;
    ensure!(channels.is_multiple_of(GROUP) && channels <= BLOCK * GROUP, "CUDA cannot train {channels} channels");
    Ok(threads(map).div_ceil(4 * BLOCK).min(MAX_SLICES))
}

impl Kernels for TrainingKernels {
    fn dtype(&self) -> DType {
        DType::BF16
    }

    unsafe fn focus(&self, pictures: usize, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { run!(self, threads(output), focus(pictures, output)) }
    }

    unsafe fn convolve(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let (weights, plain) = (self.prepared(shape, weights)?, Finish::default());
            if !shape.depthwise {
                return self.cudnn(Pass::Forward, shape, input, &weights, output);
            }
            run!(self, threads(output), depthwise(shape.kernel, shape.stride, input, weights.address, plain, output))
        }
    }

    unsafe fn convolve_back(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let weights = self.prepared(shape, weights)?;
            if !shape.depthwise {
                return self.cudnn(Pass::InputGradient, shape, input, &weights, output);
            }
            run!(self, threads(input), depthwise_back(shape.kernel, shape.stride, input, weights.address, output))
        }
    }

    unsafe fn weight_gradient(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()> {
        let (count, taps) = (shape.weight_count(), shape.taps());
        let prepared = self.floats(count)?;
        // SAFETY: the caller's promise; `partial` has a row of weights for each slice.
        unsafe {
            if !shape.depthwise {
                self.cudnn(Pass::WeightGradient, shape, input, &prepared, output)?;
                return run!(self, count, to_float(count, prepared.address, weights));
            }
            let slices = slices(output)?.div_ceil(4);
            let (partial, blocks) = (self.floats(slices * count)?, slices * taps);
            run!(
                self,
                blocks * BLOCK,
                depthwise_weight_sums(shape.kernel, shape.stride, input, output, partial.address)
            )?;
            run!(self, count * WARP, total(slices, count, partial.address, prepared.address))?;
            run!(self, count, transpose(taps, shape.outputs, prepared.address, weights))
        }
    }

    unsafe fn norm(&self, kind: NormKind, input: Map, norm: Norm, running: usize, output: Map) -> Result<()> {
        let (slices, channels) = (slices(input)?, input.extent.channels);
        let (norm, partial) = (WholeNorm::new(kind, norm), self.floats(slices * 2 * channels)?);
        // SAFETY: the caller's promise; `partial` has two rows for each slice.
        unsafe {
            run!(self, slices * BLOCK, norm_sums(input, partial.address))?;
            run!(self, channels * WARP, norm_moments(slices, input, partial.address, norm, running))?;
            run!(self, 2 * slices * BLOCK, normalise(input, norm, output))
        }
    }

    unsafe fn norm_back(
        &self,
        kind: NormKind,
        input: Map,
        norm: Norm,
        upstream: Map,
        affine: usize,
        gradient: Map,
    ) -> Result<()> {
        let (slices, columns) = (slices(input)?, 2 * input.extent.channels);
        let (norm, partial) = (WholeNorm::new(kind, norm), self.floats(slices * columns)?);
        // SAFETY: the caller's promise; `partial` has two rows for each slice.
        unsafe {
            run!(self, slices * BLOCK, norm_back_sums(input, norm, upstream, partial.address))?;
            run!(self, columns * WARP, total(slices, columns, partial.address, affine))?;
            run!(self, 2 * slices * BLOCK, normalise_back(input, norm, upstream, affine, gradient))
        }
    }

    unsafe fn resample(&self, input: Map, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { run!(self, threads(output), resample(input, output)) }
    }

    unsafe fn max_pool(&self, window: usize, input: Map, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { run!(self, threads(output), max_pool(window, input, output)) }
    }

    unsafe fn max_pool_back(&self, window: usize, input: Map, upstream: Map, gradient: Map) -> Result<()> {
        let memory = self.gpu.reserve(input.extent.elements() * self.dtype().size_in_bytes())?;
        let winners = Map::dense(memory.address, input.extent);
        // SAFETY: the caller's promise.
        unsafe {
            run!(self, threads(input), max_pool_winners(window, input, winners))?;
            run!(self, threads(input), max_pool_back(window, winners, upstream, gradient))
        }
    }

    unsafe fn update(&self, update: Update, slots: Slots) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { run!(self, slots.len, optimise(update, slots)) }
    }
}
