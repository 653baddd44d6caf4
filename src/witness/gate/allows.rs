//! Which approved calls of one session a write could be, by the same trail and pairing as `verify` uses.

use jiff::Timestamp;

use crate::bundle::witness::LoggedAllow;
use crate::checks::accept::saved_agent;
use crate::checks::approvals;
use crate::policy::{Access, Policy};
use crate::trail::{Attempt, Cover, Expiry, Fate, SentCall, StepId, StepKind, Time, Trail, TurnStatus};

/// An approved call that TrueForge is sending just now.
#[derive(Debug, Clone)]
pub struct CallBeingSent {
    pub allow: LoggedAllow,
    /// If TrueForge may have sent it before, in a turn that was cut off or on another branch: the earliest time.
    pub sent_before: Option<i64>,
}

pub fn candidates(
    trail: &Trail,
    session: &str,
    sent: &SentCall,
    policy: &Policy,
    now: Timestamp,
) -> Vec<CallBeingSent> {
    let policy = &policy.in_force(saved_agent(trail).as_deref(), now.as_millisecond());
    if policy.tools.access(&sent.tool) == Some(Access::Forbidden) {
        return Vec::new();
    }
    let digest = sent.digest();
    let is_same_call = |attempt: &Attempt| trail.sent(attempt).present().is_some_and(|own| own.digest() == digest);
    let candidate = |attempt: &Attempt, at_same_call: &[Attempt]| {
        let StepKind::Call(call) = trail[attempt.call].kind else { return None };
        let allow = LoggedAllow {
            session: session.to_owned(),
            event: trail.message_id(call.message?).to_owned(),
            call: trail.name(call.id).to_owned(),
            standing: !attempt.allowed,
        };
        let others = at_same_call.iter().filter(|other| other.turn != attempt.turn && other.fate.may_have_run());
        let sent_before = others.map(|other| trail[other.released].time.map_or(i64::MIN, Time::millis)).min();
        Some(CallBeingSent { allow, sent_before })
    };
    let of_one_call = |attempts: &[Attempt]| {
        let mut due =
            attempts.iter().filter(|attempt| is_under_way(trail, attempt) && is_approved(trail, attempt, policy, now));
        candidate(due.next_back().filter(|attempt| is_same_call(attempt))?, attempts)
    };
    trail.attempts.chunk_by(|one, next| one.call == next.call).filter_map(of_one_call).collect()
}

/// Whether TrueForge stored this MCP session id for the session.
pub fn owns(trail: &Trail, mcp_session: &str) -> bool {
    let is_it = |kind| matches!(kind, StepKind::Connected { session: Some(id), .. } if trail.name(id) == mcp_session);
    trail.steps.iter().any(|step| is_it(step.kind))
}

/// It has been let go in a turn that is still running, and has no response yet. An allow is good for nothing later.
fn is_under_way(trail: &Trail, attempt: &Attempt) -> bool {
    attempt.fate == Fate::Unknown && attempt.response.is_none() && trail[attempt.turn].status == TurnStatus::Open
}

fn is_approved(trail: &Trail, attempt: &Attempt, policy: &Policy, now: Timestamp) -> bool {
    // The trail is sure of a standing approval that expires only once the call has ended in time. Here it is enough
    // that it starts in time.
    let is_in_force = |step: StepId| match trail[step].kind {
        StepKind::Grant(index) => trail.grants.get(index as usize).is_some_and(|grant| {
            !grant.listed_only && matches!(grant.expiry, Expiry::At(end) if now.as_millisecond() < end.millis())
        }),
        _ => false,
    };
    let standing = attempt.standing.map(|(step, cover)| (step, if is_in_force(step) { Cover::Certain } else { cover }));
    let attempt = Attempt { standing, ..*attempt };
    let has_lapsed = policy.approvals.max_age.is_some_and(|age| approvals::lapsed(trail, &attempt, age.0).is_some());
    approvals::is_approved(&attempt, policy) && !has_lapsed
}
