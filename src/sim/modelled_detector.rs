//! Stands in for the network, so that controllers can be compared far faster than real time.

use super::Machine;
use super::camera::Snapshot;
use super::dice::Dice;
use super::item::{Appearance, Thing};
use super::paint::{Ellipse, Kind};
use super::view::View;
use crate::domain::{ClassScores, Detection, PixelBox};

/// How far, in deviations, an object's look lies on the right side of the line between potato and impurity.
/// A single look then misreads 0.06% of potatoes and 4% of impurities, as in the paper.
const POTATO_MARGIN: f32 = 3.24;
const IMPURITY_MARGIN: f32 = 1.75;
/// The part of that deviation which is the object's own, and so the same in every look.
const OWN_DEVIATION: f32 = 0.6;
const MISSED_SHARE: f32 = 0.01;
const EDGE_JITTER_MM: f32 = 1.5;
/// For each look: a speck of dirt, and a stem or a glove, taken for an impurity.
const SPECK_CHANCE: f32 = 0.05;
const LITTER_CHANCE: f32 = 0.05;

/// Detections of [`Class::harvest`](crate::domain::Class::harvest), from the simulator's truth and a model of errors.
pub fn modelled_detections(snapshot: &Snapshot, machine: &Machine) -> Vec<Detection> {
    let view = &machine.view;
    let hand_mm = snapshot.things.iter().find_map(|(appearance, place_mm)| match appearance.thing {
        Thing::Hand { palm_mm, .. } => Some((*place_mm, palm_mm)),
        _ => None,
    });
    let is_hidden = |[across, along]: [f32; 2]| {
        hand_mm.is_some_and(|(place, palm)| across < place[0] + palm && (along - place[1]).abs() < palm / 2.0)
    };
    let mut detections = Vec::new();
    for (appearance, place_mm) in snapshot.things.iter().filter(|(_, place_mm)| view.is_near(*place_mm)) {
        let (dice, centre) = (&mut Dice::new(appearance.seed, snapshot.exposure_us), view.to_pixel(*place_mm));
        detections.extend(match appearance.thing {
            Thing::Body(..) if is_hidden(*place_mm) || dice.chance(MISSED_SHARE) => None,
            Thing::Body(kind, shape) => body(dice, appearance, kind, shape, *place_mm, view),
            Thing::Haulm { .. } | Thing::Hand { .. } => phantom(dice, LITTER_CHANCE, centre, view),
        });
    }
    let dice = &mut Dice::new(snapshot.exposure_us, 0);
    let anywhere = [view.size.width, view.size.height].map(|side| dice.between(0.0, side as f32));
    detections.extend(phantom(dice, SPECK_CHANCE, anywhere, view));
    detections
}

fn body(
    dice: &mut Dice,
    appearance: &Appearance,
    kind: Kind,
    shape: Ellipse,
    place_mm: [f32; 2],
    view: &View,
) -> Option<Detection> {
    let whole = view.box_of(place_mm, shape);
    let [x0, y0, x1, y1] = whole.corners().map(|edge| edge + dice.normal(EDGE_JITTER_MM / view.mm_per_px));
    let bounds = PixelBox::new(x0, y0, x1, y1).clipped(view.picture_size());
    let visible = (bounds.area() / whole.area()).min(1.0);
    if visible < 0.2 {
        return None;
    }
    let own = Dice::new(appearance.seed, 1).normal(OWN_DEVIATION);
    let deviation = own + dice.normal((1.0 - OWN_DEVIATION.powi(2)).sqrt());
    let margin = visible.sqrt() * if kind == Kind::Potato { POTATO_MARGIN } else { IMPURITY_MARGIN } + deviation;
    let class = match (kind, margin > 0.0) {
        (_, true) => kind,
        (Kind::Potato, false) => Kind::Clod,
        (_, false) => Kind::Potato,
    };
    // Scores start well above one half, so that a method with one look loses no more than the misread share.
    Some(detection(bounds, class, 0.65 + 0.3 * (margin.abs() / 2.0).tanh()))
}

fn phantom(dice: &mut Dice, chance: f32, [x, y]: [f32; 2], view: &View) -> Option<Detection> {
    let side = dice.between(20.0, 50.0) / view.mm_per_px;
    let bounds = view.mounted_box(PixelBox::around(x, y, side, side)).clipped(view.picture_size());
    (dice.chance(chance) && bounds.area() > 0.0).then(|| detection(bounds, Kind::Clod, dice.between(0.1, 0.6)))
}

fn detection(bounds: PixelBox, kind: Kind, score: f32) -> Detection {
    Detection { bounds, class_id: kind as usize, score, class_scores: ClassScores::new() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::Settings;
    use crate::sim::SimulatorSettings;

    #[test]
    fn a_single_look_errs_as_often_as_the_paper_s_detector() {
        let view = Machine::new(&Settings::default(), &SimulatorSettings::default()).unwrap().view;
        let (dice, shape) = (&mut Dice::new(1, 0), Ellipse::circle(50.0));
        let mut misread_pct = |kind, looks: usize| {
            let misread = (0..looks).filter(|_| {
                let appearance = Appearance::new(Thing::Body(kind, shape), dice);
                body(dice, &appearance, kind, shape, [300.0, 200.0], &view).unwrap().class_id != kind as usize
            });
            100.0 * misread.count() as f32 / looks as f32
        };
        let (potatoes, stones) = (misread_pct(Kind::Potato, 100_000), misread_pct(Kind::Stone, 10_000));
        assert!((0.04..0.1).contains(&potatoes) && (3.0..5.0).contains(&stones), "{potatoes}, {stones}");
    }
}
