use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use image::Rgb;
use rand::{RngExt, SeedableRng};

use super::loader::Loader;
use super::run::{Training, Validation};
use super::step::{gradients, judge};
use super::*;
use crate::dataset::Sample;
use crate::domain::{Label, Picture, PixelBox, Size};
use crate::files;
use crate::net::cpu::Cpu;
use crate::net::testing::{fast_hardware, noise, relative_error, values};
use crate::net::{Arch, Attention, Denoising, Hardware, Weights};
use crate::vision::{Detector, DetectorOptions, Model, test_card};

const SIZE: Size = Size::new(96, 64);

/// Pictures of a red disc (class 0) and a blue one (class 1), one in each half.
fn discs(folder: &Path, count: usize) -> Vec<Sample> {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let sample = |n: usize| {
        let labels = [0, 1].map(|class_id| {
            let (x, side) =
                (48.0 * ((class_id + n) % 2) as f32 + rng.random_range(16.0..32.0), rng.random_range(18.0..28.0));
            Label { bounds: PixelBox::around(x, rng.random_range(16.0..48.0), side, side), class_id, difficult: false }
        });
        let colour = |x: u32, y: u32| {
            let covers = |label: &&Label| {
                let centre = label.bounds.centre();
                (x as f32 + 0.5 - centre.0).hypot(y as f32 + 0.5 - centre.1) < label.bounds.width() / 2.0
            };
            Rgb(labels.iter().find(covers).map_or([30; 3], |label| [[250, 0, 0], [0, 0, 250]][label.class_id]))
        };
        let picture = folder.join(format!("{n}.png"));
        files::write_picture(&picture, &Picture::from_fn(96, 64, colour)).unwrap();
        Sample::new(picture, Size::new(96, 64), labels.into())
    };
    (0..count).map(sample).collect()
}

fn recipe(arch: Arch, pictures: usize, epochs: usize) -> Recipe {
    Recipe::new(arch, SIZE, pictures, epochs, 4)
}

fn from_scratch() -> Model {
    let model = Model::untrained(Arch::YoloxNano, SIZE).unwrap();
    Model { weights: Weights::random(&model.graph(), 2).unwrap(), ..model }
}

fn steady_start(arch: Arch, attention: Option<Attention>) -> (Model, Batch) {
    let model = Model::untrained_with(arch, attention, SIZE).unwrap();
    let label = |n: usize| Label {
        bounds: PixelBox::around(20.0 + 9.0 * n as f32, 27.0, 14.0 + 7.0 * n as f32, 30.0),
        class_id: n % 3,
        difficult: false,
    };
    let labels = (0..4).map(|picture| vec![label(picture), label(picture + 3)]).collect();
    let batch = Batch { size: SIZE, pixels: test_card(Size::new(SIZE.width, 4 * SIZE.height)).into_raw(), labels };
    (model, batch)
}

