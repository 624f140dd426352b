//! `eval`: how good a model, or a file of detections, is on labelled pictures.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Output;
use super::dataset_args::DatasetArgs;
use super::destination::ensure_fit_for;
use super::eval_source::SourceArgs;
use super::model_args::between;
use crate::control::DETECTION_FLOOR;
use crate::eval::{Figures, report};
use crate::files;
use crate::vision::Thresholds;

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    dataset: DatasetArgs,
    #[command(flatten)]
    source: SourceArgs,
    /// [default: val; without one, test; without either, all pictures]
    #[arg(long)]
    split: Option<String>,
    /// The least score of a kept class, for all but AP [default: the model's, or 0.3]
    #[arg(long, value_name = "C", value_parser = between(DETECTION_FLOOR, 1.0))]
    potato_conf: Option<f32>,
    /// Likewise, of an ejected class
    #[arg(long, value_name = "C", value_parser = between(DETECTION_FLOOR, 1.0))]
    impurity_conf: Option<f32>,
    /// The overlap above which the weaker box goes, for all but AP [default: the model's, or 0.45]
    #[arg(long, value_name = "N", value_parser = between(0.0, 1.0))]
    nms: Option<f32>,
    /// Write a page with charts and the worst mistakes
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

impl Eval {
    pub fn run(self, output: Output) -> Result<()> {
        let mut dataset = self.dataset.open_for(self.source.detections.is_some())?;
        if !self.source.finds_unseen(&mut dataset, self.split.as_deref())? {
            eprintln!("The model was trained on these pictures, so the figures flatter it.");
        }
        self.source.ensure_spared(self.report.iter(), Some(&dataset))?;
        self.report.iter().try_for_each(|path| ensure_fit_for("html", path))?;
        let source = self.source.open(&dataset, self.split.as_deref())?;
        let split = self.split.as_deref().unwrap_or(source.splits().0);
        eprintln!("Evaluating on {split}: {} pictures.", dataset.split(split)?.len());
        let (findings, own) = (source.findings(split)?, source.thresholds());
        let thresholds = Thresholds {
            potato_conf: self.potato_conf.unwrap_or(own.potato_conf),
            impurity_conf: self.impurity_conf.unwrap_or(own.impurity_conf),
            nms_iou: self.nms.unwrap_or(own.nms_iou),
        };
        let figures = Figures::of(&findings, thresholds);
        if let Some(path) = &self.report {
            let subject = format!("{} on {}, {split}", self.source.name(), files::short_name(&dataset.root));
            report::write_evaluation(path, &subject, &figures, &findings)?;
        }
        output.print(&figures)
    }
}
