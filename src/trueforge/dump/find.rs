//! Finding the events in one JSON value, however a client wrapped them.

use super::event::{Envelope, Event};
use super::pages::Page;
use super::spelling::member;
use crate::json::{Json, Kind};
use crate::limits;

/// The keys under which clients put one event, or a list of them.
const HOLDERS: [&str; 5] = ["event", "events", "data", "items", "payload"];

/// A larger value is split event by event as it is written, so that memory holds one copy less.
const SPLIT_AHEAD_BYTES: usize = 8 * limits::MIB;

#[derive(Debug)]
pub(super) enum Found {
    Event(Event),
    /// Follows the events of that page.
    Page(Page),
    /// The session that the log names around its events.
    Session(String),
    /// A line, or an item of a list of events, that is no event.
    Other,
    /// A `tool.response` under a key that we do not know, in a value with no other event.
    Misplaced,
}

/// Appends what `value` holds. `split` is as for [`Event::new`].
pub(super) fn find(value: Json<'_>, split: bool, found: &mut Vec<Found>) {
    let mut finder = Finder { found, events: 0, split: split && value.raw().len() <= SPLIT_AHEAD_BYTES };
    finder.item(value, None);
}

struct Finder<'f> {
    found: &'f mut Vec<Found>,
    events: usize,
    split: bool,
}

impl Finder<'_> {
    /// A value that stands where an event would.
    fn item(&mut self, value: Json<'_>, turn: Option<&str>) {
        let before = self.found.len();
        match Envelope::of(value) {
            // A wrapper may repeat its event's type and id.
            Some(envelope) if !wraps_its_like(value, &envelope) => {
                self.events += 1;
                self.found.push(Found::Event(Event::new(value, &envelope, turn, self.split)));
            }
            _ if value.kind() == Kind::Array => value.items().for_each(|item| self.item(item, None)),
            _ => self.search(value, true),
        }
        if self.found.len() == before {
            let is_response = |inner| Envelope::of(inner).is_some_and(|found| found.event_type == "tool.response");
            let misplaced = value.pairs().any(|(_, inner)| is_response(inner));
            self.found.push(if misplaced { Found::Misplaced } else { Found::Other });
        }
    }

    /// Looks through what is no event. Reports quote single events, such as a pending request, so
    /// below the top only whole lists count.
    fn search(&mut self, value: Json<'_>, top: bool) {
        let (start, events_before) = (self.found.len(), self.events);
        for (key, inner) in value.members() {
            let holds = HOLDERS.contains(&key.as_ref());
            match inner.kind() {
                Kind::Object if top && holds && Envelope::of(inner).is_some() => {
                    self.item(inner, member(value, "turn_id").and_then(Json::spelling));
                }
                Kind::Array if inner.items().any(|item| marks_list(item, holds)) => self.item(inner, None),
                Kind::Object | Kind::Array => self.search(inner, false),
                _ => {}
            }
        }
        value.items().for_each(|item| self.search(item, false));
        let count = self.events - events_before;
        if let Some(session) = member(value, "session_id").filter(|_| count > 0).and_then(Json::as_str) {
            // Published logs often have a placeholder here.
            if is_session_id(&session) {
                self.found.insert(start, Found::Session(session.into_owned()));
            }
        }
        if let Some(pagination) = value.get("pagination") {
            let items = value.list("data").count();
            // A page of turns or sessions is no part of a list of events.
            if count > 0 || items == 0 {
                self.found.push(Found::Page(Page::read(pagination, items.max(count))));
            }
        }
    }
}

fn wraps_its_like(value: Json<'_>, envelope: &Envelope<'_>) -> bool {
    let is_alike = |inner| Envelope::of(inner).is_some_and(|inner| inner.event_type == envelope.event_type);
    value
        .members()
        .any(|(key, inner)| inner.kind() == Kind::Object && HOLDERS.contains(&key.as_ref()) && is_alike(inner))
}

/// Whether this item shows its list to be a log. Under a key of the client's own choosing it takes
/// a turn's start or end, or a response: `required_actions` is a list of events too, but of copies.
fn marks_list(item: Json<'_>, under_holder: bool) -> bool {
    let wrapped = HOLDERS.iter().filter_map(|key| item.get(key));
    wrapped
        .chain([item])
        .filter_map(Envelope::of)
        .any(|envelope| under_holder || matches!(envelope.event_type, "turn.created" | "turn.done" | "tool.response"))
}

/// Whether `text` has the form of a session's id.
pub fn is_session_id(text: &str) -> bool {
    (1..=128).contains(&text.len()) && text.chars().all(|char| char.is_ascii_alphanumeric() || "._-".contains(char))
}
