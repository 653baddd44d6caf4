//! What the checks of a policy's rules share.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::catalog::Catalog;
use super::period::Period;
use crate::finding::{Code, Finding};
use crate::json::Digest;
use crate::policy::{Policy, ToolPattern};
use crate::trail::{Attempt, Doubt, Fate, GapKind, HiddenCall, InForce, Lineage, StepTimes, ToolName, Trail};

/// As many entries as a reader of one finding will look up.
pub const ENTRIES_NAMED: usize = 20;

/// One trail under one policy.
pub struct Case<'t> {
    pub trail: &'t Trail,
    pub policy: &'t Policy,
    pub catalog: Catalog<'t>,
    /// The names in the policy that the session's connectors do not have.
    pub misspelt: BTreeSet<&'t str>,
    /// The sessions that it is verified with, and its place among them.
    pub period: Option<(&'t Period, u32)>,
    /// No event is missing, so what the trail does not show has not happened.
    pub is_whole: bool,
    /// And nothing is running or waiting, so it is not about to happen either.
    pub is_over: bool,
    in_force: OnceCell<InForce<'t>>,
    lineage: OnceCell<Lineage<'t>>,
    timeline: OnceCell<StepTimes<'t>>,
}

impl<'t> Case<'t> {
    pub fn new(trail: &'t Trail, policy: &'t Policy) -> Self {
        let is_whole = !trail.turns.is_empty() && trail.gaps.iter().all(|gap| gap.kind == GapKind::TurnOpen);
        let waits = |attempt: &Attempt| {
            attempt.fate == Fate::Pending
                || attempt.doubt == Some(Doubt::CutShort)
                || (attempt.fate == Fate::NotRun && trail[attempt.tool].is_system(ToolName::QUESTION))
        };
        Self {
            trail,
            policy,
            catalog: Catalog::new(trail, policy),
            misspelt: BTreeSet::new(),
            period: None,
            is_whole,
            is_over: is_whole && trail.gaps.is_empty() && !trail.attempts.iter().any(waits),
            in_force: OnceCell::new(),
            lineage: OnceCell::new(),
            timeline: OnceCell::new(),
        }
    }

    pub fn in_force(&self) -> &InForce<'t> {
        self.in_force.get_or_init(|| InForce::new(self.trail))
    }

    pub fn lineage(&self) -> &Lineage<'t> {
        self.lineage.get_or_init(|| Lineage::new(self.trail))
    }

    pub fn timeline(&self) -> &StepTimes<'t> {
        self.timeline.get_or_init(|| StepTimes::new(self.trail))
    }

    /// The attempts at any of these tools, in call order.
    pub fn attempts_at(&self, patterns: &[ToolPattern]) -> impl Iterator<Item = &'t Attempt> + use<'t> {
        let named: Vec<_> =
            self.trail.tools.iter().map(|tool| patterns.iter().any(|pattern| pattern.matches(tool))).collect();
        self.trail.attempts.iter().filter(move |attempt| named[attempt.tool.index()])
    }

    /// The calls to `exec` that may have run.
    pub fn commands(&self) -> impl Iterator<Item = &'t Attempt> + use<'t> {
        let trail = self.trail;
        trail.attempts.iter().filter(move |attempt| attempt.fate.may_have_run() && trail[attempt.tool].is_exec())
    }

    /// What stands in for the verdict on a rule with a typo in it, which could otherwise pass or accuse.
    pub fn typo<'p>(
        &self,
        code: &'static Code,
        mut patterns: impl Iterator<Item = &'p ToolPattern>,
    ) -> Option<Finding> {
        let pattern = patterns.find(|pattern| self.misspelt.contains(pattern.as_str()))?;
        let finding =
            Finding::new(code, format_args!("a rule was not checked, since the session has no tool {pattern}"));
        Some(finding.about(pattern).advise("Correct the name in the policy."))
    }
}

/// Starts each message with the name that the policy gave the rule.
pub fn named(name: Option<&str>, findings: Vec<Finding>) -> impl Iterator<Item = Finding> {
    findings.into_iter().map(move |mut finding| {
        name.inspect(|name| finding.message = format!("{name}: {}", finding.message));
        finding
    })
}

/// Puts a finding about calls that left no event at the entries that they are shown under. Other calls can be under
/// the same entries, so a reviewer's acceptance is tied to these calls too.
pub fn at_hidden(finding: Finding, trail: &Trail, calls: &[&HiddenCall]) -> Finding {
    let entries = calls.iter().filter_map(|call| Some(trail[trail.step_over(call)?].entry));
    let places: Vec<_> = calls.iter().map(|call| call.place.as_str()).collect();
    finding.at(entries.take(ENTRIES_NAMED)).bound_to(Digest::of(places.join("\n")))
}
