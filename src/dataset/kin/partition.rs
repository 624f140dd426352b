//! Shares a set's pictures among train, val and test, so that kin stay together and each class is shared alike.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use anyhow::{Result, bail, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::names::Origin;
use crate::dataset::Dataset;
use crate::dataset::layout::{TEST, TRAIN, VAL};

const SIDES: [&str; 3] = [TRAIN, VAL, TEST];
/// A series that has to be cut gives about this many stretches for the whole set: enough to balance, with few cuts.
const STRETCHES: usize = 20;

#[derive(Clone, Copy)]
pub struct Plan {
    pub val_pct: u8,
    pub test_pct: u8,
    pub seed: u64,
    /// Long videos are cut into stretches of neighbouring frames, where they would stay whole.
    pub cut_videos: bool,
}

pub struct Partition {
    /// Each sample's split.
    pub sides: Vec<&'static str>,
    /// How many lots of pictures had to stay together.
    pub groups: usize,
    pub notes: Vec<String>,
}

impl Partition {
    pub fn of(dataset: &Dataset, near_duplicates: &[(usize, usize)], plan: Plan) -> Result<Self> {
        let held_out_pct = u32::from(plan.val_pct) + u32::from(plan.test_pct);
        ensure!(held_out_pct < 100, "--val and --test come to {held_out_pct}%, which leaves nothing to train on");
        let shares =
            [100 - plan.val_pct - plan.test_pct, plan.val_pct, plan.test_pct].map(|pct| f64::from(pct) / 100.0);
        let wanted: Vec<_> = (0..SIDES.len()).filter(|&side| shares[side] > 0.0).collect();
        let (groups, mut notes) = group(dataset, near_duplicates, plan.cut_videos);
        let cure = if plan.cut_videos { "add other footage" } else { "add other footage, or use --cut-videos" };
        let (name, count) = (dataset.root.display(), groups.len());
        if count < wanted.len() {
            bail!(
                "{name} has only {count} videos or unlike pictures, for {} splits; use --test 0, {cure}",
                wanted.len()
            );
        }
        let mut scales = Scales::new(dataset, &groups, shares);
        let chosen = scales.balance(&wanted, &mut ChaCha8Rng::seed_from_u64(plan.seed));
        for (class, class_name) in dataset.classes.iter().enumerate().filter(|(class, _)| scales.totals[class + 1] > 0)
        {
            let mut lacking = wanted.iter().filter(|&&side| scales.held[side][class + 1] == 0).peekable();
            ensure!(
                lacking.peek() != Some(&&0),
                "whole videos of {name} would leave train with no `{class_name}`; {cure}"
            );
            notes.extend(
                lacking.map(|&side| format!("{} has no `{class_name}`, so it cannot score that class", SIDES[side])),
            );
        }
        let share = |side: usize| scales.held[side][0] as f64 / scales.totals[0] as f64;
        if wanted.iter().any(|&side| (share(side) - shares[side]).abs() > shares[side] / 2.0) {
            notes.push(format!("the shares are far from those asked for, as few groups must stay whole; {cure}"));
        }
        let mut sides = vec![TRAIN; dataset.samples.len()];
        groups.iter().zip(chosen).for_each(|(group, side)| group.iter().for_each(|&index| sides[index] = SIDES[side]));
        Ok(Self { sides, groups: count, notes })
    }
}

/// The lots that stay together, in order of their names, so that a set's format does not change the result.
fn group(dataset: &Dataset, near_duplicates: &[(usize, usize)], cut_videos: bool) -> (Vec<Vec<usize>>, Vec<String>) {
    let samples = &dataset.samples;
    let origins: Vec<_> = samples.iter().map(|sample| Origin::of(&sample.name)).collect();
    let mut ties = Ties((0..samples.len()).collect());
    near_duplicates.iter().for_each(|&(a, b)| ties.join(a, b));
    ties.join_equal(samples.iter().map(|sample| sample.fingerprint));
    ties.join_equal(origins.iter().map(|origin| origin.original.as_ref()));
    let mut series = BTreeMap::<_, Vec<_>>::new();
    for (index, (prefix, number)) in
        origins.iter().enumerate().filter_map(|(n, origin)| Some((n, origin.series.as_ref()?)))
    {
        series.entry(prefix).or_default().push((*number, index));
    }
    let (stretch, mut cut_pictures) = (samples.len().div_ceil(STRETCHES), 0);
    let clusters: Vec<_> = (0..samples.len()).map(|index| ties.head(index)).collect();
    let mut has_stretch = vec![false; samples.len()];
    for frames in series.values_mut() {
        // A name that every picture bears tells no videos apart.
        if !cut_videos && origins[frames[0].1].video().is_some() && frames.len() < samples.len() {
            frames.iter().for_each(|frame| ties.join(frames[0].1, frame.1));
            continue;
        }
        frames.sort_by(|a, b| a.0.total_cmp(&b.0));
        cut_pictures += if stretch < frames.len() { frames.len() } else { 0 };
        // A copy leaves its stretch for its twin's. Otherwise a few copies would chain all the stretches together.
        frames.retain(|&(_, index)| !std::mem::replace(&mut has_stretch[clusters[index]], true));
        frames.chunks(stretch).flat_map(|stretch| stretch.windows(2)).for_each(|pair| ties.join(pair[0].1, pair[1].1));
    }
    let mut by_name: Vec<_> = (0..samples.len()).collect();
    by_name.sort_by_key(|&index| &samples[index].name);
    let (mut groups, mut numbers) = (Vec::<Vec<_>>::new(), HashMap::new());
    for index in by_name {
        let number = *numbers.entry(ties.head(index)).or_insert(groups.len());
        groups.resize_with(groups.len().max(number + 1), Vec::new);
        groups[number].push(index);
    }
    let note = format!(
        "{cut_pictures} numbered pictures went in stretches of {stretch}; if they are a video's frames, an object may be seen on both sides of a cut"
    );
    (groups, Vec::from_iter((cut_pictures > 0).then_some(note)))
}

