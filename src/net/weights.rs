//! A network's numbers, named and laid out as in official checkpoints.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::graph::{Conv, Finish, Graph, NORM_EPSILON};

/// f32 tensors on the host.
#[derive(Clone, Debug, Default)]
pub struct Weights(pub BTreeMap<String, Tensor>);

/// A convolution with its batch norm folded in.
pub struct Folded {
    /// Output, row, column, input.
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Weights {
    /// Untrained weights.
    pub fn random(graph: &Graph, seed: u64) -> Result<Self> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut tensors = BTreeMap::new();
        for conv in graph.convs() {
            let bound = ((conv.shape.taps() * conv.shape.depth()) as f32).sqrt().recip();
            let values = (0..conv.shape.weight_count()).map(|_| rng.random_range(-bound..bound)).collect();
            tensors.insert(conv.weight_name(), Tensor::from_vec(values, weight_dims(conv), &Device::Cpu)?);
            for (name, initial) in vectors(conv) {
                tensors.insert(name, Tensor::new(vec![initial; conv.shape.outputs], &Device::Cpu)?);
            }
        }
        Ok(Self(tensors))
    }

    /// Takes the tensors that the graph needs, refusing any that is missing, misshapen or not finite.
    pub fn checked(graph: &Graph, mut found: BTreeMap<String, Tensor>) -> Result<Self> {
        let mut tensors = BTreeMap::new();
        for conv in graph.convs() {
            let vectors = vectors(conv).map(|(name, _)| (name, vec![conv.shape.outputs]));
            for (name, dims) in vectors.chain([(conv.weight_name(), weight_dims(conv))]) {
                let tensor = found.remove(&name).with_context(|| format!("the tensor {name} is missing"))?;
                ensure!(tensor.dims() == dims, "the tensor {name} has the shape {:?}, not {dims:?}", tensor.dims());
                let tensor = tensor.to_dtype(DType::F32)?;
                let values = tensor.flatten_all()?.to_vec1::<f32>()?;
                ensure!(values.iter().all(|v| v.is_finite()), "the tensor {name} holds a number that is not finite");
                tensors.insert(name, tensor);
            }
        }
        // Running a network without some of its layers would give wrong boxes silently.
        let spare = found.keys().find(|name| name.ends_with(".weight"));
        ensure!(spare.is_none(), "the tensor {} belongs to no layer of this network", spare.map_or("", |name| name));
        Ok(Self(tensors))
    }

    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.0.get(name).with_context(|| format!("the tensor {name} is missing"))
    }

    /// Takes over the layers that the donor has too. `classes` gives each of our classes' index in the donor, if it has one.
    pub fn inherit(&mut self, donor: &Self, classes: &[Option<usize>]) -> Result<()> {
        for (name, tensor) in &mut self.0 {
            let Some(theirs) = donor.0.get(name) else { continue };
            *tensor = if name.starts_with("head.cls_preds.") {
                let rows = classes.iter().enumerate().map(|(own, known)| match known {
                    Some(index) => theirs.get(*index),
                    None => tensor.get(own),
                });
                Tensor::stack(&rows.collect::<Result<Vec<_>, _>>()?, 0)?
            } else {
                theirs.clone()
            };
        }
        Ok(())
    }

    /// A convolution's weights as output, row, column, input.
    pub(super) fn channels_last(&self, conv: &Conv) -> Result<Tensor> {
        Ok(self.get(&conv.weight_name())?.permute((0, 2, 3, 1))?.contiguous()?)
    }

    /// The named vectors as the rows of one tensor.
    pub(super) fn stacked(&self, vectors: &[(String, f32)]) -> Result<Tensor> {
        Ok(Tensor::stack(&vectors.iter().map(|(name, _)| self.get(name)).collect::<Result<Vec<_>>>()?, 0)?)
    }

    pub(super) fn folded(&self, conv: &Conv) -> Result<Folded> {
        let mut weights = self.channels_last(conv)?.flatten_all()?.to_vec1::<f32>()?;
        let rows = self.stacked(&vectors(conv).collect::<Vec<_>>())?.to_vec2::<f32>()?;
        let mut bias = rows[0].clone();
        if conv.finish == Finish::NormSilu {
            let (scale, shift, mean, variance) = (&rows[0], &rows[1], &rows[2], &rows[3]);
            for (n, filter) in weights.chunks_mut(conv.shape.taps() * conv.shape.depth()).enumerate() {
                let gain = scale[n] / (variance[n] + NORM_EPSILON).sqrt();
                // Decay leaves dead channels with denormal products, which stall some processors.
                filter.iter_mut().for_each(|w| *w = if (*w * gain).abs() < 1e-15 { 0.0 } else { *w * gain });
                bias[n] = shift[n] - mean[n] * gain;
            }
        }
        Ok(Folded { weights, bias })
    }
}

fn weight_dims(conv: &Conv) -> Vec<usize> {
    vec![conv.shape.outputs, conv.shape.depth(), conv.shape.kernel, conv.shape.kernel]
}

fn vectors(conv: &Conv) -> impl Iterator<Item = (String, f32)> {
    conv.learnt_vectors().into_iter().chain(conv.running_vectors())
}
