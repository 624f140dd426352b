//! Results on standard output, for people or as JSON.

use std::fmt::Display;
use std::io::{Write, stdout};

use anyhow::{Context, Result};
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn print(self, result: &(impl Serialize + Display)) -> Result<()> {
        let text = if self.json { serde_json::to_string(result)? } else { result.to_string() };
        writeln!(stdout(), "{text}").context("cannot write to standard output")
    }
}
