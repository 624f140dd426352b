//! Splits, leaks and counts.

use std::collections::BTreeSet;

use super::*;
use crate::dataset::{Census, Partition, Plan, Sample};
use crate::domain::{Label, PixelBox, Size};

const PLAN: Plan = Plan { val_pct: 20, test_pct: 10, seed: 0, cut_videos: false };

/// Each picture has one box, of class 0 (`potato`) or 1 (`stone`).
fn set(pictures: impl IntoIterator<Item = (String, usize)>) -> Dataset {
    let mut dataset = Folder::of(&[("a.xml", "<annotation/>"), ("a.jpg", PICTURE)]).open("");
    let sample = |(name, class_id): (String, usize)| {
        let label = Label { bounds: PixelBox::new(0.0, 0.0, 60.0, 50.0), class_id, difficult: false };
        Sample::new(format!("{name}.jpg").into(), Size::new(640, 480), vec![label])
    };
    dataset.samples = pictures.into_iter().map(sample).collect();
    dataset.classes = vec!["potato".into(), "stone".into()];
    dataset
}

fn counts(sides: impl Iterator<Item = &'static str> + Clone) -> [usize; 3] {
    ["train", "val", "test"].map(|name| sides.clone().filter(|side| *side == name).count())
}

#[test]
fn videos_stay_whole_and_a_rare_class_is_shared_like_the_rest() {
    let dataset = set((0..500).map(|n| (format!("run{}_{:04}", n / 10, n % 10), usize::from(n < 100))));
    let split = |seed| Partition::of(&dataset, &[], Plan { seed, ..PLAN }).unwrap().sides;
    for sides in (0..5).map(split) {
        assert!(sides.chunks(10).all(|video| video.iter().all(|side| *side == video[0])));
        assert_eq!(
            [counts(sides.iter().copied()), counts(sides[..100].iter().copied())],
            [[350, 100, 50], [70, 20, 10]]
        );
    }
    assert!(split(1) == split(1) && split(1) != split(2));
}

#[test]
fn roboflows_copies_and_near_duplicates_stay_together() {
    let dataset = set((0..120).map(|n| (format!("{}x_jpg.rf.{n:x}", n / 3), n % 2)));
    for seed in 0..10 {
        let sides = Partition::of(&dataset, &[(0, 50), (51, 119), (49, 53)], Plan { seed, ..PLAN }).unwrap().sides;
        assert!(sides.chunks(3).all(|copies| copies.iter().all(|side| *side == copies[0])));
        assert_eq!([0, 50, 51, 119].map(|index| sides[index]).into_iter().collect::<BTreeSet<_>>().len(), 1);
    }
}

#[test]
fn one_long_series_is_cut_into_stretches_and_says_so() {
    let partition = Partition::of(&set((0..200).rev().map(|n| (format!("frame_{n}"), n % 2))), &[], PLAN).unwrap();
    assert!(partition.sides.chunks(10).all(|stretch| stretch.iter().all(|side| *side == stretch[0])));
    assert_eq!(counts(partition.sides.into_iter()), [140, 40, 20]);
    assert!(partition.notes[0].contains("200 numbered pictures went in stretches of 10"));
}

#[test]
fn copies_scattered_through_a_series_do_not_tie_it_into_one() {
    let pairs: Vec<_> = (0..19).map(|n| (10 * n, 10 * n + 15)).collect();
    let sides = Partition::of(&set((0..200).map(|n| (format!("{n:06}"), n % 2))), &pairs, PLAN).unwrap().sides;
    assert!(pairs.iter().all(|&(a, b)| sides[a] == sides[b]));
    let [train, val, test] = counts(sides.into_iter());
    assert!(train.abs_diff(140).max(val.abs_diff(40)).max(test.abs_diff(20)) <= 10, "{train} {val} {test}");
}

#[test]
fn too_few_videos_are_cut_only_on_request() {
    let dataset = set((0..200).map(|n| (format!("{}_{n}", ["potatoes", "stones"][n / 100]), n / 100)));
    let refusal = |plan| Partition::of(&dataset, &[], plan).err().unwrap().to_string();
    assert!(refusal(PLAN).contains("only 2 videos"));
    assert!(refusal(Plan { test_pct: 0, ..PLAN }).contains("would leave train with no"));
    assert!(refusal(Plan { val_pct: 90, ..PLAN }).contains("nothing to train on"));
    let sides = Partition::of(&dataset, &[], Plan { cut_videos: true, ..PLAN }).unwrap().sides;
    assert_eq!(counts(sides[..100].iter().copied()), [70, 20, 10]);
}

#[test]
fn leaks_between_splits_are_named() {
    let names = ["run_1", "a_jpg.rf.1f", "b", "c", "001", "run_2", "a_jpg.rf.2f", "b_copy", "c_resized", "002"];
    let mut dataset = set(names.map(|name| (name.to_owned(), 0)));
    dataset.splits = [("train".into(), (0..5).collect()), ("val".into(), (5..10).collect())].into();
    [2, 7].into_iter().for_each(|index| dataset.samples[index].fingerprint = Some(1));
    dataset.problems = dataset.leaks(&[(3, 8), (2, 3)]);
    let expected = [
        "run_2.jpg: by their names, `run` is a video with frames in several splits: 1 in train, 1 in val",
        "a_jpg.rf.2f.jpg: it is in val, and made from the same picture as a_jpg.rf.1f.jpg in train",
        "b_copy.jpg: it is in val, and a copy of b.jpg",
        "c_resized.jpg: it is in val, and nearly the same as c.jpg",
    ];
    assert_problems(&dataset, &expected.map(|words| (Kind::Leak, words)));
}

#[test]
fn a_box_on_the_edge_of_a_size_bin_counts_in_the_larger_one() {
    let dataset = set([("a".into(), 1)]);
    let census = serde_json::to_value(Census::of(&dataset, &dataset.samples)).unwrap();
    assert_eq!(census["classes"], serde_json::json!({"potato": 0, "stone": 1}));
    assert_eq!(census["class_sizes"]["stone"], serde_json::json!([0, 1, 0, 0, 0]));
}
