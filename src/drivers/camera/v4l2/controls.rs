//! A V4L2 camera's controls.

use std::{io, mem};

use anyhow::{Context, Result, ensure};
use v4l::Device;
use v4l::v4l_sys as sys;
use v4l::v4l2::vidioc::{VIDIOC_QUERYCTRL, VIDIOC_S_CTRL};

use super::ioctl;
use crate::drivers::camera::steady::{GainUnit, Sensor, Setting, Span};

const EXPOSURE_UNIT_US: f32 = 100.0;

/// Each control that would change the picture by itself, and the value that stops it.
const AUTOMATICS: [(u32, i32); 9] = [
    (sys::V4L2_CID_EXPOSURE_AUTO, sys::v4l2_exposure_auto_type_V4L2_EXPOSURE_MANUAL as i32),
    (sys::V4L2_CID_EXPOSURE_AUTO_PRIORITY, 0),
    (sys::V4L2_CID_AUTOGAIN, 0),
    (sys::V4L2_CID_AUTO_WHITE_BALANCE, 0),
    (sys::V4L2_CID_AUTOBRIGHTNESS, 0),
    (sys::V4L2_CID_HUE_AUTO, 0),
    (sys::V4L2_CID_FOCUS_AUTO, 0),
    (sys::V4L2_CID_BACKLIGHT_COMPENSATION, 0),
    // It would stretch exposures to a whole flicker of the mains.
    (sys::V4L2_CID_POWER_LINE_FREQUENCY, 0),
];

/// Those that can be written.
pub struct Controls(Vec<sys::v4l2_queryctrl>);

impl Controls {
    pub fn list(device: &Device) -> Self {
        let after = |id: u32| {
            // SAFETY: this is a plain C structure, and the one that the request takes.
            unsafe {
                let mut control = sys::v4l2_queryctrl { id: id | sys::V4L2_CTRL_FLAG_NEXT_CTRL, ..mem::zeroed() };
                ioctl(device, VIDIOC_QUERYCTRL, &mut control).ok().map(|()| control)
            }
        };
        let unwritable = sys::V4L2_CTRL_FLAG_DISABLED | sys::V4L2_CTRL_FLAG_READ_ONLY;
        let all = std::iter::successors(after(0), |control| after(control.id).filter(|next| next.id > control.id));
        Self(all.filter(|control| control.flags & unwritable == 0).collect())
    }

    /// Gives a caution for each that would not stop.
    pub fn stop_automatics(&self, device: &Device) -> Vec<String> {
        let failures = AUTOMATICS.into_iter().filter_map(|(id, value)| {
            let name = name_of(self.find(id)?);
            set(device, id, value).err().map(|error| format!("its `{name}` cannot be turned off: {error}"))
        });
        failures.collect()
    }

    pub fn set_by_name(&self, device: &Device, name: &str, value: &str) -> Result<()> {
        let control = self.0.iter().find(|control| name_of(control) == plain(name));
        let control = control.with_context(|| format!("it has no control `{name}`; `v4l2-ctl -l` lists them"))?;
        let (low, high, number) = (control.minimum, control.maximum, value.parse().unwrap_or(i64::MAX));
        ensure!(
            (i64::from(low)..=high.into()).contains(&number),
            "its `{name}` takes {low} to {high}, and not `{value}`"
        );
        set(device, control.id, number as i32).with_context(|| format!("it refuses `{name}={value}`"))
    }

    pub fn sensor(&self) -> Sensor {
        let span = |control: &sys::v4l2_queryctrl, unit: f32| {
            let [min, max, step] = [control.minimum, control.maximum, control.step].map(|value| unit * value as f32);
            Span { min, max, step }
        };
        Sensor {
            exposure_us: self.find(sys::V4L2_CID_EXPOSURE_ABSOLUTE).map(|control| span(control, EXPOSURE_UNIT_US)),
            gain: self.gain().map(|control| (span(control, 1.0), GainUnit::Unknown)),
        }
    }

    pub fn apply(&self, device: &Device, setting: Setting) -> Result<()> {
        if let Some(us) = setting.exposure_us {
            let units = (us / EXPOSURE_UNIT_US).round() as i32;
            set(device, sys::V4L2_CID_EXPOSURE_ABSOLUTE, units).context("cannot set its exposure")?;
        }
        if let Some((control, gain)) = self.gain().zip(setting.gain) {
            set(device, control.id, gain.round() as i32).context("cannot set its gain")?;
        }
        Ok(())
    }

    fn gain(&self) -> Option<&sys::v4l2_queryctrl> {
        self.find(sys::V4L2_CID_ANALOGUE_GAIN).or_else(|| self.find(sys::V4L2_CID_GAIN))
    }

    fn find(&self, id: u32) -> Option<&sys::v4l2_queryctrl> {
        self.0.iter().find(|control| control.id == id)
    }
}

fn set(device: &Device, id: u32, value: i32) -> io::Result<()> {
    // SAFETY: this is the structure that the request takes.
    unsafe { ioctl(device, VIDIOC_S_CTRL, &mut sys::v4l2_control { id, value }) }
}

fn name_of(control: &sys::v4l2_queryctrl) -> String {
    plain(&String::from_utf8_lossy(control.name.split(|&byte| byte == 0).next().unwrap_or_default()))
}

/// As `v4l2-ctl` spells it: `Focus, Absolute` is `focus_absolute`.
fn plain(name: &str) -> String {
    let words: Vec<_> = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}
