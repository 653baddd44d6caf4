//! The one place that tells what a file is. The first row that fits decides.
//!
//! | The file | Is |
//! |---|---|
//! | Starts as a bundle does, or has an entry for its second line | A bundle |
//! | Starts with the mark of an archive or a pointer, or is empty or zeroed | Refused |
//! | Is one JSON object with a receipt's members, or what is left of one | A receipt |
//! | Has a receipt's marks, and those of events | Refused |
//! | Has the marks of events in its first 16 MiB | A log |
//! | Anything else | Refused |

use std::io::{self, Read};
use std::path::Path;

use super::marks;
use super::unreadable::{self, Refusal};
use crate::error::Error;
use crate::json::{Doc, Problem, SyntaxError};
use crate::receipts::{self, ReceiptFormat};
use crate::{bundle, compare, files, limits};

/// How much of a file is read at a time to tell what it is.
const BLOCK_BYTES: usize = limits::MIB;

/// How much other output may come before a log's first event. All of it is held in memory.
const PREAMBLE_BYTES: usize = 16 * limits::MIB;

/// Each block is searched with this much of the one before, for marks that lie across both.
const OVERLAP_BYTES: usize = 64 << 10;

pub(super) enum Contents {
    Bundle,
    Log,
    Comparison(Doc<'static>),
    Receipt(&'static ReceiptFormat, Doc<'static>),
    DamagedReceipt(&'static ReceiptFormat, SyntaxError),
    ReceiptPastLimit(Error),
    Refused(Refusal),
}

/// Gives the bytes that it took from `bytes`, and what they are the start of. Only a regular file at `path`
/// is searched to its end.
pub(super) fn recognise(name: &str, bytes: &mut impl Read, path: Option<&Path>) -> io::Result<(Vec<u8>, Contents)> {
    let mut head = FileStart { bytes: Vec::new(), rest: bytes, is_whole: false };
    let contents = head.classify(name, path)?;
    Ok((head.bytes, contents))
}

struct FileStart<R> {
    bytes: Vec<u8>,
    rest: R,
    is_whole: bool,
}

impl<R: Read> FileStart<R> {
    fn read_up_to(&mut self, length: usize) -> io::Result<()> {
        let wanted = length.saturating_sub(self.bytes.len());
        if !self.is_whole {
            self.bytes.reserve(wanted.min(4096));
            self.is_whole = self.rest.by_ref().take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;
        }
        Ok(())
    }

    fn classify(&mut self, name: &str, path: Option<&Path>) -> io::Result<Contents> {
        self.read_up_to(64)?;
        if bundle::recognise(&self.bytes) {
            return Ok(Contents::Bundle);
        }
        self.read_up_to(BLOCK_BYTES)?;
        if let Some(refusal) = unreadable::by_magic(name, &self.bytes) {
            return Ok(Contents::Refused(refusal));
        }
        if has_entry_after_damage(&self.bytes) {
            return Ok(Contents::Bundle);
        }
        let mut text = text_of(&self.bytes)?;
        if self.is_whole && text.trim().is_empty() {
            return Ok(Contents::Refused(unreadable::empty(name)));
        }
        if self.bytes.iter().all(|&byte| byte == 0) {
            return Ok(Contents::Refused(unreadable::zeroed()));
        }
        if text.trim_start().starts_with('{') {
            let may_be_receipt =
                self.is_whole || ReceiptFormat::marked_in(&text).is_some() || receipts::need_to_know::may_start(&text);
            if may_be_receipt && !self.is_whole {
                self.read_up_to(limits::FILE_BYTES + 1)?;
                text = text_of(&self.bytes)?;
            }
            if let Some(receipt) = may_be_receipt.then(|| receipt(&text, self.bytes.len())).flatten() {
                return Ok(receipt);
            }
        }
        if marks::of_event(&text) || marks::of_event(&marks::searchable(&self.bytes)) {
            return Ok(log_unless_receipt(&text));
        }
        match unreadable::otherwise(name, &text, self.is_whole) {
            Refusal::Unrelated(error) if !self.is_whole => {
                let is_finite = path.is_some_and(Path::is_file);
                Ok(self.search_on(name, is_finite)?.unwrap_or(Contents::Refused(Refusal::Unrelated(error))))
            }
            refusal => Ok(Contents::Refused(refusal)),
        }
    }

    /// Looks for evidence after other output.
    fn search_on(&mut self, name: &str, is_finite: bool) -> io::Result<Option<Contents>> {
        let mut is_kept = true;
        while !self.is_whole && (is_finite || self.bytes.len() < PREAMBLE_BYTES) {
            if !is_kept || self.bytes.len() >= PREAMBLE_BYTES {
                is_kept = false;
                self.bytes.drain(..self.bytes.len().saturating_sub(OVERLAP_BYTES));
            }
            let searched = self.bytes.len();
            self.read_up_to(searched + BLOCK_BYTES)?;
            let text = marks::searchable(&self.bytes[searched.saturating_sub(OVERLAP_BYTES)..]);
            if marks::of_event(&text) && is_kept {
                // A receipt's marks may come just after its first event.
                self.read_up_to(self.bytes.len() + BLOCK_BYTES)?;
                return Ok(Some(log_unless_receipt(&text_of(&self.bytes)?)));
            }
            let late_log = || marks::of_session(&text).then(|| unreadable::late_log(PREAMBLE_BYTES / limits::MIB));
            if let Some(refusal) = unreadable::by_marks(name, &text).or_else(late_log) {
                return Ok(Some(Contents::Refused(refusal)));
            }
        }
        Ok(None)
    }
}

fn log_unless_receipt(text: &str) -> Contents {
    let wrapped = |format: &ReceiptFormat| unreadable::wrapped(&format!("a receipt ({})", format.kind));
    ReceiptFormat::marked_in(text).map(wrapped).map_or(Contents::Log, Contents::Refused)
}

/// A bundle whose first line is damaged must fail as a bundle.
fn has_entry_after_damage(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let second = lines.nth(1).and_then(|line| str::from_utf8(line).ok()).filter(|line| line.contains("\"parts\""));
    second.is_some_and(|line| Doc::parse(line).is_ok_and(|entry| entry.root().pointer("/entry/parts").is_some()))
}

/// Bytes that are not text become U+FFFD, as they do for the programs that write receipts.
pub fn text_of(bytes: &[u8]) -> io::Result<String> {
    let mut decoded = Vec::with_capacity(bytes.len());
    files::decoded(bytes).read_to_end(&mut decoded)?;
    Ok(String::from_utf8(decoded).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// What a text of `length` bytes is, if it is a receipt or what is left of one.
fn receipt(text: &str, length: usize) -> Option<Contents> {
    let error = match Doc::parse(text.to_owned()) {
        Ok(doc) if compare::receipt::recognise(doc.root()) => return Some(Contents::Comparison(doc)),
        Ok(doc) => return Some(Contents::Receipt(ReceiptFormat::of(doc.root())?, doc)),
        Err(error) => error,
    };
    // JSON Lines fail to parse too, but only after a whole first value.
    let first = text.get(..error.offset).and_then(|first| Doc::parse(first).ok());
    let format = first.map_or_else(|| ReceiptFormat::marked_in(text), |first| ReceiptFormat::of(first.root()))?;
    Some(if length > limits::FILE_BYTES {
        let mebibytes = limits::FILE_BYTES / limits::MIB;
        Contents::ReceiptPastLimit(Error::new(format_args!("it is over the limit of {mebibytes} MiB")))
    } else if error.problem == Problem::Grammar {
        Contents::DamagedReceipt(format, error)
    } else {
        Contents::ReceiptPastLimit(Error::new(format_args!("it is {error}")))
    })
}
