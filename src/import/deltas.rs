//! Folding the deltas of a log into their messages. Subagents stream side by side, so each thread
//! may have one message under way.

use foldhash::HashMap;

use super::event::{Event, EventRole, has_substance};
use super::gaps::{Gaps, LogGap};
use super::message::StreamedMessage;
use crate::error::{Error, Result};
use crate::limits;

/// The deltas of all messages that are under way at one moment. A token costs about 150 bytes.
const UNDER_WAY_BYTES: usize = 4 * limits::LINE_BYTES;

/// A late delta of a message that was forgotten counts as a gap.
const THREADS_REMEMBERED: usize = 100_000;

struct OpenMessage {
    first: Event,
    /// `None` until a delta comes.
    message: Option<StreamedMessage>,
    bytes: usize,
}

/// Why a message is let go.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FlushCause {
    /// Its thread went on, so it must have finished.
    WentOn,
    /// Its turn or thread was cancelled or failed.
    Interrupted,
    /// The log, or its account of this turn, stops here.
    LogStops,
}

#[derive(Default)]
pub(super) struct Deltas {
    /// Whole events, for the caller to take.
    pub events: Vec<Event>,
    pub folded: u64,
    pub streamed: bool,
    /// By thread.
    under_way: HashMap<String, OpenMessage>,
    bytes: usize,
    /// The threads whose message needs no more, in the order in which that came about.
    finished: Vec<String>,
    /// By thread: the id of the last message let go, and whether the log gave it whole.
    latest: HashMap<String, (String, bool)>,
}

impl Deltas {
    pub fn push(&mut self, event: Event, gaps: &mut Gaps) -> Result<()> {
        let thread = event.stamp.thread();
        if event.role == EventRole::Delta {
            return self.delta(event, gaps);
        }
        if !self.under_way.is_empty() {
            self.make_way_for(&event, gaps);
        }
        match event.role {
            EventRole::Stub | EventRole::Unmarked => {
                if event.role == EventRole::Unmarked {
                    self.finished.push(thread.to_owned());
                }
                let bytes = event.json.len();
                self.under_way.insert(thread.to_owned(), OpenMessage { first: event, message: None, bytes });
                return self.grow(bytes);
            }
            EventRole::Message => self.remember(&event, true),
            EventRole::TurnCreated if !self.latest.is_empty() => self.latest = HashMap::default(),
            _ => {}
        }
        self.events.push(event);
        Ok(())
    }

    pub fn finish(&mut self, gaps: &mut Gaps) {
        self.release_all(FlushCause::LogStops, gaps);
    }

    fn make_way_for(&mut self, event: &Event, gaps: &mut Gaps) {
        let thread = event.stamp.thread();
        // A client that merges deltas itself logs the whole message after them.
        if event.role == EventRole::Message
            && self.under_way.get(thread).is_some_and(|open| open.first.stamp.id() == event.stamp.id())
        {
            self.bytes -= self.under_way.remove(thread).map_or(0, |open| open.bytes);
        }
        for finished in std::mem::take(&mut self.finished) {
            self.release(&finished, FlushCause::WentOn, gaps);
        }
        match event.role {
            EventRole::TurnCreated => self.release_all(FlushCause::LogStops, gaps),
            EventRole::TurnDone(true) => self.release_all(FlushCause::WentOn, gaps),
            EventRole::TurnDone(false) => self.release_all(FlushCause::Interrupted, gaps),
            EventRole::ThreadDone => self.release(thread, FlushCause::Interrupted, gaps),
            EventRole::Aside => {}
            _ => self.release(thread, FlushCause::WentOn, gaps),
        }
    }

