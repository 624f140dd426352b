//! YOLO's `data.yaml`, whose paths are seldom right for the machine that reads them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::read_text;
use super::tree::folder_of;
use crate::dataset::ReadOptions;
use crate::dataset::layout::{self, TEST, TRAIN, VAL};

pub struct YoloSettings {
    pub file: PathBuf,
    pub names: Vec<String>,
    pub has_keypoints: bool,
    pub sources: Vec<Source>,
}

/// A folder or list of pictures that belongs to a split.
pub struct Source {
    pub split: &'static str,
    pub written: String,
    /// With links resolved.
    pub found: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Outline {
    names: Option<serde_json::Value>,
    nc: Option<String>,
    kpt_shape: Option<IgnoredAny>,
    path: Option<String>,
    train: Option<Paths>,
    #[serde(alias = "valid", alias = "validation")]
    val: Option<Paths>,
    test: Option<Paths>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a split must be a path or a list of paths")]
enum Paths {
    One(String),
    Several(Vec<String>),
}

/// Read apart, and as text, so that classes named `no` or `1` keep their names.
#[derive(Deserialize)]
struct Names<T> {
    names: T,
}

impl YoloSettings {
    /// `None` is some other program's file.
    pub fn read(file: &Path, options: &ReadOptions) -> Result<Option<Self>> {
        let text = read_text(file, options)?;
        if !text.contains("names") {
            return Ok(None);
        }
        let outline: Outline = parse(&text)?;
        let names: Vec<String> = match &outline.names {
            None => return Ok(None),
            Some(serde_json::Value::Object(_)) => {
                let numbered = parse::<Names<BTreeMap<String, String>>>(&text)?.names;
                let name =
                    |n: usize| numbered.get(&n.to_string()).cloned().with_context(|| format!("class {n} has no name"));
                (0..numbered.len()).map(name).collect::<Result<_>>()?
            }
            Some(_) => parse::<Names<_>>(&text)?.names,
        };
        let count = outline.nc.unwrap_or(names.len().to_string());
        ensure!(count.trim().parse() == Ok(names.len() as f32), "nc is {count}, but it has {} names", names.len());
        let mut sources = Vec::new();
        for (split, paths) in [(TRAIN, outline.train), (VAL, outline.val), (TEST, outline.test)] {
            let paths = match paths {
                Some(Paths::One(path)) => vec![path],
                Some(Paths::Several(paths)) => paths,
                None => continue,
            };
            sources.extend(paths.into_iter().filter(|path| !path.trim().is_empty()).map(|written| Source {
                found: locate(folder_of(file), outline.path.as_deref(), &written),
                split,
                written,
            }));
        }
        Ok(Some(Self { file: file.to_owned(), names, has_keypoints: outline.kpt_shape.is_some(), sources }))
    }

    /// The file's own folder, unless its pictures are elsewhere: then the folder that holds them and their labels.
    pub fn root(&self) -> PathBuf {
        let own = folder_of(&self.file);
        let real = own.canonicalize().unwrap_or_default();
        let found: Vec<_> = self.sources.iter().filter_map(|source| source.found.as_deref()).collect();
        let holds_all = |folder: &Path| found.iter().all(|path| path.starts_with(folder));
        let is_below_root =
            |folder: &Path| folder.is_file() || folder.iter().rev().take(2).any(|part| part == "images");
        match found.first() {
            Some(first) if !holds_all(&real) => {
                first.ancestors().find(|folder| holds_all(folder) && !is_below_root(folder)).unwrap_or(own).to_owned()
            }
            _ => own.to_owned(),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    // The library goes on to quote the lines round the fault.
    let first_line =
        |error: String| anyhow!("{}", error.lines().next().unwrap_or_default().trim_start_matches("error: "));
    serde_saphyr::from_str(text).map_err(|error| first_line(error.to_string())).context("it is not valid YOLO settings")
}

/// Beside the file if it can be: Roboflow's `../train/images` means that, and a copied set still names the original.
fn locate(folder: &Path, base: Option<&str>, written: &str) -> Option<PathBuf> {
    let (parts, slashed) = (layout::parts(written), written.trim().replace('\\', "/"));
    let ending = |skipped: usize| folder.join(parts[skipped..].join("/"));
    // A bare `images` would match the wrong split's folder.
    let endings = (1..parts.len()).filter(|&skipped| parts[skipped..] != ["images"] || !slashed.contains(".."));
    let based = base.map(|base| folder.join(base.replace('\\', "/")).join(&slashed));
    let mut candidates = [ending(0)].into_iter().chain(endings.map(ending)).chain(based).chain([folder.join(&slashed)]);
    candidates.find_map(|path| path.canonicalize().ok())
}
