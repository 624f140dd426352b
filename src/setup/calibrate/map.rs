//! The `map` step: the lens, and from pixels to belt millimetres.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use potato_sorter_calibration::fit::{Mapping, Survey, Taped};
use potato_sorter_calibration::{BoardView, Pixel};

use super::watch::{SECOND_US, Watch};
use super::{Calibration, Exhibit, Finding, Known, Length, Person, Task, folder, overlay, rounded};
use crate::control::Settings;
use crate::domain::Picture;

/// Each side of the picture is cut into this many cells, and nearly all of them should have shown a corner.
const CELLS: usize = 9;
const ENOUGH_CELLS: usize = 76;
const ENOUGH_VIEWS: usize = 16;
const MOST_VIEWS: usize = 40;
const WAVING_US: u64 = 300 * SECOND_US;
const NINTHS: [&str; 9] =
    ["top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right"];

pub fn sides_px(settings: &Settings) -> [f64; 2] {
    [settings.camera.size.width as f64, settings.camera.size.height as f64]
}

impl Calibration<'_> {
    pub(super) fn map(&mut self, known: Known, watch: &mut Watch) -> Result<Finding> {
        let (board, belt_width_mm, picture_px) = (self.board()?, self.belt_width_mm(known)?, sides_px(known.settings));
        let held = held_views(self.person, watch, picture_px)?;
        let stops = watch.carry_board(self.person)?;
        for (index, stop) in stops.iter().enumerate() {
            keep(self.person, folder::CARRIED, index, stop.picture.clone())?;
        }
        let (carried, backdrop) = (stops.iter().map(|stop| stop.view.clone()).collect(), stops[1].picture.clone());
        let mut lay_and_tape = |edge| {
            let stop = watch.lay_board(self.person, Task::LayBoardAtEdge(edge))?;
            keep(self.person, folder::TAPED, edge, stop.picture)?;
            self.tape(edge, stop.view)
        };
        let taped = [lay_and_tape(0)?, lay_and_tape(1)?];
        self.stops = Some(stops);
        conclude(self.person, &Survey { picture_px, board, belt_width_mm, held, carried, taped }, backdrop)
    }

    pub(super) fn belt_width_mm(&mut self, known: Known) -> Result<f64> {
        let usual_mm = known.has("belt.width_mm").then(|| rounded(known.settings.belt.width_mm, 1));
        self.person.measure(Length::BeltWidth, usual_mm)
    }

    pub(super) fn tape(&mut self, place: usize, view: BoardView) -> Result<Taped> {
        let to_edge_mm = self.person.measure(Length::BoardToEdge(place), None)?;
        Ok(Taped { view, to_edge_mm, to_end_mm: self.person.measure(Length::BoardToEnd(place), None)? })
    }
}

fn keep(person: &mut dyn Person, folder: &str, index: usize, picture: Picture) -> Result<()> {
    person.show(&format!("{folder}/{:02}", index + 1), Exhibit::Evidence(picture))
}

