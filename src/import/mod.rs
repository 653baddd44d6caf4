//! Turning a saved log into a bundle. `docs/import.md` lists the shapes that are read.
//!
//! ```text
//! lines, documents, find   text to events, in the order of the file
//! direction, spool         oldest first
//! deltas, message          whole messages
//! turns                    entries
//! ```

mod deltas;
mod direction;
mod documents;
mod event;
mod find;
mod gaps;
mod lines;
mod message;
mod pages;
mod spelling;
mod spool;
pub mod sse;
mod turns;

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;

use self::direction::Opening;
use self::event::Event;
pub use self::find::is_session_id;
use self::gaps::Gap;
use self::lines::{Line, Lines};
pub use self::message::Message;
use self::spool::Spool;
use self::turns::Turns;
use crate::bundle::{ChunkError, Draft, EntryKind, Header, MadeBy, Writer, for_each_chunk};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::json::{Digest, Hashing, Tape};
use crate::trust::SigningKey;

/// What went into a bundle, and what did not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Imported {
    pub turns: usize,
    /// Not counting deltas.
    pub events: usize,
    /// Deltas that were folded into their messages.
    pub deltas: u64,
    /// Frames that a reconnection sent a second time.
    pub repeats: u64,
    /// Lines with something that is not an event. A value that spans lines counts once.
    pub skipped: u64,
    pub newest_first: bool,
    /// What the log shows to be missing, in words.
    pub gaps: Vec<String>,
    /// Of the log's exact bytes.
    pub sha256: Digest,
}

#[derive(Debug)]
pub enum ImportError {
    /// The file was read to its end, and is no log.
    NoEvents(Error),
    Failed(Error),
}

impl From<Error> for ImportError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<ChunkError> for ImportError {
    fn from(error: ChunkError) -> Self {
        Self::Failed(match error {
            ChunkError::LineTooLong => documents::too_large(error),
            ChunkError::Io(_) => Error::new(format_args!("cannot read it: {error}")),
        })
    }
}

impl From<ImportError> for Error {
    fn from((ImportError::NoEvents(error) | ImportError::Failed(error)): ImportError) -> Self {
        error
    }
}

/// Reads the exact bytes of a log and writes its bundle to `out`, sealed with `key`. `session` is
/// for a log that does not name its own. After an error, what `out` holds is no bundle.
pub fn import<W: Write + Send>(
    log: impl Read + Send,
    session: Option<&str>,
    key: &SigningKey,
    out: W,
) -> Result<(W, Imported), ImportError> {
    let mut log = Hashing::new(log);
    // Splitting an event is wasted on one that is going to the spool.
    let split = AtomicBool::new(true);
    let importer =
        Importer { lines: Lines::in_session(session), out: Some(out), stage: Stage::Opening(Opening::default()) };
    let mut importer =
        for_each_chunk(files::decoded(&mut log), importer, |chunk, (tape, found): &mut (Tape, Vec<_>), turnstile| {
            let splits = split.load(Ordering::Relaxed);
            let lines = lines_of(chunk).map(|line| Line::read(line, splits, tape, found)).collect::<Vec<_>>();
            turnstile.pass(|importer| {
                importer.lines.push(lines.into_iter(), found)?;
                importer.take_events()?;
                split.store(!matches!(importer.stage, Stage::Spooling(_)), Ordering::Relaxed);
                Ok::<_, ImportError>(())
            });
            found.clear();
        })?;
    let sha256 = log.finish().context("cannot read it")?;
    importer.lines.finish();
    importer.take_events()?;
    importer.finish(sha256, key)
}

/// As in SSE, a line ends with LF, CRLF or CR. JSON has neither inside a string.
fn lines_of(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr2(b'\n', b'\r', rest).or((!rest.is_empty()).then_some(rest.len()))?;
        let (line, after) = rest.split_at(end);
        rest = after.strip_prefix(b"\r\n").or(after.get(1..)).unwrap_or_default();
        Some(line)
    })
}

enum Stage<W> {
    Opening(Opening),
    Writing(Box<Turns<W>>),
    Spooling(Spool),
}

