//! `eval`: a model's average precision.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Output;
use super::model_args::ModelArgs;
use crate::dataset::Dataset;
use crate::domain::Size;
use crate::eval::evaluate;
use crate::net::Hardware;
use crate::vision::DetectorOptions;

#[derive(Args)]
pub struct Eval {
    /// A VOC folder
    dataset: PathBuf,
    #[command(flatten)]
    model: ModelArgs,
    /// [default: val, or train where the set has no val]
    #[arg(long)]
    split: Option<String>,
    /// The network's input [default: the model's]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
}

impl Eval {
    pub fn run(self, output: Output) -> Result<()> {
        let (dataset, model) = (Dataset::open(&self.dataset)?, self.model.load()?);
        let split = self.split.as_deref().unwrap_or(if dataset.split("val").is_ok() { "val" } else { "train" });
        eprintln!("Evaluating on {split}: {} pictures.", dataset.split(split)?.len());
        let options = DetectorOptions { size: self.size, ..self.model.options() };
        output.print(&evaluate(Hardware::open(options.device)?, &model, &options, &dataset, split)?)
    }
}
