//! A configuration that is still being measured, and saving values into it with its comments and layout kept.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{Config, explain};
use crate::files;

pub struct Draft {
    pub path: PathBuf,
    pub config: Config,
    /// The required keys that it lacks. `config` has the reference rig's values for them.
    pub unmeasured: Vec<String>,
    /// Why it cannot be sorted with yet.
    pub unfit: Option<String>,
    /// The file as it was before the first change.
    pub backup: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub key: String,
    /// `None` where the file did not have the key.
    pub old: Option<toml::Value>,
    pub new: toml::Value,
}

impl Draft {
    /// Each value must be in its range, but they may still contradict one another.
    pub fn open(path: &Path) -> Result<Self> {
        let draft = Self::parse(path, &files::read_text(path, 1)?);
        draft.with_context(|| format!("cannot use the configuration {}", path.display()))
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        let (config, unmeasured) = Config::parse_incomplete(text)?;
        config.control().values_out_of_range().into_result().map_err(|problems| explain::problems(text, &problems))?;
        let unfit = Config::parse(text).err().map(|error| format!("{error:#}"));
        Ok(Self { path: path.to_owned(), config: config.read_from(path), unmeasured, unfit, backup: None })
    }

    pub fn ensure_writable(&self) -> Result<()> {
        let opened = fs::File::options().append(true).open(&self.path);
        let metadata = opened.and_then(|file| file.metadata());
        let metadata = metadata.with_context(|| format!("cannot write {}", self.path.display()))?;
        ensure!(metadata.is_file() && !metadata.permissions().readonly(), "{} is read-only", self.path.display());
        Ok(())
    }

    /// Sets all of the values or none, each by its dotted key. Edits made to the file since it was opened are kept.
    pub fn save(&mut self, values: &[(&str, toml::Value)]) -> Result<Vec<Change>> {
        let (bytes, text) = (files::read_bytes(&self.path, 1)?, files::read_text(&self.path, 1)?);
        let failure = || format!("cannot save into {}", self.path.display());
        let (edited, changes) = edited(&text, values).with_context(failure)?;
        let saved = Self::parse(&self.path, &edited).with_context(failure)?;
        if !changes.is_empty() {
            self.ensure_writable()?;
            let permissions = fs::metadata(&self.path).with_context(failure)?.permissions();
            let write = |path: &Path, bytes: &[u8]| {
                files::replace(path, |file| {
                    file.get_ref().set_permissions(permissions.clone())?;
                    Ok(file.write_all(bytes)?)
                })
            };
            if self.backup.is_none() {
                let mut names = (1..).map(|number| self.path.with_added_extension(format!("before-{number}")));
                let backup = names.find(|name| name.symlink_metadata().is_err()).with_context(failure)?;
                write(&backup, &bytes)?;
                self.backup = Some(backup);
            }
            write(&self.path, &encoded_like(&bytes, &edited))?;
        }
        *self = Self { backup: self.backup.take(), ..saved };
        Ok(changes)
    }
}

fn edited(text: &str, values: &[(&str, toml::Value)]) -> Result<(String, Vec<Change>)> {
    let before =
        toml::Value::from(toml::from_str::<toml::Table>(text).map_err(|error| explain::toml_error(text, &error))?);
    let (mut document, mut changes) = (text.parse::<DocumentMut>()?, Vec::new());
    for (key, new) in values {
        let old = key.split('.').try_fold(&before, |value, name| value.get(name));
        let number = |value: &toml::Value| value.as_float().or(value.as_integer().map(|whole| whole as f64));
        if !old.is_some_and(|old| old == new || number(old).is_some_and(|old| Some(old) == number(new))) {
            set(document.as_table_mut(), key, new.to_string().parse()?)?;
            changes.push(Change { key: (*key).to_owned(), old: old.cloned(), new: new.clone() });
        }
    }
    let unix = document.to_string().replace("\r\n", "\n");
    let is_windows = 2 * text.matches("\r\n").count() > text.matches('\n').count();
    Ok((if is_windows { unix.replace('\n', "\r\n") } else { unix }, changes))
}

