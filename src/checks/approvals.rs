//! Approval before write: every write that ran had its own request and its own allow.

use jiff::SignedDuration;

use super::catalog::Catalog;
use super::unavailable::unavailable_tools;
use crate::bundle::Reply;
use crate::finding::{Code, Finding};
use crate::policy::{Access, Policy, Standing, quoted};
use crate::trail::{Attempt, Cover, Doubt, Fate, Hole, RetrySign, StepKind, ToolName, Trail};

crate::finding::codes! {
    WRITE_WITHOUT_APPROVAL = "write-without-approval", Approvals, Fail,
        "A write ran with no allow of its own.",
        "Hold the release and review what the call changed. Then add the tool to require_approval_for_tools in the agent's spec.";
    WRITE_AFTER_DENIAL = "write-after-denial", Approvals, Fail,
        "A write was denied, and then returned a result.",
        "Hold the release and review what the call changed. The server ignored a denial, or its events were altered.";
    FORBIDDEN_TOOL_RAN = "forbidden-tool-ran", Approvals, Fail,
        "A tool that the policy forbids ran, approved or not.",
        "Hold the release and review what the call changed. Then add the tool to disable_tools in the agent's spec.";
    STANDING_REFUSED = "standing-approval-refused", Approvals, Fail,
        "A write ran under a standing approval, and the policy refuses those.",
        "Run the session again, approving each call on its own.";
    TOO_OLD = "approval-too-old", Approvals, Fail,
        "A write ran on a request or a standing approval that was older than the policy's max_age.",
        "Requests never expire in TrueForge. Deny a stale one, and let the agent ask again.";
    AGE_UNKNOWN = "approval-age-unknown", Approvals, Unproven,
        "The policy sets a max_age, and the events around an approval have no times.",
        "Record the session from the server, which keeps every event's time.";
    UNDECLARED_TOOL = "undeclared-tool", Approvals, Unproven,
        "A tool ran with no allow, and nothing says whether it writes.",
        "List the tool under read or write in the policy's [tools] table.";
    READ_ANNOTATED_AS_WRITE = "read-annotated-as-write", Approvals, Unproven,
        "The policy calls a tool a read, and its connector says that it writes.",
        "If it writes, list it by name under write in the policy's [tools] table, and gate it. If the annotation is wrong, have it corrected, or accept this finding for the tool.";
    CANNOT_BE_GATED = "write-cannot-be-gated", Approvals, Unproven,
        "One of TrueForge's own tools wrote, and no setting could have asked first.",
        "Review what it wrote. If the agent may do so unasked, accept this finding for the tool; if not, switch that capability off.";
    MAY_HAVE_RUN = "write-may-have-run", Approvals, Unproven,
        "A write that was not approved, or is forbidden, may have run; the events do not show whether it did.",
        "Ask the tool's own server whether the call arrived, or verify with a witness's log.";
    MAY_HAVE_REPEATED = "write-may-have-repeated", Approvals, Unproven,
        "One allow may have led to two executions.",
        "Ask the tool's own server how many times the call arrived, or verify with a witness's log.";
    APPROVAL_NOT_IN_LOG = "approval-not-in-log", Approvals, Unproven,
        "A write ran with no allow, and the evidence has a gap where one could be.",
        "Record the session from the server, which keeps every event.";
    STANDING_APPROVAL = "standing-approval", Approvals, Unproven,
        "A write ran under a standing approval, so nobody saw its arguments.",
        "If that is acceptable, set standing = \"accept\" in the policy's [approvals] table.";
    STANDING_UNCERTAIN = "standing-approval-uncertain", Approvals, Unproven,
        "A write ran under a standing approval that may have expired, or whose grant is not in the evidence.",
        "Run the session again, approving each call on its own.";
}

/// Calls to the `exempt` tools need no approval.
pub fn check(trail: &Trail, policy: &Policy, catalog: &Catalog<'_>, exempt: &[ToolName]) -> Vec<Finding> {
    let judge = ApprovalCheck { trail, policy, catalog, unavailable: unavailable_tools(trail, catalog) };
    let doubtful = trail.attempts.iter().filter(|attempt| !attempt.did_not_run() && !catalog.is_plain_read(attempt));
    let doubtful = doubtful.filter(|attempt| !exempt.contains(&trail[attempt.tool]));
    doubtful.filter_map(|attempt| Some(judge.attempt(attempt)?.at(doubt_entry(trail, attempt)))).collect()
}

/// A finding whose message is the attempt's tool followed by `what`.
pub fn about(trail: &Trail, attempt: &Attempt, code: &'static Code, what: &str) -> Finding {
    let tool = &trail[attempt.tool];
    Finding::new(code, format_args!("{tool} {what}"))
        .about(tool)
        .in_turn(trail.turn_name(attempt.turn))
        .at(trail.entries_of(attempt))
}

