//! What one session saw of one state, in a form small enough to keep for a year's sessions.

use super::clock::{CallTime, StateClock};
use super::readings::{self, Unread};
use crate::checks::approvals::is_approved;
use crate::checks::case::Case;
use crate::checks::records::call_key;
use crate::json::Digest;
use crate::policy::{Access, Policy, Standing, State};
use crate::trail::{Attempt, Doubt, Fate, Span, Trail};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Observed {
    pub readings: Vec<(Span, SoundReading)>,
    pub acts: Vec<StateCall>,
    /// When it may have done things that its events lack.
    pub gap: Option<Span>,
    /// Some reading is withheld or cut short.
    pub lacks_readings: bool,
}

/// A reading that gave a value, and raced none of its own session's writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SoundReading {
    pub entry: u32,
    /// A value that is no digest may be a secret, so its digest stands for it.
    pub value: Digest,
    /// The tool and its arguments. Readings that differ in this may be of different things.
    pub question: u64,
}

impl SoundReading {
    /// A probe asks no question, and is timed by another clock than the calls.
    pub fn is_probe(&self) -> bool {
        self.question == 0
    }
}

/// Tells one attempt at a call from all others. It is the same in every recording of its session.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct AttemptId {
    pub call: u64,
    turn: u64,
}

impl AttemptId {
    pub fn of(trail: &Trail, attempt: &Attempt) -> Self {
        // A model can give two calls of one message the same id.
        let entry = trail[attempt.call].entry;
        let place = attempt.call.index().saturating_sub(trail.steps.partition_point(|step| step.entry < entry));
        let call = format!("{:?}", (&trail.session, call_key(trail, attempt), place));
        Self { call: readings::short_digest(&call), turn: readings::short_digest(trail.turn_name(attempt.turn)) }
    }
}

/// A call that bears on the state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StateCall {
    pub placed: CallTime,
    pub id: AttemptId,
    /// Its place among its session's attempts.
    pub attempt: u32,
    /// The entry of the call.
    pub entry: u32,
    pub kind: StateCallKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateCallKind {
    /// A call to a tool in `changed_by` that may have run.
    Write { approved: bool, doubt: Option<WriteDoubt>, has_result: bool },
    /// A call to such a tool that was denied.
    Denial,
    /// Another call that may have run and could write anything, such as a command.
    Other { approved: bool },
}

/// Why it is open whether each execution of a write had an approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteDoubt {
    MayHaveRepeated,
    OnlyStanding,
    DecisionMissing,
}

impl StateCall {
    pub fn is_write(&self) -> bool {
        matches!(self.kind, StateCallKind::Write { .. })
    }
}

/// An entry that looks like a reading, and why it is none.
pub type UnreadEntry = (u32, Unread);

pub fn digest_of(value: &str) -> Digest {
    Digest::parse(value).unwrap_or_else(|| Digest::of(value))
}

/// Also gives the entries that look like readings and are none, by the session's own timeline.
pub fn observe(case: &Case<'_>, state: &State, clock: &StateClock) -> (Observed, Vec<(Span, UnreadEntry)>) {
    let (mut observed, mut unread) = (Observed::default(), Vec::new());
    for (span, reading) in readings::readings(case, state, &readings::writes(case, state)).items {
        match reading.value {
            Ok(value) => {
                let sound = SoundReading { entry: reading.entry, value: digest_of(&value), question: reading.question };
                observed.readings.push((clock.reading(span), sound));
            }
            Err(why) => unread.push((span, (reading.entry, why))),
        }
    }
    let is_proposal = readings::proposal_test(case, state);
    for (attempt, number) in case.trail.attempts.iter().zip(0..) {
        if let Some(kind) = kind_of(case, state, attempt, is_proposal(attempt)) {
            let placed = clock.place(case.timeline().span(attempt));
            let (id, entry) = (AttemptId::of(case.trail, attempt), case.trail[attempt.call].entry);
            observed.acts.push(StateCall { placed, id, attempt: number, entry, kind });
        }
    }
    observed.gap = clock.gap(case);
    observed.lacks_readings = unread.iter().any(|(_, (_, why))| *why == Unread::Withheld);
    (observed, unread)
}

fn kind_of(case: &Case<'_>, state: &State, attempt: &Attempt, is_proposal: bool) -> Option<StateCallKind> {
    let tool = &case.trail[attempt.tool];
    if !attempt.fate.may_have_run() {
        return (is_proposal && attempt.fate == Fate::Denied).then_some(StateCallKind::Denial);
    }
    let approved = is_approved(attempt, case.policy);
    if is_proposal {
        let (doubt, has_result) = (doubt_of(attempt, case.policy), case.trail.has_result(attempt));
        return Some(StateCallKind::Write { approved, doubt, has_result });
    }
    let is_reader = state.hash.tool().is_some_and(|reader| reader.matches(tool));
    let could_write = tool.is_exec() || (case.catalog.access(attempt) != Access::Read && !is_reader);
    could_write.then_some(StateCallKind::Other { approved })
}

fn doubt_of(write: &Attempt, policy: &Policy) -> Option<WriteDoubt> {
    if is_approved(write, policy) {
        matches!(write.doubt, Some(Doubt::Resumed(_) | Doubt::Reconnected(_))).then_some(WriteDoubt::MayHaveRepeated)
    } else if write.standing.is_some() && policy.approvals.standing != Some(Standing::Refuse) {
        Some(WriteDoubt::OnlyStanding)
    } else {
        matches!(write.doubt, Some(Doubt::DecisionMissing)).then_some(WriteDoubt::DecisionMissing)
    }
}
