//! A model made ready to run on one device.

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use clap::ValueEnum;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::decode::decode;
use super::{Letterbox, Model, Thresholds};
use crate::domain::{Class, Detection, Picture, Size};
use crate::net::cpu::CpuPlan;
use crate::net::{Cell, DeviceChoice, Fit, Graph, Hardware, Weights, reference};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Engine {
    /// The compiled plan
    #[default]
    Plan,
    /// Plain candle operations: slow, for checking the plan
    Reference,
}

/// What is `None` comes from the model, or from the machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct DetectorOptions {
    pub device: Option<DeviceChoice>,
    pub engine: Engine,
    pub threads: Option<usize>,
    pub size: Option<Size>,
    /// The least score, for every class.
    pub confidence: Option<f32>,
    pub nms_iou: Option<f32>,
    /// Boxes too weak for their class are given too, down to this score. They never suppress one that is strong enough.
    pub floor: Option<f32>,
}

/// Build it on the thread that will use it: a CUDA graph cannot move to another.
pub struct Detector {
    runner: Runner,
    hardware: Hardware,
    fit: Fit,
    letterbox: Letterbox,
    classes: Vec<Class>,
    thresholds: Thresholds,
    floor: Option<f32>,
}

enum Runner {
    Host(Box<HostRunner>),
    #[cfg(feature = "cuda")]
    Cuda(Box<super::cuda::CudaRunner>),
}

/// Letterboxes and decodes on the CPU.
pub(super) struct HostRunner {
    network: Network,
    pool: ThreadPool,
    input: Vec<u8>,
    cells: Vec<Cell>,
    cell_width: usize,
}

enum Network {
    Plan(CpuPlan),
    Reference { graph: Graph, weights: Weights, device: Device },
}

impl Detector {
    /// On CUDA, fails unless the plan agrees with the reference path on a test card.
    pub fn new(model: &Model, options: &DetectorOptions) -> Result<Self> {
        Self::on(Hardware::open(options.device)?, model, options)
    }

    pub fn on(hardware: Hardware, model: &Model, options: &DetectorOptions) -> Result<Self> {
        let size = options.size.unwrap_or(model.input_size);
        model.graph().check_size(size)?;
        let runner = match (&hardware, options.engine) {
            #[cfg(feature = "cuda")]
            (Hardware::Cuda(gpu), Engine::Plan) => {
                let mut runner = super::cuda::CudaRunner::new(gpu, model, size)?;
                runner.check_against(&mut HostRunner::new(&hardware, model, size, options)?)?;
                Runner::Cuda(Box::new(runner))
            }
            _ => Runner::Host(Box::new(HostRunner::new(&hardware, model, size, options)?)),
        };
        let thresholds = Thresholds {
            potato_conf: options.confidence.unwrap_or(model.thresholds.potato_conf),
            impurity_conf: options.confidence.unwrap_or(model.thresholds.impurity_conf),
            nms_iou: options.nms_iou.unwrap_or(model.thresholds.nms_iou),
        };
        let fit = model.arch.head().fit();
        let (letterbox, classes) = (Letterbox::new(size, size, fit), model.classes.clone());
        Ok(Self { runner, hardware, fit, letterbox, classes, thresholds, floor: options.floor })
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    /// One box for each object, best first, in the picture's pixels. An output that is not finite is an error.
    pub fn detect(&mut self, picture: &Picture) -> Result<Vec<Detection>> {
        let candidates = self.candidates(picture)?;
        Ok(self.thresholds.sift(candidates, &self.classes))
    }

    /// As [`Self::detect`], before suppression.
    pub fn candidates(&mut self, picture: &Picture) -> Result<Vec<Detection>> {
        let source = Size::of(picture);
        ensure!(source.area() > 0, "the picture is empty");
        if self.letterbox.source != source {
            self.letterbox = Letterbox::new(source, self.letterbox.input, self.fit);
        }
        let floor = self.floor.unwrap_or(self.thresholds.potato_conf.min(self.thresholds.impurity_conf));
        let mut found = match &mut self.runner {
            Runner::Host(runner) => runner.run(picture, &self.letterbox, floor)?,
            #[cfg(feature = "cuda")]
            Runner::Cuda(runner) => runner.run(picture, &self.letterbox, floor)?,
        };
        found.retain_mut(|detection| {
            detection.bounds = self.letterbox.to_source(detection.bounds);
            let is_wanted = self.floor.is_some() || self.thresholds.passes(detection, &self.classes);
            // A box that lies wholly in the padding is of nothing.
            is_wanted && detection.bounds.clipped(source).area() > 0.0
        });
        Ok(found)
    }
}

impl HostRunner {
    /// Where the hardware is a GPU, this is the reference path on it.
    pub(super) fn new(hardware: &Hardware, model: &Model, size: Size, options: &DetectorOptions) -> Result<Self> {
        let threads = ThreadPoolBuilder::new().num_threads(options.threads.unwrap_or(0));
        let (graph, pool) = (model.graph(), threads.thread_name(|n| format!("network-{n}")).build()?);
        let (cells, cell_width) = (graph.cells(size), graph.cell_width());
        let network = match (hardware, options.engine) {
            (Hardware::Cpu(cpu), Engine::Plan) => {
                Network::Plan(pool.install(|| CpuPlan::compile(*cpu, &graph, &model.weights, size))?)
            }
            _ => Network::Reference { graph, weights: model.weights.clone(), device: hardware.device() },
        };
        Ok(Self { network, pool, input: vec![0; 3 * size.area()], cells, cell_width })
    }

