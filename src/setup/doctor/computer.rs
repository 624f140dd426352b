//! Whether the model and the computer can do the job in time.

use std::path::Path;

use super::{Finding, Part};
use crate::control::{Budget, Settings, Stage};
use crate::domain::Role;
use crate::drivers::gpio;
use crate::net::{DeviceChoice, Hardware};
use crate::runtime::Report;
use crate::vision::Model;

/// NVIDIA's drivers make these, on a desktop and on a Jetson.
const GPU_SIGNS: [&str; 2] = ["/dev/nvidiactl", "/etc/nv_tegra_release"];

/// For a model that has run.
pub fn model(model: &Model, is_starter_on_real_rig: bool) -> Finding {
    let named = |role| {
        let names: Vec<_> = model.classes.iter().filter(|class| class.role == role).map(|class| &*class.name).collect();
        names.join(", ")
    };
    let (described, ejected) = (format!("{} at {}", model.arch, model.input_size), named(Role::Eject));
    let found = format!("{described} keeps {} and ejects {ejected}", named(Role::Keep));
    if ejected.is_empty() {
        let cure = "Give its classes their roles with `import`, or train with `--eject`.";
        Finding::failed(Part::Model, format!("{described} ejects none of its classes"), cure)
    } else if is_starter_on_real_rig {
        let cure = "The starter model has seen only simulated pictures. Make one for your crop with `teach`.";
        Finding::warning(Part::Model, found, cure)
    } else {
        Finding::good(Part::Model, found)
    }
}

pub fn gpu(choice: Option<DeviceChoice>) -> Finding {
    let hardware = match Hardware::open(choice) {
        Ok(hardware) => hardware,
        Err(error) => return Finding::error(Part::Gpu, &error),
    };
    let found = format!("the network runs on the {hardware}");
    if choice.is_some() || hardware.device().is_cuda() {
        Finding::good(Part::Gpu, found)
    } else if cfg!(feature = "cuda") {
        let cure = "Check the driver with `nvidia-smi`, and that this user is in the `video` group.";
        Finding::warning(Part::Gpu, format!("no CUDA device answers, so {found}"), cure)
    } else if GPU_SIGNS.iter().any(|sign| Path::new(sign).exists()) {
        Finding::warning(Part::Gpu, format!("{found}, though there is a GPU"), "Build with `--features cuda`.")
    } else {
        Finding::good(Part::Gpu, format!("there is none, so {found}"))
    }
}

/// For valves on the computer's own pins. An encoder that is too fast for them fails the link.
pub fn pins() -> Finding {
    /// At 1 m/s this is a millimetre.
    const NOTICEABLE_US: u64 = 1_000;
    match gpio::timing() {
        timing if timing.p99_late_us < NOTICEABLE_US => Finding::good(Part::Pins, timing),
        timing => {
            Finding::warning(Part::Pins, timing, "Allow real-time priority (ulimit -r 40), or use a valve board.")
        }
    }
}

pub fn priorities(report: &Report) -> Finding {
    match report.denied_privileges() {
        None => Finding::good(Part::Priorities, "real-time priority and locked memory are allowed"),
        Some(denied) => Finding::warning(
            Part::Priorities,
            format!("not allowed: {denied}"),
            "Raise these in /etc/security/limits.conf (rtprio 40, nice -20, memlock unlimited) and log in again.",
        ),
    }
}

pub fn time_budget(rig: &Settings, report: &Report) -> Finding {
    if report.totals.frames_inferred == 0 {
        return Finding::unchecked(Part::TimeBudget, "the network finished no picture");
    }
    let budget = Budget::of(rig);
    let took_ms = report.stages.map(|stage| stage.p99_ms);
    let highest_mm_s = budget.highest_speed(took_ms, 1000.0 / report.per_second(report.totals.frames) as f32);
    let [camera_ms, inference_ms, control_ms, _] = took_ms;
    let found = format!(
        "camera {camera_ms:.0} ms, inference {inference_ms:.0} ms and control {control_ms:.1} ms at worst \
         allow {highest_mm_s} mm/s, and the belt may run at {}",
        budget.speed_mm_s
    );
    let slow = report.stages.iter().filter(|stage| stage.p99_ms > stage.allowed_ms);
    let mut cures: Vec<_> = slow.map(|stage| cure_for(stage.stage)).collect();
    if highest_mm_s < budget.speed_mm_s {
        cures.push("Slow the belt and lower `belt.max_speed_mm_s`, or move the camera farther from the belt's end.");
        Finding::failed(Part::TimeBudget, found, cures.join("\n"))
    } else if cures.is_empty() {
        Finding::good(Part::TimeBudget, found)
    } else {
        Finding::warning(Part::TimeBudget, found, cures.join("\n"))
    }
}

fn cure_for(stage: Stage) -> &'static str {
    match stage {
        Stage::Camera => {
            "Frames come later than `timing.camera_ms`: use a smaller picture or a faster port, or raise it."
        }
        Stage::Inference => "The network passes `timing.inference_ms`: use a GPU or a smaller model, or raise it.",
        Stage::Control => "The control loop passes `timing.control_ms`: allow it real-time priority, or raise it.",
        Stage::Link => "Commands take longer than `timing.link_ms`: check the cable and the adapter, or raise it.",
    }
}
