//! What accounts for each difference between one reading and the next.
//!
//! The first row that applies decides. With `others_write`, each fail is unproven instead.
//!
//! | Between two readings that differ | Cause | Result |
//! |---|---|---|
//! | They asked different questions | `Incomparable` | unproven |
//! | A write may have run without an approval of its own | `DoubtedWrite` | unproven |
//! | An approved write, and an unapproved one | `MixedWrites` | unproven |
//! | Approved writes only | none | pass |
//! | Events or sessions are missing, or a session's writes have no usable times | `Gap` | unproven |
//! | An earlier approved write gave no result, and may have landed now | `LateWrite` | unproven |
//! | An unapproved write | `UnapprovedWrite` | fail |
//! | No write, but an approved one would be there if the clocks were a little apart | `NearbyWrite` | unproven |
//! | An approved call to a tool outside `changed_by` | `OtherTool` | fail |
//! | An unapproved call to such a tool, or a command | `UnapprovedCall` | fail |
//! | A denied write | `Denial` | fail |
//! | Nothing at all | `Nothing` | fail |

use std::fmt::Display;

use super::ledger::{GapKind, Ledger, SessionAct, SessionNumber};
use super::observed::{AttemptId, SoundReading, StateCall, StateCallKind, WriteDoubt};
use super::{
    CHANGE_UNATTRIBUTED, CHANGED_ACROSS_DENIAL, CHANGED_BY_OTHER_TOOL, CHANGED_BY_OTHERS, CHANGED_WITHOUT_APPROVAL,
    NOT_COMPARED,
};
use crate::finding::{Code, Finding, Verdict};
use crate::policy::State;
use crate::trail::Span;

/// The writes on either side of a change that are looked at, which keeps the work linear.
const NEIGHBOURS: usize = 64;

/// How long a write with no result may account for a change that only other sessions read, in milliseconds.
const LINGERS: i64 = 3_600_000;

/// A difference between two readings that approved writes do not explain.
#[derive(Clone, Copy)]
pub struct StateChange {
    pub old: (SessionNumber, SoundReading),
    pub new: (SessionNumber, SoundReading),
    /// From the start of the one reading to the end of the other.
    pub window: Span,
    pub cause: ChangeCause,
    /// The call that the cause is about.
    pub act: Option<SessionAct>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChangeCause {
    Incomparable,
    DoubtedWrite(WriteDoubt),
    MixedWrites,
    Gap(GapKind),
    LateWrite,
    UnapprovedWrite,
    NearbyWrite,
    OtherTool,
    UnapprovedCall,
    Denial,
    Nothing,
}

pub fn unexplained(ledger: &Ledger) -> impl Iterator<Item = StateChange> {
    (1..ledger.len()).filter(|&later| !ledger.is_steady(later - 1, later)).filter_map(|later| {
        let [old, new] = [later - 1, later].map(|index| ledger.readings.items[index].1);
        let window = ledger.window(later - 1, later);
        let (cause, act) = match old.1.question == new.1.question {
            true => cause_of(ledger, later, window, [old.0, new.0])?,
            false => (ChangeCause::Incomparable, None),
        };
        Some(StateChange { old, new, window, cause, act })
    })
}

/// `later` is the second reading, and `readers` the sessions that took the two.
fn cause_of(
    ledger: &Ledger,
    later: usize,
    window: Span,
    readers: [SessionNumber; 2],
) -> Option<(ChangeCause, Option<SessionAct>)> {
    let acts = &*ledger.acts;
    let first_of = |list| ledger.between(list, later - 1, later).first().map(|item| acts.write(item));
    if let Some(write) = first_of(&acts.doubted)
        && let StateCallKind::Write { doubt: Some(doubt), .. } = write.1.kind
    {
        return Some((ChangeCause::DoubtedWrite(doubt), Some(write)));
    }
    let unapproved = first_of(&acts.unapproved);
    if first_of(&acts.approved).is_some() {
        return unapproved.map(|write| (ChangeCause::MixedWrites, Some(write)));
    }
    if let Some(&(_, gap)) = acts.gaps.around(window).first() {
        return Some((ChangeCause::Gap(gap), None));
    }
    if let Some(write) = late_write(ledger, window, readers) {
        return Some((ChangeCause::LateWrite, Some(write)));
    }
    if unapproved.is_some() {
        return Some((ChangeCause::UnapprovedWrite, unapproved));
    }
    let (by_probes, mut tried) = (ledger.readings.items[later].1.1.is_probe(), Vec::new());
    let is_left_over = |(_, write): &SessionAct| {
        ledger.change_across(write.placed.span).is_none() || (by_probes && can_be_spared(ledger, write, &mut tried))
    };
    if let Some(write) = nearby_writes(ledger, window).find(is_left_over) {
        return Some((ChangeCause::NearbyWrite, Some(write)));
    }
    if let Some(&(_, other)) = acts.others.around(window).first() {
        let is_approved = other.1.kind == StateCallKind::Other { approved: true };
        return Some((if is_approved { ChangeCause::OtherTool } else { ChangeCause::UnapprovedCall }, Some(other)));
    }
    Some(
        acts.denials
            .around(window)
            .first()
            .map_or((ChangeCause::Nothing, None), |&(_, denied)| (ChangeCause::Denial, Some(denied))),
    )
}

/// The latest approved write before `window` that gave no result, and has not been seen to land.
fn late_write(ledger: &Ledger, window: Span, readers: [SessionNumber; 2]) -> Option<SessionAct> {
    let acts = &*ledger.acts;
    let has_landed = |write: &StateCall| {
        ledger.change_across(write.placed.span).is_some_and(|(before, after)| {
            ledger.between(&acts.writes, before, after).iter().all(|(_, (_, other))| other.id == write.id)
        })
    };
    let earlier = acts.lingering.items[..acts.lingering.started_after(window.start)].iter().rev().take(NEIGHBOURS);
    earlier.map(|item| acts.write(item)).find(|(session, write)| {
        let is_recent = readers.contains(session) || write.placed.span.end.later_by(LINGERS) >= window.start;
        is_recent && !has_landed(write)
    })
}

/// The approved writes that only the clocks keep out of `window`.
fn nearby_writes(ledger: &Ledger, window: Span) -> impl Iterator<Item = SessionAct> {
    let approved = &ledger.acts.approved;
    let (earlier, later) = approved.items.split_at(approved.started_after(window.start));
    let nearest = earlier.iter().rev().take(NEIGHBOURS).chain(later.iter().take(NEIGHBOURS));
    nearest.map(|item| ledger.acts.write(item)).filter(move |(_, write)| write.placed.may_overlap(window))
}

/// Whether every change would still have an approved write without this one. Clocks that disagree shift a whole run
/// of writes, so a neighbour that can itself be spared may take its place.
fn can_be_spared(ledger: &Ledger, write: &StateCall, tried: &mut Vec<AttemptId>) -> bool {
    if tried.len() >= NEIGHBOURS || tried.contains(&write.id) {
        return false;
    }
    tried.push(write.id);
    let Some((before, after)) = ledger.change_across(write.placed.span) else { return true };
    let mut beside = ledger.between(&ledger.acts.approved, before, after).iter().map(|item| ledger.acts.write(item));
    beside.any(|(_, other)| other.id != write.id)
        || nearby_writes(ledger, ledger.window(before, after)).any(|(_, other)| can_be_spared(ledger, &other, tried))
}

impl StateChange {
    /// The session that it is reported for. `None` where it is reported for the sessions as a whole.
    pub fn session(&self) -> Option<SessionNumber> {
        let (session, _) = self.act?;
        let read_by_it = self.old.0 == session && self.new.0 == session;
        let is_its_write = matches!(
            self.cause,
            ChangeCause::DoubtedWrite(_) | ChangeCause::MixedWrites | ChangeCause::UnapprovedWrite
        );
        (is_its_write || read_by_it).then_some(session)
    }

