//! Against the simulator's truth, which nothing else here may see.

use std::collections::BTreeSet;

use super::batch::Doubt;
use super::find::{Finder, Shot};
use super::follow::{Follower, Sighting};
use super::outline::Outline;
use super::*;
use crate::control::Settings;
use crate::domain::{Class, ClassScores, Detection, Label, Picture, PixelBox, Size};
use crate::files;
use crate::sim::paint::Field;
use crate::sim::{Harvester, Machine, SimulatorSettings, Studio};

const INPUT: Size = Size::new(512, 384);

/// Of a rod web in peat, at the network's scale.
fn film(crop: SimulatorSettings, count: usize, apart_mm: f64) -> Vec<(Picture, Vec<Label>)> {
    let mut rig = Settings::default();
    (rig.camera.size, rig.camera.mm_per_px) = (INPUT, 1.75);
    let simulator = SimulatorSettings { field: Field::Peat, rod_web: true, ..crop };
    let machine = Machine::new(&rig, &simulator).unwrap();
    let (mut harvester, mut studio) = (Harvester::new(&machine, &simulator), Studio::new(&machine, &simulator));
    let snapshots = (1..).filter_map(|ms| {
        harvester.advance_to(1000 * ms);
        harvester.poll_snapshot()
    });
    let mut due_mm = 900.0;
    let due = snapshots.filter(|snapshot| (snapshot.belt_mm >= due_mm).then(|| due_mm += apart_mm).is_some());
    due.take(count).map(|snapshot| (studio.photograph(&snapshot), studio.labels(&snapshot))).collect()
}

fn batch(seed: u64, impurity_pct: f32, clod_pct: f32) -> SimulatorSettings {
    SimulatorSettings { seed, impurity_pct, clod_pct, ..Default::default() }
}

fn empty_belt() -> SimulatorSettings {
    SimulatorSettings { objects_per_m2: 0.0, haulm_per_m2: 0.0, ..Default::default() }
}

fn folder_of(film: &[(Picture, Vec<Label>)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (number, (picture, _)) in film.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{number}.jpg")), files::jpeg(picture, 92).unwrap()).unwrap();
    }
    folder
}

fn whole(picture: &Picture, bounds: PixelBox) -> bool {
    Sighting::whole(picture, bounds).is_some()
}

#[test]
fn black_clods_are_found_over_black_ground_and_a_bolt_on_the_machine_is_not() {
    let clods = film(batch(2, 100.0, 100.0), 12, 700.0);
    // A stone that is in every picture, the empty ones too.
    let (stones, labels) = &film(batch(3, 100.0, 0.0), 1, 0.0)[0];
    let stone = labels.iter().map(|label| label.bounds).find(|&bounds| whole(stones, bounds)).unwrap();
    let bolt = PixelBox::new(4.0, 100.0, 4.0 + stone.width(), 100.0 + stone.height());
    let shots = |film: &[(Picture, _)]| {
        let mut pictures: Vec<_> = film.iter().map(|(picture, _)| picture.clone()).collect();
        let [x, y, width, height] = [stone.x0, stone.y0, stone.width(), stone.height()].map(|px| px as u32);
        let head = image::imageops::crop_imm(stones, x, y, width, height).to_image();
        pictures.iter_mut().for_each(|picture| image::imageops::replace(picture, &head, 4, 100));
        Shot::all(pictures, INPUT).unwrap()
    };
    let loaded = [shots(&clods)];
    let finder = Finder::learn(&shots(&film(empty_belt(), 8, 700.0)), &loaded, 0).unwrap().unwrap();
    let (mut truths, mut found, mut right) = (0, 0, 0);
    for (shot, (picture, labels)) in loaded[0].iter().zip(&clods) {
        let blobs = finder.find(shot).unwrap().blobs;
        let boxes = blobs.iter().filter(|blob| blob.is_clear).map(|blob| blob.outline.bounds());
        assert!(boxes.clone().all(|bounds| bounds.iou(bolt) < 0.5));
        let boxes: Vec<_> = boxes.filter(|&bounds| whole(picture, bounds)).collect();
        truths += labels.iter().filter(|label| whole(picture, label.bounds)).count();
        found += boxes.len();
        right += boxes.iter().filter(|bounds| labels.iter().any(|label| label.bounds.iou(**bounds) > 0.5)).count();
    }
    assert!(100 * right > 88 * truths && 100 * right > 94 * found, "{right} right of {found} found and {truths} there");
}

