//! Seeded chance, in the few shapes that the simulator draws from.

use std::f32::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};

#[derive(Clone)]
pub struct Dice(ChaCha8Rng);

impl Dice {
    /// The streams of one seed are independent, so work can be shared out in any order.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut generator = ChaCha8Rng::seed_from_u64(seed);
        generator.set_stream(stream);
        Self(generator)
    }

    pub fn between(&mut self, low: f32, high: f32) -> f32 {
        low + (high - low) * self.0.random::<f32>()
    }

    /// Even in the logarithm, for sizes and gains.
    pub fn scale(&mut self, low: f32, high: f32) -> f32 {
        self.between(low.ln(), high.ln()).exp()
    }

    pub fn normal(&mut self, deviation: f32) -> f32 {
        deviation * self.0.sample::<f32, _>(StandardNormal)
    }

    pub fn angle(&mut self) -> f32 {
        self.between(0.0, TAU)
    }

    pub fn chance(&mut self, probability: f32) -> bool {
        self.0.random::<f32>() < probability
    }

    /// A strength up to `most` with the given probability, and otherwise zero.
    pub fn sometimes(&mut self, probability: f32, most: f32) -> f32 {
        if self.chance(probability) { self.between(0.0, most) } else { 0.0 }
    }

    /// The gap to the next of events that come at random, `rate` to the unit. Infinite at a rate of zero.
    pub fn gap(&mut self, rate: f32) -> f64 {
        self.0.sample::<f64, _>(Exp1) / f64::from(rate.abs())
    }

    /// The time to the next of events that come fairly regularly. Infinite at a rate of zero.
    pub fn wait_s(&mut self, per_minute: f32) -> f64 {
        f64::from(self.between(0.5, 1.5) * 60.0 / per_minute.abs())
    }

    pub fn seed(&mut self) -> u64 {
        self.0.random()
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count)
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}