    /// The cells that reach `floor`, in order, in input pixels.
    pub(super) fn run(&mut self, picture: &Picture, letterbox: &Letterbox, floor: f32) -> Result<Vec<Detection>> {
        let Self { network, pool, input, cells, cell_width } = self;
        match network {
            Network::Plan(plan) => {
                pool.install(|| decode(plan.run(letterbox.fitted(picture, input))?, cells, *cell_width, floor))
            }
            Network::Reference { graph, weights, device } => {
                let bytes = pool.install(|| letterbox.fitted(picture, input));
                let pictures =
                    Tensor::from_slice(bytes, (1, letterbox.input.height, letterbox.input.width, 3), device)?;
                let raw = reference::predict(graph, weights, &pictures)?.flatten_all()?.to_vec1()?;
                decode([&raw[..]], cells, *cell_width, floor)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::Arch;
    use crate::vision::test_card;

    #[test]
    fn the_networks_first_channel_is_blue() {
        let mut model = Model::untrained(Arch::YoloxNano, Size::new(64, 64)).unwrap();
        let first_channels =
            Tensor::new([1f32, 0.0, 0.0].repeat(4), &Device::Cpu).unwrap().reshape((1, 12, 1, 1)).unwrap();
        let stem = model.weights.0.get_mut("backbone.backbone.stem.conv.conv.weight").unwrap();
        *stem = stem.broadcast_mul(&first_channels).unwrap();
        for engine in [Engine::Plan, Engine::Reference] {
            let options = DetectorOptions { engine, floor: Some(0.0), ..Default::default() };
            let mut detector = Detector::new(&model, &options).unwrap();
            let [black, yellow, blue] = [[0, 0, 0], [200, 200, 0], [0, 0, 200]]
                .map(|rgb| detector.candidates(&Picture::from_pixel(64, 64, image::Rgb(rgb))).unwrap());
            assert!(black == yellow && black != blue, "{engine:?}");
        }
    }

    #[test]
    fn weights_that_overflow_are_an_error_and_never_an_empty_belt() {
        let mut model = Model::untrained(Arch::YoloxNano, Size::new(64, 64)).unwrap();
        for (_, tensor) in
            model.weights.0.iter_mut().filter(|(name, _)| name.contains("dark3") && name.ends_with("conv.weight"))
        {
            *tensor = (&*tensor * 1e12).unwrap();
        }
        for hardware in crate::net::testing::all_hardware() {
            for engine in [Engine::Plan, Engine::Reference] {
                let detector =
                    Detector::on(hardware.clone(), &model, &DetectorOptions { engine, ..Default::default() });
                let found = detector.and_then(|mut detector| detector.detect(&test_card(Size::new(80, 60))));
                assert!(format!("{:#}", found.unwrap_err()).contains("not finite"), "{hardware}, {engine:?}");
            }
        }
    }
}