/// Disjoint sets: each picture points towards the head of its set.
struct Ties(Vec<usize>);

impl Ties {
    fn head(&mut self, mut index: usize) -> usize {
        while self.0[index] != index {
            self.0[index] = self.0[self.0[index]];
            index = self.0[index];
        }
        index
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.head(a), self.head(b));
        self.0[a.max(b)] = a.min(b);
    }

    fn join_equal<Key: Hash + Eq>(&mut self, keys: impl Iterator<Item = Option<Key>>) {
        let mut first = HashMap::new();
        for (index, key) in keys.enumerate().filter_map(|(index, key)| Some((index, key?))) {
            self.join(*first.entry(key).or_insert(index), index);
        }
    }
}

/// Weighs the sides by several measures: pictures first, then each class's boxes.
struct Scales {
    /// For each group, the measures that it adds to, and by how much.
    loads: Vec<BTreeMap<usize, i64>>,
    totals: Vec<i64>,
    held: [Vec<i64>; 3],
    shares: [f64; 3],
}

impl Scales {
    fn new(dataset: &Dataset, groups: &[Vec<usize>], shares: [f64; 3]) -> Self {
        let mut totals = vec![0; 1 + dataset.classes.len()];
        let held = [(); 3].map(|()| totals.clone());
        let load = |group: &Vec<usize>| {
            let mut load = BTreeMap::from([(0, group.len() as i64)]);
            let labels = group.iter().flat_map(|&index| &dataset.samples[index].labels);
            labels.for_each(|label| *load.entry(1 + label.class_id).or_default() += 1);
            load.iter().for_each(|(&measure, amount)| totals[measure] += amount);
            load
        };
        Self { loads: groups.iter().map(load).collect(), totals, held, shares }
    }

    /// Places the groups from heavy to light, then keeps any random move or swap that helps.
    fn balance(&mut self, sides: &[usize], dice: &mut ChaCha8Rng) -> Vec<usize> {
        let weight = |load: &BTreeMap<usize, i64>| {
            load.iter().map(|(&n, &amount)| amount as f64 / self.totals[n] as f64).sum::<f64>()
        };
        let mut order: Vec<_> =
            self.loads.iter().map(|load| weight(load) * dice.random_range(0.5..1.5)).zip(0..).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut chosen = vec![0; order.len()];
        for (_, group) in order {
            let costs = sides.iter().map(|&side| (self.add(group, side, 1), self.add(group, side, -1), side));
            chosen[group] = costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, _, side)| side);
            self.add(group, chosen[group], 1);
        }
        for _ in 0..20_000 {
            let [group, other] = [(); 2].map(|()| dice.random_range(0..chosen.len()));
            let (from, to) = (chosen[group], chosen[other]);
            let moves = &[(group, from, to), (other, to, from)][..dice.random_range(1..=2)];
            let change: f64 =
                moves.iter().map(|&(group, from, to)| self.add(group, from, -1) + self.add(group, to, 1)).sum();
            for &(group, from, to) in moves {
                if change < -1e-12 {
                    chosen[group] = to;
                } else {
                    self.add(group, to, -1);
                    self.add(group, from, 1);
                }
            }
        }
        chosen
    }

    /// Puts a group on a side or takes it off, and gives the change in the imbalance.
    fn add(&mut self, group: usize, side: usize, sign: i64) -> f64 {
        let (share, classes) = (self.shares[side], (self.totals.len() - 1).max(1) as f64);
        let change = |(&measure, amount): (&usize, &i64)| {
            // Pictures weigh as much as all classes. Worst is an empty side, then a class that is not trained on.
            let (weight, if_none) = match (measure, side) {
                (0, _) => (1.0, 1e6),
                (_, 0) => (1.0 / classes, 100.0),
                _ => (1.0 / classes, 0.1 / classes),
            };
            let cost = |held: i64| {
                let error = held as f64 / self.totals[measure] as f64 - share;
                weight * error * error / share + if held == 0 { if_none } else { 0.0 }
            };
            let before = self.held[side][measure];
            self.held[side][measure] += sign * amount;
            cost(before + sign * amount) - cost(before)
        };
        self.loads[group].iter().map(change).sum()
    }
}
