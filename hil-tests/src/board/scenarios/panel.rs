//! The switches, the lamp, the buzzer and the camera's line.

use anyhow::{Context, Result, ensure};
use potato_sorter_firmware_proto::{Command, EngineState, Pulse, Signal};

use super::Run;
use super::faults::closed_within;
use super::timing::TOLERANCE_US;
use crate::board::device::{BUZZER, LAMP};
use crate::board::report::Series;

pub fn switches(run: &mut Run) -> Result<()> {
    run.need_hands()?;
    let mut host = run.connect()?;
    run.switch("Press the arm button briefly.", |inputs| inputs.arm_button = true)?;
    host.await_status(run.bench, "the arm button", |status| status.inputs.arm_button)?;
    let released_us = run.bench.change(|state| state.stimulus.inputs.arm_button = false)?;
    let status = host.await_status(run.bench, "its release", |status| !status.inputs.arm_button)?;
    ensure!(status.time_us >= released_us + 90_000, "the press was not shown for long enough");
    ensure!(status.state == EngineState::Disarmed, "the board is {:?}, and no host has armed it", status.state);
    for (request, low) in [("Let the air pressure fall.", true), ("Restore the air pressure.", false)] {
        run.switch(request, |inputs| inputs.air_low = low)?;
        host.await_status(run.bench, "the air switch", |status| status.inputs.air_low == low)?;
    }
    run.note("Both are reported, and the button by itself arms nothing.");
    Ok(())
}

pub fn test_fire(run: &mut Run) -> Result<()> {
    run.need_hands().and_then(|()| run.need_valves())?;
    let mut host = run.connect()?;
    let settings = host.settings;
    let test = |nozzle, open_us| Command::TestFire(Pulse { nozzle, wait_us: 0, open_us });
    host.await_status(run.bench, "service-enable to be let go", |status| !status.inputs.service_enable)?;
    host.send(test(0, settings.min_open_us))?;
    host.await_status(run.bench, "the refusal", |status| status.counters.refused == 1)?;

    run.switch("Hold service-enable: each nozzle will fire in turn.", |inputs| inputs.service_enable = true)?;
    host.await_status(run.bench, "service-enable", |status| status.inputs.service_enable)?;
    for nozzle in 0..settings.nozzles {
        host.send(test(nozzle, settings.min_open_us))?;
        host.await_status(run.bench, "a test pulse", |status| status.counters.fired > u32::from(nozzle))?;
        host.run_ms(run.bench, if run.sees_pins() { 8 } else { 300 })?;
    }
    if run.sees_pins() {
        let mut opened: Vec<_> = run.bench.state().trace.edges.iter().map(|edge| edge.valves()).collect();
        opened.dedup();
        opened.retain(|&valves| valves != 0);
        ensure!(opened.iter().copied().eq((0..settings.nozzles).map(|n| 1 << n)), "the pins went {opened:x?}");
        host.send(test(0, settings.max_open_us))?;
        run.bench.wait_for("the valve", || host.pass().map(|()| run.is_blowing().then_some(())))?;
    }
    let released_us = run.switch("Let service-enable go.", |inputs| inputs.service_enable = false)?;
    host.await_status(run.bench, "its release", |status| !status.inputs.service_enable)?;
    host.run_ms(run.bench, 20)?;
    run.note("Refused without service-enable; with it, each nozzle fired in turn while disarmed.");
    closed_within(run, released_us, 10.0)
}

pub fn lamp_and_buzzer(run: &mut Run) -> Result<()> {
    run.need_pins()?;
    let mut host = run.connect()?;
    // How many times each output changes, and whether the lamp is ever lit.
    let changes = |run: &Run, from_us| {
        let outputs = run.bench.state().trace.outputs_since(from_us);
        let count = |pin| outputs.windows(2).filter(|pair| (pair[0].pins ^ pair[1].pins) & pin != 0).count();
        (count(LAMP), count(BUZZER), outputs.iter().any(|edge| edge.pins & LAMP != 0))
    };
    host.arm(run.bench)?;
    let from_us = host.run_ms(run.bench, 10)?.time_us;
    host.run_ms(run.bench, 300)?;
    ensure!(changes(run, from_us) == (0, 0, true), "while sorting, the lamp must be steady and the buzzer silent");
    let is_alarm = |(lamp, buzzer, _)| lamp >= 4 && buzzer >= 2;
    host.signal = Signal::Fault;
    let from_us = host.run_ms(run.bench, 10)?.time_us;
    host.run_ms(run.bench, 550)?;
    ensure!(is_alarm(changes(run, from_us)), "the host's fault raised no alarm");
    host.signal = Signal::Sorting;
    host.run_ms(run.bench, 20)?;
    let from_us = run.bench.change(|state| state.waits_for_host = false)?;
    run.bench.wait_ms(650)?;
    ensure!(is_alarm(changes(run, from_us)), "the loss of the host raised no alarm");
    run.note("Steady while sorting; flashing and sounding for the host's fault, and for a host that falls silent.");
    Ok(())
}

pub fn exposure(run: &mut Run) -> Result<()> {
    let mut host = run.connect()?;
    if !run.sees_pins() {
        let exposures = host.run_ms(run.bench, 1000)?.exposure.map(|latest| latest.number);
        run.need(exposures.is_some(), "a running camera, with its exposure output wired")?;
        run.note(format!("The board counted {} exposures in a second.", u32::from(exposures.unwrap_or(0)) + 1));
        return Ok(());
    }
    let (mut first, mut times_us, mut positions) = (None, Vec::new(), Vec::new());
    for number in 0..20 {
        let exposed_us = run.bench.change(|state| state.stimulus.exposing = true)?;
        let status =
            host.await_status(run.bench, "the latch", |status| status.exposure.is_some_and(|e| e.number == number))?;
        run.bench.change(|state| state.stimulus.exposing = false)?;
        let on_host = status.exposure.context("no exposure")?;
        ensure!(
            on_host.time_us.abs_diff(exposed_us) <= 3_000,
            "{on_host:?} is not on the host's clock, at {exposed_us}"
        );
        let state = run.bench.state();
        let latched = state.trace.status().and_then(|status| status.exposure).context("no exposure")?;
        let &(_, counter) = state.trace.counts.iter().rfind(|count| count.0 == exposed_us).context("no count")?;
        let offset_us = latched.time_us as f64 - exposed_us as f64;
        times_us.push(offset_us - *first.get_or_insert(offset_us));
        positions.push(f64::from(latched.ticks.wrapping_sub(counter) as i32));
    }
    run.measure([
        Series { name: "Error of time, from the first", unit: "µs", limit: Some(TOLERANCE_US), values: times_us },
        Series { name: "Error of count", unit: "ticks", limit: Some(1.0), values: positions },
    ])
}