/// Takes a view whenever the board is held still at a new place, as the person has no hand free.
fn held_views(person: &mut dyn Person, watch: &mut Watch, [width_px, height_px]: [f64; 2]) -> Result<Vec<BoardView>> {
    person.ask_to(Task::WaveBoard)?;
    let (until_us, diagonal_px) = (watch.now_us() + WAVING_US, width_px.hypot(height_px) as f32);
    let apart = |a: &BoardView, b: &BoardView| a.middle().distance_px(b.middle()) / diagonal_px;
    let cell = |at: f32, side: f64| ((f64::from(at) / side * CELLS as f64) as usize).min(CELLS - 1);
    let (mut views, mut covered, mut before) = (Vec::<BoardView>::new(), BTreeSet::new(), None::<BoardView>);
    while views.len() < MOST_VIEWS && watch.now_us() < until_us {
        watch.wait(SECOND_US / 3)?;
        let (_, picture, view) = watch.look()?;
        let earlier = std::mem::replace(&mut before, view.clone());
        let is_still = |view: &BoardView| earlier.is_some_and(|earlier| apart(&earlier, view) < 0.008);
        let Some(view) = view.filter(is_still) else { continue };
        if views
            .last()
            .is_some_and(|last| apart(last, &view) < 0.05 && (last.tilt_deg() - view.tilt_deg()).abs() < 10.0)
        {
            continue;
        }
        keep(person, folder::HELD, views.len(), picture)?;
        covered.extend(view.pixels().map(|Pixel { x, y }| (cell(y, height_px), cell(x, width_px))));
        views.push(view);

        let cells = (0..CELLS).flat_map(|row| (0..CELLS).map(move |column| (row, column)));
        let ninth = |(row, column)| 3 * (3 * row / CELLS) + 3 * column / CELLS;
        let bare: BTreeSet<usize> = cells.filter(|cell| !covered.contains(cell)).map(ninth).collect();
        let slanted = views.iter().filter(|view| view.tilt_deg() >= Survey::SLANT_DEG).count();
        let advice = if slanted < views.len() / 2 {
            "Slant the board more.".to_owned()
        } else if covered.len() < ENOUGH_CELLS {
            format!("Still to cover: {}.", bare.into_iter().map(|ninth| NINTHS[ninth]).collect::<Vec<_>>().join(", "))
        } else if views.len() < ENOUGH_VIEWS {
            "A few more, anywhere.".to_owned()
        } else {
            break;
        };
        person.tell(&format!("View {}. {advice}", views.len()));
    }
    Survey::check_slants(&views)?;
    person.tell(&format!("{} views are enough.", views.len()));
    Ok(views)
}

pub fn conclude(person: &mut dyn Person, survey: &Survey, backdrop: Picture) -> Result<Finding> {
    let mapping = survey.fit()?;
    person.show("map", Exhibit::Picture(overlay::draw(backdrop, &mapping, survey.belt_width_mm as f32)))?;
    let Mapping { map, end_mm, corners, rms_px, doubt_mm, tape_mm } = mapping;
    let (straight, fitted) = (map.straight(), map.optics().zip(map.viewpoint()));
    let (optics, (_, height_mm)) = fitted.context("the fit gave no optics")?;
    let list =
        |values: &[f64], decimals| values.iter().map(|&value| rounded(value, decimals)).collect::<Vec<_>>().into();
    let values = vec![
        ("camera.mm_per_px", rounded(straight.mm_per_px, 5).into()),
        ("camera.belt_runs", straight.belt_runs.to_string().into()),
        ("camera.mirrored", straight.mirrored.into()),
        ("camera.margin_mm", rounded(straight.margin_mm, 1).into()),
        ("camera.optics.focal_px", list(&optics.focal_px, 2)),
        ("camera.optics.centre_px", list(&optics.centre_px, 2)),
        ("camera.optics.radial", list(&optics.radial, 5)),
        ("camera.optics.tangential", list(&optics.tangential, 6)),
        ("camera.optics.tilt_along_deg", rounded(optics.tilt_along_deg, 3).into()),
        ("camera.optics.tilt_across_deg", rounded(optics.tilt_across_deg, 3).into()),
        ("camera.optics.turn_deg", rounded(optics.turn_deg, 3).into()),
        ("belt.width_mm", survey.belt_width_mm.into()),
        ("belt.end_mm", rounded(end_mm, 1).into()),
    ];
    let summary = format!(
        "{} corners fit to {rms_px:.3} px, which leaves {doubt_mm:.2} mm of doubt; the tape agrees to {tape_mm:.1} mm. \
         The camera is {height_mm:.0} mm above the belt, which runs {} in the picture.",
        corners.len(),
        straight.belt_runs
    );
    Ok(Finding { values, residuals: vec![("rms_px", rms_px), ("doubt_mm", doubt_mm), ("tape_mm", tape_mm)], summary })
}
