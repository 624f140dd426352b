//! Recordings replayed through the whole control core at each sensitivity, with the network run once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use potato_sorter_firmware_proto::MAX_NOZZLES;
use rayon::prelude::*;

use crate::cli::dataset_args::ReadArgs;
use crate::cli::eval_source::find_class;
use crate::cli::model_args::ModelArgs;
use crate::cli::replay::picture_detector;
use crate::config::Config;
use crate::control::{Decision, Method, Outcome, Settings, State};
use crate::dataset::Dataset;
use crate::domain::{Class, Detection, Role};
use crate::eval::{Dial, LabelledObjects, Level, Tally, objects_of, place_classes, tally_objects};
use crate::files;
use crate::journal::{Content, Recording};
use crate::runtime::replay::replay_watched;
use crate::vision::Model;

#[derive(Args)]
pub struct RecordingArgs {
    /// A recording, and a data set that labels some or all of its frames [default LABELS: in DIR]
    #[arg(long, value_name = "DIR[=LABELS]", requires = "config", conflicts_with = "detections")]
    recording: Vec<String>,
    /// A recording of one class alone, as in potato=washed-batch
    #[arg(long, value_name = "CLASS=DIR", requires = "config", conflicts_with = "detections", value_parser = class_and_folder)]
    batch: Vec<(String, PathBuf)>,
    /// The rig that the recordings were made on
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn class_and_folder(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(class, folder)| (class.into(), folder.into())).ok_or("write it as potato=DIR")
}

pub struct Recordings {
    settings: Settings,
    each: Vec<(PathBuf, Truth)>,
}

enum Truth {
    Batch(Role),
    Labelled(LabelledObjects, Travel),
}

impl RecordingArgs {
    /// Each with its labels.
    fn labelled(&self) -> impl Iterator<Item = [&Path; 2]> {
        let parts = self.recording.iter().map(|text| text.split_once('=').unwrap_or((text, text)));
        parts.map(|(folder, labels)| [folder, labels].map(Path::new))
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.labelled().map(|[folder, _]| folder).chain(self.batch.iter().map(|(_, folder)| folder.as_path()))
    }

    pub fn has_detections(&self) -> bool {
        self.folders().any(|folder| folder.join("detections.csv").exists())
    }

    pub fn ensure_spared(&self, output: &Path) -> Result<()> {
        let tables = self
            .folders()
            .flat_map(|folder| ["encoder.csv", "frames.csv", "detections.csv"].map(|name| folder.join(name)));
        let inputs: Vec<_> =
            tables.chain(self.labelled().map(|[_, labels]| labels.into())).chain(self.config.clone()).collect();
        files::ensure_spares(output, &inputs)
    }

    /// `None` if there are none.
    pub fn open(&self, model: &Model, args: &ModelArgs, reading: &ReadArgs) -> Result<Option<Recordings>> {
        let Some(config) = &self.config else { return Ok(None) };
        ensure!(self.folders().next().is_some(), "--config is for recordings; name them with --recording or --batch");
        ensure!(
            args.model.is_none() || !self.has_detections(),
            "a recording's detections.csv stands in for the network, so it cannot tune a model; leave out --model"
        );
        let settings = Config::load(config)?.control();
        ensure!(
            settings.sorting.method == Method::Tracked,
            "{} has the plain method, which has no sensitivity",
            config.display()
        );
        let labelled = self.labelled().map(|[folder, labels]| {
            let truth = labelled(folder, &reading.open(labels, true)?, &settings, &model.classes);
            Ok((
                folder.to_owned(),
                truth.with_context(|| format!("cannot label {} with {}", folder.display(), labels.display()))?,
            ))
        });
        let batches = self.batch.iter().map(|(class, folder)| {
            Recording::open(folder, settings.camera.size)?;
            Ok((
                folder.clone(),
                Truth::Batch(model.classes[find_class(&model.classes, class).context("--batch")?].role),
            ))
        });
        let each = labelled.chain(batches).collect::<Result<_>>()?;
        Ok(Some(Recordings { settings, each }))
    }
}

impl Recordings {
    pub fn names(&self) -> String {
        self.each.iter().map(|(folder, _)| files::short_name(folder)).collect::<Vec<_>>().join(", ")
    }