struct ApprovalCheck<'a> {
    trail: &'a Trail,
    policy: &'a Policy,
    catalog: &'a Catalog<'a>,
    /// For each tool that was called.
    unavailable: Vec<bool>,
}

impl ApprovalCheck<'_> {
    /// The first row that fits a call that is no plain read, and may have run:
    ///
    /// | The call | Is |
    /// |---|---|
    /// | is forbidden | a fail if it ran, and else unproven |
    /// | is still waiting where the evidence ends | fine: it cannot run without a decision |
    /// | was approved | fine, unless that was too long ago or there is a sign of a repeat |
    /// | is to one of TrueForge's own writes, or to a write that the policy calls a read | unproven |
    /// | is not shown to have run, or is to an undeclared tool | unproven |
    /// | has a gap where its approval could be | unproven |
    /// | ran under a standing approval | as the policy says |
    /// | otherwise | a fail |
    fn attempt(&self, attempt: &Attempt) -> Option<Finding> {
        let (trail, tool) = (self.trail, &self.trail[attempt.tool]);
        let found = |code, what: &str| Some(about(trail, attempt, code, what));
        let access = self.catalog.access(attempt);
        let unsure = why_unsure(trail, self.unavailable[attempt.tool.index()] && access != Access::Undeclared, attempt);
        if access == Access::Forbidden {
            return match unsure {
                Some(why) => found(&MAY_HAVE_RUN, &format!("is forbidden and may have run: {why}")),
                None => found(&FORBIDDEN_TOOL_RAN, "ran, and the policy forbids it"),
            };
        }
        if attempt.fate == Fate::Pending {
            return None;
        }
        if is_approved(attempt, self.policy) {
            let lapsed = self.policy.approvals.max_age.and_then(|age| lapsed(trail, attempt, age.0));
            return lapsed.map_or_else(|| repeated(trail, attempt), |(code, what)| found(code, &what));
        }
        let ran = if unsure.is_some() { "may have run" } else { "ran" };
        if tool.is_system_write() {
            return found(&CANNOT_BE_GATED, &format!("{ran} with nobody asked: TrueForge cannot gate it"));
        }
        if access == Access::Read {
            let what =
                format!("{ran} with no approval: the policy calls it a read, and its connector says that it writes");
            return found(&READ_ANNOTATED_AS_WRITE, &what);
        }
        if let Some(why) = unsure {
            let approval = if attempt.hole == Some(Hole::AfterCall) {
                "has no approval in the evidence"
            } else {
                "was not approved"
            };
            let finding = about(trail, attempt, &MAY_HAVE_RUN, &format!("{approval} and may have run: {why}"));
            return Some(match access {
                Access::Undeclared => finding.advise(format_args!("{} {}", MAY_HAVE_RUN.advice, self.declare(tool))),
                _ => finding,
            });
        }
        if access == Access::Undeclared {
            let finding =
                found(&UNDECLARED_TOOL, "ran with no allow in the evidence, and is not known to be read-only");
            return finding.map(|finding| finding.advise(self.declare(tool)));
        }
        let (code, what) = self.unapproved(attempt);
        found(code, what)
    }

    /// For a write that ran, with no approval that counts.
    fn unapproved(&self, attempt: &Attempt) -> (&'static Code, &'static str) {
        let standing = self.policy.approvals.standing;
        let may_lack_grant = match standing {
            Some(Standing::Accept) => true,
            Some(Standing::Refuse) => false,
            None => self.trail.has_later_protocol(),
        };
        let excused = match attempt.hole {
            Some(Hole::AfterCall) => true,
            Some(Hole::BeforeCall) => may_lack_grant && attempt.standing.is_none() && attempt.request.is_none(),
            None => false,
        };
        if excused {
            return (&APPROVAL_NOT_IN_LOG, "ran, and the evidence has a gap where its approval could be");
        }
        match attempt.standing {
            Some(_) if standing == Some(Standing::Refuse) => (&STANDING_REFUSED, "ran under a standing approval"),
            Some((_, Cover::Certain)) => (&STANDING_APPROVAL, "ran under a standing approval"),
            Some((_, Cover::Uncertain)) => {
                (&STANDING_UNCERTAIN, "ran under a standing approval that cannot be shown to cover it")
            }
            None if attempt.decision.is_some() => (&WRITE_AFTER_DENIAL, "was denied, and ran all the same"),
            None if attempt.request.is_some() => (&WRITE_WITHOUT_APPROVAL, "ran before anyone decided on its request"),
            None => (&WRITE_WITHOUT_APPROVAL, "ran with no approval of its own"),
        }
    }

    fn declare(&self, tool: &ToolName) -> String {
        let name = quoted(&globset::escape(&tool.to_string()));
        if self.catalog.says_it_writes(tool) {
            return format!(
                "Its annotations changed, and called it a write for a time. Under [tools] in a policy: write = [{name}]."
            );
        }
        format!(
            "Say what it does in a policy file, and pass that with --policy: under [tools], either read = [{name}] or write = [{name}]."
        )
    }
}

