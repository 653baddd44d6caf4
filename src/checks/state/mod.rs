//! State changes only across an approved write, in real time across branches and sessions.
//!
//! What each session `observed` goes into a `ledger`, its own or a `shared` one. `changes` says what accounts
//! for each difference there, and a session's `history` holds its own calls against that ledger.

mod changes;
mod clock;
mod history;
mod ledger;
mod observed;
mod outside;
mod readings;
mod shared;

use clock::StateClock;
pub use history::History;
pub use observed::Observed;
pub use outside::{Outside, OutsideWrite, Unrecorded};
pub use readings::{Reading, Unread, states};
pub use shared::{Contribution, SharedState};

use super::case::Case;
use crate::finding::{Check, Judgement};
use crate::policy::State;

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
    CHANGED_BY_OTHERS = "state-change-unexplained", State, Unproven,
        "The state changed with no approved write, and the policy says that others write to it too.",
        "Find the change in the other writers' own records.";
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
        let history = match case.period.and_then(|(period, id)| Some((period.state(state)?, id))) {
            Some((shared, id)) => History::together(case, state, shared, id).unwrap_or_else(|| {
                History::alone(case, state, shared.has_other_writer(id, clock::reading_extent(case)))
            }),
            None => History::alone(case, state, false),
        };
        let findings = history.findings(case);
        if history.has_compared() || !findings.is_empty() {
            judgement.ran(Check::State, findings);
        }
        judgement.note(history.note());
        histories.push(history);
    }
    histories
}

/// What the session adds to the state's shared history. `None` if that is nothing, or the state is not shared.
pub fn observed(case: &Case<'_>, state: &State) -> Option<Observed> {
    let Some(clock) = state.shared.then(|| StateClock::shared(case, state))? else {
        // Its writes have no place among the readings, and may still explain a change.
        let has_writes = !readings::writes(case, state).items.is_empty();
        return has_writes.then(|| Observed { gap: Some(clock::extent(case)), ..Observed::default() });
    };
    let (mut observed, _) = observed::observe(case, state, &clock);
    observed.readings.shrink_to_fit();
    observed.acts.shrink_to_fit();
    Some(observed)
}

fn note_on(state: &State, readings: usize) -> String {
    let name = state.name();
    match readings {
        0 | 1 => format!("The state {name} was not read twice, so nothing was compared."),
        _ if readings::is_independent(state) => {
            format!("The {readings} readings of the state {name} are independent: a probe took them, not the agent.")
        }
        _ => {
            format!("The {readings} readings of the state {name} are not independent: the agent's connector gave them.")
        }
    }
}
