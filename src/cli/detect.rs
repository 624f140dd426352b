//! `detect`: objects in pictures.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use rayon::prelude::*;
use serde::Serialize;

use super::Output;
use super::model_args::{ModelArgs, between};
use crate::domain::Size;
use crate::files;
use crate::vision::{Detector, DetectorOptions, draw};

#[derive(Args)]
pub struct Detect {
    /// JPEG, PNG or BMP files
    #[arg(required = true, value_name = "IMAGE")]
    images: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    /// The network's input, each side a multiple of 32 [default: the model's]
    #[arg(long, value_name = "WxH")]
    size: Option<Size>,
    /// The least score [default: the model's]
    #[arg(long, value_parser = between(0.0, 1.0))]
    conf: Option<f32>,
    /// Of two boxes that overlap by more than this, of any classes, the weaker goes [default: the model's]
    #[arg(long, value_parser = between(0.0, 1.0))]
    nms: Option<f32>,
    /// Write each picture into this folder with its detections drawn
    #[arg(long, value_name = "DIR")]
    draw: Option<PathBuf>,
}

#[derive(Serialize)]
struct Found<'a> {
    image: &'a str,
    class: &'a str,
    class_id: usize,
    score: f32,
    #[serde(rename = "box")]
    corners: [f32; 4],
}

impl Detect {
    pub fn run(self, output: Output) -> Result<()> {
        let drawings = self.draw.as_deref().map(|folder| drawing_paths(folder, &self.images)).transpose()?;
        let model = self.model.load()?;
        let options =
            DetectorOptions { size: self.size, confidence: self.conf, nms_iou: self.nms, ..self.model.options() };
        let mut detector = Detector::new(&model, &options)?;
        // Decoding takes as long as a small network, so several pictures are decoded at once.
        let decoded = self
            .images
            .chunks(rayon::current_num_threads())
            .flat_map(|paths| paths.par_iter().map(|path| files::read_picture(path)).collect::<Vec<_>>());
        for (n, (path, picture)) in self.images.iter().zip(decoded).enumerate() {
            let (mut picture, image) = (picture?, path.file_name().unwrap_or_default().to_string_lossy());
            let detections = detector
                .detect(&picture)
                .with_context(|| format!("{} failed on {}", self.model.name().display(), path.display()))?;
            for found in &detections {
                let (class, corners) = (&model.classes[found.class_id].name, found.bounds.corners());
                output.print(&Found { image: &image, class, class_id: found.class_id, score: found.score, corners })?;
            }
            if detections.is_empty() {
                eprintln!("{image}: nothing found");
            }
            if let Some(drawings) = &drawings {
                draw(&mut picture, &detections, &model.classes);
                files::write_picture(&drawings[n], &picture)?;
            }
        }
        Ok(())
    }
}

/// Each keeps its picture's name. None may replace a picture that was given, or another drawing.
fn drawing_paths(folder: &Path, images: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let originals: HashSet<_> = images.iter().filter_map(|image| image.canonicalize().ok()).collect();
    let mut taken = HashSet::new();
    let path = |image: &PathBuf| {
        let mut name = PathBuf::from(image.file_name().unwrap_or_default());
        if !image::ImageFormat::from_path(&name).is_ok_and(|format| format.writing_enabled()) {
            name.add_extension("png");
        }
        let (stem, extension) =
            (name.file_stem().unwrap_or_default().display(), name.extension().unwrap_or_default().display());
        let (mut path, mut copy) = (folder.join(&name), 1);
        while !taken.insert(path.clone()) {
            copy += 1;
            path = folder.join(format!("{stem}-{copy}.{extension}"));
        }
        let replaces = path.canonicalize().is_ok_and(|path| originals.contains(&path));
        ensure!(!replaces, "drawing would replace {}; give --draw another folder", path.display());
        Ok(path)
    };
    images.iter().map(path).collect()
}

impl fmt::Display for Found<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x0, y0, x1, y1] = self.corners;
        write!(f, "{}: {} {:.2} at ({x0:.0}, {y0:.0}) to ({x1:.0}, {y1:.0})", self.image, self.class, self.score)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drawing_replaces_neither_an_original_nor_another_drawing() {
        let folder = tempfile::tempdir().unwrap();
        let images = ["x/a.jpg", "y/a.jpg", "b"].map(PathBuf::from);
        let wanted = ["a.jpg", "a-2.jpg", "b.png"].map(|name| folder.path().join(name));
        assert_eq!(drawing_paths(folder.path(), &images).unwrap(), wanted);
        std::fs::write(&wanted[0], "").unwrap();
        assert!(drawing_paths(folder.path(), &wanted).unwrap_err().to_string().contains("would replace"));
    }
}
