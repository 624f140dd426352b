//! The arguments of every command that reads labelled pictures.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use encoding_rs::Encoding;

use crate::dataset::{Dataset, Format, ReadOptions};

#[derive(Args)]
pub struct DatasetArgs {
    /// A folder or label file: VOC, COCO, YOLO, LabelMe or CVAT
    #[arg(id = "dataset", value_name = "DATASET")]
    pub path: PathBuf,
    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Args)]
pub struct ReadArgs {
    /// Where the pictures are [default: with the labels, or in an images folder beside them]
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    images: Option<PathBuf>,
    /// Of label files that are not Unicode, such as shift_jis or windows-1252
    #[arg(long, value_parser = encoding, help_heading = HEADING)]
    encoding: Option<&'static Encoding>,
    /// Which labels to read, where a folder has several formats
    #[arg(long, value_enum, value_name = "FORMAT", help_heading = HEADING)]
    label_format: Option<Format>,
    /// The set's classes, in order; any other name is an error
    #[arg(long, value_delimiter = ',', value_name = "CLASS,...", help_heading = HEADING)]
    known_classes: Vec<String>,
    /// Read a name as another class, as in rock=stone
    #[arg(long, value_delimiter = ',', value_name = "NAME=CLASS,...", value_parser = alias, help_heading = HEADING)]
    alias: Vec<(String, String)>,
    /// Take pictures that have no labels to be empty, and use them
    #[arg(long, help_heading = HEADING)]
    unlabelled_as_empty: bool,
}

const HEADING: &str = "Reading the data set";

impl DatasetArgs {
    /// Refuses a set that has errors, and prints its warnings.
    pub fn open(&self) -> Result<Dataset> {
        self.open_for(false)
    }

    /// As [`Self::open`]. With `labels_only`, the pictures need not exist.
    pub fn open_for(&self, labels_only: bool) -> Result<Dataset> {
        self.reading.open(&self.path, labels_only)
    }
}

impl ReadArgs {
    pub fn open(&self, path: &Path, labels_only: bool) -> Result<Dataset> {
        let dataset = Dataset::open_with(path, &ReadOptions { labels_only, ..self.options() })?;
        dataset.cautions.iter().for_each(|caution| eprintln!("{caution}"));
        Ok(dataset)
    }

    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            images: self.images.clone(),
            labels_only: false,
            encoding: self.encoding,
            format: self.label_format,
            known_classes: self.known_classes.clone(),
            aliases: self.alias.clone(),
            unlabelled_as_empty: self.unlabelled_as_empty,
        }
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    // Python's name for Japanese Windows, which the web's list lacks.
    let label = if label.eq_ignore_ascii_case("cp932") { "shift_jis" } else { label };
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or("known names include shift_jis, gbk and windows-1252")
}

fn alias(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, class)| !name.trim().is_empty() && !class.trim().is_empty());
    pair.map(|(name, class)| (name.to_owned(), class.to_owned())).ok_or("write a name and its class, as in rock=stone")
}
