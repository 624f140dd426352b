//! The charts of a report, as SVG. Keys are HTML, so no user's text goes into a drawing.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use maud::{Html, html};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::eval::breakdown::{Accuracy, SIZE_BINS};
use crate::eval::limits::Bar;
use crate::eval::{Dial, Figures, Level, Outcome, Rate, Tally};

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// Okabe and Ito's, which colour-blind eyes tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
];
const MARK: RGBColor = RGBColor(200, 0, 0);
const GREY: RGBColor = RGBColor(205, 205, 205);

struct Axis<'a> {
    title: &'a str,
    range: Range<f64>,
    /// For the whole numbers from 0. With none, ticks are numbers.
    names: &'a [&'a str],
}

impl<'a> Axis<'a> {
    /// Wide enough for all of `values`.
    fn over(title: &'a str, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = values.into_iter().fold((f64::MAX, 0.0f64), |(low, high), at| (low.min(at), high.max(at)));
        let (low, margin) = (low.min(high), 0.04 * (high - low).max(0.1));
        Self { title, range: low - margin..high + margin, names: &[] }
    }

    fn tick(&self, at: f64) -> String {
        match self.names {
            [] => ((at * 1e4).round() / 1e4 + 0.0).to_string(),
            names => names
                .get(at.round() as usize)
                .filter(|_| (at - at.round()).abs() < 1e-6)
                .map_or(String::new(), |&name| name.into()),
        }
    }
}

fn figure(x: &Axis, y: &Axis, caption: Html, draw: impl FnOnce(&mut Chart) -> Result<()>) -> Result<Html> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (520, 340)).into_drawing_area();
        let mut builder = ChartBuilder::on(&area);
        builder.margin(12).x_label_area_size(42).y_label_area_size(56);
        let mut chart = builder.build_cartesian_2d(x.range.clone(), y.range.clone())?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style(("sans-serif", 15))
            .x_desc(x.title)
            .y_desc(y.title)
            .x_label_formatter(&|&at| x.tick(at))
            .y_label_formatter(&|&at| y.tick(at))
            .draw()?;
        draw(&mut chart)?;
        area.present()?;
    }
    Ok(html! { figure { (Html::from_already_escaped(svg)) figcaption { (caption) } } })
}

fn key(RGBColor(red, green, blue): RGBColor, name: &str) -> Html {
    html! { span.key { i style={ "background: rgb(" (red) "," (green) "," (blue) ")" } {} (name) } " " }
}

/// A line through rates, each with its interval.
fn rates(chart: &mut Chart, points: &[(f64, Rate)], colour: RGBColor) -> Result<()> {
    let known = || points.iter().filter_map(|&(x, rate)| Some((x, rate.pct()?, rate.interval_pct())));
    chart.draw_series(LineSeries::new(known().map(|(x, y, _)| (x, y)), colour.stroke_width(2)))?;
    chart
        .draw_series(known().map(|(x, y, [low, high])| ErrorBar::new_vertical(x, low, y, high, colour.filled(), 6)))?;
    Ok(())
}

fn extent(points: &[(f64, Rate)]) -> impl Iterator<Item = f64> {
    points.iter().filter(|(_, rate)| rate.of > 0).flat_map(|(_, rate)| rate.interval_pct())
}

/// The most removal that each loss can buy.
pub fn trade_off(outcome: &Outcome) -> Result<Html> {
    let (mut most, mut front) = (BTreeMap::new(), Vec::<Tally>::new());
    for tally in outcome.sweep.grid.settings().map(|at| outcome.sweep.at(at)) {
        let best = most.entry(tally.lost).or_insert(tally);
        *best = if tally.removed > best.removed { tally } else { *best };
    }
    for tally in most.into_values() {
        front.extend(front.last().is_none_or(|last| tally.removed > last.removed).then_some(tally));
    }
    let point = |tally: &Tally| (tally.pmr().pct().unwrap_or(0.0), tally.idr().pct().unwrap_or(0.0));
    let bound = |tally: &Tally| (tally.pmr().interval_pct()[1], point(tally).1);
    let (measured, bounds): (Vec<_>, Vec<_>) = front.iter().map(|tally| (point(tally), bound(tally))).unzip();
    let chosen = point(&outcome.tuned_on.tally);
    let x = Axis::over("PMR, potatoes lost (%)", bounds.iter().map(|at| at.0).chain([0.0, chosen.0]));
    let y = Axis::over("IDR, impurities removed (%)", measured.iter().map(|at| at.1).chain([chosen.1]));
    let (pmr, idr) = (outcome.limits.max_pmr_pct, outcome.limits.min_idr_pct);
    let limits = [
        x.range.contains(&pmr).then_some([(pmr, y.range.start), (pmr, y.range.end)]),
        y.range.contains(&idr).then_some([(x.range.start, idr), (x.range.end, idr)]),
    ];
    let caption = html! {
        "The most removal at each loss, over all settings. "
        (key(COLOURS[0], "measured")) (key(COLOURS[4], "PMR's upper bound")) (key(MARK, "this setting"))
        @if limits.iter().any(Option::is_some) { (key(BLACK, "limit")) }
    };
    figure(&x, &y, caption, |chart| {
        chart.draw_series(LineSeries::new(bounds, COLOURS[4].filled().stroke_width(2)).point_size(2))?;
        chart.draw_series(LineSeries::new(measured, COLOURS[0].filled().stroke_width(2)).point_size(2))?;
        chart.draw_series(limits.into_iter().flatten().map(|ends| PathElement::new(ends, BLACK)))?;
        chart.draw_series([Circle::new(chosen, 6, MARK.stroke_width(3))])?;
        Ok(())
    })
}

