//! Files that were not verified: those that are no evidence, and those that may be evidence in a form
//! that cannot be read. A set checks the first by hash alone, and cannot pass with one of the second.

use std::path::Path;

use super::marks;
use crate::error::Error;
use crate::json::{Doc, Problem};
use crate::receipts::ReceiptFormat;

/// Why a file was not verified.
#[derive(Debug, Clone)]
pub enum Refusal {
    /// Nothing suggests that it is evidence.
    Unrelated(Error),
    /// It is, or may hold, evidence.
    Unreadable(Error),
}

impl From<Refusal> for Error {
    fn from((Refusal::Unrelated(error) | Refusal::Unreadable(error)): Refusal) -> Self {
        error
    }
}

/// Enough to reach the mark of a tar file.
pub(super) const MAGIC_BYTES: u64 = 512;

const UNPACK: &str = "unpack it, and verify what it holds";
const DECRYPT: &str = "decrypt it, and verify what it holds";
const FETCH: &str = "fetch the file that it stands for";

/// Where each kind of wrapper has its mark, the mark, what it is, and what to do.
const WRAPPERS: [(usize, &[u8], &str, &str); 14] = [
    (0, b"\x1F\x8B", "compressed (gzip)", UNPACK),
    (0, b"\x28\xB5\x2F\xFD", "compressed (zstd)", UNPACK),
    (0, b"\xFD7zXZ\0", "compressed (xz)", UNPACK),
    (4, b"1AY&SY", "compressed (bzip2)", UNPACK),
    (0, b"\x04\x22\x4D\x18", "compressed (lz4)", UNPACK),
    (0, b"PK\x03\x04", "an archive (zip)", UNPACK),
    (0, b"7z\xBC\xAF\x27\x1C", "an archive (7z)", UNPACK),
    (0, b"Rar!\x1A\x07", "an archive (rar)", UNPACK),
    (257, b"ustar", "an archive (tar)", UNPACK),
    (0, b"age-encryption.org/", "encrypted (age)", DECRYPT),
    (0, b"-----BEGIN PGP MESSAGE-----", "encrypted (PGP)", DECRYPT),
    (0, b"\0GITCRYPT\0", "encrypted (git-crypt)", DECRYPT),
    (0, b"version https://git-lfs.github.com/spec/", "a Git LFS pointer", "fetch the file itself with `git lfs pull`"),
    (0, b"/annex/objects/", "a git-annex pointer", FETCH),
];

/// Office documents are zip files.
const DOCUMENTS: [&str; 8] = ["docx", "xlsx", "xlsm", "pptx", "odt", "ods", "odp", "epub"];

const JSON: [&str; 3] = ["json", "jsonl", "ndjson"];
const LOGS: [&str; 2] = ["log", "sse"];

/// These may quote a receipt or a bundle to explain it.
const PROSE: [&str; 4] = ["md", "markdown", "rst", "html"];

/// What follows the name of a file that was packed, encoded or put elsewhere, and that may leave no mark.
const WRAPPED: [&str; 14] =
    ["age", "b64", "base64", "br", "dvc", "enc", "gpg", "gz", "lz", "lzma", "sz", "z", "zip", "zlib"];

