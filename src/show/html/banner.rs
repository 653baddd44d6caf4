//! How a verdict is announced. A pass that rests on something other than evidence never looks like a plain one.

use std::collections::BTreeSet;

use crate::checks::Catalog;
use crate::checks::origin::Origin;
use crate::finding::{Check, Verdict};
use crate::phrases::listed;
use crate::policy::{Access, Policy};
use crate::show::timeline::Timeline;
use crate::show::words::several;
use crate::verify::{Approval, Outcome};

pub struct Banner {
    pub tone: &'static str,
    pub word: &'static str,
    /// What a pass takes on trust. Empty for any other verdict.
    pub assumptions: Vec<String>,
}

impl Banner {
    /// The verdict on `outcomes` together. `assumptions` are those that only the caller can see.
    pub fn new(policy: &Policy, outcomes: &[Outcome], mut assumptions: Vec<String>) -> Self {
        let verdict = outcomes.iter().map(Outcome::verdict).max().unwrap_or(Verdict::Unproven);
        if verdict != Verdict::Pass {
            return Self { tone: verdict.name(), word: verdict.name(), assumptions: Vec::new() };
        }
        assumptions.extend(shown_by_outcomes(policy, outcomes));
        let (tone, word) = if outcomes.iter().any(|outcome| outcome.origin == Some(Origin::Waived)) {
            ("unsigned", "pass, but nobody vouches for the evidence")
        } else if assumptions.is_empty() {
            ("pass", "pass")
        } else {
            ("conditional", "pass, resting on the policy")
        };
        Self { tone, word, assumptions }
    }
}

fn shown_by_outcomes(policy: &Policy, outcomes: &[Outcome]) -> impl Iterator<Item = String> {
    let accepted = outcomes.iter().flat_map(|outcome| outcome.judgement.accepted()).count();
    let writes = outcomes.iter().flat_map(|outcome| &outcome.writes);
    let standing = writes.filter(|write| write.approval == Approval::Standing).count();
    let is_witnessed = outcomes.iter().any(|outcome| outcome.judgement.checks().contains_key(&Check::Witness));
    [
        (accepted > 0).then(|| format!("It sets aside {} as accepted.", several(accepted, "finding"))),
        (standing > 0).then(|| format!("It lets a standing approval count, for {}.", several(standing, "change"))),
        (is_witnessed && policy.witness.is_some())
            .then(|| "It says that no change can be made except through the witness.".to_owned()),
    ]
    .into_iter()
    .flatten()
}

/// What the policy vouches for in one session, and the evidence does not show.
pub fn of_session(policy: &Policy, timeline: &Timeline<'_>) -> Vec<String> {
    let (trail, no_policy) = (timeline.trail, Policy::default());
    let unaided = Catalog::new(trail, &no_policy);
    let ran = trail.attempts.iter().filter(|attempt| attempt.fate.may_have_run());
    let recorded = ran
        .clone()
        .filter(|attempt| timeline.row_of(attempt.call).write.is_none() && unaided.access(attempt) != Access::Read)
        .map(|attempt| &trail[attempt.tool]);
    let hidden = trail.sightings.hidden.iter().filter(|call| call.writes == Some(false)).map(|call| &call.tool);
    let undeclared: BTreeSet<_> =
        recorded.chain(hidden.filter(|tool| unaided.access_of(tool) != Access::Read)).collect();
    let reads = undeclared
        .into_iter()
        .filter(|tool| policy.layers().any(|layer| layer.tools.access(tool) == Some(Access::Read)));
    let used_sandbox = ran.into_iter().any(|attempt| trail[attempt.tool].is_exec());
    declared_reads(reads.map(ToString::to_string).collect())
        .into_iter()
        .chain(pinned(policy).filter(|_| used_sandbox))
        .collect()
}

/// What the policy vouches for in evidence whose calls are not at hand: a folder's, or a receipt's.
pub fn of_policy(policy: &Policy, outcomes: &[Outcome]) -> Vec<String> {
    let ran = |check| outcomes.iter().any(|outcome| outcome.judgement.checks().contains_key(&check));
    let mut assumptions = Vec::new();
    if ran(Check::Approvals) {
        let patterns = policy.layers().flat_map(|layer| layer.tools.patterns());
        let reads = patterns.filter(|(_, access)| *access == Access::Read).map(|(tool, _)| tool.as_str().to_owned());
        assumptions.extend(declared_reads(reads.collect()).into_iter().chain(pinned(policy)));
    }
    if ran(Check::Protocol) && !(policy.compare.ignore.is_empty() && policy.compare.generated.is_empty()) {
        assumptions.push("It names values that may differ between the two runs.".to_owned());
    }
    assumptions
}

fn declared_reads(tools: BTreeSet<String>) -> Option<String> {
    (!tools.is_empty())
        .then(|| format!("It says that calls to {} change nothing, and so need no approval.", listed(tools)))
}

fn pinned(policy: &Policy) -> Option<String> {
    let pins = policy.layers().any(|layer| layer.commands().next().is_some());
    pins.then(|| "It names sandbox commands that may run.".to_owned())
}
