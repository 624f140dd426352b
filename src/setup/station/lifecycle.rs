//! Starting, watching and ending the live sorter.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::saved::Saved;
use super::{Connected, Now, Outfit, Phase, Places, Running, Shared, Station};
use crate::control::{Settings, State};
use crate::drivers::serial::Link;
use crate::runtime::{Arming, Hardware, Inference, Linked, LiveView, Options, Order, Records, Report, Sorter, Stopped};
use crate::setup::doctor;
use crate::sim::Score;
use crate::vision::Model;

const WATCH_EVERY: Duration = Duration::from_millis(20);
const RETRY_AFTER: Duration = Duration::from_secs(2);
/// Figures that are older than this are not live.
const FRESH: Duration = Duration::from_millis(500);
const LONGEST_STALL: Duration = Duration::from_secs(2);
/// A network that is this late is not just slow, and its thread cannot be ended.
const LONGEST_LOOK: Duration = Duration::from_secs(20);
/// A GPU may compile its kernels first.
const LONGEST_START: Duration = Duration::from_secs(180);

pub struct Ended {
    pub stopped: Stopped,
    /// The simulator's score, and for how long it had no processor.
    pub simulated: Option<(Score, u64)>,
}

impl Station {
    /// Starts nothing yet. `settings` are shown until the first start.
    pub fn new(outfit: Box<dyn Outfit>, settings: Settings, places: Places, records: Records) -> Result<Self> {
        let mut saved = Saved::load(&places.data)?;
        saved.forget_models_unless_installed(outfit.installed_model());
        records.set_job(saved.job.clone());
        records.set_zone(saved.zone());
        let now = Now {
            phase: Phase::Starting(Instant::now()),
            settings,
            zone: saved.zone(),
            saved,
            why_not_saved: None,
            why_not_chosen_model: None,
            procedure: None,
            starts: 0,
        };
        let shared = Arc::new(Shared {
            gpu: doctor::gpu(outfit.detector_options().device),
            outfit,
            places,
            records,
            run_id: rand::random(),
            stops: 0.into(),
            now: Mutex::new(now),
            rig: Mutex::default(),
            writing: Mutex::default(),
        });
        let watched = Arc::downgrade(&shared);
        thread::Builder::new().name("station".into()).spawn(move || {
            while watched.upgrade().map(|shared| Self(shared).catch_up()).is_some() {
                thread::sleep(WATCH_EVERY);
            }
        })?;
        Ok(Self(shared))
    }

    /// The sorter starts disarmed.
    pub fn start(&self) -> Result<()> {
        let _rig = self.0.rig.lock();
        self.start_chosen()
    }

    /// From now on, starts the sorter whenever it could not be started: its camera or board may yet come.
    pub fn keep_trying(&self, tell: impl Fn(&str) + Send + 'static) -> Result<()> {
        let watched = Arc::downgrade(&self.0);
        thread::Builder::new().name("starter".into()).spawn(move || {
            let mut told = String::new();
            while let Some(station) = watched.upgrade().map(Self) {
                let rig = station.0.rig.lock();
                let is_due = matches!(station.now().phase, Phase::Starting(_) | Phase::CannotStart(_));
                if is_due && let Err(cause) = station.start_chosen().map_err(|error| format!("{error:#}")) {
                    (cause != told).then(|| tell(&cause));
                    told = cause;
                }
                drop(rig);
                drop(station);
                thread::sleep(RETRY_AFTER);
            }
        })?;
        Ok(())
    }

    /// The latest report, and the simulator's score.
    pub fn report(&self) -> Option<(Report, Option<Score>)> {
        let (report, harvester) = {
            let mut now = self.now();
            let running = now.running().ok()?;
            (running.report.clone()?, running.harvester.clone())
        };
        Some((report, harvester.map(|harvester| harvester.bench().harvester.score())))
    }

    /// True once footage has run out, or the control loop has died.
    pub fn has_ended(&self) -> bool {
        self.now().running().is_ok_and(|running| !running.sorter.is_running())
    }

    /// Whether only restarting the program can help.
    pub fn hangs(&self) -> bool {
        match &self.now().phase {
            Phase::Starting(since) => since.elapsed() > LONGEST_START,
            Phase::Running(running) => match &running.report {
                Some(report) => report.as_of.elapsed() > LONGEST_STALL || report.network_busy > LONGEST_LOOK,
                None => running.started.elapsed() > LONGEST_STALL,
            },
            Phase::CannotStart(_) | Phase::Lent => false,
        }
    }

    /// Disarms for good. `None` if the sorter was not running.
    pub fn end(&self) -> Result<Option<Ended>> {
        self.stop().ok();
        let _rig = self.0.rig.lock();
        self.take_rig()
    }

