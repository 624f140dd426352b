//! A sheet of translucent pixels, and the ways to lay one on another.

use std::ops::Range;

use super::colour::Colour;
use crate::domain::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    X,
    Y,
}

#[derive(Clone)]
pub struct Layer {
    pub size: Size,
    pub pixels: Vec<Colour>,
}

impl Layer {
    pub fn clear(size: Size) -> Self {
        Self { size, pixels: vec![Colour::CLEAR; size.area()] }
    }

    /// Asks for the colour at the centre of each pixel.
    pub fn from_fn(size: Size, mut colour_at: impl FnMut(f32, f32) -> Colour) -> Self {
        let mut pixels = Vec::with_capacity(size.area());
        for y in 0..size.height {
            pixels.extend((0..size.width).map(|x| colour_at(x as f32 + 0.5, y as f32 + 0.5)));
        }
        Self { size, pixels }
    }

    pub fn row(&self, y: usize) -> &[Colour] {
        &self.pixels[y * self.size.width..][..self.size.width]
    }

    /// Interpolates between pixels; the edge pixels reach outwards for ever.
    pub fn sample(&self, x: f32, y: f32) -> Colour {
        let between = |position: f32, count: usize| {
            let position = (position - 0.5).clamp(0.0, (count - 1) as f32);
            let before = position as u32 as usize;
            (before, (before + 1).min(count - 1), position - before as f32)
        };
        let ((left, right, across), (top, bottom, down)) = (between(x, self.size.width), between(y, self.size.height));
        let [top, bottom] = [top, bottom].map(|y| self.row(y)[left].towards(self.row(y)[right], across));
        top.towards(bottom, down)
    }

    /// Lays `top` on this layer with its first pixel at (`left`, `upper`), which may lie outside.
    pub fn lay(&mut self, top: &Layer, left: isize, upper: isize) {
        let columns = clipped(left, left + top.size.width as isize, self.size.width);
        if columns.is_empty() {
            return;
        }
        for y in clipped(upper, upper + top.size.height as isize, self.size.height) {
            let source = &top.row((y as isize - upper) as usize)[(columns.start as isize - left) as usize..];
            for (pixel, colour) in self.pixels[y * self.size.width..][columns.clone()].iter_mut().zip(source) {
                *pixel = colour.over(*pixel);
            }
        }
    }

    /// Paints over the pixels within `reach` of a line's bounding box.
    pub fn paint_near(&mut self, line: [[f32; 2]; 2], reach: f32, colour_at: impl Fn(f32, f32) -> Colour) {
        let [columns, rows] = [(0, self.size.width), (1, self.size.height)].map(|(axis, count)| {
            let (a, b) = (line[0][axis], line[1][axis]);
            clipped((a.min(b) - reach) as isize - 1, (a.max(b) + reach) as isize + 2, count)
        });
        for y in rows {
            for x in columns.clone() {
                let pixel = &mut self.pixels[y * self.size.width + x];
                *pixel = colour_at(x as f32 + 0.5, y as f32 + 0.5).over(*pixel);
            }
        }
    }

    pub fn blur(&mut self, deviation_px: f32) {
        if deviation_px > 0.3 {
            for axis in [Axis::X, Axis::Y] {
                self.filter(axis, (2.0 * deviation_px).ceil(), |offset| (-0.5 * (offset / deviation_px).powi(2)).exp());
            }
        }
    }

    /// Motion blur.
    pub fn smear(&mut self, axis: Axis, length_px: f32) {
        if length_px > 1.0 {
            let reach = (length_px - 1.0) / 2.0;
            self.filter(axis, reach.ceil(), |offset| (reach + 1.0 - offset.abs()).min(1.0));
        }
    }

    fn filter(&mut self, axis: Axis, reach: f32, weight_at: impl Fn(f32) -> f32) {
        let offsets = -reach as isize..=reach as isize;
        let total: f32 = offsets.clone().map(|offset| weight_at(offset as f32)).sum();
        let taps: Vec<_> = offsets.map(|offset| (offset, weight_at(offset as f32) / total)).collect();
        let Size { width, height } = self.size;
        let mut filtered = Self::clear(self.size);
        for (y, row) in filtered.pixels.chunks_exact_mut(width).enumerate() {
            for &(offset, weight) in &taps {
                let (source, shift) = match axis {
                    Axis::X => (self.row(y), offset),
                    Axis::Y => (self.row(y.saturating_add_signed(offset).min(height - 1)), 0),
                };
                for (x, pixel) in row.iter_mut().enumerate() {
                    *pixel = *pixel + source[x.saturating_add_signed(shift).min(width - 1)] * weight;
                }
            }
        }
        *self = filtered;
    }
}

fn clipped(start: isize, end: isize, count: usize) -> Range<usize> {
    start.clamp(0, count as isize) as usize..end.clamp(0, count as isize) as usize
}
