//! The control core and valve engine against scripted belts, in virtual time.

mod aiming;
mod deciding;
mod encoder;
mod interlock;
mod invariants;
mod pacing;
mod replay;

use hil_tests::script::{Script, Thing};
use potato_sorter::control::{Hold, Look, Outcome, Settings};
use potato_sorter::domain::{Class, Detection};
use potato_sorter::journal::CoilPulse;
use potato_sorter::runtime::virtual_rig::VirtualRig;

struct Trial {
    script: Script,
    rig: VirtualRig,
    inference_us: u64,
    camera_on: bool,
    under_way: Option<(Look, Vec<Detection>)>,
    pulses: Vec<CoilPulse>,
}

impl Trial {
    fn new(settings: &Settings, things: impl Into<Vec<Thing>>) -> Self {
        let (script, mut rig) = (Script::new(settings, things), VirtualRig::new(settings, &Class::harvest()).unwrap());
        rig.handle_encoder(0, script.counter());
        Self { script, rig, inference_us: 30_000, camera_on: true, under_way: None, pulses: Vec::new() }
    }

    /// Sorts everything at 1 m/s.
    fn sorted(settings: &Settings, things: impl Into<Vec<Thing>>) -> Self {
        let mut trial = Self::new(settings, things);
        trial.finish(1000.0);
        trial
    }

    fn run(&mut self, ms: u64, speed_mm_s: f32) -> &mut Self {
        for _ in 0..ms {
            self.script.step(speed_mm_s);
            let now_us = self.script.now_us;
            self.rig.handle_encoder(now_us, self.script.counter());
            if let Some((look, found)) =
                self.under_way.take_if(|(look, _)| look.exposure_us + self.inference_us <= now_us)
            {
                self.rig.handle_detections(now_us, look, &found);
            }
            let offered = self.camera_on && self.script.is_frame_due();
            if let Some(look) = offered.then(|| self.rig.controller.offer_frame(now_us, now_us)).flatten() {
                self.under_way = Some((look, self.script.detections()));
            }
        }
        self.pulses.extend(self.rig.take_pulses());
        self
    }

    fn finish(&mut self, speed_mm_s: f32) -> &mut Self {
        let last_mm = self.script.things.iter().map(|thing| thing.leave_mm).fold(self.script.travel_mm, f64::max);
        self.run((1000.0 * (last_mm - self.script.travel_mm) / f64::from(speed_mm_s)) as u64 + 400, speed_mm_s)
    }

    fn push(&self, thing: usize) -> f32 {
        self.script.things[thing].push(&self.pulses, &self.script.settings)
    }

    fn ejected(&self) -> Vec<bool> {
        (0..self.script.things.len()).map(|thing| self.push(thing) >= 1.0).collect()
    }

    fn outcomes(&mut self) -> Vec<Outcome> {
        std::iter::from_fn(|| self.rig.controller.poll_decision()).map(|decision| decision.outcome).collect()
    }

    fn held(&self, why: Hold) -> u64 {
        self.rig.controller.totals().held.get(&why).copied().unwrap_or(0)
    }

    fn open_us(&self) -> u64 {
        self.pulses.iter().map(|pulse| pulse.off_us - pulse.on_us).sum()
    }
}

fn rig(change: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    change(&mut settings);
    settings
}

/// Objects that follow each other every `spacing_mm`, in eight lanes by turns.
fn procession(count: usize, spacing_mm: f64, is_stone: impl Fn(usize) -> bool) -> Vec<Thing> {
    let thing = |index: usize| {
        let kind = if is_stone(index) { Thing::stone } else { Thing::potato };
        kind(1100.0 + spacing_mm * index as f64, 50.0 + 100.0 * (index % 8) as f32, 50.0)
    };
    (0..count).map(thing).collect()
}
