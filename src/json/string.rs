//! Finding where a string ends, a block of bytes at a time. Most of any evidence is strings.

use wide::u8x16;

use super::node::{ESCAPED, LOSSY, RESPELT};
use super::scalar::Escape;

/// Scans the string whose text starts at `at`. Gives the offset after its closing quote and its flags, or else the
/// offset of its fault and `None`.
#[inline(always)]
pub(super) fn scan(bytes: &[u8], at: usize) -> (usize, Option<u8>) {
    let at = next_special(bytes, at);
    if bytes.get(at) == Some(&b'"') { (at + 1, Some(0)) } else { scan_escaped(bytes, at) }
}

fn scan_escaped(bytes: &[u8], mut at: usize) -> (usize, Option<u8>) {
    let mut flags = ESCAPED;
    loop {
        at = next_special(bytes, skip_common_escapes(bytes, at));
        let escape = match bytes.get(at) {
            Some(b'"') => return (at + 1, Some(flags)),
            Some(b'\\') => Escape::read(&bytes[at..]),
            _ => None,
        };
        let Some(escape) = escape else { return (at, None) };
        flags |= match escape {
            Escape { canonical: true, .. } => 0,
            Escape { char: Some(_), .. } => RESPELT,
            Escape { char: None, .. } => RESPELT | LOSSY,
        };
        at += escape.length;
    }
}

/// The offset of the next quote, backslash or control character, or else the end.
#[inline(always)]
fn next_special(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = block_at(bytes, at) {
        let found = (is(block, b'"') | is(block, b'\\') | is_control(block)).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    while bytes.get(at).is_some_and(|&byte| byte >= 0x20 && byte != b'"' && byte != b'\\') {
        at += 1;
    }
    at
}

/// Passes plain text, `\"`, `\\` and `\n` with no branch for each, since prose and JSON in a string are full of them.
/// It may stop early, but never inside an escape.
#[inline(always)]
fn skip_common_escapes(bytes: &[u8], mut at: usize) -> usize {
    const ODD_BITS: u64 = 0xAAAA_AAAA_AAAA_AAAA;
    // One if the last block ended in the backslash of an escape.
    let mut carried = 0;
    while let (Some(low), Some(high)) = (block_at(bytes, at), block_at(bytes, at + 16)) {
        let bits =
            |test: fn(u8x16) -> u8x16| u64::from(test(low).to_bitmask()) | u64::from(test(high).to_bitmask()) << 16;
        let (quotes, backslashes) = (bits(|block| is(block, b'"')), bits(|block| is(block, b'\\')));
        // In a run of backslashes, every second byte is escaped. The subtraction's borrow runs through each run, and
        // flips the pattern of odd bits in those that start on an odd one.
        let runs = backslashes & !carried;
        let escaped = (((runs << 1) | ODD_BITS).wrapping_sub(runs) ^ ODD_BITS ^ runs) | carried;
        let uncommon = escaped & !(quotes | backslashes | bits(|block| is(block, b'n')));
        let stops = ((quotes & !escaped) | uncommon | bits(is_control)) & u64::from(u32::MAX);
        if stops != 0 {
            let first = stops.trailing_zeros();
            return at + first as usize - (escaped >> first & 1) as usize;
        }
        (at, carried) = (at + 32, escaped >> 32 & 1);
    }
    at - carried as usize
}

#[inline(always)]
fn block_at(bytes: &[u8], at: usize) -> Option<u8x16> {
    bytes.get(at..)?.first_chunk().copied().map(u8x16::from_array)
}

#[inline(always)]
fn is(block: u8x16, byte: u8) -> u8x16 {
    block.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn is_control(block: u8x16) -> u8x16 {
    block.min(u8x16::splat(0x1F)).simd_eq(block)
}

#[cfg(test)]
mod tests {
    use super::scan;

    /// Every text of six of these bytes, on each side of a block's edge and across it.
    #[test]
    fn it_ends_a_string_where_serde_json_does() {
        const BYTES: &[u8; 5] = b"\\\"nt\x01";
        for number in 0..BYTES.len().pow(6) {
            let middle = (0..6).map(|place| BYTES[number / BYTES.len().pow(place) % BYTES.len()]);
            for before in [0, 25, 27, 28, 29, 30] {
                let mut text = b"\"\\n".to_vec();
                text.extend(std::iter::repeat_n(b'a', before).chain(middle.clone()));
                text.extend(b"a\"".iter().chain(&[b' '; 40]));
                let mut strings = serde_json::Deserializer::from_slice(&text).into_iter::<String>();
                let expected = strings.next().unwrap().ok().map(|_| strings.byte_offset());
                let (end, flags) = scan(&text, 1);
                assert_eq!(flags.map(|_| end), expected, "{}", text.escape_ascii());
            }
        }
    }
}
