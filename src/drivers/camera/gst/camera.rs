//! A live pipeline as a camera. Of all sources, only NVIDIA's Argus is known to take exposure and gain while it runs.

use std::time::Duration;

use anyhow::{Result, bail};
use gstreamer::prelude::*;
use gstreamer::{Element, Fraction, Sample, State};

use super::feed::{Feed, Pulled};
use crate::drivers::camera::Needs;
use crate::drivers::camera::live::{Connection, Grab, Stream, ensure_rate};
use crate::drivers::camera::steady::{GainUnit, Sensor, Setting, Span};
use crate::drivers::camera::timeline::{Edge, Stamp};

const EXPOSURE_RANGE: &str = "exposuretimerange";
const GAIN_RANGE: &str = "gainrange";
/// Argus does not tell a sensor's limits. These lie within those of the common IMX219 and IMX477.
const ARGUS: Sensor = Sensor {
    exposure_us: Some(Span { min: 34.0, max: 500_000.0, step: 1.0 }),
    gain: Some((Span { min: 1.0, max: 10.0, step: 0.031_25 }, GainUnit::Factor)),
};
/// Daylight balance, and no digital gain, flicker avoidance, or noise reduction over time, which smears what moves.
const ARGUS_AUTOMATICS_OFF: [(&str, &str); 4] =
    [("wbmode", "5"), ("ispdigitalgainrange", "1 1"), ("aeantibanding", "0"), ("tnr-mode", "0")];

pub fn connect(mut feed: Feed, needs: &Needs) -> Result<Connection> {
    let has = |element: &Element, name: &str| element.find_property(name).is_some();
    let mut elements = feed.pipeline.iterate_recurse().into_iter().flatten();
    let argus = elements.find(|element| has(element, EXPOSURE_RANGE) && has(element, GAIN_RANGE));
    if let Some(argus) = &argus {
        for (name, value) in ARGUS_AUTOMATICS_OFF.into_iter().filter(|(name, _)| has(argus, name)) {
            argus.set_property_from_str(name, value);
        }
    }
    feed.go_to(State::Playing)?;
    let sensor = if argus.is_some() { ARGUS } else { Sensor::default() };
    let stream = Box::new(LiveFeed { feed, argus, needs: *needs });
    Ok(Connection { stream, sensor, is_linear: false, cautions: Vec::new() })
}

struct LiveFeed {
    feed: Feed,
    argus: Option<Element>,
    needs: Needs,
}

impl LiveFeed {
    fn system_us(&self, sample: &Sample) -> Option<u64> {
        let running =
            sample.segment()?.downcast_ref::<gstreamer::ClockTime>()?.to_running_time(sample.buffer()?.pts())?;
        Some(self.feed.pipeline.base_time()?.checked_add(running)?.useconds())
    }
}

impl Stream for LiveFeed {
    fn grab(&mut self, timeout: Duration) -> Result<Grab> {
        let sample = match self.feed.pull(timeout)? {
            Pulled::Sample(sample) => sample,
            Pulled::Nothing => return Ok(Grab::Nothing),
            Pulled::End => bail!("its stream has ended"),
        };
        let rate = sample.caps().and_then(|caps| caps.structure(0)?.get::<Fraction>("framerate").ok());
        if let Some(rate) = rate.filter(|rate| rate.numer() > 0) {
            ensure_rate(rate.numer() as f32 / rate.denom() as f32, &self.needs)?;
        }
        let stamp = match self.system_us(&sample) {
            // Argus keeps the sensor's own time to itself.
            Some(us) if self.argus.is_some() => Stamp::Arrival(us),
            Some(us) => Stamp::System(us, Edge::End),
            None => bail!("its frames have no times; set `do-timestamp=true` on its source"),
        };
        Ok(self.feed.read(&sample)?.map_or(Grab::Damaged, |raw| Grab::Frame(raw, stamp)))
    }

    /// A range of one value leaves its automatic no choice.
    fn apply(&mut self, setting: Setting) -> Result<()> {
        if let (Some(argus), Some(us), Some(gain)) = (&self.argus, setting.exposure_us, setting.gain) {
            argus.set_property_from_str(EXPOSURE_RANGE, &format!("{ns} {ns}", ns = 1000 * us as u64));
            argus.set_property_from_str(GAIN_RANGE, &format!("{gain} {gain}"));
        }
        Ok(())
    }
}
