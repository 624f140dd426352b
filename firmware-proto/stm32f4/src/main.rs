//! Valve board firmware for the STM32F405 and STM32F407. `docs/board.md` gives the pins and the wiring.
//!
//! Nothing that takes long is in the timing path. Short interrupts stamp what comes in and play what goes out, and
//! between them the engine works, at the lowest priority, [`outputs::DELAY_US`] ahead of the pins.
#![no_std]
#![no_main]

mod clock;
mod outputs;
mod panel;
mod sensors;
mod serial;
mod service;

use core::panic::PanicInfo;

use cortex_m_rt::{ExceptionFrame, exception};

#[rtic::app(device = stm32f4xx_hal::pac)]
mod app {
    use cortex_m::peripheral::SCB;
    use cortex_m::prelude::_embedded_hal_blocking_rng_Read as _;
    use heapless::spsc::Queue;
    use stm32f4xx_hal::prelude::*;
    use stm32f4xx_hal::rcc::Config;
    use stm32f4xx_hal::watchdog::IndependentWatchdog;

    use crate::outputs::Outputs;
    use crate::panel::Panel;
    use crate::sensors::Sensors;
    use crate::serial::{self, QUEUE_BYTES, Uart};
    use crate::service::Service;
    use crate::{clock, outputs};

    const CRYSTAL_MHZ: u32 = 8;
    /// The watchdog's own oscillator may make that 4 to 14 ms.
    const WATCHDOG_MS: u32 = 7;

    #[shared]
    struct Shared {
        outputs: Outputs,
        sensors: Sensors,
    }

    #[local]
    struct Local {
        service: Service,
        uart: Uart,
        watchdog: IndependentWatchdog,
    }

    #[init(local = [queues: [Queue<u8, QUEUE_BYTES>; 2] = [const { Queue::new() }; 2]])]
    fn init(init::Context { mut core, mut device, local, .. }: init::Context) -> (Shared, Local) {
        // SAFETY: interrupts are off. The chip's reset clears this mask, but Renode's keeps that of a lock that it cut.
        unsafe { cortex_m::register::basepri::write(0) };
        // Before the crystal is waited for, which may be for ever.
        let outputs = Outputs::new(device.GPIOD, device.GPIOE, &mut device.RCC);
        let (a, b) = (device.GPIOA.split(&mut device.RCC), device.GPIOB.split(&mut device.RCC));
        let c = device.GPIOC.split(&mut device.RCC);
        let panel = Panel::new((c.pc6, c.pc7, c.pc8, c.pc9), (b.pb8, b.pb9));

        let rcc = &mut device.RCC.freeze(Config::hse(CRYSTAL_MHZ.MHz()).sysclk(168.MHz()).require_pll48clk());
        let mut boot_id = [0; 4];
        device.RNG.constrain(rcc).read(&mut boot_id).expect("the random number generator has its clock");
        clock::start(device.TIM5, &mut core.SYST, rcc);
        let syscfg = &mut device.SYSCFG.constrain(rcc);
        let sensors = Sensors::new(device.TIM2, (a.pa0, a.pa1), (b.pb0, b.pb1), (syscfg, &mut device.EXTI), rcc);
        let (uart, line) = serial::open(device.USART1, (a.pa9, a.pa10), local.queues, rcc);
        let service = Service::new(u32::from_le_bytes(boot_id), outputs::COUNT, panel, line);

        let mut watchdog = IndependentWatchdog::new(device.IWDG);
        watchdog.start(WATCHDOG_MS.millis());
        (Shared { outputs, sensors }, Local { service, uart, watchdog })
    }

    #[idle]
    fn idle(_: idle::Context) -> ! {
        loop {
            cortex_m::asm::wfi();
        }
    }

    #[task(binds = TIM5, priority = 4, shared = [outputs])]
    fn alarm(mut context: alarm::Context) {
        context.shared.outputs.lock(Outputs::play_due_edges);
    }

    #[task(binds = TIM2, priority = 3, shared = [sensors])]
    fn trigger(mut context: trigger::Context) {
        context.shared.sensors.lock(Sensors::stamp_trigger);
        SCB::set_pendst();
    }

    #[task(binds = EXTI0, priority = 3, shared = [sensors])]
    fn exposure(mut context: exposure::Context) {
        context.shared.sensors.lock(Sensors::stamp_exposure);
    }

    #[task(binds = EXTI1, priority = 3, shared = [sensors])]
    fn tooth(mut context: tooth::Context) {
        context.shared.sensors.lock(Sensors::stamp_tooth);
    }

    #[task(binds = USART1, priority = 2, local = [uart])]
    fn bytes(context: bytes::Context) {
        context.local.uart.move_bytes();
    }

    #[task(binds = SysTick, priority = 1, shared = [outputs, sensors], local = [service, watchdog])]
    fn pass(pass::Context { shared, local, .. }: pass::Context) {
        local.service.pass(shared.sensors, shared.outputs);
        local.watchdog.feed();
    }
}

/// Switches everything off, and waits for the watchdog's reset.
fn halt() -> ! {
    cortex_m::interrupt::disable();
    outputs::drive(0);
    panel::darken();
    loop {
        cortex_m::asm::wfi();
    }
}

#[panic_handler]
fn panic(_: &PanicInfo) -> ! {
    halt()
}

#[exception]
unsafe fn HardFault(_: &ExceptionFrame) -> ! {
    halt()
}

#[exception]
unsafe fn DefaultHandler(_: i16) -> ! {
    halt()
}
