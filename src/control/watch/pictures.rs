//! Keeps poor pictures away from the decisions, and says when they last.

use serde::{Deserialize, Serialize};

use crate::control::{Condition, Look};
use crate::domain::PictureQuality;

/// To end a pause, a picture must be this many times better than the limit, so that dusk is not one long flicker.
const RECOVERY_MARGIN: f32 = 1.2;
/// A still belt may give equal pictures once they are compressed. A moved one cannot.
const MOVED_MM: f64 = 10.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PictureSettings {
    pub min_brightness: f32,
    pub max_blur_mm: f32,
    pub max_dirty_pct: f32,
}

impl Default for PictureSettings {
    fn default() -> Self {
        Self { min_brightness: 45.0, max_blur_mm: 8.5, max_dirty_pct: 25.0 }
    }
}

impl PictureSettings {
    /// What is wrong with a picture, with each limit made `margin` times stricter.
    pub fn flaw(&self, quality: &PictureQuality, margin: f32) -> Option<Condition> {
        if quality.brightness < self.min_brightness * margin {
            Some(Condition::DarkPicture)
        } else if quality.blur_mm.is_some_and(|blur_mm| blur_mm > self.max_blur_mm / margin) {
            Some(Condition::BlurredPicture)
        } else {
            (quality.dirty_pct > self.max_dirty_pct / margin).then_some(Condition::DirtyWindow)
        }
    }

    /// Cleaning is advised well before the dirt pauses ejection.
    pub fn needs_cleaning(&self, quality: &PictureQuality) -> bool {
        quality.dirty_pct > self.max_dirty_pct / 5.0
    }
}

pub struct PictureWatch {
    settings: PictureSettings,
    timeout_us: u64,
    pub latest: Option<PictureQuality>,
    /// The latest picture that was not a repeat, and whether repeats have followed it over a moving belt.
    fresh: Option<(Look, bool)>,
    poor_since_us: Option<u64>,
    pub condition: Option<Condition>,
}

impl PictureWatch {
    pub fn new(settings: PictureSettings, timeout_us: u64) -> Self {
        Self { settings, timeout_us, latest: None, fresh: None, poor_since_us: None, condition: None }
    }

    /// Whether what the network finds in this picture may count.
    pub fn admits(&mut self, look: Look, quality: PictureQuality) -> bool {
        let flaw = self.settings.flaw(&quality, if self.condition.is_some() { RECOVERY_MARGIN } else { 1.0 });
        self.poor_since_us = flaw.map(|_| self.poor_since_us.unwrap_or(look.exposure_us));
        let has_lasted = self.poor_since_us.is_some_and(|since_us| look.exposure_us >= since_us + self.timeout_us / 2);
        (self.latest, self.condition) = (Some(quality), flaw.filter(|_| has_lasted));
        // In the dark every picture is the same black.
        self.fresh = match self.fresh.filter(|_| quality.is_repeat && flaw != Some(Condition::DarkPicture)) {
            Some((fresh, _)) => Some((fresh, (look.travel_mm - fresh.travel_mm).abs() > MOVED_MM)),
            None => Some((look, false)),
        };
        flaw.is_none() && !quality.is_repeat
    }

    pub fn is_frozen(&self, now_us: u64) -> bool {
        self.fresh.is_some_and(|(fresh, has_moved)| has_moved && fresh.exposure_us + self.timeout_us < now_us)
    }

    pub fn needs_cleaning(&self) -> bool {
        self.latest.is_some_and(|quality| self.settings.needs_cleaning(&quality))
    }
}
