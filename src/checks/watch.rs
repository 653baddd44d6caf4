//! What the checks need from entries while they stream past.

use super::leaks::{self, Hit};
use super::uploads::Uploads;
use crate::bundle::Entry;
use crate::json::Digest;
use crate::policy::{Leaks, Policy, SequenceStep, Source, Test, ToolPattern};
use crate::trail::{Keep, ToolName};

pub struct Watch<'p> {
    policy: &'p Policy,
    /// The names of the attached files that rules look into.
    files: Vec<&'p str>,
    leaks: Vec<&'p Leaks>,
    /// Calls are to be compared with a witness's log.
    is_witnessed: bool,
}

/// What was noticed in some entries.
#[derive(Debug, Default)]
pub struct Seen {
    pub(super) hits: Vec<Hit>,
    pub(super) uploads: Uploads,
    /// The hash of each entry, where a reviewer's acceptance is to be tied to some.
    pub chain: Vec<Digest>,
}

impl<'p> Watch<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        let file = |source: &'p Source| if let Source::File { name, .. } = source { Some(name.as_str()) } else { None };
        // Which sections apply is known only once the session has been read, so it watches for them all.
        let files = policy.layers().flat_map(Policy::sources).filter_map(file).collect();
        let leaks = policy.layers().flat_map(|layer| &layer.leaks).collect();
        Self { policy, files, leaks, is_witnessed: policy.witness.is_some() }
    }

    /// Also keeps what the `witness` check needs, if there is a log.
    pub fn for_witness(self, has_log: bool) -> Self {
        Self { is_witnessed: self.is_witnessed || has_log, ..self }
    }

    /// The content that the trail must hold for the policy's rules.
    pub fn keep(&self) -> Keep<'p> {
        let layers = self.policy.layers();
        let arguments = move |tool: &ToolName| {
            layers.clone().any(|layer| layer.approvers.covers(tool) || reads_arguments(layer, tool))
        };
        let is_witnessed = self.is_witnessed;
        let calls = move |tool: &ToolName| is_witnessed && tool.server.is_some();
        Keep { arguments: Some(Box::new(arguments)), calls: Some(Box::new(calls)), ..self.keep_for_rules() }
    }

    /// The same, less what only approvers' signatures and the witness need.
    pub(super) fn keep_for_rules(&self) -> Keep<'p> {
        let policy = self.policy;
        let mut tests = policy.layers().flat_map(|layer| &layer.values).flat_map(|rule| &rule.tests);
        Keep {
            arguments: Some(Box::new(move |tool| policy.layers().any(|layer| reads_arguments(layer, tool)))),
            results: Some(Box::new(move |tool| policy.layers().any(|layer| reads_results(layer, tool)))),
            messages: tests.any(|test| matches!(test, Test::Shown | Test::ShownBefore(_))),
            answers: policy.layers().flat_map(Policy::sources).any(|source| matches!(source, Source::Answer { .. })),
            calls: None,
            rest: None,
        }
    }

    pub(super) fn wants_uploads(&self) -> bool {
        !self.files.is_empty() || self.policy.layers().any(|layer| layer.sandbox.files.is_some())
    }

    /// Looks at one entry. Called in parallel.
    pub fn inspect(&self, entry: &Entry<'_>) -> Seen {
        let mut seen = Seen::default();
        if self.policy.reviewers.needs_bases() {
            seen.chain.push(entry.hash());
        }
        if !self.leaks.is_empty() {
            seen.hits = leaks::inspect(&self.leaks, entry);
        }
        if self.wants_uploads() {
            seen.uploads = Uploads::in_entry(entry, |name| self.files.contains(&name));
        }
        seen
    }
}

fn names(pattern: Option<&ToolPattern>, tool: &ToolName) -> bool {
    pattern.is_some_and(|own| own.matches(tool))
}

fn reads_arguments(policy: &Policy, tool: &ToolName) -> bool {
    policy.sources().any(|source| matches!(source, Source::Argument { .. }) && names(source.tool(), tool))
        || policy.state.iter().any(|state| names(state.hash.tool(), tool))
        || (tool.is_exec() && (policy.sandbox.allow.is_some() || policy.commands().next().is_some()))
        || (tool.is_exec() && stages(policy).any(|stage| stage.command.is_some()))
}

fn reads_results(policy: &Policy, tool: &ToolName) -> bool {
    policy.sources().any(|source| matches!(source, Source::Result { .. }) && names(source.tool(), tool))
        || (tool.is_exec() && (!policy.recompute.is_empty() || stages(policy).any(|stage| names(stage.tool(), tool))))
}

fn stages(policy: &Policy) -> impl Iterator<Item = &SequenceStep> {
    policy.sequence.iter().flat_map(|rule| &rule.steps)
}

impl Seen {
    /// Adds what was noticed in the next entry.
    pub fn add(&mut self, next: Self) {
        self.hits.extend(next.hits);
        self.uploads.add(next.uploads);
        self.chain.extend(next.chain);
    }
}
