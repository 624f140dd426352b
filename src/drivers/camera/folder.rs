//! A folder of pictures as footage, one for each frame.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::player::{Cut, Footage};
use super::{Damaged, Frame, Needs, ensure_size};
use crate::files;

pub struct Folder {
    paths: Vec<PathBuf>,
    next: usize,
    needs: Needs,
}

impl Folder {
    pub fn open(folder: &Path, needs: &Needs) -> Result<Self> {
        let paths = files::pictures_in(folder)?;
        let first = paths.first().context("it holds no JPEG, PNG or BMP file")?;
        let readable = paths.iter().find(|path| files::picture_size(path).is_ok()).unwrap_or(first);
        ensure_size(files::picture_size(readable)?, needs.size).with_context(|| readable.display().to_string())?;
        Ok(Self { paths, next: 0, needs: *needs })
    }
}

impl Footage for Folder {
    fn next_cut(&mut self, _: Duration) -> Result<Cut> {
        let time_us = (self.next as f64 * self.needs.period_us()).round() as u64;
        let Some(path) = self.paths.get(self.next).cloned() else { return Ok(Cut::End { length_us: time_us }) };
        self.next += 1;
        let Ok(size) = files::picture_size(&path) else { return Ok(Cut::Damaged) };
        ensure_size(size, self.needs.size).with_context(|| path.display().to_string())?;
        let develop = move || files::read_picture(&path).map_err(|error| Damaged(format!("{error:#}")).into());
        Ok(Cut::Frame(Frame::new(time_us, develop)))
    }

    fn rewind(&mut self) -> Result<()> {
        self.next = 0;
        Ok(())
    }
}
