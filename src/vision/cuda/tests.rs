//! All but the first need a GPU.

use super::*;
use crate::net::cpu::Cpu;
use crate::net::testing::relative_error;
use crate::net::{Arch, DeviceChoice, Hardware};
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

fn gpu() -> Hardware {
    Hardware::open(Some(DeviceChoice::Cuda)).unwrap()
}

#[test]
fn the_graph_matches_the_cpu_in_every_cell_as_pictures_change_size() {
    let options = DetectorOptions { confidence: Some(0.0), ..Default::default() };
    for (arch, size) in [
        (Arch::YoloxNano, Size::new(416, 416)),
        (Arch::YoloxTiny, Size::new(96, 160)),
        (Arch::YoloxS, Size::new(640, 480)),
    ] {
        let model = Model::untrained(arch, size).unwrap();
        let [mut fast, mut exact] =
            [gpu(), Hardware::Cpu(Cpu::default())].map(|on| Detector::on(on, &model, &options).unwrap());
        for source in [size, Size::new(1280, 960), Size::new(1280, 960), Size::new(333, 517), size] {
            let [fast, exact] = [&mut fast, &mut exact].map(|detector| {
                let found = detector.candidates(&test_card(source)).unwrap();
                // Rounding decides whether a box at the padding's edge is kept, so only inner ones are compared.
                let inner = |found: &&Detection| {
                    found.bounds.x1 < source.width as f32 && found.bounds.y1 < source.height as f32
                };
                (found.iter().filter(inner).cloned().collect::<Vec<_>>(), found)
            });
            let twin = |found: &Detection| {
                fast.1.iter().max_by(|a, b| a.bounds.iou(found.bounds).total_cmp(&b.bounds.iou(found.bounds))).unwrap()
            };
            let pairs: Vec<_> = exact.0.iter().step_by(7).map(|exact| (twin(exact), exact)).collect();
            assert!(
                pairs.len() > 10 && pairs.iter().all(|(fast, exact)| fast.bounds.iou(exact.bounds) > 0.97),
                "{arch} from {source}"
            );
            let (got, wanted): (Vec<_>, Vec<_>) = pairs.iter().map(|(fast, exact)| (fast.score, exact.score)).unzip();
            assert!(relative_error(&got, &wanted) < 0.01, "{arch} from {source}: {}", relative_error(&got, &wanted));
        }
    }
}

#[test]
fn the_start_up_check_notices_one_wrong_layer() {
    let hardware = gpu();
    let Hardware::Cuda(gpu) = &hardware else { unreachable!() };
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
