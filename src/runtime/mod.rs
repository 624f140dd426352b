//! What drives the control core: recordings and the simulator in virtual time, or a live rig on threads.

mod audit;
mod capture;
mod control_loop;
mod inference;
pub mod replay;
mod report;
mod sorter;
mod trial;
pub mod virtual_rig;

pub use inference::Inference;
pub use report::{Percentiles, Report};
pub use sorter::{Hardware, Sorter, Stopped};
pub use trial::{Trial, run_trial};