#[test]
fn the_whole_networks_gradient_matches_finite_differences_in_every_tensor() {
    let (mut model, batch) = steady_start(Arch::YoloxNano, Some(Attention::Residual));
    // A difference across a ReLU's corner is no gradient, so each is held well on or well off.
    for (_, bias) in model.weights.0.iter_mut().filter(|(name, _)| name.ends_with("squeeze.bias")) {
        *bias = candle_core::Tensor::new(&[4.0_f32, -9.0, 4.0, -9.0], bias.device()).unwrap();
    }
    let (recipe, cells) = (recipe(model.arch, 4, 1), model.graph().cells(SIZE));
    let learner = Learner::new(&model, &Hardware::Cpu(Cpu::default()), &recipe).unwrap();
    let (predictions, raw) = learner.predict(&batch, &Denoising::default()).unwrap();
    let official = Recipe { class_weight: 1.0, ..recipe.clone() };
    // The loss has corners too, and a test of its own. Here its slopes are held still.
    let slopes = judge(&cells, &batch, &Denoising::default(), &raw, &official, 0).1;
    let gradients = gradients(&predictions, slopes.clone()).unwrap();
    let length =
        |tensor: &candle_core::Tensor| values(tensor).iter().map(|&v| f64::from(v).powi(2)).sum::<f64>().sqrt();
    let mut checked = 0;
    for (seed, (name, variable)) in (0..).zip(learner.network.variables()) {
        let (gradient, start) = (gradients.get(variable).unwrap(), variable.detach().copy().unwrap());
        // Along the gradient, where a wrong size shows, and a random way, where a missing part does.
        let (random, steepness) = (noise(variable.dims(), seed), length(gradient));
        let way = ((gradient / steepness.max(1e-12)).unwrap() + (&random / length(&random)).unwrap()).unwrap();
        let predicted: f64 = values(&way.mul(gradient).unwrap()).iter().map(|&v| f64::from(v)).sum();
        let step = (2e-3 / steepness).min(0.02);
        let [above, below] = [step, -step].map(|step| {
            variable.set(&(&start + (&way * step).unwrap()).unwrap()).unwrap();
            let moved = learner.predict(&batch, &Denoising::default()).unwrap().1;
            moved.iter().zip(&slopes).map(|(&value, &slope)| f64::from(value) * f64::from(slope)).sum::<f64>()
        });
        variable.set(&start).unwrap();
        let measured = (above - below) / (2.0 * step);
        assert!((measured - predicted).abs() < 0.03 * steepness + 5e-4, "{name}: {predicted} for {measured}");
        checked += usize::from(steepness > 5e-3);
    }
    assert!(checked > 150, "only {checked} tensors had a gradient to speak of");
}

#[test]
fn every_device_and_thread_count_gives_the_same_gradient() {
    for (arch, attention) in [(Arch::YoloxNano, Some(Attention::Residual)), (Arch::YoloxTiny, None)] {
        let (model, batch) = steady_start(arch, attention);
        let gradient = |hardware: &Hardware, threads: usize| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let learner = Learner::new(&model, hardware, &recipe(arch, 4, 1)).unwrap();
                let (predictions, raw) = learner.predict(&batch, &Denoising::default()).unwrap();
                // Smooth slopes: rounding would flip some of the loss's own choices.
                let gradients = gradients(&predictions, raw).unwrap();
                learner.network.variables().flat_map(|(_, v)| values(gradients.get(v).unwrap())).collect::<Vec<_>>()
            })
        };
        let wanted = gradient(&Hardware::Cpu(Cpu::default()), 1);
        for hardware in fast_hardware() {
            let error = relative_error(&gradient(&hardware, 3), &wanted);
            assert!(
                error <= if hardware.device().is_cpu() { 0.0 } else { 0.1 },
                "{arch} on {hardware}: off by {error}"
            );
        }
    }
}