fn has_extension(name: &str, among: &[&str]) -> bool {
    Path::new(name).extension().is_some_and(|own| among.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

fn unreadable(what: impl std::fmt::Display, hint: &str) -> Refusal {
    Refusal::Unreadable(Error::new(what).hint(hint))
}

/// What the first bytes show to be a wrapper around some other file.
pub(super) fn by_magic(name: &str, start: &[u8]) -> Option<Refusal> {
    let start = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(start);
    let is_marked = |at: usize, mark: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(mark));
    let (_, mark, what, hint) = WRAPPERS.iter().find(|(at, mark, ..)| is_marked(*at, mark))?;
    Some(match mark.starts_with(b"PK") && has_extension(name, &DOCUMENTS) {
        true => unrelated(),
        false => unreadable(format_args!("it is {what}"), hint),
    })
}

pub(super) fn empty(name: &str) -> Refusal {
    let error = Error::new("it is empty");
    let inner = Path::new(name).with_extension("");
    let is_named_so = |name: &str| has_extension(name, &JSON) || has_extension(name, &LOGS);
    match is_named_so(name) || (has_extension(name, &WRAPPED) && is_named_so(&inner.to_string_lossy())) {
        true => Refusal::Unreadable(error.hint("get the file again; a failed copy or a crash leaves an empty one")),
        false => Refusal::Unrelated(error),
    }
}

pub(super) fn zeroed() -> Refusal {
    unreadable("it starts with nothing but zero bytes", "get the file again; a crash can leave zeros in place of data")
}

/// Read as a log, a receipt with something around it could pass on its events alone.
pub(super) fn wrapped(what: &str) -> Refusal {
    let hint = "give it as it was issued; to verify only a receipt's events, use `proofmark import`";
    unreadable(format_args!("it holds part of {what}, or one inside something else"), hint)
}

pub(super) fn late_log(mebibytes: usize) -> Refusal {
    let what = format_args!("it has events, but only after more than {mebibytes} MiB of other output");
    unreadable(what, "make a bundle of it with `proofmark import`, and verify that")
}

fn unrelated() -> Refusal {
    Refusal::Unrelated(Error::new("it is not a bundle or a receipt, and it has no events").hint(
        "give a Proofmark bundle, a saved TrueForge log, or a Need-to-Know, ForgeCanary or Integration Maintainer receipt",
    ))
}

/// For a file that has the marks of events, in which the importer found none. `error` is the importer's.
pub(super) fn without_events(name: &str, head: &[u8], error: Error) -> Refusal {
    let text = marks::searchable(head);
    match by_marks(name, &text) {
        Some(refusal) => refusal,
        None if marks::of_session(&text) && !has_extension(name, &PROSE) => {
            let why = error.hint.unwrap_or_default();
            let what = format_args!("it holds events, in a form that cannot be read ({why})");
            unreadable(what, "save its events as JSON Lines, and verify those")
        }
        None => unrelated(),
    }
}

/// For a piece of [`marks::searchable`] text.
pub(super) fn by_marks(name: &str, text: &str) -> Option<Refusal> {
    marks::of_document(text).filter(|_| !has_extension(name, &PROSE)).map(|what| wrapped(&what))
}

/// For a file with no marks of events. `text` is its start, or all of it if `is_whole`.
pub(super) fn otherwise(name: &str, text: &str, is_whole: bool) -> Refusal {
    let parsed = Doc::parse(text);
    let is_only_like_receipt = parsed.as_ref().is_ok_and(|doc| {
        ReceiptFormat::marked_in(text).is_some_and(|format| !marks::holds_receipt(doc.root(), format))
    });
    if let Some(refusal) = by_marks(name, &marks::searchable(text.as_bytes())).filter(|_| !is_only_like_receipt) {
        return refusal;
    }
    let inner = Path::new(name).with_extension("");
    if has_extension(name, &WRAPPED) && has_extension(&inner.to_string_lossy(), &[JSON.as_slice(), &LOGS].concat()) {
        return unreadable("its name says that it is packed, encoded or kept elsewhere", UNPACK);
    }
    // JSON Lines fail to parse too, but only after a whole first value.
    let is_broken = parsed.is_err_and(|error| {
        let has_first_value = text.get(..error.offset).is_some_and(|first| Doc::parse(first).is_ok());
        let may_go_on = !is_whole && text.trim_start().starts_with(['{', '[']);
        error.problem == Problem::Grammar && !has_first_value && !may_go_on
    });
    if is_broken && has_extension(name, &JSON) {
        return unreadable("it is named as JSON, and is cut off or is not JSON", "get the file again");
    }
    unrelated()
}
