//! The `[agent]` table.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::forms::Pin;
use super::pattern::ToolPattern;
use super::value::{Pointer, Value};
use crate::json::Digest;

/// The agent that the session must have been set up with.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// Whether the spec is the session's own or a saved agent's.
    pub kind: Option<AgentKind>,
    /// The saved agent's name.
    pub name: Option<String>,
    /// The SHA-256 of the RFC 8785 form of the whole spec.
    spec_sha256: Option<Pin>,
    /// The model, as "provider/name".
    model: Option<String>,
    /// The instructions, exactly.
    instructions: Option<String>,
    /// The SHA-256 of the instructions' text.
    instructions_sha256: Option<Pin>,
    /// Exactly these connectors.
    pub connectors: Option<BTreeSet<String>>,
    /// Tools that must wait for approval.
    #[serde(deserialize_with = "super::forms::each")]
    pub gated: Vec<ToolPattern>,
    /// Whether the sandbox is on.
    sandbox: Option<bool>,
    /// Whether the agent may start subagents.
    subagents: Option<bool>,
    /// Any other values of the spec, by JSON Pointer.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pins: BTreeMap<Pointer, serde_json::Value>,
    /// For each tool, the SHA-256 of the RFC 8785 form of its input schema.
    #[schemars(with = "BTreeMap<String, Pin>")]
    #[serde(deserialize_with = "by_tool")]
    pub schemas: Vec<(ToolPattern, Pin)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Inline,
    Saved,
}

/// What a place in the spec must hold.
pub enum Expected {
    Value(Value),
    Sha256(Digest),
    CanonicalSha256(Digest),
}

impl Agent {
    /// Each pinned place in the spec, by its pointer.
    pub fn pins(&self) -> Vec<(&str, Expected)> {
        let is = |value: serde_json::Value| Expected::Value(Value::literal(&value));
        let named = [
            ("", self.spec_sha256.map(|Pin(digest)| Expected::CanonicalSha256(digest))),
            ("/model/name", self.model.as_deref().map(|model| is(model.into()))),
            ("/instructions", self.instructions.as_deref().map(|text| is(text.into()))),
            ("/instructions", self.instructions_sha256.map(|Pin(digest)| Expected::Sha256(digest))),
            ("/config/sandbox/enabled", self.sandbox.map(|on| is(on.into()))),
            ("/config/dynamic_sub_agents/enabled", self.subagents.map(|on| is(on.into()))),
        ];
        let others = self.pins.iter().map(|(pointer, value)| (pointer.as_str(), is(value.clone())));
        named.into_iter().filter_map(|(pointer, expected)| Some((pointer, expected?))).chain(others).collect()
    }

    /// Whether it says anything of the spec.
    pub fn pins_spec(&self) -> bool {
        self.connectors.is_some() || !self.gated.is_empty() || !self.pins().is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.kind.is_none() && self.name.is_none() && self.schemas.is_empty() && !self.pins_spec()
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = &ToolPattern> {
        self.gated.iter().chain(self.schemas.iter().map(|(tool, _)| tool))
    }
}

fn by_tool<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(ToolPattern, Pin)>, D::Error> {
    let pins = BTreeMap::<String, Pin>::deserialize(deserializer)?.into_iter();
    pins.map(|(tool, pin)| Ok((tool.try_into().map_err(de::Error::custom)?, pin))).collect()
}
