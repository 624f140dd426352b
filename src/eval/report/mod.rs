//! Reports: one HTML page with everything in it, and a CSV of every setting tried.

mod charts;
mod gallery;
mod rows;

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use maud::{DOCTYPE, Html, html};

pub use gallery::jpeg_uri;
pub use rows::write_csv;

use super::text_table::TextTable;
use super::{Dial, Figures, Findings, Outcome, Shortfall, Tally};
use crate::files;

/// What `tune` searched: pictures, with the split to show, recordings, or both.
pub struct Tuning<'a> {
    pub pictures: Option<(&'a Outcome, &'a Findings)>,
    pub recordings: Option<&'a Dial>,
    pub shortfall: Option<Shortfall>,
}

/// `subject` says what was measured on what.
pub fn write_evaluation(path: &Path, subject: &str, figures: &Figures, findings: &Findings) -> Result<()> {
    let body = html! {
        h2 { "Average precision" }
        (figures.precision_table())
        h2 { "At " (figures.thresholds) }
        @if let Some((tally, authors)) = figures.sorting.zip(figures.authors_pmr) {
            (tallies(&[(format!("{} pictures", figures.images), tally)]))
            p { "The authors' code reports 1 − potato precision under the name PMR. That is " (authors) "." }
        }
        (details(figures, findings)?)
    };
    write_page(path, "Evaluation", subject, body)
}

pub fn write_tuning(path: &Path, subject: &str, tuning: &Tuning) -> Result<()> {
    let body = html! {
        @if let Some(shortfall) = tuning.shortfall { p.warning { "Nothing was written: " (shortfall) "." } }
        @if let Some((outcome, _)) = tuning.pictures { (search(outcome)?) }
        @if let Some(dial) = tuning.recordings {
            h2 { "Sensitivity, for each object of the recordings" }
            p { "Each recording was run through the whole control core at each sensitivity." }
            (dial.table()) (charts::dial(dial)?)
        } @else if let Some((outcome, _)) = tuning.pictures {
            h2 { "Sensitivity, taking each picture as one look" }
            p { "The sorter weighs several looks at each object. Tune on a recording to measure that." }
            (outcome.dial.table()) (charts::dial(&outcome.dial)?)
        }
        @if let Some((outcome, findings)) = tuning.pictures {
            h2 { "That setting on " (outcome.held_out.as_ref().unwrap_or(&outcome.tuned_on).name()) }
            (details(&Figures::of(findings, outcome.thresholds), findings)?)
        }
    };
    write_page(path, "Tuning", subject, body)
}

fn search(outcome: &Outcome) -> Result<Html> {
    let splits = [Some(&outcome.tuned_on), outcome.held_out.as_ref()].into_iter().zip(["Tuned", "Checked"]);
    let splits: Vec<_> =
        splits.filter_map(|(on, verb)| on.map(|on| (format!("{verb} on {}", on.name()), on.tally))).collect();
    Ok(html! {
        h2 { (outcome.headline()) }
        p { "The limits are " (outcome.limits) ". Within them, the best impurity F1 wins. " (outcome.other_search) }
        (tallies(&splits))
        @for caveat in outcome.caveats() { p.warning { (caveat) } }
        div.charts { (charts::trade_off(outcome)?) (charts::heat_map(outcome)?) }
    })
}

fn tallies(rows: &[(String, Tally)]) -> TextTable {
    let mut table = TextTable::new(["", "PMR, potatoes lost", "IDR, impurities removed", "Impurity F1"]);
    for (name, tally) in rows {
        table.row([name.clone(), tally.pmr().to_string(), tally.idr().to_string(), format!("{:.4}", tally.f1())]);
    }
    table
}

fn details(figures: &Figures, findings: &Findings) -> Result<Html> {
    Ok(html! {
        (figures.class_table())
        h3 { "By size" }
        div.charts {
            (charts::by_size(figures, "Recall", |accuracy| accuracy.recall)?)
            (charts::by_size(figures, "Precision", |accuracy| accuracy.precision)?)
        }
        (figures.size_table("Recall", |accuracy| accuracy.recall))
        (figures.size_table("Precision", |accuracy| accuracy.precision))
        h3 { "Confusion" }
        (figures.confusion_table())
        (gallery::worst_mistakes(findings, figures.thresholds))
    })
}

pub fn write_page(path: &Path, title: &str, subject: &str, body: Html) -> Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) ": " (subject) }
                style { (Html::from_already_escaped_const(include_str!("style.css"))) }
            }
            body { h1 { (title) } p.subject { (subject) } (body) }
        }
    };
    files::replace(path, |file| Ok(file.write_all(page.into_string().as_bytes())?))
}
