//! Values in the calls that only a witness saw. They can break a rule, and never fulfil one.
//!
//! | The test | In such a call |
//! |---|---|
//! | Needs only that call, a constant or a local file | Is applied |
//! | Needs its place among the events, as `shown` and a value from another call do | Is unproven |
//!
//! A broken rule is a fail only where a script of this very session made the call, and `last` is not set.

use std::cell::OnceCell;

use super::occurrences::Occurrence;
use super::{UNAVAILABLE, ValueFault, alone, related};
use crate::checks::case::{Case, at_hidden};
use crate::checks::witness::stored_text;
use crate::finding::Finding;
use crate::json::Doc;
use crate::policy::{Source, Test, Value, Values};
use crate::trail::{Cause, HiddenCall, Moment, Payload, Span, Spans, StepId, Trail};

/// As many calls as one value is held against, which keeps the work linear.
const RIVALS: usize = 64;

/// `recorded` are the value's occurrences in the events.
pub(super) fn findings(case: &Case<'_>, rule: &Values, recorded: &[Occurrence<'_>]) -> Vec<Finding> {
    let (trail, source) = (case.trail, &rule.value);
    let last = recorded.last().filter(|_| rule.last).and_then(|last| moment(trail, last.step));
    let counts = |(call, _): &(&HiddenCall, bool)| {
        holds_value(call, source, rule.every_call) && last.is_none_or(|last| span(call).end >= last)
    };
    let mut findings = Vec::new();
    for (call, is_own) in unrecorded(trail).filter(counts) {
        let is_sure = is_own && matches!(call.cause, Cause::Command(_)) && !rule.last;
        for (code, what) in faults(rule, call) {
            let whose = if is_own { "" } else { ", which may be another session's" };
            let message = format!("{source} {what}, in a call that only the witness saw ({}){whose}", call.place);
            let finding = Finding::new(if is_sure { code } else { &UNAVAILABLE }, message);
            findings.push(at_hidden(source.tool().into_iter().fold(finding, Finding::about), trail, &[call]));
        }
    }
    let had_to_wait = |call: &HiddenCall| rule.shown_before().iter().any(|tool| tool.matches(&call.tool));
    for (call, _) in unrecorded(trail).filter(|(call, _)| call.fate.may_have_run() && had_to_wait(call)) {
        let HiddenCall { tool, place, .. } = call;
        let message = format!("{tool} was called with no event ({place}), so {source} may not have been shown first");
        findings.push(at_hidden(Finding::new(&UNAVAILABLE, message).about(tool), trail, &[call]));
    }
    findings
}

/// A repeat says nothing that the recorded call does not.
fn unrecorded(trail: &Trail) -> impl Iterator<Item = (&HiddenCall, bool)> {
    trail.sightings.unrecorded().filter(|(call, _)| !matches!(call.cause, Cause::Repeat(_)))
}

fn holds_value(call: &HiddenCall, source: &Source, every_call: bool) -> bool {
    match source {
        Source::Argument { tool, .. } => tool.matches(&call.tool) && (every_call || call.fate.may_have_run()),
        Source::Result { tool, .. } => tool.matches(&call.tool) && call.succeeded != Some(false),
        _ => false,
    }
}

fn faults(rule: &Values, call: &HiddenCall) -> Vec<ValueFault> {
    let unavailable = |why: &str| (&UNAVAILABLE, why.to_owned());
    let Some(values) = values_in(call, &rule.value) else {
        return vec![unavailable("is withheld or was not logged")];
    };
    let mut faults = Vec::new();
    for test in &rule.tests {
        let (other, digest) = (other_value(call, test), OnceCell::new());
        faults.extend(values.iter().filter_map(|value| match (value, test, &other) {
            (None, ..) => Some(unavailable("is not there")),
            (Some(value), Test::Against(relation, source), Some(other)) => {
                related(value, *relation, other, source, &digest)
            }
            (_, Test::Against(_, source), None) => Some(unavailable(&format!("cannot be compared with {source}"))),
            (_, Test::Shown | Test::ShownBefore(_), _) => Some(unavailable("may not have been shown")),
            (Some(value), ..) => alone(value, test),
        }));
    }
    faults.dedup();
    faults
}

/// The other value of a test, if it is in the same call or in a local file.
fn other_value(call: &HiddenCall, test: &Test) -> Option<Value> {
    let Test::Against(_, source) = test else { return None };
    match &**source {
        Source::Local { value, .. } => value.clone(),
        source => only_value(call, source).filter(|_| holds_value(call, source, true)),
    }
}

fn only_value(call: &HiddenCall, source: &Source) -> Option<Value> {
    values_in(call, source).and_then(Value::only)
}

/// `None` if the part that would hold them is withheld, or was not logged.
fn values_in(call: &HiddenCall, source: &Source) -> Option<Vec<Option<Value>>> {
    match (source, &call.sent, &call.returned) {
        (Source::Argument { at, .. }, Payload::Text(text), _) => {
            Doc::parse(&**text).ok().map(|arguments| at.values_at(arguments.root()))
        }
        (Source::Argument { at, .. }, Payload::Empty, _) => Some(at.values_in("{}")),
        (Source::Result { at, .. }, _, Payload::Text(reply)) => stored_text(reply).map(|text| at.values_in(&text)),
        _ => None,
    }
}

/// The values of a source in the calls that left no event. Each may be later than the latest in the events.
pub(super) struct Rivals(Spans<Option<Value>>);

impl Rivals {
    pub fn of(trail: &Trail, source: &Source) -> Self {
        let calls = unrecorded(trail).filter(|(call, _)| holds_value(call, source, false));
        Self(calls.map(|(call, _)| (span(call), only_value(call, source))).collect())
    }

    /// Whether another value than `recorded`, which is at the step `from`, may have come before the step `until`.
    pub fn may_replace(&self, trail: &Trail, recorded: &Value, from: StepId, until: StepId) -> bool {
        let start = moment(trail, from).unwrap_or(Span::ALWAYS.start);
        let between = self.0.around(Span { start, end: moment(trail, until).unwrap_or(Span::ALWAYS.end) });
        let is_same = |value: &Option<Value>| value.as_ref().and_then(|value| value.equals(recorded)) == Some(true);
        between.len() > RIVALS || !between.iter().all(|(_, value)| is_same(value))
    }
}

fn moment(trail: &Trail, step: StepId) -> Option<Moment> {
    trail[step].time.map(|time| Moment::new(time.millis(), 0))
}

/// When the call can have been, by the server's clock. Its time is the middle of that.
fn span(call: &HiddenCall) -> Span {
    let Some((earliest, middle)) = call.earliest.zip(call.time) else { return Span::ALWAYS };
    let [earliest, middle] = [earliest, middle].map(|time| time.as_millisecond());
    Span { start: Moment::new(earliest, 0), end: Moment::new(middle + (middle - earliest), 0) }
}
