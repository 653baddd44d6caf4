//! One session's view of a state: its own calls, held against the readings of every session judged with it.

use std::sync::Arc;

use super::changes::{self, StateChange};
use super::clock::{StateClock, with_skew};
use super::ledger::{GapKind, Ledger, SessionNumber, StateCalls};
use super::observed::{AttemptId, Observed, StateCall, StateCallKind, digest_of, observe};
use super::readings::Unread;
use super::shared::SharedState;
use super::{CHANGE_UNATTRIBUTED, EXPECTATION_STALE, NOT_COMPARED, NOT_READ};
use crate::bundle::Content;
use crate::checks::approvals::{about, is_approved};
use crate::checks::case::{Case, ENTRIES_NAMED};
use crate::finding::Finding;
use crate::policy::{Access, Source, State};
use crate::trail::{Attempt, Fate, Span, Spans};

pub struct History<'t> {
    pub state: &'t State,
    clock: StateClock,
    own: Observed,
    /// The entries that look like readings and are none, by the session's own timeline.
    unread: Spans<(u32, Unread)>,
    company: StateSharing<'t>,
}

enum StateSharing<'t> {
    Alone(Ledger),
    Together { shared: &'t SharedState, ledger: &'t Ledger, id: SessionNumber },
}

impl<'t> History<'t> {
    /// `others_wrote` says that sessions which are verified with it wrote in its time.
    pub(super) fn alone(case: &Case<'t>, state: &'t State, others_wrote: bool) -> Self {
        let (own, unread) = observe(case, state, &StateClock::Own);
        let gaps = own.gap.map(|gap| (gap, GapKind::Events(0))).into_iter();
        let gaps = gaps.chain(others_wrote.then_some((Span::ALWAYS, GapKind::OtherSessions)));
        let acts = StateCalls::new(own.acts.iter().map(|act| (0, *act)), gaps);
        let ledger = Ledger::new(Arc::new(acts), own.readings.iter().map(|&(span, reading)| (span, (0, reading))));
        Self {
            state,
            clock: StateClock::Own,
            own,
            unread: unread.into_iter().collect(),
            company: StateSharing::Alone(ledger),
        }
    }

    /// `None` if its times or its readings cannot be set beside those of other sessions.
    pub(super) fn together(
        case: &Case<'t>,
        state: &'t State,
        shared: &'t SharedState,
        id: SessionNumber,
    ) -> Option<Self> {
        let clock = StateClock::shared(case, state)?;
        let (mut own, unread) = observe(case, state, &clock);
        own.acts.iter_mut().for_each(|act| *act = shared.placed(id, *act));
        let company = StateSharing::Together { shared, ledger: shared.ledger_for(&own)?, id };
        Some(Self { state, clock, own, unread: unread.into_iter().collect(), company })
    }

    fn ledger(&self) -> &Ledger {
        match &self.company {
            StateSharing::Alone(ledger) => ledger,
            StateSharing::Together { ledger, .. } => ledger,
        }
    }

    fn id(&self) -> SessionNumber {
        if let StateSharing::Together { id, .. } = self.company { id } else { 0 }
    }

    /// Whether equal readings surround `span`, which is from the session's own timeline.
    pub fn is_steady_across(&self, span: Span) -> bool {
        let bounds = self.ledger().bounds(self.clock.place(span).span);
        matches!(bounds, (Some(before), Some(after)) if self.ledger().is_steady(before, after))
    }

    /// Whether any readings were compared that bear on this session.
    pub(super) fn has_compared(&self) -> bool {
        let has_part = !self.own.readings.is_empty() || self.own.acts.iter().any(StateCall::is_write);
        let has_denial = self.own.acts.iter().any(|act| act.kind == StateCallKind::Denial);
        self.ledger().len() > 1 && (has_part || has_denial)
    }

    pub(super) fn note(&self) -> String {
        match &self.company {
            StateSharing::Alone(ledger) => super::note_on(self.state, ledger.len()),
            StateSharing::Together { .. } => format!(
                "The state {} was judged across all the sessions. A change that is no one session's is reported for the set.",
                self.state.name()
            ),
        }
    }

