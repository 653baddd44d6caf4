//! What the checks need from entries while they stream past.

use super::leaks::{self, Hit};
use super::uploads::Uploads;
use crate::bundle::Entry;
use crate::policy::{Policy, Source, Stage, Test, ToolPattern};
use crate::trail::{Keep, ToolName};

pub struct Watch<'p> {
    policy: &'p Policy,
    /// The names of the attached files that rules look into.
    files: Vec<&'p str>,
}

/// What was noticed in some entries.
#[derive(Debug, Default)]
pub struct Seen {
    pub(super) hits: Vec<Hit>,
    pub(super) uploads: Uploads,
}

impl<'p> Watch<'p> {
    pub fn new(policy: &'p Policy) -> Self {
        let file = |source: &'p Source| if let Source::File { name, .. } = source { Some(name.as_str()) } else { None };
        Self { policy, files: policy.sources().filter_map(file).collect() }
    }

    /// The content that the trail must hold for the policy's rules.
    pub fn keep(&self) -> Keep<'p> {
        let policy = self.policy;
        let names = |pattern: Option<&ToolPattern>, tool: &ToolName| pattern.is_some_and(|own| own.matches(tool));
        let arguments = move |tool: &ToolName| {
            policy.sources().any(|source| matches!(source, Source::Argument { .. }) && names(source.tool(), tool))
                || policy.approvers.covers(tool)
                || policy.state.iter().any(|state| names(state.hash.tool(), tool))
                || (tool.is_exec() && (policy.sandbox.allow.is_some() || policy.commands().next().is_some()))
                || (tool.is_exec() && stages(policy).any(|stage| stage.command.is_some()))
        };
        let results = move |tool: &ToolName| {
            policy.sources().any(|source| matches!(source, Source::Result { .. }) && names(source.tool(), tool))
                || (tool.is_exec()
                    && (!policy.recompute.is_empty() || stages(policy).any(|stage| names(stage.tool(), tool))))
        };
        Keep {
            arguments: Some(Box::new(arguments)),
            results: Some(Box::new(results)),
            messages: policy
                .values
                .iter()
                .flat_map(|rule| &rule.tests)
                .any(|test| matches!(test, Test::Shown | Test::ShownBefore(_))),
            answers: policy.sources().any(|source| matches!(source, Source::Answer { .. })),
            calls: None,
        }
    }

    pub(super) fn wants_uploads(&self) -> bool {
        self.policy.sandbox.files.is_some() || !self.files.is_empty()
    }

    /// Looks at one entry. Called in parallel.
    pub fn inspect(&self, entry: &Entry<'_>) -> Seen {
        let mut seen = Seen::default();
        if !self.policy.leaks.is_empty() {
            seen.hits = leaks::inspect(&self.policy.leaks, entry);
        }
        if self.wants_uploads() {
            seen.uploads = Uploads::in_entry(entry, |name| self.files.contains(&name));
        }
        seen
    }
}

fn stages(policy: &Policy) -> impl Iterator<Item = &Stage> {
    policy.sequence.iter().flat_map(|rule| &rule.steps)
}

impl Seen {
    /// Adds what was noticed in the next entry.
    pub fn add(&mut self, next: Self) {
        self.hits.extend(next.hits);
        self.uploads.add(next.uploads);
    }
}
