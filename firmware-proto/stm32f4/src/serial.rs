//! USART1, with a queue each way between its interrupt and the engine.

use heapless::spsc::{Consumer, Producer, Queue};
use stm32f4xx_hal::gpio::{PA9, PA10};
use stm32f4xx_hal::pac::{Interrupt, USART1};
use stm32f4xx_hal::prelude::*;
use stm32f4xx_hal::rcc::Rcc;
use stm32f4xx_hal::serial::Serial;

pub const QUEUE_BYTES: usize = 1024;
const BAUD: u32 = 921_600;
/// A report that waited behind more than this would be stale when it left.
const BACKLOG_BYTES: usize = 32;

/// The interrupt's end.
pub struct Uart {
    usart: USART1,
    received: Producer<'static, u8>,
    outgoing: Consumer<'static, u8>,
}

/// The engine's end.
pub struct Line {
    received: Consumer<'static, u8>,
    outgoing: Producer<'static, u8>,
}

pub fn open(
    usart: USART1,
    (tx, rx): (PA9, PA10),
    [received, outgoing]: &'static mut [Queue<u8, QUEUE_BYTES>; 2],
    rcc: &mut Rcc,
) -> (Uart, Line) {
    let serial = Serial::<_, u8>::new(usart, (tx, rx.into_pull_up_input()), BAUD.bps(), rcc);
    let (usart, _) = serial.expect("the clock can make the baud rate").release();
    usart.cr1().modify(|_, w| w.rxneie().set_bit());
    let ((from_wire, to_engine), (from_engine, to_wire)) = (received.split(), outgoing.split());
    (Uart { usart, received: from_wire, outgoing: to_wire }, Line { received: to_engine, outgoing: from_engine })
}

impl Uart {
    pub fn move_bytes(&mut self) {
        // Reading the status and then the data also clears an overrun. A lost or garbled byte fails its frame's CRC.
        let status = self.usart.sr().read();
        if status.rxne().bit() || status.ore().bit() {
            self.received.enqueue(self.usart.dr().read().bits() as u8).ok();
        }
        while self.outgoing.ready() && self.usart.sr().read().txe().bit() {
            let byte = self.outgoing.dequeue().unwrap_or(0);
            // SAFETY: the chip takes this register as a half word or a word. Renode loses a received byte at a half word.
            unsafe { self.usart.dr().as_ptr().cast::<u32>().write_volatile(byte.into()) };
        }
        self.usart.cr1().modify(|_, w| w.txeie().bit(self.outgoing.ready()));
    }
}

impl Line {
    pub fn receive(&mut self) -> Option<u8> {
        self.received.dequeue()
    }

    pub fn is_clear(&self) -> bool {
        self.outgoing.len() < BACKLOG_BYTES
    }

    pub fn send(&mut self, frame: &[u8]) {
        frame.iter().for_each(|&byte| _ = self.outgoing.enqueue(byte));
        rtic::pend(Interrupt::USART1);
    }
}