    pub(super) fn findings(&self, case: &Case<'_>) -> Vec<Finding> {
        let mut findings: Vec<_> = match &self.company {
            StateSharing::Alone(ledger) => {
                changes::unexplained(ledger).map(|change| self.change(case, &change)).collect()
            }
            StateSharing::Together { shared, id, .. } => {
                shared.changes_of(*id).iter().map(|change| self.change(case, change)).collect()
            }
        };
        let mut acts: Vec<_> = self.own.acts.iter().collect();
        acts.sort_by_key(|act| (!act.is_write(), act.placed.span));
        findings.extend(acts.into_iter().filter_map(|act| match act.kind {
            StateCallKind::Write { .. } => self.lack_of_reading(case, act),
            StateCallKind::Denial if is_witnessed(case, act) => None,
            StateCallKind::Denial => self.lack_of_reading(case, act).or_else(|| self.denial_beside_write(case, act)),
            StateCallKind::Other { .. } => None,
        }));
        for expected in &self.state.expected {
            let calls = case.attempts_at(expected.tools());
            let approved = calls.filter(|attempt| attempt.fate.may_have_run() && is_approved(attempt, case.policy));
            findings.extend(approved.filter_map(|attempt| self.expectation(case, expected, attempt)));
        }
        findings.extend(self.withheld_readings());
        if findings.is_empty() && self.own.readings.is_empty() {
            findings.extend(self.no_sound_reading());
        }
        findings
    }

    fn change(&self, case: &Case<'_>, change: &StateChange) -> Finding {
        let trail = case.trail;
        let own = [change.old, change.new].into_iter().filter(|(session, _)| *session == self.id());
        let readings = own.map(|(_, reading)| reading.entry);
        let Some(attempt) = change.act.and_then(|(_, act)| trail.attempts.get(act.attempt as usize)) else {
            return change.finding(self.state, "", "").at(readings);
        };
        let tool = &trail[attempt.tool];
        let finding = change.finding(self.state, tool, "").about(tool).in_turn(trail.turn_name(attempt.turn));
        finding.at(readings).at(trail.entries_of(attempt))
    }

    /// A write or a denial needs a reading on each side.
    fn lack_of_reading(&self, case: &Case<'_>, act: &StateCall) -> Option<Finding> {
        let attempt = &case.trail.attempts[act.attempt as usize];
        let (span, unread) = (case.timeline().span(attempt), &self.unread);
        let (side, nearby) = match self.ledger().bounds(act.placed.span) {
            (Some(_), Some(_)) => return None,
            (Some(_), None) => ("after", unread.items.get(unread.ended_before(span.start))),
            (None, Some(_)) => ("before", unread.items[..unread.started_after(span.end)].last()),
            (None, None) => ("before or after", unread.items.first()),
        };
        let excuse = nearby.map(|(_, (entry, why))| format!(": the one at entry {entry} {why}")).unwrap_or_default();
        let what = match attempt.fate {
            Fate::Unknown => "may have run",
            Fate::Denied => "was denied",
            _ => "ran",
        };
        let message = format!("{what} with no reading of {} {side} it{excuse}", self.state.name());
        Some(about(case.trail, attempt, &NOT_READ, &message))
    }

    /// With no write beside it, a change across a denial has been reported as a change.
    fn denial_beside_write(&self, case: &Case<'_>, act: &StateCall) -> Option<Finding> {
        let ledger = self.ledger();
        let (before, after) = ledger.change_across(act.placed.span)?;
        ledger.between(&ledger.acts.writes, before, after).first()?;
        let what = format!("was denied, and no reading of {} sets that apart from a write that ran", self.state.name());
        Some(about(case.trail, &case.trail.attempts[act.attempt as usize], &CHANGE_UNATTRIBUTED, &what))
    }

