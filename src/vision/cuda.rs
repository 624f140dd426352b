//! Upload, letterbox, network and decode, replayed as one CUDA graph.

use std::sync::Arc;

use anyhow::{Result, ensure};
use cudarc::driver::{CudaGraph, result, sys};

use super::decode::{MAX_LOG_SIZE, NOT_FINITE, detection};
use super::detector::HostRunner;
use super::{Letterbox, Model, PADDING, test_card};
use crate::domain::{Detection, Picture, PixelBox, Size};
use crate::net::cuda::{CudaPlan, Gpu, Half, Memory, Module, Source, launch};
use crate::net::{FIRST_CLASS, Head};

const SOURCE: Source = Source { code: include_str!("cuda.cu"), half: Half::F16 };

pub struct CudaRunner {
    /// For the picture size last seen.
    replay: Option<Replay>,
    plan: CudaPlan,
    module: Module,
    size: Size,
    head: Head,
    cells: Memory,
    input: Memory,
    tally: Memory,
    host_tally: Pinned<Tally>,
    /// The decode kernel writes these straight to the host, as there are usually few.
    records: Pinned<f32>,
    cell_width: usize,
    gpu: Arc<Gpu>,
}

struct Replay {
    source: Size,
    graph: CudaGraph,
    frame: Pinned<u8>,
    _memory: [Memory; 3],
}

/// As in `cuda.cu`.
#[derive(Clone, Copy, bytemuck::AnyBitPattern)]
#[repr(C)]
struct Tally {
    floor: f32,
    max_log_size: f32,
    count: u32,
    not_finite: u32,
}

/// Page-locked host memory that the GPU can address.
struct Pinned<T>(*mut [T]);

impl<T: bytemuck::AnyBitPattern> Pinned<T> {
    fn new(len: usize) -> Result<Self> {
        // SAFETY: the memory is zeroed before any use, and zeros are valid for `T`.
        unsafe {
            let start = result::malloc_host(len * size_of::<T>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)?.cast::<T>();
            start.write_bytes(0, len);
            Ok(Self(std::ptr::slice_from_raw_parts_mut(start, len)))
        }
    }

    fn values(&mut self) -> &mut [T] {
        // SAFETY: we own it, and the GPU touches it only inside `CudaRunner::run`, which waits for it.
        unsafe { &mut *self.0 }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        // SAFETY: we own it. A failure could only leak it.
        let _ = unsafe { result::free_host(self.0.cast()) };
    }
}

impl CudaRunner {
    pub fn new(gpu: &Arc<Gpu>, model: &Model, size: Size) -> Result<Self> {
        let graph = model.graph();
        let cells: Vec<_> = graph.cells(size).iter().map(|cell| [cell.column, cell.row, cell.stride]).collect();
        Ok(Self {
            replay: None,
            plan: CudaPlan::compile(gpu, &graph, &model.weights, size)?,
            module: Module::load(gpu, SOURCE)?,
            size,
            head: graph.head(),
            cells: gpu.upload(&cells)?,
            input: gpu.reserve(3 * size.area())?,
            tally: gpu.reserve(size_of::<Tally>())?,
            host_tally: Pinned::new(1)?,
            records: Pinned::new(cells.len() * graph.cell_width())?,
            cell_width: graph.cell_width(),
            gpu: gpu.clone(),
        })
    }

    /// The cells that reach `floor`, in order, in input pixels.
    pub fn run(&mut self, picture: &Picture, letterbox: &Letterbox, floor: f32) -> Result<Vec<Detection>> {
        let replay = match self.replay.take().filter(|replay| replay.source == letterbox.source) {
            Some(replay) => replay,
            None => self.capture(letterbox)?,
        };
        let replay = self.replay.insert(replay);
        replay.frame.values().copy_from_slice(&picture.as_raw()[..3 * letterbox.source.area()]);
        self.host_tally.values()[0] = Tally { floor, max_log_size: MAX_LOG_SIZE, count: 0, not_finite: 0 };
        replay.graph.launch()?;
        self.gpu.stream().synchronize()?;
        let tally = self.host_tally.values()[0];
        ensure!(tally.not_finite == 0, NOT_FINITE);
        let mut records: Vec<_> = self.records.values().chunks(self.cell_width).take(tally.count as usize).collect();
        records.sort_by(|a, b| a[0].total_cmp(&b[0]));
        Ok(records
            .into_iter()
            .map(|r| detection(PixelBox::new(r[1], r[2], r[3], r[4]), r[FIRST_CLASS..].into()))
            .collect())
    }

