//! What the bench has seen of the line and the pins, on its own clock.

use potato_sorter_firmware_proto::{BoardMessage, Command, Decoder, HostMessage, Status};

use super::device::{Edge, Response};

/// A command of the host's, as first sent.
pub struct Order {
    pub command: Command,
    pub sequence: u16,
    /// The count in the report that acknowledged it.
    pub obeyed_at_ticks: Option<u32>,
}

#[derive(Default)]
pub struct Trace {
    pub now_us: u64,
    /// The encoder's counter at the end of each step.
    pub counts: Vec<(u64, u32)>,
    pub edges: Vec<Edge>,
    pub reports: Vec<(u64, Status)>,
    /// Those of the latest connection.
    pub orders: Vec<Order>,
    /// The last greeting, heartbeat or new command, unless the host has been given up since.
    pub host_heard_us: Option<u64>,
    from_host: Decoder,
    from_board: Decoder,
}

impl Trace {
    pub fn status(&self) -> Option<Status> {
        self.reports.last().map(|&(_, status)| status)
    }

    pub fn outputs_at(&self, time_us: u64) -> Edge {
        self.edges.iter().rfind(|edge| edge.time_us < time_us as f64).copied().unwrap_or_default()
    }

    /// The state just before `time_us`, and each change since.
    pub fn outputs_since(&self, time_us: u64) -> Vec<Edge> {
        let later = self.edges.iter().filter(|edge| edge.time_us >= time_us as f64).copied();
        [Edge { time_us: time_us as f64, ..self.outputs_at(time_us) }].into_iter().chain(later).collect()
    }

    /// Keeps only the present.
    pub fn forget(&mut self) {
        self.edges = self.outputs_since(self.now_us);
        (self.counts, self.reports) = (Vec::new(), Vec::new());
    }

    /// True if the host has begun a connection.
    pub(super) fn tap_host(&mut self, bytes: &[u8]) -> bool {
        let mut greeted = false;
        for message in bytes.iter().filter_map(|&byte| self.from_host.push(byte)?.ok()) {
            match message {
                HostMessage::Hello { .. } => {
                    (self.orders, self.host_heard_us, greeted) = (Vec::new(), Some(self.now_us), true)
                }
                HostMessage::Heartbeat { .. } => self.host_heard_us = Some(self.now_us),
                HostMessage::Command { sequence, command, .. } if sequence == self.orders.len() as u16 => {
                    self.host_heard_us = Some(self.now_us);
                    self.orders.push(Order { command, sequence, obeyed_at_ticks: None });
                }
                HostMessage::Command { .. } => {}
            }
        }
        greeted
    }

    pub(super) fn tap_board(&mut self, response: &Response) {
        self.now_us = response.time_us;
        self.counts.push((response.time_us, response.counter));
        self.edges.extend(&response.edges);
        for message in response.bytes.iter().filter_map(|&byte| self.from_board.push(byte)?.ok()) {
            let BoardMessage::Status(status) = message else { continue };
            self.reports.push((self.now_us, status));
            let open = self.orders.iter_mut().rev().take_while(|order| order.obeyed_at_ticks.is_none());
            for order in open.filter(|order| status.next_sequence.wrapping_sub(order.sequence) as i16 > 0) {
                order.obeyed_at_ticks = Some(status.ticks);
            }
        }
    }
}
