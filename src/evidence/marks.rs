//! Signs of evidence in text that has not been, or cannot be, parsed.

use regex::regex;

use crate::json::{Json, Kind};
use crate::receipts::ReceiptFormat;

/// Bytes as text to search, whatever their encoding, and however often they were quoted inside JSON strings.
pub(super) fn searchable(bytes: &[u8]) -> String {
    // Without its zeros, ASCII in UTF-16 is plain ASCII.
    String::from_utf8_lossy(bytes).replace(['\0', '\\'], "")
}

/// Whether the text gives the type of some event, as any log does.
pub(super) fn of_event(text: &str) -> bool {
    text.contains("type")
        && regex!(
            r#"["']type["'][ \t\r\n]*:[ \t\r\n]*["'](?:turn\.|model\.message|tool\.|user\.|mcp\.|thread\.|sandbox\.)"#
        )
        .is_match(text)
}

/// Whether it holds one of the events that make up a session. Reports and scripts quote only requests and input.
pub(super) fn of_session(text: &str) -> bool {
    regex!(r#"["']type["'][ \t\r\n]*:[ \t\r\n]*["'](?:turn\.created|turn\.done|model\.message|tool\.response)["']"#)
        .is_match(text)
}

/// What the text holds at least part of, other than a log.
pub(super) fn of_document(text: &str) -> Option<String> {
    let has_keys = |keys: &[&str]| keys.iter().all(|key| text.contains(&format!("\"{key}\":")));
    if has_keys(&["entry", "parts", "prev", "seq"]) {
        Some("a bundle".to_owned())
    } else if has_keys(&["comparison", "baseline", "candidate", "head"]) {
        Some("a comparison's receipt".to_owned())
    } else {
        ReceiptFormat::marked_in(text).map(|format| format!("a receipt ({})", format.kind))
    }
}

/// Whether some value inside `value` is a receipt. A schema has all of a receipt's marks, and holds none.
pub(super) fn holds_receipt(value: Json<'_>, format: &ReceiptFormat) -> bool {
    let mut inner = value.items().chain(value.pairs().map(|(_, member)| member));
    match value.kind() {
        Kind::String => value.as_str().is_some_and(|text| format.is_marked_in(&text)),
        _ => ReceiptFormat::of(value).is_some() || inner.any(|inner| holds_receipt(inner, format)),
    }
}
