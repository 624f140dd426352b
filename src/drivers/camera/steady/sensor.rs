//! A camera's exposure and gain as one scale of brightness, in stops: exposure first, as gain adds noise.

const DB_PER_STOP: f32 = 6.0206;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub min: f32,
    pub max: f32,
    pub step: f32,
}

impl Span {
    /// The highest allowed value that is not above `value`, or else the lowest.
    fn at_most(self, value: f32) -> f32 {
        // The small addition keeps a value that is on a step from slipping to the one below.
        let steps = ((value.min(self.max) - self.min) / self.step + 1e-3).floor().max(0.0);
        (self.min + steps * self.step).min(self.max)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GainUnit {
    Decibels,
    Factor,
    /// As on webcams. It is taken to span four stops, on a curve between those of the other two.
    Unknown,
}

/// The controls that a camera has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sensor {
    pub exposure_us: Option<Span>,
    pub gain: Option<(Span, GainUnit)>,
}

/// A value for each of those controls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Setting {
    pub exposure_us: Option<f32>,
    pub gain: Option<f32>,
}

impl Sensor {
    /// With no exposure longer than `cap_us` but the shortest, and without any control that has no range.
    pub fn capped(self, cap_us: f32) -> Self {
        let is_usable = |span: &Span| span.min < span.max && span.step > 0.0;
        let exposure_us = self.exposure_us.filter(is_usable).map(|span| {
            let span = Span { min: if span.min > 0.0 { span.min } else { span.step }, ..span };
            Span { max: span.at_most(cap_us), ..span }
        });
        Self { exposure_us, gain: self.gain.filter(|(span, _)| is_usable(span)) }
    }

    pub fn fixed(self, exposure_us: f32, gain_pct: f32) -> Setting {
        Setting {
            exposure_us: self.exposure_us.map(|span| span.at_most(exposure_us)),
            gain: self.gain.map(|(span, _)| span.at_most(span.min + (span.max - span.min) * gain_pct / 100.0)),
        }
    }

    /// How much brighter than the darkest setting this one is.
    pub fn stops_of(self, setting: Setting) -> f32 {
        let of_exposure = self.exposure_us.zip(setting.exposure_us).map(|(span, us)| (us / span.min).log2());
        let of_gain = self.gain.zip(setting.gain).map(|((Span { min, max, .. }, unit), gain)| match unit {
            GainUnit::Decibels => (gain - min) / DB_PER_STOP,
            GainUnit::Factor => (gain / min).log2(),
            GainUnit::Unknown => 2.0 * (1.0 + 3.0 * (gain - min) / (max - min)).log2(),
        });
        of_exposure.unwrap_or(0.0) + of_gain.unwrap_or(0.0)
    }

    /// The brightest setting that is not above `stops`.
    pub fn setting_for(self, stops: f32) -> Setting {
        let exposure_us = self.exposure_us.map(|span| span.at_most(span.min * stops.exp2()));
        let rest = (stops - self.exposure_us.map_or(0.0, |span| (span.max / span.min).log2())).max(0.0);
        let gain = self.gain.map(|(span, unit)| {
            span.at_most(match unit {
                GainUnit::Decibels => span.min + rest * DB_PER_STOP,
                GainUnit::Factor => span.min * rest.exp2(),
                GainUnit::Unknown => span.min + (span.max - span.min) * ((rest / 2.0).exp2() - 1.0) / 3.0,
            })
        });
        Setting { exposure_us, gain }
    }
}
