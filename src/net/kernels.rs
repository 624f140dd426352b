//! The fast kernels that each kind of hardware supplies, over raw channels-last memory.

use anyhow::Result;
use candle_core::DType;

use super::layer::{Activation, BatchNorm, ConvShape};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Extent {
    pub images: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

/// A feature map in host or device memory. It owns nothing.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Map {
    pub address: usize,
    /// Elements from one pixel to the next.
    pub pitch: usize,
    pub extent: Extent,
}

impl Extent {
    pub fn pixels(self) -> usize {
        self.images * self.height * self.width
    }

    pub fn elements(self) -> usize {
        self.pixels() * self.channels
    }

    pub fn dims(self) -> [usize; 4] {
        [self.images, self.height, self.width, self.channels]
    }

    pub fn convolved(self, shape: ConvShape) -> Self {
        let (height, width) = (self.height.div_ceil(shape.stride), self.width.div_ceil(shape.stride));
        Self { height, width, channels: shape.outputs, ..self }
    }
}

impl Map {
    pub fn dense(address: usize, extent: Extent) -> Self {
        Self { address, pitch: extent.channels, extent }
    }

    pub fn narrowed(self, first: usize, channels: usize, element_bytes: usize) -> Self {
        Self { address: self.address + first * element_bytes, extent: Extent { channels, ..self.extent }, ..self }
    }
}

/// Addresses of a batch norm's f32 vectors, each two rows of one number a channel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Norm {
    /// Scale and shift.
    pub affine: usize,
    /// The batch's mean and reciprocal deviation.
    pub moments: usize,
}

/// A batch norm and the activation that is fused with it: SiLU or a clamp.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NormKind(pub BatchNorm, pub Option<Activation>);

/// Addresses of the equally long f32 arrays that an optimiser keeps for one tensor.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slots {
    pub len: usize,
    pub values: usize,
    pub gradient: usize,
    /// Three arrays in a row: first moment, second moment, and the moving average of the values.
    pub state: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Rule {
    /// Only the moving average changes.
    Hold = 0,
    NesterovSgd = 1,
    AdamW = 2,
}

/// One optimiser step.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Update {
    pub rule: Rule,
    pub rate: f32,
    pub weight_decay: f32,
    pub momentum: f32,
    pub second_momentum: f32,
    /// Adam's corrections for moments that start at zero.
    pub first_gain: f32,
    pub second_gain: f32,
    pub average_decay: f32,
}

/// Maps hold [`Kernels::dtype`]; weights are f32, laid out as output, row, column, input. Results are the same
/// from run to run, whatever the number of threads.
///
/// # Safety
/// For every method: each address lies on this hardware and covers what its extent or shape implies, and
/// nothing else touches what is written. Norm kernels take dense maps.
#[allow(clippy::missing_safety_doc)]
pub trait Kernels: Send + Sync {
    fn dtype(&self) -> DType;

    /// `pictures` are RGB bytes, twice as high and wide as `output`.
    unsafe fn focus(&self, pictures: usize, output: Map) -> Result<()>;

    unsafe fn convolve(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()>;

    /// Writes the input's gradient from the output's.
    unsafe fn convolve_back(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()>;

    /// Writes the weights' gradient from the input and the output's gradient.
    unsafe fn weight_gradient(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()>;

    /// Writes the batch's moments and the output, and moves the `running` mean and variance towards the batch's.
    unsafe fn norm(&self, kind: NormKind, input: Map, norm: Norm, running: usize, output: Map) -> Result<()>;

    /// From `upstream`, the output's gradient, writes the gradients of scale and shift, and of the input.
    unsafe fn norm_back(
        &self,
        kind: NormKind,
        input: Map,
        norm: Norm,
        upstream: Map,
        affine: usize,
        gradient: Map,
    ) -> Result<()>;

    /// Copies, repeating pixels where the output is larger and summing blocks where it is smaller.
    unsafe fn resample(&self, input: Map, output: Map) -> Result<()>;

    /// The stride follows from the extents; a GPU takes only 1.
    unsafe fn max_pool(&self, window: usize, input: Map, output: Map) -> Result<()>;

    /// The first of equal maxima takes the gradient.
    unsafe fn max_pool_back(&self, window: usize, input: Map, upstream: Map, gradient: Map) -> Result<()>;

    unsafe fn update(&self, update: Update, slots: Slots) -> Result<()>;
}
