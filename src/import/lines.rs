//! From the lines of a log to its events, in the order of the file.
//!
//! A line that is one JSON value is parsed by [`LogLine::read`], on any core. Everything that depends
//! on the lines before it is left to [`LineReader`].

use std::hash::BuildHasher;
use std::io::Read;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashSet;

use super::ImportError;
use super::documents::{Document, Documents, too_large};
use super::event::Event;
use super::find::{EVENTS_AT_ONCE, Found, find};
use super::gaps::{File, LogGap};
use super::line::{LogLine, json_in, lines_of, looks_like_an_event};
use super::pages::PageChain;
use super::remarks::{LoggedTurn, Remarks};
use super::sse::SseField;
use crate::bundle::for_each_chunk;
use crate::error::{Context, Result};
use crate::files;
use crate::json::{Doc, Hashing, Problem, Tape};

/// A turn's later frames, if sent again, count as a gap.
const FRAMES_REMEMBERED: usize = 1_000_000;

/// What takes a log's events, in the order of the file.
pub(super) trait EventConsumer: Send {
    fn take(&mut self, event: Event, remarks: &mut Remarks) -> Result<()>;
    /// Splitting an event into skeleton and parts is wasted on one that is going to the spool.
    fn is_spooling(&self) -> bool;
}

/// What stands between one `data:` and the next.
#[derive(Default)]
struct PendingFrame {
    found: Vec<Found>,
    line: u64,
    /// A hash of its text.
    print: u64,
}

#[derive(Default)]
pub(super) struct LineReader {
    /// The events that the lines so far have completed.
    events: Vec<Event>,
    remarks: Remarks,
    number: u64,
    last_skipped: u64,
    documents: Documents,
    pages: PageChain,
    /// TrueForge sends a frame's id after its data.
    frame: Option<PendingFrame>,
    /// Other servers, and proxies, send it before.
    early_id: Option<Option<u64>>,
    sequence: u64,
    /// The number and hash of each frame of this turn.
    frames_seen: HashSet<(u64, u64)>,
}

impl LineReader {
    pub fn in_session(session: Option<&str>) -> Self {
        Self { remarks: Remarks { session: session.map(str::to_owned), ..Remarks::default() }, ..Self::default() }
    }

    /// Reads the exact bytes of one file. A list's pages may go on in the next.
    pub fn read_file(&mut self, file: impl Read + Send, consumer: &mut impl EventConsumer) -> Result<(), ImportError> {
        let mut file = Hashing::new(file);
        let spooling = AtomicBool::new(consumer.is_spooling());
        let state = (&mut *self, &mut *consumer);
        for_each_chunk(files::decoded(&mut file), state, |chunk, (tape, found): &mut (Tape, Vec<_>), turnstile| {
            let split = !spooling.load(Ordering::Relaxed);
            let read = lines_of(chunk).map(|line| LogLine::read(line, split, tape, found)).collect::<Vec<_>>();
            turnstile.pass(|(lines, consumer)| {
                lines.push(read.into_iter(), found)?;
                lines.hand_over(*consumer)?;
                spooling.store(consumer.is_spooling(), Ordering::Relaxed);
                Ok::<_, ImportError>(())
            });
            found.clear();
        })?;
        self.abandon();
        self.end_frame(None);
        self.remarks.files.push(File { sha256: file.finish().context("cannot read it")?, last_line: self.number });
        Ok(self.hand_over(consumer)?)
    }

    fn hand_over(&mut self, consumer: &mut impl EventConsumer) -> Result<()> {
        self.events.drain(..).try_for_each(|event| consumer.take(event, &mut self.remarks))
    }

