//! From cells that are likely an object's to one outline for each object, where they touch too.

use std::f32::consts::SQRT_2;

use super::Blob;
use super::plane::{CELL_PX, Plane, centre_px};
use crate::domain::Size;
use crate::teach::outline::Outline;

/// Anything narrower is a crumb or a stalk, and too small for the network.
const LEAST_DEPTH_CELLS: f32 = 3.0;
/// Two lumps are two objects if the neck between them is under this share of the lesser one's width.
const NECK: f32 = 0.85;
/// What sticks out of an object and is under this share of its width, such as a stalk, is no part of it.
const LIMB: f32 = 0.4;
/// The mean likelihood within a clear blob. It is high, as no box vouches for one.
const CLEAR: f32 = 0.9;
const NEIGHBOURS: [[isize; 2]; 8] = [[-1, 0], [-1, -1], [0, -1], [1, -1], [1, 0], [1, 1], [0, 1], [-1, 1]];

pub fn blobs(likelihood: &Plane) -> Vec<Blob> {
    let depth = depths(&likelihood.blurred(1));
    let width = depth.size.width;
    let blob = |cells: Vec<usize>| {
        let deepest = depth.values[cells[0]];
        let thick = cells.into_iter().take_while(|&cell| depth.values[cell] >= LIMB * deepest);
        let disc = |cell| (centre_px(cell % width, cell / width), (depth.values[cell] - 0.6) * CELL_PX as f32);
        let outline = Outline::around(thick.map(disc));
        Blob { outline, is_clear: likelihood.mean_within(&outline) >= CLEAR }
    };
    let mut blobs: Vec<Blob> = Vec::new();
    for next in basins(&depth).into_iter().filter(|cells| depth.values[cells[0]] >= LEAST_DEPTH_CELLS).map(blob) {
        if blobs.iter().all(|larger| larger.outline.distance_to(next.outline.centre()) > 0.0) {
            blobs.push(next);
        }
    }
    blobs
}

fn neighbour(cell: usize, [right, down]: [isize; 2], grid: Size) -> Option<usize> {
    let (x, y) = ((cell % grid.width).checked_add_signed(right)?, (cell / grid.width).checked_add_signed(down)?);
    (x < grid.width && y < grid.height).then_some(y * grid.width + x)
}

/// How far each likely cell is from the nearest unlikely one, or from beyond the picture's edge.
fn depths(likelihood: &Plane) -> Plane {
    let grid = likelihood.size;
    let mut depths: Vec<_> = likelihood.values.iter().map(|&value| if value > 0.5 { f32::MAX } else { 0.0 }).collect();
    let inside: Vec<_> = (0..depths.len()).filter(|&cell| depths[cell] > 0.0).collect();
    let (forwards, backwards) = (inside.iter().map(|&cell| (cell, 0)), inside.iter().rev().map(|&cell| (cell, 4)));
    for (cell, first) in forwards.chain(backwards) {
        for (turn, &step) in NEIGHBOURS[first..first + 4].iter().enumerate() {
            let beside = neighbour(cell, step, grid).map_or(0.0, |other| depths[other]);
            depths[cell] = depths[cell].min(beside + [1.0, SQRT_2][turn % 2]);
        }
    }
    Plane { size: grid, values: depths }
}

/// A watershed: each basin's cells, deepest first, and the deepest basin first.
fn basins(depth: &Plane) -> Vec<Vec<usize>> {
    let mut order: Vec<_> = (0..depth.values.len()).filter(|&cell| depth.values[cell] > 0.0).collect();
    order.sort_by(|&a, &b| depth.values[b].total_cmp(&depth.values[a]));
    // Basins are numbered as they appear, so a lower number is a deeper one.
    let (mut basin_of, mut peaks, mut merged_into) = (vec![None; depth.values.len()], Vec::new(), Vec::new());
    let root = |mut basin: usize, merged_into: &[usize]| {
        while merged_into[basin] != basin {
            basin = merged_into[basin];
        }
        basin
    };
    for &cell in &order {
        let beside =
            NEIGHBOURS.map(|step| neighbour(cell, step, depth.size).and_then(|other| Some((other, basin_of[other]?))));
        let Some(deepest) = beside.iter().flatten().map(|&(_, basin)| root(basin, &merged_into)).min() else {
            basin_of[cell] = Some(peaks.len());
            merged_into.push(peaks.len());
            peaks.push(depth.values[cell]);
            continue;
        };
        for &(_, basin) in beside.iter().flatten() {
            let basin = root(basin, &merged_into);
            if depth.values[cell] >= f32::min(NECK * peaks[basin], peaks[basin] - 0.7) {
                merged_into[basin] = deepest;
            }
        }
        let steepest = beside.iter().flatten().max_by(|a, b| depth.values[a.0].total_cmp(&depth.values[b.0]));
        basin_of[cell] = steepest.map(|&(_, basin)| basin);
    }
    let mut basins = vec![Vec::new(); peaks.len()];
    for (cell, basin) in order.into_iter().filter_map(|cell| Some((cell, basin_of[cell]?))) {
        basins[root(basin, &merged_into)].push(cell);
    }
    basins.retain(|cells| !cells.is_empty());
    basins
}
