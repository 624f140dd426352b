//! Networks. Each is written once as a [`Graph`], which training, the compiled plans and export all walk.

mod arch;
pub mod archive;
mod autograd;
pub mod checkpoint;
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod graph;
mod hardware;
mod kernels;
mod lively;
pub mod onnx;
mod program;
pub mod reference;
mod trainable;
mod weights;
mod yolox;

pub use arch::{Arch, Attention};
pub use graph::{Cell, Graph};
pub use hardware::{DeviceChoice, Hardware};
pub use kernels::{Map, Rule, Update};
pub use trainable::Trainable;
pub use weights::Weights;

/// A cell's predictions start with x, y, width and height; then come objectness and the classes.
pub const OBJECTNESS: usize = 4;
pub const FIRST_CLASS: usize = 5;

#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
