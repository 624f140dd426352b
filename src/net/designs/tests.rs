//! The companion architectures, whole: their sizes, and every path against the reference path.

use candle_core::{Device, Tensor};

use crate::domain::Size;
use crate::net::autograd::Ops;
use crate::net::cpu::{Cpu, CpuPlan};
use crate::net::testing::{fast_hardware, noise, relative_error, values};
use crate::net::*;
use crate::vision::test_cards;

const COMPANIONS: [Arch; 4] = [Arch::RtDetrR18, Arch::AgriDetr, Arch::LdhRtdetr, Arch::SugarrowYolo];
/// Its coarsest map is odd both ways, and it has few more pixels than there are queries, so that nearly all are chosen.
const SIZE: Size = Size::new(160, 96);

fn count(arch: Arch, parts: &[Part], classes: usize) -> usize {
    arch.graph_of(None, &parts.iter().copied().collect(), classes).parameter_count()
}

#[test]
fn parameter_counts_match_the_papers_tables() {
    use Part::*;
    let yolo = |parts: &[Part], classes| count(Arch::SugarrowYolo, parts, classes);
    assert_eq!([yolo(&[], 80), yolo(&[], 1), yolo(&[Wtconv, Irmb], 1)], [2_624_080, 2_590_035, 2_491_539]);
    assert_eq!([yolo(&[Wtconv], 25), yolo(&[Irmb], 25)], [2_480_347, 2_610_587]);

    let detr = |parts: &[Part]| count(Arch::RtDetrR18, parts, 80);
    assert_eq!(detr(&[]), 20_184_464);
    let steps = [Starnet, HighResolution, LsrC3, EmaCarafe];
    let added = [2, 3, 4].map(|n| detr(&steps[..n]) - detr(&steps[..n - 1]));
    assert_eq!(added, [1_256_960, 1_250_270, 281_736]);
    let star_blocks = Arch::AgriDetr.graph(1).convs.into_iter().filter(|conv| conv.name.contains("stages.2."));
    let star_blocks = star_blocks.filter(|conv| !conv.name.ends_with("stages.2.0"));
    let numbers = star_blocks.flat_map(|conv| conv.parameters().collect::<Vec<_>>());
    assert_eq!(numbers.map(|stored| stored.dims.iter().product::<usize>()).sum::<usize>(), 1_263_360 + 3_072);
}

#[test]
fn parts_that_do_not_fit_are_refused_by_name() {
    let refusal =
        |arch: Arch, parts: &[Part]| arch.check(None, &parts.iter().copied().collect()).unwrap_err().to_string();
    assert!(refusal(Arch::SugarrowYolo, &[Part::HsFpn]).ends_with("hs-fpn; it can take wtconv, irmb"));
    assert!(refusal(Arch::YoloxS, &[Part::Irmb]).ends_with("it can take none"));
    assert!(refusal(Arch::AgriDetr, &[Part::Starnet, Part::Lsnet]).contains("starnet and lsnet"));
    assert!(Arch::AgriDetr.check(Some(Attention::Inline), &Parts::new()).is_err());
    COMPANIONS.iter().for_each(|arch| arch.check(None, &arch.parts()).unwrap());
}

/// The kernels of the CPU, used as a GPU's are: with padded channels, and plain candle for the rest.
fn like_a_gpu() -> Ops {
    Ops { host: None, channel_multiple: 8, ..Hardware::Cpu(Cpu::default()).ops().unwrap() }
}

/// Rounding may swap two queries, so each row is measured against the nearest wanted one.
fn error_of_rows(got: &Tensor, wanted: &Tensor) -> f32 {
    let (width, got, wanted) = (wanted.dim(2).unwrap(), values(got), values(wanted));
    assert_eq!(got.len(), wanted.len());
    let distance = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).abs() / (1.0 + b.abs())).sum::<f32>();
    let nearest = |row: &[f32]| wanted.chunks(width).map(|other| distance(row, other)).fold(f32::INFINITY, f32::min);
    got.chunks(width).map(nearest).sum::<f32>() / got.len() as f32
}

fn inference_agrees(graph: Graph) {
    let pictures = test_cards(SIZE, 2).unwrap();
    let (weights, picture) = (Weights::lively(&graph, &pictures).unwrap(), pictures.narrow(0, 1, 1).unwrap());
    let wanted = reference::predict(&graph, &weights, &picture).unwrap();
    assert_eq!(wanted.dims(), [1, graph.cells(SIZE).len(), graph.cell_width()]);
    for cpu in Cpu::all().into_iter().filter(|cpu| cpu.lanes() > 1) {
        let mut plan = CpuPlan::compile(cpu, &graph, &weights, SIZE).unwrap();
        let [other, own] = [0, 1].map(|n| {
            let bytes = pictures.get(n).unwrap().flatten_all().unwrap().to_vec1().unwrap();
            let rows = Tensor::from_iter(plan.run(&bytes).unwrap().flatten().copied(), &Device::Cpu).unwrap();
            error_of_rows(&rows, &wanted)
        });
        assert!(own < 2e-5 && other > 100.0 * own, "{cpu:?}: off by {own}, and by {other} for another picture");
    }
    let routes = fast_hardware().into_iter().map(|hardware| (hardware.ops().unwrap(), hardware.device()));
    for (ops, device) in routes.chain([(like_a_gpu(), Device::Cpu)]) {
        let (picture, limit) = (picture.to_device(&device).unwrap(), if device.is_cpu() { 2e-5 } else { 3e-2 });
        let network = Resident::on(graph.clone(), &weights, ops, device).unwrap();
        let (got, features) = network.trace(&picture).unwrap();
        let error = error_of_rows(&got, &wanted);
        assert!(error < limit, "on {:?}: off by {error}", network.device());
        let gradients = got.backward().unwrap();
        assert_eq!(features.iter().map(|map| gradients.get(map).unwrap().dims()[1]).collect::<Vec<_>>(), [12, 6, 3]);
    }
}

