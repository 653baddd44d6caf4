//! Small turns of phrase that messages share.

use std::borrow::Cow;

/// `1 turn`, `2 turns`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A length of time, to the precision that a reader cares about.
pub fn duration(millis: i64) -> String {
    match millis {
        ..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{}.{} s", millis / 1000, millis % 1000 / 100),
        _ => format!("{:#}", jiff::SignedDuration::from_secs(millis / 1000)),
    }
}

/// The start of `text`, and whether there is more.
pub fn clipped(text: &str, chars: usize) -> (&str, bool) {
    text.char_indices().nth(chars).map_or((text, false), |(end, _)| (&text[..end], true))
}

/// The first `chars` characters, with an ellipsis if there were more.
pub fn shortened(text: &str, chars: usize) -> Cow<'_, str> {
    match clipped(text, chars) {
        (start, true) => format!("{start}…").into(),
        (whole, false) => whole.into(),
    }
}

/// The first ten of `items`, and how many more there are.
pub fn listed(items: impl IntoIterator<Item: std::fmt::Display>) -> String {
    first_few(items, 10)
}

/// `a, b, c`, or `a, b and 7 more` if there are over `most`.
pub fn first_few(items: impl IntoIterator<Item: std::fmt::Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let named = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// `text` with its first letter in upper case.
pub fn capitalized(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}
