//! What can be said of a bundle that `replay` made. It holds calls and readings, but no agent.

use super::completeness;
use crate::finding::{Check, Finding, Judgement};
use crate::policy::{Access, Policy};
use crate::trail::{Notice, NoticeKind, Trail};

crate::finding::codes! {
    REPLAY_UNFINISHED = "replay-unfinished", Completeness, Unproven,
        "A replay stopped before its end, or sent no call.",
        "Put the server's state back as it was, and replay again. A call that got no answer may still have run.";
    RULES_NOT_CHECKED = "replay-rules-unchecked", Completeness, Unproven,
        "The policy has rules about an agent's session, and a replay holds no session.",
        "Verify the replay's sources under this policy, and judge the replay itself with `proofmark compare`.";
}

/// In a comparison, the rules about sessions are for the other bundle, or for neither.
pub fn check(trail: &Trail, policy: &Policy, comparing: bool, judgement: &mut Judgement) {
    let gaps = completeness::check(trail).into_iter().filter(|finding| finding.code != &completeness::NO_TURNS);
    judgement.ran(Check::Completeness, gaps.chain(unfinished(trail)));
    let signed = policy.approvers.keys().map(|_| Check::Approvals);
    let unchecked: Vec<_> = signed.into_iter().chain(policy.session_checks()).map(Check::name).collect();
    if !unchecked.is_empty() {
        let message =
            format!("the policy's rules for {} were not checked, as a replay holds no session", unchecked.join(", "));
        if comparing {
            judgement.note(format_args!("Here {message}."));
        } else {
            judgement.add(Finding::new(&RULES_NOT_CHECKED, message));
        }
    }
    let (mut calls, mut writes) = (0, 0);
    for (record, call) in trail.replayed_calls() {
        let (tool, entry) = (&call.tool, record.entry);
        calls += 1;
        writes += usize::from(call.write);
        if policy.tools.access(tool) == Some(Access::Forbidden) {
            let message = format!("{tool} was replayed, and the policy forbids it");
            judgement.add(Finding::new(&super::approvals::FORBIDDEN_TOOL_RAN, message).about(tool).at([entry]));
        }
    }
    let sources: Vec<_> = trail.sources().filter_map(|source| source.sha256.as_deref()).collect();
    judgement.note(format_args!(
        "Calls sent: {calls}, of which writes: {writes}. Whether they were approved is for their sources to show: sha256 {}.",
        sources.join(", ")
    ));
    if let left_out @ 1.. = left_out(trail) {
        judgement.note(format_args!("Calls that ran in the sources and were not sent: {left_out}."));
    }
}

fn unfinished(trail: &Trail) -> Option<Finding> {
    let last = trail
        .notices()
        .last()
        .filter(|(record, _)| trail.records.last().is_some_and(|last| last.entry == record.entry));
    let message = match last.and_then(|(_, notice)| notice) {
        Some(Notice { what: NoticeKind::ReplayFinished, .. }) if trail.replayed_calls().next().is_some() => {
            return None;
        }
        Some(Notice { what: NoticeKind::ReplayFinished, .. }) => "the replay sent no call".to_owned(),
        Some(Notice { what: NoticeKind::ReplayStopped, why, .. }) => {
            format!("the replay stopped early: {}", why.as_deref().unwrap_or("the reason is withheld"))
        }
        _ => "the replay does not say that it finished".to_owned(),
    };
    Some(Finding::new(&REPLAY_UNFINISHED, message).at(last.map(|(record, _)| record.entry)))
}

/// How many calls ran in a replay's sources, or may have, and were not sent.
pub fn left_out(trail: &Trail) -> u64 {
    trail.sources().map(|source| source.skipped).fold(0, u64::saturating_add)
}