    /// The recordings' objects, pooled, at each of the dial's sensitivities.
    pub fn levels(&self, model: &Model, args: &ModelArgs) -> Result<Vec<Level>> {
        let level = |sensitivity| Level { sensitivity, tally: Tally::default() };
        let mut levels: Vec<_> = Dial::sensitivities().into_iter().map(level).collect();
        for (folder, truth) in &self.each {
            let open = || Recording::open(folder, self.settings.camera.size);
            let mut settings = truth.rig(&self.settings);
            let has_pictures = !open()?.has_detections();
            let classes = if has_pictures { model.classes.clone() } else { Class::harvest() };
            // Pacing picks the same frames at every sensitivity.
            let mut found: HashMap<PathBuf, Vec<Detection>> = HashMap::new();
            if has_pictures {
                settings.tuning = model.tuning();
                let mut detect = picture_detector(model, args, settings.camera.size)?;
                let remember = |path: &Path| detect(path).inspect(|boxes| _ = found.insert(path.into(), boxes.clone()));
                replay_watched(open()?, &settings, &classes, remember, drop)?;
            }
            levels.par_iter_mut().try_for_each(|level| {
                let (mut settings, mut decisions) = (settings.clone(), Vec::new());
                settings.sorting.sensitivity = f32::from(level.sensitivity).into();
                let recall = |path: &Path| found.get(path).cloned().context("the recording changed while it was read");
                let (report, _) =
                    replay_watched(open()?, &settings, &classes, recall, |decision| decisions.push(decision))?;
                if let Some(change) =
                    report.state_changes.iter().find(|change| matches!(change.state, State::Faulted(_)))
                {
                    bail!(
                        "{} cannot be sorted from {:.1} s on. {}",
                        folder.display(),
                        change.time_us as f64 / 1e6,
                        change.state
                    );
                }
                level.tally = level.tally.plus(truth.tally(&decisions));
                Ok(())
            })?;
        }
        Ok(levels)
    }
}

impl Truth {
    /// A batch of stones is unlike any harvest: it would trip the loss guard and use up the air.
    fn rig(&self, settings: &Settings) -> Settings {
        let mut settings = settings.clone();
        if matches!(self, Self::Batch(_)) {
            settings.sorting.guard_share_pct = 100.0;
            (settings.ejector.compressor_nozzles, settings.ejector.duty_pct) = (MAX_NOZZLES as f32, 100.0);
        }
        settings
    }

    fn tally(&self, decisions: &[Decision]) -> Tally {
        match self {
            Self::Batch(role) => {
                tally_objects(decisions.iter().map(|decision| (*role, decision.outcome == Outcome::Ejected)))
            }
            Self::Labelled(objects, travel) => objects.tally(
                &decisions.iter().map(|&decision| (travel.mm_at(decision.left_us), decision)).collect::<Vec<_>>(),
            ),
        }
    }
}

/// A frame's labels are those of the picture with its file's name, or, where it has no file, with its number.
fn labelled(folder: &Path, dataset: &Dataset, settings: &Settings, classes: &[Class]) -> Result<Truth> {
    let mut recording = Recording::open(folder, settings.camera.size)?;
    let (travel, class_ids) = (Travel::of(&mut recording, settings)?, place_classes(dataset, classes)?);
    let key = |path: &Path| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        stem.parse::<u64>().map_or_else(|_| stem.to_string(), |number| number.to_string())
    };
    let mut samples = HashMap::new();
    for sample in &dataset.samples {
        let (name, size) = (key(&sample.picture), settings.camera.size);
        ensure!(sample.size == size, "{name} is {}, but `camera.size` is {size}", sample.size);
        ensure!(samples.insert(name.clone(), sample).is_none(), "two labelled pictures are named {name}");
    }
    let mut frames = Vec::new();
    while let Some(frame) = recording.next_frame()? {
        let name = if let Content::Picture(path) = &frame.content { key(path) } else { frame.number.to_string() };
        frames
            .extend(samples.get(&name).map(|sample| (travel.mm_at(frame.exposure_us), objects_of(sample, &class_ids))));
    }
    ensure!(!frames.is_empty(), "no labelled picture has the name of one of its frames");
    let farthest_mm = travel.0.iter().map(|&(_, mm)| mm).fold(0.0, f64::max);
    Ok(Truth::Labelled(LabelledObjects::new(&frames, [0.0, farthest_mm], settings, classes), travel))
}

/// The time of each encoder reading, and how far the belt had run since the first.
struct Travel(Vec<(u64, f64)>);

impl Travel {
    fn of(recording: &mut Recording, settings: &Settings) -> Result<Self> {
        let (board, mut readings, mut last, mut total) = (settings.board(), Vec::new(), None, 0);
        while let Some(reading) = recording.next_reading()? {
            let ticks = board.ticks(reading.counter);
            total += i64::from(ticks.wrapping_sub(last.replace(ticks).unwrap_or(ticks)) as i32);
            readings.push((reading.time_us, settings.belt.ticks_per_mm.mm(total)));
        }
        Ok(Self(readings))
    }

    fn mm_at(&self, time_us: u64) -> f64 {
        self.0[..self.0.partition_point(|&(read_us, _)| read_us <= time_us)].last().map_or(0.0, |&(_, mm)| mm)
    }
}
