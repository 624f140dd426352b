use std::path::PathBuf;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::limits::Bar;
use super::sweep::thresholds_at;
use super::*;
use crate::control::{Decision, Outcome as Fate, Settings};
use crate::domain::{Class, Detection, PixelBox, Presets};
use crate::vision::Thresholds;

const POTATO: usize = 0;
const CLOD: usize = 1;
const STONE: usize = 2;

fn square(x: f32) -> PixelBox {
    PixelBox::new(x, 0.0, x + 50.0, 50.0)
}

pub fn object(x: f32, class_id: usize) -> Object {
    Object { bounds: square(x), class_id, difficult: false, crowd: false, area_px: 2500.0 }
}

pub fn found(x: f32, class_id: usize, score: f32) -> Detection {
    Detection { bounds: square(x), class_id, score, class_scores: Default::default() }
}

pub fn scored(objects: Vec<Object>, found: Vec<Detection>) -> Scored {
    Scored { picture: PathBuf::from("<b>.jpg"), size: None, objects, ranked: found.clone(), candidates: found }
}

/// For each row, that many pictures of one object with one box.
fn split(name: &str, rows: &[(usize, usize, usize, f32)]) -> Split {
    let pictures = rows.iter().flat_map(|&(count, label, named, score)| {
        (0..count).map(move |_| scored(vec![object(0.0, label)], vec![found(0.0, named, score)]))
    });
    Split { name: name.into(), findings: Findings { classes: Class::harvest(), pictures: pictures.collect() } }
}

fn tuned(rows: &[(usize, usize, usize, f32)]) -> Outcome {
    Outcome::of(&split("val", rows), None, &TuneOptions::default()).unwrap()
}

/// A picture's objects and boxes.
type Drawn = (Vec<(i32, usize)>, Vec<(i32, usize, u8)>);

/// Shares no code with the product: boxes lie on a line, at whole pixels, with scores in hundredths.
fn by_brute_force(objects: &[(i32, usize)], boxes: &[(i32, usize, u8)], [potato, impurity, nms]: [u8; 3]) -> [u64; 3] {
    let shared = |a: i32, b: i32| (50 - (a - b).abs()).max(0);
    let mut waiting: Vec<_> =
        boxes.iter().filter(|at| at.2 >= if at.1 == POTATO { potato } else { impurity }).collect();
    let (mut free, mut counts) = (objects.to_vec(), [0; 3]);
    while let Some(top) = waiting.iter().map(|at| at.2).max() {
        let &(x, class, _) = waiting.remove(waiting.iter().position(|at| at.2 == top).unwrap());
        waiting.retain(|at| 100 * shared(x, at.0) <= i32::from(nms) * (100 - shared(x, at.0)));
        let most = free.iter().map(|object| shared(x, object.0)).max().filter(|most| 2 * most >= 100 - most);
        if class != POTATO {
            counts[2] += 1;
            if let Some(place) = free.iter().position(|object| Some(shared(x, object.0)) == most) {
                counts[usize::from(free.remove(place).1 != POTATO)] += 1;
            }
        }
    }
    counts
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_sweep_equals_brute_force_and_the_live_code(
        pictures in prop::collection::vec(
            (prop::collection::vec((0..250, 0..3usize), 0..8), prop::collection::vec((0..250, 0..3usize, 15..90u8), 0..25)),
            1..5,
        ),
        offset in 0..53usize,
    ) {
        let picture = |(objects, boxes): &Drawn| scored(
            objects.iter().map(|&(x, class)| object(x as f32, class)).collect(),
            boxes.iter().map(|&(x, class, score)| found(x as f32, class, f32::from(score) / 100.0)).collect(),
        );
        let findings = Findings { classes: Class::harvest(), pictures: pictures.iter().map(picture).collect() };
        let sweep = Sweep::of(&findings, &Grid::default()).unwrap();
        for (sample, setting) in sweep.grid.settings().skip(offset).step_by(53).chain([[85, 65, 55]]).enumerate() {
            let each = pictures.iter().map(|(objects, boxes)| by_brute_force(objects, boxes, setting));
            let wanted = each.fold([0; 3], |sum, counts| std::array::from_fn(|n| sum[n] + counts[n]));
            let tally = sweep.at(setting);
            prop_assert_eq!([tally.lost, tally.removed, tally.boxes], wanted, "at {:?}", setting);
            if sample.is_multiple_of(100) {
                prop_assert_eq!(tally, Tally::of(&findings, thresholds_at(setting)));
            }
        }
    }
}

