//! The worst mistakes, each cut out of its picture.

use image::imageops;
use maud::{Html, html};
use rayon::prelude::*;

use crate::domain::{Class, Detection, Picture, PixelBox, Role, Size};
use crate::eval::breakdown::pairs;
use crate::eval::tally::{impurity_boxes, take};
use crate::eval::{Findings, Object, Scored};
use crate::files;
use crate::vision::Thresholds;

const SHOWN_OF_A_KIND: usize = 20;
const THUMBNAIL_PX: f32 = 256.0;
/// A cut-out's side over its box's longer one.
const SURROUNDINGS: f32 = 1.8;

/// The costliest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    LostPotato,
    ImpurityKept,
    ShotAtNothing,
    WrongClass,
    NotFound,
    BoxOnNothing,
}

struct Mistake<'a> {
    kind: Kind,
    scored: &'a Scored,
    found: Option<Detection>,
    object: Option<Object>,
}

pub fn worst_mistakes(findings: &Findings, thresholds: Thresholds) -> Html {
    let classes = &findings.classes;
    let mut all: Vec<_> =
        findings.pictures.par_iter().flat_map_iter(|scored| mistakes(scored, thresholds, classes)).collect();
    // The surest wrong boxes, and then the largest objects that have none.
    let weight = |mistake: &Mistake| (mistake.found.as_ref().map_or(0.0, |found| found.score), mistake.bounds().area());
    all.sort_by(|a, b| {
        a.kind.cmp(&b.kind).then(weight(b).0.total_cmp(&weight(a).0)).then(weight(b).1.total_cmp(&weight(a).1))
    });
    html! {
        h2 { "The worst mistakes" }
        p { @if all.is_empty() { "There are none." } @else { "Labels are dashed, kept classes blue and ejected ones orange. A mistake may be the label's." } }
        @for kind in all.chunk_by(|a, b| a.kind == b.kind) {
            h3 {
                (kind[0].kind.title()) ": " (kind.len())
                @if kind.len() > SHOWN_OF_A_KIND { ", of which the worst " (SHOWN_OF_A_KIND) }
            }
            div.gallery {
                @for tile in kind.par_iter().take(SHOWN_OF_A_KIND).map(|mistake| mistake.tile(classes)).collect::<Vec<_>>() { (tile) }
            }
        }
    }
}

pub fn jpeg_uri(picture: &Picture) -> Option<String> {
    files::jpeg_uri(picture, 85).ok()
}

/// Lost potatoes and kept impurities are just those that PMR and IDR count.
fn mistakes<'a>(scored: &'a Scored, thresholds: Thresholds, classes: &[Class]) -> Vec<Mistake<'a>> {
    let is_ejected = |class_id: usize| classes[class_id].role == Role::Eject;
    let mut shots = thresholds.select(&scored.candidates, classes);
    shots.retain(|found| is_ejected(found.class_id));
    let hit: Vec<_> = take(impurity_boxes(&shots, scored, classes), &scored.objects).collect();
    let object_at = |index: Option<usize>| index.map(|index| scored.objects[index]);
    let bad_shots = shots.into_iter().zip(&hit).filter_map(|(found, &index)| {
        let (found, object) = (Some(found), object_at(index));
        let kind = match object {
            None => Kind::ShotAtNothing,
            Some(object) if !is_ejected(object.class_id) => Kind::LostPotato,
            Some(_) => return None,
        };
        Some(Mistake { kind, scored, found, object })
    });
    let others = pairs(scored, thresholds, classes).into_iter().filter_map(|(found, index)| {
        let (object, is_hit) = (object_at(index), hit.contains(&index));
        let kind = match (object.map(|object| object.class_id), found.as_ref().map(|found| found.class_id)) {
            (Some(label), _) if is_ejected(label) && !is_hit => Kind::ImpurityKept,
            (Some(label), _) if !is_ejected(label) && is_hit => return None,
            (Some(label), Some(named)) if label != named => Kind::WrongClass,
            (Some(_), None) => Kind::NotFound,
            (None, Some(named)) if !is_ejected(named) => Kind::BoxOnNothing,
            _ => return None,
        };
        Some(Mistake { kind, scored, found, object })
    });
    bad_shots.chain(others).collect()
}

impl Kind {
    fn title(self) -> &'static str {
        match self {
            Self::LostPotato => "Potatoes lost",
            Self::ImpurityKept => "Impurities let through",
            Self::ShotAtNothing => "Impurity boxes on no object",
            Self::WrongClass => "Objects given the wrong class, at no cost",
            Self::NotFound => "Objects to keep that were not found",
            Self::BoxOnNothing => "Boxes of a kept class on no object",
        }
    }
}

impl Mistake<'_> {
    fn bounds(&self) -> PixelBox {
        let found = self.found.as_ref().map(|found| self.scored.visible(found.bounds));
        self.object.map(|object| object.bounds).or(found).unwrap_or_default()
    }

    fn tile(&self, classes: &[Class]) -> Html {
        let (bounds, (x, y)) = (self.bounds(), self.bounds().centre());
        let side = (SURROUNDINGS * bounds.width().max(bounds.height())).max(32.0);
        let view = PixelBox::around(x, y, side, side);
        let outline = |class: &str, at: PixelBox| html! { rect class=(class) x=(at.x0) y=(at.y0) width=(at.width()) height=(at.height()) {} };
        let name = |class_id: Option<usize>| class_id.map_or("nothing", |id| classes[id].name.as_str());
        html! { figure {
            svg viewBox={ (view.x0) " " (view.y0) " " (side) " " (side) } {
                @if let Some((at, jpeg)) = self.cut_out(view) {
                    image x=(at.x0) y=(at.y0) width=(at.width()) height=(at.height()) preserveAspectRatio="none"
                        href=(jpeg) {}
                }
                @if let Some(found) = &self.found {
                    (outline(if classes[found.class_id].role == Role::Keep { "keep" } else { "eject" }, found.bounds))
                }
                @if let Some(object) = self.object { (outline("label", object.bounds)) }
            }
            figcaption {
                b { (name(self.object.map(|object| object.class_id))) } " taken for "
                b { (name(self.found.as_ref().map(|found| found.class_id))) }
                @if let Some(found) = &self.found { " " (format!("{:.2}", found.score)) }
                br; (self.scored.picture.file_name().unwrap_or_default().display())
            }
        } }
    }

    /// The part of `view` that the picture has. Labels and detections can be judged without their pictures.
    fn cut_out(&self, view: PixelBox) -> Option<(PixelBox, String)> {
        let picture = files::read_picture(&self.scored.picture).ok()?;
        let [x0, y0, x1, y1] = view.clipped(Size::of(&picture)).corners().map(f32::round);
        let at = Some(PixelBox::new(x0, y0, x1, y1)).filter(|at| at.area() > 0.0)?;
        let part = imageops::crop_imm(&picture, x0 as u32, y0 as u32, at.width() as u32, at.height() as u32);
        let [width, height] =
            [at.width(), at.height()].map(|side| (side * (THUMBNAIL_PX / view.width()).min(1.0)).ceil() as u32);
        Some((at, jpeg_uri(&imageops::thumbnail(&*part, width, height))?))
    }
}
