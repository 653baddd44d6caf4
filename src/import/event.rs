//! One event of a log, in the wire's spelling, with the few facts that placing it takes.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use super::repeats::fingerprint;
use super::spelling::{Keys, wire_name, write_renamed};
use crate::bundle::{Draft, EntryKind};
use crate::error::{Context, Result};
use crate::json::{Doc, Json};

/// An event's part in the order of a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum EventRole {
    TurnCreated,
    /// With whether the turn ran to its end.
    TurnDone(bool),
    /// A `model.message` that says why it finished.
    Message,
    /// A `model.message` that does not, and has no text or calls: deltas should follow.
    Stub,
    /// A `model.message` that does not, but has text or calls.
    Unmarked,
    Delta,
    /// A request, decision or response.
    Step,
    ThreadDone,
    /// Anything else, which may stand anywhere, even ahead of `turn.created`.
    Aside,
}

impl EventRole {
    fn of(event_type: &str, event: Json<'_>) -> Self {
        let holds = |key: &str| event.get(key).is_some_and(has_substance);
        match event_type {
            "turn.created" => Self::TurnCreated,
            "turn.done" => Self::TurnDone(event.pointer("/state/status").is_some_and(|status| status.is("done"))),
            "model.message" if holds("finish_reason") || holds("finishReason") => Self::Message,
            "model.message" if ["content", "tool_calls", "toolCalls"].into_iter().any(holds) => Self::Unmarked,
            "model.message" => Self::Stub,
            "model.message.delta" => Self::Delta,
            "thread.done" => Self::ThreadDone,
            _ if event_type.starts_with("tool.") || event_type.starts_with("user.") => Self::Step,
            _ => Self::Aside,
        }
    }

    /// Whether it can only come between `turn.created` and `turn.done`.
    pub fn is_inner(self) -> bool {
        !matches!(self, Self::TurnCreated | Self::TurnDone(_) | Self::Aside)
    }
}

pub(super) fn has_substance(value: Json<'_>) -> bool {
    !matches!(value.raw(), "null" | "\"\"" | "[]")
}

/// Whether TrueForge itself makes events of this type. A client's log of what it sent has `user.` types.
pub(super) fn is_servers(event_type: &str) -> bool {
    ["model.message", "tool.", "turn.", "thread.", "mcp.", "sandbox."].iter().any(|start| event_type.starts_with(start))
}

/// The members that every event may have.
#[derive(Default)]
pub(super) struct Envelope<'a> {
    pub event_type: &'a str,
    id: Option<&'a str>,
    thread: Option<&'a str>,
    time: Option<&'a str>,
    turn: Option<&'a str>,
    /// A client may add this.
    pub session: Option<&'a str>,
    camel_case: bool,
}

impl<'a> Envelope<'a> {
    /// `None` if the value is no event.
    pub fn of(value: Json<'a>) -> Option<Self> {
        let mut found = Self::default();
        for (key, member) in value.pairs() {
            let written = key.as_str().unwrap_or_default();
            let renamed = wire_name(&written);
            found.camel_case |= renamed.is_some();
            match renamed.unwrap_or(&written) {
                "type" => found.event_type = member.spelling().unwrap_or_default(),
                "id" => found.id = member.spelling(),
                "thread_id" => found.thread = member.spelling(),
                "created_at" => found.time = member.spelling(),
                "turn_id" => found.turn = member.spelling(),
                "session_id" => found.session = member.spelling(),
                _ => {}
            }
        }
        let typed = found.event_type.contains('.') || (!found.event_type.is_empty() && found.time.is_some());
        (is_servers(found.event_type) || (typed && found.id.is_some())).then_some(found)
    }
}

/// Where an event stands by its own account, as spelt in the log.
#[derive(Debug, Clone, Default)]
pub(super) struct EventStamp {
    /// All four in one allocation.
    text: String,
    id: Range<usize>,
    thread: Range<usize>,
    time: Range<usize>,
    turn: Range<usize>,
}

impl EventStamp {
    fn new(fields: [Option<&str>; 4]) -> Self {
        let mut text = String::with_capacity(fields.iter().flatten().map(|field| field.len()).sum());
        let [id, thread, time, turn] = fields.map(|field| {
            let start = text.len();
            text.push_str(field.unwrap_or_default());
            start..text.len()
        });
        Self { text, id, thread, time, turn }
    }

