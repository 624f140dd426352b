use std::fmt;

use serde::Serialize;

/// In the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Camera,
    Picture,
    Link,
    Pins,
    Encoder,
    Air,
    Switches,
    Model,
    Gpu,
    Priorities,
    TimeBudget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Good,
    Unchecked,
    /// The rig will sort, but not as well as it could.
    Warning,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub part: Part,
    pub verdict: Verdict,
    pub found: String,
    pub cure: Option<String>,
}

impl Finding {
    pub fn good(part: Part, found: impl fmt::Display) -> Self {
        Self { part, verdict: Verdict::Good, found: found.to_string(), cure: None }
    }

    pub fn unchecked(part: Part, why: impl fmt::Display) -> Self {
        Self { verdict: Verdict::Unchecked, ..Self::good(part, why) }
    }

    pub fn warning(part: Part, found: impl fmt::Display, cure: impl fmt::Display) -> Self {
        Self { verdict: Verdict::Warning, cure: Some(cure.to_string()), ..Self::good(part, found) }
    }

    pub fn failed(part: Part, found: impl fmt::Display, cure: impl fmt::Display) -> Self {
        Self { verdict: Verdict::Failed, ..Self::warning(part, found, cure) }
    }

    /// From a message that gives its cure on a line of its own, or after a semicolon, as most of the sorter's do.
    pub fn error(part: Part, message: &impl fmt::Display) -> Self {
        let message = format!("{message:#}").replace(", then arm again", "");
        let usual_cure = match part {
            Part::Model => "Name a bundle with `--model`. `teach`, `train` and `import` each make one.",
            Part::Gpu => "Check the driver with `nvidia-smi`, or use `--device cpu`.",
            Part::Camera => "Check its cable and power, and the `[capture]` section.",
            _ => "Check its wiring, and the `[board]` or `[gpio]` section.",
        };
        let (found, cure) = message.split_once('\n').or(message.split_once("; ")).unwrap_or((&message, usual_cure));
        Self::failed(part, found, cure)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Good => "ok",
            Verdict::Unchecked => "unchecked",
            Verdict::Warning => "warning",
            Verdict::Failed => "FAILED",
        };
        let part = match self.part {
            Part::Gpu => "GPU".to_owned(),
            Part::TimeBudget => "time budget".to_owned(),
            part => format!("{part:?}").to_lowercase(),
        };
        write!(f, "{verdict:<11}{part:<13}{}", self.found)?;
        self.cure.iter().flat_map(|cure| cure.lines()).try_for_each(|line| write!(f, "\n{:24}> {line}", ""))
    }
}
