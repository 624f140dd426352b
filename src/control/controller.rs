//! The core's one door: `handle_*` takes events, `poll_*` gives what follows from them.

use potato_sorter_firmware_proto::{Command, EngineState, Inputs};

use super::belt::Jump;
use super::budget::StageMeter;
use super::interlock::Interlock;
use super::pacing::{Coverage, Pacer};
use super::watch::Watch;
use super::{
    Adjustments, Advice, Budget, Checkpoint, Condition, Decider, Decision, Fault, Input, Look, Marker, Problems,
    Settings, Stage, StageFigures, State, Totals,
};
use crate::domain::{Class, Detection, PictureQuality};

/// Run the detector down to this score. Weak boxes protect potatoes, and weak class scores show doubt.
pub const DETECTION_FLOOR: f32 = 0.05;
/// More detections than this in one frame are a fault.
pub const MAX_OBJECTS_PER_LOOK: usize = 2000;

/// All times are microseconds on one clock of the caller's choice.
///
/// Each pass of a control loop hands in what has arrived, calls [`Self::handle_time`], and sends the valve engine
/// what [`Self::poll_command`] gives. Passes should be a few milliseconds apart at most.
pub struct Controller {
    decider: Decider,
    pacer: Pacer,
    coverage: Coverage,
    meter: StageMeter,
    interlock: Interlock,
    /// None for a recording, whose frames may be paced by travel.
    watch: Option<Watch>,
    last_exposure_us: Option<u64>,
    damaged_since_us: Option<u64>,
    /// Time and travel at the latest frame, or at arming if none has come since.
    camera_silent_since: Option<(u64, f64)>,
}

impl Controller {
    /// Starts disarmed. `classes` are those that detections will name.
    pub fn new(settings: &Settings, classes: &[Class]) -> Result<Self, Problems> {
        Ok(Self {
            decider: Decider::new(settings, classes)?,
            pacer: Pacer::new(settings),
            coverage: Coverage::new(settings),
            meter: StageMeter::new(Budget::of(settings)),
            interlock: Interlock::default(),
            watch: None,
            last_exposure_us: None,
            damaged_since_us: None,
            camera_silent_since: None,
        })
    }

    /// For a rig whose camera runs freely. It also notices a dead encoder, and poor or frozen pictures.
    pub fn live(settings: &Settings, classes: &[Class]) -> Result<Self, Problems> {
        let controller = Self::new(settings, classes)?;
        let (watch, mut problems) = (Watch::new(settings), Problems::default());
        let least_fps = (1e6 / watch.check_every_us as f32).ceil();
        let cause = format_args!("must be at least {least_fps} on this rig, to notice a failure in time");
        problems.require(settings.camera.fps >= least_fps, "camera.fps", cause);
        problems.into_result().map(|()| Self { watch: Some(watch), ..controller })
    }

    /// `ticks`, which rise as the belt runs forward, were read at `read_us`.
    ///
    /// A step that no belt could make is a fault, and is given back.
    pub fn handle_encoder(&mut self, read_us: u64, ticks: u32) -> Option<Jump> {
        let jump = self.decider.belt.jump_to(read_us, ticks, &self.decider.settings.belt);
        if jump.is_some() {
            self.handle_fault(Fault::EncoderJumped);
            self.forget_belt(read_us);
        }
        self.decider.read_encoder(read_us, ticks);
        jump
    }

    /// Drops every track and shot, and counts travel afresh from the next reading.
    ///
    /// Call this for each new connection to a board, whose counter may have started again.
    pub fn forget_belt(&mut self, now_us: u64) {
        self.decider.forget_belt(now_us);
        self.pacer.restart();
        self.coverage.restart();
        self.watch.iter_mut().for_each(|watch| watch.encoder.restart());
        self.camera_silent_since = None;
    }

    /// Takes the state and switches from a board's report: faults and low air follow from them.
    pub fn handle_board(&mut self, state: EngineState, inputs: Inputs) {
        self.interlocked(|interlock| interlock.handle_board(state, inputs));
    }

