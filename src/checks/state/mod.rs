//! State changes only across an approved write, in real time across branches.

mod history;
mod readings;

pub use history::History;
pub use readings::{Reading, StateReadings, Unread, states};

use super::approvals::{about, is_approved};
use super::case::{Case, ENTRIES_NAMED};
use crate::bundle::Content;
use crate::finding::{Check, Finding, Judgement};
use crate::policy::{Access, Source, Standing, State};
use crate::trail::{Attempt, Doubt, Fate, Span, Spans};

crate::finding::codes! {
    CHANGED_WITHOUT_APPROVAL = "state-changed-without-approval", State, Fail,
        "The state changed between two readings, with no approved write between them.",
        "Hold the release and compare the state with what was approved. A sandbox command or another client can write with no event.";
    CHANGED_ACROSS_DENIAL = "state-changed-across-denial", State, Fail,
        "The state changed across a call that was denied.",
        "Hold the release and ask the tool's own server whether the denied call arrived.";
    CHANGED_BY_OTHER_TOOL = "state-changed-by-other-tool", State, Fail,
        "The state changed across an approved write by a tool that is not in its changed_by.",
        "Review what the call changed. If that tool may change this state, add it to changed_by.";
    EXPECTATION_STALE = "state-expectation-stale", State, Fail,
        "An approved call names a prior hash that is not the one last read.",
        "The approval was for another state than the one that the write met. Review what it changed.";
    NOT_READ = "state-not-read", State, Unproven,
        "A write or a denial has no reading of the state before it, or none after it.",
        "Have the agent read the state before and after each write, in messages of their own, or record with a probe.";
    CHANGE_UNATTRIBUTED = "state-change-unattributed", State, Unproven,
        "The state changed, and the evidence cannot show that only approved writes changed it.",
        "Read the state between one write and the next, and ask the tool's own server which calls arrived.";
    NOT_COMPARED = "state-not-compared", State, Unproven,
        "A reading or an expected hash is withheld or missing, or two readings had different arguments.",
        "Verify the bundle as it was before redaction, and check the rule's tools and pointers.";
}

/// The history of each state whose rule has no typo.
pub fn check<'t>(case: &Case<'t>, judgement: &mut Judgement) -> Vec<History<'t>> {
    let mut histories = Vec::new();
    for state in &case.policy.state {
        if let Some(finding) = case.typo(&NOT_COMPARED, state.patterns()) {
            judgement.add(finding);
            continue;
        }
        let history = History::new(case, state);
        let judge = Judge { case, state, history: &history, denials: denials(case, state) };
        let findings = judge.findings();
        let (name, count) = (state.name(), history.len());
        if count > 1 || !findings.is_empty() {
            judgement.ran(Check::State, findings);
        }
        judgement.note(match count {
            0 | 1 => format!("The state {name} was not read twice, so nothing was compared."),
            _ if readings::is_independent(state) => {
                format!("The {count} readings of the state {name} are independent: the recorder took them itself.")
            }
            _ => format!(
                "The {count} readings of the state {name} are not independent: the agent's connector gave them."
            ),
        });
        histories.push(history);
    }
    histories
}

fn denials<'t>(case: &Case<'t>, state: &State) -> Spans<&'t Attempt> {
    let denied = readings::proposals(case, state).filter(|attempt| attempt.fate == Fate::Denied);
    denied.map(|attempt| (case.timeline().span(attempt), attempt)).collect()
}

struct Judge<'j, 't> {
    case: &'j Case<'t>,
    state: &'t State,
    history: &'j History<'t>,
    denials: Spans<&'t Attempt>,
}

