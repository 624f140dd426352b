//! Affine maps, and drawing a picture through one.

use crate::domain::{Picture, PixelBox, Size};

/// Takes (x, y) to (`x[0] x + x[1] y + x[2]`, likewise `y`).
#[derive(Clone, Copy, Debug)]
pub struct Affine {
    pub x: [f32; 3],
    pub y: [f32; 3],
}

impl Affine {
    pub const STILL: Self = Self { x: [1.0, 0.0, 0.0], y: [0.0, 1.0, 0.0] };

    pub fn turn(radians: f32) -> Self {
        let (sin, cos) = radians.sin_cos();
        Self { x: [cos, sin, 0.0], y: [-sin, cos, 0.0] }
    }

    pub fn shift(x: f32, y: f32) -> Self {
        Self { x: [1.0, 0.0, x], y: [0.0, 1.0, y] }
    }

    pub fn scale(x: f32, y: f32) -> Self {
        Self { x: [x, 0.0, 0.0], y: [0.0, y, 0.0] }
    }

    pub fn then(self, next: Self) -> Self {
        let row = |[a, b, c]: [f32; 3]| {
            [a * self.x[0] + b * self.y[0], a * self.x[1] + b * self.y[1], a * self.x[2] + b * self.y[2] + c]
        };
        Self { x: row(next.x), y: row(next.y) }
    }

    fn apply(self, (x, y): (f32, f32)) -> (f32, f32) {
        (self.x[0] * x + self.x[1] * y + self.x[2], self.y[0] * x + self.y[1] * y + self.y[2])
    }

    fn inverse(self) -> Self {
        let ([a, b, x], [c, d, y]) = (self.x, self.y);
        let k = (a * d - b * c).recip();
        Self::shift(-x, -y).then(Self { x: [k * d, -k * b, 0.0], y: [-k * c, k * a, 0.0] })
    }

    /// The box of the four turned corners.
    pub fn apply_to_box(self, bounds: PixelBox) -> PixelBox {
        self.apply_to_shape(bounds, |a, b| a.abs() + b.abs())
    }

    /// The box of the oval inside `bounds`. Crop is round, and the box of the turned corners would be too wide.
    pub fn apply_to_oval(self, bounds: PixelBox) -> PixelBox {
        self.apply_to_shape(bounds, f32::hypot)
    }

    /// `reach` gives a side of the new box from what the old width and height each add to it.
    fn apply_to_shape(self, bounds: PixelBox, reach: fn(f32, f32) -> f32) -> PixelBox {
        let (x, y) = self.apply(bounds.centre());
        let side = |[a, b, _]: [f32; 3]| reach(a * bounds.width(), b * bounds.height());
        PixelBox::around(x, y, side(self.x), side(self.y))
    }
}

/// Draws `picture` through `placement` onto RGB bytes, blending between its pixels.
pub fn draw(picture: &Picture, placement: Affine, canvas: &mut [u8], canvas_width: usize) {
    let (back, Size { width, height }, source) = (placement.inverse(), Size::of(picture), picture.as_raw());
    // The colours are spaced out in one number, so that all three blend at once.
    let pixel = |x: usize, y: usize| {
        let rgb = &source[3 * (y * width + x)..][..3];
        u64::from(rgb[0]) | u64::from(rgb[1]) << 21 | u64::from(rgb[2]) << 42
    };
    for (row, line) in canvas.chunks_mut(3 * canvas_width).enumerate() {
        let (x, y) = back.apply((0.5, row as f32 + 0.5));
        let inside = |start: f32, step: f32, side: usize| {
            let step = if step == 0.0 { 1e-12 } else { step };
            let (a, b) = (-start / step, (side as f32 - start) / step);
            (a.min(b), a.max(b))
        };
        let (across, down) = (inside(x, back.x[0], width), inside(y, back.y[0], height));
        let (first, end) = (across.0.max(down.0).ceil() as usize, across.1.min(down.1).ceil() as usize);
        for (column, rgb) in line.as_chunks_mut::<3>().0.iter_mut().enumerate().take(end).skip(first) {
            let between = |start: f32, step: f32, side: usize| {
                let place = ((start + step * column as i32 as f32 - 0.5) * 64.0 + 0.5) as i32;
                let place = place.clamp(0, 64 * (side as i32 - 1)) as usize;
                (place / 64, (place / 64 + 1).min(side - 1), (place % 64) as u64)
            };
            let ((left, right, u), (top, bottom, v)) = (between(x, back.x[0], width), between(y, back.y[0], height));
            let along = |y: usize| pixel(left, y) * (64 - u) + pixel(right, y) * u;
            let blend = along(top) * (64 - v) + along(bottom) * v + (2048 | 2048 << 21 | 2048 << 42);
            *rgb = [(blend >> 12) as u8, (blend >> 33) as u8, (blend >> 54) as u8];
        }
    }
}
