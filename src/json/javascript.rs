//! `JSON.stringify(JSON.parse(text))`, which is what TrueForge does to a call's arguments on their way to a connector.
//!
//! | Written | Sent |
//! |---|---|
//! | `{"b":1,"2":2,"1":3}` | `{"1":3,"2":2,"b":1}`: keys that could index an array come first |
//! | `{"a":1,"b":2,"a":3}` | `{"a":3,"b":2}`: the last value, in the first place |
//! | `1.0`, `-0.0`, `1e999`, `9007199254740993` | `1`, `0`, `null`, `9007199254740992` |
//! | `"\u00e9\uD800"` | `"é\ud800"`: half of a UTF-16 pair stays an escape |

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::canonical::write_string;
use super::scalar::{Escape, unescape};
use super::view::{Json, Kind};

/// The text that JavaScript would write for a value that it has read.
pub fn restringified(value: Json<'_>) -> String {
    let mut out = String::with_capacity(value.raw().len());
    write_value(&mut out, value);
    out
}

/// The same for an object with these keys and values.
pub fn restringified_object<'a>(pairs: impl Iterator<Item = (Json<'a>, Json<'a>)>) -> String {
    let mut out = String::new();
    write_members(&mut out, pairs);
    out
}

fn write_value(out: &mut String, value: Json<'_>) {
    match value.kind() {
        Kind::Object => write_members(out, value.pairs()),
        Kind::Array => write_list(out, ['[', ']'], value.items(), write_value),
        _ if value.is_canonical() => out.push_str(value.raw()),
        Kind::String => write_text(out, value.spelling().unwrap_or_default()),
        // RFC 8785 took its spelling of numbers from JavaScript.
        Kind::Number => {
            let finite = value.as_f64().filter(|number| number.is_finite());
            out.push_str(finite.and_then(|number| serde_jcs::to_string(&number).ok()).as_deref().unwrap_or("null"));
        }
        Kind::Null | Kind::Bool => out.push_str(value.raw()),
    }
}

fn write_members<'a>(out: &mut String, pairs: impl Iterator<Item = (Json<'a>, Json<'a>)>) {
    let (mut members, mut places) = (Vec::<(String, Json<'a>)>::new(), HashMap::<String, usize>::default());
    for (key, value) in pairs {
        match places.entry(restringified(key)) {
            Entry::Occupied(place) => members[*place.get()].1 = value,
            Entry::Vacant(place) => {
                members.push((place.key().clone(), value));
                place.insert(members.len() - 1);
            }
        }
    }
    members.sort_by_cached_key(|(key, _)| array_index(key).unwrap_or(u32::MAX));
    write_list(out, ['{', '}'], members.into_iter(), |out, (key, value)| {
        out.push_str(&key);
        out.push(':');
        write_value(out, value);
    });
}

/// The number that a quoted key spells in its shortest form. JavaScript's indices end just below `u32::MAX`.
fn array_index(quoted: &str) -> Option<u32> {
    let digits = quoted.strip_prefix('"')?.strip_suffix('"')?;
    digits.parse::<u32>().ok().filter(|index| index.to_string() == digits)
}

fn write_list<T>(out: &mut String, ends: [char; 2], items: impl Iterator<Item = T>, write: impl Fn(&mut String, T)) {
    out.push(ends[0]);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(out, item);
    }
    out.push(ends[1]);
}

/// `spelling` is what stands between a string's quotes.
fn write_text(out: &mut String, spelling: &str) {
    let write_run = |out: &mut String, run: &str| {
        let mut quoted = String::new();
        write_string(&mut quoted, &unescape(run));
        out.push_str(&quoted[1..quoted.len() - 1]);
    };
    out.push('"');
    let (mut written, mut read) = (0, 0);
    while let Some(start) = spelling[read..].find('\\').map(|offset| read + offset) {
        let Some(escape) = Escape::read(&spelling.as_bytes()[start..]) else { break };
        read = start + escape.length;
        if escape.char.is_none() {
            write_run(out, &spelling[written..start]);
            out.push_str(&spelling[start..read].to_ascii_lowercase());
            written = read;
        }
    }
    write_run(out, &spelling[written..]);
    out.push('"');
}

#[cfg(test)]
mod tests {
    use super::restringified;
    use crate::json::Doc;

    #[test]
    fn values_are_written_as_javascript_writes_them() {
        for (written, sent) in [
            (r#"{"b":1, "10":2, "2":3, "02":4, "-1":5}"#, r#"{"2":3,"10":2,"b":1,"02":4,"-1":5}"#),
            (r#"{"a":0,"4294967295":1,"4294967294":2}"#, r#"{"4294967294":2,"a":0,"4294967295":1}"#),
            (r#"{"a":1,"b":{"x":1,"x":2},"\u0061":3}"#, r#"{"a":3,"b":{"x":2}}"#),
            ("[1.0,-0.0,-0,1e999,-1e999,1E21,1e-7,0.10]", "[1,0,0,null,null,1e+21,1e-7,0.1]"),
            ("[9007199254740993,12345678901234567890]", "[9007199254740992,12345678901234567000]"),
            (r#""\u00e9\uD800\/\\uD800\uD83D\uDE00\u000A\uDC00""#, r#""é\ud800/\\uD800😀\n\udc00""#),
            (r#"{"\ud800":1,"\ud801":2,"\uD800":3}"#, r#"{"\ud800":3,"\ud801":2}"#),
        ] {
            assert_eq!(restringified(Doc::parse(written).unwrap().root()), sent);
            assert_eq!(restringified(Doc::parse(sent).unwrap().root()), sent);
        }
    }
}
