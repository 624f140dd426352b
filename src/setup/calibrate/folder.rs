//! The board's views from saved pictures, in the three folders that a live `map` step leaves.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use image::ImageFormat;
use potato_sorter_calibration::BoardView;
use rayon::prelude::*;

use super::Person;
use crate::domain::{Picture, Size};
use crate::files;

pub const HELD: &str = "held";
pub const CARRIED: &str = "carried";
pub const TAPED: &str = "taped";
const MOST_PICTURES: usize = 1000;

pub struct Views {
    pub held: Vec<BoardView>,
    pub carried: Vec<BoardView>,
    pub taped: [BoardView; 2],
    /// One with the board on the belt.
    pub backdrop: Picture,
}

pub fn read(root: &Path, size: Size, person: &mut dyn Person) -> Result<Views> {
    let [held, carried, taped] = [pictures(root, HELD)?, pictures(root, CARRIED)?, pictures(root, TAPED)?];
    let find = |path: &PathBuf| {
        let picture = files::read_image(path)?.into_luma8();
        let found = Size::new(picture.width() as usize, picture.height() as usize);
        ensure!(found == size, "{} is {found}, but `camera.size` is {size}", path.display());
        Ok(BoardView::find(&picture))
    };
    let whole = |path: &PathBuf| {
        let view = find(path)?.filter(|view| view.is_whole);
        view.with_context(|| format!("{} does not show the whole board; take it again, or remove it", path.display()))
    };
    let found: Vec<_> = held.par_iter().map(find).collect::<Result<_>>()?;
    for (path, _) in held.iter().zip(&found).filter(|(_, view)| view.is_none()) {
        person.tell(&format!("No board shows in {}, so it is left out.", path.display()));
    }
    let taped = taped.par_iter().map(whole).collect::<Result<Vec<_>>>()?.try_into().map_err(|_| {
        anyhow!("{} must hold two pictures, with the board near each edge of the belt", root.join(TAPED).display())
    })?;
    Ok(Views {
        held: found.into_iter().flatten().collect(),
        backdrop: files::read_picture(&carried[carried.len() / 2])?,
        carried: carried.par_iter().map(whole).collect::<Result<_>>()?,
        taped,
    })
}

/// At least one, with 2 before 10.
fn pictures(root: &Path, name: &str) -> Result<Vec<PathBuf>> {
    let is_named = |path: &PathBuf| path.file_name().is_some_and(|found| found.eq_ignore_ascii_case(name));
    let folder = entries(root)?.into_iter().find(is_named).with_context(|| {
        format!("{} has no folder `{name}`; it needs `{HELD}`, `{CARRIED}` and `{TAPED}`", root.display())
    })?;
    let mut paths = entries(&folder)?;
    paths.retain(|path| ImageFormat::from_path(path).is_ok());
    ensure!((1..=MOST_PICTURES).contains(&paths.len()), "{} must hold 1 to {MOST_PICTURES} pictures", folder.display());
    alphanumeric_sort::sort_path_slice(&mut paths);
    Ok(paths)
}

/// Without the hidden files that other systems leave.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let shown = entries.into_iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    Ok(shown.map(|entry| entry.path()).collect())
}
