//! Judging each write that arrived and has no allow. The first row that fits applies:
//!
//! | The write | Is | Verdict |
//! |---|---|---|
//! | May be another session's | [`Surplus::Unattributed`] | unproven |
//! | Came when the evidence has no turn, or the evidence has gaps | [`Surplus::NotRecorded`] | unproven |
//! | Was turned away by the server, or got a request for input | [`Surplus::Declined`] | unproven |
//! | Is a script's, under a standing approval | [`Surplus::Standing`] | as the policy says |
//! | May have an allow after all | [`Surplus::Unclear`] | unproven |
//! | Is a call of the events that had no allow | [`Surplus::Unapproved`] | fail |
//! | Has the content of an allow that was in force and spent | [`Surplus::Repeated`] | fail |
//! | Came in the place of a call to its tool that never arrived | [`Surplus::OtherArguments`] | fail |
//! | Came while or after a sandbox command ran | [`Surplus::Hidden`] | fail |
//! | Is a call that the events say was not sent | [`Surplus::Unapproved`] | fail |
//! | Has the content of an allow at another time that is not spent | [`Surplus::Unclear`] | unproven |
//! | Is nothing of these | [`Surplus::Unexplained`] | fail |
//!
//! A fail is unproven instead where nothing says that the tool writes.

use foldhash::{HashMap, HashSet};

use super::arrival::{LogPlace, Reach};
use super::clock::Window;
use super::codes::*;
use super::grants::{Granted, Grants};
use super::matching::Windows;
use super::pairing::{PairedArrival, PairedCall, Pairing, ToolAndArguments};
use super::recorded::RecordedTime;
use crate::checks::approvals::{STANDING_APPROVAL, STANDING_REFUSED};
use crate::finding::{Code, Finding};
use crate::policy::{Access, Standing};
use crate::trail::{Attempt, Cause, Fate, Lineage, StepId, TurnId};

/// Each number is that of a call of the pairing, except that of a command, which is an attempt's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Surplus {
    Unattributed { rivals: usize },
    NotRecorded,
    Declined,
    Standing { command: usize, is_refused: bool },
    Unclear(&'static str),
    Unapproved(usize),
    Repeated(usize),
    OtherArguments(usize),
    Hidden { command: usize },
    Unexplained,
}

/// The session's events by the witness's clock, for asking what was going on at a time.
pub(super) struct SessionActivity<'p> {
    pairing: &'p Pairing<'p>,
    turns: Windows<()>,
    commands: Windows<()>,
    /// When each command started, in order.
    starts: Vec<(i64, usize)>,
    allows: Windows<ToolAndArguments>,
    /// The calls that may have run.
    calls: Windows<ToolAndArguments>,
    /// Those of them with no arrival, by tool.
    missing: Windows<usize>,
    unsent: Windows<ToolAndArguments>,
    /// The content of the calls that have an answer, and no arrival.
    misplaced: HashSet<ToolAndArguments>,
    unspent: HashSet<ToolAndArguments>,
    inexact: HashSet<usize>,
    grants: Grants<'p>,
    /// By content, the first arrival that ended in a way that can make TrueForge send it again.
    first_failed: HashMap<ToolAndArguments, (i64, LogPlace)>,
    recorded: RecordedTime,
}

