//! Whether anything that the policy's rules on content read is withheld.

use super::watch::{Seen, Watch};
use crate::bundle::Content;
use crate::policy::Policy;
use crate::trail::{Attempt, HiddenCall, Payload, StepKind, Trail};

/// If not, those rules find in redacted evidence just what they would in the whole, and their doubts can be accepted.
/// `[[leaks]]` and `[agent]` say for themselves.
pub fn is_any_read(trail: &Trail, policy: &Policy, seen: &Seen) -> bool {
    let keep = Watch::new(policy).keep_for_rules();
    let wanted: Vec<_> = trail.tools.iter().map(|tool| keep.of(tool)).collect();
    let is_withheld = |kept| trail.content(kept) == Content::Withheld;
    let hides_call = |attempt: &Attempt| {
        let wanted = wanted[attempt.tool.index()];
        let hides_result = attempt.response.is_some_and(|response| match trail[response].kind {
            StepKind::Response { content, .. } | StepKind::Answer { content, .. } => is_withheld(content),
            _ => false,
        });
        (wanted.arguments && trail.arguments(attempt) == Content::Withheld)
            || (wanted.needs_result_of(attempt) && hides_result)
    };
    let hides_message = |kind| matches!(kind, StepKind::Message { content } if is_withheld(content));
    let hides_probe = |record| policy.sources().any(|source| matches!(source.probed(record), Some(Content::Withheld)));
    let hides_unrecorded = |(call, _): (&HiddenCall, bool)| {
        let wanted = keep.of(&call.tool);
        (wanted.arguments && matches!(call.sent, Payload::Withheld))
            || (wanted.result && matches!(call.returned, Payload::Withheld))
    };
    // A withheld list of standing approvals may hide that a call had none.
    trail.grants.iter().any(|grant| grant.tool.is_none())
        || trail.attempts.iter().any(hides_call)
        || trail.sightings.unrecorded().any(hides_unrecorded)
        || ((keep.messages || keep.answers) && trail.steps.iter().any(|step| hides_message(step.kind)))
        || !seen.uploads.withheld.is_empty()
        || trail.records.iter().any(hides_probe)
}
