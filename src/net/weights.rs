//! A network's numbers, named and laid out as in official checkpoints.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Graph;
use super::layer::{Conv, Start, Stored};

/// f32 tensors on the host.
#[derive(Clone, Debug, Default)]
pub struct Weights(pub BTreeMap<String, Tensor>);

/// A convolution with its batch norm and its twin folded in.
pub struct Folded {
    /// Output, row, column, input.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Stored {
    pub(super) fn untrained(&self, rng: &mut ChaCha8Rng) -> Result<Tensor> {
        let len: usize = self.dims.iter().product();
        let (fan_in, fan_out) = (len / self.dims[0], len / self.dims.get(1).unwrap_or(&1));
        let mut uniform = |bound: f32| (0..len).map(|_| rng.random_range(-bound..bound)).collect();
        let values: Vec<f32> = match self.start {
            Start::Constant(value) => vec![value; len],
            Start::Uniform(bound) => uniform(bound),
            Start::FanIn => uniform((fan_in as f32).sqrt().recip()),
            Start::Xavier => uniform((6.0 / (fan_in + fan_out) as f32).sqrt()),
            Start::Pattern(value) => (0..len).map(value).collect(),
        };
        Ok(Tensor::from_vec(values, &self.dims[..], &Device::Cpu)?)
    }
}

impl Weights {
    /// Untrained weights.
    pub fn random(graph: &Graph, seed: u64) -> Result<Self> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        Ok(Self(
            graph
                .stored()
                .map(|stored| Ok((stored.name.clone(), stored.untrained(&mut rng)?)))
                .collect::<Result<_>>()?,
        ))
    }

    /// Takes the tensors that the graph needs, refusing any that is missing, misshapen or not finite.
    pub fn checked(graph: &Graph, mut found: BTreeMap<String, Tensor>) -> Result<Self> {
        let mut tensors = BTreeMap::new();
        for Stored { name, dims, .. } in graph.stored() {
            let tensor = found.remove(&name).with_context(|| format!("the tensor {name} is missing"))?;
            ensure!(tensor.dims() == dims, "the tensor {name} has the shape {:?}, not {dims:?}", tensor.dims());
            let tensor = tensor.to_dtype(DType::F32)?;
            let values = tensor.flatten_all()?.to_vec1::<f32>()?;
            ensure!(values.iter().all(|v| v.is_finite()), "the tensor {name} holds a number that is not finite");
            tensors.insert(name, tensor);
        }
        // Running a network without some of its layers would give wrong boxes silently.
        let spare = found.keys().find(|name| name.ends_with(".weight"));
        ensure!(spare.is_none(), "the tensor {} belongs to no layer of this network", spare.map_or("", |name| name));
        Ok(Self(tensors))
    }

    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.0.get(name).with_context(|| format!("the tensor {name} is missing"))
    }

    /// Takes over the tensors that the donor has too, in the same shape. `classes` gives each of our classes' index
    /// in the donor, if it has one.
    pub fn inherit(&mut self, donor: &Self, classes: &[Option<usize>]) -> Result<()> {
        for (name, tensor) in &mut self.0 {
            let Some(theirs) = donor.0.get(name) else { continue };
            if name.starts_with("head.cls_preds.") && theirs.dims()[1..] == tensor.dims()[1..] {
                let rows = classes.iter().enumerate().map(|(own, known)| match known {
                    Some(index) => theirs.get(*index),
                    None => tensor.get(own),
                });
                *tensor = Tensor::stack(&rows.collect::<Result<Vec<_>, _>>()?, 0)?;
            } else if theirs.dims() == tensor.dims() {
                *tensor = theirs.clone();
            }
        }
        Ok(())
    }

    /// A convolution's weights as output, row, column, input. A batch norm alone has ones.
    pub(super) fn channels_last(&self, conv: &Conv) -> Result<Tensor> {
        Ok(match conv.filters() {
            Some(filters) => self.get(&filters.name)?.permute((0, 2, 3, 1))?.contiguous()?,
            None => Tensor::ones((conv.shape.outputs, 1, 1, 1), DType::F32, &Device::Cpu)?.contiguous()?,
        })
    }

    pub(super) fn stacked(&self, vectors: &[Stored]) -> Result<Tensor> {
        Ok(Tensor::stack(&vectors.iter().map(|vector| self.get(&vector.name)).collect::<Result<Vec<_>>>()?, 0)?)
    }

    /// The running mean and variance of the filters' sums alone.
    pub(super) fn running(&self, conv: &Conv) -> Result<Tensor> {
        let running = self.stacked(&conv.running_vectors())?;
        let Some(bias) = conv.idle_bias() else { return Ok(running) };
        Ok((running - self.get(&bias.name)?.unsqueeze(0)?.pad_with_zeros(0, 0, 1)?)?)
    }

    pub(super) fn folded(&self, conv: &Conv) -> Result<Folded> {
        let (shape, learnt) = (conv.shape, conv.learnt_vectors());
        let mut weights = self.channels_last(conv)?.flatten_all()?.to_vec1::<f32>()?;
        let mut bias = match learnt.last() {
            Some(shift) => self.get(&shift.name)?.to_vec1()?,
            None => vec![0.0; shape.outputs],
        };
        if let Some(norm) = conv.style.norm {
            let (scale, running) =
                (self.get(&learnt[0].name)?.to_vec1::<f32>()?, self.running(conv)?.to_vec2::<f32>()?);
            for (n, filter) in weights.chunks_mut(shape.taps() * shape.depth()).enumerate() {
                let gain = scale[n] / (running[1][n] + norm.epsilon).sqrt();
                // Decay leaves dead channels with denormal products, which stall some processors.
                filter.iter_mut().for_each(|w| *w = if (*w * gain).abs() < 1e-15 { 0.0 } else { *w * gain });
                bias[n] -= running[0][n] * gain;
            }
        }
        if let Some(twin) = &conv.twin {
            let twin = self.folded(twin)?;
            let centres = weights.chunks_mut(shape.depth()).skip(shape.taps() / 2).step_by(shape.taps()).flatten();
            centres.zip(twin.weights).chain(bias.iter_mut().zip(twin.bias)).for_each(|(own, other)| *own += other);
        }
        Ok(Folded { weights, bias })
    }
}
