//! Every setting and sensitivity that was tried, as CSV.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::Tuning;
use crate::eval::limits::Bar;
use crate::eval::sweep::thresholds_at;
use crate::eval::{Limits, Tally};
use crate::files;
use crate::vision::Thresholds;

#[derive(Serialize)]
struct Row {
    source: &'static str,
    potato_conf: Option<f32>,
    impurity_conf: Option<f32>,
    nms_iou: Option<f32>,
    sensitivity: Option<u8>,
    lost: u64,
    potatoes: u64,
    removed: u64,
    impurities: u64,
    impurity_boxes: u64,
    pmr_pct: Option<f32>,
    pmr_upper_pct: f32,
    idr_pct: Option<f32>,
    f1: f32,
    qualifies: bool,
}

pub fn write_csv(path: &Path, tuning: &Tuning, limits: Limits) -> Result<()> {
    let settings = tuning.pictures.iter().flat_map(|(outcome, _)| {
        outcome.sweep.grid.settings().map(|at| ("pictures", Some(thresholds_at(at)), None, outcome.sweep.at(at)))
    });
    let levels = tuning.recordings.iter().flat_map(|dial| &dial.levels);
    let levels = levels.map(|level| ("recordings", None::<Thresholds>, Some(level.sensitivity), level.tally));
    // Intervals are slow, and few counts differ.
    let (mut bars, mut bounds) = (HashMap::new(), HashMap::new());
    files::replace(path, |file| {
        let mut writer = csv::Writer::from_writer(file);
        for (source, thresholds, sensitivity, tally) in settings.chain(levels) {
            let Tally { potatoes, impurities, lost, removed, boxes } = tally;
            writer.serialize(Row {
                source,
                potato_conf: thresholds.map(|at| at.potato_conf),
                impurity_conf: thresholds.map(|at| at.impurity_conf),
                nms_iou: thresholds.map(|at| at.nms_iou),
                sensitivity,
                lost,
                potatoes,
                removed,
                impurities,
                impurity_boxes: boxes,
                pmr_pct: tally.pmr().pct().map(|pct| pct as f32),
                pmr_upper_pct: *bounds.entry((lost, potatoes)).or_insert_with(|| tally.pmr().interval_pct()[1] as f32),
                idr_pct: tally.idr().pct().map(|pct| pct as f32),
                f1: tally.f1() as f32,
                qualifies: bars.entry(potatoes).or_insert_with(|| Bar::new(limits, potatoes)).is_met(tally),
            })?;
        }
        Ok(writer.flush()?)
    })
}
