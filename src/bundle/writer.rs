//! Chaining entries and sealing them.

use std::io::Write;

use jiff::Timestamp;

use super::FORMAT;
use super::draft::Draft;
use super::entry::Entry;
use super::header::Header;
use super::line::WRAPPING;
use super::reader::Intact;
use super::seal::Seal;
use super::shapes::EntryKind;
use crate::error::{Context, Error, Result};
use crate::json::{self, Digest, Tape};
use crate::limits;
use crate::trust::{Purpose, SigningKey};

/// Writes one bundle, front to back.
#[derive(Clone)]
pub struct Writer<W> {
    out: W,
    purpose: Purpose,
    session: Option<String>,
    entries: u32,
    head: Option<Digest>,
    line: String,
}

impl<W: Write> Writer<W> {
    pub fn start(out: W, header: &Header) -> Result<Self> {
        let (purpose, session) = (header.made_by.purpose(), header.session.clone());
        let mut writer = Self { out, purpose, session, entries: 0, head: None, line: String::new() };
        writer.push(&Draft::of(EntryKind::Header, header, None)?)?;
        Ok(writer)
    }

    /// Carries on after the entries of `earlier`, which `out` must already hold ([`Entry::copy_to`]).
    pub fn resume(out: W, earlier: &Intact) -> Self {
        Self::after(out, earlier.header(), earlier.seal().entries, earlier.head())
    }

    /// As [`Writer::resume`], for a bundle with this header whose last entry is known without reading it.
    pub fn after(out: W, header: &Header, entries: u32, head: Digest) -> Self {
        let (purpose, session) = (header.made_by.purpose(), header.session.clone());
        Self { out, purpose, session, entries, head: Some(head), line: String::new() }
    }

    /// Appends an entry and returns its number. Refuses one that no reader would accept.
    pub fn push(&mut self, draft: &Draft) -> Result<u32> {
        let seq = self.entries;
        if seq >= limits::ENTRIES {
            return Err(Error::new(format_args!("the bundle would be over the limit of {} entries", limits::ENTRIES)));
        }
        self.line.clear();
        let hash = draft.write_line(seq, self.head, &mut self.line);
        if self.line.len() > limits::LINE_BYTES {
            return Err(Error::new(format_args!(
                "entry {seq} would be over the limit of {} MiB a line",
                limits::LINE_BYTES / limits::MIB
            )));
        }
        // Each value takes a byte at least, so only a long line can have too many.
        if self.line.len() > limits::JSON_VALUES {
            Tape::default().scan_wrapped(&self.line, WRAPPING).context(format_args!("cannot write entry {seq}"))?;
        }
        self.line.push('\n');
        self.out.write_all(self.line.as_bytes()).context(CANNOT_WRITE)?;
        (self.entries, self.head) = (seq + 1, Some(hash));
        Ok(seq)
    }

    pub fn entries(&self) -> u32 {
        self.entries
    }

    /// The hash of the last entry.
    pub fn head(&self) -> Option<Digest> {
        self.head
    }

    /// What the entries are written to.
    pub fn output(&mut self) -> &mut W {
        &mut self.out
    }

    /// Ends the bundle and gives back what it was written to.
    pub fn seal(mut self, key: &SigningKey, time: Timestamp) -> Result<W> {
        let head = self.head.map(|head| head.to_string()).unwrap_or_default();
        let time = time.round(jiff::Unit::Millisecond).unwrap_or(time);
        let seal = Seal { entries: self.entries, format: FORMAT, head, session: self.session, time };
        self.out.write_all(seal.signed_line(key, self.purpose)?.as_bytes()).context(CANNOT_WRITE)?;
        Ok(self.out)
    }
}

impl Writer<Vec<u8>> {
    /// Takes over the further entries of `unsealed`, if that starts with all that is written so far. It stops at the
    /// first line that does not continue the chain, and gives the number of entries taken.
    pub fn salvage(&mut self, unsealed: &[u8]) -> u32 {
        let before = self.entries;
        if unsealed.starts_with(&self.out) {
            // With no seal, this always ends in an error.
            drop(super::read(unsealed, |entry| {
                if entry.seq >= before {
                    entry.copy_to(&mut self.out)?;
                    (self.entries, self.head) = (entry.seq + 1, Some(entry.hash));
                }
                Ok(())
            }));
        }
        self.entries - before
    }
}

impl Entry<'_> {
    /// Writes this entry's line again, byte for byte.
    pub fn copy_to(&self, out: &mut impl Write) -> Result<()> {
        out.write_all(self.line().as_bytes()).and_then(|()| out.write_all(b"\n")).context(CANNOT_WRITE)
    }
}

const CANNOT_WRITE: &str = "cannot write the bundle";

impl Seal {
    fn signed_line(&self, key: &SigningKey, purpose: Purpose) -> Result<String> {
        let statement = json::canonical(self)?;
        let signature = json::canonical(&key.sign(purpose, statement.as_bytes())?)?;
        Ok(format!("{}{statement},\"signature\":{signature}}}\n", Self::LINE_START))
    }
}
