//! Holds the names given to a network's outputs against labelled pictures. A wrong order ejects potatoes.

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::Rate;
use super::breakdown::pairs;
use super::findings::run_model;
use super::limits::best_by;
use crate::dataset::{Dataset, class_key};
use crate::domain::{Class, Role};
use crate::net::Hardware;
use crate::vision::{DetectorOptions, Model, Thresholds};

/// Spread evenly through the set. More would only take longer.
const MOST_PICTURES: usize = 500;
const THRESHOLDS: Thresholds = Thresholds { potato_conf: 0.2, impurity_conf: 0.2, nms_iou: 0.45 };
/// Fewer objects than this say nothing for a name, or against it.
const TELLING_OBJECTS: u64 = 3;
/// A network that finds a smaller share of the labelled objects is not being run as it was trained.
const LEAST_FOUND_PCT: f64 = 10.0;

#[derive(Debug, Serialize)]
pub struct OrderCheck {
    /// Of the labelled objects.
    pub found: Rate,
    /// Classes whose objects mostly came from their own output.
    pub confirmed: Vec<String>,
    pub unconfirmed: Vec<String>,
}

/// For each class of the model, how many objects with its name each output found.
struct Sightings(Vec<Vec<u64>>);

impl OrderCheck {
    /// Fails, with the likely order, unless the pictures bear out the model's classes.
    pub fn of(hardware: Hardware, model: &Model, options: &DetectorOptions, dataset: &Dataset) -> Result<Self> {
        let samples: Vec<_> =
            dataset.samples.iter().step_by(dataset.samples.len().div_ceil(MOST_PICTURES).max(1)).collect();
        let classes = &model.classes;
        let named: Vec<_> = dataset
            .classes
            .iter()
            .map(|name| classes.iter().position(|class| class_key(&class.name) == *name))
            .collect();
        ensure!(
            named.iter().any(Option::is_some),
            "its classes are {}, and the model has none of them",
            dataset.classes.join(", ")
        );
        let (mut sightings, mut found) = (Sightings(vec![vec![0; classes.len()]; classes.len()]), Rate::default());
        let as_labelled: Vec<_> = (0..named.len()).collect();
        for scored in run_model(hardware, model, options, &samples, &as_labelled)? {
            for (detection, object) in pairs(&scored, THRESHOLDS, classes) {
                let Some(class) = object.and_then(|index| named[scored.objects[index].class_id]) else { continue };
                found.note(detection.is_some());
                detection.into_iter().for_each(|detection| sightings.0[class][detection.class_id] += 1);
            }
        }
        ensure!(
            found.pct().is_some_and(|pct| pct >= LEAST_FOUND_PCT),
            "the model finds only {} of {} labelled objects. Check --size, and that these are pictures of the kind it \
             was trained on. Weights from before YOLOX 0.1.1 expect normalised RGB, and cannot be used",
            found.count,
            found.of
        );
        sightings.judge(classes, found)
    }
}

