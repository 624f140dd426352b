//! Shots ordered by hand must come out where and when they were ordered.

use anyhow::{Result, ensure};
use potato_sorter::sim::dice::Dice;
use potato_sorter_firmware_proto::{
    BoardSettings, Command, Counters, Encoder, EngineState, MAX_PULSES_PER_SHOT, MAX_QUEUED_SHOTS, Pulse, ShotId,
    TICKS_PER_TOOTH,
};

use super::Run;
use crate::board::device::TICK_US;
use crate::board::host::Host;
use crate::board::judge::{Errors, judge};
use crate::board::report::Series;
use crate::shot;

pub const TOLERANCE_US: f64 = 10.0;
/// An interpolated count has no edge to stamp, so a board learns of it a part of a tick late.
const SPROCKET_TOLERANCE_US: f64 = 1.5 * TICK_US as f64;
const LEAD_MS: f64 = 150.0;
const VOLLEY_EVERY_MS: u64 = 120;

pub fn handshake(run: &mut Run) -> Result<()> {
    let too_many = BoardSettings { nozzles: 200, ..run.options.settings };
    let refusal = run.connect_with(too_many).err().map(|error| error.root_cause().to_string()).unwrap_or_default();
    ensure!(refusal.contains("nozzles"), "200 nozzles were not refused: {refusal}");
    run.note(format!("Asked for 200 nozzles, {refusal}."));
    let mut host = run.connect()?;
    for _ in 0..60 {
        host.send(Command::Disarm)?;
        let status = host.run_ms(run.bench, 5)?;
        ensure!(status.state != EngineState::Armed, "the board has armed itself");
    }
    let from_us = run.bench.now_us();
    host.run_ms(run.bench, 200)?;
    let state = run.bench.state();
    ensure!(state.trace.edges.iter().all(|edge| edge.valves() == 0), "a valve has opened");
    let reports = state.trace.reports.windows(2).filter(|pair| pair[0].0 > from_us);
    let intervals = reports.map(|pair| (pair[1].1.time_us - pair[0].1.time_us) as f64).collect();
    drop(state);
    run.measure([
        Series { name: "Round trip through the bench", unit: "µs", limit: None, values: host.round_trips_us },
        Series { name: "Time between reports", unit: "µs", limit: None, values: intervals },
    ])
}

pub fn every_nozzle(run: &mut Run) -> Result<()> {
    let mut host = run.connect()?;
    volleys(run, &mut host, 8, TOLERANCE_US)
}

/// The most work that the engine can have: every shot and pulse that it holds, and a trigger at each tick.
pub fn full_queue(run: &mut Run) -> Result<()> {
    run.need_pins()?;
    let (mut host, mut dice) = (run.connect()?, Dice::new(1, 2));
    let first_ticks = host.arm(run.bench)?.ticks + 4000;
    for n in 0..MAX_QUEUED_SHOTS as u32 {
        let pulse = |index: u32| {
            let wait_us = 20_000 + index / 32 * 9_000 + dice.below(500) as u32;
            Pulse { nozzle: (index % 32) as u8, wait_us, open_us: 4_000 + dice.below(500) as u32 }
        };
        host.send(shot(n, first_ticks + n, [2 * n, 2 * n + 1].map(pulse)))?;
        if n % 16 == 15 {
            host.run_ms(run.bench, 10)?;
        }
    }
    host.await_status(run.bench, "the last pulse", |status| status.ticks > first_ticks + 1200)?;
    judge_pulses(run, &host.settings, u64::MAX, TOLERANCE_US).map(drop)
}

pub fn reversed_encoder(run: &mut Run) -> Result<()> {
    run.need_pins()?;
    run.bench.change(|state| state.stimulus.belt_step = -1)?;
    let mut host = run.connect_with(BoardSettings { encoder_reversed: true, ..run.options.settings })?;
    run.bench.state().trace.forget();
    volleys(run, &mut host, 2, TOLERANCE_US)
}

pub fn sprocket(run: &mut Run) -> Result<()> {
    run.need_pins()?;
    let mut host = run.connect_with(BoardSettings { encoder: Encoder::Sprocket, ..run.options.settings })?;
    volleys(run, &mut host, 2, SPROCKET_TOLERANCE_US)?;

    let stop_ticks = (host.run_ms(run.bench, 0)?.ticks + 1600).next_multiple_of(TICKS_PER_TOOTH);
    let stopped_us = run.bench.change(|state| state.stop_belt_at = Some(stop_ticks))?;
    for n in 0..2 * TICKS_PER_TOOTH {
        let pulse = Pulse { nozzle: (n % 32) as u8, wait_us: 20_000, open_us: host.settings.min_open_us };
        host.send(shot(1000 + n, stop_ticks + 1 + n, [pulse]))?;
    }
    let counted_ticks = host.run_ms(run.bench, 350)?.ticks;
    ensure!(
        counted_ticks == stop_ticks + TICKS_PER_TOOTH - 1,
        "the count ran on to {counted_ticks}, from {stop_ticks}"
    );
    let fired = run.bench.state().trace.outputs_since(stopped_us).iter().any(|edge| edge.valves() != 0);
    ensure!(!fired, "a shot fired at a count that the belt never reached");
    run.note("The belt stopped dead on a tooth, and none of the 80 shots just beyond it opened a valve.");
    Ok(())
}

