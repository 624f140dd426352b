//! A real board on a serial port, in real time.

use std::sync::Arc;

use anyhow::{Context, Result};
use potato_sorter::drivers::serial::{BoardPort, Link, Port};
use potato_sorter::drivers::{Clock, SystemClock};
use potato_sorter_firmware_proto::BoardSettings;
use tokio_serial::SerialPort;

use super::{Device, Kind, Response, Stimulus};

pub struct Physical {
    port: Box<dyn SerialPort>,
    clock: Arc<SystemClock>,
    description: String,
}

impl Physical {
    pub fn open(board: &BoardPort, settings: BoardSettings) -> Result<Self> {
        let (name, clock) = (board.port.to_string_lossy(), Arc::new(SystemClock::default()));
        // The sorter's own driver goes first: it sets the adapter up, and times it with no bench in between.
        let round_trip_us = Link::open(Port::Serial(board.clone()), settings, clock.clone())?.0.round_trip_us();
        let port = tokio_serial::new(&*name, board.baud).timeout(std::time::Duration::from_secs(1)).open()?;
        Ok(Self { port, clock, description: format!("the board at {name}, whose round trip is {round_trip_us} µs") })
    }
}

impl Device for Physical {
    fn kind(&self) -> Kind {
        Kind::Physical
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn step(&mut self, _: Stimulus, sent: &[u8]) -> Result<Response> {
        let mut exchange = || -> Result<_> {
            self.port.write_all(sent)?;
            let mut bytes = vec![0; self.port.bytes_to_read()? as usize];
            self.port.read_exact(&mut bytes)?;
            Ok(bytes)
        };
        let bytes = exchange().context("the board's serial port has failed")?;
        Ok(Response { time_us: self.clock.now_us(), bytes, ..Response::default() })
    }
}
