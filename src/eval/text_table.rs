//! A table that is written once, for the terminal and for a report.

use std::fmt;

use maud::{Output, ToHtml, html};

/// The first row is the header. The first column is set left, and the others right.
pub struct TextTable(Vec<Vec<String>>);

impl TextTable {
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>) -> Self {
        Self(vec![header.into_iter().map(str::to_owned).collect()])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.push(cells.into_iter().collect());
    }
}

impl fmt::Display for TextTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| self.0.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<_> = (0..).map_while(width).collect();
        let cell = |(column, text): (usize, &String)| match (column, widths[column]) {
            (0, width) => format!("{text:<width$}"),
            (_, width) => format!("   {text:>width$}"),
        };
        let lines: Vec<String> = self.0.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl ToHtml for TextTable {
    fn append_html_to(&self, output: &mut Output) {
        output.push(html! {
            div.scroll { table {
                tr { @for cell in &self.0[0] { th { (cell) } } }
                @for row in &self.0[1..] { tr { @for cell in row { td { (cell) } } } }
            } }
        });
    }
}
