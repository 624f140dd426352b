//! Puts edges back in the order of their interrupts, and notices those that never come.

use super::pins::Edge;

/// Each line has a kernel thread of its own, so one edge may overtake another by about this much.
const OVERTAKING_US: u64 = 1_000;

/// The position can no longer be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Miscount;

#[derive(Default)]
pub struct EdgeOrder {
    last_number: u32,
}

impl EdgeOrder {
    /// Sorts `edges`, and tells how many at the front are ready. The rest wait for an earlier one.
    pub fn arrange(&mut self, edges: &mut Vec<Edge>, now_us: u64) -> (usize, Result<(), Miscount>) {
        let ahead = |edge: &Edge| edge.number.wrapping_sub(self.last_number) as i32;
        edges.retain(|edge| ahead(edge) > 0);
        edges.sort_unstable_by_key(ahead);
        let mut outcome = Ok(());
        for (ready, edge) in edges.iter().enumerate() {
            if edge.number != self.last_number.wrapping_add(1) {
                if now_us < edge.time_us + OVERTAKING_US {
                    return (ready, outcome);
                }
                outcome = Err(Miscount);
            }
            self.last_number = edge.number;
        }
        (edges.len(), outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overtaken_edge_is_awaited_across_the_wrap_but_not_for_ever() {
        let edge = |number| Edge { line: 0, rising: true, time_us: 100, number };
        let mut order = EdgeOrder { last_number: u32::MAX - 1 };
        let mut edges = [1, u32::MAX].map(edge).to_vec();
        assert_eq!(order.arrange(&mut edges, 200), (1, Ok(())));
        edges.extend([3, 0].map(edge));
        assert_eq!(order.arrange(&mut edges, 300), (2, Ok(())));
        assert_eq!(edges, [0, 1, 3].map(edge));
        assert_eq!(order.arrange(&mut edges, 1_100), (1, Err(Miscount)));
    }
}
