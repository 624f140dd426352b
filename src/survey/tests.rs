use std::collections::BTreeMap;

use image::Rgb;
use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::plane::{across, direction_at};
use super::*;
use crate::domain::{Detection, Picture, PixelBox};

/// Twelve rows 100 apart, each sown with 60 plants 40 apart. Row `n` lacks `n` of them in one gap.
fn field(place: impl Fn(f64, f64) -> Point) -> Vec<(Point, Option<usize>)> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut plants = Vec::new();
    for row in 0..12 {
        let start = rng.random_range(5..40);
        for plant in (0..60).filter(|plant| !(start..start + row).contains(plant)) {
            let (off, along) = (rng.random_range(-8.0..8.0), rng.random_range(-5.0..5.0));
            plants.push((place(100.0 * row as f64 + off, 40.0 * plant as f64 + along), Some(row)));
        }
        for _ in 0..3 {
            plants
                .push((place(100.0 * row as f64 + rng.random_range(40.0..60.0), rng.random_range(0.0..2400.0)), None));
        }
    }
    plants.shuffle(&mut rng);
    plants
}

fn points(field: &[(Point, Option<usize>)]) -> Vec<Point> {
    field.iter().map(|plant| plant.0).collect()
}

#[track_caller]
fn assert_rows_are_right(field: &[(Point, Option<usize>)], found: &Survey) {
    let sown: Vec<_> = found.rows.iter().map(|row| field[row.plants[0]].1).collect();
    let in_order: Vec<_> = (0..12).map(Some).collect();
    assert!(sown == in_order || sown.iter().rev().eq(&in_order), "{sown:?}");
    for (row, sown) in found.rows.iter().zip(sown) {
        assert!(row.plants.iter().all(|&plant| field[plant].1 == sown));
        assert_eq!(Some(60 - row.count), sown);
    }
}

#[test]
fn curved_rows_with_gaps_and_weeds_are_found_at_any_angle_scale_and_offset() {
    for (angle_deg, scale, offset) in [(0.0f64, 1.0, 0.0), (35.0, 0.007, 5e6), (90.0, 40.0, -1e4), (-62.0, 1.0, 0.0)] {
        let axis = direction_at(angle_deg.to_radians());
        let bent = |off: f64, along: f64| across(axis) * (off + 90.0 * (along / 300.0).sin()) + axis * along;
        let field = field(|off, along| (bent(off, along) * scale).add_scalar(offset));
        let found = survey(&points(&field), None, Settings::default());
        assert_rows_are_right(&field, &found);
        assert!((65..=68).contains(&found.missing) && found.weeds.len() == 36, "{}", found.missing);
        assert!((found.plant_spacing_px.unwrap() / scale - 40.9).abs() < 0.5);
        assert!((found.row_spacing_px.unwrap() / scale - 98.0).abs() < 3.0);
    }
}

#[test]
fn rows_that_turn_too_far_for_one_spline_keep_their_length() {
    let field = field(|off, along| direction_at(along / 900.0) * (300.0 + off));
    let found = survey(&points(&field), None, Settings::default());
    assert_eq!(found.rows.iter().filter(|row| row.smoothing_px2.is_none()).count(), 12);
    for row in &found.rows {
        let radius = 300.0 + 100.0 * field[row.plants[5]].1.unwrap() as f64;
        assert!(row.curve.iter().all(|&point| (Point::from(point).norm() - radius).abs() < 15.0));
        assert!((row.length_px / (radius * 2360.0 / 900.0) - 1.0).abs() < 0.03, "{} at {radius}", row.length_px);
    }
}

#[test]
fn neither_the_points_order_nor_repeats_change_the_figures() {
    let once = points(&field(Point::new));
    let twice: Vec<Point> = once.iter().rev().chain(&once[..300]).copied().collect();
    let [a, b] = [once, twice].map(|points| survey(&points, None, Settings::default()));
    assert_eq!((a.rows.len(), a.count, a.missing), (12, 654, 66));
    assert_eq!((b.rows.len(), b.count, b.missing), (12, 654, 66));
}

#[test]
fn the_paper_s_preset_takes_straight_rows_and_leaves_out_the_edge() {
    let field = field(|off, along| Point::new(off + 100.0, along));
    let paper = |paper: Paper| Settings { paper: Some(paper), ..Default::default() };
    let (picture, fine) = (Some(Size::new(1400, 2400)), Paper { eps: 0.005, min_samples: 4, ..Paper::default() });
    assert_rows_are_right(&field, &survey(&points(&field), picture, paper(fine)));
    assert_eq!(survey(&points(&field), picture, paper(Paper { margin: 0.1, ..fine })).rows.len(), 11);
}

