//! The project's canonical form, which is not RFC 8785: keys sort by their UTF-8 bytes, numbers are
//! safe integers, text is NFC, and a final line feed is hashed with the rest.

use serde_json::Value;

use crate::json::{self, Doc, Json, Kind};
use crate::receipts::shape::is_small;

const LARGEST_INTEGER: u64 = (1 << 53) - 1;

/// Parses as the project's strict parser does, or says what that refuses.
pub fn parse(bytes: &[u8]) -> Result<Doc<'static>, String> {
    let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8")?;
    let doc = Doc::parse(text.to_owned()).map_err(|error| format!("is {error}"))?;
    let too_large = || (!is_small(doc.root())).then_some("too many objects");
    refusal(doc.root()).or_else(too_large).map_or(Ok(doc), |what| Err(format!("has {what}")))
}

fn refusal(value: Json<'_>) -> Option<&'static str> {
    match value.kind() {
        Kind::Number => {
            let safe = value.raw().parse::<i64>().is_ok_and(|number| number.unsigned_abs() <= LARGEST_INTEGER);
            (!safe || value.raw() == "-0").then_some("a number that is not a plain, safe integer")
        }
        Kind::String => (!unicode_normalization::is_nfc(&value.as_str()?)).then_some("text that is not NFC"),
        _ if value.repeats_key() => Some("a repeated key"),
        _ => value.items().chain(value.pairs().flat_map(<[_; 2]>::from)).find_map(refusal),
    }
}

/// The canonical text of a value that [`parse`] accepts.
pub fn text(value: Json<'_>) -> String {
    let mut out = String::new();
    write(&mut out, value);
    out + "\n"
}

/// The canonical text of a value of our own making.
pub fn text_of(value: &Value) -> String {
    Doc::parse(value.to_string()).map(|doc| text(doc.root())).unwrap_or_default()
}

fn write(out: &mut String, value: Json<'_>) {
    let (mut children, [open, close]): (Vec<_>, _) = match value.kind() {
        Kind::Array => (value.items().map(|item| (None, item)).collect(), ['[', ']']),
        Kind::Object => (value.pairs().map(|(key, member)| (Some(key), member)).collect(), ['{', '}']),
        _ => return json::write_canonical(out, value),
    };
    children.sort_by_cached_key(|(key, _)| key.and_then(Json::as_str));
    out.push(open);
    for (index, (key, child)) in children.into_iter().enumerate() {
        out.extend((index > 0).then_some(','));
        if let Some(key) = key {
            json::write_canonical(out, key);
            out.push(':');
        }
        write(out, child);
    }
    out.push(close);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Digest;

    #[test]
    fn keys_sort_by_bytes_and_the_line_feed_is_hashed() {
        let hash = |json: &str| Digest::of(text(parse(json.as_bytes()).unwrap().root())).to_string();
        assert_eq!(hash(" [ ] "), "37517e5f3dc66819f61f5a7bb8ace1921282415f10551d2defa5c3eb0985b570");
        assert_eq!(
            hash(r#"{"😀":2,"\uffff":1,"a":6,"B":5,"9":4,"10":3}"#),
            "f2c1974014b433e2728126fadb4277d9c47c75e6dee3e8928580f8f74a88987d"
        );
    }

    #[test]
    fn the_strict_parser_refuses_what_has_two_readings() {
        for json in [
            "[1.0]",
            "[1e2]",
            "[-0]",
            "[9007199254740992]",
            r#"{"a":1,"a":1}"#,
            r#"["e\u0301"]"#,
            r#"{"e\u0301":1}"#,
            "[] x",
        ] {
            assert!(parse(json.as_bytes()).is_err(), "{json}");
        }
        assert_eq!(
            text(parse(br#"[-9007199254740991, "\ud800"]"#).unwrap().root()),
            "[-9007199254740991,\"\\ud800\"]\n"
        );
    }
}