#[test]
fn the_limit_holds_at_the_upper_bound_and_not_at_the_measured_rate() {
    // Taking the weak boxes too has the better F1, and loses 0.6%, which may be 1.3%.
    let rows = [(994, POTATO, POTATO, 0.9), (6, POTATO, CLOD, 0.4), (70, STONE, STONE, 0.9), (30, CLOD, CLOD, 0.4)];
    let outcome = tuned(&rows);
    assert_eq!((outcome.settings, outcome.shortfall), (39_606, None));
    assert_eq!((outcome.reported.lost, outcome.reported.removed), (0, 70));
    let tenfold = tuned(&rows.map(|(count, label, named, score)| (10 * count, label, named, score)));
    assert_eq!((tenfold.reported.lost, tenfold.thresholds.impurity_conf), (60, 0.4));
}

#[test]
fn a_shortfall_shows_the_nearest_setting_and_leaves_the_model_alone() {
    let few = tuned(&[(367, POTATO, POTATO, 0.9), (50, STONE, STONE, 0.9)]);
    assert!(matches!(few.shortfall, Some(Shortfall::TooFewPotatoes { potatoes: 367, needed: 368, .. })));
    let weak =
        tuned(&[(900, POTATO, POTATO, 0.9), (99, POTATO, CLOD, 0.5), (60, STONE, STONE, 0.6), (40, CLOD, CLOD, 0.4)]);
    assert!(matches!(weak.shortfall, Some(Shortfall::NothingQualifies(_))));
    assert_eq!((weak.reported.lost, weak.reported.removed), (0, 60));
    let mut model = Model::starter().unwrap();
    [few, weak].iter().for_each(|outcome| outcome.apply(&mut model, "belt"));
    assert_eq!((model.thresholds, model.tuning()), Default::default());
    tuned(&[(368, POTATO, POTATO, 0.9), (50, STONE, STONE, 0.55)]).apply(&mut model, "belt");
    assert_eq!(model.tuning().impurity_conf, Some(0.55));
}

#[test]
fn a_wider_range_is_offered_only_where_it_would_qualify() {
    let offered =
        |score| tuned(&[(900, POTATO, POTATO, 0.9), (99, POTATO, CLOD, score), (60, STONE, STONE, 0.9)]).wider;
    assert_eq!((offered(0.7).map(|wider| wider.tally.lost), offered(0.9).is_none()), (Some(0), true));
}

#[test]
fn boxes_everywhere_are_refused() {
    let chain = (0..1000u16).map(|place| found(10.0 * f32::from(place), STONE, 0.9)).collect();
    let findings = Findings { classes: Class::harvest(), pictures: vec![scored(vec![], chain)] };
    assert!(Sweep::of(&findings, &Grid::default()).is_err_and(|error| error.to_string().contains("one chain")));
}

#[test]
fn test_is_reported_and_has_no_say() {
    let val = split("val", &[(500, POTATO, POTATO, 0.9), (50, STONE, STONE, 0.5)]);
    let test = split("test", &[(90, POTATO, POTATO, 0.9), (10, POTATO, CLOD, 0.6), (20, STONE, STONE, 0.9)]);
    let outcome = Outcome::of(&val, Some(&test), &TuneOptions::default()).unwrap();
    assert_eq!((outcome.thresholds.impurity_conf, outcome.reported.pmr().pct()), (0.5, Some(10.0)));
    assert!(outcome.caveats()[0].contains("misses the limits"));
}

#[test]
fn the_staged_search_refines_between_coarse_steps_with_far_fewer_settings() {
    let val = split(
        "val",
        &[(500, POTATO, POTATO, 0.9), (20, POTATO, CLOD, 0.41), (50, STONE, STONE, 0.9), (9, CLOD, CLOD, 0.43)],
    );
    let outcome = Outcome::of(&val, None, &TuneOptions { search: Search::Staged, ..Default::default() }).unwrap();
    assert_eq!(outcome.thresholds, Thresholds { potato_conf: 0.45, impurity_conf: 0.43, nms_iou: 0.45 });
    assert!(outcome.settings < 2000 && outcome.other_search.settings == 39_606);
}

#[test]
fn thorough_stops_before_it_would_overrule_the_boxes_that_the_thresholds_spare() {
    let outcome = tuned(&[(900, POTATO, POTATO, 0.9), (99, POTATO, CLOD, 0.6), (60, STONE, STONE, 0.9)]);
    assert_eq!((outcome.dial.at(50.0), outcome.dial.at(65.0).lost), (outcome.reported, 99));
    assert_eq!(outcome.dial.presets.thorough, 60.0);
}