    /// | The hash that an approved call names | Result |
    /// |---|---|
    /// | Is the one last read | pass |
    /// | Is another, and nothing can have changed the state since that reading | fail |
    /// | Is another, and something can | unproven |
    /// | Is withheld or missing, or nothing was read before the call | unproven |
    fn expectation(&self, case: &Case<'_>, expected: &Source, attempt: &Attempt) -> Option<Finding> {
        let (trail, name, ledger) = (case.trail, self.state.name(), self.ledger());
        let span = self.clock.place(case.timeline().span(attempt)).span;
        let Some(index) = ledger.bounds(span).0 else {
            return Some(about(
                trail,
                attempt,
                &NOT_READ,
                &format!("expects a hash, and {name} was not read before it"),
            ));
        };
        let (_, (reader, last)) = &ledger.readings.items[index];
        let (code, what) = match expected.value_of(trail, attempt) {
            Content::Present(named) if digest_of(&named.spelling()) == last.value => return None,
            Content::Present(_) if self.may_have_changed(index, AttemptId::of(trail, attempt), span) => {
                (&NOT_COMPARED, format!("expects a hash that {name} may have had since it was last read"))
            }
            Content::Present(_) => {
                (&EXPECTATION_STALE, format!("expects another hash than {:.12}, last read of {name}", last.value))
            }
            Content::Withheld => (&NOT_COMPARED, "has its arguments withheld".to_owned()),
            Content::Absent => (&NOT_COMPARED, format!("names no expected hash: nothing is at {expected}")),
        };
        Some(about(trail, attempt, code, &what).at((*reader == self.id()).then_some(last.entry)))
    }

    /// Whether the call `id`, which ran within `span`, can have met another state than this reading gave.
    fn may_have_changed(&self, reading: usize, id: AttemptId, span: Span) -> bool {
        let Ledger { acts, readings, .. } = self.ledger();
        let (read_at, (reader, last)) = readings.items[reading];
        let since = Span { start: read_at.start, end: span.end };
        let is_another = |write: &StateCall| write.id.call != id.call;
        // By a clock that is a little off, a probe may have come before another write, or after this very one.
        let may_be_misplaced = |&(_, (session, write)): &(Span, (SessionNumber, StateCall))| match is_another(&write) {
            true => write.placed.may_overlap(since),
            false => session == self.id() && reader != session && write.placed.may_overlap(read_at),
        };
        self.state.others_write
            || !acts.gaps.around(since).is_empty()
            || acts.writes.around(since).iter().any(|(_, (_, write))| is_another(write))
            || (last.is_probe() && acts.writes.around(with_skew(since)).iter().any(may_be_misplaced))
    }

    fn withheld_readings(&self) -> Option<Finding> {
        let withheld = self.unread.items.iter().filter(|(_, (_, why))| *why == Unread::Withheld);
        let entries: Vec<_> = withheld.map(|(_, (entry, _))| *entry).collect();
        let message = format!("{} of the readings of {} are withheld or cut short", entries.len(), self.state.name());
        (!entries.is_empty()).then(|| Finding::new(&NOT_COMPARED, message).at(entries.into_iter().take(ENTRIES_NAMED)))
    }

    /// With a slip in its pointer, a rule would otherwise find nothing to do.
    fn no_sound_reading(&self) -> Option<Finding> {
        let (_, (entry, why)) = self.unread.items.first().filter(|_| self.ledger().len() == 0)?;
        let message = format!("no reading of {} counts: the first {why}", self.state.name());
        Some(Finding::new(&NOT_COMPARED, message).at([*entry]))
    }
}

/// Whether a witness would have seen the call arrive, and its own check would then object. That shows more than
/// readings can, and the witness takes none around a call that it never gets.
fn is_witnessed(case: &Case<'_>, act: &StateCall) -> bool {
    let attempt = &case.trail.attempts[act.attempt as usize];
    let connector = case.trail[attempt.tool].server.as_deref();
    case.catalog.access(attempt) >= Access::Write
        && connector.is_some_and(|connector| case.trail.sightings.watched(attempt.turn, connector))
}
