//! How the server's turns and events differ from the recorded ones.

use foldhash::{HashMap, HashSet};

use super::{Lane, RecordedSession, RecordedTurn};
use crate::bundle::Rebuilt;
use crate::json::{self, Change, Difference, Doc, Json};
use crate::trail::Time;
use crate::trueforge::ListedTurn;

/// How far the clocks of a server's executors may differ before it counts against anyone.
const CLOCK_SLACK_MILLIS: i64 = 60_000;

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
#[derive(Debug, Clone, Default)]
pub struct Matched {
    /// The place among its turn's recorded events of the one with its id.
    place: Option<usize>,
    pub entry: Option<u32>,
    altered: Vec<String>,
    /// It is the pause that the upgrade to 0.185 made of a waiting turn's `turn.done`.
    reopens: bool,
}

impl Matched {
    pub fn is_new(&self) -> bool {
        self.entry.is_none() || self.reopens
    }

    pub fn is_altered(&self) -> bool {
        !self.altered.is_empty()
    }
}

/// The pointers at which a turn's object differs from the server's.
#[derive(Default)]
struct ObjectChanges {
    /// In its state, where that was free to move on.
    moved_on: Vec<String>,
    altered: Vec<String>,
}

impl RecordedSession {
    /// Compares the server's turn list with the recorded turns.
    pub fn compare_turns(&self, listed: &[ListedTurn]) -> Vec<Drift> {
        let newest = self.newest_turn();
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
            let ObjectChanges { moved_on, altered } = ours.changes(theirs);
            if !altered.is_empty() {
                drifts.push(ours.drift(DriftKind::Altered(altered), ours.entry));
            } else if !moved_on.is_empty() && !ours.has_ended() {
                drifts.push(ours.drift(DriftKind::Added, ours.entry));
            }
        }
        let vanished = self.turns.iter().zip(found).filter(|(_, found)| !found);
        drifts.extend(vanished.map(|(turn, _)| turn.drift(DriftKind::Vanished, turn.entry)));
        drifts
    }

    /// Compares one of the server's events with the recorded one that has its id. Called in parallel.
    pub fn match_event(&self, turn: &str, theirs: Json<'_>) -> Matched {
        let Some((turn, id)) = self.turn(turn).zip(theirs.text("id")) else { return Matched::default() };
        let found = turn.events.as_ref().and_then(|events| {
            let place = *events.places.get(id.as_ref())?;
            Some((place, &events.in_order[place]))
        });
        let Some((place, ours)) = found else { return Matched::default() };
        let says = |pointer, text| theirs.pointer(pointer).is_some_and(|value| value.is(text));
        let is_pause = says("/type", "turn.update") && says("/state/status", "paused");
        let reopens = is_pause && turn.may_reopen() && turn.last_event.as_deref() == Some(&id);
        let mut altered: Vec<_> =
            differences(&ours.value, &json::abridged(theirs)).into_iter().map(|found| found.pointer).collect();
        altered.retain(|pointer| !(reopens && (pointer == "/type" || is_in_state(pointer))));
        Matched { place: Some(place), entry: Some(ours.entry), altered, reopens }
    }

    /// Sums up the matches for all of the server's events in one recorded turn, given in its order.
    pub fn compare_events(&self, theirs: &ListedTurn, matches: Vec<Matched>) -> Vec<Drift> {
        let Some(turn) = self.turn(&theirs.id) else { return Vec::new() };
        let Some(events) = turn.events.as_ref().map(|events| &events.in_order) else { return Vec::new() };
        let mut found = vec![false; events.len()];
        let mut furthest = HashMap::<Lane, usize>::default();
        let mut drifts = Vec::new();
        // A turn that was reopened gains events only after its pause.
        let mut can_gain = !turn.has_ended();
        for Matched { place, altered, reopens, .. } in matches {
            let Some(place) = place.filter(|&place| !std::mem::replace(&mut found[place], true)) else {
                drifts.push(turn.drift(if can_gain { DriftKind::Added } else { DriftKind::LeftOut }, turn.entry));
                continue;
            };
            let event = &events[place];
            if event.lanes.map(|lane| furthest.insert(lane, place)).iter().any(|before| *before > Some(place)) {
                drifts.push(turn.drift(DriftKind::Moved, event.entry));
            }
            if !altered.is_empty() {
                drifts.push(turn.drift(DriftKind::Altered(altered), event.entry));
            }
            if reopens {
                can_gain = true;
                drifts.push(turn.drift(DriftKind::Added, turn.entry));
            }
        }
        if !can_gain {
            // Nothing reopened it, so its state had no reason to move.
            let moved = Some(turn.changes(theirs).moved_on).filter(|pointers| !pointers.is_empty());
            drifts.extend(moved.map(|pointers| turn.drift(DriftKind::Altered(pointers), turn.entry)));
        }
        let vanished = events.iter().zip(found).filter(|(_, found)| !found);
        drifts.extend(vanished.map(|(event, _)| turn.drift(DriftKind::Vanished, event.entry)));
        drifts.dedup();
        drifts
    }
}

impl RecordedTurn {
    /// Whether it could move on, and its object on the server says that it has.
    pub fn has_moved_on(&self, theirs: &ListedTurn) -> bool {
        self.can_grow() && differences(&self.value, &theirs.abridged).iter().any(|found| is_in_state(&found.pointer))
    }

    fn changes(&self, theirs: &ListedTurn) -> ObjectChanges {
        let mut changes = ObjectChanges::default();
        let can_move = !self.has_ended() || self.may_reopen();
        for Difference { pointer, change } in differences(&self.value, &theirs.abridged) {
            // An open turn gains members as it goes, and an imported one was never stated in full.
            if change == Change::Added && !self.has_ended() {
                continue;
            }
            let list = if can_move && is_in_state(&pointer) { &mut changes.moved_on } else { &mut changes.altered };
            list.push(pointer);
        }
        changes
    }

    fn drift(&self, kind: DriftKind, entry: u32) -> Drift {
        Drift { kind, turn: self.id.clone(), entry: Some(entry) }
    }
}

fn is_in_state(pointer: &str) -> bool {
    pointer == "/state" || pointer.starts_with("/state/")
}

/// The differences between two abridged values that neither redaction nor a server upgrade explains.
fn differences(ours: &Rebuilt, theirs: &str) -> Vec<Difference> {
    let (Ok(recorded), Ok(theirs)) = (Doc::parse(&ours.json), Doc::parse(theirs)) else {
        return vec![Difference { pointer: String::new(), change: Change::Changed }];
    };
    let mut found = json::differences(recorded.root(), theirs.root());
    let may_hide = ours.hiding();
    found.retain(|difference| {
        let is_withheld = difference.change == Change::Added && may_hide(&difference.pointer);
        !is_withheld && !is_by_upgrade(difference, theirs.root())
    });
    found
}

/// The upgrade to 0.180 writes `model` into messages that were already stored. `theirs` is the server's value.
pub fn is_by_upgrade(Difference { pointer, change }: &Difference, theirs: Json<'_>) -> bool {
    let is_message = || theirs.get("type").is_some_and(|kind| kind.is("model.message"));
    *change == Change::Added && (pointer == "/state/output/model" || (pointer == "/model" && is_message()))
}