fn set(table: &mut dyn TableLike, dotted_key: &str, mut new: toml_edit::Value) -> Result<()> {
    if let Some((section, key)) = dotted_key.split_once('.') {
        if !table.contains_key(section) {
            table.insert(section, Item::Table(Table::new()));
        }
        let inner = table.get_mut(section).and_then(Item::as_table_like_mut);
        return set(inner.with_context(|| format!("`{section}` is not a section"))?, key, new);
    }
    match table.get_mut(dotted_key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => _ = table.insert(dotted_key, Item::Value(new)),
    }
    Ok(())
}

/// With the byte-order mark of `original`, and in the encoding that it names.
fn encoded_like(original: &[u8], text: &str) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match original {
        [0xff, 0xfe, ..] => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xef, 0xbb, 0xbf, ..] => marked.into_bytes(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REFERENCE: &str = include_str!("../../configs/reference-rig.toml");

    fn draft(bytes: &[u8]) -> (tempfile::TempDir, Draft) {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("rig.toml"), bytes).unwrap();
        let draft = Draft::open(&folder.path().join("rig.toml")).unwrap();
        (folder, draft)
    }

    #[test]
    fn only_the_values_change_in_any_encoding_and_the_old_file_is_kept() {
        let expected = REFERENCE.replace("margin_mm = 48 #", "margin_mm = 51.5 #").replace(
            "fps = 55\n",
            "fps = 55\n\n[camera.optics]\nfocal_px = [700.0, 700.0]\ncentre_px = [320.0, 240.0]\n",
        );
        let values = [
            ("camera.margin_mm", 51.5.into()),
            ("belt.width_mm", 800.0.into()),
            ("camera.optics.focal_px", vec![700.0, 700.0].into()),
            ("camera.optics.centre_px", vec![320.0, 240.0].into()),
        ];
        for (mark, newline) in [(&b""[..], "\n"), (b"", "\r\n"), (b"\xef\xbb\xbf", "\r\n"), (b"\xff\xfe", "\r\n")] {
            let stored = |text: &str| encoded_like(mark, &text.replace('\n', newline));
            let (_folder, mut draft) = draft(&stored(REFERENCE));
            assert_eq!(draft.save(&values[..1]).unwrap()[0].old, Some(48.into()));
            assert_eq!(draft.save(&values).unwrap().len(), 2);
            assert_eq!(files::read_text(&draft.path, 1).unwrap(), expected.replace('\n', newline));
            assert_eq!(fs::read(&draft.path).unwrap(), stored(&expected));
            assert_eq!(fs::read(draft.backup.unwrap()).unwrap(), stored(REFERENCE));
        }
    }

    #[test]
    fn inline_tables_dotted_keys_and_missing_sections_take_values() {
        for camera in ["camera = { fps = 30 } # mine", "camera.fps = 30 # mine", "# mine"] {
            let (_folder, mut draft) = draft(format!("version = 1\n{camera}\n").as_bytes());
            let optics =
                [("camera.optics.focal_px", vec![700; 2].into()), ("camera.optics.centre_px", vec![300; 2].into())];
            draft.save(&[&optics[..], &[("belt.end_mm", 900.into())]].concat()).unwrap();
            assert_eq!((draft.config.belt.end_mm, draft.config.camera.optics.unwrap().focal_px), (900.0, [700.0; 2]));
            assert!(fs::read_to_string(&draft.path).unwrap().contains("# mine"));
            assert!(
                draft.unfit.unwrap().contains("`belt.width_mm`") && !draft.unmeasured.contains(&"belt.end_mm".into())
            );
        }
    }

    #[test]
    fn a_value_out_of_range_saves_nothing() {
        let (folder, mut draft) = draft(REFERENCE.as_bytes());
        let error = draft.save(&[("camera.margin_mm", 50.into()), ("belt.end_mm", f64::NAN.into())]).unwrap_err();
        assert!(format!("{error:#}").contains("`belt.end_mm` is NaN"), "{error:#}");
        assert_eq!(fs::read_to_string(&draft.path).unwrap(), REFERENCE);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
