//! Video files and pipelines, through GStreamer's own sources and codecs.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use ::gstreamer::prelude::*;
use ::gstreamer::{self as gst, MessageType};
use potato_sorter::drivers::camera::Ended;
use tempfile::tempdir;

use super::*;

const ORANGE: [u8; 3] = [200, 120, 40];
const ORANGE_SOURCE: &str = "videotestsrc pattern=solid-color foreground-color=0xffc87828";
const VP8: &str = "video/x-raw,width=640,height=480,framerate=25/1 ! vp8enc deadline=1 ! webmmux";

pub fn record(pipeline: &str, path: &Path) {
    gst::init().unwrap();
    let pipeline = gst::parse::launch(&format!("{pipeline} ! filesink name=file")).unwrap();
    pipeline.downcast_ref::<gst::Bin>().unwrap().by_name("file").unwrap().set_property("location", path.to_str());
    pipeline.set_state(gst::State::Playing).unwrap();
    let end = pipeline.bus().unwrap().timed_pop_filtered(None, &[MessageType::Eos, MessageType::Error]).unwrap();
    pipeline.set_state(gst::State::Null).unwrap();
    assert_eq!(end.type_(), MessageType::Eos, "{end:?}");
}

#[test]
fn a_video_of_any_name_plays_every_frame_at_its_own_rate_and_then_ends_or_repeats() {
    let (folder, name) = (tempdir().unwrap(), "Kartoffeln ä \"1\" ! fakesink #%20.video");
    let mjpeg = "video/x-raw,format=RGB,width=640,height=480,framerate=25/1 ! jpegenc ! avimux";
    let with_sound = format!("{VP8} name=all audiotestsrc num-buffers=4 ! vorbisenc ! all. all.");
    for (encoding, repeat) in [(VP8, false), (mjpeg, true), (&with_sound, true)] {
        record(&format!("{ORANGE_SOURCE} num-buffers=5 ! {encoding}"), &folder.path().join(name));
        let (config, clock) =
            (rig(folder.path(), &format!("video = '{name}'\nrepeat = {repeat}")), Arc::new(HandClock::default()));
        let mut camera = open(&config.unwrap(), clock.clone()).unwrap();
        assert_near(next(&mut *camera).develop().unwrap()[(320, 240)].0, ORANGE, 4, encoding);
        assert!(camera.next_frame(Duration::from_millis(100)).unwrap().is_none());
        clock.set(10_000_000);
        for frame in 1..if repeat { 12 } else { 5 } {
            assert_eq!(next(&mut *camera).exposure_us, frame * 40_000, "{encoding}");
        }
        assert!(repeat || next_error(&mut *camera).unwrap_err().is::<Ended>());
    }
}

#[test]
fn a_video_that_cannot_be_played_is_refused_by_name() {
    let folder = tempdir().unwrap();
    let (config, path) = (rig(folder.path(), "video = 'belt.webm'").unwrap(), folder.path().join("belt.webm"));
    let open = || open(&config, Arc::new(HandClock::default()));
    assert_fails(open(), "belt.webm: No such file");
    for content in [&b""[..], b"wet soil, second field\n", &[7; 9000]] {
        fs::write(&path, content).unwrap();
        assert_fails(open(), "cannot open the video");
    }
    record(&format!("videotestsrc num-buffers=2 ! {}", VP8.replace("640", "320")), &path);
    assert_fails(open(), "belt.webm: its size is 320x480, but `camera.size` is 640x480");
}

#[test]
fn a_pipelines_colours_are_true_in_each_format_range_and_matrix() {
    let folder = tempdir().unwrap();
    let yuv = ["YUY2", "UYVY", "NV12", "I420"].into_iter().flat_map(|format| {
        ["bt601", "bt709", "1:4:0:0", "1:3:0:0"]
            .map(|colours| format!("video/x-raw,format={format},colorimetry={colours}"))
    });
    let others = ["RGB", "BGR", "BGRx"].map(|format| format!("video/x-raw,format={format}"));
    for ending in yuv.chain(others).chain(["jpegenc ! appsink drop=1".into()]) {
        // GStreamer pads rows of this width.
        let source = format!("{ORANGE_SOURCE} num-buffers=1 ! video/x-raw,format=RGB,width=642,height=480");
        let mut config = rig(folder.path(), &format!("pipeline = '{source} ! videoconvert ! {ending}'")).unwrap();
        config.camera.size.width = 642;
        let picture = next(&mut *open(&config, Arc::new(HandClock::default())).unwrap()).develop().unwrap();
        // Not the last block, which `jpegenc` fills up with whatever lies beyond the row.
        for corner in [(0, 0), (620, 479)] {
            assert_near(picture[corner].0, ORANGE, 3, &ending);
        }
    }
}

#[test]
fn a_live_pipeline_is_a_camera_that_is_started_again_when_it_stops() {
    let pipeline =
        format!("{ORANGE_SOURCE} is-live=true num-buffers=60 ! video/x-raw,width=64,height=48,framerate=25/1");
    let mut camera = open_live("64x48", 25.0, &format!("pipeline = '{pipeline}'")).unwrap();
    assert_on_beat(&mut *camera, 40_000);
    assert!(camera.describe().cautions[0].contains("its exposure cannot be set"));
    assert_fails(next_error(&mut *camera), "its stream has ended");
    assert_eq!(next_frame_after_errors(&mut *camera).develop().unwrap()[(0, 0)].0, ORANGE);
    assert_fails(open_live("64x48", 30.0, &format!("pipeline = '{pipeline}'")), "only 25.0 frames a second");
}

#[test]
fn a_pipeline_that_cannot_run_is_refused_with_the_cause() {
    for (pipeline, words) in [
        ("videotestsource", "no element \"videotestsource\""),
        ("videotestsrc colour=red", "no property \"colour\""),
        ("videotestsrc is-live=true", "its size is 320x240, but `camera.size` is 64x48"),
        ("videotestsrc ! video/x-raw,format=Y444", "end it with `videoconvert`"),
    ] {
        assert_fails(open_live("64x48", 25.0, &format!("pipeline = '{pipeline}'")), words);
    }
}
