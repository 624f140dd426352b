//! The encoder, the sprocket sensor and the camera's exposure output. Interrupts stamp their events with time and count.

use heapless::Deque;
use stm32f4xx_hal::gpio::{Edge, ExtiPin, PA0, PA1, PB0, PB1};
use stm32f4xx_hal::pac::{EXTI, TIM2};
use stm32f4xx_hal::qei::Qei;
use stm32f4xx_hal::rcc::Rcc;
use stm32f4xx_hal::syscfg::SysCfg;

use crate::clock;

const MAX_STAMPS: usize = 32;
/// The compare channel. The first two are the encoder's inputs.
const TRIGGER: usize = 2;
/// After a trigger, every count is stamped until the engine names the next one, or this many stamps are waiting.
const FOLLOWED_COUNTS: usize = 8;
/// Takes a level once eight samples at 10.5 MHz agree, which passes 2 million counts a second.
const INPUT_FILTER: u8 = 0b1001;

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    Trigger,
    Exposure,
    Tooth,
    /// There is nothing more to tell.
    Now,
}

pub struct Stamp {
    pub event: Event,
    pub time_us: u32,
    pub counter: u32,
}

pub struct Sensors {
    counter: TIM2,
    exposure: PB0,
    sprocket: PB1,
    stamps: Deque<Stamp, MAX_STAMPS>,
}

impl Sensors {
    pub fn new(
        counter: TIM2,
        (a, b): (PA0, PA1),
        (exposure, sprocket): (PB0, PB1),
        (syscfg, exti): (&mut SysCfg, &mut EXTI),
        rcc: &mut Rcc,
    ) -> Self {
        // The timer goes on counting, and the pins keep their function.
        let (counter, _) = Qei::new(counter, (a.into_pull_up_input(), b.into_pull_up_input()), rcc).release();
        counter.ccmr1_input().modify(|_, w| w.ic1f().set(INPUT_FILTER).ic2f().set(INPUT_FILTER));
        counter.dier().write(|w| w.cc3ie().set_bit());
        let (mut exposure, mut sprocket) = (exposure.into_pull_down_input(), sprocket.into_pull_up_input());
        for pin in [&mut exposure as &mut dyn ExtiPin, &mut sprocket] {
            pin.make_interrupt_source(syscfg);
            pin.trigger_on_edge(exti, Edge::Rising);
            pin.enable_interrupt(exti);
        }
        Self { counter, exposure, sprocket, stamps: Deque::new() }
    }

    pub fn stamp_trigger(&mut self) {
        self.counter.sr().write(|w| w.cc3if().clear());
        let counter = self.stamp(Event::Trigger);
        if self.stamps.len() < FOLLOWED_COUNTS {
            let step = if self.counter.cr1().read().dir().is_up() { 1 } else { -1 };
            self.set_compare(counter.wrapping_add_signed(step));
        }
    }

    pub fn stamp_exposure(&mut self) {
        self.exposure.clear_interrupt_pending_bit();
        self.stamp(Event::Exposure);
    }

    pub fn stamp_tooth(&mut self) {
        self.sprocket.clear_interrupt_pending_bit();
        self.stamp(Event::Tooth);
    }

    /// In order of time.
    pub fn next_stamp(&mut self) -> Stamp {
        self.stamps.pop_front().unwrap_or_else(|| self.read(Event::Now))
    }

    pub fn set_trigger(&mut self, counter: Option<u32>) {
        // A trigger that the engine has yet to hear of makes its choice out of date.
        if self.stamps.iter().all(|stamp| stamp.event != Event::Trigger) {
            let far_away = || self.counter.cnt().read().bits() ^ (1 << 31);
            self.set_compare(counter.unwrap_or_else(far_away));
        }
    }

    fn set_compare(&self, counter: u32) {
        self.counter.ccr(TRIGGER).write(|w| w.ccr().set(counter));
    }

    fn read(&self, event: Event) -> Stamp {
        Stamp { event, time_us: clock::now_us(), counter: self.counter.cnt().read().bits() }
    }

    fn stamp(&mut self, event: Event) -> u32 {
        let stamp = self.read(event);
        let counter = stamp.counter;
        // Only noise on an input can fill the queue.
        self.stamps.push_back(stamp).ok();
        counter
    }
}
