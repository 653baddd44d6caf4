//! The `[[state]]` tables.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::forms::NonEmpty;
use super::pattern::ToolPattern;
use super::source::Source;

/// Outside state that may change only across an approved write.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// What reports call it.
    name: Option<String>,
    /// A reading of the state: { tool, at } or { probe }.
    #[serde(deserialize_with = "reading")]
    #[schemars(with = "Source")]
    pub hash: Source,
    /// The tools that may change it.
    pub changed_by: NonEmpty<ToolPattern>,
    /// Where an approved call names the hash that it expects to find: { tool, arg }.
    #[serde(default, deserialize_with = "arguments")]
    #[schemars(with = "Option<NonEmpty<Source>>")]
    pub expected: Vec<Source>,
    /// Something besides these agents writes to it, so a change that nothing explains is unproven and no fail.
    #[serde(default)]
    pub others_write: bool,
    /// The sessions that are verified together share it. Set this to false if each has a state of its own.
    #[serde(default = "yes")]
    pub shared: bool,
    /// Its place among all the file's `[[state]]` tables.
    #[serde(skip)]
    pub number: usize,
}

fn yes() -> bool {
    true
}

impl State {
    pub fn name(&self) -> &str {
        match (&self.name, &self.hash) {
            (Some(name), _) | (None, Source::Probe { name, .. }) => name,
            (None, hash) => hash.tool().map_or("", ToolPattern::as_str),
        }
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.hash).chain(&self.expected)
    }

    pub fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.sources().filter_map(Source::tool).chain(&self.changed_by)
    }
}

fn reading<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Source, D::Error> {
    match Source::deserialize(deserializer)? {
        source @ (Source::Result { .. } | Source::Probe { .. }) => Ok(source),
        _ => Err(de::Error::custom("only a tool's result or a probe reads a state\nwrite { tool, at } or { probe }")),
    }
}

fn arguments<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Source>, D::Error> {
    let NonEmpty(sources) = NonEmpty::deserialize(deserializer)?;
    let all_arguments = sources.iter().all(|source| matches!(source, Source::Argument { .. }));
    all_arguments.then_some(sources).ok_or(de::Error::custom("an expected hash is an argument\nwrite { tool, arg }"))
}
