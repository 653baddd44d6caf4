//! Turning a TOML error into one line that says where it is, and a hint that says what to do.
//!
//! Our own tables put their hint after a line feed in their message.

use crate::error::Error;

pub(super) fn explain(text: &str, error: &toml::de::Error) -> Error {
    let message = error.message().trim_end();
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let start = before.rfind('\n').map_or(0, |end| end + 1);
    let (what, hint) = match message.split_once('\n') {
        Some((what, hint)) => (what.to_owned(), hint.to_owned()),
        None => unknown_word(message).unwrap_or_else(|| {
            let line = text[start..].lines().next().unwrap_or_default();
            (in_toml_terms(message), likely_fix(message, line.trim()))
        }),
    };
    let (line, column) = (before.matches('\n').count() + 1, before[start..].chars().count() + 1);
    Error::new(format_args!("line {line}, column {column}: {what}")).hint(hint)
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

fn likely_fix(message: &str, line: &str) -> String {
    let table = line.starts_with('[').then(|| line.trim_start_matches('[').split(']').next()).flatten();
    match table {
        Some(name) if line.starts_with("[[") && message.starts_with("invalid ") => {
            format!("write [{name}]: there is only one")
        }
        Some(name) if message.contains("expected a sequence") => format!("write [[{name}]]: there can be several"),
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