    pub fn id(&self) -> &str {
        &self.text[self.id.clone()]
    }

    pub fn thread(&self) -> &str {
        &self.text[self.thread.clone()]
    }

    pub fn time(&self) -> &str {
        &self.text[self.time.clone()]
    }

    /// Empty where the log does not say.
    pub fn turn(&self) -> &str {
        &self.text[self.turn.clone()]
    }

    /// What the ids, and what the times, say of this one's place beside `other`. Both sort as text
    /// where they have one length, as ULIDs and TrueForge's times do; otherwise they say nothing.
    pub fn beside(&self, other: &Self) -> [Ordering; 2] {
        [(&self.id, &other.id), (&self.time, &other.time)].map(|(own, others)| {
            let (own, others) = (&self.text[own.clone()], &other.text[others.clone()]);
            if own.len() == others.len() { own.cmp(others) } else { Ordering::Equal }
        })
    }
}

#[derive(Debug)]
pub(super) struct Event {
    pub role: EventRole,
    pub stamp: EventStamp,
    /// The line of the log on which its value begins.
    pub line: u64,
    /// Whether it came in a frame with a sequence number, so that anything lost around it is known.
    pub numbered: bool,
    /// The session that the log names around it.
    pub session: Option<Arc<str>>,
    pub json: String,
    /// The same for every copy of this event.
    pub fingerprint: u64,
    /// Whether it is a message to which deltas added something.
    pub folded: bool,
    draft: Option<Draft>,
}

impl Event {
    /// `turn` is what the log says around the event. `split` does now, on this core, the costly
    /// work that [`Event::into_draft`] would otherwise do in order.
    pub fn new(value: Json<'_>, envelope: &Envelope<'_>, turn: Option<&str>, split: bool) -> Self {
        let role = EventRole::of(envelope.event_type, value);
        let split = split && !matches!(role, EventRole::Stub | EventRole::Delta);
        let prepare =
            |value: Json<'_>| (fingerprint_of(value, role), split.then(|| Draft::new(EntryKind::Event, value, None)));
        let mut json = String::new();
        let (fingerprint, draft) = if envelope.camel_case {
            let known = is_servers(envelope.event_type) || role == EventRole::Step;
            json.reserve(value.raw().len() + 32);
            write_renamed(&mut json, value, if known { Keys::TrueForge } else { Keys::Envelope });
            Doc::parse(&json).map_or_else(|_| (fingerprint_of(value, role), None), |doc| prepare(doc.root()))
        } else {
            json.push_str(value.raw());
            prepare(value)
        };
        let stamp = EventStamp::new([envelope.id, envelope.thread, envelope.time, turn.or(envelope.turn)]);
        Self { role, stamp, line: 0, numbered: false, session: None, json, fingerprint, folded: false, draft }
    }

    /// The whole message that this one announced.
    pub fn folded_into(self, json: String) -> Self {
        let fingerprint = Doc::parse(&json).map_or(self.fingerprint, |doc| fingerprint_of(doc.root(), self.role));
        Self { json, folded: fingerprint != self.fingerprint, fingerprint, draft: None, ..self }
    }

    /// The empty message that would have come before this delta.
    pub fn announcement(&self) -> Self {
        let (id, thread) = (self.stamp.id(), self.stamp.thread());
        let json = format!(r#"{{"id":"{id}","thread_id":"{thread}","type":"model.message"}}"#);
        Self { role: EventRole::Stub, stamp: self.stamp.clone(), session: None, json, draft: None, ..*self }
    }

    pub fn doc(&self) -> Result<Doc<'_>> {
        Doc::parse(&self.json).context(format_args!("line {}", self.line))
    }

    pub fn into_draft(self) -> Result<(Draft, EventStamp)> {
        let split_now = || draft_of(&self.json).map_err(|error| error.within(format_args!("line {}", self.line)));
        Ok((self.draft.map_or_else(split_now, Ok)?, self.stamp))
    }
}

/// A streamed message and the stored one differ in their times.
fn fingerprint_of(event: Json<'_>, role: EventRole) -> u64 {
    fingerprint(
        event,
        matches!(role, EventRole::Message | EventRole::Stub | EventRole::Unmarked).then_some("created_at"),
    )
}

fn draft_of(json: &str) -> Result<Draft> {
    let doc = Doc::parse(json).context("cannot read the event")?;
    Ok(Draft::new(EntryKind::Event, doc.root(), None))
}
