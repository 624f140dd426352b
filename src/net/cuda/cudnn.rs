//! Owning wrappers for cuDNN's graph API, which cudarc leaves raw.

use std::ffi::{CStr, c_void};

use anyhow::{Result, bail};
use cudarc::cudnn::result;
use cudarc::cudnn::sys::{self, cudnnBackendAttributeName_t as Name, cudnnBackendAttributeType_t as Type};
use cudarc::driver::CudaStream;

pub struct Handle(sys::cudnnHandle_t);

// SAFETY: cuDNN lets any thread use a handle, one at a time, which `&mut` and the lack of `Sync` ensure.
unsafe impl Send for Handle {}

impl Handle {
    pub fn new() -> Result<Self> {
        Ok(Self(result::create_handle()?))
    }

    /// # Safety
    /// The pack must name live device memory that fits the plan.
    pub unsafe fn execute(&mut self, stream: &CudaStream, plan: &Descriptor, pack: &Descriptor) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            check(sys::cudnnSetStream(self.0, stream.cu_stream().cast()))?;
            check(sys::cudnnBackendExecute(self.0, plan.0, pack.0))
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: we own it.
        unsafe { sys::cudnnDestroy(self.0) };
    }
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Integers(&'a [i64]),
    Float(f32),
    Addresses(&'a [usize]),
    DataType(sys::cudnnDataType_t),
    ConvolutionMode(sys::cudnnConvolutionMode_t),
    HeuristicMode(sys::cudnnBackendHeurMode_t),
    Handle(&'a Handle),
    Descriptor(&'a Descriptor),
}

#[repr(transparent)]
pub struct Descriptor(sys::cudnnBackendDescriptor_t);

// SAFETY: a finalised descriptor is only read.
unsafe impl Send for Descriptor {}
// SAFETY: likewise.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    fn blank(kind: sys::cudnnBackendDescriptorType_t) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: it writes one pointer.
        check(unsafe { sys::cudnnBackendCreateDescriptor(kind, &mut raw) })?;
        Ok(Self(raw))
    }

    pub fn new(kind: sys::cudnnBackendDescriptorType_t, attributes: &[(Name, Value)]) -> Result<Self> {
        fn one<T>(kind: Type, value: &T) -> (Type, usize, *const c_void) {
            (kind, 1, std::ptr::from_ref(value).cast())
        }
        let descriptor = Self::blank(kind)?;
        for (name, value) in attributes {
            let (kind, count, values) = match value {
                Value::Integers(values) => (Type::CUDNN_TYPE_INT64, values.len(), values.as_ptr().cast()),
                Value::Addresses(values) => (Type::CUDNN_TYPE_VOID_PTR, values.len(), values.as_ptr().cast()),
                Value::Float(value) => one(Type::CUDNN_TYPE_FLOAT, value),
                Value::DataType(value) => one(Type::CUDNN_TYPE_DATA_TYPE, value),
                Value::ConvolutionMode(value) => one(Type::CUDNN_TYPE_CONVOLUTION_MODE, value),
                Value::HeuristicMode(value) => one(Type::CUDNN_TYPE_HEUR_MODE, value),
                Value::Handle(handle) => one(Type::CUDNN_TYPE_HANDLE, &handle.0),
                Value::Descriptor(other) => one(Type::CUDNN_TYPE_BACKEND_DESCRIPTOR, &other.0),
            };
            // SAFETY: each arm pairs the values with their own type and count.
            check(unsafe { sys::cudnnBackendSetAttribute(descriptor.0, *name, kind, count as i64, values) })?;
        }
        // SAFETY: the descriptor is live.
        check(unsafe { sys::cudnnBackendFinalize(descriptor.0) })?;
        Ok(descriptor)
    }

    /// # Safety
    /// `T` must be laid out as `kind` is.
    unsafe fn get<T>(&self, name: Name, kind: Type, mut values: Vec<T>) -> Result<Vec<T>> {
        let (room, mut count) = (values.len() as i64, 0);
        // SAFETY: the caller's promise.
        check(unsafe {
            sys::cudnnBackendGetAttribute(self.0, name, kind, room, &mut count, values.as_mut_ptr().cast())
        })?;
        values.truncate(count as usize);
        Ok(values)
    }

    pub fn integer(&self, name: Name) -> Result<i64> {
        // SAFETY: the types agree.
        Ok(unsafe { self.get(name, Type::CUDNN_TYPE_INT64, vec![0_i64]) }?.pop().unwrap_or(0))
    }

    /// As plain numbers, since a newer cuDNN has notes that cudarc's enums lack.
    pub fn notes(&self, name: Name, kind: Type) -> Result<Vec<u32>> {
        assert!(matches!(kind, Type::CUDNN_TYPE_NUMERICAL_NOTE | Type::CUDNN_TYPE_BEHAVIOR_NOTE));
        // SAFETY: both kinds are C enums.
        unsafe { self.get(name, kind, vec![0_u32; 32]) }
    }

    pub fn descriptors(&self, name: Name, kind: sys::cudnnBackendDescriptorType_t, most: usize) -> Result<Vec<Self>> {
        let blanks = (0..most).map(|_| Self::blank(kind)).collect::<Result<_>>()?;
        // SAFETY: `Descriptor` is a transparent wrapper of the raw one.
        unsafe { self.get(name, Type::CUDNN_TYPE_BACKEND_DESCRIPTOR, blanks) }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: we own it.
        unsafe { sys::cudnnBackendDestroyDescriptor(self.0) };
    }
}

fn check(status: sys::cudnnStatus_t) -> Result<()> {
    if status as u32 == sys::cudnnStatus_t::CUDNN_STATUS_SUCCESS as u32 {
        return Ok(());
    }
    let mut detail = [0_u8; 512];
    // SAFETY: it writes a terminated string no longer than the length given.
    unsafe { sys::cudnnGetLastErrorString(detail.as_mut_ptr().cast(), detail.len()) };
    bail!("cuDNN status {}: {}", status as u32, CStr::from_bytes_until_nul(&detail)?.to_string_lossy())
}