impl Judge<'_, '_> {
    fn findings(&self) -> Vec<Finding> {
        let mut findings = self.changes();
        let writes = self.history.writes.items.iter();
        findings.extend(writes.filter_map(|&(span, write)| self.unread(span, write, "ran")));
        findings.extend(self.denials.items.iter().filter_map(|&(span, denied)| self.denial(span, denied)));
        findings.extend(self.state.expected.iter().flat_map(|expected| self.expectations(expected)));
        let withheld: Vec<_> =
            self.history.unread.items.iter().filter(|(_, (_, why))| *why == Unread::Withheld).collect();
        if !withheld.is_empty() {
            let message =
                format!("{} of the readings of {} are withheld or cut short", withheld.len(), self.state.name());
            findings.push(
                Finding::new(&NOT_COMPARED, message)
                    .at(withheld.iter().take(ENTRIES_NAMED).map(|(_, (entry, _))| *entry)),
            );
        }
        // With a slip in its pointer, a rule would otherwise find nothing to do.
        let only_unread = self.history.unread.items.first().filter(|_| self.history.len() == 0 && findings.is_empty());
        findings.extend(only_unread.map(|(_, (entry, why))| {
            let message = format!("no reading of {} counts: the first {why}", self.state.name());
            Finding::new(&NOT_COMPARED, message).at([*entry])
        }));
        findings
    }

    /// Each pair of readings in turn.
    fn changes(&self) -> Vec<Finding> {
        let (trail, name) = (self.case.trail, self.state.name());
        let suspects = std::cell::LazyCell::new(|| self.suspects());
        // A write that failed or was cut off may still take effect, at any later time.
        let may_linger =
            |(_, write): &&(Span, &Attempt)| !trail.has_result(write) && is_approved(write, self.case.policy);
        let mut lingering = self.history.writes_before(0).iter().rfind(may_linger);
        let mut findings = Vec::new();
        for later in 1..self.history.len() {
            let ((before, old), (after, new)) = (self.history.reading(later - 1), self.history.reading(later));
            let writes = self.history.writes_before(later);
            let finding = |code, why: &str| {
                let message = format!("{name} changed from {:.12} to {:.12} {why}", old.digest(), new.digest());
                Finding::new(code, message).at([old.entry, new.entry])
            };
            let blame = |code, attempt: &Attempt, what: &str| {
                let tool = &trail[attempt.tool];
                let blamed = finding(code, &format!("across {tool}, which {what}")).about(tool);
                blamed.in_turn(trail.turn_name(attempt.turn)).at(trail.entries_of(attempt))
            };
            let unsure = writes.iter().find_map(|(_, write)| Some((write, self.why_unsure(write)?)));
            let unapproved = writes.iter().map(|(_, write)| write).find(|write| !is_approved(write, self.case.policy));
            let any_approved = writes.iter().any(|(_, write)| is_approved(write, self.case.policy));
            let window = Span { start: before.start, end: after.end };
            findings.extend(match (unsure, unapproved, lingering) {
                _ if old.question != new.question => {
                    let message = format!("two readings of {name} used different tools or arguments");
                    Some(Finding::new(&NOT_COMPARED, message).at([old.entry, new.entry]))
                }
                _ if old.value == new.value => None,
                (Some((write, why)), ..) => Some(blame(&CHANGE_UNATTRIBUTED, write, why)),
                (_, Some(write), _) if any_approved => {
                    Some(blame(&CHANGE_UNATTRIBUTED, write, "was not approved, and across another write that was"))
                }
                _ if any_approved => None,
                _ if !self.case.is_whole => {
                    Some(finding(&CHANGE_UNATTRIBUTED, "with no approved write in the log, which has gaps"))
                }
                (.., Some((_, write))) => {
                    let why = format!("some time after {}, which gave no result, was approved", trail[write.tool]);
                    Some(finding(&CHANGE_UNATTRIBUTED, &why).at(trail.entries_of(write)))
                }
                (_, Some(write), _) => Some(blame(&CHANGED_WITHOUT_APPROVAL, write, "was not approved")),
                _ => Some(match (suspects.around(window).first(), self.denials.around(window).first()) {
                    (Some((_, other)), _) if is_approved(other, self.case.policy) => {
                        blame(&CHANGED_BY_OTHER_TOOL, other, "is not in its changed_by")
                    }
                    (Some((_, other)), _) => blame(&CHANGED_WITHOUT_APPROVAL, other, "was not approved"),
                    (None, Some((_, denied))) => blame(&CHANGED_ACROSS_DENIAL, denied, "was denied"),
                    (None, None) => finding(&CHANGED_WITHOUT_APPROVAL, "with no write in between"),
                }),
            });
            let has_landed = old.value != new.value && writes.len() == 1;
            lingering = writes.iter().rfind(may_linger).filter(|_| !has_landed).or(lingering);
        }
        findings
    }