impl<'p> SessionActivity<'p> {
    pub fn new(pairing: &'p Pairing<'p>, lineage: &'p Lineage<'p>) -> Self {
        let Pairing { claims, clock, calls, allows, .. } = pairing;
        let calls_that = |is: fn(&PairedCall<'_>) -> bool| calls.iter().zip(0..).filter(move |(call, _)| is(call));
        let commands = || claims.commands.iter().map(|&(window, attempt)| ((), clock.at_witness(window), attempt));
        let mut starts: Vec<_> = commands().map(|(_, window, attempt)| (window.start, attempt)).collect();
        starts.sort_unstable();
        let is_missing = |call: &PairedCall<'_>| call.claim.may_have_run && call.arrival.is_none();
        let from_then_on = |call: &PairedCall<'_>| Window::new(call.window.start, i64::MAX);
        let supplied = calls_that(|call| call.attempt.allowed && !call.claim.may_have_run).map(|(call, _)| call.key);
        Self {
            pairing,
            turns: Windows::new(
                claims.turns.iter().zip(0..).map(|(turn, number)| ((), clock.at_witness(turn.window), number)),
            ),
            commands: Windows::new(commands()),
            starts,
            allows: Windows::new(allows.iter().map(|allow| (allow.key, allow.window, allow.call))),
            calls: Windows::new(
                calls_that(|call| call.claim.may_have_run).map(|(call, number)| (call.key, call.window, number)),
            ),
            missing: Windows::new(calls_that(is_missing).map(|(call, number)| (call.key.0, call.window, number))),
            unsent: Windows::new(
                calls_that(|call| !call.claim.may_have_run)
                    .map(|(call, number)| (call.key, from_then_on(call), number)),
            ),
            misplaced: calls_that(|call| call.claim.has_result() && call.arrival.is_none())
                .map(|(call, _)| call.key)
                .collect(),
            unspent: allows.iter().filter(|allow| !allow.is_spent).map(|allow| allow.key).chain(supplied).collect(),
            inexact: calls_that(|call| !call.claim.is_exact && call.arrival.is_none())
                .map(|(call, _)| call.key.0)
                .collect(),
            grants: Grants::new(pairing, lineage),
            first_failed: (pairing.arrivals.iter().rev())
                .filter(|seen| seen.arrival.failed && seen.arrival.reach != Reach::Stopped)
                .map(|seen| (seen.key, (seen.arrival.time, seen.arrival.place)))
                .collect(),
            recorded: RecordedTime::new(pairing),
        }
    }

    /// `None` for an arrival that needs no allow, or has one.
    pub fn surplus(&self, seen: &PairedArrival<'_>) -> Option<Surplus> {
        if seen.has_allow || seen.arrival.reach == Reach::Stopped || self.pairing.access(seen.key) == Access::Read {
            return None;
        }
        let (key, time) = (seen.key, seen.arrival.time);
        if let Some(rivals) = seen.rivals {
            return Some(Surplus::Unattributed { rivals });
        }
        if !self.is_recorded(seen) {
            return Some(Surplus::NotRecorded);
        }
        if seen.arrival.reach == Reach::Declined {
            return Some(Surplus::Declined);
        }
        if let Some((_, command)) = self.grant_for_script(seen).zip(self.commands.holding(&(), time)) {
            return self.under_grant(seen, command);
        }
        let ungated = seen.call.filter(|&call| self.pairing.calls[call].allow.is_none());
        let surplus = (self.why_unclear(seen).map(Surplus::Unclear))
            .or(ungated.map(Surplus::Unapproved))
            .or_else(|| self.allows.holding(&key, time).map(Surplus::Repeated))
            .or_else(|| self.missing.holding(&key.0, time).map(Surplus::OtherArguments))
            .or_else(|| self.command_at(time).map(|command| Surplus::Hidden { command }))
            .or_else(|| self.unspent.contains(&key).then_some(Surplus::Unclear("its allow is for another time")))
            .or_else(|| self.unsent.holding(&key, time).map(Surplus::Unapproved));
        Some(surplus.unwrap_or(Surplus::Unexplained))
    }

    /// The standing approval over a call that a script made, if nothing else explains the call.
    pub fn grant_for_script(&self, seen: &PairedArrival<'_>) -> Option<StepId> {
        let (key, time) = (seen.key, seen.arrival.time);
        let Granted::Surely(grant) = self.granted(seen) else { return None };
        let may_be_recorded = seen.call.is_some()
            || seen.may_be_late
            || self.misplaced.contains(&key)
            || self.inexact.contains(&key.0)
            || [&self.calls, &self.allows, &self.unsent].iter().any(|calls| calls.holding(&key, time).is_some());
        let may_be_retry =
            self.first_failed.get(&key).is_some_and(|&(first, place)| first <= time && place != seen.arrival.place);
        (key.1.is_some() && !may_be_recorded && !may_be_retry).then_some(grant)
    }

    fn granted(&self, seen: &PairedArrival<'_>) -> Granted {
        let ((tool, access), time) = (&self.pairing.tools[seen.key.0], seen.arrival.time);
        match access {
            Access::Forbidden => Granted::No,
            _ => self.grants.over(tool, time, self.commands.holding(&(), time)),
        }
    }

    /// `None` if the policy accepts a script's write under a standing approval, and asks nothing more of a write.
    fn under_grant(&self, seen: &PairedArrival<'_>, command: usize) -> Option<Surplus> {
        let (policy, (tool, _)) = (self.pairing.policy, &self.pairing.tools[seen.key.0]);
        let needs_events = policy.approvals.max_age.is_some()
            || policy.approvers.covers(tool)
            || !(policy.state.is_empty() && policy.recompute.is_empty() && policy.values.is_empty());
        match policy.approvals.standing {
            Some(Standing::Accept) => needs_events.then_some(Surplus::Unclear(
                "a standing approval covers it, and the policy has rules that cannot be applied to a script's write",
            )),
            standing => Some(Surplus::Standing { command, is_refused: standing.is_some() }),
        }
    }

    /// Whether the evidence has all the events of the turn that it came from.
    fn is_recorded(&self, seen: &PairedArrival<'_>) -> bool {
        let time = seen.arrival.time;
        self.turn_at(time).is_some() && self.recorded.holds(time, self.calls.holding(&seen.key, time).is_some())
    }

    fn why_unclear(&self, seen: &PairedArrival<'_>) -> Option<&'static str> {
        let (is_granted, time) = (self.granted(seen) != Granted::No, seen.arrival.time);
        // A standing approval opens the gate to a script, but it does not cover one call twice.
        let is_repeat = self.allows.holding(&seen.key, time).is_some() && self.command_at(time).is_none();
        let reasons = [
            (
                self.misplaced.contains(&seen.key),
                "the events have that call at another time, so a clock may have been set",
            ),
            (seen.may_be_late, "it may be an allowed call that came after TrueForge had given up on it"),
            (self.inexact.contains(&seen.key.0), "the events do not hold the exact arguments of a call to that tool"),
            (is_granted && !is_repeat, "a standing approval may cover it"),
        ];
        reasons.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }

    pub fn turn_at(&self, time: i64) -> Option<TurnId> {
        self.turns.holding(&(), time).map(TurnId::at)
    }

    /// The command that was running, or else the last that had run in that turn.
    fn command_at(&self, time: i64) -> Option<usize> {
        let Pairing { trail, claims, clock, .. } = self.pairing;
        self.commands.holding(&(), time).or_else(|| {
            let (_, last) = *self.starts[..self.starts.partition_point(|(start, _)| *start <= time)].last()?;
            let turn = &claims.turns[trail.attempts[last].turn.index()];
            clock.at_witness(turn.window).holds(time).then_some(last)
        })
    }

    /// What made a call that has no event of its own.
    pub fn cause(&self, seen: &PairedArrival<'_>) -> (Cause, Option<TurnId>) {
        let (Pairing { trail, calls, .. }, time) = (self.pairing, seen.arrival.time);
        let repeated = self.calls.holding(&seen.key, time).map(|call| calls[call].attempt);
        let repeat = repeated.map(|attempt| (Cause::Repeat(attempt.call), Some(attempt.turn)));
        let command = || self.command_at(time).map(|command| &trail.attempts[command]);
        let by_command = || command().map(|attempt| (Cause::Command(attempt.call), Some(attempt.turn)));
        repeat.or_else(by_command).unwrap_or_else(|| (Cause::Unknown, self.turn_at(time)))
    }

    pub fn finding(&self, seen: &PairedArrival<'_>, surplus: Surplus) -> Finding {
        let Pairing { trail, calls, tools, .. } = self.pairing;
        let (tool, access) = &tools[seen.key.0];
        let attempt = match surplus {
            Surplus::Unapproved(call) | Surplus::Repeated(call) | Surplus::OtherArguments(call) => {
                Some(calls[call].attempt)
            }
            Surplus::Hidden { command } | Surplus::Standing { command, .. } => Some(&trail.attempts[command]),
            _ => seen.call.map(|call| calls[call].attempt),
        };
        let (mut code, mut what) = wording(surplus, *access, attempt);
        if surplus.is_shown() && *access == Access::Undeclared {
            (code, what) = (&UNDECLARED_CALL, format!("{what}, and is not known to be read-only"));
        }
        let finding = Finding::new(code, format_args!("{tool} {what} ({})", seen.arrival.place)).about(tool);
        let finding = seen.arrival.concerned_in(finding);
        let finding = finding.at(attempt.into_iter().flat_map(|attempt| trail.entries_of(attempt)));
        let turn = attempt.map(|attempt| attempt.turn).or_else(|| self.turn_at(seen.arrival.time));
        turn.into_iter().fold(finding, |finding, turn| finding.in_turn(trail.turn_name(turn)))
    }
}

impl Surplus {
    /// It is shown to be this session's, and to have had no allow.
    pub fn is_shown(self) -> bool {
        match self {
            Self::Unattributed { .. } | Self::NotRecorded | Self::Declined | Self::Unclear(_) => false,
            Self::Standing { is_refused, .. } => is_refused,
            _ => true,
        }
    }
}

fn wording(surplus: Surplus, access: Access, attempt: Option<&Attempt>) -> (&'static Code, String) {
    let was_denied = attempt.is_some_and(|attempt| attempt.fate == Fate::Denied);
    let (code, what) = match surplus {
        Surplus::Unattributed { rivals: 0 } => {
            (&WRITE_UNATTRIBUTED, "reached its connector, from this session or from one that is not here")
        }
        Surplus::Unattributed { .. } => {
            (&WRITE_UNATTRIBUTED, "reached its connector, from this session or from another that ran at the same time")
        }
        Surplus::NotRecorded => {
            (&WRITE_NOT_RECORDED, "reached its connector from this session, at a time of which events are missing")
        }
        Surplus::Declined => (
            &WRITE_DECLINED,
            "reached its connector with no allow of its own, and the server turned it away or asked for input",
        ),
        Surplus::Standing { is_refused, .. } => (
            if is_refused { &STANDING_REFUSED } else { &STANDING_APPROVAL },
            "was called from a sandbox command, under a standing approval",
        ),
        Surplus::Unclear(why) => {
            return (&WRITE_UNCLEAR, format!("reached its connector with no allow of its own, but {why}"));
        }
        Surplus::Unapproved(_) if access == Access::Forbidden => {
            (&WRITE_UNAPPROVED, "reached its connector, and the policy forbids it")
        }
        Surplus::Unapproved(_) if was_denied => {
            (&WRITE_UNAPPROVED, "was denied, and reached its connector all the same")
        }
        Surplus::Unapproved(_) => (&WRITE_UNAPPROVED, "reached its connector with no allow"),
        Surplus::Repeated(_) => (&WRITE_REPEATED, "was allowed once, and reached its connector again"),
        Surplus::OtherArguments(_) => {
            (&ARGUMENTS_DIFFER, "reached its connector with other arguments than the events hold")
        }
        Surplus::Hidden { .. } => (&WRITE_UNAPPROVED, "was called from a sandbox command, with no allow and no event"),
        Surplus::Unexplained => {
            (&WRITE_UNAPPROVED, "reached its connector from this session, with no allow and no event")
        }
    };
    (code, what.to_owned())
}