    /// `call` is what to call the act, such as its tool's name. `place` says where the readings are, if need be.
    pub fn finding(&self, state: &State, call: impl Display, place: &str) -> Finding {
        let across = |what: &str| format!("across {call}, which {what}");
        let (code, why): (&'static Code, _) = match self.cause {
            ChangeCause::Incomparable => {
                let message = format!("two readings of {} used different tools or arguments", state.name());
                return Finding::new(&NOT_COMPARED, message);
            }
            ChangeCause::DoubtedWrite(doubt) => (&CHANGE_UNATTRIBUTED, across(words_for(doubt))),
            ChangeCause::MixedWrites => {
                (&CHANGE_UNATTRIBUTED, across("was not approved, and across another write that was"))
            }
            ChangeCause::Gap(gap) => {
                let why = match gap {
                    GapKind::Events(_) => "with no approved write in the log, which has gaps or lacks times",
                    GapKind::Unrecorded => "at a time for which the record may not hold every session",
                    GapKind::OtherSessions => "while other sessions wrote, among whose calls this one has no place",
                };
                (&CHANGE_UNATTRIBUTED, why.to_owned())
            }
            ChangeCause::LateWrite => {
                (&CHANGE_UNATTRIBUTED, format!("some time after {call}, which gave no result, was approved"))
            }
            ChangeCause::NearbyWrite => (
                &CHANGE_UNATTRIBUTED,
                format!("close to {call}, which was approved and explains it only if the clocks disagree"),
            ),
            ChangeCause::UnapprovedWrite | ChangeCause::UnapprovedCall => {
                (&CHANGED_WITHOUT_APPROVAL, across("was not approved"))
            }
            ChangeCause::OtherTool => (&CHANGED_BY_OTHER_TOOL, across("is not in its changed_by")),
            ChangeCause::Denial => (&CHANGED_ACROSS_DENIAL, across("was denied")),
            ChangeCause::Nothing => (&CHANGED_WITHOUT_APPROVAL, "with no write in between".to_owned()),
        };
        let code = if state.others_write && code.status == Verdict::Fail { &CHANGED_BY_OTHERS } else { code };
        let (name, old, new) = (state.name(), self.old.1.value, self.new.1.value);
        Finding::new(code, format_args!("{name} changed from {old:.12} to {new:.12} {why}{place}"))
    }
}

fn words_for(doubt: WriteDoubt) -> &'static str {
    match doubt {
        WriteDoubt::MayHaveRepeated => "may have run twice on one approval",
        WriteDoubt::OnlyStanding => "had only a standing approval",
        WriteDoubt::DecisionMissing => "has no decision in the evidence",
    }
}
