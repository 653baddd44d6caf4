//! Completeness: the evidence holds a finished session, with nothing missing.

use crate::finding::Finding;
use crate::limits;
use crate::trail::{Gap, GapKind, Trail};

crate::finding::codes! {
    NO_TURNS = "no-turns", Completeness, Unproven,
        "The session has no turns.",
        "Record the session again once the agent has run.";
    TURN_UNFINISHED = "turn-unfinished", Completeness, Unproven,
        "A turn is still running or paused, or was cut off by a crash.",
        "Let the turn end; if it waits for a decision, give one with `proofmark decide SESSION`. A turn that a crash left running ends only with `POST /api/v1/sessions/SESSION/cancel` or a new message. Then record the session again.";
    EVENTS_MISSING = "events-missing", Completeness, Unproven,
        "A turn, or an event that others depend on, is not in the evidence.",
        "Record the session from the server, which keeps every event.";
    EVENTS_INCONSISTENT = "events-inconsistent", Completeness, Unproven,
        "Events repeat, contradict their turn, or cannot be told apart.",
        "Record the session from the server again; if this stays, read the entries named.";
    ENTRY_ILLEGIBLE = "entry-illegible", Completeness, Unproven,
        "An entry lacks a field that the checks need, or has it in a form that TrueForge is not known to send.",
        "Read the entry named, and upgrade Proofmark if the server is newer than it.";
    ENTRY_UNKNOWN = "entry-unknown", Completeness, Unproven,
        "An entry is of a kind that this version does not know.",
        "Upgrade Proofmark.";
    TOO_TANGLED = "session-too-tangled", Completeness, Unproven,
        "So many calls stay unanswered over so many turns that the branches were not all followed.",
        "No real session comes near this limit; distrust whatever made this one.";
}

pub fn check(trail: &Trail) -> Vec<Finding> {
    let empty = trail
        .turns
        .is_empty()
        .then(|| Finding::new(&NO_TURNS, "the session has no turns, so there is nothing to verify"));
    empty.into_iter().chain(trail.gaps.iter().map(|gap| describe(trail, gap))).collect()
}

fn describe(trail: &Trail, gap: &Gap) -> Finding {
    let (code, message) = match &gap.kind {
        GapKind::UnknownEntry(kind) => (&ENTRY_UNKNOWN, format!("the entry is of the unknown kind \"{kind:.40}\"")),
        GapKind::Illegible => (&ENTRY_ILLEGIBLE, "the entry has a missing or unreadable field".to_owned()),
        GapKind::Reported(what) => (&EVENTS_MISSING, format!("the imported log has a gap: {what}")),
        GapKind::TurnOpen => (&TURN_UNFINISHED, "the turn has not ended".to_owned()),
        GapKind::BoundaryMissing(event_type) => (&EVENTS_MISSING, format!("the turn has no {event_type} event")),
        GapKind::ParentMissing => (&EVENTS_MISSING, "the turn continues one that is not in the evidence".to_owned()),
        GapKind::TurnDisagrees(field) => {
            (&EVENTS_INCONSISTENT, format!("the evidence gives two accounts of the turn's {field}"))
        }
        GapKind::EventRepeated => (&EVENTS_INCONSISTENT, "an earlier event has the same id".to_owned()),
        GapKind::Stray(what) => (&EVENTS_MISSING, format!("this {what} names a call that is not waiting for one")),
        GapKind::ResponseMissing => {
            (&EVENTS_MISSING, "the conversation went on, but a call in this message has no response".to_owned())
        }
        GapKind::LeftUnanswered => {
            (&EVENTS_MISSING, "the turn finished, but a call in this message has no request and no response".to_owned())
        }
        GapKind::RequestMissing => (&EVENTS_MISSING, "this decision names a call that has no request".to_owned()),
        GapKind::CallIdShared => (&EVENTS_INCONSISTENT, "two calls in this message share an id".to_owned()),
        GapKind::TooTangled => {
            (&TOO_TANGLED, format!("calls were carried into later turns over {} times", limits::CARRIED_CALLS))
        }
    };
    let finding = Finding::new(code, message).at([gap.entry]);
    match gap.turn.map(|turn| trail.turn_name(turn)).filter(|name| !name.is_empty()) {
        Some(name) => finding.in_turn(name),
        None => finding,
    }
}
