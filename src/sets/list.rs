//! The text of a `SHA256SUMS` file.
//!
//! ```text
//! DIGEST  NAME              what we write, as `sha256sum` and `shasum` do
//! DIGEST *NAME              their binary mode
//! DIGEST NAME               `sha256 -r`
//! SHA256 (NAME) = DIGEST    BSD, `--tag` and, less the spaces, `openssl dgst`
//! ```
//!
//! A line that starts with `\` has `\\`, `\n` and `\r` for those characters in its name.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use unicode_normalization::UnicodeNormalization;

use super::LIST;
use crate::error::{Error, Result};
use crate::json::Digest;

/// Each file's digest, by its path inside the folder, with `/` between the steps.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct List(pub BTreeMap<String, Digest>);

impl List {
    /// Refuses the whole list if any line is malformed or leads out of the folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_named(text, LIST)
    }

    /// As [`List::parse`], for a list in the file `own_name`.
    pub(super) fn parse_named(text: &str, own_name: &str) -> Result<Self> {
        let mut list = Self::default();
        for (number, line) in (1..).zip(text.lines().map(str::trim_ascii_start)) {
            if !line.is_empty() && !line.starts_with('#') {
                list.add(line, own_name).map_err(|error| error.within(format_args!("line {number}")))?;
            }
        }
        Ok(list)
    }

    fn add(&mut self, line: &str, own_name: &str) -> Result<()> {
        if line.contains('\r') {
            return Err(Error::new("a carriage return with no line feed").hint("end each line with LF or CRLF"));
        }
        let escaped = line.strip_prefix('\\');
        let bare = escaped.unwrap_or(line);
        let (digest, name) = plain(bare).or_else(|| tagged(bare)).ok_or_else(malformed)?;
        let name = match escaped {
            Some(_) => inside_folder(&unescape(name).ok_or_else(malformed)?)?,
            None => inside_folder(name)?,
        };
        if name.strip_prefix(own_name).is_some_and(|rest| matches!(rest, "" | ".sig")) {
            return Err(Error::new(format_args!("it lists {name}, which cannot be known before the list is written"))
                .hint("make the list with `proofmark seal --accept-changes`"));
        }
        match self.0.insert(name, digest) {
            Some(earlier) if earlier != digest => Err(Error::new("an earlier line gives this file another digest")),
            _ => Ok(()),
        }
    }

    /// The lines, sorted by the bytes of their names.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (name, digest) in &self.0 {
            // Writing to a string cannot fail.
            let _ = match name.as_str() {
                // The stock checkers would read standard input.
                "-" => writeln!(text, "{digest}  ./-"),
                _ if name.contains(['\\', '\n', '\r']) => {
                    writeln!(
                        text,
                        "\\{digest}  {}",
                        name.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r")
                    )
                }
                _ => writeln!(text, "{digest}  {name}"),
            };
        }
        text
    }
}

/// What is the same in two spellings of a name. Some file systems and archivers decompose its accents,
/// and editors leave spaces after it.
pub fn likeness(name: &str) -> String {
    name.trim_ascii_end().nfc().collect()
}

fn malformed() -> Error {
    Error::new("not a SHA-256 checksum line").hint("each line is 64 hex digits, two spaces and a file name")
}

fn plain(line: &str) -> Option<(Digest, &str)> {
    let (hex, rest) = line.split_at_checked(64)?;
    let rest = rest.strip_prefix([' ', '\t'])?;
    Some((Digest::parse(hex)?, rest.strip_prefix([' ', '*']).unwrap_or(rest)))
}

fn tagged(line: &str) -> Option<(Digest, &str)> {
    let rest = line.strip_prefix("SHA256").or_else(|| line.strip_prefix("SHA2-256"))?;
    let (name, rest) = rest.trim_ascii_start().strip_prefix('(')?.rsplit_once(')')?;
    Some((Digest::parse(rest.trim_ascii_start().strip_prefix('=')?.trim_ascii())?, name))
}

fn unescape(name: &str) -> Option<String> {
    let mut chars = name.chars();
    let next = || {
        Some(match chars.next()? {
            '\\' => match chars.next() {
                Some('\\') => Some('\\'),
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                _ => None,
            },
            other => Some(other),
        })
    };
    std::iter::from_fn(next).collect()
}

/// The one spelling of a path, so that `./a//b` and `a/b` are one file.
fn inside_folder(name: &str) -> Result<String> {
    let steps: Vec<_> = name.split('/').filter(|step| !matches!(*step, "" | ".")).collect();
    if name.starts_with('/') || steps.contains(&"..") {
        return Err(Error::new(format_args!("{name:.200} leads out of the folder"))
            .hint("a set lists only its own files, by paths relative to its folder"));
    }
    if steps.is_empty() || name.contains('\0') { Err(malformed()) } else { Ok(steps.join("/")) }
}