    /// Offer every frame. Run the network on those that are taken; none is while another is under way.
    pub fn offer_frame(&mut self, now_us: u64, exposure_us: u64) -> Option<Look> {
        self.decider.sorter.totals.frames += 1;
        self.meter.record(Stage::Camera, now_us.saturating_sub(exposure_us));
        let look = Look {
            exposure_us,
            taken_us: now_us,
            travel_mm: self.decider.belt.travel_mm_at(exposure_us)?,
            sorts: true,
        };
        self.camera_silent_since = Some((now_us, look.travel_mm));
        if let Some(last_us) = self.last_exposure_us.replace(exposure_us) {
            self.meter.record_frame_interval(exposure_us.saturating_sub(last_us));
        }
        let all_gone =
            self.decider.belt.travel_mm_at(now_us)? - look.travel_mm > self.decider.settings.belt.end_mm.into();
        if all_gone { None } else { self.pacer.take(look, self.watch.as_ref().map(|watch| watch.check_every_us)) }
    }

    /// As [`Self::handle_detections`], but what was found in a poor picture does not count.
    pub fn handle_picture(&mut self, now_us: u64, look: Look, quality: PictureQuality, detections: &[Detection]) {
        if self.watch.as_mut().is_none_or(|watch| watch.pictures.admits(look, quality)) {
            self.handle_detections(now_us, look, detections);
        } else {
            self.finish_look(now_us, look);
        }
        let flaw = self.watch.as_ref().and_then(|watch| watch.pictures.condition);
        for condition in [Condition::DarkPicture, Condition::BlurredPicture, Condition::DirtyWindow] {
            self.interlocked(|interlock| interlock.set_condition(condition, flaw == Some(condition)));
        }
    }

    /// Give all detections above [`DETECTION_FLOOR`].
    pub fn handle_detections(&mut self, now_us: u64, look: Look, detections: &[Detection]) {
        if let Err(fault) = self.decider.check(detections) {
            return self.handle_failed_look(fault);
        }
        self.finish_look(now_us, look);
        // Encoder readings from after the exposure may have come since the frame was offered, or the belt been forgotten.
        let Some(travel_mm) = self.decider.belt.travel_mm_at(look.exposure_us) else { return };
        let sightings = self.decider.sight(detections);
        if self.watch.as_mut().is_some_and(|watch| watch.encoder.finds_dead(Look { travel_mm, ..look }, &sightings)) {
            self.handle_fault(Fault::EncoderDead);
            self.forget_belt(now_us);
        } else if look.sorts {
            self.coverage.looked_at(travel_mm);
            self.decider.observe(look.exposure_us, travel_mm, &sightings);
        }
    }

    fn finish_look(&mut self, now_us: u64, look: Look) {
        self.pacer.finish();
        self.damaged_since_us = None;
        self.decider.sorter.totals.frames_inferred += 1;
        self.meter.record(Stage::Inference, now_us.saturating_sub(look.taken_us));
    }

    /// Ends the look that is under way, for a network that gave no usable output.
    pub fn handle_failed_look(&mut self, fault: Fault) {
        self.pacer.finish();
        self.handle_fault(fault);
    }

    /// Ends the look that is under way, for a frame that could not be decoded. The next frame takes its place.
    pub fn handle_damaged_frame(&mut self, now_us: u64) {
        self.pacer.finish();
        self.pacer.restart();
        if *self.damaged_since_us.get_or_insert(now_us) + self.decider.settings.stall_timeout_us() / 2 < now_us {
            self.handle_fault(Fault::CameraLost);
        }
    }

    pub fn handle_fault(&mut self, fault: Fault) {
        self.interlocked(|interlock| interlock.fault(fault));
    }

    /// Makes the decisions and orders the shots that are due.
    pub fn handle_time(&mut self, now_us: u64) {
        self.watch_for_stalls(now_us);
        self.decider.advance(now_us);
    }

    fn watch_for_stalls(&mut self, now_us: u64) {
        let Some(belt) = self.decider.belt.motion(now_us) else { return };
        self.coverage.belt_reached(belt.travel_mm);
        self.decider.sorter.totals.unseen_mm = self.coverage.unseen_mm();
        let timeout_us = self.decider.settings.stall_timeout_us();
        let (silent_us, silent_mm) = *self.camera_silent_since.get_or_insert((now_us, belt.travel_mm));
        // A recording may rightly have no frames while the belt stands.
        let belt_has_moved = (belt.travel_mm - silent_mm).abs() > (self.decider.view.length_mm / 2.0).into();
        if self.interlock.is_armed() || self.state() == State::Watching {
            if self.look_age_us(now_us) > timeout_us {
                self.handle_fault(Fault::InferenceHung);
            } else if silent_us + timeout_us < now_us && (belt_has_moved || self.watch.is_some()) {
                self.handle_fault(Fault::CameraLost);
            }
        }
        if self.watch.as_ref().is_some_and(|watch| watch.pictures.is_frozen(now_us)) {
            self.handle_fault(Fault::CameraFrozen);
        }
    }

