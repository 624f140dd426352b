//! Counts an encoder's edges, and tells a belt that stops or rocks from edges that went missing.
//!
//! When two edges of one line share an interrupt, the kernel reports the same level twice or nothing at all. A
//! standing belt that shakes gives such edges too, harmlessly. The difference is that a running belt cannot stop at once.

use std::collections::VecDeque;

use super::edge_order::Miscount;

/// Twice gravity: far more than any belt brakes at.
const HARDEST_BRAKING_MM_S2: f64 = 20_000.0;
const STRETCH_STEPS: usize = 16;
/// As in the board, pulses closer than this are one edge that bounced.
const SHORTEST_TOOTH_US: u64 = 500;

/// A belt that has covered this stretch in less time cannot have come to rest at its end.
fn stopping_time_us(stretch_mm: f64) -> u64 {
    ((2.0 * stretch_mm / HARDEST_BRAKING_MM_S2).sqrt() * 1e6) as u64
}

/// Counts all four edges of a cycle, upwards when A leads B.
pub struct Quadrature {
    pub counter: u32,
    levels: [bool; 2],
    stopping_time_us: u64,
    /// When the latest steps were made, all in one direction.
    stretch_us: VecDeque<u64>,
    forward: bool,
    /// The channel that has repeated its level since the last step.
    chattering: Option<usize>,
}

impl Quadrature {
    pub fn new(levels: [bool; 2], edges_per_mm: f64) -> Self {
        let stopping_time_us = stopping_time_us(STRETCH_STEPS as f64 / edges_per_mm);
        let stretch_us = VecDeque::with_capacity(STRETCH_STEPS);
        Self { counter: 0, levels, stopping_time_us, stretch_us, forward: true, chattering: None }
    }

    /// `channel` is 0 for A and 1 for B.
    pub fn handle_edge(&mut self, channel: usize, high: bool, time_us: u64) -> Result<(), Miscount> {
        let could_hide_a_cycle = self.could_hide_a_cycle(time_us);
        if self.levels[channel] == high {
            let on_both_channels = self.chattering.replace(channel).is_some_and(|other| other != channel);
            return if could_hide_a_cycle || on_both_channels { Err(Miscount) } else { Ok(()) };
        }
        (self.levels[channel], self.chattering) = (high, None);
        let forward = (self.levels[0] != self.levels[1]) == (channel == 0);
        self.counter = self.counter.wrapping_add_signed(if forward { 1 } else { -1 });
        if forward == self.forward {
            if self.stretch_us.len() > STRETCH_STEPS {
                self.stretch_us.pop_front();
            }
            self.stretch_us.push_back(time_us);
        } else if could_hide_a_cycle {
            self.stretch_us.clear();
            return Err(Miscount);
        } else if self.stretch_us.pop_back().is_none() {
            self.forward = forward;
        }
        Ok(())
    }

    /// Whether the belt is running, and the last step is too long ago for an edge now to be its bounce.
    fn could_hide_a_cycle(&self, time_us: u64) -> bool {
        let (Some(&first_us), Some(&last_us)) = (self.stretch_us.front(), self.stretch_us.back()) else { return false };
        let steps = self.stretch_us.len() as u64 - 1;
        steps >= STRETCH_STEPS as u64
            && time_us.saturating_sub(first_us) < self.stopping_time_us
            && time_us.saturating_sub(last_us) > last_us.saturating_sub(first_us) / steps / 2
    }
}

/// Watches a sprocket's teeth for one that is missing.
pub struct Teeth {
    stopping_time_us: u64,
    last_us: Option<u64>,
    /// The last two teeth took this long, the older first.
    took_us: [u64; 2],
}

impl Teeth {
    pub fn new(edges_per_mm: f64) -> Self {
        Self { stopping_time_us: stopping_time_us(1.0 / edges_per_mm), last_us: None, took_us: [u64::MAX; 2] }
    }

    pub fn handle_pulse(&mut self, time_us: u64) -> Result<(), Miscount> {
        let after_us = self.last_us.map_or(u64::MAX, |last_us| time_us.saturating_sub(last_us));
        if after_us < SHORTEST_TOOTH_US {
            return Ok(());
        }
        let [before_us, gap_us] = self.took_us;
        (self.last_us, self.took_us) = (Some(time_us), [gap_us, after_us]);
        // A running belt cannot nearly halve its speed for one tooth, and have it back by the next.
        let usual_us = before_us.max(after_us);
        if usual_us < self.stopping_time_us && gap_us > usual_us * 7 / 4 { Err(Miscount) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(position: i64) -> [bool; 2] {
        [[false, false], [true, false], [true, true], [false, true]][position.rem_euclid(4) as usize]
    }

    /// The edges of a belt that is at each of `positions` in turn, each `step_us`.
    fn edges(positions: impl IntoIterator<Item = i64>, step_us: u64) -> Vec<(usize, bool, u64)> {
        let mut before = levels(0);
        let edge = |(step, position)| {
            let now = levels(position);
            let channel = (0..2).find(|&channel| now[channel] != before[channel])?;
            before = now;
            Some((channel, now[channel], step * step_us))
        };
        (0..).zip(positions).filter_map(edge).collect()
    }

    fn count(edges: impl IntoIterator<Item = (usize, bool, u64)>) -> Result<i32, Miscount> {
        let mut encoder = Quadrature::new(levels(0), 2.0);
        edges.into_iter().try_for_each(|(channel, high, time_us)| encoder.handle_edge(channel, high, time_us))?;
        Ok(encoder.counter as i32)
    }

    #[test]
    fn a_belt_that_brakes_at_one_g_and_rolls_back_is_counted_exactly() {
        let position = |step: i32| {
            let seconds = f64::from(step) * 1e-5;
            (2.0 * (2000.0 * seconds - 5000.0 * seconds * seconds)).floor() as i64
        };
        assert_eq!(count(edges((0..=45_000).map(position), 10)), Ok(position(45_000) as i32));
    }

    #[test]
    fn bounce_at_speed_and_chatter_at_rest_are_no_fault() {
        let bouncing = edges(0..=100, 250).into_iter().flat_map(|(channel, high, time_us)| {
            [(channel, high, time_us), (channel, !high, time_us + 10), (channel, high, time_us + 20)]
        });
        let chatter = (0..50).map(|step| (0, step % 3 == 0, 1_000_000 + step * 20));
        assert_eq!(count(bouncing.chain(chatter)), Ok(100));
    }

    #[test]
    fn no_run_of_edges_lost_from_one_channel_goes_unnoticed() {
        for (first, lost, direction) in
            (40..44).flat_map(|first| (1..6).flat_map(move |n| [1, -1].map(|d| (first, n, d))))
        {
            let mut edges = edges((0..=100).map(|step| step * direction), 250);
            (0..lost).for_each(|gone| _ = edges.remove(first + gone));
            assert_eq!(count(edges), Err(Miscount), "{lost} edges from {first}, going {direction}");
        }
    }

    #[test]
    fn a_missing_tooth_is_noticed_and_a_stop_is_not() {
        let watch = |times_ms: &[u64]| {
            let mut teeth = Teeth::new(0.1);
            times_ms.iter().try_for_each(|ms| teeth.handle_pulse(ms * 1000))
        };
        assert_eq!(watch(&[0, 10, 20, 40, 50]), Err(Miscount));
        assert_eq!(watch(&[0, 10, 10, 20, 32, 47, 70, 9000, 9040, 9060, 9072, 9082]), Ok(()));
    }
}
