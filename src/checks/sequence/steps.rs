//! One `[[sequence]]`: its steps come in order, as often as they should, on the right thread.

use std::collections::BTreeMap;

use super::occurrences::{Certainty, StepOccurrence, is_on_thread, occurrences};
use super::{MISSING, NOT_SHOWN, OUT_OF_ORDER, TOO_MANY, WRONG_THREAD};
use crate::checks::case::{Case, ENTRIES_NAMED};
use crate::finding::{Code, Finding};
use crate::policy::{Sequence, SequenceStep, Thread};
use crate::trail::StepId;

/// A step of the rule, with each time that it may have happened.
struct FoundStep<'r> {
    stage: &'r SequenceStep,
    found: Vec<StepOccurrence>,
}

/// For each occurrence of a tool or an event, the step of the rule that it counts as.
///
/// A tool can be listed twice, as a reading before and after a write is. Each call then counts as the
/// last of those steps that it is in order for.
type CountsAs<'r> = BTreeMap<(StepId, StepId, &'r str), usize>;

fn key<'r>(stage: &'r SequenceStep, one: &StepOccurrence) -> (StepId, StepId, &'r str) {
    (one.begun, one.ended, stage.subject.as_str())
}

/// Where an occurrence stands to the step that must come first.
///
/// | Before it on its branch, that step was done often enough | Order | Result |
/// |---|---|---|
/// | Surely | `After` | pass |
/// | Surely not, this is surely the step, it has an event, and the log has no gaps | `TooEarly` | fail |
/// | Anything else | `Unknown` | unproven |
#[derive(PartialEq, Eq)]
enum StepOrder {
    After,
    TooEarly,
    Unknown,
}

pub fn findings(case: &Case<'_>, rule: &Sequence) -> Vec<Finding> {
    let (mut findings, mut counts_as) = (Vec::new(), CountsAs::new());
    let mut steps: Vec<FoundStep<'_>> = Vec::new();
    for (index, stage) in rule.steps.iter().enumerate() {
        let mut step = FoundStep { stage, found: occurrences(case, stage) };
        // A step that must never happen has no place in the order.
        if !stage.is_forbidden() {
            if let Some(first) = steps.iter().rfind(|first| !first.stage.is_forbidden()) {
                findings.extend(put_in_order(case, first, &mut step, &counts_as));
            }
            counts_as.extend(step.found.iter().map(|one| (key(stage, one), index)));
        }
        steps.push(step);
    }
    for (index, step) in steps.iter().enumerate() {
        let stage = step.stage;
        let is_own = |one: &&StepOccurrence| stage.is_forbidden() || counts_as.get(&key(stage, one)) == Some(&index);
        let own: Vec<_> = step.found.iter().filter(is_own).copied().collect();
        findings.extend(too_few(case, step, &own));
        findings.extend(too_many(case, stage, &own));
        findings.extend(wrong_thread(case, stage, &own));
    }
    findings
}

/// Reports the occurrences of `step` that may not follow `first`, and drops those that an earlier step accounts for.
fn put_in_order(
    case: &Case<'_>,
    first: &FoundStep<'_>,
    step: &mut FoundStep<'_>,
    counts_as: &CountsAs<'_>,
) -> Vec<Finding> {
    let (stage, before, least) = (step.stage, first.stage, first.stage.min);
    let [surely, perhaps] = [Certainty::Yes, Certainty::Maybe].map(|known| {
        case.lineage().landmarks(first.found.iter().filter(move |one| one.is_done >= known).map(|one| one.ended))
    });
    let order_of = |one: &StepOccurrence| {
        let begun = if one.is_hidden { one.ended } else { one.begun };
        let [surely, perhaps] =
            [&surely, &perhaps].map(|ends| ends.before(begun).is_some_and(|last| last.count >= least));
        if surely {
            StepOrder::After
        } else if !perhaps && one.is_step == Certainty::Yes && !one.is_hidden && case.is_whole {
            StepOrder::TooEarly
        } else {
            StepOrder::Unknown
        }
    };
    step.found.retain(|one| order_of(one) == StepOrder::After || !counts_as.contains_key(&key(stage, one)));
    let times = if least > 1 { format!(" {least} times") } else { String::new() };
    let report = |one: &StepOccurrence| {
        let (code, message) = match order_of(one) {
            StepOrder::After => return None,
            StepOrder::TooEarly => (&OUT_OF_ORDER, format!("{stage} began before {before} was done{times}")),
            StepOrder::Unknown => (&NOT_SHOWN, format!("{stage} cannot be shown to come after {before}")),
        };
        Some(finding(case, code, message, &[*one]))
    };
    step.found.iter().filter_map(report).collect()
}

/// A fail only if the session is over, and the step is short even with all that may have been done.
fn too_few(case: &Case<'_>, FoundStep { stage, found }: &FoundStep<'_>, own: &[StepOccurrence]) -> Option<Finding> {
    let done = |known| found.iter().filter(|one| one.is_done >= known).count();
    let message = match done(Certainty::Yes) {
        enough if enough >= stage.min => return None,
        0 => format!("{stage} is not shown to be done"),
        some => format!("{stage} is shown to be done {}; the least allowed is {}", times(some), stage.min),
    };
    let code = if case.is_over && done(Certainty::Maybe) < stage.min { &MISSING } else { &NOT_SHOWN };
    Some(finding(case, code, message, own))
}

/// A fail only if what surely happened is already too much.
fn too_many(case: &Case<'_>, stage: &SequenceStep, own: &[StepOccurrence]) -> Option<Finding> {
    let count = |known| own.iter().filter(|one| one.is_step >= known).count();
    let max = stage.max.filter(|max| count(Certainty::Maybe) > *max)?;
    let (code, happened) =
        if count(Certainty::Yes) > max { (&TOO_MANY, "happened") } else { (&NOT_SHOWN, "may have happened") };
    let message = format!("{stage} {happened} {}; the most allowed is {max}", times(count(Certainty::Maybe)));
    Some(finding(case, code, message, own))
}

fn wrong_thread(case: &Case<'_>, stage: &SequenceStep, own: &[StepOccurrence]) -> Option<Finding> {
    let astray: Vec<_> = own.iter().filter(|one| !is_on_thread(case.trail, stage, one.begun)).copied().collect();
    let code = if astray.iter().map(|one| one.is_step).max()? == Certainty::Yes { &WRONG_THREAD } else { &NOT_SHOWN };
    let place = if stage.thread == Some(Thread::Main) { "a subagent's thread" } else { "the main thread" };
    Some(finding(case, code, format!("{stage} happened on {place}"), &astray))
}

fn finding(case: &Case<'_>, code: &'static Code, message: String, about: &[StepOccurrence]) -> Finding {
    let trail = case.trail;
    let hidden = if about.iter().any(|one| one.is_hidden) { " (counting calls that only the witness saw)" } else { "" };
    let finding = Finding::new(code, format_args!("{message}{hidden}"))
        .at(about.iter().take(ENTRIES_NAMED).map(|one| trail[one.begun].entry));
    match about.first() {
        Some(first) => finding.in_turn(trail.turn_name(trail[first.begun].turn)),
        None => finding,
    }
}

fn times(count: usize) -> String {
    if count == 1 { "once".to_owned() } else { format!("{count} times") }
}
