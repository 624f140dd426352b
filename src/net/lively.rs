//! Random weights that behave like trained ones, for benchmarks and tests.
//!
//! Untrained weights fade every picture to zeros, which hide faults and run at another speed. Merely scaled up,
//! they blow rounding errors up from layer to layer, and no two computations of the network agree.

use anyhow::Result;
use candle_core::{Device, Tensor};
use rand::{Rng, SeedableRng};

use super::cpu::Cpu;
use super::graph::NORM_MOMENTUM;
use super::{Graph, Hardware, Trainable, Weights};

impl Weights {
    /// Each layer is normalised for pictures like these: RGB bytes as image, row, column, colour.
    pub fn lively(graph: &Graph, pictures: &Tensor) -> Result<Self> {
        let (mut weights, mut rng) = (Self::random(graph, 1)?, rand_chacha::ChaCha8Rng::seed_from_u64(2));
        for (name, tensor) in &mut weights.0 {
            // This scale and shift keep SiLU mostly in its straight part.
            let range = match name.rsplit_once(".bn.") {
                Some((_, "weight")) => 0.5..=0.7,
                Some((_, "bias")) => 1.2..=1.8,
                Some(_) => 0.0..=0.0,
                None => continue,
            };
            let values: Vec<f32> = (0..tensor.elem_count()).map(|_| rng.random_range(range.clone())).collect();
            *tensor = Tensor::new(values, &Device::Cpu)?;
        }
        let network = Trainable::new(graph.clone(), &weights, &Hardware::Cpu(Cpu::default()))?;
        network.forward(pictures)?;
        weights = network.current()?;
        for (_, tensor) in weights.0.iter_mut().filter(|(name, _)| name.contains(".bn.running_")) {
            *tensor = (&*tensor / f64::from(NORM_MOMENTUM))?;
        }
        Ok(weights)
    }
}
