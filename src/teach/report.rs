//! The page that shows what `teach` found, and what it was unsure of.

use std::path::Path;

use anyhow::Result;
use maud::{Html, html};

use super::batch::{Batch, Doubt, Specimen};
use super::course::Taught;
use super::outline::Outline;
use super::{Lesson, dice, spread};
use crate::domain::{Picture, Role};
use crate::eval::report::{jpeg_uri, write_page};

const SHOWN_OF_A_KIND: usize = 48;
const SOUND_SHOWN: usize = 24;
const SCENES_SHOWN: u64 = 4;

/// Without a model, it is of the finding alone.
pub fn write_report(path: &Path, lesson: &Lesson, taught: Option<&Taught>) -> Result<()> {
    let census = lesson.census();
    let body = html! {
        (census.table())
        @for caution in &census.cautions { p.warning { (caution) } }
        @if let Err(refusal) = lesson.check() { p.warning { (refusal) "." } }
        @if let Some(Taught { tuning, .. }) = taught {
            @if let Some(shortfall) = tuning.shortfall { p.warning { "The model is not fit to sort with, as " (shortfall) "." } }
            p {
                "At " (tuning.thresholds) ", PMR is " (tuning.reported.pmr()) " and IDR " (tuning.reported.idr()) ". "
                "That is on the scenes that were tuned on, in which each held-out object is used many times, so the "
                "intervals are too narrow. Objects that were left out below are in neither figure."
            }
        }
        @for batch in &lesson.batches { (batch_section(batch, &lesson.batches)) }
        @if lesson.check().is_ok() { (scenes(lesson)) }
    };
    write_page(path, "Teaching", "Every label here is model-labelled.", body)
}

fn batch_section(batch: &Batch, all: &[Batch]) -> Html {
    let strays = all.iter().enumerate().map(|(like, other)| {
        (Some(Doubt::Stray { like }), format!("Left out, as they look like {}", other.class.name))
    });
    let doubts = [
        (Doubt::Unclear, "faint, ragged or in a heap"),
        (Doubt::Thin, "too thin"),
        (Doubt::Small, "far smaller than the rest"),
        (Doubt::Large, "far larger than the rest"),
    ];
    let doubts = doubts.map(|(doubt, why)| (Some(doubt), format!("Left out, as they are {why}")));
    let (picture, blobs) = &batch.example;
    let outlines = blobs.iter().map(|blob| (blob.outline, if blob.is_clear { style(batch) } else { "label" }));
    html! {
        h2 { (batch.class.name) ", from " (batch.folder.display()) }
        figure style="max-width: 640px" { (drawing(picture, outlines)) figcaption { "Its fullest picture. A dashed outline is doubtful." } }
        @let mistaken: Vec<_> = batch.specimens.iter().filter(|specimen| specimen.mistake.is_some()).collect();
        @if !mistaken.is_empty() {
            h3 { "Held out, and given the other role by the trained model: " (mistaken.len()) }
            div.gallery.small { @for specimen in spread(&mistaken, SHOWN_OF_A_KIND) { (tile(batch, specimen, all)) } }
        }
        @for (doubt, title) in strays.chain(doubts).chain([(None, "Used".to_owned())]) {
            @let specimens: Vec<_> = batch.specimens.iter().filter(|specimen| specimen.doubt == doubt).collect();
            @let shown = spread(&specimens, if doubt.is_some() { SHOWN_OF_A_KIND } else { SOUND_SHOWN });
            @if !shown.is_empty() {
                h3 { (title) ": " (specimens.len()) @if shown.len() < specimens.len() { ", of which " (shown.len()) " are shown" } }
                div.gallery.small { @for specimen in shown { (tile(batch, specimen, all)) } }
            }
        }
    }
}

fn tile(batch: &Batch, specimen: &Specimen, all: &[Batch]) -> Html {
    let view = &specimen.views[0];
    let file = batch.pictures[view.picture].file_name().unwrap_or_default();
    html! { figure { (drawing(&view.photo(), [(view.outline, style(batch))])) figcaption {
        @if let Some(mistake) = specimen.mistake { b { (all[mistake.like].class.name) } (format!(" {:.2}", mistake.score)) br; }
        @if specimen.doubt == Some(Doubt::Contested) { "not tuned on" br; }
        (file.display())
    } } }
}

fn scenes(lesson: &Lesson) -> Html {
    let mixer = lesson.mixer(false);
    html! {
        h2 { "Some training scenes" }
        div.charts { @for index in 0..SCENES_SHOWN { (drawing(&mixer.scene(&mut dice(lesson.seed, "train", index)).0, [])) } }
    }
}

fn style(batch: &Batch) -> &'static str {
    if batch.class.role == Role::Keep { "keep" } else { "eject" }
}

fn drawing(picture: &Picture, outlines: impl IntoIterator<Item = (Outline, &'static str)>) -> Html {
    let points = |outline: Outline| outline.corners().map(|[x, y]| format!("{x:.1},{y:.1}")).join(" ");
    html! {
        svg viewBox={ "0 0 " (picture.width()) " " (picture.height()) } {
            image width=(picture.width()) height=(picture.height()) href=[jpeg_uri(picture)] {}
            @for (outline, style) in outlines { polygon class=(style) points=(points(outline)) {} }
        }
    }
}