    fn delta(&mut self, delta: Event, gaps: &mut Gaps) -> Result<()> {
        (self.folded, self.streamed) = (self.folded + 1, true);
        let (doc, thread) = (delta.doc()?, delta.stamp.thread());
        if self.under_way.get(thread).is_none_or(|open| open.first.stamp.id() != delta.stamp.id()) {
            if let Some((_, whole)) = self.latest.get(thread).filter(|(id, _)| id == delta.stamp.id()) {
                if !whole && ["content", "tool_calls"].iter().filter_map(|key| doc.root().get(key)).any(has_substance) {
                    gaps.note(LogGap::Deltas, delta.line);
                }
                return Ok(());
            }
            // The announcement holds nothing that counts, and only the first delta has a time.
            if doc.root().get("created_at").is_none() {
                gaps.note(LogGap::Deltas, delta.line);
            }
            self.push(delta.announcement(), gaps)?;
        }
        let Some(open) = self.under_way.get_mut(thread) else { return Ok(()) };
        let message = match &mut open.message {
            Some(message) => message,
            none => none.insert(StreamedMessage::start(open.first.doc()?.root())),
        };
        let (was_finished, overhead) = (message.is_finished(), message.overhead());
        if !message.merge(doc.root()) {
            gaps.note(LogGap::Deltas, delta.line);
        }
        if message.is_finished() && !was_finished {
            self.finished.push(thread.to_owned());
        }
        let bytes = delta.json.len() + message.overhead() - overhead;
        open.bytes += bytes;
        self.grow(bytes)
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes + self.under_way.len() * size_of::<OpenMessage>() * 4 > UNDER_WAY_BYTES {
            let mebibytes = UNDER_WAY_BYTES / limits::MIB;
            return Err(Error::new(format_args!(
                "unfinished messages are over the limit of {mebibytes} MiB of deltas"
            )));
        }
        Ok(())
    }

    fn release_all(&mut self, cause: FlushCause, gaps: &mut Gaps) {
        self.finished.clear();
        let mut all: Vec<_> = std::mem::take(&mut self.under_way).into_values().collect();
        all.sort_by(|one, other| one.first.stamp.id().cmp(other.first.stamp.id()));
        all.into_iter().for_each(|open| self.let_go(open, cause, gaps));
    }

    fn release(&mut self, thread: &str, cause: FlushCause, gaps: &mut Gaps) {
        if let Some(open) = self.under_way.remove(thread) {
            self.let_go(open, cause, gaps);
        }
    }

    fn let_go(&mut self, OpenMessage { first, message, bytes }: OpenMessage, cause: FlushCause, gaps: &mut Gaps) {
        self.bytes -= bytes;
        self.streamed |= first.role == EventRole::Stub;
        let finished = message.as_ref().map_or(first.role == EventRole::Unmarked, StreamedMessage::is_finished);
        // Sequence numbers show by themselves whether anything was lost.
        let lacks_deltas = match &message {
            Some(message) if finished => message.has_garbled_call(),
            _ => !finished && cause == FlushCause::WentOn,
        };
        if (lacks_deltas && !first.numbered) || message.as_ref().is_some_and(StreamedMessage::contradicts_itself) {
            gaps.note(LogGap::Deltas, first.line);
        }
        self.remember(&first, false);
        // TrueForge neither stores nor acts on a message that it broke off.
        let broken_off = !finished && cause == FlushCause::Interrupted && first.numbered;
        self.events.push(match message {
            Some(message) if broken_off => first.folded_into(message.json_with_calls_at("unfinished_tool_calls")),
            Some(message) => first.folded_into(message.json()),
            None => first,
        });
    }

    fn remember(&mut self, message: &Event, whole: bool) {
        let (thread, id) = (message.stamp.thread(), message.stamp.id());
        match self.latest.get_mut(thread) {
            Some(latest) => {
                id.clone_into(&mut latest.0);
                latest.1 = whole;
            }
            None => {
                if self.latest.len() >= THREADS_REMEMBERED {
                    self.latest.clear();
                }
                self.latest.insert(thread.to_owned(), (id.to_owned(), whole));
            }
        }
    }
}
