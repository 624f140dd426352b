//! All that `eval` tells of a model.

use std::fmt;

use rayon::prelude::*;
use serde::Serialize;

use super::breakdown::{Accuracy, Breakdown, SIZE_BINS};
use super::text_table::TextTable;
use super::{CocoMetrics, Findings, Rate, Tally, voc};
use crate::domain::Role;
use crate::vision::Thresholds;

/// A wider confusion matrix is for the report and the JSON.
const MOST_CLASSES_PRINTED: usize = 12;

#[derive(Clone, Debug, Serialize)]
pub struct Figures {
    pub images: usize,
    #[serde(flatten)]
    pub coco: CocoMetrics,
    /// The mean over the classes that have objects, at an overlap of 0.5.
    pub voc07_ap50: Option<f64>,
    /// Likewise, over the overlaps from 0.5 to 0.95.
    pub voc07_ap: Option<f64>,
    /// The figures below are at this setting.
    #[serde(flatten)]
    pub thresholds: Thresholds,
    /// Where some class is ejected.
    #[serde(flatten)]
    pub sorting: Option<Tally>,
    /// Potato boxes that are on no potato. The authors' code reports this under the name PMR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authors_pmr: Option<Rate>,
    pub classes: Vec<ClassFigures>,
    /// All classes together.
    pub sizes: [SizeFigures; SIZE_BINS.len()],
    /// Rows are labels and columns detections, in the order of `classes`. The last of each is "nothing".
    pub confusion: Vec<Vec<u64>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ClassFigures {
    pub name: String,
    pub role: Role,
    pub voc07_ap50: Option<f64>,
    #[serde(flatten)]
    pub accuracy: Accuracy,
    pub sizes: [SizeFigures; SIZE_BINS.len()],
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct SizeFigures {
    pub area_px: &'static str,
    #[serde(flatten)]
    pub accuracy: Accuracy,
}

impl Figures {
    pub fn of(findings: &Findings, thresholds: Thresholds) -> Self {
        let Findings { classes, pictures } = findings;
        let voc: Vec<_> = (0..classes.len()).into_par_iter().map(|id| voc::average_precisions(pictures, id)).collect();
        let Breakdown { accuracy, confusion } = Breakdown::of(findings, thresholds);
        let by_size = |of_bin: &dyn Fn(usize) -> Accuracy| {
            std::array::from_fn(|bin| SizeFigures { area_px: SIZE_BINS[bin], accuracy: of_bin(bin) })
        };
        let class = |id: usize| ClassFigures {
            name: classes[id].name.clone(),
            role: classes[id].role,
            voc07_ap50: voc[id].map(|at| at[0]),
            accuracy: Accuracy::pooled(accuracy[id].iter()),
            sizes: by_size(&|bin| accuracy[id][bin]),
        };
        let is_kept = |id: usize| classes.get(id).is_some_and(|class| class.role == Role::Keep);
        let kept_boxes = confusion.iter().enumerate().flat_map(|(label, row)| {
            let cells = row.iter().enumerate().filter(|&(named, _)| is_kept(named));
            cells.map(move |(_, &of)| Rate { count: if is_kept(label) { 0 } else { of }, of })
        });
        let has_roles = classes.iter().any(|class| class.role == Role::Eject);
        Self {
            images: pictures.len(),
            coco: CocoMetrics::of(pictures, classes.len()),
            voc07_ap50: mean(voc.iter().flatten().map(|at| at[0]).collect()),
            voc07_ap: mean(voc.iter().flatten().flatten().copied().collect()),
            thresholds,
            sorting: has_roles.then(|| Tally::of(findings, thresholds)),
            authors_pmr: has_roles.then(|| kept_boxes.sum()),
            classes: (0..classes.len()).map(class).collect(),
            sizes: by_size(&|bin| Accuracy::pooled(accuracy.iter().map(|bins| &bins[bin]))),
            confusion,
        }
    }

    /// Those that have an object or a box, with their places in `classes`.
    pub(super) fn present_classes(&self) -> impl Iterator<Item = (usize, &ClassFigures)> + Clone {
        self.classes.iter().enumerate().filter(|(_, class)| class.accuracy != Accuracy::default())
    }

    pub(super) fn class_table(&self) -> TextTable {
        let mut table = TextTable::new(["Class", "Role", "VOC2007 AP50", "Precision", "Recall"]);
        for (_, ClassFigures { name, role, voc07_ap50, accuracy, .. }) in self.present_classes() {
            let role = if *role == Role::Keep { "keep" } else { "eject" };
            table.row([
                name.clone(),
                role.into(),
                figure(*voc07_ap50),
                accuracy.precision.brief(),
                accuracy.recall.brief(),
            ]);
        }
        table
    }

    pub(super) fn size_table(&self, title: &str, rate: fn(Accuracy) -> Rate) -> TextTable {
        let mut table = TextTable::new([title].into_iter().chain(SIZE_BINS));
        let classes = self.present_classes().map(|(_, class)| (class.name.as_str(), &class.sizes));
        for (name, sizes) in classes.chain([("all", &self.sizes)]) {
            table.row([name.to_owned()].into_iter().chain(sizes.map(|size| rate(size.accuracy).brief())));
        }
        table
    }

    pub(super) fn confusion_table(&self) -> TextTable {
        let present = self.present_classes().map(|(id, class)| (id, class.name.as_str()));
        let present = present.chain([(self.classes.len(), "nothing")]);
        let mut table = TextTable::new(["Label \\ taken for"].into_iter().chain(present.clone().map(|(_, name)| name)));
        for (label, name) in present.clone() {
            let cells = present.clone().map(|(named, _)| self.confusion[label][named].to_string());
            table.row([name.to_owned()].into_iter().chain(cells));
        }
        table
    }

    pub(super) fn precision_table(&self) -> TextTable {
        let CocoMetrics { ap, ap50, ap75, ap_small, ap_medium, ap_large, ar100, .. } = self.coco;
        let mut table = TextTable::new(["", "AP", "AP50", "AP75", "Small", "Medium", "Large", "Recall"]);
        let coco = [ap, ap50, ap75, ap_small, ap_medium, ap_large, ar100].map(|ap| figure((ap >= 0.0).then_some(ap)));
        table.row(["COCO".into()].into_iter().chain(coco));
        table.row(["VOC2007".into(), figure(self.voc07_ap), figure(self.voc07_ap50)]);
        table
    }
}

fn mean(values: Vec<f64>) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn figure(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.4}"))
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n\nAt {}:", self.precision_table(), self.thresholds)?;
        if let Some((tally, authors)) = self.sorting.zip(self.authors_pmr) {
            write!(f, "\n{tally}\n  1 - potato precision      {authors}, which the authors' code calls PMR")?;
        }
        write!(f, "\n\n{}", self.class_table())?;
        write!(f, "\n\n{}", self.size_table("Recall by area (px)", |accuracy| accuracy.recall))?;
        write!(f, "\n\n{}", self.size_table("Precision by area (px)", |accuracy| accuracy.precision))?;
        if self.present_classes().count() <= MOST_CLASSES_PRINTED {
            write!(f, "\n\n{}", self.confusion_table())?;
        }
        Ok(())
    }
}