    fn catch_up(&self) {
        let mut now = self.now();
        let Ok(running) = now.running() else { return };
        running.view.catch_up();
        if let Some(report) = running.sorter.poll_report() {
            // A fault counts as a stop too.
            if running.is_armed() && !report.state.is_armed() {
                self.0.stops.fetch_add(1, SeqCst);
            }
            running.report = Some(report);
            running.outdate_report();
        }
    }

    /// Call this, and the two below, with the rig's lock.
    pub(super) fn take_rig(&self) -> Result<Option<Ended>> {
        let Phase::Running(running) = std::mem::replace(&mut self.now().phase, Phase::Lent) else { return Ok(None) };
        let Running { sorter, harvester, stalled_before_us, .. } = *running;
        let stopped = sorter.stop()?;
        let simulated = harvester.map(|harvester| {
            let score = harvester.bench().harvester.score();
            (score, harvester.clock().stalled_us() - stalled_before_us)
        });
        Ok(Some(Ended { stopped, simulated }))
    }

    /// With the model that was chosen on the screen or, if that has become unusable, the installed one.
    pub(super) fn start_chosen(&self) -> Result<()> {
        let (outfit, chosen) = (&self.0.outfit, self.now().saved.models.current.clone());
        let stored = chosen.map(|name| outfit.load_model(Some(&self.shelf().path(&name)))).transpose();
        self.now().why_not_chosen_model = stored.as_ref().err().map(|error| format!("{error:#}"));
        let model = stored.ok().flatten().map_or_else(|| outfit.load_model(outfit.installed_model()), Ok);
        self.start_with(model)
    }

    pub(super) fn start_with(&self, model: Result<Model>) -> Result<()> {
        let mut now = self.now();
        // A repeated attempt keeps its alarm on the screen.
        if !matches!(now.phase, Phase::CannotStart(_)) {
            now.phase = Phase::Starting(Instant::now());
        }
        drop(now);
        match model.and_then(|model| self.launch(model)) {
            Ok((settings, running)) => {
                let mut now = self.now();
                // These may have been changed while it started.
                running.sorter.order(Order::Adjust(now.saved.adjustments(&settings))).ok();
                running.sorter.order(Order::Allow(now.arming())).ok();
                (now.settings, now.phase, now.starts) = (settings, Phase::Running(running), now.starts + 1);
                Ok(())
            }
            Err(error) => {
                self.now().phase = Phase::CannotStart(format!("{error:#}"));
                bail!(error)
            }
        }
    }

    fn launch(&self, model: Model) -> Result<(Settings, Box<Running>)> {
        let outfit = &self.0.outfit;
        let (mut settings, connect) = outfit.configure()?;
        let (classes, finding) =
            (model.classes.clone(), doctor::model(&model, self.model_path().is_none() && !outfit.is_simulated()));
        let name = self.model_name();
        let inference = Inference::of_model(model, outfit.detector_options(), &mut settings)
            .with_context(|| format!("cannot sort with {name}"))?;
        let Connected { hardware: Hardware { clock, camera, board }, harvester, uses_pins } = connect()?;
        let (link, connection) = Link::open(board, settings.board(), clock.clone())?;

        let (adjustments, (view, viewer)) = (self.now().saved.adjustments(&settings), LiveView::new(&settings));
        let observers = vec![viewer, self.0.records.observer(&settings, &classes, &name, &adjustments)];
        let options = Options { arming: Arming::Never, adjustments: Some(adjustments), observers };
        let running = Running {
            camera: camera.describe(),
            sorter: Sorter::start_linked(&settings, Linked { clock, camera, link, connection }, inference, options)?,
            view,
            report: None,
            started: Instant::now(),
            stopped: Instant::now(),
            classes,
            model: finding,
            uses_pins,
            flagged: Vec::new(),
            stalled_before_us: harvester.as_ref().map_or(0, |harvester| harvester.clock().stalled_us()),
            harvester,
        };
        Ok((settings, Box::new(running)))
    }
}

impl Running {
    pub(super) fn fresh_report(&self) -> Option<&Report> {
        self.report.as_ref().filter(|report| report.as_of.elapsed() < FRESH)
    }

    pub(super) fn is_armed(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.state.is_armed())
    }

    pub(super) fn disarm(&mut self) -> Result<()> {
        self.sorter.disarm()?;
        self.stopped = Instant::now();
        self.outdate_report();
        Ok(())
    }

    /// Once a stop is confirmed, a report from before it must not show the sorter as armed.
    fn outdate_report(&mut self) {
        if let Some(report) =
            self.report.as_mut().filter(|report| report.as_of < self.stopped && report.state.is_armed())
        {
            report.state = State::Disarmed;
        }
    }
}
