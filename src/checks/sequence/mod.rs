//! The required calls happened, in order, and no others.

mod allow;
mod hidden;
mod occurrences;
mod steps;

use super::case::{Case, named};
use super::naming::meant_event;
use crate::finding::{Check, Finding, Judgement};
use crate::policy::Sequence;
use crate::trail::Trail;

crate::finding::codes! {
    MISSING = "sequence-step-missing", Sequence, Fail,
        "The session is over, and a required step was not done often enough.",
        "Read the session. A call that was denied, failed or exited non-zero is not done, unless the step's outcome says so.";
    OUT_OF_ORDER = "sequence-out-of-order", Sequence, Fail,
        "A step began before the one that must come first was done, on its branch.",
        "Hold the release: the step was skipped, failed, or ran at the same time.";
    TOO_MANY = "sequence-too-many", Sequence, Fail,
        "A step happened more often than the policy allows.",
        "Read the entries named. To allow a retry after a denial or an error, give the step an outcome.";
    WRONG_THREAD = "sequence-wrong-thread", Sequence, Fail,
        "A step happened on another thread than the policy names.",
        "Subagents inherit their parent's tools. Turn them off in the agent's spec if they must not use them.";
    NOT_ALLOWED = "sequence-not-allowed", Sequence, Fail,
        "The session has a connector, a tool or a type of event that the policy does not list.",
        "Read the entries named. If they are in order, add to the policy's [allow] table.";
    NOT_SHOWN = "sequence-not-shown", Sequence, Unproven,
        "A step's place or outcome is withheld or missing, or the session is not over.",
        "Verify the whole bundle of the finished session.";
}

pub fn check(case: &Case<'_>, judgement: &mut Judgement) {
    for rule in &case.policy.sequence {
        let typo = case.typo(&NOT_SHOWN, rule.patterns()).or_else(|| misspelt_event(case.trail, rule));
        let findings = typo.map_or_else(|| steps::findings(case, rule), |typo| vec![typo]);
        judgement.ran(Check::Sequence, named(rule.name.as_deref(), findings));
    }
    if !case.policy.allow.is_empty() && !case.trail.turns.is_empty() {
        judgement.ran(Check::Sequence, allow::unlisted(case));
    }
}

fn misspelt_event(trail: &Trail, rule: &Sequence) -> Option<Finding> {
    let mut events = rule.steps.iter().filter(|stage| stage.tool().is_none());
    let (stage, meant) = events.find_map(|stage| Some((stage, meant_event(trail, stage.subject.as_str())?)))?;
    let finding =
        Finding::new(&NOT_SHOWN, format_args!("a rule was not checked, since the session has no event {stage}"));
    Some(finding.advise(format_args!("Did you mean {meant}? Correct the name in the policy.")))
}
