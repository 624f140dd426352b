//! A `val` split for a data set that has none.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::dataset::{Dataset, Likenesses, Partition, Plan};

/// With fewer, a tenth of them would choose an epoch by chance, and training would miss them.
const LEAST_PICTURES: usize = 200;
/// Its seed is not the run's, so that all runs on a set are scored on the same pictures.
const PLAN: Plan = Plan { val_pct: 10, test_pct: 0, seed: 0, cut_videos: true };

/// Moves about a tenth of `train` to `val`, in memory, with near-duplicates and neighbouring frames on one side.
/// Gives their number, or the reason why the set is left as it was.
pub fn hold_out_val(dataset: &mut Dataset) -> Result<usize> {
    let all = dataset.splits.get("train").cloned().unwrap_or_default();
    ensure!(all.len() >= LEAST_PICTURES, "it takes {LEAST_PICTURES} pictures to spare some");
    let sides = Partition::of(dataset, &Likenesses::of(&dataset.samples, || ()).pairs, PLAN).map(|parts| parts.sides);
    let (val, train): (Vec<_>, Vec<_>) =
        all.iter().partition(|&&n| sides.as_ref().is_ok_and(|sides| sides[n] == "val"));
    let classes = |members: &[usize]| -> BTreeSet<_> {
        members.iter().flat_map(|&n| &dataset.samples[n].labels).map(|label| label.class_id).collect()
    };
    ensure!(
        !classes(&val).is_empty() && classes(&val).is_subset(&classes(&train)) && 4 * val.len() <= all.len(),
        "its pictures are too alike to be parted"
    );
    let count = val.len();
    dataset.splits.extend([("train".to_owned(), train), ("val".to_owned(), val)]);
    Ok(count)
}
