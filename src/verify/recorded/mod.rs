//! The one index of a bundle's turns and events, held so that the server's can be compared with them.
//!
//! Values are held [`json::abridged`], so its size does not depend on their content.

mod compare;

pub use compare::{Drift, DriftKind, is_by_upgrade};
use foldhash::HashMap;

use crate::bundle::{Entry, EntryKind, Rebuilt};
use crate::json::{self, Digest, Doc, Json};
use crate::trail::{Time, TurnStatus};

#[derive(Debug, Clone, Default)]
pub struct RecordedSession {
    turns: Vec<RecordedTurn>,
    places: HashMap<String, usize>,
    current: Option<usize>,
    /// Only the events of turns that can still grow are held.
    is_sparing: bool,
    /// It was imported from a live stream, whose events differ from the stored ones.
    pub streamed: bool,
}

#[derive(Debug, Clone, Default)]
pub struct RecordedTurn {
    pub id: String,
    pub status: String,
    /// How many readings it was recorded in.
    pub readings: usize,
    pub event_count: usize,
    entry: u32,
    /// Its latest turn object.
    value: Rebuilt,
    created: Option<Time>,
    parent: String,
    has_child: bool,
    /// It asked a person for something.
    has_request: bool,
    /// It has paused in place, so it is from 0.185 or later.
    has_paused: bool,
    /// The id of its `turn.done` event.
    last_event: Option<String>,
    /// `None` once any was let go.
    events: Option<RecordedEvents>,
}

#[derive(Debug, Clone, Default)]
struct RecordedEvents {
    in_order: Vec<RecordedEvent>,
    places: HashMap<String, usize>,
}

#[derive(Debug, Clone)]
struct RecordedEvent {
    entry: u32,
    /// The events that it must stand in the server's order with. A message gets its place when it
    /// starts and is stored when it ends, so a later reading can find one behind other threads' events.
    lanes: [Lane; 3],
    value: Rebuilt,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    /// By the digest of its id.
    Thread(Digest),
    /// What one reading added, by its `turn` entry.
    Reading(u32),
    AllButMessages,
}

impl RecordedSession {
    /// An index for carrying a bundle on, which needs no event of a turn that is over for good.
    pub fn sparing() -> Self {
        Self { is_sparing: true, ..Self::default() }
    }

    /// `value` is the entry's own, which the caller may have rebuilt on another thread.
    pub fn add(&mut self, entry: &Entry<'_>, value: Rebuilt) {
        self.take(entry, || value);
    }

    pub fn push(&mut self, entry: &Entry<'_>) {
        self.take(entry, || entry.rebuild());
    }

    fn take(&mut self, entry: &Entry<'_>, value: impl FnOnce() -> Rebuilt) {
        match entry.kind {
            Some(EntryKind::Turn) => self.take_turn(entry, abridged(value())),
            Some(EntryKind::Event) => {
                let place = self.current.unwrap_or_else(|| self.enter(String::new()));
                self.turns[place].take_event(entry, value);
                self.spare(place);
            }
            Some(EntryKind::Source) => {
                self.streamed |= entry.body.get("streamed").and_then(Json::as_bool) == Some(true)
            }
            _ => {}
        }
    }

    fn take_turn(&mut self, entry: &Entry<'_>, value: Rebuilt) {
        let place = self.enter(text_at(entry, "/id"));
        let turn = &mut self.turns[place];
        (turn.entry, turn.value, turn.readings) = (entry.seq, value, turn.readings + 1);
        (turn.created, turn.status) = (Time::parse(&text_at(entry, "/created_at")), text_at(entry, "/state/status"));
        turn.parent = text_at(entry, "/previous_turn_id");
        // Known from its object, this saves rebuilding events only to let them go.
        if self.is_sparing && turn.has_ended() && !turn.states_a_request() {
            turn.events = None;
        }
        if let Some(&parent) = self.places.get(&turn.parent) {
            self.turns[parent].has_child = true;
            self.spare(parent);
        }
    }

    fn enter(&mut self, id: String) -> usize {
        let place = *self.places.entry(id.clone()).or_insert_with(|| {
            self.turns.push(RecordedTurn { id, events: Some(RecordedEvents::default()), ..RecordedTurn::default() });
            self.turns.len() - 1
        });
        self.current = Some(place);
        place
    }

