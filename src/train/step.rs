//! One optimiser step.

use anyhow::{Result, ensure};
use candle_core::Tensor;
use candle_core::backprop::GradStore;
use rayon::prelude::*;

use super::assign::Match;
use super::loss::loss;
use super::memory::check_batch_fits;
use super::{Batch, Losses, Recipe};
use crate::net::{Cell, Hardware, Trainable};
use crate::vision::Model;

pub struct Learner {
    pub network: Trainable,
}

impl Learner {
    pub fn new(model: &Model, hardware: &Hardware, recipe: &Recipe) -> Result<Self> {
        let graph = model.graph();
        graph.check_size(model.input_size)?;
        if hardware.device().is_cpu() {
            check_batch_fits(&graph, recipe.largest_size(), recipe.batch)?;
        }
        Ok(Self { network: Trainable::new(graph, &model.weights, hardware)? })
    }

    /// `position` is the step's place in the schedule.
    pub fn step(&mut self, batch: &Batch, recipe: &Recipe, step: usize, position: usize) -> Result<Losses> {
        // Inside the pool, a kernel hands out its tasks without waking a thread.
        rayon::scope(|_| {
            let (cells, (predictions, values)) = (self.network.graph().cells(batch.size), self.predict(batch)?);
            let matches = assign(&cells, batch, &values, recipe);
            let (losses, slopes) = loss(&cells, &values, &matches, recipe.weighting(position));
            self.network.update(&gradients(&predictions, slopes)?, recipe.update(step, position))?;
            Ok(losses)
        })
    }

    pub(super) fn predict(&self, batch: &Batch) -> Result<(Tensor, Vec<f32>)> {
        let shape = (batch.labels.len(), batch.size.height, batch.size.width, 3);
        let predictions = self.network.forward(&Tensor::from_slice(&batch.pixels, shape, self.network.device())?)?;
        let values = predictions.flatten_all()?.to_vec1::<f32>()?;
        let finite = values.iter().fold(true, |finite, value| finite & value.is_finite());
        ensure!(finite, "training diverged: the network's output is not finite; start again with a lower --rate");
        Ok((predictions, values))
    }
}

/// Each picture's matches, with their weights.
pub(super) fn assign(cells: &[Cell], batch: &Batch, values: &[f32], recipe: &Recipe) -> Vec<Vec<Match>> {
    let pictures = values.par_chunks(values.len() / batch.labels.len()).zip(&batch.labels);
    let mut matches: Vec<_> = pictures.map(|(values, labels)| recipe.simota.assign(cells, values, labels)).collect();
    if let Some(weighting) = recipe.size_weighting {
        let pixel_area = recipe.shrink.powi(2) * recipe.size.area() as f32 / batch.size.area() as f32;
        weighting.apply(&mut matches, &batch.labels, pixel_area);
    }
    matches
}

/// Carries the loss's slopes at the predictions back to the weights.
pub(super) fn gradients(predictions: &Tensor, slopes: Vec<f32>) -> Result<GradStore> {
    Ok(predictions.mul(&Tensor::from_vec(slopes, predictions.shape(), predictions.device())?)?.backward()?)
}
