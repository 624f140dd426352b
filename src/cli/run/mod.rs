//! `run`: sorts the simulated harvester in real time.

mod status_line;
mod summary;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::interrupt::interrupts;
use super::model_args::ModelArgs;
use super::output::Output;
use super::rig::{Connected, Rig};
use crate::control::{Budget, State};
use crate::runtime::{Inference, Sorter, Stopped};
use crate::vision::Detector;
use status_line::StatusLine;
use summary::Summary;

const WATCH_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// The rig to simulate [default: configs/demo.toml, built in]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Stop after this long [default: on Ctrl-C]
    #[arg(long, value_name = "N", value_parser = positive_seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    model: ModelArgs,
}

fn positive_seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number above zero")
}

impl Args {
    pub fn run(self, output: Output) -> Result<()> {
        let interrupts = interrupts()?;
        let file = Rig::load(self.config.as_deref())?;
        let mut rig = file.config.control();
        let (model, options) = (self.model.load_for_sorting()?, self.model.sorting_options());
        rig.tuning = model.tuning();
        let inference = Inference::start(model.classes.clone(), rig.camera.size, move || {
            let mut detector = Detector::new(&model, &options)?;
            Ok(move |picture: &_| detector.detect(picture))
        })
        .with_context(|| format!("cannot sort with {}", self.model.name().display()))?;

        let Connected { hardware, harvester } = file.connect()?;
        let harvester = harvester.context("`run` only simulates")?;
        let mut status_line = StatusLine::new();
        status_line.say(format_args!("Simulated harvester, with {}. Ctrl-C stops.", hardware.board));
        status_line.say(format_args!("The {}.", Budget::of(&rig)));
        let sorter = Sorter::start(&rig, hardware, inference)?;
        // Only simulated valves arm themselves.
        sorter.arm()?;

        let (started, stalled_before_us) = (Instant::now(), harvester.clock().stalled_us());
        while sorter.is_running() {
            let left = self.seconds.map_or(WATCH_EVERY, |seconds| seconds.saturating_sub(started.elapsed()));
            if left.is_zero() || interrupts.recv_timeout(left.min(WATCH_EVERY)).is_ok() {
                break;
            }
            if let Some(report) = sorter.poll_report() {
                let score = harvester.bench().harvester.score();
                status_line.show(&report, &score);
                if matches!(report.state, State::Faulted(_)) {
                    break;
                }
            }
        }
        let Stopped { report, valves_closed } = sorter.stop()?;
        drop(status_line);
        let score = harvester.bench().harvester.score();
        output.print(&Summary::new(
            &report,
            score,
            valves_closed,
            harvester.clock().stalled_us() - stalled_before_us,
        ))?;
        if let State::Faulted(_) = report.state {
            bail!(
                "{}{}",
                report.state,
                report.fault_cause.map(|cause| format!("\nCause: {cause}")).unwrap_or_default()
            );
        }
        ensure!(
            valves_closed,
            "the valve board did not confirm that it is disarmed; its heartbeat timeout closes the valves"
        );
        Ok(())
    }
}
