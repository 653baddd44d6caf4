//! The names that publishers give a list, and to the files that go with one.

use std::io::Read;
use std::path::Path;

use super::LIST;
use super::list::List;
use crate::error::{Context, Error, Result};
use crate::files;

/// As people spell them. Any letter case counts, and so does a prefix, as in `app_1.2_checksums.txt`.
pub const USUAL: [&str; 8] = [
    LIST,
    "SHA256SUMS.txt",
    "sha256sums.txt",
    "sha256sum.txt",
    "SHASUMS256.txt",
    "checksums.txt",
    "checksums.sha256",
    "CHECKSUMS",
];

/// What SSH, GnuPG, minisign, cosign and time stamps add to a list's name.
const COMPANIONS: [&str; 15] = [
    ".sig",
    ".asc",
    ".gpg",
    ".sign",
    ".minisig",
    ".p7s",
    ".pem",
    ".crt",
    ".cert",
    ".bundle",
    ".sigstore",
    ".sigstore.json",
    ".tsr",
    ".sig.tsr",
    ".ots",
];

pub fn is_usual(name: &str) -> bool {
    let last = name.rsplit(['_', '-']).next().unwrap_or(name);
    USUAL.iter().any(|usual| last.eq_ignore_ascii_case(usual))
}

/// Whether a file below a folder is the list of a set there. An unsigned `checksums.txt` may be a mere copy of one.
pub fn is_inner_list(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    name == LIST || (is_usual(name) && path.with_added_extension("sig").exists())
}

pub fn signature_of(list: &str) -> String {
    format!("{list}.sig")
}

/// Whether this is a signature or a certificate for `list`, which the list itself cannot name.
pub fn is_companion(name: &str, list: &str) -> bool {
    let suffix = name.strip_prefix(list).map(|suffix| suffix.strip_prefix("-keyless").unwrap_or(suffix));
    suffix.is_some_and(|suffix| COMPANIONS.contains(&suffix))
}

/// The name of a folder's list: ours if it is there, or else the only one, or else the only signed one.
pub fn find(folder: &Path) -> Result<Option<String>> {
    let exists = |name: &str| folder.join(name).symlink_metadata().is_ok();
    if exists(LIST) {
        return Ok(Some(LIST.to_owned()));
    }
    let entries = folder.read_dir().context(format_args!("cannot read {}", folder.display()))?;
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| is_usual(name)).collect();
    if names.iter().any(|name| exists(&signature_of(name))) {
        names.retain(|name| exists(&signature_of(name)));
    }
    names.sort();
    if names.len() > 1 {
        return Err(Error::new(format_args!("it has several lists: {}", names.join(", ")))
            .hint("name the one to verify, in place of the folder"));
    }
    Ok(names.pop())
}

/// The name of a file that the caller named, if it is a list by that name or by its first lines.
pub fn of_argument(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let is_evidence = [".jsonl", ".json"].iter().any(|end| name.ends_with(end));
    (!is_evidence && path.is_file() && (is_usual(name) || starts_as_list(path))).then_some(name)
}

/// A log can start with one digest, so every line of the start must be a list's.
fn starts_as_list(path: &Path) -> bool {
    const START: u64 = 4096;
    let Ok(file) = files::open(path) else { return false };
    let mut start = Vec::new();
    if files::decoded(file).take(START).read_to_end(&mut start).is_ok_and(|read| read as u64 == START) {
        start.truncate(memchr::memrchr(b'\n', &start).unwrap_or_default());
    }
    List::parse(&String::from_utf8_lossy(&start)).is_ok_and(|list| !list.0.is_empty())
}
