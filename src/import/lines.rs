//! From the lines of a log to its events, in the order of the file.
//!
//! A line that is one JSON value is parsed by [`Line::read`], on any core. Everything that depends
//! on the lines before it is left to [`Lines`].

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::documents::{Document, Documents, too_large};
use super::event::{Event, is_servers};
use super::find::{EVENTS_AT_ONCE, Found, find};
use super::gaps::{Gap, Gaps};
use super::pages::Pages;
use super::sse::Field;
use crate::error::Result;
use crate::json::{Doc, Problem, Tape};

/// A turn's later frames, if sent again, count as a gap.
const FRAMES_REMEMBERED: usize = 1_000_000;

pub(super) struct Line<'c> {
    text: Cow<'c, str>,
    /// False if bytes that are not UTF-8 were replaced, after which the text is no evidence.
    exact: bool,
    /// What was found in it, if it holds one whole JSON value.
    found: Option<Range<usize>>,
}

impl<'c> Line<'c> {
    pub fn read(bytes: &'c [u8], split: bool, tape: &mut Tape, found: &mut Vec<Found>) -> Self {
        // Files that were joined each bring their own byte-order mark.
        let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes).trim_ascii();
        let Ok(text) = simdutf8::basic::from_utf8(bytes) else {
            return Self { text: String::from_utf8_lossy(bytes), exact: false, found: None };
        };
        let found = json_in(text).and_then(|json| {
            tape.clear();
            let handle = tape.scan(json).ok()?;
            find(tape.view(json, handle), split, found)
        });
        Self { text: Cow::Borrowed(text), exact: true, found }
    }
}

/// The line from where its JSON starts, past a label such as `data:`, `[turn 1]` or a time.
fn json_in(line: &str) -> Option<&str> {
    let opens =
        |rest: &str, with: &[u8]| rest.trim_ascii_start().bytes().next().is_none_or(|next| with.contains(&next));
    match line.bytes().next()? {
        b'{' => Some(line),
        b'[' if opens(&line[1..], b"{[]") => Some(line),
        // A piece of some larger value, in which an event may be only a quotation.
        b'"' | b'}' | b']' | b',' => None,
        _ => {
            let mut braces = memchr::memchr_iter(b'{', line.as_bytes());
            let (label, json) = line.split_at(braces.find(|at| opens(&line[at + 1..], b"\""))?);
            (!looks_like_an_event(label)).then_some(json)
        }
    }
}

fn looks_like_an_event(text: &str) -> bool {
    let quoted = text.split(['"', '\'']).map(|word| word.trim_end_matches('\\'));
    let is_mark = |word: &str| {
        matches!(word, "thread_id" | "threadId" | "tool_call_id" | "toolCallId")
            || (is_servers(word) && !word.contains(' '))
    };
    text.starts_with('{') || quoted.skip(1).any(is_mark)
}

/// What stands between one `data:` and the next.
#[derive(Default)]
struct Frame {
    found: Vec<Found>,
    line: u64,
    /// A hash of its text.
    print: u64,
}

#[derive(Default)]
pub(super) struct Lines {
    /// The events that the lines so far have completed, for the caller to take.
    pub events: Vec<Event>,
    pub gaps: Gaps,
    pub session: Option<String>,
    /// Each with the line that describes it.
    pub listed_turns: HashMap<String, u64>,
    pub skipped: u64,
    /// Frames that a reconnection sent a second time.
    pub repeats: u64,
    pub has_frames: bool,
    number: u64,
    last_skipped: u64,
    documents: Documents,
    pages: Pages,
    /// TrueForge sends a frame's id after its data.
    frame: Option<Frame>,
    /// Other servers, and proxies, send it before.
    early_id: Option<Option<u64>>,
    sequence: u64,
    /// The number and hash of each frame of this turn.
    frames_seen: HashSet<(u64, u64)>,
}

impl Lines {
    pub fn in_session(session: Option<&str>) -> Self {
        Self { session: session.map(str::to_owned), ..Self::default() }
    }

    /// Takes the next lines, with all that [`Line::read`] found in them.
    pub fn push<'c>(&mut self, lines: impl Iterator<Item = Line<'c>>, found: &mut Vec<Found>) -> Result<()> {
        let mut found = found.drain(..);
        for line in lines {
            self.number += 1;
            let mut own = found.by_ref().take(line.found.as_ref().map_or(0, Range::len));
            self.line(&line, &mut own)?;
            own.for_each(drop);
        }
        Ok(())
    }

    pub fn finish(&mut self) {
        self.abandon();
        self.end_frame(None);
        self.pages.finish(&mut self.gaps);
    }

    fn line(&mut self, line: &Line<'_>, found: impl Iterator<Item = Found>) -> Result<()> {
        let field = Field::of(&line.text).filter(|field| *field != Field::Aside || json_in(&line.text).is_none());
        let text = match field {
            _ if line.text.is_empty() => return Ok(()),
            Some(Field::Data(data)) => data.trim_ascii_start(),
            Some(Field::Id(id)) => {
                self.abandon();
                self.id(id.trim_ascii().parse().ok());
                return Ok(());
            }
            Some(Field::Aside) if !self.documents.is_open() => return Ok(()),
            _ => &line.text,
        };
        if !line.exact || self.documents.is_broken_by(text) {
            self.abandon();
        }
        if !self.documents.is_open() {
            self.end_frame(None);
            self.frame = field.map(|_| Frame { line: self.number, ..Frame::default() });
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
            self.gaps.note(Gap::Unreadable, line);
        }
    }

    fn skip(&mut self, line: u64) {
        self.skipped += u64::from(std::mem::replace(&mut self.last_skipped, line) != line);
    }

    fn id(&mut self, number: Option<u64>) {
        if self.frame.is_some() { self.end_frame(number) } else { self.early_id = Some(number) }
    }

    fn end_frame(&mut self, number: Option<u64>) {
        let Some(frame) = self.frame.take() else { return };
        if let Some(number) = number {
            if self.frames_seen.contains(&(number, frame.print)) {
                self.repeats += 1;
                return;
            }
            if number == 1 {
                self.frames_seen = HashSet::with_hasher(self.frames_seen.hasher().clone());
            } else if number.checked_sub(1) != Some(self.sequence) {
                self.gaps.note(Gap::Sequence, frame.line);
            }
            if self.frames_seen.len() < FRAMES_REMEMBERED {
                self.frames_seen.insert((number, frame.print));
            }
            self.sequence = number;
        }
        self.has_frames |= frame.found.iter().any(|found| matches!(found, Found::Event(_)));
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
                    self.gaps.note(Gap::NoId, line);
                }
                (event.line, event.numbered) = (line, numbered);
                self.events.push(event);
            }
            Found::Page(page) => self.pages.push(&page, line, &mut self.gaps),
            Found::Session(session) => {
                if *self.session.get_or_insert_with(|| session.clone()) != session {
                    self.gaps.note(Gap::Sessions, line);
                }
            }
            Found::Turn(turn) => drop(self.listed_turns.insert(turn, line)),
            Found::Other => self.skip(line),
            Found::Misplaced => {
                self.skip(line);
                self.gaps.note(Gap::Misplaced, line);
            }
        }
    }
}
