use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;

use super::{Simulation, percent};
use crate::cli::model_args::ModelArgs;
use crate::control::Method;
use crate::domain::Class;
use crate::runtime::{Trial, run_trial};
use crate::sim::{Machine, SimulatorSettings, Studio, modelled_detections};
use crate::vision::{Detector, Model};

const ERROR_PCT: f32 = 30.0;

#[derive(clap::Args)]
pub struct Args {
    /// The rig and crop to start from [default: configs/demo.toml, built in]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Simulated time for each scenario and method
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: u32,
    /// [default: the config's]
    #[arg(long)]
    seed: Option<u64>,
    /// Run the network on painted pictures, in place of a modelled detector; far slower. --model implies it
    #[arg(long)]
    pictures: bool,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Serialize)]
pub struct Comparison {
    seconds: u32,
    detector: &'static str,
    scenarios: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    scenario: &'static str,
    controller: Figures,
    plain: Figures,
}

#[derive(Serialize)]
struct Figures {
    loss_pct_by_weight: Option<f64>,
    removal_pct_by_weight: Option<f64>,
    air_ms_per_removal: Option<f64>,
    #[serde(flatten)]
    trial: Trial,
}

fn scenarios(base: &SimulatorSettings) -> [(&'static str, SimulatorSettings); 6] {
    let rod_web = SimulatorSettings {
        rod_web: true,
        haulm_per_m2: 3.0,
        hands_per_minute: 6.0,
        stops_per_minute: 1.0,
        ..base.clone()
    };
    // Weak jets and dense objects err the same way, so together they make the worst cases.
    let off = |push: f32, delay: f32| SimulatorSettings {
        force_error_pct: push * ERROR_PCT,
        density_error_pct: -push * ERROR_PCT,
        delay_error_pct: delay * ERROR_PCT,
        ..base.clone()
    };
    [
        ("as configured", base.clone()),
        ("rod web", rod_web),
        ("force -30%, density +30%, delay +30%", off(-1.0, 1.0)),
        ("force -30%, density +30%, delay -30%", off(-1.0, -1.0)),
        ("force +30%, density -30%, delay +30%", off(1.0, 1.0)),
        ("force +30%, density -30%, delay -30%", off(1.0, -1.0)),
    ]
}

impl Args {
    pub fn run(self) -> Result<Comparison> {
        let Simulation { rig, mut simulator, .. } = Simulation::load(self.config.as_deref())?;
        simulator.seed = self.seed.unwrap_or(simulator.seed);
        let model = (self.pictures || self.model.model.is_some()).then(|| self.model.load()).transpose()?;
        let scenarios = scenarios(&simulator);
        let progress = ProgressBar::new(2 * scenarios.len() as u64);
        let figures = |simulator: &SimulatorSettings, method| {
            let mut rig = rig.clone();
            rig.sorting.method = method;
            let simulation = Simulation { machine: Machine::new(&rig, simulator)?, rig, simulator: simulator.clone() };
            self.trial(&simulation, model.as_ref()).inspect(|_| progress.inc(1)).map(Figures::of)
        };
        let row = |(scenario, simulator): &(&'static str, _)| {
            Ok(Row {
                scenario,
                controller: figures(simulator, Method::Tracked)?,
                plain: figures(simulator, Method::Plain)?,
            })
        };
        // The network has threads of its own.
        let (detector, scenarios) = match model {
            Some(_) => ("the network on painted pictures", scenarios.iter().map(row).collect::<Result<_>>()?),
            None => ("a modelled detector", scenarios.par_iter().map(row).collect::<Result<_>>()?),
        };
        progress.finish_and_clear();
        Ok(Comparison { seconds: self.seconds, detector, scenarios })
    }

    fn trial(&self, Simulation { rig, simulator, machine }: &Simulation, model: Option<&Model>) -> Result<Trial> {
        let Some(model) = model else {
            return run_trial(rig, simulator, self.seconds, &Class::harvest(), |frame| {
                Ok(modelled_detections(frame, machine))
            });
        };
        let (mut studio, mut detector) =
            (Studio::new(machine, simulator), Detector::new(model, &self.model.sorting_options())?);
        run_trial(rig, simulator, self.seconds, &model.classes, |frame| detector.detect(&studio.photograph(frame)))
    }
}

impl Figures {
    fn of(trial: Trial) -> Self {
        let (score, removed) = (trial.score, trial.score.impurities.ejected);
        Self {
            loss_pct_by_weight: score.potatoes.ejected_pct(),
            removal_pct_by_weight: score.impurities.ejected_pct(),
            air_ms_per_removal: (removed > 0).then(|| score.air_ms / removed as f64),
            trial,
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Simulated: {} s of the same crop for each method, with {}.\n", self.seconds, self.detector)?;
        writeln!(f, "{:<38}{:>20}{:>20}{:>20}", "", "Loss by weight", "Removal by weight", "Air ms a removal")?;
        write!(f, "{:<38}{}", "Scenario", "  controller   plain".repeat(3))?;
        for Row { scenario, controller, plain } in &self.scenarios {
            let both = [controller, plain];
            let loss = both.map(|figures| percent(figures.loss_pct_by_weight, 3));
            let removal = both.map(|figures| percent(figures.removal_pct_by_weight, 1));
            let air = both.map(|figures| figures.air_ms_per_removal.map_or("-".into(), |ms| format!("{ms:.0}")));
            write!(f, "\n{scenario:<38}")?;
            [loss, removal, air].iter().try_for_each(|[ours, plain]| write!(f, "{ours:>12}{plain:>8}"))?;
        }
        Ok(())
    }
}
