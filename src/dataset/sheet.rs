//! A contact sheet: one self-contained page of pictures with their boxes, and of each class's objects.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use image::imageops::{crop_imm, thumbnail};
use maud::{DOCTYPE, Html, html};
use rayon::prelude::*;

use super::{Dataset, Kind, Sample};
use crate::domain::{Label, Picture};
use crate::files;

const PICTURES: usize = 48;
const OBJECTS_PER_CLASS: usize = 24;
const MAX_OBJECTS: usize = 600;
const PICTURE_PX: u32 = 480;
const OBJECT_PX: u32 = 96;
/// Okabe and Ito's, which colour-blind eyes tell apart.
const COLOURS: [&str; 7] = ["#56b4e9", "#e69f00", "#f0e442", "#cc79a7", "#009e73", "#d55e00", "#0072b2"];
const STYLE: &str = "body{font:14px sans-serif;background:#181818;color:#eee;margin:1em}\
    section{display:flex;flex-wrap:wrap;gap:6px;align-items:start}figure{margin:0;width:360px;overflow-wrap:anywhere}\
    svg{width:100%}rect{fill:none;stroke-width:2;vector-effect:non-scaling-stroke}h2{margin:.8em 0 .3em}\
    text{paint-order:stroke;stroke:#000;stroke-width:.25em;stroke-linejoin:round}\
    img{width:72px;height:72px;object-fit:contain;background:#000}";

/// Pictures that an EXIF tag turns come first, as only a look can settle them. Other pictures, and each class's
/// objects, are taken evenly from the whole set. A wrong class stands out among the right ones.
pub fn contact_sheet(dataset: &Dataset) -> String {
    let stem = |path: &std::path::Path| path.file_stem().map(ToOwned::to_owned);
    let turned: HashSet<_> = dataset
        .problems
        .iter()
        .filter(|problem| problem.kind == Kind::Turned)
        .map(|problem| stem(&problem.file))
        .collect();
    let (doubtful, plain): (Vec<_>, Vec<_>) =
        dataset.samples.iter().partition(|sample| turned.contains(&stem(&sample.picture)));
    let mut shown = evenly(doubtful, if plain.is_empty() { PICTURES } else { PICTURES / 2 });
    shown.extend(evenly(plain, PICTURES - shown.len()));
    let figures: Vec<_> = shown.par_iter().filter_map(|sample| figure(dataset, sample).ok()).collect();
    let mut by_class = BTreeMap::<_, Vec<_>>::new();
    for sample in &dataset.samples {
        sample.labels.iter().for_each(|label| by_class.entry(label.class_id).or_default().push((sample, label)));
    }
    let each = (MAX_OBJECTS / by_class.len().max(1)).clamp(1, OBJECTS_PER_CLASS);
    let strip = |(class, objects): (usize, Vec<_>)| {
        let count = objects.len();
        let crops: Vec<_> =
            evenly(objects, each).into_par_iter().filter_map(|(sample, label)| crop(sample, label).ok()).collect();
        html! {
            h2 style={"color:" (colour(class))} { (dataset.classes[class]) ": " (crops.len()) " of " (count) }
            section { @for crop in crops { (crop) } }
        }
    };
    let page = html! {
        (DOCTYPE) meta charset="utf-8"; title { (dataset.root.display()) } style { (Html::from_already_escaped_const(STYLE)) }
        h1 { (dataset.root.display()) }
        @for class in by_class { (strip(class)) }
        h2 { "Pictures: " (figures.len()) " of " (dataset.samples.len()) }
        p { "Dashed boxes are marked difficult." }
        section { @for figure in figures { (figure) } }
    };
    page.into_string()
}

fn evenly<T: Copy>(all: Vec<T>, most: usize) -> Vec<T> {
    let count = all.len().min(most);
    (0..count).map(|n| all[n * all.len() / count]).collect()
}

fn colour(class: usize) -> &'static str {
    COLOURS[class % COLOURS.len()]
}

fn figure(dataset: &Dataset, sample: &Sample) -> Result<Html> {
    let picture = files::read_picture(&sample.picture)?;
    let (width, height) = picture.dimensions();
    let text_px = width as f32 / 36.0;
    Ok(html! {
        figure {
            svg viewBox={"0 0 " (width) " " (height)} font-size=(text_px) {
                image href=(embedded(&picture, PICTURE_PX)?) width=(width) height=(height) {}
                @for Label { bounds, class_id, difficult } in &sample.labels {
                    rect x=(bounds.x0) y=(bounds.y0) width=(bounds.width()) height=(bounds.height())
                        stroke=(colour(*class_id)) stroke-dasharray=[difficult.then_some(4)] {}
                    text x=(bounds.x0) y=((bounds.y0 - text_px / 4.0).max(text_px)) fill=(colour(*class_id)) {
                        (dataset.classes[*class_id])
                    }
                }
            }
            figcaption { (sample.name) @if sample.labels.is_empty() { " (empty)" } }
        }
    })
}

fn crop(sample: &Sample, label: &Label) -> Result<Html> {
    let [x, y, width, height] = [label.bounds.x0, label.bounds.y0, label.bounds.width(), label.bounds.height()];
    let picture = files::read_picture(&sample.picture)?;
    let object = crop_imm(&picture, x as u32, y as u32, width.ceil() as u32, height.ceil() as u32).to_image();
    Ok(html! { img src=(embedded(&object, OBJECT_PX)?) title=(sample.name) alt=(sample.name); })
}

/// As a JPEG in a `data:` address, no larger than `longest_px`.
fn embedded(picture: &Picture, longest_px: u32) -> Result<String> {
    anyhow::ensure!(!picture.is_empty(), "the picture has no pixels");
    let longest = picture.width().max(picture.height());
    let [width, height] =
        [picture.width(), picture.height()].map(|side| (side * longest_px.min(longest) / longest).max(1));
    files::jpeg_uri(&thumbnail(picture, width, height), 80)
}
