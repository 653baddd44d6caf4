//! The required calls happened, in order, and no others.

use std::collections::BTreeMap;

use super::approvals::is_approved;
use super::case::{Case, ENTRIES_NAMED, named};
use super::naming::meant_event;
use crate::bundle::Content;
use crate::finding::{Check, Code, Finding, Judgement};
use crate::policy::{Outcome, Sequence, Stage, Standing, Subject, Thread};
use crate::trail::{Attempt, Doubt, Fate, StepId, Trail};

crate::finding::codes! {
    MISSING = "sequence-step-missing", Sequence, Fail,
        "The session is over, and a required step was not done often enough.",
        "Read the session. A call that was denied, failed or exited non-zero is not done, unless the step's outcome says so.";
    OUT_OF_ORDER = "sequence-out-of-order", Sequence, Fail,
        "A step began before the one that must come first was done, on its branch.",
        "Hold the release: the step was skipped, failed, or ran at the same time.";
    TOO_MANY = "sequence-too-many", Sequence, Fail,
        "A step happened more often than the policy allows.",
        "Read the entries named. To allow a retry after a denial or an error, give the step an outcome.";
    WRONG_THREAD = "sequence-wrong-thread", Sequence, Fail,
        "A step happened on another thread than the policy names.",
        "Subagents inherit their parent's tools. Turn them off in the agent's spec if they must not use them.";
    NOT_ALLOWED = "sequence-not-allowed", Sequence, Fail,
        "The session has a connector, a tool or a type of event that the policy does not list.",
        "Read the entries named. If they are in order, add to the policy's [allow] table.";
    NOT_SHOWN = "sequence-not-shown", Sequence, Unproven,
        "A step's place or outcome is withheld or missing, or the session is not over.",
        "Verify the whole bundle of the finished session.";
}

pub fn check(case: &Case<'_>, judgement: &mut Judgement) {
    for rule in &case.policy.sequence {
        let typo = case.typo(&NOT_SHOWN, rule.patterns()).or_else(|| misspelt_event(case.trail, rule));
        let findings = typo.map_or_else(|| judge(case, rule), |typo| vec![typo]);
        judgement.ran(Check::Sequence, named(rule.name.as_deref(), findings));
    }
    if !case.policy.allow.is_empty() && !case.trail.turns.is_empty() {
        judgement.ran(Check::Sequence, unlisted(case));
    }
}

fn misspelt_event(trail: &Trail, rule: &Sequence) -> Option<Finding> {
    let mut events = rule.steps.iter().filter(|stage| stage.tool().is_none());
    let (stage, meant) = events.find_map(|stage| Some((stage, meant_event(trail, stage.subject.as_str())?)))?;
    let finding =
        Finding::new(&NOT_SHOWN, format_args!("a rule was not checked, since the session has no event {stage}"));
    Some(finding.advise(format_args!("Did you mean {meant}? Correct the name in the policy.")))
}

/// Ordered so that the least of two is what holds of both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Known {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl From<Content<bool>> for Known {
    fn from(holds: Content<bool>) -> Self {
        if holds == Content::Withheld { Self::Maybe } else { (holds == Content::Present(true)).into() }
    }
}

/// One time that a step may have happened.
#[derive(Clone, Copy)]
struct Occurrence {
    begun: StepId,
    ended: StepId,
    is_step: Known,
    is_done: Known,
}

