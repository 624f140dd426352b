//! Finds the windows that give most removal for least risk to neighbours and least air.

use smallvec::SmallVec;

use super::body::{Body, Passage, PerGuess, ejects, ejects_slope, expected};
use super::{Air, Blast, Window};
use crate::control::Hold;

/// Costs are in removed impurities. Losing a potato costs this many.
const POTATO_COST: f32 = 12.0;
/// Even a push too weak to eject a potato costs this share of that, for each unit of push.
const NUDGE_COST: f32 = 0.003;
/// Added to the target's need when pricing air, so that small objects can afford a margin for timing.
const SMALL_CHANGE_MS: f32 = 4.0;
/// Hold fire if the shot is less likely than this to work, or more likely than that to take a potato.
const LEAST_CHANCE: f32 = 0.15;
const GREATEST_RISK: f32 = 0.05;
/// The search moves a window's ends by these shares of the target's half length, in turn.
const STEPS: [f32; 3] = [0.4, 0.16, 0.06];
const SWEEPS_PER_STEP: usize = 4;

const CLOSED: Window = Window { start_ms: 0.0, end_ms: 0.0 };

/// A nozzle that may take part in a shot, and the air that it is free to give.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub nozzle: usize,
    pub across_mm: f32,
    pub free: Window,
    pub shortest_ms: f32,
    pub longest_ms: f32,
}

impl Lane {
    /// The nearest window that the valve can give.
    fn fit(&self, wanted: Window) -> Window {
        let length_ms = wanted.length_ms().max(self.shortest_ms).min(self.longest_ms);
        let start_ms = (wanted.start_ms + wanted.end_ms - length_ms) / 2.0;
        let start_ms = start_ms.min(self.free.end_ms - length_ms).max(self.free.start_ms);
        Window { start_ms, end_ms: start_ms + length_ms }
    }
}

struct Neighbour {
    body: Body,
    stake: f32,
    harm: f32,
    /// The chance that air ordered for other objects ejects it anyway.
    risk_before: f32,
}

fn harm(push: &PerGuess, stake: f32) -> f32 {
    POTATO_COST * stake * expected(push, |push| ejects(push) + NUDGE_COST * push)
}

pub struct Search<'a> {
    lanes: &'a [Lane],
    passage: &'a Passage,
    target: Body,
    /// That the target is ejected.
    chance: f32,
    neighbours: Vec<Neighbour>,
    windows: SmallVec<[Window; 8]>,
    margin: f32,
    cost_per_ms: f32,
}

impl<'a> Search<'a> {
    pub fn new(
        lanes: &'a [Lane],
        passage: &'a Passage,
        target: Body,
        neighbours: impl Iterator<Item = (Body, f32)>,
        margin: f32,
    ) -> Self {
        let neighbour = |(body, stake): (Body, f32)| {
            let (harm, risk_before) = (harm(&body.push, stake), expected(&body.push, ejects));
            Neighbour { body, stake, harm, risk_before }
        };
        Self {
            lanes,
            passage,
            chance: expected(&target.push, ejects),
            target,
            neighbours: neighbours.map(neighbour).collect(),
            windows: SmallVec::from_elem(CLOSED, lanes.len()),
            margin,
            // Air is priced so that, with nothing else at stake, more of it stops paying at the margin.
            cost_per_ms: ejects_slope(margin) / (passage.needs_ms + SMALL_CHANGE_MS),
        }
    }

    pub fn best_air(mut self) -> Result<Air, Hold> {
        if self.chance > 1.0 - LEAST_CHANCE {
            return Ok(Air::new());
        }
        self.start_at_the_centre();
        let unhindered = self.chance;
        for share in STEPS {
            let step_ms = share * (self.passage.half_length_ms + self.passage.time_error_ms);
            for _ in 0..SWEEPS_PER_STEP {
                if (0..self.lanes.len()).filter(|&lane| self.improve(lane, step_ms)).count() == 0 {
                    break;
                }
            }
        }
        let risk =
            |neighbour: &Neighbour| neighbour.stake * (expected(&neighbour.body.push, ejects) - neighbour.risk_before);
        if self.chance < LEAST_CHANCE || self.neighbours.iter().map(risk).sum::<f32>() > GREATEST_RISK {
            return Err(if unhindered < LEAST_CHANCE { Hold::OutOfReach } else { Hold::Neighbour });
        }
        let blasts = self.lanes.iter().zip(self.windows).map(|(lane, window)| Blast { nozzle: lane.nozzle, window });
        Ok(blasts.filter(|blast| blast.window != CLOSED).collect())
    }

    /// Spreads the air over the nozzles that are surely under the target, in proportion to its length over each.
    fn start_at_the_centre(&mut self) {
        let Passage { across_mm, half_width_mm, half_length_ms, needs_ms, .. } = *self.passage;
        let chord = |lane: &Lane| (1.0 - ((lane.across_mm - across_mm) / half_width_mm).powi(2)).max(0.0).sqrt();
        let total: f32 = self.lanes.iter().map(|lane| chord(lane).powi(3)).sum();
        for (index, lane) in self.lanes.iter().enumerate().filter(|(_, lane)| chord(lane) > 0.0) {
            let share_ms = self.margin * needs_ms * chord(lane).powi(3) / total;
            let half_ms = (share_ms / 2.0).min(half_length_ms * chord(lane));
            self.set(index, lane.fit(Window { start_ms: -half_ms, end_ms: half_ms }));
        }
    }

    /// Makes the best of a few changes to one lane, if any is a gain.
    fn improve(&mut self, lane: usize, step_ms: f32) -> bool {
        let now = self.windows[lane];
        let moves: &[(f32, f32)] = if now == CLOSED {
            &[(-0.5, 0.5), (-2.0, 0.0), (0.0, 2.0)]
        } else {
            &[(-1.0, 0.0), (1.0, 0.0), (0.0, -1.0), (0.0, 1.0), (-1.0, -1.0), (1.0, 1.0)]
        };
        let moved = |&(start, end): &(f32, f32)| {
            self.lanes[lane]
                .fit(Window { start_ms: now.start_ms + start * step_ms, end_ms: now.end_ms + end * step_ms })
        };
        let mut best = (1e-4, now);
        for window in moves.iter().map(moved).chain([CLOSED]).filter(|&window| window != now) {
            let gain = self.gain(lane, window);
            if gain > best.0 {
                best = (gain, window);
            }
        }
        if best.1 != now {
            self.set(lane, best.1);
        }
        best.1 != now
    }

    fn gain(&self, lane: usize, new: Window) -> f32 {
        let old = self.windows[lane];
        let mut gain = self.cost_per_ms * (old.length_ms() - new.length_ms());
        if let Some(push) = self.target.push_after(lane, old, new) {
            gain += expected(&push, ejects) - self.chance;
        }
        for neighbour in &self.neighbours {
            if let Some(push) = neighbour.body.push_after(lane, old, new) {
                gain += neighbour.harm - harm(&push, neighbour.stake);
            }
        }
        gain
    }

    fn set(&mut self, lane: usize, new: Window) {
        let old = std::mem::replace(&mut self.windows[lane], new);
        if let Some(push) = self.target.push_after(lane, old, new) {
            (self.target.push, self.chance) = (push, expected(&push, ejects));
        }
        for neighbour in &mut self.neighbours {
            if let Some(push) = neighbour.body.push_after(lane, old, new) {
                (neighbour.body.push, neighbour.harm) = (push, harm(&push, neighbour.stake));
            }
        }
    }
}
