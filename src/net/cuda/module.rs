//! Compiling our kernels with NVRTC, and launching them.

use std::ffi::c_void;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use cudarc::driver::{CudaModule, CudaStream, result};
use cudarc::nvrtc::{CompileOptions, Ptx, compile_ptx_with_opts};

use super::Gpu;
use crate::net::graph::STANDARDISE_EPSILON;
use crate::net::layer::Activation;

/// Threads in a block of any of our kernels.
pub const BLOCK: usize = 256;
/// Channels that one thread handles: 16 bytes.
pub const GROUP: usize = 8;
pub const WARP: usize = 32;
/// The side of the square of a matrix product that one block makes.
pub const TILE: usize = BLOCK.isqrt();
/// The most levels that one sampling reads.
pub const MAX_LEVELS: usize = 3;

/// An activation, as in `common.cuh`. The default changes nothing.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Function {
    kind: usize,
    numbers: [f32; 2],
}

impl From<Option<Activation>> for Function {
    fn from(activation: Option<Activation>) -> Self {
        let (kind, numbers) = match activation {
            None => return Self::default(),
            Some(Activation::Silu) => (1, [0.0; 2]),
            Some(Activation::Clamp { low, high }) => (2, [low, high]),
            Some(Activation::Gelu) => (3, [0.0; 2]),
            Some(Activation::Sigmoid) => (4, [0.0; 2]),
            Some(Activation::Log) => (5, [0.0; 2]),
            Some(Activation::Affine { scale, shift }) => (6, [scale, shift]),
        };
        Self { kind, numbers }
    }
}

/// The 16-bit type of feature maps. Inference has f16's precision, and training needs bf16's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    F16,
    Bf16,
}

/// Kernels that follow `common.cuh`.
#[derive(Clone, Copy)]
pub struct Source {
    pub code: &'static str,
    pub half: Half,
}

impl Source {
    pub const INFERENCE: Self = Self {
        code: concat!(include_str!("layers.cu"), include_str!("gate.cu"), include_str!("general.cu")),
        half: Half::F16,
    };
    pub const TRAINING: Self =
        Self { code: concat!(include_str!("layers.cu"), include_str!("training.cu")), half: Half::Bf16 };

    /// `capability` is 87 for a Jetson Orin. This needs no GPU.
    pub fn compile(self, capability: i32) -> Result<Ptx> {
        let options = vec![
            format!("--gpu-architecture=compute_{capability}"),
            "--std=c++17".to_owned(),
            format!("-DBF16={}", u8::from(self.half == Half::Bf16)),
            format!("-DBLOCK={BLOCK}"),
            format!("-DGROUP={GROUP}"),
            format!("-DTILE={TILE}"),
            format!("-DMAX_LEVELS={MAX_LEVELS}"),
            format!("-DSTANDARDISE_EPSILON={STANDARDISE_EPSILON}f"),
        ];
        let code = [include_str!("common.cuh"), self.code].concat();
        compile_ptx_with_opts(code, CompileOptions { options, ..Default::default() })
            .map_err(|error| anyhow!("cannot compile the CUDA kernels for sm_{capability}: {error}"))
    }
}

pub struct Module(Arc<CudaModule>);

impl Module {
    pub fn load(gpu: &Gpu, source: Source) -> Result<Self> {
        let context = gpu.stream.context();
        let (major, minor) = context.compute_capability()?;
        Ok(Self(context.load_module(source.compile(10 * major + minor)?)?))
    }

    /// # Safety
    /// The arguments must be those of the kernel, and the memory they name must outlast its run.
    pub unsafe fn launch(
        &self,
        stream: &CudaStream,
        name: &str,
        threads: usize,
        arguments: &mut [*mut c_void],
    ) -> Result<()> {
        let (function, blocks) = (self.0.load_function(name)?, u32::try_from(threads)?.div_ceil(BLOCK as u32));
        // SAFETY: the caller's promise.
        unsafe {
            result::launch_kernel(
                function.cu_function(),
                (blocks, 1, 1),
                (BLOCK as u32, 1, 1),
                0,
                stream.cu_stream(),
                arguments,
            )?;
        }
        Ok(())
    }
}

/// `launch!(module, stream, threads, kernel(arguments))`. Every `usize` is a `size_t` or a pointer to the kernel.
macro_rules! launch {
    ($module:expr, $stream:expr, $threads:expr, $kernel:ident($($argument:expr),*)) => {
        $module.launch($stream, stringify!($kernel), $threads, &mut [$(std::ptr::from_ref(&$argument).cast_mut().cast()),*])
    };
}
pub(crate) use launch;
