//! The belt's motion: a speed that wanders, and stops that may end in a roll-back.

use std::f32::consts::{PI, TAU};

use super::SimulatorSettings;
use super::dice::Dice;

const RAMP_S: f32 = 0.5;
const ROLL_BACK_S: f32 = 0.5;
const WANDER_PERIODS_S: [f64; 2] = [2.3, 7.1];

#[derive(Clone, Copy)]
struct Stop {
    starts_s: f64,
    still_s: f32,
    roll_back_mm: f32,
}

pub struct Belt {
    pub position_mm: f64,
    pub speed_mm_s: f32,
    /// The share of its speed that the driver asks for, and the share that it has reached.
    pub throttle: f32,
    pace: f32,
    settings: SimulatorSettings,
    phases: [f32; 2],
    next_stop: Stop,
    dice: Dice,
}

impl Belt {
    pub fn new(settings: &SimulatorSettings, mut dice: Dice) -> Self {
        let (phases, next_stop) = ([dice.angle(), dice.angle()], plan_stop(settings, &mut dice, 0.0));
        Self {
            position_mm: 0.0,
            speed_mm_s: settings.belt_speed_mm_s,
            throttle: 1.0,
            pace: 1.0,
            settings: settings.clone(),
            phases,
            next_stop,
            dice,
        }
    }

    /// A stop that is under way is prolonged, so that the speed never jumps.
    pub fn stop_for(&mut self, now_s: f64, still_s: f32) {
        let starts_s = self.next_stop.starts_s.min(now_s);
        self.next_stop = Stop { starts_s, still_s: still_s + (now_s - starts_s) as f32, ..self.next_stop };
    }

    /// Moves at the speed that it had, and takes its speed for the next step.
    pub fn advance(&mut self, now_s: f64, step_s: f32) {
        self.position_mm += f64::from(self.speed_mm_s) * f64::from(step_s);
        let wave = |index: usize| ((now_s / WANDER_PERIODS_S[index]).fract() as f32 * TAU + self.phases[index]).sin();
        let wander = self.settings.speed_wander_pct / 100.0 * (0.4 * wave(0) + 0.6 * wave(1));
        self.pace += (self.throttle - self.pace).clamp(-step_s / RAMP_S, step_s / RAMP_S);
        let cruise_mm_s = self.pace * self.settings.belt_speed_mm_s * (1.0 + wander);

        let Stop { starts_s, still_s, roll_back_mm } = self.next_stop;
        let stopped_for_s = (now_s - starts_s) as f32 - RAMP_S;
        self.speed_mm_s = if (0.0..ROLL_BACK_S).contains(&stopped_for_s) {
            -roll_back_mm * PI / (2.0 * ROLL_BACK_S) * (PI * stopped_for_s / ROLL_BACK_S).sin()
        } else {
            cruise_mm_s * ((-stopped_for_s).max(stopped_for_s - still_s) / RAMP_S).clamp(0.0, 1.0)
        };

        if stopped_for_s > still_s + RAMP_S {
            self.next_stop = plan_stop(&self.settings, &mut self.dice, now_s);
        }
    }
}

fn plan_stop(settings: &SimulatorSettings, dice: &mut Dice, now_s: f64) -> Stop {
    Stop {
        starts_s: now_s + dice.wait_s(settings.stops_per_minute),
        still_s: ROLL_BACK_S + dice.between(0.0, 2.5),
        roll_back_mm: dice.between(0.0, settings.roll_back_mm),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_rolls_back_no_further_than_its_setting_and_the_belt_runs_on() {
        let settings = SimulatorSettings { stops_per_minute: 10.0, roll_back_mm: 30.0, ..Default::default() };
        let (mut belt, mut furthest_mm, mut most_back_mm) = (Belt::new(&settings, Dice::new(1, 0)), 0.0f64, 0.0f64);
        for ms in 0..120_000 {
            let before_mm_s = belt.speed_mm_s;
            belt.advance(f64::from(ms) / 1e3, 1e-3);
            assert!(ms == 0 || (belt.speed_mm_s - before_mm_s).abs() < 3.0, "a jerk at {ms} ms");
            furthest_mm = furthest_mm.max(belt.position_mm);
            most_back_mm = most_back_mm.max(furthest_mm - belt.position_mm);
        }
        assert!((15.0..30.1).contains(&most_back_mm), "{most_back_mm}");
        assert!((60_000.0..110_000.0).contains(&furthest_mm), "{furthest_mm}");
    }
}
