//! The valves' pins: nozzles 0 to 15 on port D and 16 to 31 on port E, high for open.

use heapless::Deque;
use stm32f4xx_hal::pac::{GPIOD, GPIOE, Interrupt, RCC};
use stm32f4xx_hal::rcc::Enable;

use crate::clock;

pub const COUNT: u8 = 32;
/// How long after the engine switches a coil its pin follows: the time that the engine has to think.
pub const DELAY_US: u32 = 2_000;
/// Both edges of as many pulses as the engine can hold.
const MAX_EDGES: usize = 512;
const ALL_PINS_OUTPUT: u32 = 0x5555_5555;

struct Edge {
    time_us: u32,
    coils: u32,
}

pub struct Outputs {
    edges: Deque<Edge, MAX_EDGES>,
}

impl Outputs {
    pub fn new(low: GPIOD, high: GPIOE, rcc: &mut RCC) -> Self {
        GPIOD::enable(rcc);
        GPIOE::enable(rcc);
        drive(0);
        // SAFETY: any value is a valid set of modes.
        unsafe {
            low.moder().write(|w| w.bits(ALL_PINS_OUTPUT));
            high.moder().write(|w| w.bits(ALL_PINS_OUTPUT));
        }
        Self { edges: Deque::new() }
    }

    /// The engine switched to these coils at `time_us`.
    pub fn follow(&mut self, time_us: u32, coils: u32) {
        if self.edges.is_empty() {
            rtic::pend(Interrupt::TIM5);
        }
        assert!(self.edges.push_back(Edge { time_us: time_us.wrapping_add(DELAY_US), coils }).is_ok());
    }

    pub fn play_due_edges(&mut self) {
        clock::silence_alarm();
        while let Some(&Edge { time_us, coils }) = self.edges.front() {
            // In this order, so that the time cannot slip by unnoticed between the two.
            clock::set_alarm(time_us);
            if clock::us_since(time_us) < 0 {
                break;
            }
            drive(coils);
            self.edges.pop_front();
        }
    }

    /// False if the alarm has failed, which could leave a valve open.
    pub fn is_playing(&self) -> bool {
        self.edges.front().is_none_or(|edge| clock::us_since(edge.time_us) < DELAY_US as i32)
    }
}

pub fn drive(coils: u32) {
    // SAFETY: both ports belong to the valves alone, and any value is a valid set of levels.
    unsafe {
        (*GPIOD::ptr()).odr().write(|w| w.bits(coils & 0xffff));
        (*GPIOE::ptr()).odr().write(|w| w.bits(coils >> 16));
    }
}
