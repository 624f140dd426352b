//! The whole live runtime, with a detector and a camera that fail on cue.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use hil_tests::{eventually, rig, start_harvester};
use potato_sorter::control::{Condition, Fault, State};
use potato_sorter::domain::{Class, Detection, Picture};
use potato_sorter::drivers::camera::Damaged;
use potato_sorter::drivers::{Camera, Frame};
use potato_sorter::runtime::{Hardware, Inference, Report, Sorter};
use potato_sorter::sim::{LiveHarvester, SimulatedCamera};
use potato_sorter_firmware_proto::EngineState;

#[derive(Default)]
struct Cues {
    network_fails: AtomicBool,
    /// The network waits while this is held.
    network_gate: Mutex<()>,
    camera_freezes: AtomicBool,
    /// This many of the next pictures cannot be decoded.
    damaged_pictures: AtomicU32,
}

struct CuedCamera(SimulatedCamera, Arc<Cues>);

impl Camera for CuedCamera {
    fn next_frame(&mut self, timeout: Duration) -> Result<Option<Frame>> {
        let (frame, cues) = (self.0.next_frame(timeout)?, self.1.clone());
        Ok(frame.filter(|_| !self.1.camera_freezes.load(SeqCst)).map(|frame| {
            Frame::new(frame.exposure_us, move || {
                let is_damaged = cues.damaged_pictures.try_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok();
                ensure!(!is_damaged, Damaged("it has a hole".into()));
                frame.develop()
            })
        }))
    }
}

struct Running {
    sorter: Sorter,
    harvester: LiveHarvester,
    cues: Arc<Cues>,
}

impl Running {
    fn disarmed() -> Self {
        let cues = Arc::new(Cues::default());
        let network = cues.clone();
        let detect = move |_: &Picture| {
            drop(network.network_gate.lock());
            ensure!(!network.network_fails.load(SeqCst), "the output is not finite");
            Ok(Vec::new())
        };
        let inference = Inference::start(Class::harvest(), &rig(), || Ok(detect)).unwrap();
        let (harvester, camera, board) = start_harvester(&rig(), 1000.0);
        let hardware = Hardware { clock: harvester.clock(), camera: Box::new(CuedCamera(camera, cues.clone())), board };
        Self { sorter: Sorter::start(&rig(), hardware, inference).unwrap(), harvester, cues }
    }

    fn armed() -> Self {
        let running = Self::disarmed();
        running.await_report(|report| report.totals.frames_inferred > 0);
        running.arm();
        running
    }

    fn arm(&self) {
        eventually("arming", || {
            self.sorter.arm().ok();
            self.sorter
                .poll_report()
                .filter(|report| report.state == State::Armed && self.board() == EngineState::Armed)
        });
    }

    fn board(&self) -> EngineState {
        self.harvester.bench().harvester.engine().state()
    }

    fn await_report(&self, wanted: impl Fn(&Report) -> bool) -> Report {
        eventually("a report", || self.sorter.poll_report().filter(&wanted))
    }

    fn await_fault(&self, fault: Fault) -> Report {
        let report = self.await_report(|report| matches!(report.state, State::Faulted(_)));
        assert_eq!(report.state, State::Faulted(fault));
        eventually("the board to disarm", || (self.board() != EngineState::Armed).then_some(()));
        report
    }

    /// Once the cause is gone and looks have resumed, the fault must still stand, until someone arms.
    fn stays_faulted_until_armed(&self, faulted: &Report) {
        let later = self.await_report(|report| report.totals.frames_inferred > faulted.totals.frames_inferred + 4);
        assert_eq!(later.state, faulted.state);
        assert_ne!(self.board(), EngineState::Armed);
        self.arm();
    }
}

