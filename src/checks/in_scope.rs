//! Which of a policy's `[[when]]` sections a session is held to.
//!
//! A session that goes on across a section's date is checked once under each policy that was in force. From
//! each run it keeps the findings about that time, and those about no time in particular.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::accept::saved_agent;
use super::case::ENTRIES_NAMED;
use crate::bundle::EntryKind;
use crate::finding::{Finding, Judgement};
use crate::policy::{Policy, Section};
use crate::trail::{Step, Trail};

crate::finding::codes! {
    SCOPE_UNKNOWN = "rule-scope-unknown", Completeness, Unproven,
        "Some rules are limited to agents or to dates, and the evidence does not show whether they apply.",
        "Record the session from the server, which names its agent and times each event.";
}

/// A stretch of a session through which the same sections were in force.
pub struct Era {
    pub policy: Arc<Policy>,
    /// In milliseconds.
    times: RangeInclusive<i64>,
}

/// The session's eras, in order. Empty if the policy has no sections.
pub fn eras(trail: &Trail, policy: &Policy) -> Vec<Era> {
    if policy.sections().is_empty() {
        return Vec::new();
    }
    let agent = saved_agent(trail);
    let own: Vec<_> =
        policy.sections().iter().enumerate().filter(|(_, own)| own.covers_agent(agent.as_deref())).collect();
    let mut starts: Vec<_> =
        own.iter().flat_map(|(_, section)| [section.since, section.until.map(|until| until + 1)]).flatten().collect();
    starts.push(i64::MIN);
    starts.sort_unstable();
    starts.dedup();
    let mut is_used = vec![false; starts.len()];
    for time in trail.steps.iter().filter_map(|step| time_of(trail, step)) {
        is_used[starts.partition_point(|start| *start <= time) - 1] = true;
    }
    let era = |times: RangeInclusive<i64>, covers: &dyn Fn(&Section) -> bool| {
        let places: Vec<_> = own.iter().filter(|(_, section)| covers(section)).map(|(place, _)| *place).collect();
        Era { policy: policy.with_sections(&places), times }
    };
    if !is_used.contains(&true) {
        return vec![era(i64::MIN..=i64::MAX, &|section| !section.is_dated())];
    }
    let used = (0..starts.len()).filter(|index| is_used[*index]);
    used.map(|index| {
        let (start, end) = (starts[index], starts.get(index + 1).map_or(i64::MAX, |next| next - 1));
        era(start..=end, &|section| section.covers_time(start, end))
    })
    .collect()
}

/// The policy that the end of the session is held to. `None` if `policy` has no sections, and so serves as it is.
pub fn latest(trail: &Trail, policy: &Policy) -> Option<Arc<Policy>> {
    eras(trail, policy).pop().map(|era| era.policy)
}

/// Runs `check` under each policy that was in force during the session, and adds the doubts about which those were.
pub fn each_era(trail: &Trail, policy: &Policy, judgement: &mut Judgement, check: impl Fn(&Policy, &mut Judgement)) {
    each_policy(trail, policy, judgement, check);
    if !policy.sections().is_empty() {
        doubts(trail, policy).for_each(|finding| judgement.add(finding.because_withheld(false)));
    }
}

/// Runs `check` under each policy that was in force during the session, from the earliest.
pub(super) fn each_policy(
    trail: &Trail,
    policy: &Policy,
    judgement: &mut Judgement,
    mut check: impl FnMut(&Policy, &mut Judgement),
) {
    each_policy_with_era(trail, policy, judgement, |policy, _, judgement| check(policy, judgement));
}

/// As [`each_policy`]. Where there are several eras, `check` is told which one it is run for.
pub(super) fn each_policy_with_era(
    trail: &Trail,
    policy: &Policy,
    judgement: &mut Judgement,
    mut check: impl FnMut(&Policy, Option<&Era>, &mut Judgement),
) {
    let eras = eras(trail, policy);
    match eras.as_slice() {
        [] => check(policy, None, judgement),
        [only] => check(&only.policy, None, judgement),
        several => several.iter().for_each(|era| {
            let mut found = Judgement::default();
            check(&era.policy, Some(era), &mut found);
            judgement.merge_new(found, |finding| era.is_concerned(trail, &finding.entries));
        }),
    }
}

impl Era {
    pub(super) fn starts_after(&self, time: jiff::Timestamp) -> bool {
        time.as_millisecond() < *self.times.start()
    }

    /// Whether what these entries hold is judged under its policy.
    pub fn is_concerned(&self, trail: &Trail, entries: &[u32]) -> bool {
        let time_at = |entry: &u32| {
            let index = trail.steps.binary_search_by_key(entry, |step| step.entry).ok()?;
            time_of(trail, &trail.steps[index])
        };
        let mut times = entries.iter().filter_map(time_at).peekable();
        // A full list may have been cut short.
        entries.len() >= ENTRIES_NAMED || times.peek().is_none() || times.any(|time| self.times.contains(&time))
    }
}

fn time_of(trail: &Trail, step: &Step) -> Option<i64> {
    step.time.or(trail[step.turn].created).map(|time| time.millis())
}

/// A section that is left out for want of a name or a time would otherwise pass.
fn doubts(trail: &Trail, policy: &Policy) -> impl Iterator<Item = Finding> {
    let (sections, agent) = (policy.sections(), saved_agent(trail));
    let mut named = sections.iter().flat_map(|section| section.agents.iter().flatten()).peekable();
    let is_unnamed = agent.is_none() && !is_inline(trail);
    let unnamed = (is_unnamed && named.peek().is_some()).then(|| {
        Finding::new(&SCOPE_UNKNOWN, "some rules are for certain agents, and the evidence does not name this session's")
    });
    let misspelt = agent.as_deref().filter(|own| !named.clone().any(|name| name == own)).and_then(|own| {
        let name = named.find(|name| is_near_miss(name, own))?;
        let message = format!("the rules for the agent {name} were not applied to this one, {own:.100}");
        Some(Finding::new(&SCOPE_UNKNOWN, message).advise("Correct the name in the policy, or name this agent too."))
    });
    let is_dated = sections.iter().any(|section| section.is_dated() && section.covers_agent(agent.as_deref()));
    let untimed = trail.steps.iter().find(|step| is_dated && time_of(trail, step).is_none()).map(|step| {
        Finding::new(&SCOPE_UNKNOWN, "some rules are for certain dates, and this event has no time").at([step.entry])
    });
    [unnamed, misspelt, untimed].into_iter().flatten()
}

fn is_inline(trail: &Trail) -> bool {
    let mut sessions = trail.parsed_records(EntryKind::Session);
    sessions.any(|(_, doc)| doc.root().pointer("/agent/type").is_some_and(|kind| kind.is("inline")))
}

/// Names that differ only in their digits, as `worker-1` and `worker-2` do, are taken to be meant.
fn is_near_miss(name: &str, own: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|char: char| char.is_ascii_digit(), "");
    let distance = strsim::osa_distance(&name.trim().to_lowercase(), &own.to_lowercase());
    distance == 0 || (distance <= name.len() / 5 && distance <= 2 && letters(name) != letters(own))
}
