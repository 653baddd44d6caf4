//! Where a log's entries go: into a bundle, or straight to a reader.

use std::io::Write;

use jiff::Timestamp;

use crate::bundle::{Draft, Entry, EntryKind, Header, Writer};
use crate::error::{Error, Result};
use crate::limits;
use crate::trust::SigningKey;

pub(super) trait Sink: Send {
    /// Comes once, before any entry.
    fn start(&mut self, header: &Header) -> Result<()>;
    fn push(&mut self, draft: &Draft) -> Result<()>;
}

/// A bundle, whose header waits for the log to name its session.
pub(super) struct NewBundle<W> {
    out: Option<W>,
    writer: Option<Writer<W>>,
}

impl<W: Write> NewBundle<W> {
    pub fn new(out: W) -> Self {
        Self { out: Some(out), writer: None }
    }

    pub fn seal(self, key: &SigningKey) -> Result<W> {
        self.writer.ok_or_else(out_of_turn)?.seal(key, Timestamp::now())
    }
}

impl<W: Write + Send> Sink for NewBundle<W> {
    fn start(&mut self, header: &Header) -> Result<()> {
        self.writer = Some(Writer::start(self.out.take().ok_or_else(out_of_turn)?, header)?);
        Ok(())
    }

    fn push(&mut self, draft: &Draft) -> Result<()> {
        self.writer.as_mut().ok_or_else(out_of_turn)?.push(draft).map(drop)
    }
}

pub(super) fn out_of_turn() -> Error {
    Error::new("the bundle's header was not written first, and once")
}

/// Shows each entry as a reader of the bundle would find it.
pub(super) struct Entries<F> {
    count: u32,
    take: F,
}

impl<F> Entries<F> {
    pub fn new(take: F) -> Self {
        Self { count: 0, take }
    }
}

impl<F: FnMut(&Entry<'_>) -> Result<()> + Send> Sink for Entries<F> {
    fn start(&mut self, header: &Header) -> Result<()> {
        self.push(&Draft::of(EntryKind::Header, header, None)?)
    }

    fn push(&mut self, draft: &Draft) -> Result<()> {
        if self.count >= limits::ENTRIES {
            return Err(Error::new(format_args!("it is over the limit of {} entries", limits::ENTRIES)));
        }
        self.count += 1;
        draft.as_entry(self.count - 1, &mut self.take)?
    }
}
