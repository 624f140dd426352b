//! All but the first need a GPU.

use super::*;
use crate::net::cpu::Cpu;
use crate::net::{Arch, Hardware};
use crate::vision::{Detector, DetectorOptions, Engine};

#[test]
fn kernels_compile_for_orin_and_hopper_without_a_gpu() {
    let folder = tempfile::tempdir().unwrap();
    for capability in [87, 90] {
        for source in [Source::INFERENCE, Source::TRAINING, SOURCE] {
            let ptx = folder.path().join("kernels.ptx");
            std::fs::write(&ptx, source.compile(capability).unwrap().to_src()).unwrap();
            let mut ptxas = std::process::Command::new("ptxas");
            ptxas.arg(format!("-arch=sm_{capability}")).arg("-Werror").arg(ptx).current_dir(folder.path());
            assert!(ptxas.status().unwrap().success());
        }
    }
}

#[test]
fn the_graph_matches_the_cpu_in_every_cell_as_pictures_change_size() {
    let (gpu, cpu) = (Arc::new(Gpu::open().unwrap()), Hardware::Cpu(Cpu::default()));
    for model in [
        Model::untrained(Arch::YoloxTiny, Size::new(96, 160)),
        Model::untrained(Arch::YoloxS, Size::new(640, 480)),
        Model::untrained_with(Arch::YoloxNano, Some(crate::net::Attention::Residual), Size::new(512, 384)),
        Model::starter(),
    ] {
        let model = model.unwrap();
        let (arch, size) = (model.arch, model.input_size);
        let mut fast = CudaRunner::new(&gpu, &model, size).unwrap();
        let mut exact = HostRunner::new(&cpu, &model, size, &DetectorOptions::default()).unwrap();
        for source in [size, Size::new(1280, 960), Size::new(1280, 960), Size::new(333, 517), size] {
            let found = fast.compare(&mut exact, source).unwrap();
            println!("{arch} from {source}: {found:?}");
            assert!(found.worst_score < 0.03 && found.score < 0.02 && found.edges < 0.01);
        }
    }
}

#[test]
fn the_start_up_check_notices_one_wrong_layer() {
    let gpu = &Arc::new(Gpu::open().unwrap());
    let hardware = Hardware::Cuda(gpu.clone());
    let (model, options) =
        (Model::starter().unwrap(), DetectorOptions { engine: Engine::Reference, ..Default::default() });
    let mut reference = HostRunner::new(&hardware, &model, model.input_size, &options).unwrap();
    CudaRunner::new(gpu, &model, model.input_size).unwrap().check_against(&mut reference).unwrap();
    let mut wrong = model.clone();
    let layer = wrong.weights.0.get_mut("backbone.backbone.dark3.0.dconv.conv.weight").unwrap();
    *layer = layer.transpose(2, 3).unwrap();
    let refusal = CudaRunner::new(gpu, &wrong, model.input_size).unwrap().check_against(&mut reference).unwrap_err();
    assert!(refusal.to_string().contains("disagrees"), "{refusal}");
}

#[test]
fn the_companion_architectures_find_the_boxes_that_they_do_on_the_cpu() {
    let hardware = [Hardware::Cuda(Arc::new(Gpu::open().unwrap())), Hardware::Cpu(Cpu::default())];
    let options = DetectorOptions { floor: Some(0.0), ..Default::default() };
    for arch in [Arch::RtDetrR18, Arch::AgriDetr, Arch::LdhRtdetr, Arch::SugarrowYolo] {
        for size in [Size::new(160, 96), Size::new(512, 384)] {
            let model = Model::untrained(arch, size).unwrap();
            let [own, exact] = hardware.clone().map(|hardware| {
                let mut detector = Detector::on(hardware, &model, &options).unwrap();
                detector.candidates(&test_card(Size::new(333, 517))).unwrap();
                detector.candidates(&test_card(size)).unwrap()
            });
            // A few queries are made of other pixels, so each box is measured against the most alike.
            let error = |a: &Detection, b: &Detection| {
                let edges = a.bounds.corners().into_iter().zip(b.bounds.corners()).map(|(a, b)| (a - b).abs());
                edges.fold(0.0, f32::max) / b.bounds.width().max(b.bounds.height()) + (a.score / b.score).ln().abs()
            };
            let least = |own| exact.iter().map(|exact| error(own, exact)).fold(f32::INFINITY, f32::min);
            let mut errors: Vec<_> = own.iter().map(least).collect();
            errors.sort_by(f32::total_cmp);
            let usual = errors[errors.len() * 3 / 4];
            println!("{arch} at {size}: three quarters are within {usual}");
            assert!(usual < 0.05);
        }
    }
}
