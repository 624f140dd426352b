//! The `belt` step: the encoder's scale and sign.

use anyhow::{Context, Result, ensure};
use potato_sorter_calibration::fit::{Line, board_centre};
use potato_sorter_calibration::{BoardView, Chessboard, Direction};
use potato_sorter_firmware_proto::Encoder;

use super::chart::{Series, chart};
use super::watch::Watch;
use super::{Calibration, Finding, Task, rounded};
use crate::control::Settings;

/// Of the scale. It misplaces an object by that share of its way from the picture to the belt's end.
const WORST_DOUBT_PCT: f64 = 0.3;
const WORST_SLIP_MM: f64 = 2.0;
/// Below this, whole ticks say too little about a few short runs.
const FINE_TICKS_PER_MM: f64 = 0.8;
const SLIP_ADVICE: &str = "tape the board to the belt, and check that the encoder's wheel grips";

/// Where each view lies along the belt. It refuses a map that the views contradict.
pub fn places_mm<'a>(
    views: impl Iterator<Item = &'a BoardView> + Clone,
    board: &Chessboard,
    settings: &Settings,
) -> Result<Vec<f64>> {
    let (map, belt_runs) = (settings.camera.map(), settings.camera.belt_runs);
    let (first, last) = views.clone().next().zip(views.clone().last()).context("the board was not seen")?;
    let (from, to) = (first.middle(), last.middle());
    let moved = Direction::nearest([to.x - from.x, to.y - from.y].map(f64::from));
    ensure!(
        moved == belt_runs,
        "the board moved {moved} in the picture, but `camera.belt_runs` is \"{belt_runs}\"; run the belt forward, \
         or calibrate `map` first"
    );
    let (centres, sizes): (Vec<_>, Vec<_>) = views.map(|view| board_centre(view, &map, board)).unzip();
    let size = sizes.iter().sum::<f64>() / sizes.len() as f64;
    // A straight map has its scale at the crop's height, so there the board's own squares are the ruler.
    let (ruler, tolerance) = if map.optics().is_some() { (1.0, 0.005) } else { (size, 0.06) };
    ensure!(
        (size - 1.0).abs() <= tolerance,
        "by the map, the board has {:.1}% of its size; check the bar's length and the board's thickness, or calibrate \
         `map` again, as the camera may have moved",
        100.0 * size
    );
    Ok(centres.iter().map(|centre| f64::from(centre.along_mm) / ruler).collect())
}

/// Through pairs of a place and a count.
fn line(points: &[[f64; 2]]) -> Result<Line> {
    let counts = Line::through(points).filter(|line| line.slope.abs() > 0.01);
    counts.context("the board moved, but the encoder did not count; check its wheel, its cable and `belt.encoder`")
}

impl Calibration<'_> {
    pub(super) fn belt(&mut self, settings: &Settings, watch: &mut Watch) -> Result<Finding> {
        let (board, is_sprocket) = (self.board()?, settings.belt.encoder == Encoder::Sprocket);
        let mut points = Vec::new();
        if !is_sprocket {
            let stops = self.stops.take().map_or_else(|| watch.carry_board(self.person), Ok)?;
            let places_mm = places_mm(stops.iter().map(|stop| &stop.view), &board, settings)?;
            points.extend(places_mm.into_iter().zip(&stops).filter_map(|(mm, stop)| Some([mm, stop.ticks? as f64])));
        }
        if is_sprocket || line(&points)?.slope.abs() < FINE_TICKS_PER_MM {
            self.person.tell("This encoder is coarse, so it is measured on the running belt.");
            self.person.ask_to(Task::SendBoard)?;
            let seen = watch.follow_board()?;
            let places_mm = places_mm(seen.iter().map(|(_, view)| view), &board, settings)?;
            let counts = seen.iter().map(|&(stamp_us, _)| watch.counts.at(stamp_us as f64));
            points = places_mm.into_iter().zip(counts).map(<[f64; 2]>::from).collect();
        }
        let line = line(&points)?;
        let ticks_per_mm = line.slope.abs();
        let (rms_mm, doubt_pct) = (line.rms() / ticks_per_mm, 100.0 * line.doubt / ticks_per_mm);
        let errors = points.iter().zip(&line.errors).map(|([mm, _], ticks)| (*mm, ticks / line.slope));
        let axes = ["The board's place along the belt (mm)", "Encoder ahead of the picture (mm)"];
        let series = [Series::dots("each view of the board", errors)];
        self.person.show("belt", chart(&format!("{ticks_per_mm:.4} ticks a millimetre"), axes, &series)?)?;
        ensure!(
            rms_mm <= WORST_SLIP_MM + 0.5 / ticks_per_mm && doubt_pct <= WORST_DOUBT_PCT,
            "the count strays from the board's travel by {rms_mm:.1} mm, which leaves the scale uncertain by \
             {doubt_pct:.2}%, and {WORST_DOUBT_PCT}% is allowed; {SLIP_ADVICE}"
        );
        let is_reversed = settings.belt.encoder_reversed != (line.slope < 0.0);
        let summary = format!(
            "The count follows {} views to {rms_mm:.2} mm, and its scale is sure to {doubt_pct:.2}%. It runs {} as the \
             belt runs forward.",
            points.len(),
            if is_reversed && !is_sprocket { "down" } else { "up" }
        );
        let values =
            vec![("belt.ticks_per_mm", rounded(ticks_per_mm, 5).into()), ("belt.encoder_reversed", is_reversed.into())];
        Ok(Finding { values, residuals: vec![("rms_mm", rms_mm), ("doubt_pct", doubt_pct)], summary })
    }
}
