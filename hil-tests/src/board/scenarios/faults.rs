//! Each fault strikes while a valve is open and more shots wait. It must close them all until a host arms again.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use potato_sorter::drivers::serial::LinkError;
use potato_sorter_firmware_proto::{BoardFault, EngineState, Status};

use super::Run;
use crate::Process;
use crate::board::device::{Kind, Mishap};
use crate::board::host::Host;

const AT_ONCE_MS: f64 = 10.0;
const BY_TIMEOUT_MS: f64 = 100.0;

impl Run<'_> {
    pub(super) fn is_blowing(&self) -> bool {
        let trace = &self.bench.state().trace;
        match self.sees_pins() {
            true => trace.outputs_at(trace.now_us).valves() != 0,
            false => {
                trace.status().is_some_and(|status| status.state == EngineState::Armed && status.counters.fired > 0)
            }
        }
    }

    fn blowing(&self) -> Result<Host> {
        let mut host = self.connect()?;
        self.need_belt(&mut host)?;
        self.blow(&mut host)?;
        Ok(host)
    }

    fn blow(&self, host: &mut Host) -> Result<()> {
        host.blowing = true;
        let before = host.arm(self.bench)?.counters.fired;
        host.await_status(self.bench, "a shot", |status| status.counters.fired > before && self.is_blowing()).map(drop)
    }

    /// With the fault's cause gone, the host goes on ordering shots. None may fire until it arms.
    fn stays_closed_until_armed(&mut self, mut host: Host, struck_us: u64, limit_ms: f64) -> Result<()> {
        host.blowing = true;
        let before = host.run_ms(self.bench, 10)?.counters;
        let after = host.run_ms(self.bench, 320)?;
        let is_idle = after.state != EngineState::Armed && after.counters.fired == before.fired;
        ensure!(is_idle && after.counters.refused > before.refused, "the board takes shots again: {after:?}");
        closed_within(self, struck_us, limit_ms)?;
        self.blow(&mut host)?;
        self.note("No shot fired until the host armed again.");
        Ok(())
    }

    fn await_loss(&mut self, host: &mut Host) -> Result<LinkError> {
        let loss = self.bench.wait_for("the host to notice", || host.pass().map(|()| host.losses.first().cloned()))?;
        self.note(format!("The host is told: {loss}."));
        Ok(loss)
    }

    /// A physical board shows its timeout only in its reports.
    fn await_timeout(&mut self, struck_us: u64) -> Result<()> {
        let lost = EngineState::Faulted(BoardFault::HeartbeatLost);
        let is_news =
            |pair: &&[(u64, Status)]| pair[1].0 > struck_us && pair[0].1.state != lost && pair[1].1.state == lost;
        let told = || self.bench.state().trace.reports.windows(2).find(is_news).map(|pair| pair[1].0);
        let after_ms = (self.bench.wait_for("the heartbeat's timeout", || Ok(told()))? - struck_us) / 1000;
        ensure!(after_ms as f64 <= BY_TIMEOUT_MS, "the board reported the lost heartbeat only after {after_ms} ms");
        self.note(format!("The board reported the lost heartbeat after {after_ms} ms."));
        Ok(())
    }

    /// Gives the process, and the time of the signal.
    fn signal_a_blowing_host(&mut self, signal: Signal) -> Result<(Process, u64)> {
        self.need_belt(&mut self.connect()?)?;
        self.bench.change(|state| state.waits_for_host = false)?;
        let (program, arguments) = self.options.blower.split_first().context("no host program is given")?;
        let process = Process::start(Command::new(program).args(arguments).arg(self.bench.port()))?;
        self.bench.wait_for("the other host's shot", || Ok(self.is_blowing().then_some(())))?;
        let mut sent = Ok(());
        let struck_us = self.bench.change(|state| (sent, state.waits_for_host) = (process.signal(signal), false))?;
        sent.and_then(|()| self.await_timeout(struck_us))?;
        Ok((process, struck_us))
    }
}

