//! The readings of one state, and the writes that they must keep clear of.

use std::fmt;

use crate::bundle::Content;
use crate::checks::case::Case;
use crate::json::Digest;
use crate::policy::{Access, Policy, Source, State, Value};
use crate::trail::{Attempt, Fate, Span, Spans, Trail};

/// What was read of one `[[state]]`.
#[derive(Debug, Clone)]
pub struct StateReadings {
    pub name: String,

    /// In real time, across branches.
    pub readings: Vec<Reading>,
}

#[derive(Debug, Clone)]
pub struct Reading {
    /// The response or the probe.
    pub entry: u32,
    pub value: Result<String, Unread>,
    /// The tool and its arguments. Readings that differ in this may be of different things.
    pub(super) question: u64,
}

/// Why something that looks like a reading is none.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unread {
    Withheld,
    Raced,
    Supplied,
    Missing,
}

impl fmt::Display for Unread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Withheld => "is withheld or cut short",
            Self::Raced => "ran at the same time as a write",
            Self::Supplied => "came from the client, not from the tool",
            Self::Missing => "is an error or lacks the value",
        })
    }
}

/// The readings of each of the policy's states.
pub fn states(trail: &Trail, policy: &Policy) -> Vec<StateReadings> {
    let case = Case::new(trail, policy);
    let read = |state: &State| StateReadings {
        name: state.name().to_owned(),

        readings: readings(&case, state, &writes(&case, state)).items.into_iter().map(|(_, reading)| reading).collect(),
    };
    policy.state.iter().map(read).collect()
}

pub(super) fn is_independent(state: &State) -> bool {
    matches!(state.hash, Source::Probe { .. })
}

/// Tells the calls to the tools that change the state, whatever came of them.
pub(super) fn proposal_test<'c>(case: &'c Case<'_>, state: &'c State) -> impl Fn(&Attempt) -> bool + 'c {
    let is_listed: Vec<_> =
        case.trail.tools.iter().map(|tool| state.changed_by.iter().any(|pattern| pattern.matches(tool))).collect();
    move |attempt| {
        let tool = &case.trail[attempt.tool];
        let is_named = || state.changed_by.iter().any(|pattern| pattern.is_exact() && pattern.matches(tool));
        is_listed[attempt.tool.index()]
            && match case.catalog.access(attempt) {
                Access::Write | Access::Forbidden => true,
                Access::Undeclared if state.hash.tool().is_none_or(|reader| !reader.matches(tool)) => true,
                Access::Undeclared | Access::Read => is_named(),
            }
    }
}

pub(super) fn writes<'t>(case: &Case<'t>, state: &State) -> Spans<&'t Attempt> {
    let is_proposal = proposal_test(case, state);
    let ran = case.trail.attempts.iter().filter(|attempt| attempt.fate.may_have_run() && is_proposal(attempt));
    ran.map(|attempt| (case.timeline().span(attempt), attempt)).collect()
}

pub(super) fn readings(case: &Case<'_>, state: &State, writes: &Spans<&Attempt>) -> Spans<Reading> {
    let (trail, timeline) = (case.trail, case.timeline());
    let judge = |span: Span, found: Content<Value>| match found {
        _ if !writes.around(span).is_empty() => Err(Unread::Raced),
        Content::Present(value) if !value.is_blank() => Ok(value.spelling()),
        Content::Withheld => Err(Unread::Withheld),
        _ => Err(Unread::Missing),
    };
    let probed = timeline.probes.iter().filter_map(|&(probe, span)| {
        Some((span, Reading { entry: probe.entry, value: judge(span, state.hash.probed(probe)?), question: 0 }))
    });
    let calls = case.attempts_at(state.hash.tools());
    let called = calls.filter(|attempt| matches!(attempt.fate, Fate::Ran | Fate::Supplied)).filter_map(|attempt| {
        let (span, question) = (timeline.span(attempt), question(trail, attempt));
        let value = match question {
            _ if attempt.fate == Fate::Supplied => Err(Unread::Supplied),
            Content::Withheld => Err(Unread::Withheld),
            _ => judge(span, state.hash.value_of(trail, attempt)),
        };
        Some((
            span,
            Reading { entry: trail[attempt.response?].entry, value, question: question.present().unwrap_or(0) },
        ))
    });
    probed.chain(called).collect()
}

fn question(trail: &Trail, attempt: &Attempt) -> Content<u64> {
    trail.with_input(attempt, |input| {
        let mut asked = trail[attempt.tool].to_string();
        crate::json::write_canonical(&mut asked, input);
        short_digest(&asked)
    })
}

pub(super) fn short_digest(text: &str) -> u64 {
    Digest::of(text).0.first_chunk().map_or(0, |start| u64::from_be_bytes(*start))
}
