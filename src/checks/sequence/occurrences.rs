//! The calls and events that may be a step of a sequence.

use crate::bundle::Content;
use crate::checks::approvals::is_approved;
use crate::checks::case::Case;
use crate::policy::{SequenceStep, Standing, StepOutcome, StepSubject, Thread};
use crate::trail::{Attempt, Doubt, Fate, StepId, Trail};

/// Ordered so that the least of two is what holds of both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Certainty {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl From<Content<bool>> for Certainty {
    fn from(holds: Content<bool>) -> Self {
        if holds == Content::Withheld { Self::Maybe } else { (holds == Content::Present(true)).into() }
    }
}

/// One time that a step may have happened.
#[derive(Clone, Copy)]
pub struct StepOccurrence {
    pub begun: StepId,
    pub ended: StepId,
    /// It has the step's command and outcome, and so counts towards `max`.
    pub is_step: Certainty,
    /// It also came to a good end, and so counts towards `min` and lets the next step begin.
    pub is_done: Certainty,
    /// Only a witness saw it. Then `begun` is the step that it is shown under, and `ended` the earliest that it can be.
    pub is_hidden: bool,
}

pub fn is_on_thread(trail: &Trail, stage: &SequenceStep, step: StepId) -> bool {
    stage.thread.is_none_or(|thread| (thread == Thread::Main) == trail.is_on_main(step))
}

pub fn occurrences(case: &Case<'_>, stage: &SequenceStep) -> Vec<StepOccurrence> {
    let trail = case.trail;
    let mut found: Vec<_> = match &stage.subject {
        StepSubject::Tool(tool) => case
            .attempts_at(std::slice::from_ref(tool))
            .flat_map(|attempt| {
                let once = call(case, stage, attempt);
                let retry =
                    StepOccurrence { is_step: once.is_step.min(Certainty::Maybe), is_done: Certainty::No, ..once };
                std::iter::once(once).chain(matches!(attempt.doubt, Some(Doubt::Reconnected(_))).then_some(retry))
            })
            .chain(super::hidden::occurrences(case, stage, tool))
            .collect(),
        StepSubject::Event(wanted) => (trail.event_types().filter(|(_, event_type)| event_type == wanted))
            .map(|(step, _)| StepOccurrence {
                begun: step,
                ended: step,
                is_step: Certainty::Yes,
                is_done: Certainty::Yes,
                is_hidden: false,
            })
            .collect(),
    };
    // "Never, on a subagent's thread" says nothing against the main one.
    found
        .retain(|one| one.is_step != Certainty::No && (!stage.is_forbidden() || is_on_thread(trail, stage, one.begun)));
    found
}

/// | The step's `outcome` | Is the step | Is done |
/// |---|---|---|
/// | none | always | once it succeeded |
/// | `any` | always | once it is made |
/// | `succeeded` | if it succeeded | the same |
/// | `approved` | if it was; maybe, under a standing approval that the policy leaves open | once it succeeded |
/// | `denied` | if it was | once the denial is confirmed |
fn call(case: &Case<'_>, stage: &SequenceStep, attempt: &Attempt) -> StepOccurrence {
    let Case { trail, policy, .. } = *case;
    let succeeded = match attempt.fate {
        Fate::Unknown => Certainty::Maybe,
        _ if trail[attempt.tool].is_exec() => trail.exit(attempt).and_then(|exit| Some(exit.code == 0)).into(),
        _ => trail.has_result(attempt).into(),
    };
    let is_command = stage.command.as_ref().map_or(Certainty::Yes, |command| {
        trail.exec(attempt).and_then(|exec| Some(command.invocation(&exec).is_some())).into()
    });
    // A call that was resumed or retried may have run once more, or may not.
    let is_new = if attempt.is_resumed() { Certainty::Maybe } else { Certainty::Yes };
    let (has_outcome, is_done) = match stage.outcome {
        None => (Certainty::Yes, succeeded),
        Some(StepOutcome::Any) => (Certainty::Yes, Certainty::Yes),
        Some(StepOutcome::Succeeded) => (succeeded, succeeded),
        Some(StepOutcome::Approved) if is_approved(attempt, policy) => (Certainty::Yes, succeeded),
        Some(StepOutcome::Approved) => {
            let may_count = attempt.standing.is_some() && policy.approvals.standing != Some(Standing::Refuse);
            (Certainty::Maybe.min(may_count.into()), succeeded)
        }
        Some(StepOutcome::Denied) => {
            ((attempt.decision.is_some() && !attempt.allowed).into(), (attempt.fate == Fate::Denied).into())
        }
    };
    let ended = attempt.response.or(attempt.decision).filter(|_| stage.outcome != Some(StepOutcome::Any));
    let is_step = is_command.min(has_outcome);
    StepOccurrence {
        begun: attempt.call,
        ended: ended.unwrap_or(attempt.call),
        is_step: is_step.min(is_new),
        is_done: is_done.min(is_step),
        is_hidden: false,
    }
}
