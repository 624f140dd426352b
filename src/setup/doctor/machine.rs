//! What a run's report says of the camera, the board and their wiring.

use super::{Finding, Part};
use crate::control::{Advice, Condition, Fault, Settings, Stage, State};
use crate::drivers::camera::Description;
use crate::runtime::Report;

/// A camera's first frames take a moment, and a few are always lost.
const ENOUGH_OF_FPS: f64 = 0.8;

/// The run's fault, if it is one of these.
fn fault_among(part: Part, report: &Report, faults: &[Fault]) -> Option<Finding> {
    let State::Faulted(fault) = report.state else { return None };
    let mut finding = faults.contains(&fault).then(|| Finding::error(part, &fault))?;
    finding.found.extend(report.fault_cause.iter().map(|cause| format!(" Cause: {cause}")));
    Some(finding)
}

pub fn camera(rig: &Settings, report: &Report, Description { summary, cautions, .. }: Description) -> Finding {
    let (fps, wanted_fps) = (report.per_second(report.totals.frames), f64::from(rig.camera.fps));
    let found = format!("{} at {fps:.1} fps", if summary.is_empty() { rig.camera.size.to_string() } else { summary });
    fault_among(Part::Camera, report, &[Fault::CameraLost, Fault::CameraFrozen]).unwrap_or_else(|| match fps {
        0.0 => Finding::error(Part::Camera, &Fault::CameraLost),
        _ if fps < ENOUGH_OF_FPS * wanted_fps => Finding::warning(
            Part::Camera,
            format!("{found}, and `camera.fps` is {wanted_fps}"),
            "Shorten the exposure, choose a lighter pixel format or a faster port, or state the true rate.",
        ),
        _ if cautions.is_empty() => Finding::good(Part::Camera, found),
        _ => Finding::warning(Part::Camera, found, cautions.join("\n")),
    })
}

pub fn picture(rig: &Settings, report: &Report) -> Finding {
    let Some(quality) = report.picture else { return Finding::unchecked(Part::Picture, "none was looked at") };
    let blur = quality.blur_mm.map_or("too few edges to judge the focus".into(), |mm| format!("blur {mm:.1} mm"));
    let found = format!("brightness {:.0} of 255, {blur}", quality.brightness);
    match rig.picture.flaw(&quality, 1.0) {
        Some(flaw) => {
            let finding = Finding::error(Part::Picture, &flaw);
            Finding { found: format!("{} It has {found}.", finding.found), ..finding }
        }
        None if rig.picture.needs_cleaning(&quality) => Finding::warning(Part::Picture, found, Advice::CleanWindow),
        None => Finding::good(Part::Picture, found),
    }
}

pub fn link(rig: &Settings, report: &Report) -> Finding {
    let round_trip_ms = report.stages[Stage::Link as usize].p50_ms;
    let found = format!("the board has taken the settings; a round trip takes {round_trip_ms:.1} ms");
    fault_among(Part::Link, report, &[Fault::LinkLost, Fault::BoardReset]).unwrap_or_else(|| {
        if round_trip_ms <= rig.timing.link_ms {
            return Finding::good(Part::Link, found);
        }
        Finding::warning(
            Part::Link,
            format!("{found}, and `timing.link_ms` allows {}", rig.timing.link_ms),
            "Plug the adapter in with no hub, set an FTDI adapter's `latency_timer` to 1, or raise the allowance.",
        )
    })
}

pub fn encoder(rig: &Settings, report: &Report) -> Finding {
    let (speed_mm_s, belt) = (report.belt_speed_mm_s, &rig.belt);
    let found = format!("counts {speed_mm_s:.0} mm/s");
    if speed_mm_s <= -belt.min_speed_mm_s {
        let cure = format!("If the belt runs forward, set `belt.encoder_reversed = {}`.", !belt.encoder_reversed);
        return Finding::failed(Part::Encoder, format!("{found}, which is backwards"), cure);
    }
    fault_among(Part::Encoder, report, &[Fault::EncoderDead, Fault::EncoderJumped]).unwrap_or_else(|| {
        if speed_mm_s < belt.min_speed_mm_s {
            Finding::unchecked(Part::Encoder, "the belt stands; run it with some crop on it, and check again")
        } else if speed_mm_s > belt.max_speed_mm_s {
            let found = format!("{found}, and `belt.max_speed_mm_s` is {}", belt.max_speed_mm_s);
            Finding::warning(Part::Encoder, found, "Slow the belt, or measure `belt.ticks_per_mm` with `calibrate`.")
        } else {
            Finding::good(Part::Encoder, found)
        }
    })
}

pub fn air(report: &Report) -> Finding {
    match report.inputs.air_low {
        true => Finding::error(Part::Air, &format_args!("{}\nA broken wire reads as low too.", Condition::LowAir)),
        false => Finding::good(Part::Air, "the pressure switch is closed"),
    }
}

pub fn switches(report: &Report) -> Finding {
    if report.inputs.emergency_stop {
        Finding::failed(
            Part::Switches,
            "the emergency stop is pressed",
            "Release it. A broken wire reads as pressed too.",
        )
    } else if report.inputs.service_enable {
        let cure = "It must spring back when let go. If nobody holds it, check its wiring.";
        Finding::warning(Part::Switches, "the service-enable switch is on", cure)
    } else {
        Finding::good(Part::Switches, "the emergency stop is released")
    }
}