    /// Takes the next lines, with all that [`LogLine::read`] found in them.
    fn push<'c>(&mut self, lines: impl Iterator<Item = LogLine<'c>>, found: &mut Vec<Found>) -> Result<()> {
        let mut found = found.drain(..);
        for line in lines {
            self.number += 1;
            let mut own = found.by_ref().take(line.found.as_ref().map_or(0, Range::len));
            self.line(&line, &mut own)?;
            own.for_each(drop);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Remarks {
        self.pages.finish(&mut self.remarks.gaps);
        self.remarks
    }

    fn line(&mut self, line: &LogLine<'_>, found: impl Iterator<Item = Found>) -> Result<()> {
        if line.overwritten {
            self.remarks.gaps.note(LogGap::Overwritten, self.number);
        }
        let field = SseField::of(&line.text).filter(|field| *field != SseField::Aside || json_in(&line.text).is_none());
        let text = match field {
            _ if line.text.is_empty() => return Ok(()),
            Some(SseField::Data(data)) => data.trim_ascii_start(),
            Some(SseField::Id(id)) => {
                self.abandon();
                self.id(id.trim_ascii().parse().ok());
                return Ok(());
            }
            Some(SseField::Aside) if !self.documents.is_open() => return Ok(()),
            _ => &line.text,
        };
        if !line.exact || self.documents.is_broken_by(text) {
            self.abandon();
        }
        if !self.documents.is_open() {
            self.end_frame(None);
            self.frame = field.map(|_| PendingFrame { line: self.number, ..PendingFrame::default() });
        }
        if let Some(frame) = &mut self.frame {
            frame.print = self.frames_seen.hasher().hash_one((frame.print, text));
        }
        if !line.exact {
            self.unreadable(text, self.number);
        } else if line.found.is_some() && !self.documents.is_open() {
            self.hold(found, self.number);
        } else {
            self.pieces(text)?;
        }
        if let Some(id) = self.early_id.take_if(|_| self.frame.is_some() && !self.documents.is_open()) {
            self.end_frame(id);
        }
        Ok(())
    }

    /// Text that is less or more than one JSON value.
    fn pieces(&mut self, mut rest: &str) -> Result<()> {
        while !rest.is_empty() {
            if !self.documents.is_open() {
                let Some(json) = json_in(rest) else {
                    self.unreadable(rest, self.number);
                    break;
                };
                rest = json;
            }
            if let Some(document) = self.documents.feed(&mut rest, self.number)? {
                self.document(&document)?;
            }
            rest = rest.trim_start_matches([' ', '\t', ',', '\u{FEFF}']);
        }
        Ok(())
    }

    fn document(&mut self, Document { text, line }: &Document) -> Result<()> {
        match Doc::parse(text) {
            Ok(doc) => {
                let mut found = Vec::new();
                let held = self.events.len() + self.frame.as_ref().map_or(0, |frame| frame.found.len());
                if held > EVENTS_AT_ONCE || find(doc.root(), false, &mut found).is_none() {
                    return Err(too_large(format_args!("line {line} is over the limit of {EVENTS_AT_ONCE} events")));
                }
                self.hold(found.into_iter(), *line);
            }
            Err(error) if error.problem == Problem::Grammar => self.unreadable(text, *line),
            Err(error) => return Err(too_large(format_args!("the JSON value on line {line} is {}", error.problem))),
        }
        Ok(())
    }

    fn abandon(&mut self) {
        if let Some(document) = self.documents.abandon() {
            self.unreadable(&document.text, document.line);
        }
    }

    fn unreadable(&mut self, text: &str, line: u64) {
        self.skip(line);
        if looks_like_an_event(text) {
            self.remarks.gaps.note(LogGap::Unreadable, line);
        }
    }

    fn skip(&mut self, line: u64) {
        self.remarks.skipped += u64::from(std::mem::replace(&mut self.last_skipped, line) != line);
    }

    fn id(&mut self, number: Option<u64>) {
        if self.frame.is_some() { self.end_frame(number) } else { self.early_id = Some(number) }
    }

    fn end_frame(&mut self, number: Option<u64>) {
        let Some(frame) = self.frame.take() else { return };
        if let Some(number) = number {
            if self.frames_seen.contains(&(number, frame.print)) {
                self.remarks.repeats += 1;
                return;
            }
            if number == 1 {
                self.frames_seen = HashSet::with_hasher(self.frames_seen.hasher().clone());
            } else if number.checked_sub(1) != Some(self.sequence) {
                self.remarks.gaps.note(LogGap::Sequence, frame.line);
            }
            if self.frames_seen.len() < FRAMES_REMEMBERED {
                self.frames_seen.insert((number, frame.print));
            }
            self.sequence = number;
        }
        self.remarks.has_frames |= frame.found.iter().any(|found| matches!(found, Found::Event(_)));
        frame.found.into_iter().for_each(|found| self.take(found, frame.line, number.is_some()));
    }

    /// Inside a frame nothing is taken until its id shows that it is no repeat.
    fn hold(&mut self, found: impl Iterator<Item = Found>, line: u64) {
        match &mut self.frame {
            Some(frame) => frame.found.extend(found),
            None => found.for_each(|found| self.take(found, line, false)),
        }
    }

    fn take(&mut self, found: Found, line: u64, numbered: bool) {
        match found {
            Found::Event(mut event) => {
                if event.stamp.id().is_empty() {
                    self.remarks.gaps.note(LogGap::NoId, line);
                }
                event.session.iter().for_each(|session| self.remarks.name_session(session, line));
                (event.line, event.numbered) = (line, numbered);
                self.events.push(event);
            }
            Found::Page(page) => self.pages.push(&page, line, &mut self.remarks.gaps),
            Found::Turn { id, session } => {
                session.iter().for_each(|session| self.remarks.name_session(session, line));
                self.remarks.listed_turns.insert(id, LoggedTurn { session, line });
            }
            Found::Spec(spec) => self.remarks.specs.add(spec),
            Found::Other => self.skip(line),
            Found::Misplaced => {
                self.skip(line);
                self.remarks.gaps.note(LogGap::Misplaced, line);
            }
        }
    }
}
