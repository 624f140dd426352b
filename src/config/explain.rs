//! Words for what is wrong with a configuration, with the line that it is on.

use anyhow::{Error, anyhow};
use toml::de::DeTable;

use super::Config;
use crate::control::{Problem, Problems};

const LONGEST_QUOTE: usize = 80;

pub fn toml_error(text: &str, error: &toml::de::Error) -> Error {
    let message = error.message().trim();
    let cause = unknown_name(message).unwrap_or_else(|| in_plain_words(message));
    let Some(span) = error.span() else { return anyhow!(cause) };
    let line = line_at(text, span.start);
    let quote: String = text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(LONGEST_QUOTE).collect();
    anyhow!("line {line} ({quote}): {cause}")
}

pub fn problems(text: &str, problems: &Problems) -> Error {
    let describe = |Problem { key, cause }: &Problem| match line_of(text, key) {
        Some(line) => format!("line {line}: `{key}` {cause}"),
        None => format!("`{key}`, left at its default, {cause}"),
    };
    anyhow!(problems.0.iter().map(describe).collect::<Vec<_>>().join("\n  "))
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

fn line_of(text: &str, dotted_key: &str) -> Option<usize> {
    let root = DeTable::parse(text).ok()?;
    let mut keys = dotted_key.split('.');
    let section = root.get_ref().get(keys.next()?)?;
    let value = keys.try_fold(section, |value, key| value.get_ref().get(key))?;
    Some(line_at(text, value.span().start))
}

/// Serde's message for an unknown name quotes that name, and then each known one.
fn unknown_name(message: &str) -> Option<String> {
    let mut names = message.split('`').skip(1).step_by(2);
    let unknown = names.next()?;
    let likeness = |known: &&str| {
        strsim::sorensen_dice(&unknown.to_lowercase(), known) + strsim::jaro(&unknown.to_lowercase(), known)
    };
    let nearest = names.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    match (message.split(" `").next()?, section_with(unknown)) {
        ("unknown field", Some(section)) => Some(format!("`{unknown}` belongs under `[{section}]`")),
        ("unknown field", None) => Some(format!("unknown key `{unknown}`; the nearest known one is `{nearest}`")),
        ("unknown variant", _) => {
            Some(format!("unknown choice `{unknown}`; the nearest is `{}`", nearest.to_lowercase()))
        }
        _ => None,
    }
}

fn section_with(key: &str) -> Option<String> {
    let sections = toml::Table::try_from(Config::default()).ok()?;
    sections.into_iter().find(|(_, keys)| keys.get(key).is_some()).map(|(section, _)| section)
}

fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let expected = match expected {
        "f32" | "f64" => "a number",
        "usize" | "u32" | "u64" => "a whole number, 0 or more",
        "a sequence" => "a list in square brackets",
        other => other,
    };
    format!("{found}, expected {expected}")
}