/// A valve must have been open at `struck_us`, and none since the limit.
pub fn closed_within(run: &mut Run, struck_us: u64, limit_ms: f64) -> Result<()> {
    if run.sees_pins() {
        let outputs = run.bench.state().trace.outputs_since(struck_us);
        ensure!(outputs[0].valves() != 0, "no valve was open to begin with");
        let last_open = outputs.iter().rposition(|edge| edge.valves() != 0).unwrap_or(0);
        let after_ms = (outputs.get(last_open + 1).context("a valve is still open")?.time_us - struck_us as f64) / 1e3;
        ensure!(after_ms <= limit_ms, "a valve was open after {after_ms:.2} ms, and the limit is {limit_ms}");
        run.note(format!("The valves closed after {after_ms:.2} ms (limit {limit_ms})."));
    }
    Ok(())
}

pub fn emergency_stop(run: &mut Run) -> Result<()> {
    run.need_hands()?;
    let mut host = run.blowing()?;
    let struck_us = run.switch("Press the emergency stop.", |inputs| inputs.emergency_stop = true)?;
    let stopped = EngineState::Faulted(BoardFault::EmergencyStop);
    host.await_status(run.bench, "the emergency stop", |status| status.state == stopped)?;
    host.send(potato_sorter_firmware_proto::Command::Arm)?;
    host.run_ms(run.bench, 50)?;
    run.switch("Release the emergency stop.", |inputs| inputs.emergency_stop = false)?;
    host.await_status(run.bench, "its release", |status| !status.inputs.emergency_stop)?;
    run.stays_closed_until_armed(host, struck_us, AT_ONCE_MS)
}

pub fn mishap(run: &mut Run, mishap: Mishap) -> Result<()> {
    run.need(mishap == Mishap::Reset || run.bench.kind == Kind::Emulated, "the firmware in Renode")?;
    run.need_hands()?;
    let mut host = run.blowing()?;
    let boot_id = host.run_ms(run.bench, 0)?.boot_id;
    if !run.sees_pins() {
        eprintln!(">>> Press the board's reset button.");
    }
    let struck_us = run.bench.change(|state| (state.stimulus.mishap, state.waits_for_host) = (Some(mishap), false))?;
    let loss = run.await_loss(&mut host)?;
    // A finger holds a board in reset for longer than the link waits.
    ensure!(loss == LinkError::Reset || !run.sees_pins(), "the host did not see a reset");
    host.await_status(run.bench, "a new boot id", |status| status.boot_id != boot_id)?;
    // A dead alarm shows when it misses its next edge.
    let limit_ms = if mishap == Mishap::DeadAlarm { BY_TIMEOUT_MS } else { AT_ONCE_MS };
    run.stays_closed_until_armed(host, struck_us, limit_ms)
}

pub fn cable_pulled(run: &mut Run) -> Result<()> {
    let mut host = run.blowing()?;
    let struck_us = run.bench.unplug()?;
    run.await_loss(&mut host)?;
    run.await_timeout(struck_us)?;
    run.bench.wait_ms(50)?;
    run.bench.plug_in()?;
    run.stays_closed_until_armed(host, struck_us, BY_TIMEOUT_MS)
}

pub fn host_killed(run: &mut Run) -> Result<()> {
    let (process, struck_us) = run.signal_a_blowing_host(Signal::SIGKILL)?;
    take_over(run, process, struck_us)
}

pub fn host_frozen(run: &mut Run) -> Result<()> {
    let (process, struck_us) = run.signal_a_blowing_host(Signal::SIGSTOP)?;
    process.signal(Signal::SIGCONT)?;
    let refused = || run.bench.state().trace.status().filter(|status| status.counters.refused >= 3);
    run.bench.wait_for("the thawed host's shots to be refused", || Ok(refused()))?;
    take_over(run, process, struck_us)
}

fn take_over(run: &mut Run, process: Process, struck_us: u64) -> Result<()> {
    drop(process);
    run.bench.change(|state| state.waits_for_host = false)?;
    run.bench.wait_ms(50)?;
    // A pty stays locked by a host that was killed.
    run.bench.plug_in()?;
    let host = run.connect()?;
    run.stays_closed_until_armed(host, struck_us, BY_TIMEOUT_MS)
}