pub fn faulty_link(run: &mut Run) -> Result<()> {
    let mut host = run.connect()?;
    run.bench.change(|state| state.wire.fault_share = 0.01)?;
    volleys(run, &mut host, 16, TOLERANCE_US)?;
    note_spoilt_frames(run)
}

pub fn note_spoilt_frames(run: &mut Run) -> Result<()> {
    let faults = run.bench.state().wire.faults;
    ensure!(faults >= 5, "only {faults} frames were spoilt, which shows nothing");
    run.note(format!("{faults} frames were spoilt."));
    Ok(())
}

/// In each volley every nozzle fires once. Shots are a tick apart, their edges crowd together, and some are changed.
fn volleys(run: &mut Run, host: &mut Host, count: u32, tolerance_us: f64) -> Result<()> {
    let ticks_per_ms = run.need_belt(host)?;
    let BoardSettings { nozzles, min_open_us, max_open_us, .. } = host.settings;
    let (mut status, mut dice, mut id, mut due) = (host.arm(run.bench)?, Dice::new(1, 1), 0, 0);
    for volley in 0..count as usize {
        let at_ticks = status.ticks.wrapping_add((LEAD_MS * ticks_per_ms) as u32);
        let spread_us = [20, 400, 30_000][volley % 3];
        let mut pulse = |nozzle| {
            let [wait_us, open_us] = [5_000, min_open_us].map(|least_us| least_us + dice.below(spread_us) as u32);
            Pulse { nozzle, wait_us, open_us: open_us.min(max_open_us) }
        };
        let pulses: Vec<_> = (0..nozzles).map(&mut pulse).collect();
        for (place, pulses) in (0..).zip(pulses.chunks([MAX_PULSES_PER_SHOT, 1, 3, 2][volley % 4])) {
            let aimed = |at_ticks: u32| shot(id, at_ticks.wrapping_add(place), pulses.iter().copied());
            match (id % 4, aimed(at_ticks)) {
                (0, Command::Schedule(revised)) => {
                    host.send(aimed(at_ticks.wrapping_add(7)))?;
                    host.send(Command::Revise(revised))?;
                }
                (_, order) => host.send(order)?,
            }
            (id, due) = (id + 1, due + 1);
        }
        host.send(shot(id, at_ticks.wrapping_add((60.0 * ticks_per_ms) as u32), [pulse(0)]))?;
        host.send(Command::Cancel(ShotId(id)))?;
        id += 1;
        status = host.run_ms(run.bench, VOLLEY_EVERY_MS)?;
    }
    let counters = host.run_ms(run.bench, 150)?.counters;
    let expected = Counters { fired: due, cancelled: count, ..Counters::default() };
    ensure!(counters == expected, "the board counts {counters:?}, and not {expected:?}");
    run.note(format!("The board counts {due} shots fired and {count} cancelled, as ordered."));
    if !run.sees_pins() {
        run.note("The pins of a physical board are not seen, so its timing is not measured.");
        return Ok(());
    }
    judge_pulses(run, &host.settings, u64::MAX, tolerance_us).map(drop)
}

/// Gives the number of pulses, and of nozzles that gave one.
pub fn judge_pulses(run: &mut Run, settings: &BoardSettings, until_us: u64, tolerance_us: f64) -> Result<[usize; 2]> {
    let Errors { start_us, length_us, position_ticks, nozzles_used } =
        judge(&run.bench.state().trace, settings, until_us)?;
    let (pulses, tolerance_ticks) = (start_us.len(), (tolerance_us / TICK_US as f64).max(1.0));
    run.note(format!("{pulses} pulses on {nozzles_used} nozzles; none missing, doubled or extra."));
    run.measure([
        Series { name: "Error of start", unit: "µs", limit: Some(tolerance_us), values: start_us },
        Series { name: "Error of length", unit: "µs", limit: Some(TOLERANCE_US), values: length_us },
        Series { name: "Error of position", unit: "ticks", limit: Some(tolerance_ticks), values: position_ticks },
    ])?;
    Ok([pulses, nozzles_used])
}
