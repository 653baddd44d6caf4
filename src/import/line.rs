//! One line of a log, read on its own.

use std::borrow::Cow;
use std::ops::Range;

use super::event::is_servers;
use super::find::{Found, find};
use crate::json::Tape;

/// As in SSE, a line ends with LF, CRLF or CR. JSON has neither inside a string.
pub(super) fn lines_of(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', rest).or((!rest.is_empty()).then_some(rest.len()))?;
        let (line, after) = rest.split_at(end);
        rest = after.strip_prefix(b"\r\n").or(after.get(1..)).unwrap_or_default();
        Some(line)
    })
}

pub(super) struct LogLine<'c> {
    pub text: Cow<'c, str>,
    /// False if bytes that are not UTF-8 were replaced, after which the text is no evidence.
    pub exact: bool,
    /// It has bytes that no program prints, such as the zeros that a crash leaves in place of data.
    pub overwritten: bool,
    /// What was found in it, if it holds one whole JSON value.
    pub found: Option<Range<usize>>,
}

impl<'c> LogLine<'c> {
    pub fn read(bytes: &'c [u8], split: bool, tape: &mut Tape, found: &mut Vec<Found>) -> Self {
        // Files that were joined each bring their own byte-order mark.
        let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes).trim_ascii();
        let Ok(text) = simdutf8::basic::from_utf8(bytes) else {
            return Self {
                text: String::from_utf8_lossy(bytes),
                exact: false,
                overwritten: is_binary(bytes),
                found: None,
            };
        };
        let found = json_in(text).and_then(|json| {
            tape.clear();
            let handle = tape.scan(json).ok()?;
            find(tape.view(json, handle), split, found)
        });
        Self { text: Cow::Borrowed(text), exact: true, overwritten: memchr::memchr(0, bytes).is_some(), found }
    }
}

/// The line from where its JSON starts, past a label such as `data:`, `[turn 1]` or a time.
pub(super) fn json_in(line: &str) -> Option<&str> {
    let opens =
        |rest: &str, with: &[u8]| rest.trim_ascii_start().bytes().next().is_none_or(|next| with.contains(&next));
    match line.bytes().next()? {
        b'{' => Some(line),
        b'[' if opens(&line[1..], b"{[]") => Some(line),
        // A piece of some larger value, in which an event may be only a quotation.
        b'"' | b'}' | b']' | b',' => None,
        _ => {
            let mut braces = memchr::memchr_iter(b'{', line.as_bytes());
            let (label, json) = line.split_at(braces.find(|at| opens(&line[at + 1..], b"\""))?);
            (!looks_like_an_event(label)).then_some(json)
        }
    }
}

pub(super) fn looks_like_an_event(text: &str) -> bool {
    let quoted = text.split(['"', '\'']).map(|word| word.trim_end_matches('\\'));
    let is_mark = |word: &str| {
        matches!(word, "thread_id" | "threadId" | "tool_call_id" | "toolCallId")
            || (is_servers(word) && !word.contains(' '))
    };
    text.starts_with('{') || quoted.skip(1).any(is_mark)
}

/// Whether bytes that are not UTF-8 look like damage, and not like prose in some other encoding.
fn is_binary(bytes: &[u8]) -> bool {
    const TERMINAL_CONTROLS: &[u8] = b"\x07\x08\t\x0B\x0C\x1B";
    let is_control = |byte: &u8| byte.is_ascii_control() && !TERMINAL_CONTROLS.contains(byte);
    // Erased flash memory reads as 0xFF.
    bytes.iter().any(is_control) || bytes.windows(4).any(|run| run == [0xFF; 4])
}
