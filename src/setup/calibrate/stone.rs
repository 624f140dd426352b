//! Follows one test stone through the picture, with the model and the map that will sort.

use anyhow::Result;
use potato_sorter_calibration::fit::Line;
use potato_sorter_calibration::{Outline, Pixel};

use super::watch::{PATIENCE_US, SECOND_US, Watch, unless_damaged};
use crate::control::Settings;

const LEAST_SCORE: f32 = 0.3;
const FEWEST_LOOKS: usize = 3;
const LOOK_EVERY_MM: f64 = 10.0;
/// Boxes this near, once the belt's travel is taken out, show one object.
const SAME_PLACE_MM: f64 = 20.0;
/// For one more look, and for the shot to reach the board.
const LEAST_NOTICE_S: f64 = 0.4;
const MOST_SLIP: f64 = 0.015;

#[derive(Clone, Copy, Debug)]
pub struct Stone {
    /// The belt's travel at which its centre leaves the belt.
    pub leaves_mm: f64,
    pub across_mm: f64,
    pub length_mm: f64,
    pub width_mm: f64,
}

/// Looks at one object, each with the belt's travel then.
type Looks = Vec<(f64, Stone)>;

/// The inner error tells the person why this stone is of no use.
pub fn follow(watch: &mut Watch, settings: &Settings) -> Result<Result<Stone, &'static str>> {
    watch.wait(SECOND_US / 10)?;
    let (map, scale, end_mm) = (settings.camera.map(), settings.belt.ticks_per_mm.0, f64::from(settings.belt.end_mm));
    let (until_us, mut objects, mut looked_mm) = (watch.now_us() + PATIENCE_US, Vec::<Looks>::new(), f64::MIN);
    while watch.now_us() < until_us {
        let frame = watch.next_frame()?;
        watch.ready_for_air()?;
        let travel_mm = watch.counts.at(watch.exposures.time_of(frame.exposure_us) as f64) / scale;
        if (travel_mm - looked_mm).abs() < LOOK_EVERY_MM {
            continue;
        }
        looked_mm = travel_mm;
        let detections = unless_damaged(watch.rig.detect(frame))?.unwrap_or_default();
        let outlines = detections.iter().filter(|found| found.score >= LEAST_SCORE).filter_map(|found| {
            let [x0, y0, x1, y1] = found.bounds.corners();
            map.outline([Pixel { x: x0, y: y0 }, Pixel { x: x1, y: y1 }], settings.crop.height_ratio)
        });
        let is_whole = |outline: &Outline| outline.cut_along == [false; 2] && outline.cut_across == [false; 2];
        for Outline { along_mm, across_mm, .. } in outlines.filter(is_whole) {
            let ([rear, front], [near, far]) = (along_mm.map(f64::from), across_mm.map(f64::from));
            let (leaves_mm, across_mm) = (travel_mm + end_mm - (rear + front) / 2.0, (near + far) / 2.0);
            let look = (travel_mm, Stone { leaves_mm, across_mm, length_mm: front - rear, width_mm: far - near });
            let is_it = |(_, last): &(f64, Stone)| {
                (last.leaves_mm - leaves_mm).hypot(last.across_mm - across_mm) < SAME_PLACE_MM
            };
            match objects.iter_mut().find(|looks| looks.last().is_some_and(is_it)) {
                Some(looks) => looks.push(look),
                None => objects.push(vec![look]),
            }
        }

        watch.ready_for_air()?;
        let now_mm = watch.counts.at(watch.now_us() as f64) / scale;
        let last_call_mm =
            (end_mm - f64::from(map.view_length_mm())).max(LEAST_NOTICE_S * watch.counts.ticks_per_s() / scale);
        objects.retain(|looks| looks[0].1.leaves_mm > now_mm);
        let real: Vec<_> = objects.iter().filter(|looks| looks.len() >= FEWEST_LOOKS).collect();
        if real.iter().any(|looks| looks[0].1.leaves_mm - now_mm <= last_call_mm) {
            let [only] = real[..] else { return Ok(Err("The camera saw several objects; clear the belt.")) };
            return Ok(mean(only));
        }
    }
    Ok(Err("The camera saw no stone move with the belt for a minute."))
}

fn mean(looks: &Looks) -> Result<Stone, &'static str> {
    let drift =
        Line::through(&looks.iter().map(|&(travel_mm, stone)| [travel_mm, stone.leaves_mm]).collect::<Vec<_>>());
    if drift.is_none_or(|line| line.slope.abs() > MOST_SLIP + 2.0 * line.doubt) {
        return Err("The stone rolled or slid; take a flatter one, or check `belt.ticks_per_mm`.");
    }
    let mean = |of: fn(&Stone) -> f64| looks.iter().map(|(_, stone)| of(stone)).sum::<f64>() / looks.len() as f64;
    Ok(Stone {
        leaves_mm: mean(|stone| stone.leaves_mm),
        across_mm: mean(|stone| stone.across_mm),
        length_mm: mean(|stone| stone.length_mm),
        width_mm: mean(|stone| stone.width_mm),
    })
}
