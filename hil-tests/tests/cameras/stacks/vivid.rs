//! The kernel's virtual camera. `.ci/cameras kernel` boots a kernel that has it, and runs these one at a time.

use std::fs;

use v4l::control::{Control, Value};

use super::*;

const DEVICE: &str = "/dev/video0";
const DRIVER: &str = "/sys/bus/platform/drivers/vivid";
/// The colours of its second test pattern.
const BARS: [[u8; 3]; 8] =
    [[255, 255, 255], [255, 255, 0], [0, 255, 255], [0, 255, 0], [255, 0, 255], [255, 0, 0], [0, 0, 255], [0, 0, 0]];

fn vivid(size: &str, fps: f32, capture: &str, controls: &str) -> Result<Box<dyn Camera>> {
    let controls = format!("controls = ['osd_text_mode=2', 'test_pattern=1', 'timestamp_source=1', {controls}]");
    open_live(size, fps, &format!("v4l2 = '{}'\n{capture}\n{controls}", device_file()))
}

/// No real camera is ever touched.
pub fn device_file() -> &'static str {
    assert_eq!(fs::canonicalize("/sys/class/video4linux/video0/device/driver").unwrap().to_str(), Some(DRIVER));
    DEVICE
}

fn device() -> v4l::Device {
    v4l::Device::with_path(device_file()).unwrap()
}

fn control(name: &str) -> u32 {
    device().query_controls().unwrap().into_iter().find(|control| control.name == name).expect(name).id
}

fn assert_bars(camera: &mut dyn Camera, bars: [[u8; 3]; 8], case: &str) {
    let picture = next(camera).develop().unwrap();
    for (bar, colour) in (0..).zip(bars) {
        assert_near(picture[(20 + 40 * bar, 170)].0, colour, 4, case);
    }
}

#[test]
#[ignore = "needs the kernel's vivid driver"]
fn colours_are_true_in_each_format_range_and_matrix() {
    let plain = "'y_cbcr_encoding=0', 'quantization=0'";
    for format in FORMATS.into_iter().filter(|&format| format != "mono") {
        assert_bars(&mut *vivid("320x180", 25.0, &format!("pixel_format = '{format}'"), plain).unwrap(), BARS, format);
    }
    for controls in ["'y_cbcr_encoding=2', 'quantization=2'", "'y_cbcr_encoding=1', 'quantization=1'", plain] {
        let mut camera = vivid("320x180", 25.0, "", &format!("{controls}, 'test_pattern=0'")).unwrap();
        let three_quarters = BARS.map(|bar| bar.map(|value| value / 255 * 191));
        assert_bars(&mut *camera, three_quarters, controls);
    }
}

#[test]
#[ignore = "needs the kernel's vivid driver"]
fn times_keep_the_sensors_beat_over_lost_and_damaged_frames_and_a_wrapping_count() {
    // Its nearest rate is 15, which is too slow.
    let mut camera =
        vivid("320x180", 17.0, "", "'wrap_sequence_number=1', 'percentage_of_dropped_buffers=20'").unwrap();
    assert_on_beat(&mut *camera, 40_000);
    device().set_control(Control { id: control("Percentage of Dropped Buffers"), value: Value::Integer(0) }).unwrap();
    device().set_control(Control { id: control("Inject V4L2_BUF_FLAG_ERROR"), value: Value::None }).unwrap();
    assert_on_beat(&mut *camera, 40_000);
    assert_eq!(camera.describe().damaged_frames, 1);
}

#[test]
#[ignore = "needs the kernel's vivid driver"]
fn its_automatic_gain_is_turned_off_and_the_patch_steers_its_gain() {
    let value = |name: &str| device().control(control(name)).unwrap().value;
    device().set_control(Control { id: control("Gain, Automatic"), value: Value::Boolean(true) }).unwrap();
    // The white bar at three quarters is darker than this level, and vivid's gain does not change its picture.
    let patch = "grey_level = 220\ngrey_patch = { x = 8, y = 100, width = 24, height = 24 }";
    let mut camera = vivid("320x180", 25.0, patch, "'test_pattern=0'").unwrap();
    while value("Gain") != Value::Integer(255) {
        next(&mut *camera);
    }
    assert_eq!(value("Gain, Automatic"), Value::Boolean(false));
    assert_near(
        (0..60).map(|_| next(&mut *camera)).last().unwrap().develop().unwrap()[(20, 110)].0,
        [220; 3],
        3,
        "white",
    );
}

#[test]
#[ignore = "needs the kernel's vivid driver"]
fn an_unplugged_camera_is_an_error_until_it_is_back() {
    let mut camera = vivid("320x180", 25.0, "", "").unwrap();
    fs::write(format!("{DRIVER}/unbind"), "vivid.0").unwrap();
    assert_fails(next_error(&mut *camera), "lost the camera /dev/video0");
    assert_fails(next_error(&mut *camera), "check its cable");
    fs::write(format!("{DRIVER}/bind"), "vivid.0").unwrap();
    next_frame_after_errors(&mut *camera);
    assert_bars(&mut *camera, BARS, "after it came back");
}

#[test]
#[ignore = "needs the kernel's vivid driver"]
fn what_the_camera_cannot_do_is_named() {
    assert_fails(vivid("600x400", 25.0, "", ""), "it offers 320x180, 640x360, 640x480");
    assert_fails(vivid("640x480", 200.0, "", ""), "frames a second at 640x480, but `camera.fps` is 200");
    assert_fails(vivid("320x180", 25.0, "pixel_format = 'mjpeg'", ""), "it has no mjpeg; it offers YUYV");
    assert_fails(vivid("320x180", 25.0, "", "'zoom=1'"), "it has no control `zoom`");
    assert_fails(vivid("320x180", 25.0, "", "'Brightness=900'"), "takes 0 to 255");
    assert_fails(open_live("320x180", 25.0, "v4l2 = '/dev/null'"), "it is not a V4L2 device");
    let _first = vivid("320x180", 25.0, "", "").unwrap();
    assert_fails(open_live("320x180", 25.0, &format!("v4l2 = '{DEVICE}'")), "close the other program");
}
