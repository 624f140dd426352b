//! Batches. Each depends on the seed and its step alone, so a resumed run sees what an unbroken one does.

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::Recipe;
use super::augment::Augmenter;
use crate::dataset::Sample;
use crate::domain::Label;

pub struct Batch {
    /// RGB bytes: picture, row, column.
    pub pixels: Vec<u8>,
    pub labels: Vec<Vec<Label>>,
}

pub struct Loader<'a> {
    recipe: &'a Recipe,
    samples: &'a [&'a Sample],
    /// An epoch, and its order of samples.
    order: Option<(usize, Vec<usize>)>,
}

impl<'a> Loader<'a> {
    pub fn new(recipe: &'a Recipe, samples: &'a [&'a Sample]) -> Self {
        Self { recipe, samples, order: None }
    }

    pub fn batch(&mut self, step: usize) -> Result<Batch> {
        let (recipe, samples) = (self.recipe, self.samples);
        let dice = |purpose: u64, number: usize| {
            ChaCha8Rng::from_seed(bytemuck::cast([recipe.seed, purpose, number as u64, 0].map(u64::to_le)))
        };
        let (epoch, first) = (step / recipe.steps_per_epoch(), step % recipe.steps_per_epoch() * recipe.batch);
        self.order.take_if(|(known, _)| *known != epoch);
        let (_, order) = self.order.get_or_insert_with(|| {
            let mut order: Vec<_> = (0..samples.len()).collect();
            order.shuffle(&mut dice(0, epoch));
            (epoch, order)
        });
        let (augmenter, picture_len) =
            (Augmenter { samples, arch: recipe.arch, size: recipe.size }, 3 * recipe.size.area());
        let mut pixels = vec![0; recipe.batch * picture_len];
        let labels = pixels.par_chunks_mut(picture_len).with_max_len(1).enumerate().map(|(n, canvas)| {
            // An epoch's last batch is filled up from its first.
            let sample = samples[order[(first + n) % order.len()]];
            augmenter.paint(sample, recipe.uses_mosaic(step), &mut dice(1, step * recipe.batch + n), canvas)
        });
        let labels = labels.collect::<Result<_>>()?;
        Ok(Batch { pixels, labels })
    }
}
