//! The `jets` step: the flight time, from air given early and late to test stones.

use std::f64::consts::FRAC_PI_6;

use anyhow::{Result, ensure};
use potato_sorter_calibration::fit::{AirWindow, FlightSearch, Passage};
use potato_sorter_firmware_proto::{Command, Counters, EngineState, MAX_PULSES_PER_SHOT, Pulse, Shot, ShotId};

use super::chart::{Series, chart};
use super::stone::{self, Stone};
use super::watch::{LowAir, SECOND_US, Watch, unless_damaged};
use super::{Answer, Exhibit, Finding, Known, Person, Question, Task, rounded};
use crate::control::Settings;
use crate::domain::Class;

const LONGEST_AIR_MS: f32 = 150.0;
/// A board that polls its encoder learns of a count a little after it went by.
const LEAST_WAIT_MS: f64 = 5.0;
const SPEED_TOLERANCE: f64 = 0.25;
const MOST_WASTED_IN_A_ROW: usize = 5;

pub fn time(person: &mut dyn Person, known: Known, watch: &mut Watch) -> Result<Finding> {
    let (settings, ejector) = (known.settings, &known.settings.ejector);
    // The model's first look is slow, and may fail.
    let frame = watch.next_frame()?;
    unless_damaged(watch.rig.detect(frame))?;
    person.ask_to(Task::AllowShots)?;

    let longest_ms = (ejector.max_pulse_ms + ejector.close_delay_ms - ejector.open_delay_ms).min(LONGEST_AIR_MS);
    let mut like = Passage { chords_mm: vec![38.0, 25.0], belt_mm_s: 1000.0, needs_ms: needs_ms(40.0, 40.0, settings) };
    let (mut search, mut wasted) = (FlightSearch::new(ejector.flight_ms.into()), 0);
    while search.is_done() == Ok(false) {
        let air = search.next_air(&like, longest_ms.into());
        person.ask_to(Task::SendStone(search.results.len() + 1))?;
        let stone = stone::follow(watch, settings);
        let shot =
            stone.and_then(|stone| stone.map_or_else(|why| Ok(Err(why)), |stone| shoot(watch, settings, stone, air)));
        watch.rig.send(Command::Disarm)?;
        let shot = match shot {
            Err(error) if error.is::<LowAir>() => Err("The air pressure was low; let the tank fill."),
            shot => shot?,
        };
        match shot {
            Ok(passage) => {
                (like, wasted) = (passage.clone(), 0);
                let answer = person.ask(Question::WasHit)?;
                if answer != Answer::Again {
                    search.note(passage, air, answer == Answer::Yes);
                }
            }
            Err(why) => {
                wasted += 1;
                ensure!(wasted < MOST_WASTED_IN_A_ROW, "{wasted} stones in a row were of no use. {why}");
                person.tell(&format!("{why} That stone does not count."));
            }
        }
    }
    person.show("jets", picture(&search)?)?;
    search.is_done()?;

    let ((flight_ms, doubt_ms), contradictions) = (search.estimate_ms(), search.contradictions());
    let mut values = vec![
        ("ejector.flight_ms", rounded(flight_ms, 1).into()),
        ("ejector.timing_error_ms", rounded(doubt_ms.max(1.0), 1).into()),
    ];
    // Any other value was measured by hand, on a belt that slopes or ends in a chute.
    let was_free_fall = f64::from(ejector.fall_speed_mm_s) / FlightSearch::fall_speed_mm_s(ejector.flight_ms.into());
    if !known.has("ejector.fall_speed_mm_s") || (was_free_fall - 1.0).abs() < 0.05 {
        values.push(("ejector.fall_speed_mm_s", rounded(FlightSearch::fall_speed_mm_s(flight_ms), 0).into()));
    }
    let stones = search.results.len();
    let summary = format!(
        "{stones} stones give the flight time to {doubt_ms:.1} ms. Answers that contradict the rest: {contradictions}."
    );
    let residuals = vec![("doubt_ms", doubt_ms), ("stones", stones as f64), ("contradictions", contradictions as f64)];
    Ok(Finding { values, residuals, summary })
}

fn needs_ms(length_mm: f64, width_mm: f64, Settings { crop, ejector, .. }: &Settings) -> f64 {
    let volume_ml = FRAC_PI_6 * length_mm * width_mm * length_mm.min(width_mm) * f64::from(crop.height_ratio) / 1e3;
    volume_ml * f64::from(crop.density_of(&Class::named("stone")) * ejector.eject_speed_mm_s / ejector.force_n) / 1e3
}

