//! Loss and removal for each object of a recording, from what the control core did with it.

use potato_sorter_calibration::Pixel;

use super::{Object, Tally};
use crate::control::{Decision, Outcome, Settings};
use crate::domain::{Class, Role};

/// A rolling object strays from the belt's own path by up to these shares of the way, along and across.
const SLIP: f32 = 0.1;
const DRIFT: f32 = 0.05;

/// An object on its way to the belt's end.
#[derive(Clone, Copy, Debug)]
struct Passing {
    /// The belt's travel when it leaves, if it rests from here on.
    leave_mm: f64,
    to_go_mm: f32,
    across_mm: f32,
    length_mm: f32,
    width_mm: f32,
}

/// The objects of a labelled recording, each once however many frames show it.
pub struct LabelledObjects {
    places: Vec<Passing>,
    roles: Vec<Role>,
    end_mm: f32,
}

impl LabelledObjects {
    /// `frames` are in order of time, each with the belt's travel. Only objects that enter the picture and leave the
    /// belt within `travel_mm` count.
    pub fn new(frames: &[(f64, Vec<Object>)], travel_mm: [f64; 2], settings: &Settings, classes: &[Class]) -> Self {
        let (map, end_mm) = (settings.camera.map(), settings.belt.end_mm);
        let (mut near, mut gone): (Vec<(Passing, Role)>, Vec<_>) = Default::default();
        for (at_mm, objects) in frames {
            let place = |object: &Object| {
                let [x0, y0, x1, y1] = object.bounds.corners();
                let outline =
                    map.outline([Pixel { x: x0, y: y0 }, Pixel { x: x1, y: y1 }], settings.crop.height_ratio)?;
                let ([rear, front], [near, far]) = (outline.along_mm, outline.across_mm);
                let to_go_mm = end_mm - rear.midpoint(front);
                let passing = Passing {
                    leave_mm: at_mm + f64::from(to_go_mm),
                    to_go_mm,
                    across_mm: near.midpoint(far),
                    length_mm: front - rear,
                    width_mm: far - near,
                };
                let is_whole = !object.crowd && outline.cut_along == [false; 2] && front < end_mm;
                is_whole.then_some((passing, classes[object.class_id].role))
            };
            let seen: Vec<_> = objects.iter().filter_map(place).collect();
            gone.extend(near.extract_if(.., |(passing, _)| passing.leave_mm < at_mm - f64::from(end_mm)));
            let places = |objects: &[(Passing, Role)]| objects.iter().map(|object| object.0).collect::<Vec<_>>();
            for (object, known) in seen.iter().zip(pair_up(&places(&seen), &places(&near), end_mm)) {
                match known {
                    Some(index) => near[index] = *object,
                    None => near.push(*object),
                }
            }
        }
        let whole_way = travel_mm[0] + f64::from(end_mm)..travel_mm[1] - f64::from(SLIP * end_mm);
        let (places, roles) = gone.into_iter().chain(near).filter(|(at, _)| whole_way.contains(&at.leave_mm)).unzip();
        Self { places, roles, end_mm }
    }

    /// Each decision comes with the belt's travel as its object left. An object that was never tracked was kept.
    pub fn tally(&self, decisions: &[(f64, Decision)]) -> Tally {
        let place = |&(leave_mm, Decision { across_mm, length_mm, width_mm, .. }): &(f64, Decision)| Passing {
            leave_mm,
            to_go_mm: 0.0,
            across_mm,
            length_mm,
            width_mm,
        };
        let decided = pair_up(&self.places, &decisions.iter().map(place).collect::<Vec<_>>(), self.end_mm);
        let is_ejected = |index: usize| decisions[index].1.outcome == Outcome::Ejected;
        tally_objects(self.roles.iter().zip(decided).map(|(&role, index)| (role, index.is_some_and(is_ejected))))
    }
}

/// From each object's role, and whether it was ejected.
pub fn tally_objects(objects: impl Iterator<Item = (Role, bool)>) -> Tally {
    let one = |(role, is_ejected): (Role, bool)| match (role, u64::from(is_ejected)) {
        (Role::Keep, boxes) => Tally { potatoes: 1, lost: boxes, boxes, ..Tally::default() },
        (Role::Eject, boxes) => Tally { impurities: 1, removed: boxes, boxes, ..Tally::default() },
    };
    objects.map(one).fold(Tally::default(), Tally::plus)
}

/// For each of `these`, the one of `those` that is the same object. The closest pairs are settled first.
fn pair_up(these: &[Passing], those: &[Passing], end_mm: f32) -> Vec<Option<usize>> {
    let mut order: Vec<_> = (0..those.len()).collect();
    order.sort_by(|&a, &b| those[a].leave_mm.total_cmp(&those[b].leave_mm));
    let mut pairs = Vec::new();
    for (this, a) in these.iter().enumerate() {
        let reach_mm = f64::from(a.length_mm / 2.0 + SLIP * end_mm);
        let first = order.partition_point(|&that| those[that].leave_mm < a.leave_mm - reach_mm);
        for &that in order[first..].iter().take_while(|&&that| those[that].leave_mm <= a.leave_mm + reach_mm) {
            let b = those[that];
            let way_mm = (a.to_go_mm - b.to_go_mm).abs();
            let along = (a.leave_mm - b.leave_mm) as f32 / (a.length_mm / 2.0 + SLIP * way_mm);
            let apart = along.hypot((a.across_mm - b.across_mm) / (a.width_mm / 2.0 + DRIFT * way_mm));
            let unlike = (a.length_mm * a.width_mm / (b.length_mm * b.width_mm)).ln().abs();
            pairs.extend((apart <= 1.0).then_some((apart + unlike, this, that)));
        }
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut partners, mut is_taken) = (vec![None; these.len()], vec![false; those.len()]);
    for (_, this, that) in pairs {
        if partners[this].is_none() && !is_taken[that] {
            (partners[this], is_taken[that]) = (Some(that), true);
        }
    }
    partners
}
