//! What the network's tests share.

use candle_core::{DType, Device, Tensor};
use rand::{RngExt, SeedableRng};

use super::Hardware;
use super::cpu::Cpu;

/// Each instruction set of this CPU and, in a CUDA build, the GPU, which must then be there.
pub fn all_hardware() -> Vec<Hardware> {
    let gpu = cfg!(feature = "cuda").then(|| Hardware::open(Some(super::DeviceChoice::Cuda)).unwrap());
    Cpu::all().into_iter().map(Hardware::Cpu).chain(gpu).collect()
}

/// The widest CPU kernels, and the GPU.
pub fn fast_hardware() -> Vec<Hardware> {
    let widest = Cpu::default().lanes();
    all_hardware()
        .into_iter()
        .filter(|hardware| !matches!(hardware, Hardware::Cpu(cpu) if cpu.lanes() < widest))
        .collect()
}

/// Numbers from -1 to 1 that bf16 holds exactly, so that all hardware starts from the same ones.
pub fn noise(dims: &[usize], seed: u64) -> Tensor {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let values = (0..dims.iter().product()).map(|_| f32::from(rng.random::<i8>()) / 128.0).collect();
    Tensor::from_vec(values, dims, &Device::Cpu).unwrap()
}

pub fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_dtype(DType::F32).unwrap().flatten_all().unwrap().to_vec1().unwrap()
}

/// The length of the difference over the length of what was wanted. It is NaN, and under no limit, if either has one.
pub fn relative_error(got: &[f32], wanted: &[f32]) -> f32 {
    assert_eq!(got.len(), wanted.len());
    let error: f64 = got.iter().zip(wanted).map(|(got, wanted)| f64::from(got - wanted).powi(2)).sum();
    (error / wanted.iter().map(|&wanted| f64::from(wanted).powi(2)).sum::<f64>()).sqrt() as f32
}
