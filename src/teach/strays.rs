//! Finds the objects that were put in the wrong batch.

use anyhow::Result;
use rayon::prelude::*;

use super::batch::{Batch, Doubt};
use super::cut_out::CutOut;
use super::dice;
use super::find::{Channels, cells_within, quantile};
use super::perceptron::{Examples, Perceptron};
use crate::domain::Role;

/// Each object is judged by a classifier that has not seen it.
const FOLDS: usize = 5;
const STEPS: usize = 150;
/// An object is suspect if its own role is less likely than this.
const SUSPECT: f32 = 0.25;
/// The muddiest potatoes are the ones that a model most needs to see, so one must be far from its class to be left
/// out. An impurity that might be a potato is better left out than taught.
const SUSPECT_KEPT: f32 = 0.01;
/// With more, the classes overlap, and a model must learn to keep what they share.
const KEPT_STRAYS_ONE_IN: usize = 12;

struct Object {
    class: usize,
    /// Its place in its batch.
    number: usize,
    /// One row for each view.
    looks: Vec<Vec<f32>>,
}

/// How likely an object's own role is, and the likeliest class of the other.
type Verdict = (f32, Option<usize>);

/// Marks them as doubtful.
pub fn mark_strays(batches: &mut [Batch], seed: u64) -> Result<()> {
    let mut objects = Vec::new();
    for (class, batch) in batches.iter().enumerate() {
        let sound = batch.specimens.iter().enumerate().filter(|(_, specimen)| specimen.doubt.is_none());
        objects.extend(sound.map(|(number, one)| Object {
            class,
            number,
            looks: one.views.iter().map(describe).collect(),
        }));
    }
    let roles: Vec<_> = batches.iter().map(|batch| batch.class.role).collect();
    // Strays teach the first classifiers to excuse their like, so the suspects are left out of the second's learning.
    let first = judge(&objects, &roles, |_| true, seed)?;
    let second = judge(&objects, &roles, |index| first[index].0 >= SUSPECT, seed)?;
    let mut verdicts: Vec<_> = objects.iter().zip(second).collect();
    verdicts.sort_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
    let mut allowed: Vec<_> = batches.iter().map(|batch| batch.specimens.len() / KEPT_STRAYS_ONE_IN).collect();
    for (object, (share, likest)) in verdicts {
        let is_kept = roles[object.class] == Role::Keep;
        let is_stray = if is_kept { share < SUSPECT_KEPT && allowed[object.class] > 0 } else { share < SUSPECT };
        if is_stray {
            allowed[object.class] -= usize::from(is_kept);
            batches[object.class].specimens[object.number].doubt = likest.map(|like| Doubt::Stray { like });
        }
    }
    Ok(())
}

fn judge(
    objects: &[Object],
    roles: &[Role],
    teaches: impl Fn(usize) -> bool + Sync,
    seed: u64,
) -> Result<Vec<Verdict>> {
    let learn = |fold: usize| {
        let mut examples = Examples::new(roles.len());
        for (_, object) in objects.iter().enumerate().filter(|(index, _)| index % FOLDS != fold && teaches(*index)) {
            object.looks.iter().for_each(|look| examples.add(object.class, look.iter().copied()));
        }
        let mix: Vec<_> = (0..roles.len()).filter(|&class| examples.has(class)).collect();
        Perceptron::learn(&examples, &mix, STEPS, &mut dice(seed, "strays", fold as u64))
    };
    let classifiers = (0..FOLDS).into_par_iter().map(learn).collect::<Result<Vec<_>>>()?;
    let verdict = |(index, Object { class, looks, .. }): (usize, &Object)| {
        let shares = classifiers[index % FOLDS].probabilities(looks.len(), |row, column| looks[row][column])?;
        let share = |class: &usize| shares[*class..].iter().step_by(roles.len()).sum::<f32>() / looks.len() as f32;
        // Only a mistake of role does harm: a clod among the stones is ejected all the same.
        let (allies, rivals): (Vec<_>, Vec<_>) = (0..roles.len()).partition(|&other| roles[other] == roles[*class]);
        Ok((allies.iter().map(share).sum(), rivals.into_iter().max_by(|a, b| share(a).total_cmp(&share(b)))))
    };
    objects.iter().enumerate().map(verdict).collect()
}

/// Its shape, and the spread of its colour and grain.
fn describe(cut_out: &CutOut) -> Vec<f32> {
    let (channels, [narrowest, widest]) = (Channels::of(&cut_out.photo()), cut_out.outline.widths());
    let cells: Vec<_> = cells_within(&cut_out.outline, -0.1 * narrowest - 1.0, channels.size()).collect();
    let mut looks = vec![narrowest / widest, cut_out.outline.diameter().ln()];
    let mottle = channels.0[0].minus(&channels.0[0].blurred(1));
    for channel in channels.0.iter().chain([&mottle]) {
        let mut values: Vec<_> = cells.iter().map(|&cell| channel.values[cell]).collect();
        looks.extend([0.04, 0.25, 0.5, 0.75, 0.96].map(|share| quantile(&mut values, share)));
    }
    looks
}
