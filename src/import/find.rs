//! Finding the events in one JSON value, however a client wrapped them.

use std::ops::Range;
use std::sync::Arc;

use super::event::{Envelope, Event};
use super::pages::SavedPage;
use super::specs::{self, Spec};
use super::spelling::member;
use crate::json::{Json, Kind};
use crate::limits;

/// The keys under which clients put one event, or a list of them.
const HOLDERS: [&str; 5] = ["event", "events", "data", "items", "payload"];

/// A larger value is split event by event as it is written, so that memory holds one copy less.
const SPLIT_AHEAD_BYTES: usize = 8 * limits::MIB;

/// Events on one line, or in one JSON value, which are all in memory together.
pub(super) const EVENTS_AT_ONCE: usize = 500_000;

#[derive(Debug)]
pub(super) enum Found {
    Event(Event),
    /// Follows the events of that page.
    Page(SavedPage),
    /// A turn whose own object the log holds, as `/turns` gives it.
    Turn {
        id: String,
        session: Option<String>,
    },
    Spec(Spec),
    /// The value, or an item of a list of events in it, is no event.
    Other,
    /// A `tool.response` under a key that we do not know, in a value with no other event.
    Misplaced,
}

/// Appends what `value` holds, unless that is over [`EVENTS_AT_ONCE`]. `split` is as for [`Event::new`].
pub(super) fn find(value: Json<'_>, split: bool, found: &mut Vec<Found>) -> Option<Range<usize>> {
    let (start, split) = (found.len(), split && value.raw().len() <= SPLIT_AHEAD_BYTES);
    let mut finder = Finder { found, most: start + EVENTS_AT_ONCE, taken: 0, split, other: false, misplaced: false };
    finder.item(value, None);
    if finder.is_full() {
        found.truncate(start);
        return None;
    }
    let skipped = [(finder.other, Found::Other), (finder.misplaced, Found::Misplaced)];
    found.extend(skipped.into_iter().filter_map(|(seen, what)| seen.then_some(what)));
    Some(start..found.len())
}

struct Finder<'f> {
    found: &'f mut Vec<Found>,
    most: usize,
    /// Events so far.
    taken: usize,
    split: bool,
    other: bool,
    misplaced: bool,
}

impl Finder<'_> {
    fn is_full(&self) -> bool {
        self.found.len() > self.most
    }

    /// A value that stands where an event would.
    fn item(&mut self, value: Json<'_>, turn: Option<&str>) {
        let before = self.taken;
        match Envelope::of(value) {
            _ if self.is_full() => {}
            // A wrapper may repeat its event's type and id.
            Some(envelope) if !wraps_its_like(value, &envelope) => {
                self.taken += 1;
                let mut event = Event::new(value, &envelope, turn, self.split);
                event.session = envelope.session.filter(|id| is_session_id(id)).map(Arc::from);
                self.found.push(Found::Event(event));
            }
            _ if value.kind() == Kind::Array => value.items().for_each(|item| self.item(item, None)),
            _ => self.search(value, true),
        }
        if self.taken == before {
            let is_response = |inner| Envelope::of(inner).is_some_and(|found| found.event_type == "tool.response");
            self.other = true;
            self.misplaced |= value.pairs().any(|(_, inner)| is_response(inner));
        }
    }

    /// Looks through what is no event. Reports quote single events, such as a pending request, so
    /// below the top only whole lists count.
    fn search(&mut self, value: Json<'_>, top: bool) {
        let (start, events_before) = (self.found.len(), self.taken);
        for (key, inner) in value.members() {
            let holds = HOLDERS.contains(&key.as_ref());
            if let Some(spec) = specs::KEYS.contains(&key.as_ref()).then(|| Spec::of(value, &key, inner)).flatten() {
                self.found.push(Found::Spec(spec));
                continue;
            }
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
        let count = self.taken - events_before;
        // Published logs often have a placeholder here.
        let session = member(value, "session_id").and_then(Json::spelling).filter(|id| is_session_id(id));
        if let Some(session) = session.filter(|_| count > 0).map(Arc::<str>::from) {
            for found in &mut self.found[start..] {
                if let Found::Event(event) = found {
                    event.session.get_or_insert_with(|| session.clone());
                }
            }
        }
        if let Some(turn) = value.get("id").filter(|_| is_turn(value) && !self.is_full()).and_then(Json::spelling) {
            self.found.push(Found::Turn { id: turn.to_owned(), session: session.map(str::to_owned) });
        }
        if let Some(pagination) = value.get("pagination") {
            let items = value.list("data").count();
            // A page of turns or sessions is no part of a list of events.
            if (count > 0 || items == 0) && !self.is_full() {
                self.found.push(Found::Page(SavedPage::read(pagination, items.max(count))));
            }
        }
    }
}

fn is_turn(value: Json<'_>) -> bool {
    let has_parent = ["previous_turn_id", "previousTurnId"].iter().any(|key| value.get(key).is_some());
    has_parent && value.get("state").is_some() && value.get("type").is_none()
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
