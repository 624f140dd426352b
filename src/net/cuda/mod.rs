//! CUDA: cuDNN for dense convolutions, and small kernels of our own, compiled at start-up, for the rest.

mod convolution;
mod cudnn;
mod general;
mod module;
mod plan;
mod training;

use std::sync::Arc;

use anyhow::{Context, Result};
use candle_core::cuda::CudaStorageSlice;
use candle_core::{CudaDevice, CudaStorage, Device};
use cudarc::driver::{CudaContext, CudaGraph, CudaSlice, CudaStream, DevicePtr, DeviceRepr, result, sys};
use parking_lot::Mutex;

pub use module::{GROUP, Half, Module, Source};
pub use plan::CudaPlan;
pub use training::TrainingKernels;

pub(crate) use module::launch;

/// The first GPU, with the one stream that candle and our kernels share.
pub struct Gpu {
    device: CudaDevice,
    stream: Arc<CudaStream>,
    cudnn: Mutex<cudnn::Handle>,
}

impl Gpu {
    pub fn is_present() -> bool {
        CudaContext::device_count().is_ok_and(|count| count > 0)
    }

    pub fn open() -> Result<Self> {
        let open = || -> Result<Self> {
            let device = CudaDevice::new_with_stream(0)?;
            // SAFETY: all work is ordered on this one stream, or forked from it and joined again.
            unsafe { device.disable_event_tracking() };
            let stream = device.cuda_stream();
            if stream.context().has_async_alloc() {
                // By default the pool hands its memory back at every synchronisation.
                let (attribute, mut keep) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
                // SAFETY: this attribute is a u64.
                unsafe {
                    let pool = result::device::get_default_mem_pool(stream.context().cu_device())?;
                    result::mem_pool::set_attribute(pool, attribute, (&raw mut keep).cast())?;
                }
            }
            Ok(Self { device, stream, cudnn: Mutex::new(cudnn::Handle::new()?) })
        };
        open().context("cannot open the CUDA device; check the driver, or use `--device cpu`")
    }

    pub fn name(&self) -> String {
        self.stream.context().name().unwrap_or_else(|_| "CUDA".to_owned())
    }

    pub fn device(&self) -> Device {
        Device::Cuda(self.device.clone())
    }

    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Uninitialised device memory, freed in stream order when dropped.
    pub fn reserve(&self, bytes: usize) -> Result<Memory> {
        // SAFETY: only kernels read it, after others have written it.
        Ok(Memory::new(unsafe { self.stream.alloc::<u8>(bytes.max(1)) }.context("the GPU is out of memory")?))
    }

    fn zeros(&self, bytes: usize) -> Result<Memory> {
        Ok(Memory::new(self.stream.alloc_zeros::<u8>(bytes).context("the GPU is out of memory")?))
    }

    pub fn upload<T: bytemuck::NoUninit>(&self, values: &[T]) -> Result<Memory> {
        Ok(Memory::new(self.stream.clone_htod(bytemuck::cast_slice::<T, u8>(values))?))
    }

    /// Records what `enqueue` puts on the stream, without running it.
    pub fn capture(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let enqueued = enqueue();
        let graph = self.stream.end_capture(sys::CUgraphInstantiate_flags(0));
        enqueued?;
        graph?.context("nothing was captured")
    }
}

pub struct Memory {
    pub address: usize,
    _owner: CudaSlice<u8>,
}

impl Memory {
    fn new(slice: CudaSlice<u8>) -> Self {
        Self { address: start(&slice), _owner: slice }
    }
}

fn start<T: DeviceRepr>(slice: &CudaSlice<T>) -> usize {
    slice.device_ptr(slice.stream()).0 as usize
}

pub(super) fn storage_start(storage: &CudaStorage) -> candle_core::Result<usize> {
    Ok(match &storage.slice {
        CudaStorageSlice::F32(values) => start(values),
        CudaStorageSlice::BF16(values) => start(values),
        CudaStorageSlice::U8(values) => start(values),
        _ => candle_core::bail!("CUDA kernels take f32, bf16 or bytes"),
    })
}
