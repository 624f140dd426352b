//! A small classifier of rows of numbers, which learns in a second or two.

use anyhow::{Result, ensure};
use candle_core::{D, Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer, loss, ops};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::StandardNormal;

const HIDDEN: [usize; 2] = [32, 16];
const BATCH: usize = 256;
const RATE: f64 = 0.01;

/// Rows of one length, by class.
pub struct Examples {
    width: usize,
    classes: Vec<Vec<f32>>,
}

impl Examples {
    pub fn new(classes: usize) -> Self {
        Self { width: 0, classes: vec![Vec::new(); classes] }
    }

    pub fn add(&mut self, class: usize, row: impl ExactSizeIterator<Item = f32>) {
        self.width = row.len();
        self.classes[class].extend(row);
    }

    pub fn joined(mut self, other: Self) -> Self {
        self.width = self.width.max(other.width);
        self.classes.iter_mut().zip(other.classes).for_each(|(own, other)| own.extend(other));
        self
    }

    pub fn has(&self, class: usize) -> bool {
        !self.classes[class].is_empty()
    }

    /// The mean of each column, and what scales its deviation to 1.
    fn standards(&self) -> Vec<(f32, f32)> {
        let rows = || self.classes.iter().flat_map(|rows| rows.chunks_exact(self.width));
        let (mut sums, count) = (vec![(0.0, 0.0); self.width], rows().count() as f64);
        for (sum, value) in rows().flat_map(|row| row.iter().enumerate()) {
            sums[sum] = (sums[sum].0 + f64::from(*value), sums[sum].1 + f64::from(*value).powi(2));
        }
        let standard = |(sum, squares): (f64, f64)| (sum / count, (squares / count - (sum / count).powi(2)).max(1e-6));
        sums.into_iter().map(standard).map(|(mean, variance)| (mean as f32, variance.sqrt().recip() as f32)).collect()
    }
}

pub struct Perceptron {
    standards: Vec<(f32, f32)>,
    /// They need no biases, as each row gets a last column of ones.
    layers: Vec<Tensor>,
}

impl Perceptron {
    /// Draws each class as often as it stands in `mix`, however many examples it has.
    pub fn learn(examples: &Examples, mix: &[usize], steps: usize, rng: &mut impl RngExt) -> Result<Self> {
        ensure!(mix.iter().all(|&class| examples.has(class)), "a class has no examples");
        let widths = [examples.width + 1, HIDDEN[0], HIDDEN[1], examples.classes.len()];
        let mut layer = |sides: &[usize]| {
            let deviation = (sides[0] as f32).sqrt().recip();
            let weights = (0..sides[0] * sides[1]).map(|_| deviation * rng.sample::<f32, _>(StandardNormal));
            Var::from_vec(weights.collect(), (sides[0], sides[1]), &Device::Cpu)
        };
        let weights = widths.windows(2).map(&mut layer).collect::<Result<Vec<_>, _>>()?;
        let learner = Self {
            standards: examples.standards(),
            layers: weights.iter().map(|var| var.as_tensor().clone()).collect(),
        };
        let mut optimiser = AdamW::new_lr(weights, RATE)?;
        for step in 0..steps {
            let classes: Vec<_> = (0..BATCH).filter_map(|_| mix.choose(rng).copied()).collect();
            let mut pick = |&class: &usize| {
                let rows = &examples.classes[class];
                &rows[rng.random_range(0..rows.len() / examples.width) * examples.width..][..examples.width]
            };
            let rows: Vec<_> = classes.iter().map(&mut pick).collect();
            let logits = learner.logits(rows.len(), |row, column| rows[row][column])?;
            let targets = Tensor::from_iter(classes.iter().map(|&class| class as u32), &Device::Cpu)?;
            optimiser.set_learning_rate(RATE * (1.0 - step as f64 / steps as f64));
            optimiser.backward_step(&loss::cross_entropy(&logits, &targets)?)?;
        }
        Ok(Self { layers: learner.layers.iter().map(Tensor::detach).collect(), ..learner })
    }

    /// The probability of each class, row after row.
    pub fn probabilities(&self, rows: usize, value_at: impl Fn(usize, usize) -> f32) -> Result<Vec<f32>> {
        Ok(ops::softmax(&self.logits(rows, value_at)?, D::Minus1)?.flatten_all()?.to_vec1()?)
    }

    fn logits(&self, rows: usize, value_at: impl Fn(usize, usize) -> f32) -> Result<Tensor> {
        let mut values = Vec::with_capacity(rows * (self.standards.len() + 1));
        for (column, (mean, scale)) in self.standards.iter().enumerate() {
            values.extend((0..rows).map(|row| (value_at(row, column) - mean) * scale));
        }
        values.resize(values.len() + rows, 1.0);
        let input = Tensor::from_vec(values, (self.standards.len() + 1, rows), &Device::Cpu)?.t()?;
        let first = input.matmul(&self.layers[0])?;
        Ok(self.layers[1..].iter().try_fold(first, |hidden, layer| hidden.relu()?.matmul(layer))?)
    }
}
