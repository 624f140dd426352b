//! Flight past the jets, the push that each object gets there, and the score by weight.

use std::collections::VecDeque;
use std::ops::Range;

use potato_sorter_firmware_proto::Coils;
use serde::Serialize;

use super::Machine;
use super::item::volume_ml;
use super::paint::{Ellipse, Kind};

/// Longer than any object takes to cross the jets.
const MEMORY_S: f64 = 2.0;

/// What became of one group of objects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tally {
    pub count: u64,
    pub kg: f64,
    pub ejected: u64,
    pub ejected_kg: f64,
}

impl Tally {
    /// By weight. None until an object has passed.
    pub fn ejected_pct(&self) -> Option<f64> {
        (self.count > 0).then(|| 100.0 * self.ejected_kg / self.kg)
    }
}

/// The simulator's truth about every object that has passed the jets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    pub potatoes: Tally,
    pub impurities: Tally,
    /// Coil-on time, summed over nozzles.
    pub air_ms: f64,
}

struct Flight {
    kind: Kind,
    shape: Ellipse,
    /// When, where and how fast its centre crosses the jets.
    crossing_s: f64,
    across_mm: f32,
    speed_mm_s: f32,
}

pub struct Air {
    pub score: Score,
    machine: Machine,
    coils: Coils,
    switched_s: f64,
    /// For each nozzle, when it has blown lately. A blast that goes on has no end yet.
    blasts_s: Vec<VecDeque<Range<f64>>>,
    flights: Vec<Flight>,
}

impl Air {
    pub fn new(machine: &Machine) -> Self {
        let blasts_s = vec![VecDeque::new(); machine.nozzles.len()];
        Self {
            score: Score::default(),
            machine: machine.clone(),
            coils: Coils(0),
            switched_s: 0.0,
            blasts_s,
            flights: Vec::new(),
        }
    }

    /// An object's centre passed the belt's end at `left_s`.
    pub fn launch(&mut self, kind: Kind, shape: Ellipse, left_s: f64, across_mm: f32, velocity_mm_s: [f32; 2]) {
        let flight_s = self.machine.flight_s;
        self.flights.push(Flight {
            kind,
            shape,
            crossing_s: left_s + f64::from(flight_s),
            across_mm: across_mm + velocity_mm_s[0] * flight_s,
            speed_mm_s: velocity_mm_s[1].hypot(self.machine.fall_speed_mm_s).max(1.0),
        });
    }

    pub fn switch(&mut self, now_s: f64, coils: Coils) {
        for index in coils.changed_from(self.coils).nozzles().filter(|&index| index < self.machine.nozzles.len()) {
            let (nozzle, blasts) = (&self.machine.nozzles[index], &mut self.blasts_s[index]);
            if coils.is_on(index) {
                blasts.retain(|blast| blast.end > now_s - MEMORY_S);
                // A valve that has not shut yet blows on, and not twice as hard.
                let start_s = (now_s + f64::from(nozzle.open_delay_s)).max(blasts.back().map_or(0.0, |last| last.end));
                blasts.push_back(start_s..f64::INFINITY);
            } else if let Some(blast) = blasts.back_mut() {
                blast.end = now_s + f64::from(nozzle.close_delay_s);
            }
        }
        self.score.air_ms += f64::from(self.coils.0.count_ones()) * (now_s - self.switched_s) * 1e3;
        (self.coils, self.switched_s) = (coils, now_s);
    }

    /// Scores the objects that have passed the jets.
    pub fn advance(&mut self, now_s: f64) {
        let has_passed =
            |flight: &mut Flight| now_s > flight.crossing_s + f64::from(flight.shape.long_radius / flight.speed_mm_s);
        for flight in self.flights.extract_if(.., has_passed).collect::<Vec<_>>() {
            let kg = f64::from(volume_ml(flight.shape) * self.machine.densities_g_ml[flight.kind as usize]) / 1e3;
            let is_ejected = self.impulse_n_s(&flight) / kg >= f64::from(self.machine.eject_speed_m_s);
            let tally = if flight.kind == Kind::Potato { &mut self.score.potatoes } else { &mut self.score.impurities };
            (tally.count, tally.kg) = (tally.count + 1, tally.kg + kg);
            if is_ejected {
                (tally.ejected, tally.ejected_kg) = (tally.ejected + 1, tally.ejected_kg + kg);
            }
        }
    }

    /// A jet pushes for as long as the object's outline is over it.
    fn impulse_n_s(&self, flight: &Flight) -> f64 {
        let pushes_s = self.machine.nozzles.iter().zip(&self.blasts_s).filter_map(|(nozzle, blasts)| {
            let offset_mm = nozzle.across_mm - flight.across_mm;
            let nearest_mm = (offset_mm.abs() - self.machine.jet_radius_mm).max(0.0).copysign(offset_mm);
            // The part that is furthest along crosses first.
            let [last_s, first_s] = flight
                .shape
                .chord(nearest_mm)?
                .map(|along_mm| flight.crossing_s - f64::from(along_mm / flight.speed_mm_s));
            Some(blasts.iter().map(|blast| (blast.end.min(last_s) - blast.start.max(first_s)).max(0.0)).sum::<f64>())
        });
        f64::from(self.machine.force_n) * pushes_s.sum::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::Settings;
    use crate::sim::SimulatorSettings;

    /// Whether nozzle 4, on between these times, ejects a 40 mm stone that leaves the belt at 1 m/s at time 0.
    fn ejects(across_mm: f32, on_ms: u32, off_ms: u32) -> bool {
        let mut air = Air::new(&Machine::new(&Settings::default(), &SimulatorSettings::default()).unwrap());
        air.launch(Kind::Stone, Ellipse::circle(40.0), 0.0, across_mm, [0.0, 1000.0]);
        for ms in 0..200 {
            air.switch(f64::from(ms) / 1e3, Coils(u64::from((on_ms..off_ms).contains(&ms)) << 4));
            air.advance(f64::from(ms) / 1e3);
        }
        assert_eq!((air.score.impurities.count, air.score.air_ms.round() as u32), (1, off_ms - on_ms));
        air.score.impurities.ejected == 1
    }

    /// The stone weighs 74 g, so it needs 6 N for 9.9 ms. It is over the jet from 42.8 to 77.2 ms, and air flows
    /// from 6 ms after on until 4 ms after off.
    #[test]
    fn only_enough_air_at_the_right_time_and_place_ejects() {
        assert!(ejects(112.5, 50, 62) && !ejects(112.5, 50, 61));
        assert!(ejects(112.5, 0, 49) && !ejects(112.5, 0, 48));
        assert!(ejects(112.5, 61, 120) && !ejects(112.5, 62, 120));
        assert!(ejects(134.0, 0, 120) && !ejects(136.0, 0, 120));
    }
}