pub fn heat_map(outcome: &Outcome) -> Result<Html> {
    let (sweep, [potato, impurity, nms]) = (&outcome.sweep, outcome.setting);
    let bar = Bar::new(outcome.limits, sweep.objects().potatoes);
    let cells: Vec<_> = sweep.grid.settings().filter(|at| at[2] == nms).map(|at| (at, sweep.at(at))).collect();
    let (low, high) =
        cells.iter().fold((1.0f64, 0.0f64), |(low, high), (_, tally)| (low.min(tally.f1()), high.max(tally.f1())));
    let colour = |f1: f64| ViridisRGB.get_color(((f1 - low) / (high - low).max(1e-9)) as f32);
    let edge = |hundredths: u8, side: f64| (f64::from(hundredths) + side) / 100.0;
    let axis = |title, values: &RangeInclusive<u8>| Axis {
        title,
        range: edge(*values.start(), -0.5)..edge(*values.end(), 0.5),
        names: &[],
    };
    let caption = html! {
        "Impurity F1 at NMS " (format!("{:.2}", edge(nms, 0.0))) ". "
        @for f1 in [low, low.midpoint(high), high] { (key(colour(f1), &format!("{f1:.3}"))) }
        (key(GREY, "pale: outside the limits")) (key(MARK, "this setting"))
    };
    let (x, y) =
        (axis("Impurity confidence", &sweep.grid.impurity_conf), axis("Potato confidence", &sweep.grid.potato_conf));
    figure(&x, &y, caption, |chart| {
        chart.draw_series(cells.iter().map(|&([potato, impurity, _], tally)| {
            let corners = [-0.5, 0.5].map(|side| (edge(impurity, side), edge(potato, side)));
            Rectangle::new(corners, colour(tally.f1()).mix(if bar.is_met(tally) { 1.0 } else { 0.25 }).filled())
        }))?;
        chart.draw_series([Circle::new((edge(impurity, 0.0), edge(potato, 0.0)), 6, MARK.stroke_width(3))])?;
        Ok(())
    })
}

/// Of the classes with the most objects.
pub fn by_size(figures: &Figures, title: &str, rate: fn(Accuracy) -> Rate) -> Result<Html> {
    let mut classes: Vec<_> = figures.present_classes().collect();
    classes.sort_by_key(|(_, class)| Reverse(class.accuracy.recall.of));
    classes.truncate(COLOURS.len());
    classes.sort_by_key(|&(id, _)| id);
    // Side by side, so that their intervals can be told apart.
    let shift = |place: usize| 0.05 * (place as f64 - (classes.len() - 1) as f64 / 2.0);
    let lines = classes.iter().enumerate().map(|(place, (_, class))| {
        (0..).zip(class.sizes).map(|(bin, size)| (f64::from(bin) + shift(place), rate(size.accuracy))).collect()
    });
    let lines: Vec<Vec<_>> = lines.collect();
    let x = Axis { title: "Area (px)", range: -0.4..SIZE_BINS.len() as f64 - 0.6, names: &SIZE_BINS };
    let y_title = format!("{title} (%)");
    let y = Axis::over(&y_title, lines.iter().flat_map(|line| extent(line)).chain([100.0]));
    let caption = html! { "With 95% intervals. " @for ((_, class), colour) in classes.iter().zip(COLOURS) { (key(colour, &class.name)) } };
    figure(&x, &y, caption, |chart| lines.iter().zip(COLOURS).try_for_each(|(line, colour)| rates(chart, line, colour)))
}

pub fn dial(dial: &Dial) -> Result<Html> {
    let along = |title: &str, rate: fn(Tally) -> Rate, colour| {
        let point = |level: &Level| (f64::from(level.sensitivity), rate(level.tally));
        let points: Vec<_> = dial.levels.iter().map(point).collect();
        let caption = html! { "With 95% intervals. " (key(MARK, "presets")) };
        figure(&Axis::over("Sensitivity", [0.0, 100.0]), &Axis::over(title, extent(&points)), caption, |chart| {
            rates(chart, &points, colour)?;
            let presets =
                dial.named().into_iter().filter_map(|(_, at)| Some((f64::from(at), rate(dial.at(at)).pct()?)));
            chart.draw_series(presets.map(|at| Circle::new(at, 6, MARK.stroke_width(3))))?;
            Ok(())
        })
    };
    Ok(html! { div.charts {
        (along("Potatoes lost (%)", Tally::pmr, COLOURS[0])?)
        (along("Impurities removed (%)", Tally::idr, COLOURS[1])?)
    } })
}
