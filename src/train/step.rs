//! One optimiser step.

use anyhow::{Result, ensure};
use candle_core::Tensor;
use candle_core::backprop::GradStore;
use rayon::prelude::*;

use super::assign::{Match, assign};
use super::loss::loss;
use super::memory::check_batch_fits;
use super::{Batch, Losses, Recipe};
use crate::domain::Size;
use crate::net::{Cell, Hardware, Trainable};
use crate::vision::Model;

pub struct Learner {
    pub network: Trainable,
    size: Size,
    pub(super) cells: Vec<Cell>,
}

impl Learner {
    pub fn new(model: &Model, hardware: &Hardware, batch: usize) -> Result<Self> {
        let (graph, size) = (model.graph(), model.input_size);
        graph.check_size(size)?;
        if hardware.device().is_cpu() {
            check_batch_fits(&graph, size, batch)?;
        }
        Ok(Self { cells: graph.cells(size), network: Trainable::new(graph, &model.weights, hardware)?, size })
    }

    pub fn step(&mut self, batch: &Batch, recipe: &Recipe, step: usize) -> Result<Losses> {
        // Inside the pool, a kernel hands out its tasks without waking a thread.
        rayon::scope(|_| {
            let (predictions, values) = self.predict(batch)?;
            let matches = self.assign(batch, &values);
            let (losses, slopes) = loss(&self.cells, &values, &matches, recipe.weighting(step));
            self.network.update(&gradients(&predictions, slopes)?, recipe.update(step))?;
            Ok(losses)
        })
    }

    pub(super) fn predict(&self, batch: &Batch) -> Result<(Tensor, Vec<f32>)> {
        let shape = (batch.labels.len(), self.size.height, self.size.width, 3);
        let predictions = self.network.forward(&Tensor::from_slice(&batch.pixels, shape, self.network.device())?)?;
        let values = predictions.flatten_all()?.to_vec1::<f32>()?;
        let finite = values.iter().fold(true, |finite, value| finite & value.is_finite());
        ensure!(finite, "training diverged: the network's output is not finite; start again with a lower --rate");
        Ok((predictions, values))
    }

    pub(super) fn assign(&self, batch: &Batch, values: &[f32]) -> Vec<Vec<Match>> {
        let pictures = values.par_chunks(values.len() / batch.labels.len()).zip(&batch.labels);
        pictures.map(|(values, labels)| assign(&self.cells, values, labels)).collect()
    }
}

/// Carries the loss's slopes at the predictions back to the weights.
pub(super) fn gradients(predictions: &Tensor, slopes: Vec<f32>) -> Result<GradStore> {
    Ok(predictions.mul(&Tensor::from_vec(slopes, predictions.shape(), predictions.device())?)?.backward()?)
}
