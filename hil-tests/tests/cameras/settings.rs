use potato_sorter::drivers::camera::PixelFormat;
use tempfile::tempdir;

use crate::{assert_fails, rig};

#[test]
fn each_mistake_is_named_with_its_cure() {
    let folder = tempdir().unwrap();
    let patch = "gige = 'a'\ngrey_patch = { x = 0, y = 0, width = 16, height = 16 }";
    for (capture, words) in [
        ("", "`capture` names no source"),
        ("video = 'a'\nfolder = 'b'", "names `video` and `folder`, but takes only one"),
        ("gige = ' '", "`capture.gige` is empty"),
        ("v4l = 'a'", "the nearest known one is `v4l2`"),
        ("gige = 'a'\npixel_format = 'h264'", "choose from yuyv, "),
        ("gige = 'a'\nexposure_ms = 2", "must be from 0.001 to 0.953, to keep to `capture.max_blur_mm`"),
        ("gige = 'a'\nmax_blur_mm = nan", "`capture.max_blur_mm` is NaN"),
        ("gige = 'a'\ncontrols = ['Gamma 1']", "each must be \"name=value\""),
        ("video = 'a'\ncontrols = ['Gamma=1']", "serves only `v4l2`"),
        (&patch.replace("x = 0", "x = 625"), "inside the 640x480 picture"),
        (&format!("{patch}\ngain_pct = 5"), "`capture.gain_pct` cannot be fixed"),
    ] {
        assert_fails(rig(folder.path(), capture), words);
    }
}

#[test]
fn a_pixel_format_may_be_spelt_as_its_stack_spells_it() {
    let folder = tempdir().unwrap();
    for (name, format) in
        [("MJPG", PixelFormat::Mjpeg), ("BayerGB8", PixelFormat::BayerGbrg), ("YUY2", PixelFormat::Yuyv)]
    {
        let config = rig(folder.path(), &format!("gige = 'a'\npixel_format = '{name}'")).unwrap();
        assert_eq!(config.capture.unwrap().pixel_format, Some(format));
        assert_eq!(format.to_string().try_into(), Ok(format));
    }
}