struct Importer<W> {
    lines: Lines,
    /// Until the header is written, which waits for the log to name its session.
    out: Option<W>,
    stage: Stage<W>,
}

impl<W: Write + Send> Importer<W> {
    fn take_events(&mut self) -> Result<()> {
        let mut events = std::mem::take(&mut self.lines.events);
        events.drain(..).try_for_each(|event| self.take(event))?;
        self.lines.events = events;
        Ok(())
    }

    fn take(&mut self, event: Event) -> Result<()> {
        match &mut self.stage {
            Stage::Writing(turns) => turns.push(event, &mut self.lines.gaps),
            Stage::Spooling(spool) => spool.push(event),
            Stage::Opening(opening) => {
                opening.push(event);
                if opening.is_enough() { self.decide() } else { Ok(()) }
            }
        }
    }

    fn decide(&mut self) -> Result<()> {
        let Stage::Opening(opening) = &mut self.stage else { return Ok(()) };
        let opening = std::mem::take(opening);
        self.stage = if opening.is_newest_first() && !self.lines.has_frames {
            Stage::Spooling(Spool::new())
        } else {
            Stage::Writing(self.start_bundle()?)
        };
        opening.events.into_iter().try_for_each(|event| self.take(event))
    }

    fn start_bundle(&mut self) -> Result<Box<Turns<W>>> {
        let out = self.out.take().ok_or_else(|| Error::new("the bundle was started twice"))?;
        let header = Header::new(MadeBy::Import, self.lines.session.clone(), None);
        Ok(Box::new(Turns::new(Writer::start(out, &header)?)))
    }

    fn finish(mut self, sha256: Digest, key: &SigningKey) -> Result<(W, Imported), ImportError> {
        if !matches!(&self.stage, Stage::Opening(opening) if opening.events.is_empty()) {
            self.decide()?;
        }
        let (mut turns, newest_first) = match std::mem::replace(&mut self.stage, Stage::Opening(Opening::default())) {
            Stage::Opening(_) => return Err(ImportError::NoEvents(self.no_events())),
            Stage::Writing(turns) => (turns, false),
            Stage::Spooling(spool) => (self.unspool(spool)?, true),
        };
        turns.finish(&mut self.lines.gaps)?;
        let Lines { skipped, repeats, has_frames, mut gaps, listed_turns, .. } = self.lines;
        for (_, line) in listed_turns.into_iter().filter(|(turn, _)| !turns.has(turn)) {
            gaps.note(Gap::ListedTurn, line);
        }
        let imported = Imported {
            turns: turns.count(),
            events: turns.events,
            deltas: turns.deltas.folded,
            repeats,
            skipped,
            newest_first,
            gaps: gaps.words().collect(),
            sha256,
        };
        let streamed = has_frames || turns.deltas.streamed;
        let source =
            serde_json::json!({"gaps": imported.gaps, "sha256": sha256, "skipped": skipped, "streamed": streamed});
        turns.writer.push(&Draft::of(EntryKind::Source, &source, None)?)?;
        Ok((turns.writer.seal(key, Timestamp::now())?, imported))
    }

    fn unspool(&mut self, mut spool: Spool) -> Result<Box<Turns<W>>, ImportError> {
        spool.flush()?;
        let state = (self.start_bundle()?, &mut self.lines.gaps);
        let (turns, _) = for_each_chunk(spool, state, |chunk, tape: &mut Tape, turnstile| {
            let events: Option<Vec<_>> = lines_of(chunk).map(|line| Spool::event(line, tape)).collect();
            turnstile.pass(|(turns, gaps)| {
                let events = events.ok_or_else(|| Error::new("a temporary file changed while it was in use"))?;
                Ok::<_, ImportError>(events.into_iter().try_for_each(|event| turns.push(event, gaps))?)
            });
        })?;
        Ok(turns)
    }

    fn no_events(&self) -> Error {
        Error::new("it has no events").hint(match self.lines.gaps.first_line(Gap::Unreadable) {
            Some(line) => format!("the text that starts on line {line} is cut off or is not JSON"),
            None => "a log holds TrueForge's events, as API pages, an array, JSON Lines or SSE text".to_owned(),
        })
    }
}
