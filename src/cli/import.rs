//! `import`: a bundle from a user's own checkpoint.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Serialize;

use super::Output;
use super::dataset_args::ReadArgs;
use super::destination::ensure_fit_for_bundle;
use super::eval_source::{ensure_spares_set, set_roles};
use super::model_args::ComputeArgs;
use crate::dataset::{Dataset, class_key};
use crate::domain::{Class, Role, Size};
use crate::eval::OrderCheck;
use crate::files;
use crate::net::{Arch, Hardware};
use crate::vision::Model;

/// A longer list of names is counted, not printed.
const MOST_NAMES: usize = 20;

#[derive(Args)]
pub struct Import {
    /// A YOLOX .pth, or a bundle whose names or roles are to change
    checkpoint: PathBuf,
    /// Labelled pictures, to check the order of the classes against
    #[arg(required_unless_present = "unchecked")]
    dataset: Option<PathBuf>,
    /// The bundle to write
    #[arg(long)]
    out: PathBuf,
    /// In the order of the network's outputs [default: the data set's; COCO's for 80 outputs; a bundle's own]
    #[arg(long, value_delimiter = ',', value_name = "CLASS,...")]
    classes: Option<Vec<String>>,
    /// The same, from a text file with a name on each line
    #[arg(long, value_name = "FILE", conflicts_with = "classes")]
    classes_file: Option<PathBuf>,
    /// The classes to eject; all others are kept [default: clod and stone]
    #[arg(long, value_delimiter = ',', value_name = "CLASS,...")]
    eject: Option<Vec<String>>,
    /// The input that it was trained at [default: 416x416 for Nano and Tiny, else 640x640]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// Trust the order, with no pictures. A wrong one ejects potatoes
    #[arg(long, conflicts_with = "dataset")]
    unchecked: bool,
    #[command(flatten)]
    compute: ComputeArgs,
    #[command(flatten)]
    reading: ReadArgs,
}

#[derive(Serialize)]
struct Imported {
    out: String,
    arch: Arch,
    input_size: Size,
    classes: Vec<Class>,
    check: Option<OrderCheck>,
}

impl Import {
    pub fn run(self, output: Output) -> Result<()> {
        files::ensure_spares(&self.out, [&self.checkpoint].into_iter().chain(&self.classes_file))?;
        let dataset = self.dataset.as_deref().map(|path| self.reading.open(path, false)).transpose()?;
        dataset.iter().try_for_each(|dataset| ensure_spares_set(&self.out, dataset))?;
        ensure_fit_for_bundle(&self.out)?;
        let model = self.named(Model::load(&self.checkpoint)?, dataset.as_ref())?;
        let check = |dataset: &Dataset| {
            let check = OrderCheck::of(Hardware::open(self.compute.device)?, &model, &self.compute.options(), dataset);
            check.with_context(|| {
                format!("nothing was written, as {} fails on {}", self.checkpoint.display(), dataset.root.display())
            })
        };
        let check = dataset.as_ref().map(check).transpose()?;
        model.save(&self.out)?;
        let Model { arch, input_size, classes, .. } = model;
        output.print(&Imported { out: self.out.display().to_string(), arch, input_size, classes, check })
    }

    fn named(&self, mut model: Model, dataset: Option<&Dataset>) -> Result<Model> {
        let (path, outputs) = (self.checkpoint.display(), model.classes.len());
        let listed = self.classes_file.as_deref().map(|file| files::read_text(file, 1)).transpose()?;
        let listed = listed
            .map(|text| text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).map(str::to_owned).collect());
        let of_dataset = || dataset.filter(|_| !model.has_class_names()).map(|dataset| dataset.classes.clone());
        let before = (model.classes.clone(), model.input_size);
        if let Some(names) = self.classes.clone().or(listed).or_else(of_dataset) {
            let names: Vec<_> = names.iter().map(|name| class_key(name)).collect();
            ensure!(
                names.len() == outputs,
                "{path} has {outputs} classes, but there are {} names ({}); give one for each with --classes",
                names.len(),
                list(names.iter().map(String::as_str).collect())
            );
            for (place, name) in names.iter().enumerate() {
                ensure!(!name.is_empty(), "class {} has no name", place + 1);
                ensure!(!names[..place].contains(name), "two classes are named `{name}`");
            }
            // A checkpoint has no roles to keep.
            let known = if Model::is_bundle(&self.checkpoint) { &before.0[..] } else { &[] };
            let as_before = |name: &String| known.iter().find(|class| class_key(&class.name) == *name).cloned();
            model.classes = names.iter().map(|name| as_before(name).unwrap_or_else(|| Class::named(name))).collect();
        }
        ensure!(model.has_class_names(), "{path} does not name its {outputs} classes; name them with --classes");
        set_roles(&mut model.classes, self.eject.as_deref())?;
        ensure!(
            model.classes.iter().any(|class| class.role == Role::Keep),
            "every class would be ejected, the crop too"
        );
        model.input_size = self.size.unwrap_or(model.input_size);
        model.graph().check_size(model.input_size)?;
        if before != (model.classes.clone(), model.input_size) {
            (model.thresholds, model.tuned) = Default::default();
        }
        Ok(model)
    }
}

fn list(names: Vec<&str>) -> String {
    match names.len() {
        0 => "nothing".into(),
        1..=MOST_NAMES => names.join(", "),
        count => format!("{count} classes"),
    }
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { out, arch, input_size, classes, check } = self;
        let with =
            |role| list(classes.iter().filter(|class| class.role == role).map(|class| class.name.as_str()).collect());
        writeln!(
            f,
            "Wrote {out}: {arch} at {input_size}. It keeps {}, and ejects {}.",
            with(Role::Keep),
            with(Role::Eject)
        )?;
        let Some(OrderCheck { found, confirmed, unconfirmed }) = check else {
            return write!(f, "The order of its classes was not checked. Run `eval` before it sorts a crop.");
        };
        let [confirmed, unconfirmed_names] =
            [confirmed, unconfirmed].map(|names| list(names.iter().map(String::as_str).collect()));
        write!(
            f,
            "It found {} of {} labelled objects, which confirm the places of {confirmed}.",
            found.count, found.of
        )?;
        if !unconfirmed.is_empty() {
            write!(f, "\nToo few were found, or named alike, to confirm {unconfirmed_names}.")?;
        }
        Ok(())
    }
}
