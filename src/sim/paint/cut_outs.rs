//! Photos of single objects, used as skins and outlines.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use image::imageops::FilterType;

use super::body::Kind;
use super::colour::Colour;
use super::layer::Layer;
use super::outline::Outline;
use crate::domain::Size;
use crate::files;

const MAX_CUT_OUTS: usize = 2_000;
/// The longer side of each stored copy, so that a small object is drawn from a small copy and does not alias.
const COPY_SIDES_PX: [u32; 7] = [160, 112, 80, 56, 40, 28, 18];

/// Cut-outs by class. The default has none, and then every object comes from code.
#[derive(Default)]
pub struct CutOuts([Vec<CutOut>; 3]);

impl CutOuts {
    /// Reads the PNG files in `potato/`, `stone/` and `clod/`, except those of the photos in `held_out`.
    ///
    /// A held-out name such as `potato/photo09` matches `potato/photo09.png` and `potato/photo09-03.png`.
    pub fn load(folder: &Path, held_out: &[String]) -> Result<Self> {
        let mut paths = Vec::new();
        for kind in Kind::ALL {
            let class_folder = folder.join(kind.name());
            if kind != Kind::Clod || class_folder.exists() {
                let found = pictures_in(&class_folder)
                    .with_context(|| format!("cannot read the cut-outs in {}", class_folder.display()))?;
                paths.extend(found.into_iter().map(|path| (kind, path)));
            }
        }
        ensure!(paths.len() <= MAX_CUT_OUTS, "{} has more than {MAX_CUT_OUTS} cut-outs", folder.display());
        for name in held_out {
            ensure!(
                paths.iter().any(|(kind, path)| is_from_photo(*kind, path, name)),
                "no cut-out in {} is from `{name}`; name the class and the photo, as in potato/photo09",
                folder.display()
            );
        }
        let mut cut_outs = Self::default();
        for (kind, path) in paths {
            if !held_out.iter().any(|name| is_from_photo(kind, &path, name)) {
                cut_outs.0[kind as usize].push(CutOut::read(&path)?);
            }
        }
        Ok(cut_outs)
    }

    pub(super) fn of(&self, kind: Kind) -> &[CutOut] {
        &self.0[kind as usize]
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }
}

fn pictures_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")));
    ensure!(!paths.is_empty(), "it has no PNG file");
    paths.sort();
    Ok(paths)
}

fn is_from_photo(kind: Kind, path: &Path, photo: &str) -> bool {
    let name = format!("{}/{}", kind.name(), path.file_stem().unwrap_or_default().to_string_lossy());
    name.strip_prefix(photo).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric) && photo.contains('/'))
}

pub(super) struct CutOut {
    /// Largest first.
    copies: Vec<Layer>,
    pub mean: Colour,
    /// The ellipse with the object's moments, as shares of the picture's width and height.
    centre: [f32; 2],
    axes: [[f32; 2]; 2],
    /// In the frame where that ellipse is the unit circle.
    pub outline: Outline,
}

impl CutOut {
    fn read(path: &Path) -> Result<Self> {
        let image = files::read_image(path)?;
        ensure!(image.color().has_alpha(), "{} has no transparency to mark the object's edge", path.display());
        let mut premultiplied = image.into_rgba32f();
        for pixel in premultiplied.pixels_mut() {
            pixel.0 = (Colour(pixel.0).lit(pixel[3])).0;
        }
        let mut image = image::DynamicImage::from(premultiplied);
        let copies = COPY_SIDES_PX.map(|side| {
            if image.width().max(image.height()) > side {
                image = image.resize(side, side, FilterType::CatmullRom);
            }
            let size = Size::new(image.width() as usize, image.height() as usize);
            Layer { size, pixels: image.to_rgba32f().pixels().map(|pixel| Colour(pixel.0)).collect() }
        });
        Self::measure(copies.into()).with_context(|| format!("{} shows no solid object", path.display()))
    }

    fn measure(copies: Vec<Layer>) -> Option<Self> {
        let Layer { size, pixels } = &copies[0];
        let share = |index: usize, count: usize| (index as f32 + 0.5) / count as f32;
        let solid: Vec<_> = (pixels.iter().enumerate().filter(|(_, pixel)| pixel.opacity() > 0.5))
            .map(|(i, _)| [share(i % size.width, size.width), share(i / size.width, size.height)])
            .collect();
        let mean_of = |value: &dyn Fn(&[f32; 2]) -> f32| solid.iter().map(value).sum::<f32>() / solid.len() as f32;
        let centre = [0, 1].map(|axis| mean_of(&|point| point[axis]));
        let moment = |a: usize, b: usize| 4.0 * mean_of(&|point| (point[a] - centre[a]) * (point[b] - centre[b]));
        // The Cholesky factor of the moments maps the unit circle onto their ellipse.
        let width = moment(0, 0).sqrt();
        let shear = moment(0, 1) / width;
        let height = (moment(1, 1) - shear * shear).sqrt();
        if solid.len() < 16 || !(width > 0.0 && height > 0.0) {
            return None;
        }
        let total = pixels.iter().fold(Colour::CLEAR, |sum, pixel| sum + *pixel);
        let (mean, axes) = (total * (1.0 / total.opacity()), [[width, shear], [0.0, height]]);
        let mut cut_out = Self { copies, mean, centre, axes, outline: Outline::from_fn(|_, _| 1.0) };
        cut_out.outline = Outline::from_fn(|x, y| cut_out.reach(x, y));
        Some(cut_out)
    }

    /// How far the object reaches in a direction, past any hole.
    fn reach(&self, x: f32, y: f32) -> f32 {
        let is_solid = |radius: &f32| {
            let [across, down] = self.place(x * radius, y * radius);
            let inside = (0.0..1.0).contains(&across) && (0.0..1.0).contains(&down);
            inside && sample_at_share(&self.copies[0], [across, down]).opacity() > 0.5
        };
        (40..140).rev().map(|step| step as f32 / 100.0).find(is_solid).unwrap_or(0.4)
    }

    fn place(&self, x: f32, y: f32) -> [f32; 2] {
        [0, 1].map(|axis| self.centre[axis] + x * self.axes[0][axis] + y * self.axes[1][axis])
    }

    /// The smallest copy that still has the detail for an object `side_px` long.
    pub fn copy_for(&self, side_px: f32) -> &Layer {
        &self.copies[COPY_SIDES_PX.iter().rposition(|&side| side as f32 >= side_px).unwrap_or(0)]
    }

    /// The colour in a unit direction, at a `depth` from 0 at the centre to 1 at the edge.
    pub fn colour(&self, copy: &Layer, [x, y]: [f32; 2], depth: f32) -> Colour {
        // The outermost pixels carry the photo's background, which would mark the class.
        let radius = 0.96 * depth.min(1.0) * self.outline.radius_towards(x, y);
        let colour = sample_at_share(copy, self.place(x * radius, y * radius)).over(self.mean * 0.02);
        colour * (1.0 / colour.opacity())
    }
}

fn sample_at_share(layer: &Layer, [across, down]: [f32; 2]) -> Colour {
    layer.sample(across * layer.size.width as f32, down * layer.size.height as f32)
}
