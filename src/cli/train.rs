//! `train`: a model from labelled pictures.

use std::fmt;
use std::io::{IsTerminal, stderr};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use serde::Serialize;

use super::Output;
use super::interrupt::interrupts;
use super::model_args::{ComputeArgs, between, count};
use crate::dataset::{Dataset, class_key};
use crate::domain::{Class, Role, Size};
use crate::eval::{CocoMetrics, evaluate};
use crate::files;
use crate::net::{Arch, Hardware, Weights};
use crate::train::{CLASS_WEIGHT, Optimiser, Progress, Recipe, Training};
use crate::vision::{Model, Provenance, Thresholds};

#[derive(Args)]
pub struct Train {
    /// A VOC folder
    dataset: PathBuf,
    /// The bundle to write. After a stop or a kill, the same command carries on
    #[arg(long)]
    out: PathBuf,
    /// [default: that of --init, or yolox-nano]
    #[arg(long, value_enum)]
    arch: Option<Arch>,
    /// The network's input, each side a multiple of 32 [default: that of --init, or of the architecture]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    #[arg(long, default_value_t = 40, value_parser = count(100_000))]
    epochs: usize,
    #[arg(long, default_value_t = 8, value_parser = count(1024))]
    batch: usize,
    /// Start from this bundle or official .pth
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,
    /// The classes to eject; all others are kept [default: those that --init ejects, clod and stone]
    #[arg(long, value_delimiter = ',', value_name = "CLASS,...")]
    eject: Option<Vec<String>>,
    #[arg(long, value_enum, default_value_t)]
    optimiser: Optimiser,
    /// How much naming an object counts in the loss; the official loss has 1
    #[arg(long, default_value_t = CLASS_WEIGHT, value_parser = between(0.01, 100.0))]
    class_weight: f32,
    /// The highest learning rate [default: 0.008 for Nano and Tiny, else 0.003; 0.001 with --init; with sgd, 0.01 for every 64 in a batch]
    #[arg(long, value_parser = between(1e-7, 1.0))]
    rate: Option<f32>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    compute: ComputeArgs,
}

#[derive(Serialize)]
struct Trained {
    out: String,
    seconds: f64,
    parameters: usize,
    classes: Vec<Class>,
    val: Option<CocoMetrics>,
}

