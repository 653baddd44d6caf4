//! What can be said of a bundle that `replay` made. It holds calls and readings, but no agent.

use super::completeness;
use crate::bundle::EntryKind;
use crate::finding::{Check, Finding, Judgement};
use crate::json::{Doc, Json};
use crate::policy::{Access, Policy};
use crate::trail::{Record, ToolName, Trail};

crate::finding::codes! {
    REPLAY_UNFINISHED = "replay-unfinished", Completeness, Unproven,
        "A replay stopped before its end, or sent no call.",
        "Put the server's state back as it was, and replay again. A call that got no answer may still have run.";
    RULES_NOT_CHECKED = "replay-rules-unchecked", Completeness, Unproven,
        "The policy has rules about an agent's session, and a replay holds no session.",
        "Verify the replay's sources under this policy, and judge the replay itself with `proofmark compare`.";
}

/// The `what` of the notice that ends a replay in which every call was answered and every reading taken.
pub const FINISHED: &str = "replay-finished";
/// The `what` of the notice that ends any other replay.
pub const STOPPED: &str = "replay-stopped";

pub fn check(trail: &Trail, policy: &Policy, judgement: &mut Judgement) {
    let gaps = completeness::check(trail).into_iter().filter(|finding| finding.code != &completeness::NO_TURNS);
    judgement.ran(Check::Completeness, gaps.chain(unfinished(trail)));
    let signed = policy.approvers.keys().map(|_| Check::Approvals);
    let unchecked: Vec<_> = signed.into_iter().chain(policy.session_checks()).map(Check::name).collect();
    if !unchecked.is_empty() {
        let message =
            format!("the policy's rules for {} were not checked, as a replay holds no session", unchecked.join(", "));
        judgement.add(Finding::new(&RULES_NOT_CHECKED, message));
    }
    let (mut calls, mut writes) = (0, 0);
    for (entry, call) in values(trail, EntryKind::Call) {
        let tool = tool_of(call.root());
        calls += 1;
        writes += usize::from(is_set(call.root(), "/write"));
        if policy.tools.access(&tool) == Some(Access::Forbidden) {
            let message = format!("{tool} was replayed, and the policy forbids it");
            judgement.add(Finding::new(&super::approvals::FORBIDDEN_TOOL_RAN, message).about(tool).at([entry]));
        }
    }
    let sources: Vec<_> = values(trail, EntryKind::Source)
        .filter_map(|(_, source)| source.root().text("sha256").map(String::from))
        .collect();
    judgement.note(format_args!(
        "Calls sent: {calls}, of which writes: {writes}. Their approvals are in the sources: sha256 {}.",
        sources.join(", ")
    ));
    if let left_out @ 1.. = left_out(trail) {
        judgement.note(format_args!("Calls that ran in the sources and were not sent: {left_out}."));
    }
}

fn unfinished(trail: &Trail) -> Option<Finding> {
    let last = trail.records.last().filter(|record| record.kind == EntryKind::Notice);
    let end = last.and_then(value);
    let said = |key| end.as_ref()?.root().text(key);
    let message = match said("what").as_deref() {
        Some(FINISHED) if trail.records.iter().any(|record| record.kind == EntryKind::Call) => return None,
        Some(FINISHED) => "the replay sent no call".to_owned(),
        Some(STOPPED) => {
            format!("the replay stopped early: {}", said("why").as_deref().unwrap_or("the reason is withheld"))
        }
        _ => "the replay does not say that it finished".to_owned(),
    };
    Some(Finding::new(&REPLAY_UNFINISHED, message).at(last.map(|record| record.entry)))
}

/// How many calls ran in a replay's sources, or may have, and were not sent.
pub fn left_out(trail: &Trail) -> u64 {
    values(trail, EntryKind::Source)
        .filter_map(|(_, source)| source.root().get("skipped")?.as_u64())
        .fold(0, u64::saturating_add)
}

/// The number and the value of each entry of one kind.
pub fn values(trail: &Trail, kind: EntryKind) -> impl Iterator<Item = (u32, Doc<'_>)> {
    trail
        .records
        .iter()
        .filter(move |record| record.kind == kind)
        .filter_map(|record| Some((record.entry, value(record)?)))
}

pub fn value(record: &Record) -> Option<Doc<'_>> {
    Doc::parse(&record.value.json).ok()
}

/// The tool of a `call` entry.
pub fn tool_of(call: Json<'_>) -> ToolName {
    ToolName::on(&call.text("server").unwrap_or_default(), &call.text("tool").unwrap_or_default())
}

/// Whether a `call` entry has this flag.
pub fn is_set(call: Json<'_>, pointer: &str) -> bool {
    call.pointer(pointer).and_then(Json::as_bool) == Some(true)
}