    /// For the stages that only the runtime can time: [`Stage::Control`] and [`Stage::Link`].
    pub fn record_stage(&mut self, stage: Stage, took_us: u64) {
        self.meter.record(stage, took_us);
    }

    /// Call this only for a person. It clears a fault, and is refused while the emergency stop is pressed.
    pub fn arm(&mut self) -> Result<(), Fault> {
        self.interlocked(Interlock::arm)
    }

    pub fn disarm(&mut self) {
        self.interlocked(Interlock::disarm);
    }

    /// Takes all of it or none. Leaving watch-only does not arm.
    pub fn adjust(&mut self, adjustments: &Adjustments) -> Result<(), Problems> {
        self.decider.adjust(adjustments)?;
        self.interlocked(|interlock| interlock.set_watch_only(adjustments.watch_only));
        Ok(())
    }

    /// The objects that are being followed, where they were at a look's exposure.
    pub fn markers(&self, look: Look) -> Vec<Marker> {
        self.decider
            .sorter
            .markers(self.decider.belt.travel_mm_at(look.exposure_us).unwrap_or(look.travel_mm), &self.decider.settings)
    }

    pub fn poll_command(&mut self) -> Option<Command> {
        self.decider.poll_command()
    }

    pub fn poll_decision(&mut self) -> Option<Decision> {
        self.decider.poll_decision()
    }

    /// From now on, [`Self::poll_input`] gives all that a [`Decider`] needs to make the same decisions again.
    pub fn start_tape(&mut self) {
        self.decider.tape.get_or_insert_default();
    }

    pub fn poll_input(&mut self) -> Option<Input> {
        self.decider.tape.as_mut()?.pop_front()
    }

    /// Where the tape can be taken up. It holds once the commands and decisions have been collected.
    pub fn checkpoint(&self) -> Checkpoint {
        self.decider.checkpoint()
    }

    pub fn state(&self) -> State {
        self.decider.state()
    }

    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        self.interlock.conditions()
    }

    pub fn is_watch_only(&self) -> bool {
        self.interlock.is_watch_only()
    }

    pub fn advice(&self) -> Option<Advice> {
        let needs_cleaning = self.watch.as_ref().is_some_and(|watch| watch.pictures.needs_cleaning());
        self.meter.advice(self.speed_mm_s()).or(needs_cleaning.then_some(Advice::CleanWindow))
    }

    /// Of the latest picture that was looked at.
    pub fn picture_quality(&self) -> Option<PictureQuality> {
        self.watch.as_ref()?.pictures.latest
    }

    /// The most evidence, in log-odds, that is asked beyond the sensitivity's because the detector is often in doubt.
    pub fn caution(&self) -> f32 {
        self.decider.sorter.caution.greatest()
    }

    pub fn speed_mm_s(&self) -> f32 {
        self.decider.belt.speed_mm_s()
    }

    pub fn totals(&self) -> &Totals {
        &self.decider.sorter.totals
    }

    pub fn budget(&self) -> &Budget {
        self.meter.budget()
    }

    /// Of late, the share of the time between two looks that the network takes.
    pub fn network_load(&self) -> f32 {
        self.meter.recent_ms(Stage::Inference) / 1000.0 * self.speed_mm_s().max(0.0)
            / self.decider.settings.sorting.look_every_mm
    }

    /// Of the look that is under way, or 0.
    pub fn look_age_us(&self, now_us: u64) -> u64 {
        self.pacer.under_way().map_or(0, |look| now_us.saturating_sub(look.taken_us))
    }

    pub fn stage_figures(&self) -> [StageFigures; 4] {
        self.meter.figures()
    }

    /// Every change to the interlock passes through here, so the board always follows it.
    fn interlocked<T>(&mut self, change: impl FnOnce(&mut Interlock) -> T) -> T {
        let was_armed = self.interlock.is_armed();
        let result = change(&mut self.interlock);
        self.decider.follow(self.interlock.state());
        if self.interlock.is_armed() && !was_armed {
            self.camera_silent_since = None;
        }
        result
    }
}
