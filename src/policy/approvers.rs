//! The `[approvers]` table.

use serde::{Deserialize, Deserializer};

use super::ToolPattern;
use crate::trail::ToolName;
use crate::trust::Trust;

/// Whose signature a write needs, beside its allow on the server.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approvers {
    /// The approvers, each as a line of an allowed_signers file or a public key. Any one of them may sign.
    #[serde(deserialize_with = "trusted")]
    #[schemars(with = "Vec<String>", length(min = 1))]
    keys: Option<Trust>,
    /// The writes that need a signature. By default, all do.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    tools: Vec<ToolPattern>,
}

pub(super) fn trusted<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Trust>, D::Error> {
    let lines = Vec::<String>::deserialize(source)?;
    Trust::parse(&lines.join("\n")).and_then(Trust::strict).map(Some).map_err(|error| {
        serde::de::Error::custom(format_args!("{error}: {}", error.hint.as_deref().unwrap_or("correct this list")))
    })
}

impl Approvers {
    /// `None` if the policy has no such table.
    pub fn keys(&self) -> Option<&Trust> {
        self.keys.as_ref()
    }

    /// Whether signatures on this tool's calls are checked, which takes their arguments.
    pub fn covers(&self, tool: &ToolName) -> bool {
        self.keys.is_some() && (tool.server.is_some() || self.requires(tool))
    }

    /// Whether this tool needs a signature when it writes.
    pub fn requires(&self, tool: &ToolName) -> bool {
        self.keys.is_some() && (self.tools.is_empty() || self.patterns().any(|pattern| pattern.matches(tool)))
    }

    /// Whether it is listed by its own name, and so needs a signature whatever its annotations say.
    pub fn names(&self, tool: &ToolName) -> bool {
        self.patterns().any(|pattern| pattern.is_exact() && pattern.matches(tool))
    }

    pub fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.tools.iter()
    }
}
