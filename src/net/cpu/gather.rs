//! Kernels whose weights, or places, are computed: sampling and blending. Each needs live, dense operands with the
//! dimensions of its operation.

use pulp::Simd;

use super::rows::{dot, each, scale};
use super::simd::{load, store};
use crate::domain::Size;
use crate::net::operand::Operand;

pub struct Sampling<'a> {
    /// For each of a head's points: its level, and that level's first pixel.
    levels: Vec<(Size, usize)>,
    values: &'a Operand,
    points: &'a Operand,
    weights: Option<&'a Operand>,
    queries: usize,
    heads: usize,
    depth: usize,
}

/// One of the four pixels about a point.
#[derive(Clone, Copy)]
struct Corner {
    /// The first of its head's values.
    element: usize,
    share: f32,
    /// Of the share, along x and y.
    slopes: [f32; 2],
}

impl<'a> Sampling<'a> {
    pub fn new(levels: &[Size], inputs: &'a [Operand]) -> Self {
        let (values, points) = (&inputs[0], &inputs[1]);
        let (queries, heads, per_level) = (points.dims[1], points.dims[2], points.dims[3] / levels.len());
        let placed = |level: usize| (levels[level], levels[..level].iter().map(|level| level.area()).sum());
        let levels = (0..points.dims[3]).map(|point| placed(point / per_level)).collect();
        Self { levels, values, points, weights: inputs.get(2), queries, heads, depth: values.dims[2] / heads }
    }

    /// Visits the corners that lie inside, and gives the point's weight too. `point` counts through all queries.
    #[inline(always)]
    unsafe fn corners(
        &self,
        image: usize,
        head: usize,
        point: usize,
        level: usize,
        mut visit: impl FnMut(Corner, f32),
    ) {
        let (Size { width, height }, first) = self.levels[level];
        // SAFETY: the callers name a point that there is.
        let (at, weight) = unsafe { (self.points.read(2 * point, 2), self.weights.map_or(1.0, |all| *all.at(point))) };
        let (x, y) = (at[0] * width as f32 - 0.5, at[1] * height as f32 - 0.5);
        let (left, top) = (x.floor(), y.floor());
        for (down, by_row, row_slope) in [(0, 1.0 - (y - top), -1.0), (1, y - top, 1.0)] {
            for (right, by_column, column_slope) in [(0, 1.0 - (x - left), -1.0), (1, x - left, 1.0)] {
                let (row, column) =
                    ((top as i32).wrapping_add(down) as usize, (left as i32).wrapping_add(right) as usize);
                if row < height && column < width {
                    let pixel = image * self.values.dims[1] + first + row * width + column;
                    let slopes = [column_slope * by_row * width as f32, row_slope * by_column * height as f32];
                    let element = (pixel * self.heads + head) * self.depth;
                    visit(Corner { element, share: by_row * by_column, slopes }, weight);
                }
            }
        }
    }

    pub unsafe fn forward<S: Simd>(&self, simd: S, output: &Operand) {
        let Self { heads, depth, .. } = *self;
        let count = self.levels.len();
        each(
            simd,
            self.points.dims[0] * self.queries,
            heads * count * (depth + 16),
            #[inline(always)]
            // SAFETY: the caller's promise; each job writes its own query.
            |query| unsafe {
                let image = query / self.queries;
                for (head, slot) in (query * heads..).take(heads).enumerate() {
                    for n in (0..depth).step_by(S::F32_LANES) {
                        let mut sum = simd.splat_f32s(0.0);
                        for point in 0..count {
                            self.corners(
                                image,
                                head,
                                slot * count + point,
                                point,
                                #[inline(always)]
                                |corner, weight| {
                                    let value = load(simd, self.values.at(corner.element + n), depth - n);
                                    sum = simd.mul_add_e_f32s(value, simd.splat_f32s(weight * corner.share), sum);
                                },
                            );
                        }
                        store(simd, output.at(slot * depth + n), depth - n, sum);
                    }
                }
            },
        );
    }

    /// Adds to the gradients.
    pub unsafe fn backward<S: Simd>(&self, simd: S, upstream: &Operand, gradients: &[Operand]) {
        let Self { queries, heads, depth, .. } = *self;
        let count = self.levels.len();
        each(
            simd,
            self.points.dims[0] * heads,
            queries * count * depth,
            #[inline(always)]
            // SAFETY: the caller's promise; each job has one head of one image, whose values are its own.
            |job| unsafe {
                let (image, head) = (job / heads, job % heads);
                for slot in (image * queries..).take(queries).map(|query| query * heads + head) {
                    let slopes = upstream.read(slot * depth, depth);
                    for (level, point) in (slot * count..).take(count).enumerate() {
                        self.corners(
                            image,
                            head,
                            point,
                            level,
                            #[inline(always)]
                            |corner, weight| {
                                let to = gradients[0].at(corner.element);
                                scale(simd, slopes.as_ptr(), weight * corner.share, None, to, depth);
                                let gain = dot(simd, slopes, self.values.read(corner.element, depth));
                                for (axis, slope) in corner.slopes.into_iter().enumerate() {
                                    *gradients[1].at(2 * point + axis) += gain * weight * slope;
                                }
                                if let Some(of_weights) = gradients.get(2) {
                                    *of_weights.at(point) += gain * corner.share;
                                }
                            },
                        );
                    }
                }
            },
        );
    }
}