#[test]
fn scattered_points_have_no_rows() {
    let mut rng = StdRng::seed_from_u64(2);
    let points: Vec<Point> = (0..1500).map(|_| Point::new(rng.random(), rng.random()) * 1000.0).collect();
    assert!(survey(&points, None, Settings::default()).rows.is_empty());
}

#[test]
fn a_grid_s_rows_run_the_way_that_its_plants_are_closer() {
    for (columns, rows) in [(3, 1), (40, 1), (3, 2), (5, 4), (200, 3), (15, 50)] {
        let points: Vec<_> =
            (0..columns * rows).map(|n| Point::new((n % columns * 7) as f64, (n / columns * 9) as f64)).collect();
        let found = survey(&points, None, Settings::default());
        assert_eq!((found.rows.len(), found.count, found.missing), (rows, columns * rows, 0), "{columns}x{rows}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_points_give_finite_figures_and_each_is_in_one_row_or_a_weed(
        grid in prop::collection::vec((0..12u8, 0..12u8), 0..70),
        scales in prop::array::uniform2(prop::sample::select(&[0.0, 1e-300, 1e-8, 1.0, 3.0, 1e10][..])),
        paper in prop::option::of(Just(Paper::default())),
    ) {
        let points: Vec<_> = grid.iter().map(|&(x, y)| Point::new(f64::from(x) * scales[0], f64::from(y) * scales[1])).collect();
        let found = survey(&points, None, Settings { paper, ..Default::default() });
        let mut numbers: Vec<usize> = found.rows.iter().flat_map(|row| &row.plants).chain(&found.weeds).copied().collect();
        numbers.sort_unstable();
        prop_assert!(numbers.into_iter().eq(0..points.len()));
        let text = format!("{found:?}");
        prop_assert!(!text.contains("NaN") && !text.contains("inf"), "{}", text);
    }
}

/// Each plant is a square of its own colour. The detector sees any part of 4 pixels or more, and is up to 1 pixel off.
fn found_in_tiles(side: u32, pitch: u32, tile: Size) -> (Vec<PixelBox>, Vec<Detection>) {
    let (mut picture, mut rng) = (Picture::new(700, 500), StdRng::seed_from_u64(3));
    let corners = (0..=700 - side)
        .step_by(pitch as usize)
        .flat_map(|x| (0..=500 - side).step_by(pitch as usize).map(move |y| (x, y)));
    let mut plants = Vec::new();
    for (n, (x, y)) in corners.enumerate() {
        let square = Picture::from_pixel(side, side, Rgb([1, (n / 256) as u8, n as u8]));
        image::imageops::replace(&mut picture, &square, x.into(), y.into());
        plants.push(PixelBox::new(x as f32, y as f32, (x + side) as f32, (y + side) as f32));
    }
    let detect = |view: &Picture| {
        let mut seen = BTreeMap::<_, PixelBox>::new();
        for (x, y, colour) in view.enumerate_pixels().filter(|(.., colour)| colour[0] == 1) {
            let (x, y) = (x as f32, y as f32);
            let bounds = seen.entry(colour.0).or_insert(PixelBox::new(x, y, x, y));
            (bounds.x1, bounds.y1) = (x + 1.0, y + 1.0);
        }
        let detection = |bounds: PixelBox| {
            let [x0, y0, x1, y1] = bounds.corners().map(|edge| edge + rng.random_range(-1.0..1.0));
            Detection {
                bounds: PixelBox::new(x0, y0, x1, y1),
                class_id: 0,
                score: rng.random(),
                class_scores: Default::default(),
            }
        };
        Ok(seen.into_values().filter(|bounds| bounds.width().min(bounds.height()) >= 4.0).map(detection).collect())
    };
    (plants, Tiling::new(Size::of(&picture), tile, 0.25).detect(&picture, detect).unwrap())
}

#[test]
fn each_plant_is_found_once_and_whole_even_if_it_touches_others_or_outgrows_the_overlap() {
    for (side, pitch, tile) in [(20, 27, 128), (21, 21, 96), (60, 67, 128), (150, 170, 96), (30, 41, 1024)] {
        let (plants, found) = found_in_tiles(side, pitch, Size::new(tile, tile));
        assert_eq!(found.len(), plants.len(), "side {side}");
        assert!(plants.iter().all(|plant| found.iter().any(|found| found.bounds.iou(*plant) > 0.65)), "side {side}");
    }
}