    fn spare(&mut self, place: usize) {
        if self.is_sparing && !self.turns[place].can_grow() {
            self.turns[place].events = None;
        }
    }

    /// Turns this into a [`RecordedSession::sparing`] index.
    pub fn spare_all(&mut self) {
        self.is_sparing = true;
        (0..self.turns.len()).for_each(|place| self.spare(place));
    }

    /// Whether it holds the events of each turn that can grow, or with `of_all`, of every turn.
    pub fn holds_events(&self, of_all: bool) -> bool {
        self.turns.iter().all(|turn| turn.events.is_some() || !(of_all || turn.can_grow()))
    }

    pub fn turns(&self) -> &[RecordedTurn] {
        &self.turns
    }

    pub fn turn(&self, id: &str) -> Option<&RecordedTurn> {
        self.places.get(id).map(|&place| &self.turns[place])
    }

    pub fn turn_entry(&self, id: &str) -> Option<u32> {
        self.turn(id).map(|turn| turn.entry)
    }

    pub fn is_closed(&self, id: &str) -> bool {
        self.turn(id).is_some_and(RecordedTurn::is_closed)
    }

    /// When the newest turn began.
    pub fn newest_turn(&self) -> Option<Time> {
        self.turns.iter().filter_map(|turn| turn.created).max()
    }

    /// The number of events, and of parts withheld from them and their turns.
    pub fn count(&self) -> (usize, usize) {
        let events = || self.turns.iter().flat_map(|turn| &turn.events).flat_map(|events| &events.in_order);
        let values = events().map(|event| &event.value).chain(self.turns.iter().map(|turn| &turn.value));
        (events().count(), values.map(|value| value.withheld.len()).sum())
    }
}

impl RecordedTurn {
    pub fn has_ended(&self) -> bool {
        TurnStatus::named(&self.status) != TurnStatus::Open
    }

    /// The server sets a turn's status and stores its last event in two steps.
    pub fn is_closed(&self) -> bool {
        self.has_ended() && self.last_event.is_some()
    }

    /// It ended on a request that nobody has answered. The upgrade to 0.185 makes such a turn a paused one.
    pub fn may_reopen(&self) -> bool {
        self.is_closed() && self.status == "done" && self.has_request && !self.has_paused && !self.has_child
    }

    fn can_grow(&self) -> bool {
        !self.is_closed() || self.may_reopen()
    }

    fn states_a_request(&self) -> bool {
        let object = Doc::parse(&self.value.json);
        object.is_ok_and(|object| object.root().pointer("/state/required_actions/0").is_some())
    }

    fn take_event(&mut self, entry: &Entry<'_>, value: impl FnOnce() -> Rebuilt) {
        let (id, event_type) = (text_at(entry, "/id"), entry.event_type());
        // That upgrade turns the turn's last event into its pause, under the same id.
        let reopens = event_type == "turn.update" && self.last_event.take_if(|last| *last == id).is_some();
        match event_type {
            "turn.done" => self.last_event = Some(id.clone()),
            "turn.update" => self.has_paused = true,
            "tool.approval_required" | "tool.response_required" | "mcp.auth_required" => self.has_request = true,
            _ => {}
        }
        self.event_count += usize::from(!reopens);
        let Some(RecordedEvents { in_order, places }) = &mut self.events else { return };
        let place = *places.entry(id).or_insert(in_order.len());
        let (entry_number, value) = (entry.seq, abridged(value()));
        if let Some(earlier) = in_order.get_mut(place).filter(|_| reopens) {
            (earlier.entry, earlier.value) = (entry_number, value);
            return;
        }
        let (thread, reading) = (Lane::Thread(Digest::of(text_at(entry, "/thread_id"))), Lane::Reading(self.entry));
        let widest = if event_type == "model.message" { reading } else { Lane::AllButMessages };
        in_order.push(RecordedEvent { entry: entry_number, lanes: [thread, reading, widest], value });
    }
}

fn text_at(entry: &Entry<'_>, pointer: &str) -> String {
    entry.body.pointer(pointer).and_then(Json::as_str).unwrap_or_default().into_owned()
}

fn abridged(value: Rebuilt) -> Rebuilt {
    let json = Doc::parse(&value.json).map(|whole| json::abridged(whole.root())).unwrap_or_default();
    Rebuilt { json, withheld: value.withheld }
}
