//! The meaning of string and number literals that the scanner has already accepted.

use std::borrow::Cow;
use std::cmp::Ordering;

/// The text between a literal's quotes, unescaped. A lone surrogate becomes U+FFFD.
pub(super) fn unescape(inner: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Cow::Borrowed(inner);
    }
    let mut text = String::with_capacity(inner.len());
    let mut rest = inner;
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        let Some(escape) = Escape::read(&rest.as_bytes()[at..]) else { break };
        text.push(escape.char.unwrap_or(char::REPLACEMENT_CHARACTER));
        rest = &rest[at + escape.length..];
    }
    text.push_str(rest);
    Cow::Owned(text)
}

/// One backslash escape, or a pair of them that spells one character.
pub(super) struct Escape {
    /// `None` for a lone surrogate.
    pub char: Option<char>,
    pub length: usize,
    /// Whether RFC 8785 would spell the character this way.
    pub canonical: bool,
}

impl Escape {
    #[inline]
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let char = match *bytes.get(1)? {
            b'"' => '"',
            b'\\' => '\\',
            b'n' => '\n',
            b't' => '\t',
            b'r' => '\r',
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'/' => '/',
            _ => return Self::read_unicode(bytes),
        };
        Some(Self { char: Some(char), length: 2, canonical: char != '/' })
    }

    fn read_unicode(bytes: &[u8]) -> Option<Self> {
        let first = code_unit(bytes)?;
        let char = char::decode_utf16([first].into_iter().chain(code_unit(&bytes[6..]))).next()?.ok();
        let has_short_form = matches!(first, 8 | 9 | 10 | 12 | 13);
        Some(Self {
            char,
            length: 6 * char.map_or(1, char::len_utf16),
            canonical: first < 0x20 && !has_short_form && !bytes[5].is_ascii_uppercase(),
        })
    }
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits
        .iter()
        .try_fold(0, |unit: u16, &digit| Some(unit << 4 | u16::try_from(char::from(digit).to_digit(16)?).ok()?))
}

/// `one == other`, with no call for the few bytes that most keys have.
#[inline(always)]
pub fn same_bytes(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn same_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        (one.first_chunk::<N>(), one.last_chunk::<N>()) == (other.first_chunk(), other.last_chunk())
    }
    one.len() == other.len()
        && match one.len() {
            2..4 => same_ends::<2>(one, other),
            4..8 => same_ends::<4>(one, other),
            8..=16 => same_ends::<8>(one, other),
            _ => one == other,
        }
}

/// RFC 8785's order of keys: by UTF-16 code units.
#[inline]
pub(super) fn key_order(left: &str, right: &str) -> Ordering {
    match left.bytes().zip(right.bytes()).find(|(left, right)| left != right) {
        None => left.len().cmp(&right.len()),
        // UTF-8 and UTF-16 order differ only between U+E000..U+FFFF and the planes above.
        Some((left, right)) if left.min(right) < 0xEE => left.cmp(&right),
        Some(_) => left.encode_utf16().cmp(right.encode_utf16()),
    }
}

/// RFC 8785's spelling of a number, unless that would change its value or be an integer past
/// 2^53, which readers in other languages take in different ways.
pub(super) fn exact_spelling(literal: &str) -> Option<String> {
    const LARGEST_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
    let value: f64 = literal.parse().ok()?;
    let spelling = serde_jcs::to_string(&value).ok()?;
    let is_integer = |text: &str| !text.contains(['.', 'e', 'E']);
    let unsafe_integer = value.abs() > LARGEST_SAFE_INTEGER && (is_integer(literal) || is_integer(&spelling));
    (!unsafe_integer && (spelling == literal || decimal(&spelling)? == decimal(literal)?)).then_some(spelling)
}

/// A number as sign, significant digits and exponent, so that equal values compare equal.
fn decimal(literal: &str) -> Option<(bool, String, i64)> {
    let unsigned = literal.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let kept = all.trim_end_matches('0');
    let shift = i64::try_from(whole.len()).ok()? - i64::try_from(kept.len()).ok()?;
    let exponent = if kept.is_empty() { 0 } else { exponent.parse::<i64>().ok()?.checked_add(shift)? };
    Some((literal.starts_with('-'), kept.trim_start_matches('0').to_owned(), exponent))
}

#[cfg(test)]
mod tests {
    use super::same_bytes;

    #[test]
    fn every_byte_counts_in_a_comparison() {
        for length in 0..40 {
            let text = vec![b'a'; length];
            assert!(same_bytes(&text, &text.clone()) && !same_bytes(&text, &vec![b'a'; length + 1]));
            for place in 0..length {
                let mut other = text.clone();
                other[place] = b'b';
                assert!(!same_bytes(&text, &other), "byte {place} of {length}");
            }
        }
    }
}