#[test]
fn an_object_counts_once_however_many_pictures_show_it() {
    for (apart_mm, rolling_pct) in [(90.0, 15.0), (300.0, 15.0), (900.0, 0.0)] {
        let (mut follower, mut shapes) = (Follower::default(), BTreeSet::new());
        let still = SimulatorSettings { rolling_pct, ..batch(4, 100.0, 0.0) };
        let pictures = film(still, (3000.0 / apart_mm) as usize, apart_mm);
        let mut sightings = 0;
        for (picture, labels) in &pictures {
            let seen: Vec<_> = labels.iter().filter_map(|label| Sighting::whole(picture, label.bounds)).collect();
            sightings += seen.len();
            shapes.extend(follower.follow(seen).iter().copied());
        }
        // Objects are whole in 630 mm of a picture's length.
        let belt_mm = 630.0 + f64::min(apart_mm, 630.0) * (pictures.len() - 1) as f64;
        let expected = sightings as f64 / pictures.len() as f64 * belt_mm / 630.0;
        assert!(
            (shapes.len() as f64 / expected - 1.0).abs() < 0.12,
            "{} for {expected} at {apart_mm} mm",
            shapes.len()
        );
    }
}

#[test]
fn stones_in_the_potato_batch_are_left_out_and_scenes_mix_the_classes() {
    let films =
        [film(empty_belt(), 6, 700.0), film(batch(5, 4.0, 0.0), 16, 800.0), film(batch(6, 100.0, 0.0), 16, 800.0)];
    let [empty, potatoes, stones] = films.each_ref().map(|film| folder_of(film));
    let batches = vec![(Class::named("potato"), potatoes.path().into()), (Class::named("stone"), stones.path().into())];
    let sources = Sources { empty: empty.path().into(), batches };
    let lesson = Lesson::gather(&sources, |_| INPUT, 0).unwrap();
    lesson.check().unwrap();

    let is_stray = |(picture, labels): &(Picture, Vec<Label>)| {
        labels.iter().filter(|label| label.class_id != 0 && whole(picture, label.bounds)).count()
    };
    let strays: usize = films[1].iter().map(is_stray).sum();
    let marked = |class: usize| {
        lesson.batches[class].specimens.iter().filter(|one| matches!(one.doubt, Some(Doubt::Stray { .. }))).count()
    };
    assert!(
        strays >= 5 && marked(0).abs_diff(strays) <= strays / 3 && marked(1) <= 3,
        "{} and {} for {strays}",
        marked(0),
        marked(1)
    );

    let scene = |index| lesson.mixer(false).scene(&mut dice(0, "train", index));
    assert_eq!(scene(3), scene(3));
    let is_mixed = |labels: &Vec<Label>| {
        labels.iter().any(|a| labels.iter().any(|b| a.class_id != b.class_id && a.bounds.iou(b.bounds) > 0.0))
    };
    assert!((0..20).map(|index| scene(index).1).filter(is_mixed).count() >= 10);
}

#[test]
fn mining_shows_each_doubtful_object_once_and_passes_over_the_rest() {
    let pictures = film(batch(7, 0.0, 0.0), 30, 90.0);
    let folder = folder_of(&pictures);
    let middle =
        |picture: usize| pictures[picture].1.iter().position(|label| (150.0..230.0).contains(&label.bounds.y0));
    let (flipped, faint) = ((5, middle(5).unwrap()), (24, middle(24).unwrap()));
    let mut next = 0..;
    let picks = mine(&Footage::open(folder.path()).unwrap(), &Class::harvest(), 10, |_| {
        let picture = next.next().unwrap();
        let look = |(index, label): (usize, &Label)| Detection {
            bounds: label.bounds,
            class_id: usize::from((picture, index) == flipped),
            score: if (picture, index) == faint { 0.2 } else { 0.9 },
            class_scores: ClassScores::new(),
        };
        Ok(pictures[picture].1.iter().enumerate().map(look).collect())
    });
    let reasons = |pick: &Pick| pick.detections.iter().filter_map(|(_, reason)| *reason).collect::<Vec<_>>();
    let picks: Vec<_> = picks.unwrap().iter().map(|pick| (pick.picture, reasons(pick))).collect();
    assert_eq!(picks, [(5, vec![Reason::Disputed]), (24, vec![Reason::Uncertain])]);
}

#[test]
fn an_outline_measures_its_oval() {
    let bounds = PixelBox::new(10.0, 20.0, 50.0, 40.0);
    let oval = Outline::oval(bounds, 0.0, 1.0);
    assert!(
        oval.bounds().iou(bounds) > 0.999
            && oval.transposed().bounds().iou(PixelBox::new(20.0, 10.0, 40.0, 50.0)) > 0.999
    );
    assert_eq!(oval.widths().map(f32::round), [20.0, 40.0]);
    assert_eq!([oval.distance_to([55.0, 30.0]), oval.gap_to(&oval.moved([0.0, 17.0]))].map(f32::round), [5.0, -3.0]);
    assert!(oval.corners().iter().all(|&corner| oval.distance_to(corner).abs() < 0.01));
}