#[test]
fn the_sorter_starts_disarmed_and_stops_with_the_valves_confirmed_closed() {
    let running = Running::disarmed();
    assert_eq!(running.await_report(|report| report.totals.frames_inferred > 2).state, State::Disarmed);
    assert_eq!(running.board(), EngineState::Disarmed);
    running.arm();
    let stopped = running.sorter.stop().unwrap();
    assert!(stopped.valves_closed);
    assert_eq!(running.harvester.bench().harvester.engine().state(), EngineState::Disarmed);
    assert!(stopped.report.stages.iter().all(|stage| stage.samples > 0), "{:?}", stopped.report.stages);
}

#[test]
fn a_network_that_fails_its_start_up_check_never_runs() {
    let build = || Ok(|_: &Picture| -> Result<Vec<Detection>> { bail!("the plan disagrees") });
    let error = Inference::start(Class::harvest(), &rig(), build).err().unwrap();
    assert!(format!("{error:#}").contains("will not arm: the plan disagrees"), "{error:#}");
}

#[test]
fn a_network_error_is_a_fault_and_never_an_empty_belt() {
    let running = Running::armed();
    running.cues.network_fails.store(true, SeqCst);
    let report = running.await_fault(Fault::NonFiniteOutput);
    assert_eq!(report.fault_cause.as_deref(), Some("the output is not finite"));
    running.await_report(|report| report.totals.unseen_mm > 0.0);
    running.cues.network_fails.store(false, SeqCst);
    running.stays_faulted_until_armed(&report);
}

#[test]
fn a_hung_network_is_a_fault_and_does_not_hold_up_the_shutdown() {
    let running = Running::armed();
    let cues = running.cues.clone();
    let _gate = cues.network_gate.lock();
    let busy = running.await_fault(Fault::InferenceHung).network_busy;
    // The service's watchdog goes by this, so it must keep rising after the fault.
    running.await_report(|report| report.network_busy > busy);
    assert!(running.sorter.stop().unwrap().valves_closed);
}

#[test]
fn a_silent_camera_is_a_fault() {
    let running = Running::armed();
    running.cues.camera_freezes.store(true, SeqCst);
    let report = running.await_fault(Fault::CameraLost);
    running.cues.camera_freezes.store(false, SeqCst);
    running.stays_faulted_until_armed(&report);
}

#[test]
fn a_damaged_frame_costs_only_itself_but_an_unbroken_run_of_them_is_a_fault() {
    let running = Running::armed();
    let looks = running.await_report(|_| true).totals.frames_inferred;
    running.cues.damaged_pictures.store(1, SeqCst);
    let report = running.await_report(|report| report.totals.frames_inferred > looks + 5);
    assert_eq!((report.state, running.cues.damaged_pictures.load(SeqCst)), (State::Armed, 0));
    running.cues.damaged_pictures.store(u32::MAX, SeqCst);
    assert!(running.await_fault(Fault::CameraLost).fault_cause.unwrap().contains("it has a hole"));
}

#[test]
fn a_lost_link_is_a_fault() {
    let running = Running::armed();
    running.harvester.bench().wire.unplugged = true;
    let report = running.await_fault(Fault::LinkLost);
    running.harvester.bench().wire.unplugged = false;
    running.stays_faulted_until_armed(&report);
}

#[test]
fn releasing_the_emergency_stop_restarts_nothing() {
    let running = Running::armed();
    running.harvester.bench().harvester.inputs.emergency_stop = true;
    let report = running.await_fault(Fault::EmergencyStop);
    running.harvester.bench().harvester.inputs.emergency_stop = false;
    running.stays_faulted_until_armed(&report);
}

#[test]
fn low_air_pauses_and_clears_itself() {
    let running = Running::armed();
    running.harvester.bench().harvester.inputs.air_low = true;
    running.await_report(|report| report.state == State::Paused(Condition::LowAir));
    running.harvester.bench().harvester.inputs.air_low = false;
    let resumed = running.await_report(|report| report.state != State::Paused(Condition::LowAir));
    assert_eq!((resumed.state, running.board()), (State::Armed, EngineState::Armed));
}
