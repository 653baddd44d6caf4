//! Looking through escapes. JSON inside a string is text with one more level of them, so it needs no
//! parser, and a broken or cut-off piece of JSON hides nothing.

use std::borrow::Cow;

/// Levels of escapes that are undone. JSON nested this deep has 32,767 backslashes before a quote.
const LEVELS: usize = 16;

/// Shows `text` at each level of escapes in turn, with whether that is the last. False if levels remain.
pub(super) fn each_level(text: &str, mut look: impl FnMut(&str, bool)) -> bool {
    let mut level = Cow::Borrowed(text);
    for _ in 0..LEVELS {
        let next = undo(&level);
        look(&level, next.is_none());
        let Some(next) = next else { return true };
        level = Cow::Owned(next);
    }
    look(&level, true);
    false
}

/// `None` if there is no escape in it.
fn undo(text: &str) -> Option<String> {
    let (mut out, mut copied) = (String::new(), 0);
    for at in memchr::memchr2_iter(b'\\', b'%', text.as_bytes()) {
        if let Some((char, length)) = (at >= copied).then(|| escape(&text[at..])).flatten() {
            if copied == 0 {
                out.reserve(text.len());
            }
            out.push_str(&text[copied..at]);
            out.push(char);
            copied = at + length;
        }
    }
    (copied > 0).then(|| out + &text[copied..])
}

/// The character that `text` starts by spelling, and the length of that spelling.
fn escape(text: &str) -> Option<(char, usize)> {
    match text.as_bytes() {
        [b'\\', same @ (b'"' | b'\\' | b'/' | b'\''), ..] => Some((char::from(*same), 2)),
        [b'\\', b'n', ..] => Some(('\n', 2)),
        [b'\\', b'r', ..] => Some(('\r', 2)),
        [b'\\', b't', ..] => Some(('\t', 2)),
        [b'\\', b'u', ..] => {
            let units = units(text, "\\u").map(u16::from_be_bytes);
            let char = char::decode_utf16(units).next()?.ok()?;
            Some((char, 6 * char.len_utf16()))
        }
        [b'\\', b'x', ..] => utf8(text, "\\x"),
        _ => utf8(text, "%"),
    }
}

fn utf8(text: &str, mark: &str) -> Option<(char, usize)> {
    let bytes: Vec<u8> = units(text, mark).take(4).map(|[byte]| byte).collect();
    let char = bytes.utf8_chunks().next()?.valid().chars().next()?;
    Some((char, (mark.len() + 2) * char.len_utf8()))
}

/// The groups of hex digits that follow each other at the start of `text`, each after `mark`.
fn units<const BYTES: usize>(mut text: &str, mark: &str) -> impl Iterator<Item = [u8; BYTES]> {
    std::iter::from_fn(move || {
        let (digits, rest) = text.strip_prefix(mark)?.split_at_checked(2 * BYTES)?;
        text = rest;
        const_hex::decode_to_array(digits).ok()
    })
}
