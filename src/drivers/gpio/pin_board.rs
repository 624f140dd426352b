//! The valve board's state machine joined to pins. It reads no clock, so that tests can give it theirs.

use anyhow::Result;
use potato_sorter_firmware_proto::{Board, BoardFault, Coils, Frame, Indicators, Inputs};

use super::edge_order::{EdgeOrder, Miscount};
use super::encoder::{Quadrature, Teeth};
use super::pins::{Edge, Line, Pins};
use super::{GpioSettings, Level, Needs};

/// A square wave of 100 Hz.
const HEARTBEAT_TOGGLE_US: u64 = 5_000;

enum Sensor {
    Quadrature(Quadrature),
    Sprocket(Teeth),
}

#[derive(Clone, Copy, Default)]
struct Outputs {
    coils: Coils,
    heartbeat: bool,
    indicators: Indicators,
}

/// Dropping it, as a panic does too, turns every output off.
pub struct PinBoard {
    pins: Box<dyn Pins>,
    wiring: GpioSettings,
    board: Board,
    edges: Vec<Edge>,
    order: EdgeOrder,
    sensor: Sensor,
    driven: Outputs,
    toggled_us: u64,
}

impl PinBoard {
    /// The outputs must be off already.
    pub fn new(mut pins: Box<dyn Pins>, wiring: &GpioSettings, needs: &Needs) -> Result<Self> {
        let sensor = match wiring.encoder_pins[..] {
            [a, b] => Sensor::Quadrature(Quadrature::new([pins.is_high(a)?, pins.is_high(b)?], needs.edges_per_mm())),
            _ => Sensor::Sprocket(Teeth::new(needs.edges_per_mm())),
        };
        Ok(Self {
            pins,
            wiring: wiring.clone(),
            board: Board::new(rand::random(), wiring.valves.len() as u8),
            edges: Vec::new(),
            order: EdgeOrder::default(),
            sensor,
            driven: Outputs::default(),
            toggled_us: 0,
        })
    }

    /// Takes in what has happened on the pins and the link, and drives the outputs.
    pub fn pass(&mut self, now_us: u64, received: &[u8]) -> Result<()> {
        self.pins.take_edges(&mut self.edges)?;
        let now_us = self.edges.iter().map(|edge| edge.time_us).fold(now_us, u64::max);
        let (ready, mut counted) = self.order.arrange(&mut self.edges, now_us);
        for place in 0..ready {
            counted = counted.and(self.handle_edge(self.edges[place]));
        }
        self.edges.drain(..ready);
        if counted.is_err() {
            self.board.handle_fault(now_us, BoardFault::EncoderMiscounted);
        }
        let inputs = self.read_switches()?;
        self.board.handle_sample(now_us, self.counter(), inputs);
        self.board.handle_bytes(now_us, received);

        let mut heartbeat = self.driven.heartbeat;
        if now_us >= self.toggled_us + HEARTBEAT_TOGGLE_US {
            (heartbeat, self.toggled_us) = (!heartbeat, now_us);
        }
        heartbeat &= self.board.host_lives();
        self.drive(Outputs { coils: self.board.engine().coils(), heartbeat, indicators: self.board.indicators() })
    }

    /// Disarms and turns everything off, before the process stops.
    pub fn halt(&mut self, now_us: u64) -> Result<()> {
        self.board.handle_fault(now_us, BoardFault::HeartbeatLost);
        self.drive(Outputs::default())
    }

    pub fn poll_transmit(&mut self) -> Option<Frame> {
        self.board.poll_transmit()
    }

    pub fn next_deadline_us(&self) -> u64 {
        self.board.next_deadline_us()
    }

    fn counter(&self) -> u32 {
        match &self.sensor {
            Sensor::Quadrature(encoder) => encoder.counter,
            Sensor::Sprocket(_) => 0,
        }
    }

    fn handle_edge(&mut self, Edge { line, rising, time_us, .. }: Edge) -> Result<(), Miscount> {
        let Some(channel) = self.wiring.encoder_pins.iter().position(|&pin| pin == line) else {
            self.board.handle_exposure(time_us, self.counter());
            return Ok(());
        };
        let counted = match &mut self.sensor {
            Sensor::Quadrature(encoder) => encoder.handle_edge(channel, rising, time_us),
            Sensor::Sprocket(teeth) => {
                self.board.handle_sprocket_pulse(time_us);
                teeth.handle_pulse(time_us)
            }
        };
        self.board.handle_past_count(time_us, self.counter());
        counted
    }

    /// Each switch closes to ground against a pull-up, so a broken wire stops, pauses or does nothing.
    fn read_switches(&mut self) -> Result<Inputs> {
        let mut is_open = |line: Option<Line>| line.map(|line| self.pins.is_high(line)).transpose();
        Ok(Inputs {
            emergency_stop: is_open(Some(self.wiring.emergency_stop))? != Some(false),
            air_low: is_open(self.wiring.air_pressure)? == Some(true),
            arm_button: is_open(self.wiring.arm_button)? == Some(false),
            service_enable: is_open(self.wiring.service_enable)? == Some(false),
        })
    }

    fn drive(&mut self, wanted: Outputs) -> Result<()> {
        let (wiring, driven) = (&self.wiring, std::mem::replace(&mut self.driven, wanted));
        for nozzle in wanted.coils.changed_from(driven.coils).nozzles() {
            self.pins.write(wiring.valves[nozzle], wiring.valves_active.is_high_when(wanted.coils.is_on(nozzle)))?;
        }
        let others = [
            (wiring.cut_off_heartbeat, Level::High, driven.heartbeat, wanted.heartbeat),
            (wiring.lamp, wiring.lamp_and_buzzer_active, driven.indicators.lamp, wanted.indicators.lamp),
            (wiring.buzzer, wiring.lamp_and_buzzer_active, driven.indicators.buzzer, wanted.indicators.buzzer),
        ];
        for (line, active, was_on, on) in others {
            if let Some(line) = line.filter(|_| on != was_on) {
                self.pins.write(line, active.is_high_when(on))?;
            }
        }
        Ok(())
    }
}

impl Drop for PinBoard {
    fn drop(&mut self) {
        for (line, active) in self.wiring.outputs() {
            // One pin that fails must not keep the others on.
            self.pins.write(line, active.is_high_when(false)).ok();
        }
    }
}
