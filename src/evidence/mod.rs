//! Telling what a file is, and verifying it as that.

mod log;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::checks::origin::Signer;
use crate::error::{Context, Error};
use crate::json::{Doc, Problem};
use crate::receipts::{self, Format};
use crate::verify::{self, Outcome, Terms};
use crate::{bundle, compare, files, limits};

/// How much of a file is read to tell what it is. A longer one that shows no mark in this much is turned down.
const HEAD_BYTES: usize = limits::MIB;

/// Where some evidence came from.
#[derive(Debug, Clone, Copy)]
pub struct Source<'a> {
    /// What to call it in the report.
    pub name: &'a str,
    /// `None` for standard input. Some formats name files that lie beside them.
    pub path: Option<&'a Path>,
    /// The trusted signer of a `SHA256SUMS` that lists these very bytes.
    pub listed_by: Option<&'a Signer>,
}

/// Verifies one file. `Err` says why it is no kind of evidence at all.
pub fn verify(terms: &Terms, source: Source<'_>, bytes: impl Read + Send) -> Result<Outcome, Error> {
    dispatch(terms, source, bytes)
        .context("cannot read it")
        .unwrap_or_else(|error| Ok(Outcome::unjudged(source.name, error)))
}

fn dispatch(terms: &Terms, source: Source<'_>, mut bytes: impl Read + Send) -> io::Result<Result<Outcome, Error>> {
    let mut head = Vec::new();
    let mut read_up_to =
        |head: &mut Vec<u8>, length: usize| bytes.by_ref().take((length - head.len()) as u64).read_to_end(head);
    read_up_to(&mut head, 64)?;
    if !bundle::recognise(&head) {
        read_up_to(&mut head, HEAD_BYTES)?;
    }
    if is_bundle(&head) {
        return Ok(Ok(verify::examine(
            terms,
            source.name,
            head.as_slice().chain(bytes),
            source.listed_by,
            None,
            |_| Ok(()),
        )
        .outcome));
    }
    let mut text = text_of(&head)?;
    if text.trim().is_empty() {
        return Ok(Err(Error::new("it is empty")));
    }
    let is_log = log::may_be_one(&text);
    if text.trim_start().starts_with('{') {
        let is_long = head.len() == HEAD_BYTES;
        let long_receipt = is_long && (Format::marked_in(&text).is_some() || receipts::need_to_know::may_start(&text));
        if long_receipt {
            read_up_to(&mut head, limits::FILE_BYTES + 1)?;
            text = text_of(&head)?;
        }
        if let Some(outcome) = (long_receipt || !is_long).then(|| receipt(terms, source, &text, head.len())).flatten() {
            return Ok(Ok(outcome));
        }
    }
    // Read as a log, a receipt with something around it could pass on its events alone.
    if let Some(format) = is_log.then(|| Format::marked_in(&text)).flatten() {
        let error =
            Error::new(format_args!("it holds part of a receipt ({}), or one inside something else", format.name));
        return Ok(Err(
            error.hint("give the receipt as it was issued; to verify only its events, use `proofmark import`")
        ));
    }
    drop(text);
    Ok(if is_log { log::verify(terms, source, head.as_slice().chain(bytes)) } else { Err(log::no_events()) })
}

/// One whose first line is damaged counts too, or a set would take it for any other file and pass.
fn is_bundle(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let is_entry = |line: &[u8]| {
        let entry = str::from_utf8(line).ok().filter(|line| line.contains("\"parts\"")).map(Doc::parse);
        entry.is_some_and(|entry| entry.is_ok_and(|entry| entry.root().pointer("/entry/parts").is_some()))
    };
    bundle::recognise(head) || lines.nth(1).is_some_and(is_entry)
}

/// Bytes that are not text become U+FFFD, as they do for the programs that write receipts.
pub fn text_of(bytes: &[u8]) -> io::Result<String> {
    let mut decoded = Vec::with_capacity(bytes.len());
    files::decoded(bytes).read_to_end(&mut decoded)?;
    Ok(String::from_utf8(decoded).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// The outcome for a text of `length` bytes, if it is a receipt or what is left of one.
fn receipt(terms: &Terms, source: Source<'_>, text: &str, length: usize) -> Option<Outcome> {
    let Source { name, path, listed_by } = source;
    let error = match Doc::parse(text) {
        Ok(doc) if compare::receipt::recognise(doc.root()) => {
            return Some(compare::receipt::verify(terms, name, path, listed_by, doc.root()));
        }
        Ok(doc) => return Some(Format::of(doc.root())?.verify(terms, name, path, listed_by, doc.root())),
        Err(error) => error,
    };
    // JSON Lines fail to parse too, but only after a whole first value.
    let first = text.get(..error.offset).and_then(|first| Doc::parse(first).ok());
    let format = first.map_or_else(|| Format::marked_in(text), |first| Format::of(first.root()))?;
    Some(if length > limits::FILE_BYTES {
        Outcome::unjudged(
            name,
            Error::new(format_args!("it is over the limit of {} MiB", limits::FILE_BYTES / limits::MIB)),
        )
    } else if error.problem == Problem::Grammar {
        format.damaged(name, error)
    } else {
        Outcome::unjudged(name, Error::new(format_args!("it is {error}")))
    })
}

/// The file that stands for `folder`, if that is a run directory. Verifying it verifies the rest,
/// which it binds by their hashes.
pub fn index_of(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(receipts::maintainer::INDEX)).filter(|index| index.is_file())
}
