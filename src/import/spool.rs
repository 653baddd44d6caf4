//! Putting events aside, to take them up again in another order.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

use super::ImportError;
use super::event::{Envelope, Event};
use super::line::lines_of;
use crate::bundle::for_each_chunk;
use crate::error::{Context, Error, Result};
use crate::json::Tape;
use crate::limits;

const BLOCK_BYTES: usize = 256 << 10;

/// Up to this much never reaches the disk. The rest goes to a file that has no name. A browser has no disk.
const IN_MEMORY_BYTES: usize = if cfg!(target_family = "wasm") { usize::MAX } else { 4 * limits::MIB };

/// Where one event is in the spool.
#[derive(Debug, Clone, Copy)]
pub(super) struct SpoolPlace {
    start: u64,
    end: u64,
}

/// Events, one a line: `[line in the log, numbered, turn, event]`.
pub(super) struct Spool {
    file: SpooledTempFile,
    written: u64,
    waiting: String,
}

impl Spool {
    pub fn new() -> Self {
        Self { file: SpooledTempFile::new(IN_MEMORY_BYTES), written: 0, waiting: String::new() }
    }

    pub fn push(&mut self, event: &Event) -> Result<SpoolPlace> {
        let start = self.written + self.waiting.len() as u64;
        let head = format!("[{},{},\"", event.line, event.numbered);
        self.waiting.extend([&head, event.stamp.turn(), "\",", &event.json, "]\n"]);
        let place = SpoolPlace { start, end: self.written + self.waiting.len() as u64 };
        if self.waiting.len() >= BLOCK_BYTES {
            self.flush()?;
        }
        Ok(place)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(self.waiting.as_bytes()).context("cannot write a temporary file").map_err(|error| {
            error
                .hint("a log that is newest first, or in several files, is put in order there; TMPDIR names the folder")
        })?;
        self.written += self.waiting.len() as u64;
        self.waiting.clear();
        Ok(())
    }

    /// Hands over the events at `places`, in that order. Nothing may be pushed afterwards.
    pub fn replay(
        &mut self,
        places: impl Iterator<Item = SpoolPlace> + Send,
        take: impl FnMut(Event) -> Result<()> + Send,
    ) -> Result<()> {
        self.flush()?;
        let lines = SpoolReader { file: &mut self.file, places: places.peekable(), block: Cursor::default() };
        let replayed = for_each_chunk(lines, take, |chunk, tape: &mut Tape, turnstile| {
            let events: Option<Vec<_>> = lines_of(chunk).map(|line| event(line, tape)).collect();
            turnstile.pass(|take| {
                let events = events.ok_or_else(|| Error::new("a temporary file changed while it was in use"))?;
                Ok::<_, ImportError>(events.into_iter().try_for_each(take)?)
            });
        });
        Ok(replayed.map(drop)?)
    }
}

/// The event on a line that was read back.
fn event(line: &[u8], tape: &mut Tape) -> Option<Event> {
    let text = simdutf8::basic::from_utf8(line).ok()?;
    tape.clear();
    let handle = tape.scan_wrapped(text, 1).ok()?;
    let mut fields = tape.view(text, handle).items();
    let (number, numbered) = (fields.next()?.as_u64()?, fields.next()?.as_bool()?);
    let (turn, value) = (fields.next()?.spelling(), fields.next()?);
    let mut event = Event::new(value, &Envelope::of(value)?, turn, true);
    (event.line, event.numbered) = (number, numbered);
    Some(event)
}

struct SpoolReader<'s, P: Iterator> {
    file: &'s mut SpooledTempFile,
    places: std::iter::Peekable<P>,
    block: Cursor<Vec<u8>>,
}

impl<P: Iterator<Item = SpoolPlace>> SpoolReader<'_, P> {
    /// Fetches the next events that lie side by side in the file, in either direction, with one read.
    fn fetch(&mut self, first: SpoolPlace) -> io::Result<()> {
        let (mut span, mut places) = (first, vec![first]);
        while span.end - span.start < BLOCK_BYTES as u64
            && let Some(next) = self.places.next_if(|next| next.start == span.end || next.end == span.start)
        {
            span = SpoolPlace { start: span.start.min(next.start), end: span.end.max(next.end) };
            places.push(next);
        }
        let offset = |position: u64| (position - span.start) as usize;
        let mut bytes = vec![0; offset(span.end)];
        self.file.seek(SeekFrom::Start(span.start))?;
        self.file.read_exact(&mut bytes)?;
        let lines: Vec<_> = places.iter().map(|place| &bytes[offset(place.start)..offset(place.end)]).collect();
        self.block = Cursor::new(lines.concat());
        Ok(())
    }
}

impl<P: Iterator<Item = SpoolPlace>> Read for SpoolReader<'_, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64
            && let Some(place) = self.places.next()
        {
            self.fetch(place)?;
        }
        self.block.read(buffer)
    }
}
