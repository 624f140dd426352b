//! A step's result as a chart.

use anyhow::Result;
use plotters::prelude::*;

use super::{Exhibit, rounded};

const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 0, 0)];

/// Strokes of one meaning, each through its points. A single point is a dot.
pub struct Series<'a> {
    pub name: &'a str,
    pub strokes: Vec<Vec<(f64, f64)>>,
}

impl<'a> Series<'a> {
    pub fn dots(name: &'a str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { name, strokes: points.into_iter().map(|point| vec![point]).collect() }
    }
}

pub fn chart(title: &str, [x_title, y_title]: [&str; 2], all: &[Series]) -> Result<Exhibit> {
    let span = |axis: fn(&(f64, f64)) -> f64| {
        let values = all.iter().flat_map(|series| series.strokes.iter().flatten()).map(axis);
        let (low, high) = values.fold((0f64, 0f64), |(low, high), value| (low.min(value), high.max(value)));
        (low, high, 0.05 * (high - low).max(1.0))
    };
    let ((left, right, x_room), (bottom, top, y_room)) = (span(|point| point.0), span(|point| point.1));
    let (mut svg, tick) = (String::new(), |at: &f64| rounded(*at, 4).to_string());
    {
        let area = SVGBackend::with_string(&mut svg, (760, 460)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&area)
            .caption(title, ("sans-serif", 20))
            .margin(14)
            .x_label_area_size(46)
            .y_label_area_size(60)
            // The key goes into the room at the top.
            .build_cartesian_2d(left - x_room..right + x_room, bottom - y_room..top + 6.0 * y_room)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_label_formatter(&tick).y_label_formatter(&tick);
        mesh.max_light_lines(0).label_style(("sans-serif", 15)).x_desc(x_title).y_desc(y_title).draw()?;
        for (series, colour) in all.iter().zip(COLOURS) {
            let lines = series.strokes.iter().map(|stroke| PathElement::new(stroke.clone(), colour.stroke_width(3)));
            let key = move |(x, y)| Rectangle::new([(x, y - 4), (x + 14, y + 4)], colour.filled());
            chart.draw_series(lines)?.label(series.name).legend(key);
            let dots = series.strokes.iter().filter(|stroke| stroke.len() == 1);
            chart.draw_series(dots.map(|dot| Circle::new(dot[0], 4, colour.filled())))?;
        }
        let mut key = chart.configure_series_labels();
        key.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 15)).background_style(WHITE).draw()?;
        area.present()?;
    }
    Ok(Exhibit::Svg(svg))
}