#[test]
fn rt_detr_infers_alike_on_every_path() {
    inference_agrees(Arch::RtDetrR18.graph(3));
}

#[test]
fn agri_detr_infers_alike_on_every_path() {
    inference_agrees(Arch::AgriDetr.graph(3));
}

#[test]
fn ldh_rtdetr_infers_alike_on_every_path() {
    inference_agrees(Arch::LdhRtdetr.graph(3));
}

#[test]
fn yolo11_infers_alike_on_every_path_with_its_parts_and_without() {
    inference_agrees(Arch::SugarrowYolo.graph(3));
    inference_agrees(Arch::SugarrowYolo.graph_of(None, &Parts::new(), 70));
}

fn denoising(pictures: usize) -> Denoising {
    let label = |n: usize| NoisyLabel { class_id: n % 3, bounds: [0.1 * n as f32, 0.6, 0.2, 0.05 * n as f32] };
    Denoising { groups: 2, group_len: 2, queries: (1..=4 * pictures).map(|n| (n != 4).then(|| label(n))).collect() }
}

#[test]
fn training_gives_the_same_predictions_and_gradients_on_kernels_and_on_plain_candle() {
    let pictures = test_cards(Size::new(96, 64), 2).unwrap();
    for arch in COMPANIONS {
        let graph = arch.graph(3);
        let weights = Weights::lively(&graph, &pictures).unwrap();
        let wanted = reference::walk(&graph, &weights, &pictures, Some(&denoising(2))).unwrap();
        let routes = fast_hardware().into_iter().map(|hardware| (hardware.ops().unwrap(), hardware.device()));
        let mut first = None;
        for (ops, device) in routes.chain([(like_a_gpu(), Device::Cpu)]) {
            let limit = if device.is_cpu() { 1e-4 } else { 1e-1 };
            let network = Trainable::on(graph.clone(), &weights, ops, device.clone()).unwrap();
            let got = network.forward_with(&pictures.to_device(&device).unwrap(), &denoising(2)).unwrap();
            let error = error_of_rows(&got, &wanted);
            assert!(error < limit, "{arch} on {device:?}: off by {error}");
            // The same for each row, as their order may differ.
            let slopes = noise(&[got.dim(2).unwrap()], 1).to_device(&device).unwrap();
            let gradients = got.sqr().unwrap().broadcast_mul(&slopes).unwrap().backward().unwrap();
            let of = |(name, variable): (_, &candle_core::Var)| {
                values(gradients.get(variable).unwrap_or_else(|| panic!("{name}")))
            };
            let all: Vec<f32> = network.variables().flat_map(of).collect();
            let error = relative_error(&all, first.get_or_insert_with(|| all.clone()));
            assert!(error < if device.is_cpu() { 2e-2 } else { 0.5 }, "{arch} on {device:?}: gradients off by {error}");
            let back = network.averaged().unwrap();
            assert!(
                back.0.len() == weights.0.len()
                    && weights.0.iter().all(|(name, own)| values(own) == values(&back.0[name]))
            );
        }
    }
}

#[test]
fn denoising_queries_are_hidden_from_the_ordinary_ones_and_from_other_groups() {
    let (graph, pictures) = (Arch::LdhRtdetr.graph(3), test_cards(Size::new(64, 32), 1).unwrap());
    let weights = Weights::lively(&graph, &pictures).unwrap();
    let network = Trainable::new(graph, &weights, &Hardware::Cpu(Cpu::default())).unwrap();
    let mut changed = denoising(1);
    changed.queries[0] = Some(NoisyLabel { class_id: 0, bounds: [0.8; 4] });
    let [before, after] = [denoising(1), changed].map(|extra| network.forward_with(&pictures, &extra).unwrap());
    assert_eq!(before.dims(), [1, 42 + DECODER_LAYERS * (4 + 42), 4 + 3]);
    let moves = values(&(before - after).unwrap().abs().unwrap().max(2).unwrap());
    let moved: Vec<_> = (0..moves.len()).filter(|&row| moves[row] > 1e-5).collect();
    assert_eq!(moved, [42, 43, 88, 89, 134, 135]);
    assert!(network.forward_with(&pictures, &denoising(2)).is_err());
}

#[test]
fn a_restrained_step_is_cut_to_length_and_slower_in_the_backbone() {
    let graph = Arch::SugarrowYolo.graph(1);
    let weights = Weights::random(&graph, 1).unwrap();
    let mut network = Trainable::new(graph, &weights, &Hardware::Cpu(Cpu::default())).unwrap();
    let (mut gradients, mut count) = (candle_core::backprop::GradStore::default(), 0);
    for (_, variable) in network.variables() {
        gradients.insert(variable, variable.ones_like().unwrap());
        count += variable.elem_count();
    }
    let update = Update {
        rule: Rule::NesterovSgd,
        rate: 1.0,
        weight_decay: 0.0,
        momentum: 0.0,
        second_momentum: 0.0,
        first_gain: 1.0,
        second_gain: 1.0,
        average_decay: 0.0,
    };
    let restraint = Restraint { max_gradient_norm: Some(0.5 * (count as f32).sqrt()), backbone_rate_share: Some(0.1) };
    network.update_with(&gradients, update, restraint).unwrap();
    let after = network.averaged().unwrap();
    for (name, step) in [("backbone.0.conv.weight", 0.05), ("neck.13.cv1.bn.bias", 0.5)] {
        assert!((values(&weights.0[name])[0] - values(&after.0[name])[0] - step).abs() < 1e-4, "{name}");
    }
}