fn judge(case: &Case<'_>, rule: &Sequence) -> Vec<Finding> {
    let trail = case.trail;
    let mut findings = Vec::new();
    let mut report = |code: &'static Code, message: String, steps: &mut dyn Iterator<Item = StepId>| {
        let mut steps = steps.take(ENTRIES_NAMED).peekable();
        let turn = steps.peek().map(|first| trail.turn_name(trail[*first].turn));
        let finding = Finding::new(code, message).at(steps.map(|step| trail[step].entry));
        findings.push(turn.into_iter().fold(finding, Finding::in_turn));
    };
    // A step can be listed twice, as a reading before and after a write is. Each call then counts as the
    // last of them that it is in order for.
    let mut counts_as = BTreeMap::new();
    let mut stages: Vec<(&Stage, Vec<Occurrence>)> = Vec::new();
    for (index, stage) in rule.steps.iter().enumerate() {
        let mut found = occurrences(case, stage);
        let key = |found: &Occurrence| (found.begun, found.ended, stage.subject.as_str());
        if let Some((first, done)) = stages.iter().rfind(|(first, _)| !first.is_forbidden() && !stage.is_forbidden()) {
            let ends = |least| {
                case.lineage().landmarks(done.iter().filter(move |one| one.is_done >= least).map(|one| one.ended))
            };
            let (surely, perhaps) = (ends(Known::Yes), ends(Known::Maybe));
            found.retain(|one| {
                let [surely, perhaps] =
                    [&surely, &perhaps].map(|ends| ends.before(one.begun).is_some_and(|last| last.count >= first.min));
                if !surely && counts_as.contains_key(&key(one)) {
                    return false;
                }
                let times = if first.min > 1 { format!(" {} times", first.min) } else { String::new() };
                if !perhaps && one.is_step == Known::Yes && case.is_whole {
                    report(
                        &OUT_OF_ORDER,
                        format!("{stage} began before {first} was done{times}"),
                        &mut [one.begun].into_iter(),
                    );
                } else if !surely {
                    report(
                        &NOT_SHOWN,
                        format!("{stage} cannot be shown to come after {first}"),
                        &mut [one.begun].into_iter(),
                    );
                }
                true
            });
        }
        counts_as.extend(found.iter().filter(|_| !stage.is_forbidden()).map(|one| (key(one), index)));
        stages.push((stage, found));
    }
    for (index, (stage, found)) in stages.iter().enumerate() {
        let counted = || {
            let is_own = |one: &&Occurrence| {
                stage.is_forbidden() || counts_as.get(&(one.begun, one.ended, stage.subject.as_str())) == Some(&index)
            };
            found.iter().filter(is_own)
        };
        let done = |least| found.iter().filter(|one| one.is_done >= least).count();
        let count = |least| counted().filter(|one| one.is_step >= least).count();
        let steps = &mut || counted().map(|one| one.begun);
        if done(Known::Yes) < stage.min {
            let code = if case.is_over && done(Known::Maybe) < stage.min { &MISSING } else { &NOT_SHOWN };
            report(
                code,
                match done(Known::Yes) {
                    0 => format!("{stage} is not shown to be done"),
                    some => format!("{stage} is shown to be done {}; the least allowed is {}", times(some), stage.min),
                },
                &mut steps(),
            );
        }
        if let Some(max) = stage.max.filter(|max| count(Known::Maybe) > *max) {
            let (code, happened) =
                if count(Known::Yes) > max { (&TOO_MANY, "happened") } else { (&NOT_SHOWN, "may have happened") };
            report(
                code,
                format!("{stage} {happened} {}; the most allowed is {max}", times(count(Known::Maybe))),
                &mut steps(),
            );
        }
        let astray = || counted().filter(|one| !is_on_thread(trail, stage, one.begun));
        if let Some(known) = astray().map(|one| one.is_step).max() {
            let place = if stage.thread == Some(Thread::Main) { "a subagent's thread" } else { "the main thread" };
            let code = if known == Known::Yes { &WRONG_THREAD } else { &NOT_SHOWN };
            report(code, format!("{stage} happened on {place}"), &mut astray().map(|one| one.begun));
        }
    }
    findings
}

fn times(count: usize) -> String {
    if count == 1 { "once".to_owned() } else { format!("{count} times") }
}

fn is_on_thread(trail: &Trail, stage: &Stage, step: StepId) -> bool {
    stage.thread.is_none_or(|thread| (thread == Thread::Main) == trail.is_on_main(step))
}

