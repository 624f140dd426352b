//! Controller for optical potato sorting. `docs/architecture.md` shows how the parts fit.

pub mod cli;

pub mod dataset;

pub mod domain;

pub mod files;

pub mod sim;
