//! The runs that are done, as means over seeds with their intervals.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use super::figures::COLUMNS;
use super::{Figures, Run};

#[derive(Serialize)]
pub struct Table {
    split: &'static str,
    variants: Vec<Row>,
    /// The numbers of the jobs that have no result yet.
    pub missing_jobs: Vec<usize>,
}

#[derive(Serialize)]
struct Row {
    variant: String,
    /// By seed.
    runs: BTreeMap<u64, Figures>,
    figures: Estimates,
    /// Each run less the baseline's with the same seed, which saw the same pictures in the same order.
    less_baseline: Estimates,
}

type Estimates = BTreeMap<&'static str, Estimate>;

#[derive(Clone, Copy, Debug, Serialize)]
struct Estimate {
    mean: f64,
    /// Half the width of the 95% interval, by Student's t. One seed gives none.
    margin: Option<f64>,
}

impl Estimate {
    fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let spread = StudentsT::new(0.0, 1.0, count - 1.0).ok();
        let margin = spread.map(|t| t.inverse_cdf(0.975) * values.std_dev() / count.sqrt());
        (!values.is_empty()).then(|| Self { mean: values.mean(), margin })
    }
}

impl Table {
    pub fn of(runs: &[Run], split: &'static str) -> Result<Self> {
        let (mut results, mut missing_jobs) = (Vec::<(&String, BTreeMap<u64, Figures>)>::new(), Vec::new());
        for (job, run) in runs.iter().enumerate() {
            let row = results.iter().position(|(variant, _)| **variant == run.variant).unwrap_or_else(|| {
                results.push((&run.variant, BTreeMap::new()));
                results.len() - 1
            });
            match run.figures()? {
                Some(figures) => _ = results[row].1.insert(run.settings.seed, figures),
                None => missing_jobs.push(job),
            }
        }
        let row = |(variant, runs): &(&String, BTreeMap<u64, Figures>)| {
            let (mut figures, mut less_baseline) = (Estimates::new(), Estimates::new());
            for (_, key, figure) in COLUMNS {
                let gain = |(seed, run)| Some(figure(run)? - figure(results[0].1.get(seed)?)?);
                let values: Vec<_> = runs.values().filter_map(figure).collect();
                let gains: Vec<_> = runs.iter().filter_map(gain).collect();
                figures.extend(Estimate::of(&values).map(|estimate| (key, estimate)));
                less_baseline.extend(Estimate::of(&gains).map(|estimate| (key, estimate)));
            }
            Row { variant: variant.to_string(), runs: runs.clone(), figures, less_baseline }
        };
        Ok(Self { split, variants: results.iter().map(row).collect(), missing_jobs })
    }
}

/// Markdown, with the columns lined up for a terminal.
fn write_rows(f: &mut fmt::Formatter, rows: &[Row], gains: bool) -> fmt::Result {
    let cells = |row: &Row| {
        let figure = |key| match if gains { &row.less_baseline } else { &row.figures }.get(key) {
            Some(Estimate { mean, margin }) => {
                let sign = if gains && *mean >= 0.0 { "+" } else { "" };
                format!("{sign}{mean:.2}{}", margin.map_or(String::new(), |margin| format!(" ± {margin:.2}")))
            }
            None => "-".to_owned(),
        };
        [row.variant.clone(), row.runs.len().to_string()]
            .into_iter()
            .chain(COLUMNS.map(|(_, key, _)| figure(key)))
            .collect()
    };
    let headings = ["Variant", "Seeds"].into_iter().chain(COLUMNS.map(|(heading, ..)| heading)).map(str::to_owned);
    let mut lines: Vec<Vec<String>> = [headings.collect()].into_iter().chain(rows.iter().map(cells)).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..lines[0].len()).map(width).collect();
    lines.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    for line in lines {
        line.iter().zip(&widths).try_for_each(|(cell, width)| write!(f, "| {cell:width$} "))?;
        writeln!(f, "|")?;
    }
    Ok(())
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "On {}, in per cent: means over seeds, with 95% intervals.\n", self.split)?;
        write_rows(f, &self.variants, false)?;
        if let [baseline, others @ ..] = &self.variants[..] {
            writeln!(f, "\nLess {}, seed by seed, in points:\n", baseline.variant)?;
            write_rows(f, others, true)?;
        }
        let jobs: Vec<_> = self.missing_jobs.iter().map(usize::to_string).collect();
        if jobs.is_empty() {
            write!(f, "\nEvery job is done.")
        } else {
            write!(f, "\nJobs with no result yet: {}", jobs.join(","))
        }
    }
}
