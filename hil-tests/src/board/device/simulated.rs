//! The shared board logic on ideal hardware, which takes no time to think.

use anyhow::Result;
use potato_sorter_firmware_proto::{Board, Indicators, TICKS_PER_TOOTH};

use super::{BUZZER, Device, Edge, Kind, LAMP, Response, STEP_US, Stimulus, TICK_US};

const OUTPUTS: u8 = 32;

pub struct Simulated {
    board: Board,
    now_us: u64,
    booted_us: u64,
    counter: u32,
    exposing: bool,
    pins: u64,
}

impl Default for Simulated {
    fn default() -> Self {
        Self { board: Board::new(0, OUTPUTS), now_us: 0, booted_us: 0, counter: 0, exposing: false, pins: 0 }
    }
}

impl Simulated {
    fn board_us(&self) -> u64 {
        self.now_us - self.booted_us
    }

    fn serve(&mut self, response: &mut Response) {
        let Indicators { lamp, buzzer } = self.board.indicators();
        let pins = self.board.engine().coils().0 | (u64::from(lamp) * LAMP) | (u64::from(buzzer) * BUZZER);
        if std::mem::replace(&mut self.pins, pins) != pins {
            response.edges.push(Edge { time_us: self.now_us as f64, pins });
        }
        response.bytes.extend(std::iter::from_fn(|| self.board.poll_transmit()).flatten());
    }
}

impl Device for Simulated {
    fn kind(&self) -> Kind {
        Kind::Simulated
    }

    fn describe(&self) -> String {
        "the simulated board".into()
    }

    fn step(&mut self, stimulus: Stimulus, bytes: &[u8]) -> Result<Response> {
        if stimulus.mishap.is_some() {
            (self.board, self.booted_us, self.counter) = (Board::new(self.now_us as u32, OUTPUTS), self.now_us, 0);
        }
        if !std::mem::replace(&mut self.exposing, stimulus.exposing) && stimulus.exposing {
            self.board.handle_exposure(self.board_us(), self.counter);
        }
        self.board.handle_bytes(self.board_us(), bytes);
        let mut response = Response { time_us: self.now_us + STEP_US, ..Response::default() };
        self.serve(&mut response);
        while self.now_us < response.time_us {
            let tick_us = (self.now_us + 1).next_multiple_of(TICK_US);
            self.now_us = (self.booted_us + self.board.next_deadline_us()).clamp(self.now_us + 1, tick_us);
            if self.now_us == tick_us && stimulus.belt_step != 0 {
                self.counter = self.counter.wrapping_add_signed(stimulus.belt_step.into());
                if self.counter.is_multiple_of(TICKS_PER_TOOTH) {
                    self.board.handle_sprocket_pulse(self.board_us());
                }
            }
            self.board.handle_sample(self.board_us(), self.counter, stimulus.inputs);
            self.serve(&mut response);
        }
        Ok(Response { counter: self.counter, ..response })
    }
}
