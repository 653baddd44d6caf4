//! Writing RFC 8785. `serde_jcs` defines the spelling; scanned text that already has it is copied, and a
//! property test holds the two to the same bytes.

use std::borrow::Cow;

use serde::Serialize;

use super::scalar::{exact_spelling, key_order};
use super::view::{Json, Kind};
use crate::error::{Context, Result};

/// The RFC 8785 text of a value.
///
/// ```
/// let value = serde_json::json!({"b": 1.0, "a": [1e21, "é\n"]});
/// assert_eq!(proofmark::internals::json::canonical(&value)?, r#"{"a":[1e+21,"é\n"],"b":1}"#);
/// # Ok::<(), proofmark::Error>(())
/// ```
pub fn canonical(value: &impl Serialize) -> Result<String> {
    serde_jcs::to_string(value).context("cannot write canonical JSON")
}

/// Appends the RFC 8785 text of a scanned value. Whatever that cannot carry is left as written,
/// so nothing is lost, and the result is RFC 8785 unless the value is lossy.
pub fn write_canonical(out: &mut String, value: Json<'_>) {
    match value.kind() {
        _ if value.is_canonical() => out.push_str(value.raw()),
        Kind::Object if !value.repeats_key() => write_object(out, value.pairs()),
        Kind::Array => {
            out.push('[');
            for (index, item) in value.items().enumerate() {
                if index > 0 {
                    out.push(',');
                }
                write_canonical(out, item);
            }
            out.push(']');
        }
        Kind::String if !value.is_lossy() => write_string(out, &value.as_str().unwrap_or_default()),
        Kind::Number => out.push_str(&exact_spelling(value.raw()).map_or(Cow::Borrowed(value.raw()), Cow::Owned)),
        _ => out.push_str(value.raw()),
    }
}

/// Appends an object with these keys and values, as [`write_canonical`] would.
pub fn write_object<'a>(out: &mut String, pairs: impl Iterator<Item = (Json<'a>, Json<'a>)>) {
    let mut sorted: Vec<_> = pairs.map(|(key, value)| (key.as_str().unwrap_or_default(), key, value)).collect();
    sorted.sort_by(|left, right| key_order(&left.0, &right.0));
    out.push('{');
    for (index, (_, key, value)) in sorted.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write_canonical(out, key);
        out.push(':');
        write_canonical(out, value);
    }
    out.push('}');
}

/// Appends a string literal.
pub fn write_string(out: &mut String, text: &str) {
    // `serde_jcs` escapes strings as `serde_json` does, at several times the cost. Neither can fail on one.
    out.push_str(&serde_json::to_string(text).unwrap_or_default());
}
