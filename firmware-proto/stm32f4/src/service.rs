//! One pass of the engine: tells the board what has happened, in order of time, and queues the edges that follow.

use potato_sorter_firmware_proto::{Board, Coils};
use rtic::Mutex;

use crate::clock;
use crate::outputs::{DELAY_US, Outputs};
use crate::panel::Panel;
use crate::sensors::{Event, Sensors, Stamp};
use crate::serial::Line;

/// Bounds the length of a pass. It is twice what the line can bring between two.
const BYTES_PER_PASS: usize = 96;

pub struct Service {
    board: Board,
    panel: Panel,
    line: Line,
    /// Its low 32 bits are the timer's.
    now_us: u64,
    coils: Coils,
}

impl Service {
    pub fn new(boot_id: u32, outputs: u8, panel: Panel, line: Line) -> Self {
        let now_us = clock::now_us().into();
        let mut board = Board::new(boot_id, outputs);
        board.set_output_delay_us(DELAY_US);
        Self { board, panel, line, now_us, coils: Coils::default() }
    }

    pub fn pass(&mut self, mut sensors: impl Mutex<T = Sensors>, mut outputs: impl Mutex<T = Outputs>) {
        assert!(outputs.lock(|outputs| outputs.is_playing()));
        let inputs = self.panel.inputs();
        loop {
            let Stamp { event, time_us, counter } = sensors.lock(Sensors::next_stamp);
            self.now_us += u64::from(time_us.wrapping_sub(self.now_us as u32));
            while let Some(due_us) = self.board.engine().next_deadline_us().filter(|&due_us| due_us < self.now_us) {
                self.board.handle_time(due_us);
                self.switch(due_us, &mut outputs);
            }
            match event {
                Event::Exposure => self.board.handle_exposure(self.now_us, counter),
                Event::Tooth => self.board.handle_sprocket_pulse(self.now_us),
                Event::Trigger | Event::Now => self.board.handle_sample(self.now_us, counter, inputs),
            }
            self.switch(self.now_us, &mut outputs);
            if event == Event::Now {
                break;
            }
        }

        for byte in core::iter::from_fn(|| self.line.receive()).take(BYTES_PER_PASS) {
            self.board.handle_bytes(self.now_us, &[byte]);
        }
        self.switch(self.now_us, &mut outputs);
        let trigger = self.board.next_trigger_counter();
        sensors.lock(|sensors| sensors.set_trigger(trigger));
        self.panel.show(self.board.indicators());
        if self.line.is_clear()
            && let Some(frame) = self.board.poll_transmit()
        {
            self.line.send(&frame);
        }
    }

    fn switch(&mut self, time_us: u64, outputs: &mut impl Mutex<T = Outputs>) {
        let coils = self.board.engine().coils();
        if core::mem::replace(&mut self.coils, coils) != coils {
            outputs.lock(|outputs| outputs.follow(time_us as u32, coils.0 as u32));
        }
    }
}