#[test]
fn labels_follow_their_objects_through_every_augmentation() {
    let folder = tempfile::tempdir().unwrap();
    let samples = discs(folder.path(), 6);
    let samples: Vec<_> = samples.iter().collect();
    for arch in [Arch::YoloxNano, Arch::YoloxTiny, Arch::YoloxS] {
        let recipe = recipe(arch, 6, 10);
        let (mut loader, mut whole) = (Loader::new(&recipe, &samples), 0);
        for Batch { pixels, labels, .. } in (0..recipe.steps()).map(|step| loader.batch(step, step).unwrap()) {
            for (rgb, labels) in pixels.chunks(3 * SIZE.area()).zip(labels) {
                let shows = |x: f32, y: f32, class_id: usize| {
                    let pixel = &rgb[3 * (y as usize * SIZE.width + x as usize)..];
                    i32::from(pixel[2 * class_id]) > i32::from(pixel[1]) + 45
                };
                let inner = PixelBox::new(1.0, 1.0, 95.0, 63.0);
                for Label { bounds, class_id, .. } in
                    labels.iter().filter(|l| l.bounds.intersection(inner) == l.bounds && l.bounds.width() > 10.0)
                {
                    let ((x, y), margin) = (bounds.centre(), 2.5);
                    let rim = [
                        (bounds.x0 + margin, y),
                        (bounds.x1 - margin, y),
                        (x, bounds.y0 + margin),
                        (x, bounds.y1 - margin),
                    ];
                    assert!(rim.iter().all(|&(x, y)| shows(x, y, *class_id)), "{arch}: {bounds:?} is not filled");
                    whole += 1;
                }
                for (x, y) in (8..88).flat_map(|x| (8..56).map(move |y| (x as f32 + 0.5, y as f32 + 0.5))) {
                    let covers =
                        |label: &Label| label.class_id == 0 && label.bounds.iou(PixelBox::around(x, y, 4.0, 4.0)) > 0.0;
                    assert!(!shows(x, y, 0) || labels.iter().any(covers), "{arch}: red at {x}, {y} has no label");
                }
            }
        }
        assert!(whole > 50, "{arch}: only {whole} whole objects");
    }
}

/// The labels of a run's batches, picture by picture.
fn painted_labels(recipe: &Recipe, samples: &[Sample]) -> Vec<Vec<Label>> {
    let samples: Vec<_> = samples.iter().collect();
    let mut loader = Loader::new(recipe, &samples);
    (0..recipe.steps()).flat_map(|step| loader.batch(step, step).unwrap().labels).collect()
}

#[test]
fn the_official_augmentation_keeps_labels_on_their_objects_at_every_size() {
    let folder = tempfile::tempdir().unwrap();
    let samples = discs(folder.path(), 4);
    let samples: Vec<_> = samples.iter().collect();
    let recipe = Recipe { preset: Preset::Yolox, multi_scale: true, ..recipe(Arch::YoloxTiny, 4, 80) };
    let (mut loader, mut sizes) = (Loader::new(&recipe, &samples), std::collections::HashSet::new());
    for Batch { size, pixels, labels } in (0..recipe.steps()).map(|step| loader.batch(step, step).unwrap()) {
        sizes.insert(size);
        let inner = PixelBox::new(1.0, 1.0, size.width as f32 - 1.0, size.height as f32 - 1.0);
        for (rgb, labels) in pixels.chunks(3 * size.area()).zip(labels) {
            for label in labels.iter().filter(|label| label.bounds.intersection(inner) == label.bounds) {
                let (x, y) = label.bounds.centre();
                assert!(
                    rgb[3 * (y as usize * size.width + x as usize) + 2 * label.class_id] > 200,
                    "{size}: {label:?}"
                );
            }
        }
    }
    assert!(sizes.len() >= 3, "{sizes:?}");
}

