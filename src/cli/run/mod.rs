//! `run`: sorts in real time, on a real rig or the simulated harvester.

mod keyboard;
mod status_line;
mod summary;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crossbeam::channel::never;

use super::interrupt::interrupts;
use super::model_args::ModelArgs;
use super::output::Output;
use super::rig::{Connected, Rig};
use crate::control::{Budget, State};
use crate::runtime::{Sorter, Stopped};
use status_line::StatusLine;
use summary::Summary;

const WATCH_EVERY: Duration = Duration::from_millis(25);

#[derive(clap::Args)]
pub struct Args {
    /// The rig; one that names no camera and valves is simulated [default: configs/demo.toml, built in]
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
        let inference = self.model.start_inference(self.model.load_for_sorting()?, &mut rig)?;
        let Connected { hardware, harvester } = file.connect()?;
        let mut status_line = StatusLine::new();
        let place = if harvester.is_some() { "Simulated harvester" } else { "Real rig" };
        status_line.say(format_args!("{place}, with {}. Ctrl-C stops.", hardware.board));
        status_line.say(format_args!("The {}.", Budget::of(&rig)));
        let sorter = Sorter::start(&rig, hardware, inference)
            .with_context(|| format!("cannot start the rig of {}", file.name.display()))?;
        // Only simulated valves arm themselves.
        let typed = if harvester.is_some() { sorter.arm().map(|()| never())? } else { keyboard::orders()? };

        let stalled_us = || harvester.as_ref().map_or(0, |harvester| harvester.clock().stalled_us());
        let score = || harvester.as_ref().map(|harvester| harvester.bench().harvester.score());
        let (started, stalled_before_us) = (Instant::now(), stalled_us());
        while sorter.is_running() {
            let left = self.seconds.map_or(WATCH_EVERY, |seconds| seconds.saturating_sub(started.elapsed()));
            if left.is_zero() || interrupts.recv_timeout(left.min(WATCH_EVERY)).is_ok() {
                break;
            }
            typed.try_iter().try_for_each(|order| sorter.order(order))?;
            let Some(report) = sorter.poll_report() else { continue };
            // Nobody can arm a simulated harvester again.
            if harvester.is_some() && matches!(report.state, State::Faulted(_)) {
                break;
            }
            status_line.show(&report, score());
        }
        let Stopped { report, valves_closed } = sorter.stop()?;
        drop(status_line);
        output.print(&Summary::new(&report, valves_closed, score(), stalled_us() - stalled_before_us))?;
        if let State::Faulted(_) = report.state {
            bail!("{}", report.state_and_cause());
        }
        ensure!(
            valves_closed,
            "the valve board did not confirm that it is disarmed; its heartbeat timeout closes the valves"
        );
        Ok(())
    }
}
