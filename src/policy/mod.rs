//! The policy file: what counts as a write, and the rules that a session must meet.

mod accept;
mod agent;
mod approvals;
pub mod approvers;
mod brackets;
mod command;
pub mod compare;
mod dates;
mod detector;
#[cfg(feature = "evidence")]
mod draft;
mod escapes;
mod forms;
mod glob;
mod leaks;
mod mistake;
mod pattern;
mod recompute;
mod reviewers;
#[cfg_attr(not(feature = "evidence"), path = "no_schema.rs")]
mod schema;
mod scope;
mod sections;
mod sequence;
mod source;
mod state;
mod tools;
mod value;
mod values;
mod witness;

use std::path::Path;

pub use accept::Accept;
pub use agent::{AgentKind, AgentRule, AllowedValues};
pub use approvals::{Age, Approvals, Standing};
pub use command::Command;
pub use dates::DayOrTime;
pub use detector::Detector;
#[cfg(feature = "evidence")]
pub use draft::{FleetDraft, draft};
pub use forms::quoted;
pub use leaks::{Leak, LeakScope, Leaks};
pub use pattern::ToolPattern;
pub use recompute::{BeforeWrite, Recompute, Sandbox};
pub use reviewers::{AcceptanceStatement, SignedAcceptance};
use schemars::JsonSchema;
pub use scope::ScopeRule;
pub use sections::Section;
pub use sequence::{AllowRule, Sequence, SequenceStep, StepOutcome, StepSubject, Thread};
use serde::Deserialize;
pub use source::Source;
pub use state::State;
pub use tools::{Access, Tools};
pub use value::{Pointer, Value, rfc8785};
pub use values::{Relation, Test, Values};

use crate::error::{Context, Result};
use crate::finding::Check;
use crate::json::Digest;
use crate::text;

/// What counts as a write, and the rules that a session must meet. An empty policy adds no rule.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Proofmark policy")]
pub struct Policy {
    pub(crate) tools: Tools,
    pub(crate) approvals: Approvals,
    pub(crate) approvers: approvers::Approvers,
    pub(crate) witness: Option<witness::WitnessRule>,
    pub(crate) state: Vec<State>,
    pub(crate) recompute: Vec<Recompute>,
    pub(crate) sandbox: Sandbox,
    pub(crate) sequence: Vec<Sequence>,
    pub(crate) allow: AllowRule,
    #[serde(deserialize_with = "forms::each")]
    pub(crate) values: Vec<Values>,
    #[serde(deserialize_with = "forms::each")]
    pub(crate) leaks: Vec<Leaks>,
    pub(crate) agent: AgentRule,
    pub(crate) scope: ScopeRule,
    pub(crate) compare: compare::Compare,
    pub(crate) accept: Vec<Accept>,
    pub(crate) reviewers: reviewers::Reviewers,
    #[schemars(with = "Vec<Section>")]
    when: sections::Sections,
    #[serde(skip)]
    digest: Option<Digest>,
}

impl Policy {
    /// Reads the bytes of a policy file. `read` gives the bytes of each other file that it names.
    pub fn parse_with(bytes: &[u8], read: impl Fn(&Path) -> Result<Vec<u8>>) -> Result<Self> {
        // TOML may keep a carriage return in a string of several lines, such as a pinned command.
        let text = text::text_of(bytes).context("cannot read it")?.replace("\r\n", "\n");
        let mut policy: Self = mistake::parse(&text, Self::schema)?;
        let (mut states, mut leaks) = (0.., 0..);
        policy.change_layers(|layer| {
            layer.state.iter_mut().zip(&mut states).for_each(|(state, number)| state.number = number);
            layer.leaks.iter_mut().zip(&mut leaks).for_each(|(rule, number)| rule.number = number);
            layer.values.iter_mut().flat_map(Values::others_mut).try_for_each(|source| source.load(&read))
        })?;
        Ok(Self { digest: Some(Digest::of(bytes)), ..policy })
    }

    /// The SHA-256 of the file that it was read from.
    pub fn digest(&self) -> Option<Digest> {
        self.digest
    }

    /// The JSON Schema of a policy file, for editors.
    pub fn schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    /// The checks that its rules turn on, beyond those that every session gets.
    pub fn session_checks(&self) -> Vec<Check> {
        let any = |has_rule: fn(&Self) -> bool| self.layers().any(has_rule);
        let checks = [
            (Check::Witness, self.witness.is_some()),
            (Check::State, any(|rules| !rules.state.is_empty())),
            (Check::Recompute, any(|rules| !rules.recompute.is_empty() || !rules.sandbox.is_empty())),
            (Check::Sequence, any(|rules| !rules.sequence.is_empty() || !rules.allow.is_empty())),
            (Check::Values, any(|rules| !rules.values.is_empty())),
            (Check::Leaks, any(|rules| !rules.leaks.is_empty())),
            (Check::Agent, any(|rules| !rules.agent.is_empty())),
        ];
        checks.into_iter().filter_map(|(check, on)| on.then_some(check)).collect()
    }

    /// Every tool that the policy names, so that a typo can be caught.
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        (self.tools.patterns().map(|(pattern, _)| pattern))
            .chain(self.approvers.patterns())
            .chain(self.state.iter().flat_map(State::patterns))
            .chain(self.recompute.iter().flat_map(Recompute::patterns))
            .chain(self.sequence.iter().flat_map(Sequence::patterns))
            .chain(self.allow.tools.iter().flatten())
            .chain(self.values.iter().flat_map(Values::patterns))
            .chain(self.leaks.iter().flat_map(|rule| rule.tools.iter().flatten()))
            .chain(self.agent.patterns())
    }

    /// Every value that the policy names.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        (self.state.iter().flat_map(State::sources))
            .chain(self.recompute.iter().map(|rule| &rule.equals))
            .chain(self.values.iter().flat_map(Values::sources))
    }

    /// Every sandbox command that the policy pins, in any rule.
    pub(crate) fn commands(&self) -> impl Iterator<Item = &Command> {
        let staged = self.sequence.iter().flat_map(|rule| &rule.steps).filter(|stage| !stage.is_forbidden());
        (self.recompute.iter().map(|rule| &rule.command))
            .chain(self.sandbox.allow.iter().flatten())
            .chain(staged.filter_map(|stage| stage.command.as_ref()))
    }
}
