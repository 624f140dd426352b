//! Runs the numbered scenarios against a valve board, and writes a report. See `docs/hil-tests.md`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::RangedU64ValueParser;
use hil_tests::board::device::{Physical, Renode, Simulated};
use hil_tests::board::{Bench, Device, Options, Report, SCENARIO_COUNT, Verdict, blow_for_ever, run_scenario};
use potato_sorter::config::Config;
use potato_sorter::drivers::serial::BoardPort;
use potato_sorter::files;

/// Tests a valve board: the simulated one, unless --renode or --port is given
#[derive(Parser)]
struct Args {
    /// Run this firmware image in Renode
    #[arg(long, value_name = "ELF", conflicts_with = "port")]
    renode: Option<PathBuf>,
    /// The serial port of a physical board
    #[arg(long)]
    port: Option<PathBuf>,
    /// The physical board's rig, for its nozzles, valve limits, encoder and baud rate [default: the reference rig]
    #[arg(long, value_name = "FILE", requires = "port")]
    config: Option<PathBuf>,
    /// You will work the physical board's switches when asked
    #[arg(long, requires = "port")]
    attended: bool,
    /// Everyone is clear of the jets, and the physical board's valves may open
    #[arg(long, requires = "config")]
    fire_valves: bool,
    /// The potato-sorter program, for the scenarios that run it
    #[arg(long, value_name = "PROGRAM")]
    sorter: Option<PathBuf>,
    /// Run only these scenarios
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=SCENARIO_COUNT as u64))]
    only: Vec<usize>,
    /// Where to write the page of results
    #[arg(long, value_name = "FILE", default_value = "hil-report.html")]
    report: PathBuf,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    /// Run no scenario: print the name of a port on which any host can meet the board, until Ctrl-C
    #[arg(long, conflicts_with = "port")]
    serve: bool,
    /// Be the host that a scenario kills or freezes
    #[arg(long, hide = true, num_args = 2, value_names = ["SETTINGS", "PORT"])]
    blow: Vec<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let [settings, port] = &args.blow[..] {
        return blow_for_ever(port, serde_json::from_str(&settings.to_string_lossy())?);
    }
    files::ensure_spares(&args.report, [&args.renode, &args.port, &args.config, &args.sorter].into_iter().flatten())?;
    let config = args.config.as_deref().map(Config::load).transpose()?;
    let settings = config.as_ref().map(|config| config.control().board()).unwrap_or_default();
    let device: Box<dyn Device> = match (args.renode, args.port) {
        (Some(image), _) => Box::new(Renode::start(&image)?),
        (None, Some(port)) => {
            let usual = config.and_then(|config| config.board).unwrap_or_else(|| BoardPort::at(&port));
            Box::new(Physical::open(&BoardPort { port, ..usual }, settings)?)
        }
        (None, None) => Box::new(Simulated::default()),
    };
    if args.serve {
        let bench = Bench::free_running(device)?;
        println!("{}", bench.port().display());
        loop {
            bench.wait_ms(100)?;
            bench.state().trace.forget();
        }
    }

    let bench = Bench::start(device)?;
    let blower = vec![std::env::current_exe()?, "--blow".into(), serde_json::to_string(&settings)?.into()];
    let options =
        Options { settings, blower, sorter: args.sorter, attended: args.attended, may_fire: args.fire_valves };
    let mut report = Report { board: bench.description.clone(), outcomes: Vec::new() };
    for number in (1..=SCENARIO_COUNT).filter(|number| args.only.is_empty() || args.only.contains(number)) {
        let outcome = run_scenario(number, &bench, &options);
        eprintln!("{outcome}");
        report.outcomes.push(outcome);
    }
    files::replace(&args.report, |file| Ok(file.write_all(report.page()?.as_bytes())?))?;
    println!("{}", if args.json { serde_json::to_string(&report)? } else { report.summary() });
    ensure!(report.count(Verdict::Failed) == 0, "a scenario has failed; see {}", args.report.display());
    Ok(())
}
