//! Compares the pulses on the pins with those that the tapped commands call for. It shares no code with the engine.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use potato_sorter_firmware_proto::{BoardSettings, Command, Shot};

use super::device::TICK_US;
use super::trace::Trace;

#[derive(Clone, Copy, Debug)]
struct Span {
    on_us: f64,
    off_us: f64,
}

/// One value for each pulse.
#[derive(Default)]
pub struct Errors {
    pub start_us: Vec<f64>,
    pub length_us: Vec<f64>,
    /// Where the belt was as the valve opened, less where it should have been.
    pub position_ticks: Vec<f64>,
    pub nozzles_used: usize,
}

/// Judges the pulses that begin before `until_us`, which must all have ended. None may be missing or extra.
pub fn judge(trace: &Trace, settings: &BoardSettings, until_us: u64) -> Result<Errors> {
    let ticks = |counter: u32| i64::from(settings.ticks(counter) as i32);
    let time_of = |at_ticks: u32| {
        let &(time_us, counter) = trace.counts.iter().find(|&&(_, counter)| ticks(counter) >= i64::from(at_ticks))?;
        Some((time_us - (ticks(counter) - i64::from(at_ticks)) as u64 * TICK_US) as f64)
    };
    let position_at = |time_us: f64| {
        let next = trace.counts.partition_point(|&(step_us, _)| (step_us as f64) < time_us);
        let ((from_us, from), (to_us, to)) = (trace.counts[next - 1], trace.counts[next]);
        ticks(from) as f64 + (ticks(to) - ticks(from)) as f64 * (time_us - from_us as f64) / (to_us - from_us) as f64
    };

    let mut ordered = vec![Vec::new(); settings.nozzles.into()];
    for shot in standing_shots(trace) {
        let Some(reached_us) = time_of(shot.at_ticks) else { continue };
        for pulse in &shot.pulses {
            let on_us = reached_us + f64::from(pulse.wait_us);
            ordered[usize::from(pulse.nozzle)].push(Span { on_us, off_us: on_us + f64::from(pulse.open_us) });
        }
    }
    let mut errors = Errors::default();
    for (nozzle, ordered) in ordered.into_iter().enumerate() {
        let [due, seen] = [as_a_valve_allows(ordered, settings), seen_pulses(trace, nozzle)]
            .map(|spans| spans.into_iter().filter(|span| span.on_us < until_us as f64).collect::<Vec<_>>());
        ensure!(due.len() == seen.len(), "nozzle {nozzle} was ordered to give {due:.0?}, and gave {seen:.0?}");
        errors.nozzles_used += usize::from(!due.is_empty());
        for (due, seen) in due.iter().zip(&seen) {
            errors.start_us.push(seen.on_us - due.on_us);
            errors.length_us.push((seen.off_us - seen.on_us) - (due.off_us - due.on_us));
            errors.position_ticks.push(position_at(seen.on_us) - position_at(due.on_us));
        }
    }
    Ok(errors)
}

/// Each shot as it stood when its count came.
fn standing_shots(trace: &Trace) -> Vec<&Shot> {
    let mut shots = BTreeMap::new();
    for order in &trace.orders {
        let is_ahead = |shot: &&Shot| order.obeyed_at_ticks.is_some_and(|ticks| ticks < shot.at_ticks);
        match &order.command {
            Command::Schedule(shot) => _ = shots.insert(shot.id, shot),
            Command::Revise(shot) if shots.get(&shot.id).is_some_and(is_ahead) => _ = shots.insert(shot.id, shot),
            Command::Cancel(id) if shots.get(id).is_some_and(is_ahead) => _ = shots.remove(id),
            _ => {}
        }
    }
    shots.into_values().collect()
}

/// Overlapping pulses merge, and one that falls in the valve's rest starts after it.
fn as_a_valve_allows(mut ordered: Vec<Span>, settings: &BoardSettings) -> Vec<Span> {
    let [rest_us, shortest_us, longest_us] =
        [settings.rest_us, settings.min_open_us, settings.max_open_us].map(f64::from);
    ordered.sort_by(|a, b| a.on_us.total_cmp(&b.on_us));
    let mut spans: Vec<Span> = Vec::new();
    for span in ordered {
        match spans.last_mut() {
            Some(last) if span.on_us <= last.off_us => {
                last.off_us = last.off_us.max(span.off_us.min(last.on_us + longest_us));
            }
            last => {
                let on_us = last.map_or(span.on_us, |last| span.on_us.max(last.off_us + rest_us));
                spans.extend((span.off_us - on_us >= shortest_us).then_some(Span { on_us, ..span }));
            }
        }
    }
    spans
}

fn seen_pulses(trace: &Trace, nozzle: usize) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for edge in &trace.edges {
        match (edge.valves() >> nozzle & 1 == 1, spans.last_mut().filter(|span| span.off_us.is_infinite())) {
            (true, None) => spans.push(Span { on_us: edge.time_us, off_us: f64::INFINITY }),
            (false, Some(open)) => open.off_us = edge.time_us,
            _ => {}
        }
    }
    spans
}
