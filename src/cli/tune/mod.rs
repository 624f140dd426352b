//! `tune`: the thresholds and sensitivity presets that remove the most within the limits.

mod recordings;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Serialize;

use super::Output;
use super::dataset_args::ReadArgs;
use super::destination::{ensure_fit_for, ensure_fit_for_bundle};
use super::eval_source::SourceArgs;
use crate::control::DETECTION_FLOOR;
use crate::dataset::Dataset;
use crate::domain::{Presets, Role};
use crate::eval::report::{self, Tuning};
use crate::eval::{Dial, Findings, Grid, Limits, Outcome, Search, Split, Tally, TuneOptions};
use crate::files;
use crate::vision::{Model, Thresholds};
use recordings::RecordingArgs;

#[derive(Args)]
pub struct Tune {
    /// Labelled pictures: a folder or a label file
    #[arg(required_unless_present_any = ["recording", "batch"])]
    dataset: Option<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    recordings: RecordingArgs,
    /// PMR's upper 95% bound must lie below this
    #[arg(long, value_name = "PCT", default_value_t = Limits::default().max_pmr_pct, value_parser = percent(0.001))]
    max_pmr: f64,
    /// IDR must lie above this
    #[arg(long, value_name = "PCT", default_value_t = Limits::default().min_idr_pct, value_parser = percent(0.0))]
    min_idr: f64,
    #[arg(long, value_enum, default_value_t)]
    search: Search,
    /// The confidences to try for kept classes, in steps of 0.01
    #[arg(long, value_name = "LOW:HIGH", default_value = "0.45:0.85", value_parser = hundredths)]
    potato_conf: RangeInclusive<u8>,
    /// Likewise, for ejected classes
    #[arg(long, value_name = "LOW:HIGH", default_value = "0.20:0.65", value_parser = hundredths)]
    impurity_conf: RangeInclusive<u8>,
    /// Likewise, the overlap above which the weaker box goes
    #[arg(long, value_name = "LOW:HIGH", default_value = "0.35:0.55", value_parser = hundredths)]
    nms: RangeInclusive<u8>,
    /// Write the tuned bundle here [default: over --model]
    #[arg(long, value_name = "MODEL", conflicts_with = "detections")]
    out: Option<PathBuf>,
    /// Write no bundle
    #[arg(long, conflicts_with = "out")]
    dry_run: bool,
    /// Write a page with the trade-off, a heat map, size curves and the worst mistakes
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the figures of every setting
    #[arg(long, value_name = "FILE.csv")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadArgs,
}

fn percent(least: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.trim_end_matches('%').parse().ok().filter(|number| (least..100.0).contains(number));
        number.ok_or_else(|| format!("it must be a percentage from {least}, and under 100"))
    }
}