fn occurrences(case: &Case<'_>, stage: &Stage) -> Vec<Occurrence> {
    let trail = case.trail;
    let mut found: Vec<_> = match &stage.subject {
        Subject::Tool(tool) => case
            .attempts_at(std::slice::from_ref(tool))
            .flat_map(|attempt| {
                let once = call(case, stage, attempt);
                let retry = Occurrence { is_step: once.is_step.min(Known::Maybe), is_done: Known::No, ..once };
                std::iter::once(once).chain(matches!(attempt.doubt, Some(Doubt::Reconnected(_))).then_some(retry))
            })
            .collect(),
        Subject::Event(wanted) => (trail.event_types().filter(|(_, event_type)| event_type == wanted))
            .map(|(step, _)| Occurrence { begun: step, ended: step, is_step: Known::Yes, is_done: Known::Yes })
            .collect(),
    };
    // "Never, on a subagent's thread" says nothing against the main one.
    found.retain(|one| one.is_step != Known::No && (!stage.is_forbidden() || is_on_thread(trail, stage, one.begun)));
    found
}

fn call(case: &Case<'_>, stage: &Stage, attempt: &Attempt) -> Occurrence {
    let Case { trail, policy, .. } = *case;
    let succeeded = match attempt.fate {
        Fate::Unknown => Known::Maybe,
        _ if trail[attempt.tool].is_exec() => trail.exit(attempt).and_then(|exit| Some(exit.code == 0)).into(),
        _ => trail.has_result(attempt).into(),
    };
    let is_command = stage.command.as_ref().map_or(Known::Yes, |command| {
        trail.exec(attempt).and_then(|exec| Some(command.invocation(&exec).is_some())).into()
    });
    // A call that was resumed or retried may have run once more, or may not.
    let is_new = if attempt.is_resumed() { Known::Maybe } else { Known::Yes };
    let (has_outcome, is_done) = match stage.outcome {
        None => (Known::Yes, succeeded),
        Some(Outcome::Any) => (Known::Yes, Known::Yes),
        Some(Outcome::Succeeded) => (succeeded, succeeded),
        Some(Outcome::Approved) if is_approved(attempt, policy) => (Known::Yes, succeeded),
        Some(Outcome::Approved) => {
            let may_count = attempt.standing.is_some() && policy.approvals.standing != Some(Standing::Refuse);
            (Known::Maybe.min(may_count.into()), succeeded)
        }
        Some(Outcome::Denied) => {
            ((attempt.decision.is_some() && !attempt.allowed).into(), (attempt.fate == Fate::Denied).into())
        }
    };
    let ended = attempt.response.or(attempt.decision).filter(|_| stage.outcome != Some(Outcome::Any));
    let is_step = is_command.min(has_outcome);
    Occurrence {
        begun: attempt.call,
        ended: ended.unwrap_or(attempt.call),
        is_step: is_step.min(is_new),
        is_done: is_done.min(is_step),
    }
}

fn unlisted(case: &Case<'_>) -> Vec<Finding> {
    let (trail, allow) = (case.trail, &case.policy.allow);
    if let Some(typo) = case.typo(&NOT_SHOWN, allow.tools.iter().flatten()) {
        return vec![typo];
    }
    let refusals: Vec<_> = (trail.tools.iter())
        .map(|tool| match (&tool.server, &allow.servers, &allow.tools) {
            (Some(server), Some(listed), _) if !listed.iter().any(|name| **name == **server) => {
                Some(("connector", server.to_string()))
            }
            (_, _, Some(listed)) if !listed.iter().any(|pattern| pattern.matches(tool)) => {
                Some(("tool", tool.to_string()))
            }
            _ => None,
        })
        .collect();
    let calls = trail.attempts.iter().filter_map(|attempt| {
        refusals[attempt.tool.index()].as_ref().map(|(noun, name)| ((*noun, name.as_str()), attempt.call))
    });
    let events = allow.events.iter().flat_map(|listed| {
        let unlisted = trail.event_types().filter(|(_, event_type)| !listed.iter().any(|name| name == event_type));
        unlisted.map(|(step, event_type)| (("event type", event_type), step))
    });
    let mut entries = BTreeMap::<_, Vec<_>>::new();
    calls.chain(events).for_each(|(what, step)| entries.entry(what).or_default().push(trail[step].entry));
    let describe = |((noun, name), entries): ((&str, &str), Vec<u32>)| {
        Finding::new(
            &NOT_ALLOWED,
            format_args!("the session uses the {noun} {name:.100}, which the policy does not list"),
        )
        .at(entries.into_iter().take(ENTRIES_NAMED))
    };
    entries.into_iter().map(describe).collect()
}
