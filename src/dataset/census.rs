//! Counts of a set's pictures and boxes.

use std::fmt;

use serde::Serialize;

use super::{Dataset, Sample};
use crate::domain::PixelBox;

/// The paper's bins of box area, in the picture's own pixels. An edge belongs to the bin above it.
const SIZE_EDGES_PX: [f32; 4] = [3000.0, 6000.0, 12_000.0, 24_000.0];
pub const SIZE_BINS: [&str; 5] = ["<3k", "3-6k", "6-12k", "12-24k", ">24k"];
const BAR_WIDTH: usize = 24;

/// An index into [`SIZE_BINS`].
pub fn size_bin(bounds: PixelBox) -> usize {
    SIZE_EDGES_PX.partition_point(|&edge| edge <= bounds.area())
}

#[derive(Serialize)]
pub struct Census {
    pub images: usize,
    pub boxes: usize,
    /// Pictures that are known to hold nothing.
    pub empty_images: usize,
    pub difficult_boxes: usize,
    /// Boxes of each class.
    pub classes: Named<usize>,
    /// Boxes in each bin of area.
    pub sizes: Named<usize>,
    pub class_sizes: Named<[usize; 5]>,
}

/// Values in order, which JSON shows as an object.
pub struct Named<T>(pub Vec<(String, T)>);

impl Census {
    pub fn of<'a>(dataset: &Dataset, samples: impl IntoIterator<Item = &'a Sample>) -> Self {
        let (mut images, mut empty_images, mut difficult_boxes) = (0, 0, 0);
        let mut table = vec![[0; 5]; dataset.classes.len()];
        for sample in samples {
            images += 1;
            empty_images += usize::from(sample.labels.is_empty());
            for label in &sample.labels {
                table[label.class_id][size_bin(label.bounds)] += 1;
                difficult_boxes += usize::from(label.difficult);
            }
        }
        let names = || dataset.classes.iter().cloned();
        let bin = |(n, name): (usize, &&str)| ((*name).to_owned(), table.iter().map(|row| row[n]).sum());
        Self {
            images,
            boxes: table.iter().flatten().sum(),
            empty_images,
            difficult_boxes,
            classes: Named(names().zip(table.iter().map(|row| row.iter().sum())).collect()),
            sizes: Named(SIZE_BINS.iter().enumerate().map(bin).collect()),
            class_sizes: Named(names().zip(table).collect()),
        }
    }
}

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Two histograms: of classes, each with its sizes, and of sizes.
impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = self.classes.0.iter().map(|(name, _)| name.chars().count()).fold(9, usize::max);
        let bar = |count: usize, among: &Named<usize>| {
            "#".repeat((count * BAR_WIDTH).div_ceil(among.0.iter().map(|(_, count)| *count).fold(1, usize::max)))
        };
        let cells = |cells: [String; 5]| cells.map(|cell| format!("{cell:>8}")).concat();
        write!(f, "{:width$} {:>8}  {:BAR_WIDTH$}{}", "Class", "Boxes", "", cells(SIZE_BINS.map(str::to_owned)))?;
        for ((name, count), (_, sizes)) in self.classes.0.iter().zip(&self.class_sizes.0) {
            let (bar, sizes) = (bar(*count, &self.classes), cells(sizes.map(|count| count.to_string())));
            write!(f, "\n{name:width$} {count:>8}  {bar:BAR_WIDTH$}{sizes}")?;
        }
        write!(f, "\n\n{:width$} {:>8}", "Area, px", "Boxes")?;
        self.sizes.0.iter().try_for_each(|(name, count)| {
            write!(f, "\n{}", format!("{name:width$} {count:>8}  {}", bar(*count, &self.sizes)).trim_end())
        })
    }
}

/// A row for each split.
impl fmt::Display for Named<Census> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = self.0.iter().map(|(name, _)| name.chars().count()).fold(9, usize::max);
        write!(f, "{:width$} {:>8} {:>8}", "Split", "Pictures", "Boxes")?;
        for (name, census) in &self.0 {
            write!(f, "\n{name:width$} {:>8} {:>8}", census.images, census.boxes)?;
            // Many classes would not fit on a line; JSON has them all.
            for (class, count) in census.classes.0.iter().filter(|_| census.classes.0.len() <= 6) {
                write!(f, " {count:>7} {class}")?;
            }
        }
        Ok(())
    }
}
