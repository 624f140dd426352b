//! Threaded, vectorised f32 kernels. Each is written once; the instruction set is chosen at run time.

mod activation;
mod dense;
mod depthwise;
mod filter;
mod gate;
mod gather;
mod general;
mod matmul;
mod norm;
mod plan;
mod rows;
mod simd;
mod spatial;
mod strided;
mod update;
mod weight_gradient;
mod winograd;
mod workers;

use anyhow::Result;
use candle_core::DType;

pub use plan::CpuPlan;

use super::kernels::{Kernels, Map, Norm, NormKind, Slots, Update};
use super::layer::ConvShape;
use filter::{Filter, Operands, Sweep};
use simd::with_simd;
use winograd::Winograd;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu(pulp::Arch);

impl Cpu {
    /// f32 numbers in one vector.
    pub fn lanes(self) -> usize {
        with_simd!(self, simd => simd::lanes(simd))
    }

    /// Every instruction set that this processor has.
    #[cfg(test)]
    pub(crate) fn all() -> Vec<Self> {
        let mut all = vec![Self(pulp::Arch::Scalar), Self::default()];
        #[cfg(target_arch = "x86_64")]
        all.extend(pulp::x86::V3::try_new().map(|simd| Self(pulp::Arch::V3(simd))));
        all.dedup_by_key(|cpu| cpu.lanes());
        all
    }

    /// Runs code that the compiler can vectorise by itself with this processor's widest instructions.
    pub fn widened<R>(self, work: impl FnOnce() -> R) -> R {
        self.0.dispatch(work)
    }

    /// [`Kernels::convolve`], adding a bias.
    ///
    /// # Safety
    /// As for [`Kernels`].
    pub(super) unsafe fn convolve_biased(
        self,
        shape: ConvShape,
        input: Map,
        weights: usize,
        bias: &[f32],
        output: Map,
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.sweep(shape, Sweep::forward(shape), (weights, bias), input, output) };
    }

    /// # Safety
    /// As for [`Kernels`].
    unsafe fn sweep(self, shape: ConvShape, sweep: Sweep, (weights, bias): (usize, &[f32]), input: Map, output: Map) {
        let operands = Operands { input, output, shortcut: None };
        // SAFETY: the caller's promise.
        unsafe {
            let weights = std::slice::from_raw_parts(weights as *const f32, shape.weight_count());
            with_simd!(self, simd => {
                let filter = Filter::pack(simd, shape, sweep, weights).finished(bias, None);
                if Winograd::suits(&filter, output.extent, winograd::TILES_TO_REPAY_PACKING) {
                    Winograd::new(simd, filter).run(simd, operands);
                } else {
                    filter.run(simd, operands);
                }
            });
        }
    }
}

impl Kernels for Cpu {
    fn dtype(&self) -> DType {
        DType::F32
    }

    unsafe fn focus(&self, pictures: usize, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => spatial::focus(simd, pictures, output)) };
        Ok(())
    }

    unsafe fn convolve(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.convolve_biased(shape, input, weights, &[], output) };
        Ok(())
    }

    unsafe fn convolve_back(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()> {
        for sweep in Sweep::backward(shape) {
            // SAFETY: the caller's promise.
            unsafe { self.sweep(shape, sweep, (weights, &[]), output, input) };
        }
        Ok(())
    }

    unsafe fn weight_gradient(&self, shape: ConvShape, input: Map, weights: usize, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let gradient = std::slice::from_raw_parts_mut(weights as *mut f32, shape.weight_count());
            with_simd!(self, simd => weight_gradient::compute(simd, shape, input, output, gradient));
        }
        Ok(())
    }

    unsafe fn norm(&self, kind: NormKind, input: Map, norm: Norm, running: usize, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => norm::forward(simd, kind, input, norm, running, output)) };
        Ok(())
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
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => norm::backward(simd, kind, input, norm, upstream, affine, gradient)) };
        Ok(())
    }

    unsafe fn resample(&self, input: Map, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => spatial::resample(simd, input, output)) };
        Ok(())
    }

    unsafe fn max_pool(&self, window: usize, input: Map, output: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => spatial::max_pool(simd, window, input, output)) };
        Ok(())
    }

    unsafe fn max_pool_back(&self, window: usize, input: Map, upstream: Map, gradient: Map) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => spatial::max_pool_back(simd, window, input, upstream, gradient)) };
        Ok(())
    }

    unsafe fn update(&self, update: Update, slots: Slots) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { with_simd!(self, simd => update::apply(simd, update, slots)) };
        Ok(())
    }
}