/// Arms the board for this one shot, and leaves disarming to the caller. The inner error tells the person why there was none.
fn shoot(
    watch: &mut Watch,
    settings: &Settings,
    stone: Stone,
    air: AirWindow,
) -> Result<Result<Passage, &'static str>> {
    let (ejector, scale, ticks_per_s) = (&settings.ejector, settings.belt.ticks_per_mm, watch.counts.ticks_per_s());
    let belt_mm_s = ticks_per_s / scale.0;
    let chord_mm = |nozzle: usize| {
        let aside_mm = (f64::from(ejector.across_mm(nozzle)) - stone.across_mm).abs() - f64::from(ejector.reach_mm);
        stone.length_mm * (1.0 - (2.0 * aside_mm.max(0.0) / stone.width_mm).powi(2)).max(0.0).sqrt()
    };
    // A nozzle that only grazes the stone would add more doubt than push.
    let is_under =
        |nozzle: &usize| chord_mm(*nozzle) > stone.length_mm / 2.0 && !ejector.masked_nozzles.contains(nozzle);
    let nozzles: Vec<_> = (0..ejector.nozzles).filter(is_under).take(MAX_PULSES_PER_SHOT).collect();
    if nozzles.is_empty() {
        return Ok(Err("No working nozzle is under that stone; feed it at another place."));
    }
    if belt_mm_s < settings.belt.min_speed_mm_s.into() {
        return Ok(Err("The belt has stopped."));
    }
    let on_ms = |nozzle: usize| air.start_ms - f64::from(ejector.delays_ms(nozzle).0);
    let lead_ms = nozzles.iter().map(|&nozzle| LEAST_WAIT_MS - on_ms(nozzle)).fold(0.0, f64::max);
    let pulse = |&nozzle: &usize| {
        let open_ms = (air.end_ms - on_ms(nozzle)) as f32 - ejector.delays_ms(nozzle).1;
        let open_us = (1e3 * open_ms.clamp(ejector.min_pulse_ms, ejector.max_pulse_ms)).round() as u32;
        Pulse { nozzle: nozzle as u8, wait_us: (1e3 * (lead_ms + on_ms(nozzle))) as u32, open_us }
    };
    let shot = Shot {
        id: ShotId(0),
        at_ticks: scale.ticks(stone.leaves_mm - belt_mm_s * lead_ms / 1e3) as u32,
        min_ticks_per_s: (ticks_per_s * (1.0 - SPEED_TOLERANCE)) as u32,
        max_ticks_per_s: (ticks_per_s * (1.0 + SPEED_TOLERANCE)) as u32,
        pulses: nozzles.iter().map(pulse).collect(),
    };
    let lasts_us = shot.pulses.iter().map(|pulse| pulse.wait_us + pulse.open_us).max().unwrap_or(0);
    let to_go_s = (stone.leaves_mm - watch.counts.at(watch.now_us() as f64) / scale.0) / belt_mm_s;
    let (before, until_us) = (watch.ready_for_air()?.counters, watch.now_us() + (2e6 * to_go_s) as u64 + SECOND_US);

    watch.rig.send(Command::Arm)?;
    watch.rig.send(Command::Schedule(shot))?;
    while watch.ready_for_air()?.counters == before && watch.now_us() < until_us {}
    watch.wait(u64::from(lasts_us) + SECOND_US / 20)?;
    let after = watch.ready_for_air()?;

    let as_planned = Counters { fired: before.fired.wrapping_add(1), ..before };
    if after.counters != as_planned || after.state != EngineState::Armed {
        return Ok(Err("The valve board did not give the shot; keep the belt's speed steady, or lower it."));
    }
    let chords_mm = nozzles.into_iter().map(chord_mm).collect();
    Ok(Ok(Passage { chords_mm, belt_mm_s, needs_ms: needs_ms(stone.length_mm, stone.width_mm, settings) }))
}

fn picture(search: &FlightSearch) -> Result<Exhibit> {
    let (flight_ms, stones) = (search.estimate_ms().0, search.results.len() as f64);
    let series = |name, wanted: bool| {
        let results = search.results.iter().zip(1u16..).filter(|((.., is_hit), _)| *is_hit == wanted);
        let strokes =
            results.map(|((_, air, _), stone)| vec![(air.start_ms, stone.into()), (air.end_ms, stone.into())]);
        Series { name, strokes: strokes.collect() }
    };
    let flight = Series { name: "flight time", strokes: vec![vec![(flight_ms, 0.0), (flight_ms, stones + 1.0)]] };
    let all = [series("air that hit", true), series("air that missed", false), flight];
    chart(&format!("The flight takes {flight_ms:.1} ms"), ["Time from leaving the belt (ms)", "Stone"], &all)
}
