//! A test pattern that has the properties of NVIDIA's camera source. It shows what is asked of Argus, and no more.

use std::sync::Mutex;

use ::gstreamer::prelude::*;
use ::gstreamer::subclass::prelude::*;
use ::gstreamer::{self as gst, glib};

use super::*;

const PROPERTIES: [&str; 3] = ["exposuretimerange", "gainrange", "ispdigitalgainrange"];
static WRITTEN: Mutex<Vec<String>> = Mutex::new(Vec::new());

glib::wrapper! {
    pub struct StandIn(ObjectSubclass<Inner>) @extends gst::Bin, gst::Element, gst::Object;
}

#[derive(Default)]
pub struct Inner;

#[glib::object_subclass]
impl ObjectSubclass for Inner {
    const NAME: &'static str = "ArgusStandIn";
    type Type = StandIn;
    type ParentType = gst::Bin;
}

impl ObjectImpl for Inner {
    fn properties() -> &'static [glib::ParamSpec] {
        PROPERTIES.map(|name| glib::ParamSpecString::builder(name).write_only().build()).to_vec().leak()
    }

    fn set_property(&self, _: usize, value: &glib::Value, property: &glib::ParamSpec) {
        WRITTEN.lock().unwrap().push(format!("{}={}", property.name(), value.get::<&str>().unwrap()));
    }

    fn constructed(&self) {
        self.parent_constructed();
        let dim = "videotestsrc is-live=true pattern=solid-color foreground-color=0xff101010";
        let source = gst::parse::launch(dim).unwrap();
        self.obj().add(&source).unwrap();
        self.obj().add_pad(&gst::GhostPad::with_target(&source.static_pad("src").unwrap()).unwrap()).unwrap();
    }
}

impl GstObjectImpl for Inner {}
impl BinImpl for Inner {}

impl ElementImpl for Inner {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        Some(Box::leak(Box::new(gst::subclass::ElementMetadata::new("Stand-in", "Source", "For Argus", "Tests"))))
    }
}

#[test]
fn argus_is_pinned_to_the_blur_limit_and_given_gain_in_the_dark() {
    gst::init().unwrap();
    gst::Element::register(None, "argusstandin", gst::Rank::NONE, StandIn::static_type()).unwrap();
    let pipeline = "pipeline = 'argusstandin ! video/x-raw,width=64,height=48,framerate=50/1'";
    let patch = "grey_patch = { x = 0, y = 0, width = 16, height = 16 }";
    let mut camera = open_live("64x48", 50.0, &format!("{pipeline}\n{patch}")).unwrap();
    assert_fresh_and_rising(&mut *camera);
    eventually("full gain", || WRITTEN.lock().unwrap().contains(&"gainrange=10 10".into()).then_some(()));
    assert_eq!(
        WRITTEN.lock().unwrap()[..3],
        ["ispdigitalgainrange=1 1", "exposuretimerange=952000 952000", "gainrange=1 1"]
    );
}
