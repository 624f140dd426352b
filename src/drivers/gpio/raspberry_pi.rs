//! Pins on a Raspberry Pi, written and read in its registers with no system call.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rppal::gpio::{Error, Gpio, OutputPin, Pin};

use super::GpioSettings;
use super::character_device::CharacterDevice;
use super::pins::{Edge, Line, Pins};

const HEADER_CHIPS: [&str; 3] = ["pinctrl-bcm2835", "pinctrl-bcm2711", "pinctrl-rp1"];

struct RaspberryPi {
    outputs: BTreeMap<Line, OutputPin>,
    inputs: BTreeMap<Line, Pin>,
    /// rppal neither reserves pins nor keeps the edges of two pins in order, so the kernel still does both.
    device: CharacterDevice,
}

/// rppal on the header of a Pi that it knows, and otherwise the device as it is.
pub fn where_possible(device: CharacterDevice, settings: &GpioSettings) -> Result<Box<dyn Pins>> {
    if !HEADER_CHIPS.contains(&device.label.as_str()) {
        return Ok(Box::new(device));
    }
    let gpio = match Gpio::new() {
        Err(Error::UnknownModel) => return Ok(Box::new(device)),
        gpio => gpio.context("cannot reach the Raspberry Pi's pins; add this user to the `gpio` group")?,
    };
    let pin = |line: Line| anyhow::Ok(gpio.get(line.try_into()?)?);
    let (mut outputs, mut inputs) = (BTreeMap::new(), BTreeMap::new());
    for (line, _) in settings.outputs() {
        // It is an output already, and off; this leaves it so.
        let mut output = pin(line)?.into_output();
        output.set_reset_on_drop(false);
        outputs.insert(line, output);
    }
    for line in settings.switches().chain(settings.encoder_pins.iter().copied()) {
        inputs.insert(line, pin(line)?);
    }
    Ok(Box::new(RaspberryPi { outputs, inputs, device }))
}

impl Pins for RaspberryPi {
    fn write(&mut self, line: Line, high: bool) -> Result<()> {
        self.outputs.get_mut(&line).context("that pin is no output")?.write(high.into());
        Ok(())
    }

    fn is_high(&mut self, line: Line) -> Result<bool> {
        Ok(self.inputs[&line].read() == rppal::gpio::Level::High)
    }

    fn take_edges(&mut self, edges: &mut Vec<Edge>) -> Result<()> {
        self.device.take_edges(edges)
    }
}
