//! Networks. Each is written once as a [`Graph`], which training, the compiled plans and export all walk.
//!
//! [`Arch::graph_of`] makes one from an architecture and its [`Parts`]. Every network takes RGB bytes, and scales
//! them itself; [`Head::fit`] says how its authors size a picture.
//!
//! **Inference** gives every architecture's predictions as YOLOX does: for each of [`Graph::cells`], the centre's
//! offset and the logarithms of the size, both in strides, then the logits of objectness and of the classes. The graph
//! converts other heads' boxes, and gives them an objectness of exactly 1.
//!
//! **Training** calls [`Trainable::forward`], or [`Trainable::forward_with`] to add [`Denoising`] queries. It gives one
//! tensor of image, row, number, which [`Graph::head`] explains. The loss is computed on the host, its slopes are
//! carried back through that tensor, and [`Trainable::update_with`] takes the step.
//!
//! [`Resident`] infers node by node, to carry a prediction's gradient back to the features.

mod arch;
pub mod archive;
mod autograd;
mod builder;
pub mod checkpoint;
pub mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod designs;
mod graph;
mod hardware;
mod head;
mod kernels;
mod layer;
mod lively;
pub mod onnx;
mod operand;
mod part;
mod plain;
mod program;
pub mod reference;
mod resident;
mod trainable;
mod weights;

pub use arch::{Arch, Attention};
pub use graph::Graph;
pub use hardware::{DeviceChoice, Hardware};
pub use head::{Cell, DECODER_LAYERS, DISTANCE_BINS, Denoising, Fit, Head, NoisyLabel};
pub use kernels::{Map, Rule, Update};
pub use part::{Part, Parts};
pub use resident::Resident;
pub use trainable::{Restraint, Trainable};
pub use weights::Weights;

/// A cell's predictions start with x, y, width and height; then come objectness and the classes.
pub const OBJECTNESS: usize = 4;
pub const FIRST_CLASS: usize = 5;

#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
