//! The switches, the lamp and the buzzer.

use potato_sorter_firmware_proto::{Indicators, Inputs};
use stm32f4xx_hal::gpio::{Output, PB8, PB9, PC6, PC7, PC8, PC9};
use stm32f4xx_hal::pac::GPIOB;

/// Each switch closes to ground against a pull-up. A broken wire therefore stops, pauses, or does nothing.
pub struct Panel {
    stop_released: PC6,
    air_good: PC7,
    arm_button: PC8,
    service_enable: PC9,
    lamp: PB8<Output>,
    buzzer: PB9<Output>,
}

impl Panel {
    pub fn new((stop, air, arm, service): (PC6, PC7, PC8, PC9), (lamp, buzzer): (PB8, PB9)) -> Self {
        Self {
            stop_released: stop.into_pull_up_input(),
            air_good: air.into_pull_up_input(),
            arm_button: arm.into_pull_up_input(),
            service_enable: service.into_pull_up_input(),
            lamp: lamp.into_push_pull_output(),
            buzzer: buzzer.into_push_pull_output(),
        }
    }

    pub fn inputs(&self) -> Inputs {
        Inputs {
            emergency_stop: self.stop_released.is_high(),
            air_low: self.air_good.is_high(),
            arm_button: self.arm_button.is_low(),
            service_enable: self.service_enable.is_low(),
        }
    }

    pub fn show(&mut self, Indicators { lamp, buzzer }: Indicators) {
        self.lamp.set_state(lamp.into());
        self.buzzer.set_state(buzzer.into());
    }
}

/// For a board that has failed, and must not show that it sorts.
pub fn darken() {
    // SAFETY: a single write, which touches no other pin.
    unsafe { (*GPIOB::ptr()).bsrr().write(|w| w.br8().set_bit().br9().set_bit()) };
}
