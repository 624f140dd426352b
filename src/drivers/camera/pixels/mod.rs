//! From the bytes that a camera sends to an sRGB picture.

mod bayer;
mod jpeg;

use anyhow::Result;
use yuv::{YuvBiPlanarImage, YuvConversionMode, YuvPackedImage, YuvPlanarImage};
pub use yuv::{YuvRange, YuvStandardMatrix};

use super::steady::Tone;
use super::{Damaged, PixelFormat};
use crate::domain::{Picture, Size};

#[derive(Clone, Copy, Debug, Default)]
pub struct Plane {
    pub offset: usize,
    pub stride: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub format: PixelFormat,
    pub size: Size,
    pub planes: [Plane; 3],
    pub range: YuvRange,
    pub matrix: YuvStandardMatrix,
}

impl Layout {
    /// Planes that follow one another, in a webcam's usual colours. A `stride` of 0 means rows with no padding.
    pub fn new(format: PixelFormat, size: Size, stride: usize) -> Self {
        let planes = [Plane::default(); 3];
        let mut layout = Self { format, size, planes, range: YuvRange::Limited, matrix: YuvStandardMatrix::Bt601 };
        let shapes = layout.shapes();
        let padding = stride.saturating_sub(shapes[0].0);
        let mut offset = 0;
        for (index, (row_bytes, rows)) in shapes.into_iter().enumerate() {
            let is_half_width = format == PixelFormat::I420 && index > 0;
            let stride = row_bytes + if is_half_width { padding / 2 } else { padding };
            layout.planes[index] = Plane { offset, stride };
            offset += stride * rows;
        }
        layout
    }

    /// For each plane, the bytes in a row and the number of rows.
    fn shapes(&self) -> [(usize, usize); 3] {
        use PixelFormat::*;
        let (Size { width, height }, none) = (self.size, (0, 0));
        let (pairs, half_height) = (width.div_ceil(2), height.div_ceil(2));
        match self.format {
            Yuyv | Uyvy => [(4 * pairs, height), none, none],
            Nv12 => [(width, height), (2 * pairs, half_height), none],
            I420 => [(width, height), (pairs, half_height), (pairs, half_height)],
            Rgb | Bgr => [(3 * width, height), none, none],
            Bgrx => [(4 * width, height), none, none],
            BayerRggb | BayerGrbg | BayerGbrg | BayerBggr | Mono => [(width, height), none, none],
            Mjpeg => [none; 3],
        }
    }
}

/// A frame as it was sent, and known to be complete.
pub struct RawFrame {
    layout: Layout,
    bytes: Vec<u8>,
}

impl RawFrame {
    pub fn if_whole(layout: Layout, bytes: &[u8]) -> Option<Self> {
        let is_whole = match layout.format {
            PixelFormat::Mjpeg => jpeg::is_whole(bytes, layout.size),
            _ => layout.planes.iter().zip(layout.shapes()).all(|(plane, (row_bytes, rows))| {
                rows == 0 || (plane.stride >= row_bytes && plane.offset + plane.stride * rows <= bytes.len())
            }),
        };
        (is_whole && layout.size.width.min(layout.size.height) >= 2).then(|| Self { layout, bytes: bytes.to_vec() })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn develop(&self, tone: Tone) -> Result<Picture> {
        let Layout { format, size, planes, .. } = self.layout;
        let (mut picture, tables) = (Picture::new(size.width as u32, size.height as u32), tone.tables());
        if format.is_bayer() {
            // The mosaic has a third of the picture's values, so the tables go first.
            bayer::demosaic(format, self.plane(0), planes[0].stride, tables.as_ref(), &mut picture);
            return Ok(picture);
        }
        self.convert(&mut picture).map_err(|error| Damaged(error.to_string()))?;
        if let Some([red, green, blue]) = &tables {
            for [r, g, b] in picture.as_chunks_mut().0 {
                (*r, *g, *b) = (red[usize::from(*r)], green[usize::from(*g)], blue[usize::from(*b)]);
            }
        }
        Ok(picture)
    }

    fn plane(&self, index: usize) -> &[u8] {
        let Plane { offset, stride } = self.layout.planes[index];
        self.bytes.get(offset..offset + stride * self.layout.shapes()[index].1).unwrap_or_default()
    }

    fn convert(&self, rgb: &mut [u8]) -> Result<()> {
        let Layout { format, size, planes, range, matrix } = self.layout;
        let (width, height, rgb_stride) = (size.width as u32, size.height as u32, 3 * size.width as u32);
        let ([first, second, third], [stride, second_stride, third_stride]) =
            ([0, 1, 2].map(|index| self.plane(index)), planes.map(|plane| plane.stride as u32));
        let packed = YuvPackedImage { yuy: first, yuy_stride: stride, width, height };
        match format {
            PixelFormat::Yuyv => yuv::yuyv422_to_rgb(&packed, rgb, rgb_stride, range, matrix)?,
            PixelFormat::Uyvy => yuv::uyvy422_to_rgb(&packed, rgb, rgb_stride, range, matrix)?,
            PixelFormat::Nv12 => {
                let (y_plane, y_stride, uv_plane, uv_stride) = (first, stride, second, second_stride);
                let image = YuvBiPlanarImage { y_plane, y_stride, uv_plane, uv_stride, width, height };
                yuv::yuv_nv12_to_rgb(&image, rgb, rgb_stride, range, matrix, YuvConversionMode::Balanced)?;
            }
            PixelFormat::I420 => {
                let (y_plane, u_plane, v_plane) = (first, second, third);
                let (y_stride, u_stride, v_stride) = (stride, second_stride, third_stride);
                let image = YuvPlanarImage { y_plane, y_stride, u_plane, u_stride, v_plane, v_stride, width, height };
                yuv::yuv420_to_rgb(&image, rgb, rgb_stride, range, matrix)?;
            }
            PixelFormat::Bgr => yuv::bgr_to_rgb(first, stride, rgb, rgb_stride, width, height)?,
            PixelFormat::Bgrx => yuv::bgra_to_rgb(first, stride, rgb, rgb_stride, width, height)?,
            PixelFormat::Mjpeg => jpeg::decode(&self.bytes, rgb)?,
            _ => {
                for (row, out) in first.chunks(stride as usize).zip(rgb.chunks_mut(rgb_stride as usize)) {
                    match format {
                        PixelFormat::Rgb => out.copy_from_slice(&row[..out.len()]),
                        _ => vectorised(
                            #[inline(always)]
                            move || spread_grey(row, out),
                        ),
                    }
                }
            }
        }
        Ok(())
    }
}

/// Compiles `work` for the best instructions that the processor has. Only a closure that is `FnOnce` alone is inlined.
#[inline(always)]
fn vectorised(work: impl FnOnce()) {
    pulp::Arch::new().dispatch(work);
}

#[inline(always)]
fn spread_grey(row: &[u8], out: &mut [u8]) {
    for (pixel, &grey) in out.as_chunks_mut::<3>().0.iter_mut().zip(row) {
        (pixel[0], pixel[1], pixel[2]) = (grey, grey, grey);
    }
}