impl Train {
    pub fn run(self, output: Output) -> Result<()> {
        let began = Instant::now();
        self.compute.limit_threads()?;
        ensure!(!self.out.is_dir(), "--out {} is a folder; a bundle is one file", self.out.display());
        files::ensure_spares(&self.out, &self.init)?;
        let dataset = Dataset::open(&self.dataset)?;
        dataset.cautions.iter().for_each(|caution| eprintln!("{caution}"));
        let samples = dataset.split("train")?;
        let labelled = samples.iter().any(|sample| !sample.labels.is_empty());
        ensure!(labelled, "{} has no labelled object to train on", self.dataset.display());
        let start = self.starting_model(&dataset, samples.len())?;
        let recipe = Recipe {
            arch: start.arch,
            size: start.input_size,
            pictures: samples.len(),
            epochs: self.epochs,
            batch: self.batch,
            class_weight: self.class_weight,
            optimiser: self.optimiser,
            rate: self.rate.unwrap_or(self.optimiser.usual_rate(start.arch, self.batch, self.init.is_some())),
            seed: self.seed,
        };
        let hardware = Hardware::open(self.compute.device)?;
        eprintln!("Training {} at {} on {} pictures, on {hardware}.", recipe.arch, recipe.size, recipe.pictures);
        let interrupts = interrupts()?;
        let mut show = progress_display(&recipe)?;
        let training =
            Training { recipe: &recipe, samples: &samples, start: &start, hardware: &hardware, out: &self.out };
        let trained = training.run(move |progress| {
            show(progress);
            if interrupts.try_recv().is_ok() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let Some(model) = trained else { bail!("stopped; the same command carries on from here") };
        let val =
            dataset.split("val").ok().map(|_| evaluate(hardware, &model, &self.compute.options(), &dataset, "val"));
        output.print(&Trained {
            val: val
                .transpose()
                .with_context(|| format!("{} is written, but was not evaluated", self.out.display()))?,
            out: self.out.display().to_string(),
            seconds: began.elapsed().as_secs_f64(),
            parameters: model.graph().parameter_count(),
            classes: model.classes,
        })
    }

    fn starting_model(&self, dataset: &Dataset, pictures: usize) -> Result<Model> {
        let init = self.init.as_deref().map(Model::load).transpose()?;
        let arch = self.arch.or(init.as_ref().map(|init| init.arch)).unwrap_or(Arch::YoloxNano);
        let input_size = self.size.or(init.as_ref().map(|init| init.input_size)).unwrap_or(arch.usual_size());
        let known = init.as_ref().map_or(&[][..], |init| &init.classes);
        let inherited: Vec<_> =
            dataset.classes.iter().map(|name| known.iter().position(|class| class_key(&class.name) == *name)).collect();
        let mut classes: Vec<_> = dataset.classes.iter().map(|name| Class::named(name)).collect();
        for (class, inherited) in classes.iter_mut().zip(&inherited) {
            class.role = inherited.map_or(class.role, |index| known[index].role);
        }
        self.apply_eject(&mut classes)?;
        let mut weights = Weights::random(&arch.graph(classes.len()), self.seed)?;
        if let Some((init, path)) = init.zip(self.init.as_ref()) {
            ensure!(init.arch == arch, "{} is a {}, so it cannot start a {arch}", path.display(), init.arch);
            weights.inherit(&init.weights, &inherited)?;
        }
        let provenance = Provenance {
            dataset: name(&self.dataset),
            pictures,
            epochs: self.epochs,
            init: self.init.as_deref().map(name),
        };
        Ok(Model {
            arch,
            input_size,
            classes,
            thresholds: Thresholds::default(),
            tuned: Default::default(),
            provenance: Some(provenance),
            weights,
        })
    }

    fn apply_eject(&self, classes: &mut [Class]) -> Result<()> {
        let names = classes.iter().map(|class| class.name.as_str()).collect::<Vec<_>>().join(", ");
        if let Some(eject) = &self.eject {
            classes.iter_mut().for_each(|class| class.role = Role::Keep);
            for name in eject {
                let class = classes.iter_mut().find(|class| class.name == class_key(name));
                let missing =
                    || format!("--eject names `{name}`, but the classes of {} are: {names}", self.dataset.display());
                class.with_context(missing)?.role = Role::Eject;
            }
        }
        if classes.iter().all(|class| class.role == Role::Eject) {
            eprintln!("This model knows nothing to keep, so it may eject potatoes. Its classes are: {names}");
        } else if classes.iter().all(|class| class.role == Role::Keep) {
            eprintln!("This model will eject nothing. Use --eject to name the impurities among: {names}");
        }
        Ok(())
    }
}

/// Only the last part of a path goes into a bundle, which may be shared.
fn name(path: &Path) -> String {
    path.canonicalize().unwrap_or_default().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A bar on a terminal, and a line for each epoch.
fn progress_display(recipe: &Recipe) -> Result<impl FnMut(Progress)> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left, loss {msg}")?;
    let bar =
        ProgressBar::new(recipe.steps() as u64).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let (mut sum, mut steps) = (0.0, 0.0);
    Ok(move |progress: Progress| {
        let first = bar.position() == 0;
        bar.set_position(progress.steps as u64);
        if first {
            bar.reset_eta();
            if progress.steps > 1 {
                bar.suspend(|| eprintln!("Resumed after step {} of {}.", progress.steps - 1, recipe.steps()));
            }
        }
        (sum, steps) = (sum + progress.losses.total(), steps + 1.0);
        bar.set_message(format!("{:.3}", sum / steps));
        if progress.steps.is_multiple_of(recipe.steps_per_epoch()) {
            let left =
                if stderr().is_terminal() { String::new() } else { format!(", {} left", HumanDuration(bar.eta())) };
            let epoch = progress.steps / recipe.steps_per_epoch();
            bar.suspend(|| eprintln!("epoch {epoch}/{}: loss {:.3}{left}", recipe.epochs, sum / steps));
            (sum, steps) = (0.0, 0.0);
        }
    })
}

impl fmt::Display for Trained {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Wrote {} after {:.0} s: {} parameters.", self.out, self.seconds, self.parameters)?;
        for (role, verb) in [(Role::Keep, "keeps"), (Role::Eject, "ejects")] {
            let names: Vec<_> =
                self.classes.iter().filter(|class| class.role == role).map(|class| class.name.as_str()).collect();
            write!(f, " It {verb} {}.", if names.is_empty() { "nothing".to_owned() } else { names.join(", ") })?;
        }
        self.val.map_or(Ok(()), |val| write!(f, "\nOn val: {val}"))
    }
}