#[test]
fn every_papers_copies_keep_labels_on_their_objects_and_are_as_many_as_in_its_set() {
    let folder = tempfile::tempdir().unwrap();
    let samples = discs(folder.path(), 1);
    let samples: Vec<_> = samples.iter().collect();
    let size = Size::new(128, 128);
    let painted = |arch, augmentation| {
        let recipe = Recipe { preset: Preset::AgriDetr, augmentation, size, ..recipe(arch, 1, 50) };
        let mut loader = Loader::new(&recipe, &samples);
        (0..50).map(|step| loader.batch(step, step).unwrap()).collect::<Vec<_>>()
    };
    for (arch, augmentation) in [
        (Arch::RtDetrR18, Augmentation::ZoomCrop),
        (Arch::AgriDetr, Augmentation::ClassAware),
        (Arch::LdhRtdetr, Augmentation::Ldh),
        (Arch::SugarrowYolo, Augmentation::Sugarrow),
    ] {
        // An unaltered picture is what the detector would see.
        let plain = painted(arch, Augmentation::None).remove(0);
        let letterbox = crate::vision::Letterbox::new(SIZE, size, arch.head().fit());
        assert!(letterbox.to_source(plain.labels[0][0].bounds).iou(samples[0].labels[0].bounds) > 0.999);
        let mut altered = 0;
        for Batch { pixels, labels, .. } in painted(arch, augmentation) {
            for (rgb, labels) in pixels.chunks(3 * size.area()).zip(labels) {
                altered += usize::from(rgb != &plain.pixels[..rgb.len()]);
                let inner = PixelBox::new(1.0, 1.0, 127.0, 127.0);
                for label in labels.iter().filter(|label| label.bounds.intersection(inner) == label.bounds) {
                    let Label { bounds: PixelBox { x0, y0, x1, y1 }, class_id, .. } = *label;
                    let pixels = (y0 as usize..y1 as usize)
                        .flat_map(|y| (x0 as usize..x1 as usize).map(move |x| &rgb[3 * (y * size.width + x)..]));
                    let shown =
                        pixels.filter(|rgb| rgb[2 * class_id].saturating_sub(rgb[2 - 2 * class_id]) > 30).count();
                    // A disc fills 0.42 of its box's box at a turn of 30 degrees.
                    assert!(shown as f32 > 0.37 * label.bounds.area(), "{augmentation:?}: {shown} in {label:?}");
                }
            }
        }
        assert!((altered as f64 / 200.0 - augmentation.share()).abs() < 0.1, "{augmentation:?}: {altered} of 200");
    }
}

#[test]
fn class_aware_copies_give_a_rare_class_as_many_pictures_as_a_common_one() {
    let folder = tempfile::tempdir().unwrap();
    let mut samples = discs(folder.path(), 10);
    samples.iter_mut().enumerate().for_each(|(n, sample)| _ = sample.labels.remove(usize::from(n > 0)));
    let recipe = Recipe { preset: Preset::AgriDetr, batch: 5, ..recipe(Arch::AgriDetr, 10, 100) };
    let rare = painted_labels(&recipe, &samples).iter().flatten().filter(|label| label.class_id == 1).count();
    // A tenth of the 720 originals, and half of the 280 copies.
    assert!((180..245).contains(&rare), "{rare} of 1000");
}

#[test]
fn empty_belts_are_mixed_up_and_trained_on_like_any_other_picture() {
    let folder = tempfile::tempdir().unwrap();
    let mut samples = discs(folder.path(), 4);
    samples.iter_mut().for_each(|sample| sample.labels.clear());
    let size_weighting = Some(SizeWeighting { formula: Formula::Adopted, strength: 1.0, small_area_px: 100.0 });
    for preset in [Preset::Sorting, Preset::Yolox] {
        let recipe = Recipe { preset, mix_up: true, size_weighting, ..recipe(Arch::YoloxTiny, 4, 2) };
        assert_eq!(painted_labels(&recipe, &samples), vec![Vec::new(); 8]);
        let (model, batch) = steady_start(Arch::YoloxNano, None);
        let mut learner = Learner::new(&model, &Hardware::Cpu(Cpu::default()), &recipe).unwrap();
        let empty = Batch { labels: vec![Vec::new(); 4], ..batch };
        let [first, second] = [0, 1].map(|step| learner.step(&empty, &recipe, step, step).unwrap());
        assert!(first.total() == first.objectness && second.total() < first.total(), "{first:?}, {second:?}");
    }
}

