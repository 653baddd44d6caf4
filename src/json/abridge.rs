//! A small stand-in for a value, for comparing it later without holding its content.

use super::canonical::write_canonical;
use super::digest::Digest;
use super::view::{Json, Kind};

/// The longest string that stays, with its quotes. A digest is longer, so none that stays can pass for one.
const LONGEST_STRING: usize = 64;

/// The value with the digest of each long string in its place. Two values differ in the same places as these do.
pub fn abridged(value: Json<'_>) -> String {
    let mut text = String::new();
    write(&mut text, value);
    text.shrink_to_fit();
    text
}

fn write(out: &mut String, value: Json<'_>) {
    match value.kind() {
        Kind::Array => {
            out.push('[');
            for (index, item) in value.items().enumerate() {
                out.extend((index > 0).then_some(','));
                write(out, item);
            }
            out.push(']');
        }
        Kind::Object => {
            out.push('{');
            for (index, (key, member)) in value.pairs().enumerate() {
                out.extend([if index > 0 { "," } else { "" }, key.raw(), ":"]);
                write(out, member);
            }
            out.push('}');
        }
        Kind::String if value.is_canonical() => write_string(out, value.raw()),
        Kind::String => {
            let mut spelling = String::new();
            write_canonical(&mut spelling, value);
            write_string(out, &spelling);
        }
        _ => out.push_str(value.raw()),
    }
}

fn write_string(out: &mut String, spelling: &str) {
    if spelling.len() > LONGEST_STRING {
        out.extend(["\"", Digest::of(spelling).hex().as_str(), "\""]);
    } else {
        out.push_str(spelling);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::{Doc, differences};

    fn places(first: &str, second: &str) -> Vec<String> {
        let short = |text: &str| Doc::parse(abridged(Doc::parse(text).unwrap().root())).unwrap();
        let (first, second) = (short(first), short(second));
        differences(first.root(), second.root()).into_iter().map(|difference| difference.pointer).collect()
    }

    #[test]
    fn a_long_string_is_still_told_from_any_other() {
        let long = "x".repeat(100);
        let holding = |text: &str| format!(r#"{{"a":[1,"{text}"]}}"#);
        assert_eq!(places(&holding(&long), &holding(&long.replacen('x', "\\u0078", 1))), [""; 0]);
        assert_eq!(places(&holding(&long), &holding(&format!("{long}y"))), ["/a/1"]);
        let its_digest = Digest::of(format!("\"{long}\"")).to_string();
        assert_eq!(places(&holding(&long), &holding(&its_digest)), ["/a/1"]);
    }
}