pub struct Blending<'a> {
    pub window: usize,
    pub map: &'a Operand,
    pub weights: &'a Operand,
}

impl Blending<'_> {
    /// Visits each tap that lies inside, and the pixel under it. Pixels count through all images.
    #[inline(always)]
    fn taps(&self, pixel: usize, mut visit: impl FnMut(usize, usize)) {
        let (height, width, edge) = (self.map.dims[1], self.map.dims[2], self.window / 2);
        let (y, x) = (pixel / width % height, pixel % width);
        for down in edge.saturating_sub(y)..self.window.min(height + edge - y) {
            for right in edge.saturating_sub(x)..self.window.min(width + edge - x) {
                visit(down * self.window + right, pixel + down * width + right - edge * width - edge);
            }
        }
    }

    /// Stretches of channels that fill at most one vector: the first, its group, and the length.
    fn stretches(&self, lanes: usize) -> Vec<[usize; 3]> {
        let (channels, groups) = (self.map.dims[3], self.weights.dims[5]);
        let period = if groups == 1 { channels } else { groups };
        let within =
            move |start: usize| (0..period).step_by(lanes).map(move |n| [start + n, n % groups, lanes.min(period - n)]);
        (0..channels).step_by(period).flat_map(within).collect()
    }

    #[inline(always)]
    unsafe fn weight<S: Simd>(&self, simd: S, element: usize, len: usize) -> S::f32s {
        let from = self.weights.at(element);
        // SAFETY: the callers name weights that there are.
        unsafe { if self.weights.dims[5] == 1 { simd.splat_f32s(*from) } else { load(simd, from, len) } }
    }

    pub unsafe fn forward<S: Simd>(&self, simd: S, output: &Operand) {
        let (channels, stretches) = (self.map.dims[3], self.stretches(S::F32_LANES));
        let (results, taps, groups) = (self.weights.dims[3], self.weights.dims[4], self.weights.dims[5]);
        each(
            simd,
            output.len() / channels,
            taps * channels / 4,
            #[inline(always)]
            // SAFETY: the caller's promise; each job writes its own result.
            |result| unsafe {
                for &[channel, group, len] in &stretches {
                    let mut sum = simd.splat_f32s(0.0);
                    self.taps(
                        result / results,
                        #[inline(always)]
                        |tap, pixel| {
                            let weight = self.weight(simd, (result * taps + tap) * groups + group, len);
                            sum = simd.mul_add_e_f32s(
                                load(simd, self.map.at(pixel * channels + channel), len),
                                weight,
                                sum,
                            );
                        },
                    );
                    store(simd, output.at(result * channels + channel), len, sum);
                }
            },
        );
    }

    /// Adds to the gradients.
    pub unsafe fn backward<S: Simd>(&self, simd: S, upstream: &Operand, gradients: &[Operand]) {
        let (images, channels, stretches) = (self.map.dims[0], self.map.dims[3], self.stretches(S::F32_LANES));
        let (results, taps, groups) = (self.weights.dims[3], self.weights.dims[4], self.weights.dims[5]);
        let per_image = upstream.len() / channels / images;
        each(
            simd,
            images,
            per_image * channels,
            #[inline(always)]
            // SAFETY: the caller's promise; windows overlap, so a job takes a whole image.
            |image| unsafe {
                for result in (image * per_image..).take(per_image) {
                    self.taps(
                        result / results,
                        #[inline(always)]
                        |tap, pixel| {
                            let (slopes, values) = (upstream.read(result * channels, channels), pixel * channels);
                            let first = (result * taps + tap) * groups;
                            if groups == 1 {
                                scale(
                                    simd,
                                    slopes.as_ptr(),
                                    *self.weights.at(first),
                                    None,
                                    gradients[0].at(values),
                                    channels,
                                );
                                return *gradients[1].at(first) = dot(simd, slopes, self.map.read(values, channels));
                            }
                            for &[channel, group, len] in &stretches {
                                let (slope, value) = (load(simd, slopes.as_ptr().add(channel), len), values + channel);
                                let (of_map, of_weights) = (gradients[0].at(value), gradients[1].at(first + group));
                                for (to, factor) in
                                    [(of_map, self.weights.at(first + group)), (of_weights, self.map.at(value))]
                                {
                                    store(
                                        simd,
                                        to,
                                        len,
                                        simd.mul_add_e_f32s(slope, load(simd, factor, len), load(simd, to, len)),
                                    );
                                }
                            }
                        },
                    );
                }
            },
        );
    }
}
