//! The `[[recompute]]` tables and the `[sandbox]` table.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::command::Command;
use super::forms::{NonEmpty, Pin};
use super::pattern::ToolPattern;
use super::source::Source;

/// A digest that the sandbox must work out for itself after a write.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recompute {
    /// The writes that each need a recomputation.
    pub after: NonEmpty<ToolPattern>,
    pub command: Command,
    /// The digest to print: from the write itself, or else from the first reading after it.
    #[serde(deserialize_with = "digest")]
    #[schemars(with = "Source")]
    pub equals: Source,
}

impl Recompute {
    pub fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.after.iter().chain(self.equals.tool())
    }
}

fn digest<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Source, D::Error> {
    match Source::deserialize(deserializer)? {
        source @ (Source::Result { .. } | Source::Argument { .. } | Source::Probe { .. }) => Ok(source),
        _ => Err(de::Error::custom(
            "the digest must come from a tool or a probe\nwrite { tool, at }, { tool, arg } or { probe }",
        )),
    }
}

/// What the sandbox may do and be given.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// The only commands that may run, beside those that other rules pin.
    #[serde(deserialize_with = "super::forms::each_if_any")]
    pub allow: Option<Vec<Command>>,
    /// Whether a command may run before the first write has.
    pub before_write: BeforeWrite,
    /// The only files that may be attached, by name, each with its SHA-256. All must be.
    pub files: Option<BTreeMap<String, Pin>>,
}

impl Sandbox {
    pub fn is_empty(&self) -> bool {
        self.allow.is_none() && self.before_write == BeforeWrite::Allow && self.files.is_none()
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BeforeWrite {
    #[default]
    Allow,
    Forbid,
}
