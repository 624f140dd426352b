//! Writes a PASCAL VOC data set.

use std::fmt::Write;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jpeg_encoder::{ColorType, Encoder};
use tempfile::TempDir;

use super::voc::{ANNOTATIONS, PICTURES, SPLITS};
use crate::domain::{Class, Label, Picture, Size};

/// Fills a draft folder, from any number of threads. The set appears whole when it is finished, or not at all.
pub struct VocWriter {
    draft: TempDir,
    destination: PathBuf,
    classes: Vec<Class>,
}

impl VocWriter {
    /// Refuses a destination that holds anything.
    pub fn create(destination: &Path, classes: Vec<Class>) -> Result<Self> {
        let create = || -> Result<Self> {
            let destination = std::path::absolute(destination)?;
            let is_free = !destination.exists() || fs::read_dir(&destination)?.next().is_none();
            ensure!(is_free, "the folder is not empty; name a new one");
            let parent = destination.parent().context("it has no parent folder")?;
            fs::create_dir_all(parent)?;
            let draft = tempfile::Builder::new()
                .prefix(".draft-")
                .permissions(Permissions::from_mode(0o777))
                .tempdir_in(parent)?;
            for folder in [PICTURES, ANNOTATIONS, SPLITS] {
                fs::create_dir_all(draft.path().join(folder))?;
            }
            Ok(Self { draft, destination, classes })
        };
        create().with_context(|| failure(destination))
    }

    pub fn add(&self, name: &str, picture: &Picture, jpeg_quality: u8, labels: &[Label]) -> Result<()> {
        let add = || -> Result<()> {
            let mut jpeg = Vec::new();
            let (width, height) = (picture.width().try_into()?, picture.height().try_into()?);
            Encoder::new(&mut jpeg, jpeg_quality).encode(picture, width, height, ColorType::Rgb)?;
            self.write(PICTURES, &format!("{name}.jpg"), &jpeg)?;
            self.write(
                ANNOTATIONS,
                &format!("{name}.xml"),
                self.annotation(name, Size::of(picture), labels)?.as_bytes(),
            )
        };
        add().with_context(|| failure(&self.destination))
    }

    /// Lists the pictures of each named split, and moves the set into place.
    pub fn finish(self, splits: &[(&str, &[String])]) -> Result<()> {
        let finish = || -> Result<()> {
            for (split, names) in splits {
                let lines: String = names.iter().flat_map(|name| [name, "\n"]).collect();
                self.write(SPLITS, &format!("{split}.txt"), lines.as_bytes())?;
            }
            // One flush for the whole set: one for each file would take longer than painting it.
            nix::unistd::syncfs(File::open(self.draft.path())?)?;
            Ok(fs::rename(self.draft.path(), &self.destination)?)
        };
        finish().with_context(|| failure(&self.destination))
    }

    fn write(&self, folder: &str, file: &str, content: &[u8]) -> Result<()> {
        Ok(fs::write(self.draft.path().join(folder).join(file), content)?)
    }

    fn annotation(&self, name: &str, size: Size, labels: &[Label]) -> Result<String> {
        let Size { width, height } = size;
        let mut xml = format!("<annotation>\n  <filename>{}.jpg</filename>\n", escaped(name));
        writeln!(xml, "  <size><width>{width}</width><height>{height}</height><depth>3</depth></size>")?;
        for label in labels {
            let class = self.classes.get(label.class_id).context("a label's class is not in the class list")?;
            // VOC counts pixels from 1, and includes both ends.
            let [x0, y0, x1, y1] = label.bounds.clipped(size).corners();
            let (class, difficult, xmin, ymin) = (escaped(&class.name), u8::from(label.difficult), x0 + 1.0, y0 + 1.0);
            writeln!(
                xml,
                "  <object><name>{class}</name><difficult>{difficult}</difficult><bndbox>\
                 <xmin>{xmin}</xmin><ymin>{ymin}</ymin><xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
            )?;
        }
        Ok(xml + "</annotation>\n")
    }
}

fn failure(destination: &Path) -> String {
    format!("cannot write a data set to {}", destination.display())
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