#[test]
fn no_label_of_a_crowded_picture_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let mut samples = discs(folder.path(), 1);
    let speck = |n: usize| Label {
        bounds: PixelBox::around((n % 24 * 4 + 2) as f32, (n / 24 * 4 + 2) as f32, 4.0, 4.0),
        class_id: 0,
        difficult: false,
    };
    samples[0].labels = (0..24 * 16).map(speck).collect();
    let recipe = Recipe { size: Size::new(384, 256), ..recipe(Arch::YoloxS, 1, 4) };
    let painted = painted_labels(&recipe, &samples);
    assert!(painted[..12].iter().all(|mosaic| mosaic.len() > 120) && painted[12].len() == 384);
    let cells = Arch::YoloxS.graph(1).cells(recipe.size);
    let matches = recipe.simota.assign(&cells, &[0.5, 0.5, 0.0, 0.0, 0.0, 0.0].repeat(cells.len()), &painted[12]);
    assert!(painted[12].iter().all(|label| matches.iter().any(|found| found.label == *label)));
}

#[test]
fn the_best_epoch_is_kept_even_when_a_resumed_run_does_worse() {
    let folder = tempfile::tempdir().unwrap();
    let (samples, start, recipe) = (discs(folder.path(), 4), from_scratch(), recipe(Arch::YoloxNano, 4, 5));
    let (samples, out) = (samples.iter().collect::<Vec<_>>(), folder.path().join("model"));
    let checksums = std::cell::RefCell::new(Vec::new());
    let score = |model: &Model| {
        checksums.borrow_mut().push(crate::net::archive::checksum(&model.weights.0));
        let ap = [Some(0.2), Some(0.6), None, Some(0.5), Some(0.4)][checksums.borrow().len() - 1];
        ap.map(|ap| Score { ap, ap50: 0.9 }).ok_or_else(|| anyhow::anyhow!("a picture is unreadable"))
    };
    let (validation, hardware) =
        (Some(Validation { samples: &samples[..1], score: &score }), Hardware::Cpu(Cpu::default()));
    let training =
        Training { recipe: &recipe, samples: &samples, validation, start: &start, hardware: &hardware, out: &out };
    let stopped =
        training.run(|now| if now.unscored.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
    assert!(stopped.unwrap().is_none() && !out.exists());
    let trained = training.run(|_| ControlFlow::Continue(())).unwrap().unwrap();
    let kept = crate::net::archive::checksum(&Model::load(&out).unwrap().weights.0);
    assert_eq!((trained.kept.number, checksums.borrow().iter().rposition(|&sum| sum == kept)), (2, Some(1)));
    let [table, picture] = curve_files(&out).map(|path| std::fs::read_to_string(path).unwrap());
    let column: Vec<_> = table.lines().filter_map(|line| line.split(',').nth(8)).collect();
    assert_eq!(column, ["val_ap", "0.2000", "0.6000", "", "0.5000", "0.4000"]);
    assert!(roxmltree::Document::parse(&picture).is_ok() && picture.contains("AP50"));
}

#[test]
fn a_budget_shortens_a_run_and_the_schedule_still_reaches_its_end() {
    let folder = tempfile::tempdir().unwrap();
    let (samples, start, hardware) = (discs(folder.path(), 4), from_scratch(), Hardware::Cpu(Cpu::default()));
    let (samples, out) = (samples.iter().collect::<Vec<_>>(), folder.path().join("model"));
    let recipe = Recipe { budget: Some(Duration::from_millis(250)), ..recipe(Arch::YoloxNano, 4, 100_000) };
    assert_eq!(
        [(7, 0.0), (7, 0.125), (7, 9.0)].map(|(step, seconds)| recipe.position(step, seconds)),
        [7, 50_000, 99_999]
    );
    let training = Training {
        recipe: &recipe,
        samples: &samples,
        validation: None,
        start: &start,
        hardware: &hardware,
        out: &out,
    };
    let Trained { kept, .. } = training.run(|_| ControlFlow::Continue(())).unwrap().unwrap();
    assert!(kept.number < 1000 && kept.rate == recipe.rate_at(99_999) && kept.losses.l1 > 0.0, "{kept:?}");
}

#[test]
fn a_run_that_fills_its_budget_goes_by_the_clock_alone() {
    let recipe = Recipe { budget: Some(Duration::from_secs(10)), fills_budget: true, ..recipe(Arch::YoloxNano, 4, 4) };
    let places = [(99, 0.0), (99, 5.0), (99, 9.0), (0, 10.0)].map(|(step, seconds)| {
        let position = recipe.position(step, seconds);
        (position, recipe.ends_at(position, seconds))
    });
    assert_eq!(places, [(0, false), (2, false), (3, false), (3, true)]);
}

#[test]
fn the_time_left_follows_the_pace_and_never_passes_the_budget() {
    let left = |budget_s: Option<u64>, fills_budget| {
        let budget = budget_s.map(Duration::from_secs);
        Recipe { budget, fills_budget, ..recipe(Arch::YoloxNano, 4, 4) }.time_left(0, 2.0).as_secs()
    };
    assert_eq!([None, Some(60), Some(5), Some(1)].map(|budget_s| left(budget_s, false)), [6, 6, 3, 0]);
    assert_eq!(left(Some(60), true), 58);
}

#[test]
fn a_run_that_is_killed_and_resumed_equals_an_unbroken_one() {
    let folder = tempfile::tempdir().unwrap();
    let (samples, start, recipe) = (discs(folder.path(), 10), from_scratch(), recipe(Arch::YoloxNano, 10, 3));
    let samples: Vec<_> = samples.iter().collect();
    for hardware in &fast_hardware() {
        let [whole, broken] = ["whole", "broken"].map(|name| folder.path().join(name));
        let training =
            |recipe, out| Training { recipe, samples: &samples, validation: None, start: &start, hardware, out };
        training(&recipe, &whole).run(|_| ControlFlow::Continue(())).unwrap().unwrap();
        let mut seen = Vec::new();
        let mut run = |last: usize, kill: bool| {
            training(&recipe, &broken).run(|Progress { steps, .. }| {
                seen.push(steps);
                if steps == last && kill {
                    std::panic::resume_unwind(Box::new(()));
                }
                if steps == last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        };
        assert!(run(4, false).unwrap().is_none());
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(7, true))).is_err());
        let other = Recipe { seed: 8, ..recipe.clone() };
        let refusal =
            Training { recipe: &other, ..training(&recipe, &broken) }.run(|_| ControlFlow::Continue(())).err().unwrap();
        assert!(format!("{refusal:#}").contains("other settings"));
        run(usize::MAX, false).unwrap().unwrap();
        assert_eq!((&seen[..7], seen.iter().filter(|&&step| step == 1).count()), (&[1, 2, 3, 4, 5, 6, 7][..], 1));
        assert!(std::fs::read(&whole).unwrap() == std::fs::read(&broken).unwrap(), "{hardware}");
        assert!(!broken.with_added_extension("resume").exists());
    }
}

#[test]
fn a_network_learns_from_scratch_to_find_what_it_has_not_seen() {
    let folder = tempfile::tempdir().unwrap();
    let (samples, start, recipe) = (discs(folder.path(), 44), from_scratch(), recipe(Arch::YoloxNano, 40, 30));
    let (taught, out) = (samples[..40].iter().collect::<Vec<_>>(), folder.path().join("model"));
    for hardware in fast_hardware() {
        let training = Training {
            recipe: &recipe,
            samples: &taught,
            validation: None,
            start: &start,
            hardware: &hardware,
            out: &out,
        };
        training.run(|_| ControlFlow::Continue(())).unwrap();
        let mut detector =
            Detector::on(hardware.clone(), &Model::load(&out).unwrap(), &DetectorOptions::default()).unwrap();
        for Sample { picture, labels, .. } in &samples[40..] {
            let found = detector.detect(&files::read_picture(picture).unwrap()).unwrap();
            let is_found =
                |label: &Label| found.iter().any(|f| f.class_id == label.class_id && f.bounds.iou(label.bounds) > 0.5);
            assert!(labels.iter().all(is_found), "{hardware}: {found:?} for {labels:?}");
        }
    }
}
