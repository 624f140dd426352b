//! What is wrong or odd in a data set, and where.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    pub kind: Kind,
    pub file: PathBuf,
    pub message: String,
}

/// Errors, which stop a set from being used, come first. The rest are warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    BadFile,
    BadObject,
    UnknownClass,
    MissingPicture,
    BadPicture,
    WrongSize,
    LabelledTwice,

    SuspectClass,
    UnusedClass,
    Leak,
    Unlabelled,
    InNoSplit,
    LeftOut,
    Clipped,
    Doubled,
    NoSize,
    Turned,
}

impl Kind {
    pub fn is_error(self) -> bool {
        self <= Self::LabelledTwice
    }

    pub fn at(self, file: &Path, message: impl Display) -> Problem {
        Problem { kind: self, file: file.to_owned(), message: format!("{message:#}") }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.file.display(), self.message)
    }
}

/// The first warning of each kind, with the number of others. Each suspect class name gets a line of its own.
pub fn cautions(problems: &[Problem]) -> Vec<String> {
    let mut alike = BTreeMap::new();
    for problem in problems.iter().filter(|problem| !problem.kind.is_error()) {
        let subject = (problem.kind == Kind::SuspectClass).then_some(&problem.message);
        alike.entry((problem.kind, subject)).or_insert((problem, 0)).1 += 1;
    }
    let line = |(first, count): (&Problem, usize)| match count - 1 {
        0 => format!("warning: {first}"),
        more => format!("warning: {first} (and {more} more like it, which `dataset check` names)"),
    };
    alike.into_values().map(line).collect()
}
