//! The turns and events in a bundle, held so that the server's can be compared with them.

use foldhash::{HashMap, HashSet};

use crate::bundle::{Entry, EntryKind, Rebuilt};
use crate::json::{self, Change, Difference, Digest, Doc, Json};
use crate::trail::{Status, Time};
use crate::trueforge::ListedTurn;

/// How far the clocks of a server's executors may differ before it counts against anyone.
const CLOCK_SLACK_MILLIS: i64 = 60_000;

#[derive(Debug, Default)]
pub struct RecordedSession {
    turns: Vec<Turn>,
    places: HashMap<String, usize>,
    current: Option<usize>,
    /// It was imported from a live stream, whose events differ from the stored ones.
    pub streamed: bool,
}

#[derive(Debug, Default)]
struct Turn {
    id: String,
    entry: u32,
    /// Its latest turn object.
    value: Rebuilt,
    created: Option<Time>,
    parent: String,
    ended: bool,
    events: Vec<Event>,
    places: HashMap<String, usize>,
}

#[derive(Debug)]
struct Event {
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

/// One way in which the server differs from the bundle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Drift {
    pub kind: DriftKind,
    pub turn: String,
    /// The bundle's entry for the event, or else for the turn.
    pub entry: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DriftKind {
    /// The turn object or the event differs at these pointers.
    Altered(Vec<String>),
    /// The server has the event before one that the bundle has it after.
    Moved,
    /// The server has no such turn or event.
    Vanished,
    /// The bundle lacks a turn or an event that was there when it was recorded.
    LeftOut,
    /// The server has a turn or an event that came after the recording.
    Added,
}

/// What one of the server's events is to the bundle.
#[derive(Debug, Clone)]
pub struct Matched {
    /// The place among its turn's recorded events of the one with its id.
    place: Option<usize>,
    pub entry: Option<u32>,
    altered: Vec<String>,
}

impl RecordedSession {
    pub fn add(&mut self, entry: &Entry<'_>, value: Rebuilt) {
        let text = |pointer| entry.body.pointer(pointer).and_then(Json::as_str).unwrap_or_default().into_owned();
        match entry.kind {
            Some(EntryKind::Turn) => {
                let turn = self.enter(text("/id"));
                (turn.entry, turn.value) = (entry.seq, value);
                (turn.created, turn.parent) = (Time::parse(&text("/created_at")), text("/previous_turn_id"));
                turn.ended = Status::named(&text("/state/status")) != Status::Open;
            }
            Some(EntryKind::Event) => {
                let turn = match self.current {
                    Some(place) => &mut self.turns[place],
                    None => self.enter(String::new()),
                };
                turn.places.entry(text("/id")).or_insert(turn.events.len());
                let (thread, reading) = (Lane::Thread(Digest::of(text("/thread_id"))), Lane::Reading(turn.entry));
                let widest = if entry.event_type() == "model.message" { reading } else { Lane::AllButMessages };
                turn.events.push(Event { entry: entry.seq, lanes: [thread, reading, widest], value });
            }
            Some(EntryKind::Source) => {
                self.streamed |= entry.body.get("streamed").and_then(Json::as_bool) == Some(true)
            }
            _ => {}
        }
    }

    fn enter(&mut self, id: String) -> &mut Turn {
        let place = *self.places.entry(id.clone()).or_insert_with(|| {
            self.turns.push(Turn { id, ..Turn::default() });
            self.turns.len() - 1
        });
        self.current = Some(place);
        &mut self.turns[place]
    }

    fn turn(&self, id: &str) -> Option<&Turn> {
        self.places.get(id).map(|&place| &self.turns[place])
    }

    pub fn turn_entry(&self, id: &str) -> Option<u32> {
        self.turn(id).map(|turn| turn.entry)
    }

    /// The number of events, and of parts withheld from them and their turns.
    pub fn count(&self) -> (usize, usize) {
        let events = || self.turns.iter().flat_map(|turn| &turn.events);
        let values = events().map(|event| &event.value).chain(self.turns.iter().map(|turn| &turn.value));
        (events().count(), values.map(|value| value.withheld.len()).sum())
    }

