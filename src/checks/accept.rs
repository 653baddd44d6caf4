//! Holding findings against the policy's and the reviewers' acceptances: the last step of every verification.
//!
//! | The finding | Who can accept it |
//! |---|---|
//! | Is under `integrity` or `origin` | Nobody |
//! | Is a fail | A reviewer |
//! | Is unproven, and may come from a withheld part | Nobody: the whole bundle could show a fail in its place |
//! | Is unproven for another reason | The policy, or a reviewer |

use std::sync::Arc;

use jiff::Timestamp;

use super::reviewed::Reviews;
use crate::acceptance::Review;
use crate::bundle::EntryKind;
use crate::finding::{Finding, Judgement, Verdict};
use crate::policy::Policy;
use crate::trail::Trail;

/// The doubts that no withheld part can put in the place of a fail. In redacted evidence any other is taken to
/// come from one, unless its check says otherwise with `Finding::because_withheld`.
pub const SAME_WHEN_REDACTED: &[&str] = &[
    // These rest on skeletons alone.
    "approval-not-in-log",
    "entry-illegible",
    "entry-unknown",
    "events-inconsistent",
    "events-missing",
    "list-missing",
    "live-grown",
    "live-session-gone",
    "log-may-be-partial",
    "no-turns",
    "policy-tool-unknown",
    "read-annotated-as-write",
    "session-deleted",
    "session-too-tangled",
    "standing-approval",
    "turn-unfinished",
    "undeclared-tool",
    "write-cannot-be-gated",
    "write-may-have-run",
    // Content can settle these, and never makes them worse.
    "exec-may-have-written",
    "write-may-have-repeated",
];

/// Reviews each finding that has not been yet. `trail` is the session that they are about, if there is one.
pub fn apply(policy: &Policy, trail: Option<&Trail>, now: Timestamp, judgement: &mut Judgement) {
    let agent = trail.filter(|_| !policy.accept.is_empty()).and_then(saved_agent);
    let is_redacted = judgement.is_redacted();
    let mut reviews = Reviews::new(policy, trail, now, judgement);
    judgement.review(|finding| {
        if !finding.code.check.allows_acceptance() {
            return Review::Barred;
        }
        if is_redacted && may_come_from_withheld(finding) {
            return Review::MayBeWithheld;
        }
        if let Some(acceptance) = reviews.acceptance_of(finding) {
            return Review::Accepted(acceptance);
        }
        let mut in_force = policy.accept.iter().filter(|rule| !rule.acceptance.has_expired(now));
        let rule = in_force.find(|rule| rule.matches(finding, agent.as_deref()));
        rule.map_or(Review::Open, |rule| Review::Accepted(Arc::clone(&rule.acceptance)))
    });
    reviews.refusals.iter().for_each(|refusal| judgement.note(refusal));
}

fn may_come_from_withheld(finding: &Finding) -> bool {
    finding.code.status == Verdict::Unproven
        && finding.is_because_withheld().unwrap_or_else(|| !SAME_WHEN_REDACTED.contains(&finding.code.name))
}

/// The name of the session's agent. `None` for an inline one, which whoever starts a session can call anything.
pub fn saved_agent(trail: &Trail) -> Option<String> {
    let (_, session) = trail.parsed_records(EntryKind::Session).next()?;
    let agent = session.root().get("agent")?;
    let is_saved = !agent.get("type")?.is("inline");
    agent.text("name").filter(|_| is_saved).map(String::from)
}
