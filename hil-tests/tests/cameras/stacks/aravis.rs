//! Aravis's fake camera, for which the driver turns every other interface off. It draws a moving diagonal ramp, whose
//! values are scaled by 1 + gain + log10(exposure / 10 ms).

use std::collections::HashSet;

use potato_sorter::domain::Picture;
use potato_sorter::drivers::Camera;

use super::*;

fn fake(size: &str, capture: &str) -> Result<Box<dyn Camera>> {
    open_live(size, 25.0, &format!("aravis_fake = true\nmax_blur_mm = 30\n{capture}"))
}

fn picture(capture: &str) -> Picture {
    next(&mut *fake("512x64", &format!("linear = false\n{capture}")).unwrap()).develop().unwrap()
}

#[test]
fn frames_come_in_the_rigs_size_with_fresh_times() {
    let mut camera = fake("640x480", "").unwrap();
    assert_eq!(next(&mut *camera).develop().unwrap().dimensions(), (640, 480));
    assert_fresh_and_rising(&mut *camera);
    let summary = camera.describe().summary;
    assert!(summary.ends_with("640x480 rggb, exposure 14285 µs, gain 0.0"), "{summary}");
}

#[test]
fn exposure_and_gain_reach_the_camera() {
    for (capture, top) in
        [("exposure_ms = 10", 254), ("exposure_ms = 3.163", 127), ("exposure_ms = 0.317\ngain_pct = 10", 127)]
    {
        assert_eq!(picture(&format!("pixel_format = 'mono'\n{capture}")).iter().max(), Some(&top), "{capture}");
    }
}

#[test]
fn each_bayer_order_is_the_one_that_the_camera_announces() {
    // The fake draws its ramp through a colour map: the order of its hues tells red from blue.
    let hues = |format: &str, order: [usize; 3]| {
        let picture = picture(&format!("pixel_format = '{format}'\nexposure_ms = 10"));
        let row: Vec<_> = (1..511).map(|x| order.map(|colour| picture[(x, 30)][colour] > 100)).collect();
        let mut runs: Vec<_> = row.chunk_by(|a, b| a == b).filter(|run| run.len() > 8).map(|run| run[0]).collect();
        runs.dedup();
        runs.windows(2).map(|pair| (pair[0], pair[1])).collect::<HashSet<_>>()
    };
    let (as_sent, swapped) = ([0, 1, 2], [2, 1, 0]);
    let expected = hues("rgb", as_sent);
    assert!(expected.len() >= 5);
    // Against the standard, the fake of Aravis 0.8.26 starts its BayerRG with blue, and its BayerBG with red.
    for (format, order) in [("rggb", swapped), ("grbg", as_sent), ("gbrg", as_sent), ("bggr", swapped)] {
        assert_eq!(hues(format, order), expected, "{format}");
    }
}

#[test]
fn the_patch_steers_the_cameras_exposure() {
    // Each cell of this patch holds one whole ramp. A mean of 46 is 118 in sRGB.
    let mut camera =
        fake("1020x16", "pixel_format = 'mono'\ngrey_patch = { x = 0, y = 0, width = 1020, height = 16 }").unwrap();
    let picture = (0..50).map(|_| next(&mut *camera)).last().unwrap().develop().unwrap();
    let light = potato_sorter::drivers::camera::steady::light_table(false);
    let mean = 255.0 * picture.iter().map(|&value| light[usize::from(value)]).sum::<f32>() / picture.len() as f32;
    let summary = camera.describe().summary;
    let exposure_us: u32 = summary.rsplit(' ').nth(3).unwrap().parse().unwrap();
    assert!((mean - 46.0).abs() < 2.0 && (2_000..2_700).contains(&exposure_us), "{mean}; {summary}");
}

#[test]
fn what_the_camera_cannot_do_is_named() {
    assert_fails(fake("4000x3000", ""), "its size is at most 2048x2048, but `camera.size` is 4000x3000");
    assert_fails(fake("64x64", "pixel_format = 'yuyv'"), "it has no yuyv; it offers BayerBG8");
    assert_fails(fake("64x64", "controls = ['Gama=1']"), "it has no feature `Gama`");
    assert_fails(fake("64x64", "controls = ['TriggerSource=Line9']"), "it refuses `TriggerSource=Line9`");
    assert_fails(fake("64x64", "controls = ['AcquisitionFrameRate=10']"), "only 10.0 frames a second");
}
