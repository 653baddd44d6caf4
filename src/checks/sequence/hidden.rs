//! The calls that only a witness saw, as steps of a sequence. They can break a rule, and never fulfil one.

use super::occurrences::{Certainty, StepOccurrence, is_on_thread};
use crate::checks::case::Case;
use crate::policy::{SequenceStep, StepOutcome, ToolPattern};
use crate::trail::{Cause, HiddenCall, StepId, Trail};

pub fn occurrences(case: &Case<'_>, stage: &SequenceStep, tool: &ToolPattern) -> Vec<StepOccurrence> {
    let trail = case.trail;
    let mut calls = trail.sightings.unrecorded().filter(|(call, _)| tool.matches(&call.tool)).peekable();
    if stage.command.is_some() || calls.peek().is_none() {
        return Vec::new();
    }
    // A call does not say which thread made it, so any command on the wrong thread may have.
    let is_astray = |step: &StepId| stage.thread.is_some() && is_on_thread(trail, stage, *step) == stage.is_forbidden();
    let (astray, others): (Vec<_>, Vec<_>) = case.commands().map(|command| command.call).partition(is_astray);
    let occurrence = |(call, is_own): (&HiddenCall, bool)| {
        let under = trail.step_over(call)?;
        let is_by_command = matches!(call.cause, Cause::Command(_));
        let suspect = astray.first().copied().filter(|_| !others.is_empty() || !is_by_command);
        // Any other may be a call of the events that the clocks kept from being paired, and so count twice.
        let is_new = is_by_command || (stage.is_forbidden() && stage.thread.is_none());
        let known = if is_own && is_new && suspect.is_none() { Certainty::Yes } else { Certainty::Maybe };
        let is_step = has_outcome(stage, call).min(known);
        let is_done = is_step.min(Certainty::Maybe).min(done(stage, call));
        let earliest = earliest_step(trail, call, under);
        Some(StepOccurrence { begun: suspect.unwrap_or(under), ended: earliest, is_step, is_done, is_hidden: true })
    };
    calls.filter_map(occurrence).collect()
}

fn has_outcome(stage: &SequenceStep, call: &HiddenCall) -> Certainty {
    let may_be_approved = call.standing.is_some() || !matches!(call.cause, Cause::Command(_));
    match stage.outcome {
        None | Some(StepOutcome::Any) => Certainty::Yes,
        Some(StepOutcome::Succeeded) => done(stage, call),
        Some(StepOutcome::Approved) => Certainty::Maybe.min(may_be_approved.into()),
        Some(StepOutcome::Denied) => Certainty::No,
    }
}

fn done(stage: &SequenceStep, call: &HiddenCall) -> Certainty {
    match stage.outcome {
        Some(StepOutcome::Any) => Certainty::Yes,
        _ => call.succeeded.map_or(Certainty::Maybe, Certainty::from),
    }
}

/// A step such that all before it on its branch surely came before the call. `under` is the latest that it can be.
fn earliest_step(trail: &Trail, call: &HiddenCall, under: StepId) -> StepId {
    let (Some(turn), Some(earliest)) = (call.turn, call.earliest) else { return StepId::at(0) };
    let earlier = &trail.steps[..under.index()];
    let is_past = |step: &crate::trail::Step| step.time.is_some_and(|time| time.timestamp() < earliest);
    let first_unsure = StepId::at(earlier.partition_point(is_past));
    let is_in_turn = trail[first_unsure].turn == turn;
    if is_in_turn { first_unsure } else { trail[turn].steps().next().unwrap_or(under) }
}
