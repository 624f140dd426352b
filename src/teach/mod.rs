//! A model from batches of one class each, with no box drawn; and the pictures most worth correcting afterwards.

mod batch;
mod census;
mod course;
mod cut_out;
mod exam;
mod find;
mod follow;
mod footage;
mod lesson;
mod mine;
mod outline;
mod perceptron;
mod report;
mod scenes;
mod strays;
#[cfg(test)]
mod tests;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub use census::Census;
pub use course::{Course, Taught, USUAL_STEPS, Workshop};
pub use footage::Footage;
pub use lesson::{Lesson, Sources};
pub use mine::{LEAST_MINED_SCORE, Pick, Reason, mine};
pub use report::write_report;

/// Chance that depends on the seed, its purpose and its number alone, and so not on the order of work.
fn dice(seed: u64, purpose: &str, number: u64) -> ChaCha8Rng {
    let purpose = crc32fast::hash(purpose.as_bytes()).into();
    ChaCha8Rng::from_seed(bytemuck::cast([seed, purpose, number, 0].map(u64::to_le)))
}

/// At most so many, evenly spread.
fn spread<T: Clone>(all: &[T], most: usize) -> Vec<T> {
    let count = all.len().min(most);
    (0..count).map(|index| all[index * all.len() / count].clone()).collect()
}
