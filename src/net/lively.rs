//! Random weights that behave like trained ones, for benchmarks and tests.
//!
//! Untrained weights fade every picture to zeros, which hide faults and run at another speed. Merely scaled up,
//! they blow rounding errors up from layer to layer, and no two computations of the network agree.

use anyhow::Result;
use candle_core::{Device, Tensor};
use rand::{RngExt, SeedableRng};

use super::cpu::Cpu;
use super::layer::{Conv, Start, Stored, Style};
use super::{Graph, Hardware, Head, Trainable, Weights};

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
        let idle: Vec<_> = graph.convs.iter().filter_map(|conv| conv.idle_bias()).collect();
        // LSNet adds dozens of these to one shortcut, so each is kept small.
        let is_branch = |style: Style| style.starts_silent || style.depthwise;
        let linear = graph.convs.iter().filter(|conv| conv.style.norm.is_some() && conv.style.activation.is_none());
        for Stored { name, .. } in linear.filter(|conv| is_branch(conv.style)).flat_map(Conv::learnt_vectors) {
            let small = (weights.get(&name)? * 0.1)?;
            weights.0.insert(name, small);
        }
        // YOLOX's only other constants are its last biases. A bias before a norm would be normalised away.
        let is_idle = |name: &str| name.contains(".bn.") || idle.iter().any(|bias| bias.name == name);
        let constants = graph.stored().filter(|stored| matches!(stored.start, Start::Constant(_)));
        for stored in constants.filter(|stored| graph.head() != Head::Cells && !is_idle(&stored.name)) {
            let start = match stored.dims.len() {
                4 => Start::FanIn,
                // Attention's biases. Even attention would leave the norm after it little but rounding to scale up.
                3 => Start::Uniform(20.0),
                _ => Start::Uniform(0.2),
            };
            let varied = (weights.get(&stored.name)? + Stored { start, ..stored.clone() }.untrained(&mut rng)?)?;
            weights.0.insert(stored.name, varied);
        }
        let network = Trainable::new(graph.clone(), &weights, &Hardware::Cpu(Cpu::default()))?;
        network.forward(pictures)?;
        weights = network.current()?;
        for (conv, norm) in graph.convs.iter().filter_map(|conv| Some((conv, conv.style.norm?))) {
            for Stored { name, .. } in conv.running_vectors() {
                let whole = (weights.get(&name)? / f64::from(norm.momentum))?;
                weights.0.insert(name, whole);
            }
        }
        Ok(weights)
    }
}