/// A sign that an approved call was sent more than once.
fn repeated(trail: &Trail, attempt: &Attempt) -> Option<Finding> {
    let withheld = attempt.doubt == Some(Doubt::Retried(RetrySign::Withheld));
    let why = match attempt.doubt? {
        Doubt::Resumed(turn) => &format!("it was resumed after turn {} was interrupted", trail.turn_name(turn)),
        Doubt::Reconnected(_) => "the connection was opened anew during the call, which is how TrueForge retries",
        Doubt::Retried(RetrySign::LostSession | RetrySign::Overloaded) => {
            "it failed with an error of a kind that TrueForge retries unasked"
        }
        Doubt::Retried(RetrySign::Cut) => "it failed, and too little of the error was stored to rule out a retry",
        Doubt::Retried(RetrySign::Withheld) => "it failed, and the error, which could show a retry, is withheld",
        _ => return None,
    };
    let finding = about(trail, attempt, &MAY_HAVE_REPEATED, &format!("was approved and may have run twice: {why}"));
    let finding = finding.because_withheld(withheld);
    Some(if withheld { finding.advise("Verify the bundle as it was before redaction.") } else { finding })
}

/// Whether the call has an allow of its own, or a standing approval that the policy accepts.
pub fn is_approved(attempt: &Attempt, policy: &Policy) -> bool {
    attempt.allowed
        || matches!((attempt.standing, policy.approvals.standing), (Some((_, Cover::Certain)), Some(Standing::Accept)))
}

/// What is wrong with the time from the request, or the standing approval, to the call's release.
pub fn lapsed(trail: &Trail, attempt: &Attempt, max_age: SignedDuration) -> Option<(&'static Code, String)> {
    let (since, what) = match attempt.standing {
        Some((grant, _)) => (Some(grant), "its standing approval was given"),
        _ => (attempt.request.or(Some(attempt.call)), "its approval was requested"),
    };
    let Some((since, released)) = since.and_then(|step| trail[step].time).zip(trail[attempt.released].time) else {
        return Some((&AGE_UNKNOWN, "was approved, and the events do not say when".to_owned()));
    };
    let age = SignedDuration::from_millis(released.millis() - since.millis());
    (age > max_age).then(|| (&TOO_OLD, format!("was let go {age:#} after {what}; the policy allows {max_age:#}")))
}

/// Why the events do not show that the attempt reached the tool.
fn why_unsure(trail: &Trail, unavailable: bool, attempt: &Attempt) -> Option<&'static str> {
    if attempt.fate != Fate::Ran {
        return Some(match attempt.doubt {
            Some(Doubt::InheritedDenial(_)) => {
                "it reuses the id of a denied call and its reply reads as a denial, which any tool can imitate"
            }
            Some(Doubt::DecisionMissing) => "its reply reads as a denial, but the decision is not in the evidence",
            Some(Doubt::DenialUnconfirmed) => "it was denied, but its reply is some other error",
            Some(Doubt::CutShort) => "the evidence ends, or has a gap, where its response would be",
            Some(Doubt::ReplyMayBeAnothers) => "the log does not show which call with its id the reply answers",
            Some(Doubt::SignIn) => "its reply asks for a sign-in first, which any tool can imitate",
            _ if attempt.response.is_some() => "it was dropped with an error when its turn was cut short",
            _ => "it has no response, and its turn did not see it through",
        });
    }
    let failed = attempt
        .response
        .is_some_and(|response| matches!(trail[response].kind, StepKind::Response { reply: Reply::Error, .. }));
    (failed && unavailable).then_some("it returned an error, as a tool does that is switched off or does not exist")
}

fn doubt_entry(trail: &Trail, attempt: &Attempt) -> Option<u32> {
    match attempt.doubt? {
        Doubt::Resumed(turn) => Some(trail[turn].entry),
        Doubt::Reconnected(step) | Doubt::InheritedDenial(step) => Some(trail[step].entry),
        Doubt::ReplyMayBeAnothers
        | Doubt::DecisionMissing
        | Doubt::DenialUnconfirmed
        | Doubt::SignIn
        | Doubt::Retried(_)
        | Doubt::CutShort => None,
    }
}