impl Sightings {
    fn judge(&self, classes: &[Class], found: Rate) -> Result<OrderCheck> {
        let names = |ids: &mut dyn Iterator<Item = usize>| ids.map(|id| classes[id].name.clone()).collect::<Vec<_>>();
        let order = self.likely_order();
        let moved =
            order.iter().enumerate().filter(|&(output, &class)| output != class && self.bears_out(class, output));
        let evidence = |(output, &class): (usize, &usize)| {
            let (row, name, given) = (&self.0[class], &classes[class].name, &classes[output].name);
            format!("\n  {} of {} objects labelled `{name}` were taken for `{given}`", row[output], self.total(class))
        };
        if !order.is_sorted() {
            let guessed = names(
                &mut (0..order.len())
                    .filter(|&output| !self.bears_out(order[output], output))
                    .map(|output| order[output]),
            );
            bail!(
                "the classes are in the wrong order:{}\nThe likely order is: --classes \"{}\"{}",
                moved.map(evidence).collect::<String>(),
                names(&mut order.iter().copied()).join(","),
                match guessed.len() {
                    0 => String::new(),
                    count => format!(
                        "\nThe pictures do not show the places of {count} of these; take them from the training's own class list"
                    ),
                }
            );
        }
        let has = |role| move |&id: &usize| classes[id].role == role;
        for class in (0..classes.len()).filter(has(Role::Keep)) {
            let (ejected, total): (u64, _) = (
                (0..classes.len()).filter(has(Role::Eject)).map(|output| self.0[class][output]).sum(),
                self.total(class),
            );
            let name = &classes[class].name;
            ensure!(
                ejected < TELLING_OBJECTS || 2 * ejected < total,
                "{ejected} of {total} objects labelled `{name}` would be ejected"
            );
        }
        let (confirmed, unconfirmed): (Vec<_>, Vec<_>) = (0..classes.len()).partition(|&id| self.bears_out(id, id));
        let [kept, ejected] = [Role::Keep, Role::Eject].map(|role| unconfirmed.iter().copied().find(has(role)));
        if let Some((kept, ejected)) = kept.zip(ejected) {
            bail!(
                "the pictures do not show that `{}`, which is kept, and `{}`, which is ejected, are not swapped; \
                 label at least {TELLING_OBJECTS} objects of each class",
                classes[kept].name,
                classes[ejected].name
            );
        }
        ensure!(!confirmed.is_empty(), "no class has {TELLING_OBJECTS} labelled objects that the model names rightly");
        Ok(OrderCheck {
            found,
            confirmed: names(&mut confirmed.into_iter()),
            unconfirmed: names(&mut unconfirmed.into_iter()),
        })
    }

    fn total(&self, class: usize) -> u64 {
        self.0[class].iter().sum()
    }

    fn bears_out(&self, class: usize, output: usize) -> bool {
        self.0[class][output] >= TELLING_OBJECTS && 2 * self.0[class][output] > self.total(class)
    }

    /// The class of each output. Two names change places while that names over twice as many of their objects rightly.
    fn likely_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.0.len()).collect();
        loop {
            let gain = |(a, b): (usize, usize)| {
                let (first, second) = (&self.0[order[a]], &self.0[order[b]]);
                let (now, swapped) = (first[a] + second[b], first[b] + second[a]);
                (swapped >= TELLING_OBJECTS && swapped > 2 * now).then(|| (swapped - now, a, b))
            };
            let swaps = (0..order.len()).flat_map(|a| (0..a).map(move |b| (a, b))).filter_map(gain);
            let Some((_, a, b)) = best_by(swaps, |swap| swap.0) else { return order };
            order.swap(a, b);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(sightings: [[u64; 3]; 3]) -> Result<Vec<String>, String> {
        let check = Sightings(sightings.map(Vec::from).into()).judge(&Class::harvest(), Rate::default());
        check.map(|check| check.confirmed).map_err(|error| error.to_string())
    }

    #[test]
    fn a_right_order_passes_though_clods_pass_for_stones() {
        assert_eq!(judged([[90, 4, 0], [3, 8, 12], [0, 5, 30]]).unwrap(), ["potato", "stone"]);
    }

    #[test]
    fn a_wrong_order_is_refused_with_the_right_one() {
        for (sightings, order) in [
            ([[4, 90, 0], [20, 3, 5], [5, 0, 30]], "clod,potato,stone"),
            ([[0, 0, 90], [20, 3, 5], [5, 30, 0]], "clod,stone,potato"),
            ([[0, 0, 9], [0; 3], [0; 3]], "stone,clod,potato"),
        ] {
            assert!(judged(sightings).unwrap_err().contains(order), "{order}");
        }
    }

    #[test]
    fn an_order_that_may_eject_the_crop_is_refused() {
        assert!(judged([[0; 3], [0; 3], [0, 0, 30]]).unwrap_err().contains("not swapped"));
        assert!(judged([[40, 30, 30], [0, 50, 0], [0, 0, 50]]).unwrap_err().contains("60 of 100"));
    }
}