/// One value alone holds that threshold still.
fn hundredths(text: &str) -> Result<RangeInclusive<u8>, String> {
    let end = |text: &str| {
        let share = text.trim().parse::<f32>().ok().filter(|share| (DETECTION_FLOOR..=1.0).contains(share))?;
        Some((100.0 * share).round()).filter(|whole| (whole - 100.0 * share).abs() < 1e-3).map(|whole| whole as u8)
    };
    let (low, high) = text.split_once(':').unwrap_or((text, text));
    let range = end(low).zip(end(high)).map(|(low, high)| low..=high).filter(|range| !range.is_empty());
    range.ok_or_else(|| format!("write it as 0.20:0.65, in hundredths from {DETECTION_FLOOR} to 1"))
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    headline: Headline<'a>,
    presets: Presets,
    recordings: Option<&'a Dial>,
    qualifies: bool,
    written: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Headline<'a> {
    Pictures(&'a Outcome),
    /// At the `balanced` preset.
    Objects {
        #[serde(flatten)]
        thresholds: Thresholds,
        #[serde(flatten)]
        tally: Tally,
    },
}

impl Tune {
    pub fn run(self, output: Output) -> Result<()> {
        let dataset = self.dataset.as_deref().map(|path| self.open_dataset(path)).transpose()?;
        let limits = Limits { max_pmr_pct: self.max_pmr, min_idr_pct: self.min_idr };
        let mut model = self.source.detections.is_none().then(|| self.source.load_model()).transpose()?;
        let destination = self.destination(model.as_ref(), dataset.as_ref())?;
        let recordings = model
            .as_ref()
            .map(|model| self.recordings.open(model, &self.source.model, &self.reading))
            .transpose()?
            .flatten();

        let pictures = dataset.as_ref().map(|dataset| self.search_pictures(dataset, limits)).transpose()?;
        let mut shortfall = pictures.as_ref().and_then(|(outcome, _)| outcome.shortfall);
        let mut names: Vec<_> = dataset.iter().map(|dataset| files::short_name(&dataset.root)).collect();
        if let Some((model, (outcome, _))) = model.as_mut().zip(pictures.as_ref()) {
            outcome.apply(model, &names[0]);
        }
        let mut dial = None;
        if let Some((model, recordings)) = model.as_mut().zip(recordings).filter(|_| shortfall.is_none()) {
            let searched;
            (searched, shortfall) = Dial::of_objects(recordings.levels(model, &self.source.model)?, limits);
            (model.tuned.presets, model.tuned.presets_on) = (searched.presets, Some(recordings.names()));
            names.push(recordings.names());
            dial = Some(searched);
        }

        let pictures = pictures.as_ref().map(|(outcome, findings)| (outcome, findings));
        let tuning = Tuning { pictures, recordings: dial.as_ref(), shortfall };
        if let Some(path) = &self.report {
            report::write_tuning(path, &format!("{} on {}", self.source.name(), names.join(", ")), &tuning)?;
        }
        if let Some(path) = &self.csv {
            report::write_csv(path, &tuning, limits)?;
        }
        let written = model.as_ref().zip(destination).filter(|_| shortfall.is_none());
        written.map_or(Ok(()), |(model, path)| model.save(path))?;
        let last =
            dial.as_ref().or(pictures.map(|(outcome, _)| &outcome.dial)).context("there is nothing to tune on")?;
        let thresholds = model.as_ref().map(|model| model.thresholds).unwrap_or_default();
        let of_objects = Headline::Objects { thresholds, tally: last.at(last.presets.balanced) };
        output.print(&Summary {
            headline: pictures.map_or(of_objects, |(outcome, _)| Headline::Pictures(outcome)),
            presets: last.presets,
            recordings: dial.as_ref(),
            qualifies: shortfall.is_none(),
            written: written.map(|(_, path)| path.display().to_string()),
        })?;
        shortfall.map_or(Ok(()), |shortfall| bail!("{shortfall}. Nothing was changed."))
    }

    /// Where the bundle goes, if anywhere. All that could stop the writing is refused before the search.
    fn destination(&self, model: Option<&Model>, dataset: Option<&Dataset>) -> Result<Option<&PathBuf>> {
        let given = self.source.model.model.as_ref();
        let destination = self.out.as_ref().or(given).filter(|_| !self.dry_run);
        let elsewhere = destination.filter(|&path| Some(path) != given && !files::is_one_of(path, given));
        let outputs: Vec<_> = self.report.iter().chain(&self.csv).chain(elsewhere).collect();
        self.source.ensure_spared(outputs.iter().copied(), dataset)?;
        for (place, path) in outputs.iter().enumerate() {
            self.recordings.ensure_spared(path)?;
            let same = |other: &&PathBuf| std::path::absolute(other).ok() == std::path::absolute(path).ok();
            ensure!(!outputs[..place].iter().any(same), "{} is named for two outputs", path.display());
        }
        self.report.iter().try_for_each(|path| ensure_fit_for("html", path))?;
        self.csv.iter().try_for_each(|path| ensure_fit_for("csv", path))?;
        elsewhere.into_iter().try_for_each(|path| ensure_fit_for_bundle(path))?;
        ensure!(
            self.out.is_none() || !self.recordings.has_detections(),
            "no model is tuned on recorded detections, so leave out --out"
        );
        let Some(model) = model else { return Ok(None) };
        let name = self.source.model.name().display();
        ensure!(
            model.classes.iter().any(|class| class.role == Role::Eject),
            "{name} ejects none of its classes; `import` gives a checkpoint's classes their names and roles"
        );
        if destination.is_some() {
            let own = self.source.model.load()?;
            ensure!(
                own.classes == model.classes && own.input_size == model.input_size,
                "--eject or --size differs from what {name} sorts with; add --dry-run, or change it with `import` first"
            );
        }
        Ok(destination)
    }

    /// Also gives the findings of the split that is reported on.
    fn search_pictures(&self, dataset: &Dataset, limits: Limits) -> Result<(Outcome, Findings)> {
        let source = self.source.open(dataset, None)?;
        let split = |name: &str| anyhow::Ok(Split { name: name.to_owned(), findings: source.findings(name)? });
        let (tuned_on, held_out) = source.splits();
        let (tuned_on, held_out) = (split(tuned_on)?, held_out.map(split).transpose()?);
        let grid = Grid {
            potato_conf: self.potato_conf.clone(),
            impurity_conf: self.impurity_conf.clone(),
            nms_iou: self.nms.clone(),
        };
        let outcome = Outcome::of(&tuned_on, held_out.as_ref(), &TuneOptions { search: self.search, grid, limits });
        let outcome = outcome.with_context(|| format!("cannot tune on {}", dataset.root.display()))?;
        Ok((outcome, held_out.unwrap_or(tuned_on).findings))
    }

    fn open_dataset(&self, path: &Path) -> Result<Dataset> {
        let mut dataset = self.reading.open(path, self.source.detections.is_some()).map_err(|error| {
            match path.join("frames.csv").exists() {
                true => error.context(
                    "name a recording with --recording DIR=LABELS or --batch CLASS=DIR, and its rig with --config",
                ),
                false => error,
            }
        })?;
        ensure!(
            self.source.finds_unseen(&mut dataset, None)? || self.dry_run,
            "the model was trained on these pictures of {}, and thresholds from them would lose more potatoes than they \
             promise; tune on other pictures, or set some aside with `dataset split` and train again",
            path.display()
        );
        Ok(dataset)
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Headline::Pictures(outcome) = self.headline {
            write!(f, "{outcome}")?;
            if self.qualifies && self.recordings.is_none() {
                write!(f, "\n\nTaking each picture as one look:\n{}", outcome.dial)?;
            }
            write!(f, "\n\n")?;
        }
        match self.recordings {
            Some(dial) if self.qualifies => write!(f, "For each object of the recordings:\n{dial}\n\n")?,
            Some(dial) => {
                let nearest = self.presets.balanced;
                write!(
                    f,
                    "For each object of the recordings, the nearest sensitivity is {nearest}:\n{}\n\n",
                    dial.at(nearest)
                )?;
            }
            None => {}
        }
        match &self.written {
            Some(path) => write!(f, "Wrote {path}."),
            None => write!(f, "No bundle was written."),
        }
    }
}