    fn capture(&mut self, letterbox: &Letterbox) -> Result<Replay> {
        let (gpu, source, size) = (&self.gpu, letterbox.source, self.size);
        let (mut frame, device_frame) = (Pinned::new(3 * source.area())?, gpu.reserve(3 * source.area())?);
        let (columns, rows) = (gpu.upload(&letterbox.columns)?, gpu.upload(&letterbox.rows)?);
        let (column_count, row_count) = (letterbox.columns.len(), letterbox.rows.len());
        let fit = [
            source.width,
            size.width,
            size.height,
            column_count,
            row_count,
            PADDING.into(),
            columns.address,
            rows.address,
        ];
        let (module, stream, tally, records) = (&self.module, gpu.stream(), self.tally.address, self.records.0.addr());
        // SAFETY: every buffer was made for these sizes, and lives as long as the graph.
        let graph = gpu.capture(|| unsafe {
            result::memcpy_htod_async(tally as u64, self.host_tally.values(), stream.cu_stream())?;
            result::memcpy_htod_async(device_frame.address as u64, frame.values(), stream.cu_stream())?;
            launch!(module, stream, size.area(), letterbox(device_frame.address, fit, self.input.address))?;
            self.plan.enqueue(self.input.address)?;
            let mut first_cell = 0_usize;
            for &level in self.plan.outputs() {
                let cells = level.extent.pixels();
                launch!(module, stream, cells, decode(level, first_cell, self.cells.address, tally, records))?;
                first_cell += cells;
            }
            Ok(result::memcpy_dtoh_async(self.host_tally.values(), tally as u64, stream.cu_stream())?)
        })?;
        Ok(Replay { source, graph, frame, _memory: [device_frame, columns, rows] })
    }

    /// Compares every cell on a test card, so that a model which finds nothing in it is checked too.
    pub fn check_against(&mut self, reference: &mut HostRunner) -> Result<()> {
        let card = Size::new(self.size.width * 5 / 4, self.size.height * 9 / 8);
        let Disagreement { worst_score, score, edges } = self.compare(reference, card)?;
        ensure!(
            worst_score < 0.1 && score < 0.05 && edges < 0.02,
            "the CUDA plan disagrees with the reference path on a test card: scores by up to {worst_score:.3} and \
             by {:.1}% on average, boxes by {:.1}%. Check the driver and cuDNN, or use `--device cpu`",
            100.0 * score,
            100.0 * edges
        );
        Ok(())
    }

    fn compare(&mut self, other: &mut HostRunner, card: Size) -> Result<Disagreement> {
        let (picture, letterbox) = (test_card(card), Letterbox::new(card, self.size, self.head.fit()));
        let (own, others) = (self.run(&picture, &letterbox, 0.0)?, other.run(&picture, &letterbox, 0.0)?);
        ensure!(own.len() == others.len(), "the CUDA plan gave {} of {} cells", own.len(), others.len());
        let [own, others] = [own, others].map(|found| if self.head == Head::Queries { ranked(found) } else { found });
        let (mut found, cells) = (Disagreement::default(), own.len() as f32);
        for (own, other) in own.iter().zip(&others) {
            for (a, b) in own.class_scores.iter().zip(&other.class_scores) {
                found.worst_score = found.worst_score.max((a - b).abs());
                found.score += ((a + 1e-9) / (b + 1e-9)).ln().abs() / (cells * other.class_scores.len() as f32);
            }
            let shifts = own.bounds.corners().into_iter().zip(other.bounds.corners()).map(|(a, b)| (a - b).abs());
            found.edges +=
                shifts.fold(0.0, f32::max) / (cells * other.bounds.width().max(other.bounds.height()).max(8.0));
        }
        Ok(found)
    }
}

/// Rounding changes which pixels become queries, so only their ranks can be paired. A wrong box still shows in the
/// scores, as each layer of the decoder looks where the one before has pointed.
fn ranked(mut found: Vec<Detection>) -> Vec<Detection> {
    found.sort_by(|a, b| b.score.total_cmp(&a.score));
    found.iter().map(|query| detection(PixelBox::new(0.0, 0.0, 0.0, 0.0), [query.score][..].into())).collect()
}

#[derive(Debug, Default)]
struct Disagreement {
    worst_score: f32,
    /// The mean error of a score, as a share of it.
    score: f32,
    /// The mean error of a box's worst edge, as a share of its size.
    edges: f32,
}

#[cfg(test)]
mod tests;
