//! Turning a TOML error into one line that says where it is, and a hint that says what to do.
//!
//! Our own tables put their hint after a line feed in their message.

use serde::de::DeserializeOwned;
use toml::de::DeTable;

use super::brackets::{self, Shapes, TableCount, WrongBrackets};
use crate::error::{Error, Result};

/// Reads TOML as a `T`, whose JSON Schema `schema` makes.
pub(super) fn parse<T: DeserializeOwned>(text: &str, schema: fn() -> serde_json::Value) -> Result<T> {
    let file = DeTable::parse(text).map_err(|error| explain_syntax(text, &error, &Shapes(schema())))?;
    let read = T::deserialize(toml::de::Deserializer::from(file.clone()));
    if (read.is_err() || brackets::has_plain_list(file.get_ref()))
        && let Some(wrong) = Shapes(schema()).wrong_in(file.get_ref())
    {
        return Err(explain_brackets(text, &wrong));
    }
    read.map_err(|error| explain(text, &error))
}

/// A place in the text.
struct Spot<'t> {
    line_number: usize,
    column: usize,
    line: &'t str,
}

impl<'t> Spot<'t> {
    fn at(text: &'t str, offset: usize) -> Self {
        let before = text.get(..offset).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        Self {
            line_number: before.matches('\n').count() + 1,
            column: before[start..].chars().count() + 1,
            line: text[start..].lines().next().unwrap_or_default().trim(),
        }
    }

    fn of(text: &'t str, error: &toml::de::Error) -> Self {
        Self::at(text, error.span().map_or(0, |span| span.start))
    }

    /// The name of the table that its line opens, if it opens one.
    fn header(&self) -> Option<&'t str> {
        Some(self.line.strip_prefix('[')?.trim_start_matches('[').split(']').next()?.trim())
    }

    fn error(&self, what: &str, hint: String) -> Error {
        Error::new(format_args!("line {}, column {}: {what}", self.line_number, self.column)).hint(hint)
    }
}

/// Giving `[state]` twice is no TOML at all, and its cause is the same as that of giving it once.
fn explain_syntax(text: &str, error: &toml::de::Error, shapes: &Shapes) -> Error {
    let spot = Spot::of(text, error);
    match spot.header().filter(|name| error.message().starts_with("duplicate") && shapes.takes_several(name)) {
        Some(name) => spot.error(&format!("`{name}` is given twice"), format!("write [[{name}]] each time")),
        None => explain(text, error),
    }
}

fn explain_brackets(text: &str, WrongBrackets { path, offset, should_hold }: &WrongBrackets) -> Error {
    let spot = Spot::at(text, *offset);
    let hint = match (should_hold, spot.header()) {
        (TableCount::OneTable, Some(_)) => format!("write [{path}]: there is only one"),
        (TableCount::OneTable, None) => format!("write [{path}] on a line of its own, and its keys below that"),
        (TableCount::SeveralTables, Some(name)) if name.starts_with(&format!("{path}.")) => {
            format!("write [[{path}]] and its keys above this line")
        }
        (TableCount::SeveralTables, None) if spot.line.contains('{') => "put it in square brackets".to_owned(),
        (TableCount::SeveralTables, _) => format!("write [[{path}]]: there can be several"),
    };
    let what = match should_hold {
        TableCount::OneTable => format!("`{path}` is one table, not a list"),
        TableCount::SeveralTables => format!("`{path}` is a list of tables, not one table"),
    };
    spot.error(&what, hint)
}

fn explain(text: &str, error: &toml::de::Error) -> Error {
    let (message, spot) = (error.message().trim_end(), Spot::of(text, error));
    let (what, hint) = match message.split_once('\n') {
        Some((what, hint)) => (what.to_owned(), hint.to_owned()),
        None => unknown_word(message).unwrap_or_else(|| (in_toml_terms(message), likely_fix(message, &spot))),
    };
    spot.error(&what, hint)
}

/// Serde says "unknown field `a`, expected one of `b`, `c`", and the same of a variant.
fn unknown_word(message: &str) -> Option<(String, String)> {
    let (noun, rest) = [("key", "unknown field `"), ("value", "unknown variant `")]
        .into_iter()
        .find_map(|(noun, start)| Some((noun, message.strip_prefix(start)?)))?;
    let (word, expected) = rest.rsplit_once("`, expected ").or_else(|| rest.rsplit_once("`, there "))?;
    let known: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
    let off = |name: &&str| strsim::osa_distance(&word.to_lowercase(), name);
    let hint = match known.iter().copied().min_by_key(off).filter(|name| off(name) <= (name.len() / 3).max(1)) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "remove it".to_owned(),
        None => format!("the {noun}s allowed here are {}", known.join(", ")),
    };
    Some((format!("unknown {noun} `{word}`"), hint))
}

fn in_toml_terms(message: &str) -> String {
    let terms = [("missing field", "missing key"), ("a sequence", "a list"), ("type: sequence", "type: list")];
    let message =
        terms.iter().fold(message.replace("type: map", "type: table"), |text, (serde, toml)| text.replace(serde, toml));
    message.split_once("expected struct ").map_or(message.clone(), |(start, _)| format!("{start}expected a table"))
}

fn likely_fix(message: &str, spot: &Spot<'_>) -> String {
    let line = spot.line;
    match spot.header() {
        Some(name) if message.starts_with("invalid type") => {
            let key = name.rsplit('.').next().unwrap_or(name);
            format!("`{key}` is no table: write it as {key} = …")
        }
        _ if message.contains("expected a sequence") => "put it in square brackets".to_owned(),
        _ if message.starts_with("missing field") => "add it to this table".to_owned(),
        _ if message.starts_with("duplicate") => "keep one of the two".to_owned(),
        _ if line.contains(['“', '”', '‘', '’']) => "use straight quotes, not curly ones".to_owned(),
        _ if message.contains("escape") => "write text that has backslashes in 'single quotes'".to_owned(),
        _ if line.starts_with('{') => "a policy is TOML, not JSON; `proofmark draft BUNDLE` writes one".to_owned(),
        _ if message.contains("must be quoted") || message.contains("expected a string") => {
            "put it in quotes".to_owned()
        }
        _ => "`proofmark draft BUNDLE` writes a commented policy to compare with".to_owned(),
    }
}
