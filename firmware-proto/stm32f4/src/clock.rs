//! TIM5 counts microseconds and has the one alarm. SysTick paces the engine.

use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;
use stm32f4xx_hal::pac::{TIM5, tim5};
use stm32f4xx_hal::rcc::{Enable, Rcc};

const PASSES_PER_S: u32 = 2_000;
/// The counter wraps this soon after each boot, and not only after 71 minutes, so that every test crosses the wrap.
const US_BEFORE_WRAP: u32 = 1_500_000;

fn timer() -> &'static tim5::RegisterBlock {
    // SAFETY: `start` has taken the peripheral, and each use here is a single read or write.
    unsafe { &*TIM5::ptr() }
}

pub fn start(timer: TIM5, ticker: &mut SYST, rcc: &mut Rcc) {
    TIM5::enable(rcc);
    timer.psc().write(|w| w.psc().set((rcc.clocks.timclk1().to_MHz() - 1) as u16));
    timer.egr().write(|w| w.ug().set_bit());
    timer.cnt().write(|w| w.cnt().set(US_BEFORE_WRAP.wrapping_neg()));
    timer.dier().write(|w| w.cc1ie().set_bit());
    timer.cr1().write(|w| w.cen().set_bit());

    ticker.set_clock_source(SystClkSource::Core);
    ticker.set_reload(rcc.clocks.hclk().raw() / PASSES_PER_S - 1);
    ticker.clear_current();
    ticker.enable_interrupt();
    ticker.enable_counter();
}

/// It wraps.
pub fn now_us() -> u32 {
    timer().cnt().read().bits()
}

/// Negative for a time still to come.
pub fn us_since(time_us: u32) -> i32 {
    now_us().wrapping_sub(time_us) as i32
}

/// The alarm does not ring for a time that has passed.
pub fn set_alarm(time_us: u32) {
    timer().ccr(0).write(|w| w.ccr().set(time_us));
}

pub fn silence_alarm() {
    timer().sr().write(|w| w.cc1if().clear());
}