    /// Compares the server's turn list with the recorded turns.
    pub fn compare_turns(&self, listed: &[ListedTurn]) -> Vec<Drift> {
        let newest = self.turns.iter().filter_map(|turn| turn.created).max();
        let parents: HashSet<_> = self.turns.iter().map(|turn| &turn.parent).collect();
        let was_there = |theirs: &ListedTurn| {
            let age = newest.zip(Time::parse(&theirs.created_at)).map(|(newest, own)| newest.millis() - own.millis());
            parents.contains(&theirs.id) || age > Some(CLOCK_SLACK_MILLIS)
        };
        let mut found = vec![false; self.turns.len()];
        let mut drifts = Vec::new();
        for theirs in listed {
            let Some(&place) = self.places.get(&theirs.id) else {
                let kind = if was_there(theirs) { DriftKind::LeftOut } else { DriftKind::Added };
                drifts.push(Drift { kind, turn: theirs.id.clone(), entry: None });
                continue;
            };
            found[place] = true;
            let ours = &self.turns[place];
            let differences =
                Doc::parse(&theirs.json).map(|theirs| differences(&ours.value, theirs.root())).unwrap_or_default();
            // A turn that had not ended has moved on since, and an imported one was never stated in full.
            let (moved_on, altered): (Vec<_>, Vec<_>) = differences
                .into_iter()
                .filter(|difference| ours.ended || difference.change != Change::Added)
                .map(|difference| difference.pointer)
                .partition(|pointer| !ours.ended && pointer.starts_with("/state"));
            let kind = if altered.is_empty() {
                (!moved_on.is_empty()).then_some(DriftKind::Added)
            } else {
                Some(DriftKind::Altered(altered))
            };
            drifts.extend(kind.map(|kind| ours.drift(kind, ours.entry)));
        }
        let vanished = self.turns.iter().zip(found).filter(|(_, found)| !found);
        drifts.extend(vanished.map(|(turn, _)| turn.drift(DriftKind::Vanished, turn.entry)));
        drifts
    }

    /// Compares one of the server's events with the recorded one that has its id. Called in parallel.
    pub fn match_event(&self, turn: &str, theirs: Json<'_>) -> Matched {
        let found = self.turn(turn).zip(theirs.text("id")).and_then(|(turn, id)| {
            let place = *turn.places.get(id.as_ref())?;
            Some((place, &turn.events[place]))
        });
        let altered = found.map(|(_, ours)| differences(&ours.value, theirs)).unwrap_or_default();
        Matched {
            place: found.map(|(place, _)| place),
            entry: found.map(|(_, ours)| ours.entry),
            altered: altered.into_iter().map(|difference| difference.pointer).collect(),
        }
    }

    /// Sums up the matches for all of the server's events in one recorded turn, given in its order.
    pub fn compare_events(&self, turn: &str, matches: Vec<Matched>) -> Vec<Drift> {
        let Some(turn) = self.turn(turn) else { return Vec::new() };
        let mut found = vec![false; turn.events.len()];
        let mut furthest = HashMap::<Lane, usize>::default();
        let mut drifts = Vec::new();
        for Matched { place, altered, .. } in matches {
            let Some(place) = place.filter(|&place| !std::mem::replace(&mut found[place], true)) else {
                drifts.push(turn.drift(if turn.ended { DriftKind::LeftOut } else { DriftKind::Added }, turn.entry));
                continue;
            };
            let event = &turn.events[place];
            if event.lanes.map(|lane| furthest.insert(lane, place)).iter().any(|before| *before > Some(place)) {
                drifts.push(turn.drift(DriftKind::Moved, event.entry));
            }
            if !altered.is_empty() {
                drifts.push(turn.drift(DriftKind::Altered(altered), event.entry));
            }
        }
        let vanished = turn.events.iter().zip(found).filter(|(_, found)| !found);
        drifts.extend(vanished.map(|(event, _)| turn.drift(DriftKind::Vanished, event.entry)));
        drifts.dedup();
        drifts
    }
}

impl Turn {
    fn drift(&self, kind: DriftKind, entry: u32) -> Drift {
        Drift { kind, turn: self.id.clone(), entry: Some(entry) }
    }
}

/// The differences that neither redaction nor a server upgrade explains.
fn differences(ours: &Rebuilt, theirs: Json<'_>) -> Vec<Difference> {
    let Ok(recorded) = Doc::parse(&ours.json) else {
        return vec![Difference { pointer: String::new(), change: Change::Changed }];
    };
    // The upgrade to 0.180 writes `model` into messages that were already stored.
    let is_message = theirs.get("type").is_some_and(|kind| kind.is("model.message"));
    let by_upgrade = |pointer: &str| pointer == "/state/output/model" || (is_message && pointer == "/model");
    let mut found = json::differences(recorded.root(), theirs);
    let may_hide = ours.hiding();
    found.retain(|Difference { pointer, change }| {
        *change != Change::Added || !(by_upgrade(pointer) || may_hide(pointer))
    });
    found
}
