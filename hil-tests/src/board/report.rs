//! What the scenarios found, and the page that shows it.

use std::fmt;

use anyhow::Result;
use maud::{DOCTYPE, Html, html};
use plotters::prelude::*;
use serde::Serialize;

const BINS: usize = 44;
const STYLE: &str = "body{font:15px/1.4 sans-serif;max-width:1020px;margin:2em auto;padding:0 1em;color:#222}\
    h2{font-size:1.1em;margin:1.4em 0 .2em;padding-top:.7em;border-top:1px solid #ddd}p{margin:.2em 0;white-space:pre-wrap}\
    figure{display:inline-block;width:330px;margin:.5em 4px 0 0;vertical-align:top}figcaption{font-size:.85em}\
    .passed{color:#17702e}.failed{color:#b3261e}.skipped{color:#777}";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    Failed,
    Skipped,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Serialize)]
pub struct Series {
    pub name: &'static str,
    pub unit: &'static str,
    /// The most that a value may be from zero.
    pub limit: Option<f64>,
    pub values: Vec<f64>,
}

impl Series {
    fn range(&self) -> (f64, f64) {
        self.values.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
    }

    fn histogram(&self) -> Result<String> {
        let ((least, most), limit) = (self.range(), self.limit.unwrap_or(0.0));
        let (low, high) = (least.min(-limit), most.max(limit).max(1.0));
        let width = (high - low) / (BINS - 3) as f64;
        let edge = |bin: usize| low + (bin as f64 - 1.5) * width;
        let mut counts = [0u32; BINS];
        self.values.iter().for_each(|value| counts[(((value - edge(0)) / width) as usize).min(BINS - 1)] += 1);
        let top = counts.iter().max().map_or(1, |count| count + count / 10 + 1);

        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (330, 180)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(8)
            .x_label_area_size(34)
            .y_label_area_size(34)
            .build_cartesian_2d(edge(0)..edge(BINS), 0..top)?;
        let font = ("sans-serif", 14);
        chart.configure_mesh().disable_mesh().x_labels(6).y_labels(4).label_style(font).x_desc(self.unit).draw()?;
        let bar = |(bin, &count): (usize, &u32)| {
            Rectangle::new([(edge(bin), 0), (edge(bin + 1), count)], RGBColor(52, 101, 164).filled())
        };
        chart.draw_series(counts.iter().enumerate().filter(|(_, count)| **count > 0).map(bar))?;
        let limits = self.limit.into_iter().flat_map(|limit| [-limit, limit]);
        chart.draw_series(limits.map(|at| PathElement::new([(at, 0), (at, top)], RED)))?;
        drop(chart);
        drop(area);
        Ok(svg)
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self { name, unit, limit, values }, (least, most)) = (self, self.range());
        write!(f, "{name}: {least:.2} to {most:.2} {unit} over {}", values.len())?;
        limit.map_or(Ok(()), |limit| write!(f, " (limit ±{limit})"))
    }
}

#[derive(Serialize)]
pub struct Outcome {
    pub number: usize,
    pub title: &'static str,
    pub verdict: Verdict,
    pub notes: Vec<String>,
    pub series: Vec<Series>,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:2} {:7} {}", self.number, self.verdict, self.title)?;
        let mut lines = self.series.iter().map(Series::to_string).chain(self.notes.iter().cloned());
        lines.try_for_each(|line| write!(f, "\n           {line}"))
    }
}

#[derive(Serialize)]
pub struct Report {
    pub board: String,
    pub outcomes: Vec<Outcome>,
}

impl Report {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.verdict == verdict).count()
    }

    pub fn summary(&self) -> String {
        let counts =
            [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(|kind| format!("{} {kind}", self.count(kind)));
        format!("{} on {}.", counts.join(", "), self.board)
    }

    pub fn page(&self) -> Result<String> {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head { meta charset="utf-8"; title { "Valve board tests" } style { (Html::from_already_escaped_const(STYLE)) } }
                body {
                    h1 { "Valve board tests" }
                    p { (self.summary()) }
                    p { "For a simulated or emulated board, all times are virtual. Red lines are limits." }
                    @for outcome in &self.outcomes {
                        h2 { (outcome.number) ". " (outcome.title) ": " span class=(outcome.verdict) { (outcome.verdict) } }
                        @for note in &outcome.notes { p { (note) } }
                        @for series in &outcome.series {
                            figure { (Html::from_already_escaped(series.histogram()?)) figcaption { (series) } }
                        }
                    }
                }
            }
        };
        Ok(page.into_string())
    }
}
