//! Labelled pictures on disk.

pub mod voc_writer;
