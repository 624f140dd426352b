//! Guided calibration and health checks, apart from the terminal or screen that shows them.

pub mod calibrate;
pub mod doctor;