#[test]
fn presets_span_what_the_limits_allow() {
    let level = |sensitivity: u8| {
        let (lost, removed) = (
            u64::from(sensitivity.saturating_sub(30)).pow(2) / 25,
            400 + 10 * u64::from(sensitivity.min(55)) + u64::from(sensitivity / 5),
        );
        Level { sensitivity, tally: Tally { potatoes: 10_000, impurities: 1000, lost, removed, boxes: lost + removed } }
    };
    let levels: Vec<_> = Dial::sensitivities().into_iter().map(level).collect();
    let (dial, shortfall) = Dial::of_objects(levels.clone(), Limits::default());
    assert_eq!((dial.presets, shortfall), (Presets { gentle: 30.0, balanced: 55.0, thorough: 70.0 }, None));
    assert!(!Bar::new(Limits::default(), 10_000).is_met(dial.at(75.0)));
    assert!(Dial::of_objects(levels, Limits { min_idr_pct: 99.0, ..Limits::default() }).1.is_some());
}

#[test]
fn each_kind_of_mistake_is_counted_in_its_own_place_and_lost_potatoes_are_shown_first() {
    let labels = [POTATO, POTATO, POTATO, CLOD, STONE, STONE];
    let mut objects: Vec<_> =
        (0..).zip(labels).map(|(place, class)| object(100.0 * f32::from(place as u8), class)).collect();
    objects[0].bounds.y1 = 60.0;
    let boxes = [(0.0, POTATO), (100.0, CLOD), (300.0, STONE), (400.0, POTATO), (500.0, STONE), (700.0, CLOD)];
    let mut classes = Class::harvest();
    classes[CLOD].name = "<script>".into();
    let findings =
        Findings { classes, pictures: vec![scored(objects, boxes.map(|(x, class)| found(x, class, 0.9)).into())] };
    let figures = Figures::of(&findings, Thresholds::default());
    assert_eq!(figures.sorting, Some(Tally { potatoes: 3, impurities: 3, lost: 1, removed: 2, boxes: 4 }));
    assert_eq!(figures.authors_pmr, Some(Rate { count: 1, of: 2 }));
    assert_eq!(figures.confusion, [[1, 1, 0, 1], [0, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 0]]);
    let recalls = figures.classes[POTATO].sizes.map(|size| (size.accuracy.recall.count, size.accuracy.recall.of));
    assert_eq!(recalls, [(0, 2), (1, 1), (0, 0), (0, 0), (0, 0)]);

    let file = tempfile::NamedTempFile::new().unwrap();
    report::write_evaluation(file.path(), "<b>", &figures, &findings).unwrap();
    let page = std::fs::read_to_string(file.path()).unwrap();
    let places =
        ["Potatoes lost: 1", "Impurities let through: 1", "boxes on no object: 1", "no cost: 1", "not found: 1"];
    assert!(places.map(|title| page.find(title).expect(title)).is_sorted());
    assert!(!page.contains("<script") && !page.contains("<b>.jpg") && !page.contains("NaN"));
}

#[test]
fn a_rolling_object_in_many_labelled_frames_counts_once_and_an_untracked_one_is_kept() {
    let settings = Settings::default();
    // The row of each object's centre at no travel, how much of the belt's speed it has, and its column.
    let things = [(-100.0, 1.0, 100.0, POTATO), (-100.0, 0.93, 200.0, STONE), (-400.0, 1.0, 200.0, STONE)];
    let frame = |step: u8| {
        let travel_mm = 80.0 * f32::from(step);
        let at = |&(row, pace, column, class)| {
            let bounds =
                PixelBox::around(column, row + pace * travel_mm / 1.4, 40.0, 40.0).clipped(settings.camera.size);
            (bounds.area() > 0.0).then_some(Object { bounds, ..object(0.0, class) })
        };
        (f64::from(travel_mm), things.iter().filter_map(at).collect())
    };
    let frames: Vec<_> = (0..20).map(frame).collect();
    let objects = LabelledObjects::new(&frames, [0.0, 3000.0], &settings, &Class::harvest());
    let decision = |across_mm, outcome| Decision {
        track: 0,
        outcome,
        left_us: 0,
        across_mm,
        length_mm: 56.0,
        width_mm: 56.0,
        mass_g: 100.0,
        evidence: 0.0,
        looks: 5,
    };
    let tally = objects.tally(&[(1140.0, decision(92.0, Fate::Kept)), (1140.0 / 0.93, decision(232.0, Fate::Ejected))]);
    assert_eq!(tally, Tally { potatoes: 1, impurities: 2, lost: 0, removed: 1, boxes: 1 });
}