    /// Why it is open whether each execution of a write had an approval.
    fn why_unsure(&self, write: &Attempt) -> Option<&'static str> {
        let policy = self.case.policy;
        match (is_approved(write, policy), write.doubt) {
            (true, Some(Doubt::Resumed(_) | Doubt::Reconnected(_))) => Some("may have run twice on one approval"),
            (false, _) if write.standing.is_some() && policy.approvals.standing != Some(Standing::Refuse) => {
                Some("had only a standing approval")
            }
            (false, Some(Doubt::DecisionMissing)) => Some("has no decision in the evidence"),
            _ => None,
        }
    }

    /// Whatever ran and could have written anything.
    fn suspects(&self) -> Spans<&Attempt> {
        let Case { trail, catalog, .. } = self.case;
        let is_reader =
            |attempt: &Attempt| self.state.hash.tool().is_some_and(|tool| tool.matches(&trail[attempt.tool]));
        let could_write = |attempt: &&Attempt| {
            trail[attempt.tool].is_exec() || (catalog.access(attempt) != Access::Read && !is_reader(attempt))
        };
        let ran = trail.attempts.iter().filter(|attempt| attempt.fate.may_have_run());
        ran.filter(could_write).map(|attempt| (self.case.timeline().span(attempt), attempt)).collect()
    }

    fn unread(&self, span: Span, attempt: &Attempt, what: &str) -> Option<Finding> {
        let unread = &self.history.unread;
        let (side, nearby) = match self.history.bounds(span) {
            (Some(_), Some(_)) => return None,
            (Some(_), None) => ("after", unread.items.get(unread.ended_before(span.start))),
            (None, Some(_)) => ("before", unread.items[..unread.started_after(span.end)].last()),
            (None, None) => ("before or after", unread.items.first()),
        };
        let excuse = nearby.map(|(_, (entry, why))| format!(": the one at entry {entry} {why}")).unwrap_or_default();
        let what = if attempt.fate == Fate::Unknown { "may have run" } else { what };
        let message = format!("{what} with no reading of {} {side} it{excuse}", self.state.name());
        Some(about(self.case.trail, attempt, &NOT_READ, &message))
    }

    fn denial(&self, span: Span, denied: &Attempt) -> Option<Finding> {
        let (Some(before), Some(after)) = self.history.bounds(span) else {
            return self.unread(span, denied, "was denied");
        };
        // With no write in between, the change has been reported as such.
        (!self.history.is_steady(before, after) && self.history.has_write_between(before, after)).then(|| {
            let what =
                format!("was denied, and no reading of {} sets that apart from a write that ran", self.state.name());
            about(self.case.trail, denied, &CHANGE_UNATTRIBUTED, &what)
        })
    }

    fn expectations(&self, expected: &Source) -> Vec<Finding> {
        let (trail, name) = (self.case.trail, self.state.name());
        let calls = self.case.attempts_at(expected.tools());
        let judge = |attempt: &Attempt| {
            let span = self.case.timeline().span(attempt);
            let Some(index) = self.history.bounds(span).0 else {
                return Some(about(
                    trail,
                    attempt,
                    &NOT_READ,
                    &format!("expects a hash, and {name} was not read before it"),
                ));
            };
            let (read_at, last) = self.history.reading(index);
            let since = self.history.writes.around(Span { start: read_at.start, end: span.end });
            let (code, what) = match expected.value_of(trail, attempt) {
                Content::Present(named) if named.spelling() == last.value => return None,
                Content::Present(_)
                    if !self.case.is_whole || since.iter().any(|(_, other)| other.call != attempt.call) =>
                {
                    (&NOT_COMPARED, format!("expects a hash that {name} may have had since it was last read"))
                }
                Content::Present(_) => (
                    &EXPECTATION_STALE,
                    format!("expects another hash than {:.12}, last read of {name}", last.digest()),
                ),
                Content::Withheld => (&NOT_COMPARED, "has its arguments withheld".to_owned()),
                Content::Absent => (&NOT_COMPARED, format!("names no expected hash: nothing is at {expected}")),
            };
            Some(about(trail, attempt, code, &what).at([last.entry]))
        };
        calls
            .filter(|attempt| attempt.fate.may_have_run() && is_approved(attempt, self.case.policy))
            .filter_map(judge)
            .collect()
    }
}
