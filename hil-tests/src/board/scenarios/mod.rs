//! The list of scenarios, and what each has to work with.

mod faults;
mod panel;
mod sorting;
mod timing;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use potato_sorter_firmware_proto::{BoardSettings, Inputs};

use super::device::{Kind, Mishap, Stimulus};
use super::host::Host;
use super::report::Series;
use super::{Bench, Outcome, Verdict};

type Scenario = fn(&mut Run) -> Result<()>;

pub const SCENARIO_COUNT: usize = SCENARIOS.len();
const SCENARIOS: [(&str, Scenario); 20] = [
    ("Handshake and round trip", timing::handshake),
    ("Pulses on every nozzle", timing::every_nozzle),
    ("Pulses from a full queue", timing::full_queue),
    ("Pulses with the encoder reversed", timing::reversed_encoder),
    ("Pulses from a sprocket sensor, and a dead stop", timing::sprocket),
    ("1% of frames corrupted, dropped or repeated", timing::faulty_link),
    ("Arm button and air pressure", panel::switches),
    ("Test fire", panel::test_fire),
    ("Lamp and buzzer", panel::lamp_and_buzzer),
    ("Exposure latch", panel::exposure),
    ("Emergency stop", faults::emergency_stop),
    ("Board reset", |run| faults::mishap(run, Mishap::Reset)),
    ("Cable pulled", faults::cable_pulled),
    ("Host killed", faults::host_killed),
    ("Control loop frozen", faults::host_frozen),
    ("Firmware hung: watchdog", |run| faults::mishap(run, Mishap::Hang)),
    ("Firmware's hard fault", |run| faults::mishap(run, Mishap::HardFault)),
    ("Firmware's panic", |run| faults::mishap(run, Mishap::DeadAlarm)),
    ("The sorter drives 32 nozzles at 2 m/s", |run| sorting::sort(run, 0.0)),
    ("The sorter over a link that spoils 1% of frames", |run| sorting::sort(run, 0.01)),
];

#[derive(Default)]
pub struct Options {
    pub settings: BoardSettings,
    /// The program and arguments that, with a port added, run [`blow_for_ever`](super::blow_for_ever).
    pub blower: Vec<PathBuf>,
    /// The `potato-sorter` program.
    pub sorter: Option<PathBuf>,
    /// A person will work a physical board's switches when asked.
    pub attended: bool,
    /// A physical board's valves may open.
    pub may_fire: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("It needs {0}.")]
struct Skipped(&'static str);

struct Run<'a> {
    bench: &'a Bench,
    options: &'a Options,
    notes: Vec<String>,
    series: Vec<Series>,
}

/// Scenarios are numbered from 1.
pub fn run_scenario(number: usize, bench: &Bench, options: &Options) -> Outcome {
    let (title, scenario) = SCENARIOS[number - 1];
    let mut run = Run { bench, options, notes: Vec::new(), series: Vec::new() };
    let ending = run.start_afresh().and_then(|()| scenario(&mut run));
    let verdict = match &ending {
        Ok(()) => Verdict::Passed,
        Err(error) if error.is::<Skipped>() => Verdict::Skipped,
        Err(_) => Verdict::Failed,
    };
    run.notes.extend(ending.err().map(|error| format!("{error:#}")));
    Outcome { number, title, verdict, notes: run.notes, series: run.series }
}

impl Run<'_> {
    fn start_afresh(&self) -> Result<()> {
        self.bench.plug_in()?;
        self.bench.change(|state| {
            let reset = Stimulus { mishap: Some(Mishap::Reset), ..Stimulus::default() };
            (state.stimulus, state.wire.fault_share, state.wire.faults) = (reset, 0.0, 0);
            (state.waits_for_host, state.pace) = (false, Bench::REAL_TIME);
        })?;
        self.bench.wait_ms(20)?;
        self.bench.change(|state| {
            state.trace.forget();
            state.stimulus.belt_step = 1;
        })?;
        Ok(())
    }

    fn sees_pins(&self) -> bool {
        self.bench.kind != Kind::Physical
    }

    fn need(&self, present: bool, what: &'static str) -> Result<()> {
        ensure!(present, Skipped(what));
        Ok(())
    }

    fn need_pins(&self) -> Result<()> {
        self.need(self.sees_pins(), "a simulated or emulated board")
    }

    fn need_hands(&self) -> Result<()> {
        self.need(self.sees_pins() || self.options.attended, "a person at the switches: give --attended")
    }

    fn need_valves(&self) -> Result<()> {
        self.need(self.sees_pins() || self.options.may_fire, "leave to open real valves: give --fire-valves")
    }

    fn connect(&self) -> Result<Host> {
        self.connect_with(self.options.settings)
    }

    fn connect_with(&self, settings: BoardSettings) -> Result<Host> {
        let mut host = Host::connect(&self.bench.port(), settings, self.bench.clock())?;
        host.run_ms(self.bench, 30)?;
        Ok(host)
    }

    /// For scenarios that fire shots. Gives the belt's ticks a millisecond.
    fn need_belt(&self, host: &mut Host) -> Result<f64> {
        self.need_valves()?;
        let (first, last) = (host.run_ms(self.bench, 0)?, host.run_ms(self.bench, 50)?);
        let ticks = last.ticks.wrapping_sub(first.ticks) as i32;
        self.need(ticks > 0, "the belt to run forward")?;
        Ok(1e3 * f64::from(ticks) / (last.time_us - first.time_us) as f64)
    }

    /// Works a switch, or asks the person to. Gives the time of the former.
    fn switch(&self, request: &str, change: impl FnOnce(&mut Inputs)) -> Result<u64> {
        if !self.sees_pins() {
            eprintln!(">>> {request}");
        }
        self.bench.change(|state| change(&mut state.stimulus.inputs))
    }

    fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Adds histograms to the report, and then fails if any has a value past its limit.
    fn measure(&mut self, series: impl IntoIterator<Item = Series>) -> Result<()> {
        self.series.extend(series.into_iter().filter(|series| !series.values.is_empty()));
        for Series { name, limit, values, .. } in &self.series {
            ensure!(
                limit.is_none_or(|limit| values.iter().all(|value| value.abs() <= limit)),
                "{name} is past its limit"
            );
        }
        Ok(())
    }
}
