//! Paints potatoes, clods and stones under soil, on belts and tables, through a camera's flaws.
//!
//! Every class goes through the same outline, mud, light and blur, whether its skin is a photo or comes from code,
//! so that only an object's real look tells its class.

mod body;
mod colour;
mod cut_outs;
mod ellipse;
mod field;
mod layer;
mod lens;
mod light;
mod litter;
mod noise;
mod outline;
mod relief;
mod scene;
mod skin;
mod soil;
mod stage;
mod surface;

pub use body::{Kind, Sprite};
pub use cut_outs::CutOuts;
pub use ellipse::Ellipse;
pub use field::Field;
pub use litter::{hand, haulm};
pub use scene::{Scene, random_scene};
pub use stage::Stage;

#[cfg(test)]
mod tests;
