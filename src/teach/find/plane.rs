//! One number for each cell of a picture.

use crate::domain::Size;
use crate::teach::outline::Outline;

/// A cell's side. Finding needs no finer a grid, and costs a quarter as much on it.
pub const CELL_PX: usize = 2;

#[derive(Clone)]
pub struct Plane {
    pub size: Size,
    pub values: Vec<f32>,
}

impl Plane {
    pub fn from_fn(size: Size, mut value_at: impl FnMut(usize, usize) -> f32) -> Self {
        let mut values = Vec::with_capacity(size.area());
        for y in 0..size.height {
            values.extend((0..size.width).map(|x| value_at(x, y)));
        }
        Self { size, values }
    }

    pub fn at(&self, x: usize, y: usize) -> f32 {
        self.values[y * self.size.width + x]
    }

    /// The edge cells reach outwards for ever.
    pub fn beside(&self, x: usize, y: usize, [right, down]: [isize; 2]) -> f32 {
        let Size { width, height } = self.size;
        self.at(x.saturating_add_signed(right).min(width - 1), y.saturating_add_signed(down).min(height - 1))
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self {
            size: self.size,
            values: self.values.iter().zip(&other.values).map(|(own, other)| own - other).collect(),
        }
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(Size::new(self.size.height, self.size.width), |x, y| self.at(y, x))
    }

    /// The mean of the square that reaches `radius` cells each way.
    pub fn blurred(&self, radius: usize) -> Self {
        self.blurred_down(radius).transposed().blurred_down(radius).transposed()
    }

    fn blurred_down(&self, radius: usize) -> Self {
        let Size { width, height } = self.size;
        let row = |y: usize| &self.values[y.min(height - 1) * width..][..width];
        let (mut sums, share) = (vec![0.0; width], 1.0 / (2 * radius + 1) as f32);
        for y in 0..=2 * radius {
            sums.iter_mut().zip(row(y.saturating_sub(radius))).for_each(|(sum, value)| *sum += value);
        }
        let mut values = Vec::with_capacity(self.values.len());
        for y in 0..height {
            values.extend(sums.iter().map(|sum| sum * share));
            for ((sum, entering), leaving) in
                sums.iter_mut().zip(row(y + radius + 1)).zip(row(y.saturating_sub(radius)))
            {
                *sum += entering - leaving;
            }
        }
        Self { size: self.size, values }
    }

    pub fn mean_within(&self, outline: &Outline) -> f32 {
        let values = cells_within(outline, 0.0, self.size).map(|cell| self.values[cell]);
        let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
        sum / count.max(1) as f32
    }

    pub fn row_medians(&self) -> Vec<f32> {
        self.values.clone().chunks_mut(self.size.width).map(|row| quantile(row, 0.5)).collect()
    }
}

/// Reorders `values`. It is 0 if there are none.
pub fn quantile(values: &mut [f32], share: f32) -> f32 {
    let Some(last) = values.len().checked_sub(1) else { return 0.0 };
    *values.select_nth_unstable_by((last as f32 * share).round() as usize, f32::total_cmp).1
}

/// The cells whose middles lie inside an outline, or within `margin_px` of it.
pub fn cells_within(outline: &Outline, margin_px: f32, grid: Size) -> impl Iterator<Item = usize> {
    let bounds = outline.bounds();
    let span = |low: f32, high: f32, count: usize| {
        (low - margin_px) as usize / CELL_PX..((high + margin_px) as usize / CELL_PX + 1).min(count)
    };
    let (columns, rows) = (span(bounds.x0, bounds.x1, grid.width), span(bounds.y0, bounds.y1, grid.height));
    let cells = rows.flat_map(move |y| columns.clone().map(move |x| (x, y)));
    cells.filter(move |&(x, y)| outline.distance_to(centre_px(x, y)) < margin_px).map(move |(x, y)| y * grid.width + x)
}

/// The middle of a cell, in pixels.
pub fn centre_px(x: usize, y: usize) -> [f32; 2] {
    [x, y].map(|cell| (cell as f32 + 0.5) * CELL_PX as f32)
}
