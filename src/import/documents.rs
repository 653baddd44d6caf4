//! Cutting JSON values out of text in which they span lines, or share one.

use crate::error::{Error, Result};
use crate::limits;

/// One JSON value that spans lines, which has to be read whole.
const DOCUMENT_BYTES: usize = limits::LINE_BYTES;

/// Text that began as an object or array.
pub(super) struct Document {
    pub text: String,
    pub line: u64,
}

/// Counts brackets; whether the text is JSON is for the parser to say.
#[derive(Default)]
pub(super) struct Documents {
    open: Option<Document>,
    depth: usize,
}

impl Documents {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Whether `line` cannot be the next line of the open document, which must then have been cut off.
    pub fn is_broken_by(&self, line: &str) -> bool {
        self.open.as_ref().is_some_and(|open| match line.bytes().next() {
            Some(b'{' | b'[') => !open.text.trim_ascii_end().ends_with(['[', ',', ':']),
            Some(b'}' | b']' | b'"' | b',' | b':' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') | None => false,
            Some(_) => true,
        })
    }

    /// Gives up the open document.
    pub fn abandon(&mut self) -> Option<Document> {
        self.depth = 0;
        self.open.take()
    }

    /// Takes text from the front of `rest`, which is on `line`, and gives the document that this ends.
    pub fn feed(&mut self, rest: &mut &str, line: u64) -> Result<Option<Document>> {
        let (length, ended) = self.measure(rest.as_bytes());
        let (taken, left) = rest.split_at(length);
        *rest = left;
        let open = self.open.get_or_insert_with(|| Document { text: String::new(), line });
        if open.text.len() + length > DOCUMENT_BYTES {
            return Err(too_large(format_args!(
                "the JSON value that starts on line {} is over the limit of {} MiB",
                open.line,
                DOCUMENT_BYTES / limits::MIB
            )));
        }
        open.text.extend([taken, " "]);
        Ok(if ended { self.abandon() } else { None })
    }

    /// How much of a line belongs to the document, and whether the document ends there.
    fn measure(&mut self, line: &[u8]) -> (usize, bool) {
        let mut at = 0;
        while let Some(byte) = line.get(at) {
            at += 1;
            match byte {
                b'"' => match end_of_string(line, at) {
                    Some(end) => at = end,
                    // No string runs on to another line.
                    None => return (line.len(), true),
                },
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return (at, true),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        (line.len(), false)
    }
}

fn end_of_string(line: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', line.get(at..)?)?;
        if line[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

pub(super) fn too_large(what: impl std::fmt::Display) -> Error {
    Error::new(what).hint("a log with one event a line is read as a stream; `jq -c '.[]'` makes one from an array")
}
