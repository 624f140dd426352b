//! Measures whether pictures are frozen, dark, blurred or dirty. The control core decides what follows.

mod blur;
mod dirt;

use potato_sorter_calibration::{BeltMap, BeltPoint, Pixel};

use crate::domain::{Picture, PictureQuality, Size};
use dirt::Dirt;

/// Finer pictures are averaged down to about this, so that the measures mean the same on every camera.
const GREY_MM: f32 = 1.4;
/// The side of a cell, in grey pixels.
const CELL: usize = 8;
/// One potato lights at least this many cells, and a glint does not.
const BRIGHT_CELLS: usize = 8;

struct Grey {
    width: usize,
    levels: Vec<u8>,
}

/// A square of the picture that shows the belt.
struct Cell {
    /// Of its top left corner in the grey picture.
    offset: usize,
    place: BeltPoint,
}

pub struct QualityMeter {
    /// Picture pixels to a grey pixel's side.
    step: usize,
    grey_mm: f32,
    grey: Grey,
    cells: Vec<Cell>,
    dirt: Dirt,
    last_checksum: Option<u32>,
}

impl QualityMeter {
    /// Only what lies on the belt is judged: frames, covers and lamps beside it may be in the picture too.
    pub fn new(size: Size, map: &BeltMap, belt_width_mm: f32, belt_end_mm: f32) -> Self {
        let at = |x: f32, y: f32| map.to_belt(Pixel { x, y });
        let (x, y) = (size.width as f32 / 2.0, size.height as f32 / 2.0);
        let (centre, beside) = (at(x, y), at(x + 1.0, y));
        let mm_per_px = (centre.along_mm - beside.along_mm).hypot(centre.across_mm - beside.across_mm);
        let step = ((GREY_MM / mm_per_px).round() as usize).clamp(1, 16);
        let (width, height) = (size.width / step, size.height / step);
        let middle = |cell: usize| (cell as f32 + 0.5) * (CELL * step) as f32;
        let cells: Vec<_> = (0..height / CELL)
            .flat_map(|row| (0..width / CELL).map(move |column| (column, row)))
            .map(|(column, row)| Cell { offset: CELL * (row * width + column), place: at(middle(column), middle(row)) })
            .filter(|Cell { place, .. }| {
                (0.0..belt_width_mm).contains(&place.across_mm) && place.along_mm < belt_end_mm
            })
            .collect();
        let grey_mm = mm_per_px * step as f32;
        let dirt = Dirt::new(cells.iter().map(|cell| cell.place), grey_mm * CELL as f32);
        Self { step, grey_mm, grey: Grey { width, levels: vec![0; width * height] }, cells, dirt, last_checksum: None }
    }

    /// `travel_mm` is the belt's, at the exposure.
    pub fn measure(&mut self, picture: &Picture, travel_mm: f64) -> PictureQuality {
        let checksum = crc32fast::hash(picture);
        let is_repeat = self.last_checksum.replace(checksum) == Some(checksum);
        self.grey.fill(picture, self.step);
        let mut levels: Vec<_> = self.cells.iter().map(|cell| self.grey.mean_of(cell)).collect();
        if !is_repeat {
            self.dirt.learn(&levels, travel_mm);
        }
        PictureQuality {
            is_repeat,
            brightness: nth_smallest(&mut levels, self.cells.len().saturating_sub(BRIGHT_CELLS)).unwrap_or(0.0),
            blur_mm: blur::edge_width_px(&self.grey, &self.cells).map(|width_px| width_px * self.grey_mm),
            dirty_pct: self.dirt.hidden_pct(),
        }
    }
}

impl Grey {
    /// Takes the green channel, which has the least noise and, on a Bayer sensor, the most detail.
    fn fill(&mut self, picture: &Picture, step: usize) {
        if step == 1 {
            return self.levels.iter_mut().zip(picture.as_chunks::<3>().0).for_each(|(level, pixel)| *level = pixel[1]);
        }
        let row_bytes = 3 * picture.width() as usize;
        let mut sums = vec![0u16; row_bytes / 3];
        for (grey_row, rows) in self.levels.chunks_mut(self.width.max(1)).zip(picture.chunks_exact(row_bytes * step)) {
            sums.fill(0);
            for row in rows.chunks_exact(row_bytes) {
                sums.iter_mut().zip(row.as_chunks::<3>().0).for_each(|(sum, pixel)| *sum += u16::from(pixel[1]));
            }
            let share = 1.0 / (step * step) as f32;
            for (level, block) in grey_row.iter_mut().zip(sums.chunks_exact(step)) {
                *level = (f32::from(block.iter().sum::<u16>()) * share + 0.5) as u8;
            }
        }
    }

    fn mean_of(&self, cell: &Cell) -> f32 {
        let rows = (0..CELL).map(|row| &self.levels[cell.offset + row * self.width..][..CELL]);
        rows.flatten().map(|&level| u32::from(level)).sum::<u32>() as f32 / (CELL * CELL) as f32
    }
}

fn nth_smallest(values: &mut [f32], index: usize) -> Option<f32> {
    (index < values.len()).then(|| *values.select_nth_unstable_by(index, f32::total_cmp).1)
}
