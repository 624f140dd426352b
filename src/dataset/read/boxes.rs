//! From an object as its file states it to a label on the upright picture.

use std::collections::HashMap;

use image::metadata::Orientation;

use super::Classes;
use crate::dataset::formats::{Extent, Object, tidy};
use crate::dataset::{Kind, Truth};
use crate::domain::{Label, PixelBox, Size};
use crate::files::{PictureHeader, turned};

/// How far a box may reach past the edge and still be a slip of the hand, as a share of the picture's side.
const SMALL_OVERSHOOT: f64 = 0.05;

/// The pixels that a file's boxes were drawn on.
pub struct Canvas {
    pub upright: Size,
    /// What still has to be done to them.
    turn: Orientation,
    /// No picture was opened, and none will be: nothing is refused for lying outside.
    is_lenient: bool,
}

impl Canvas {
    pub fn without_picture(upright: Size, is_lenient: bool) -> Self {
        Self { upright, turn: Orientation::NoTransforms, is_lenient }
    }

    /// Labels are for the upright picture, unless the size that they state shows otherwise.
    pub fn of(header: &PictureHeader, stated: Option<Size>, report: &mut impl FnMut(Kind, String)) -> Self {
        let (upright, mut turn) = (header.size, Orientation::NoTransforms);
        if stated.is_some_and(|stated| stated.area() == 0) {
            report(Kind::NoSize, format!("it states a size of zero, so the picture's {upright} is used"));
        }
        let stored = turned(upright, header.orientation);
        match stated.filter(|stated| stated.area() > 0) {
            Some(stated) if stated == upright && stored != upright => {}
            Some(stated) if stated == stored && stored != upright => {
                turn = header.orientation;
                report(Kind::Turned, "it was labelled without its EXIF turn, so the boxes are turned with it".into());
            }
            Some(stated) if stated != upright => {
                report(
                    Kind::WrongSize,
                    format!("it labels a {stated} picture, but the picture is {upright}; was that resized?"),
                );
                return Self::without_picture(stated, false);
            }
            _ if header.orientation != Orientation::NoTransforms => report(
                Kind::Turned,
                "an EXIF tag turns or mirrors its picture, and the boxes are taken to be for the result; \
                 look at them with `dataset check --sheet`"
                    .into(),
            ),
            _ => {}
        }
        Self { upright, turn, is_lenient: false }
    }

    pub fn labels(&self, objects: &[Object], classes: &Classes, report: &mut impl FnMut(Kind, String)) -> Vec<Label> {
        let (mut labels, mut seen) = (Vec::with_capacity(objects.len()), HashMap::with_capacity(objects.len()));
        for object in objects.iter().filter(|object| !object.crowd) {
            let mut report = |kind, what: &str| report(kind, format!("{}: {what}", object.position));
            let Some((bounds, class_id)) = self.bounds(object, &mut report).zip(classes.id(&object.class)) else {
                continue;
            };
            if let Some(first) = seen.insert(bounds.corners().map(|edge| edge.round() as i32), object) {
                report(
                    Kind::Doubled,
                    &format!("this `{}` has the box of {}, a `{}`", object.class, first.position, first.class),
                );
            }
            labels.push(Label { bounds, class_id, difficult: object.difficult });
        }
        labels
    }

    pub fn truths(&self, objects: &[Object], classes: &Classes) -> Vec<Truth> {
        let truth = |object: &Object| {
            let [x0, y0, x1, y1] = self.stood_up(corners(object.xywh));
            let is_plain = self.turn == Orientation::NoTransforms && object.xywh[2].min(object.xywh[3]) >= 0.0;
            let xywh = if is_plain { object.xywh } else { [x0, y0, x1 - x0, y1 - y0] };
            let area = object.area.unwrap_or(xywh[2] * xywh[3]);
            Some(Truth {
                class_id: classes.id(&object.class)?,
                xywh,
                area,
                crowd: object.crowd,
                difficult: object.difficult,
            })
        };
        objects.iter().filter_map(truth).collect()
    }

    fn bounds(&self, object: &Object, report: &mut impl FnMut(Kind, &str)) -> Option<PixelBox> {
        let drawn = turned(self.upright, self.turn);
        let sides = [drawn.width, drawn.height, drawn.width, drawn.height].map(|side| side as f64);
        let stated = corners(object.xywh);
        let is_shares = object.extent == Extent::Shares;
        let edges: [f64; 4] = std::array::from_fn(|n| if is_shares { tidy(stated[n] * sides[n]) } else { stated[n] });
        let inside: [f64; 4] = std::array::from_fn(|n| edges[n].clamp(0.0, sides[n]));
        let overshoot = |n: usize| (edges[n] - inside[n]).abs();
        let furthest = (0..4).map(overshoot).fold(0.0, f64::max);
        let has_area = |[x0, y0, x1, y1]: [f64; 4]| x1 - x0 >= 0.01 && y1 - y0 >= 0.01;
        let is_far = (0..4).any(|n| overshoot(n) > (SMALL_OVERSHOOT * sides[n]).max(2.0));
        if is_far && !self.is_lenient && (object.extent != Extent::Around || !has_area(inside)) {
            let hint = if is_shares && stated[2] > 2.0 { "; YOLO has shares of the picture, not pixels" } else { "" };
            report(Kind::BadObject, &format!("it reaches {furthest:.0} px outside its {drawn} picture{hint}"));
            return None;
        }
        if !has_area(inside) {
            report(Kind::LeftOut, "it has no area in the picture, and is left out");
            return None;
        }
        if !is_shares && edges[2].max(edges[3]) <= 1.0 && edges[2].min(edges[3]) < 1.0 {
            report(Kind::BadObject, "its corners are shares of the picture, where this format has pixels");
            return None;
        }
        if furthest >= 0.01 && object.extent != Extent::Around {
            report(Kind::Clipped, &format!("it reaches {} px past the edge, and is clipped", tidy(furthest)));
        }
        let [x0, y0, x1, y1] = self.stood_up(inside).map(|edge| edge as f32);
        Some(PixelBox::new(x0, y0, x1, y1))
    }

    /// Only quarter turns come here, as only they show in the size.
    fn stood_up(&self, [x0, y0, x1, y1]: [f64; 4]) -> [f64; 4] {
        let (width, height) = (self.upright.width as f64, self.upright.height as f64);
        match self.turn {
            Orientation::Rotate90 => [width - y1, x0, width - y0, x1],
            Orientation::Rotate270 => [y0, height - x1, y1, height - x0],
            Orientation::Rotate90FlipH => [y0, x0, y1, x1],
            Orientation::Rotate270FlipH => [width - y1, height - x1, width - y0, height - x0],
            _ => [x0, y0, x1, y1],
        }
    }
}

/// The least size that holds the objects, for labels that state none and have no picture.
pub fn reach(objects: &[Object]) -> Size {
    let side =
        |n: usize| objects.iter().map(|object| corners(object.xywh)[n]).fold(1.0, f64::max).min(1e6).ceil() as usize;
    Size::new(side(2), side(3))
}

fn corners([x, y, width, height]: [f64; 4]) -> [f64; 4] {
    [x.min(x + width), y.min(y + height), x.max(x + width), y.max(y + height)]
}
