//! Refuses, before any work is done, an output that would replace a file of another kind.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::vision::Model;

/// A bundle may replace a bundle and nothing else, not even the checkpoint that it came from.
pub fn ensure_fit_for_bundle(path: &Path) -> Result<()> {
    ensure_names_a_file(path)?;
    let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
    ensure!(!has_content || Model::is_bundle(path), "{} is not a model bundle, so it is not replaced", path.display());
    Ok(())
}

/// Any other file is replaced only if its name ends as such a file's does.
pub fn ensure_fit_for(extension: &str, path: &Path) -> Result<()> {
    ensure_names_a_file(path)?;
    let has_content = path.metadata().is_ok_and(|file| file.len() > 0);
    ensure!(
        !has_content || path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension)),
        "{} is no .{extension} file, and would be replaced; write elsewhere",
        path.display()
    );
    Ok(())
}

fn ensure_names_a_file(path: &Path) -> Result<()> {
    let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(!is_folder, "{} is a folder; name a file", path.display());
    Ok(())
}
