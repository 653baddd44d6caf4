//! The `[agent]` table.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use super::forms::{NonEmpty, Pin};
use super::pattern::ToolPattern;
use super::value::Pointer;
use crate::json::Digest;

/// The agent that the session must have been set up with. Where a pin lists several values, any one will do.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Agent")]
pub struct AgentRule {
    /// Whether the spec is the session's own or a saved agent's.
    pub kind: Option<AgentKind>,
    /// The saved agent's name.
    pub name: Option<NonEmpty<String>>,
    /// The SHA-256 of the RFC 8785 form of the whole spec.
    spec_sha256: Option<NonEmpty<Pin>>,
    /// The model, as "provider/name".
    model: Option<NonEmpty<String>>,
    /// The instructions, exactly.
    instructions: Option<NonEmpty<String>>,
    /// The SHA-256 of the instructions' text.
    instructions_sha256: Option<NonEmpty<Pin>>,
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
    /// The same, with a list of values for each pointer.
    #[schemars(with = "BTreeMap<String, Vec<serde_json::Value>>")]
    one_of: BTreeMap<Pointer, NonEmpty<serde_json::Value>>,
    /// For each tool, the SHA-256 of the RFC 8785 form of its input schema.
    #[schemars(with = "BTreeMap<String, NonEmpty<Pin>>")]
    #[serde(deserialize_with = "by_tool")]
    pub schemas: Vec<(ToolPattern, AllowedValues)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    Inline,
    Saved,
}

/// What a place in the spec must hold: one of these.
#[derive(Debug, Clone)]
pub enum AllowedValues {
    Value(Vec<serde_json::Value>),
    Sha256(Vec<Digest>),
    CanonicalSha256(Vec<Digest>),
}

fn digests(pins: &[Pin]) -> Vec<Digest> {
    pins.iter().map(|Pin(digest)| *digest).collect()
}

impl AgentRule {
    /// Each pinned place in the spec, by its pointer.
    pub fn pins(&self) -> Vec<(&str, AllowedValues)> {
        let is = |value: serde_json::Value| AllowedValues::Value(vec![value]);
        let is_text = |texts: &[String]| AllowedValues::Value(texts.iter().map(|text| text.as_str().into()).collect());
        let named = [
            ("", self.spec_sha256.as_deref().map(digests).map(AllowedValues::CanonicalSha256)),
            ("/model/name", self.model.as_deref().map(is_text)),
            ("/instructions", self.instructions.as_deref().map(is_text)),
            ("/instructions", self.instructions_sha256.as_deref().map(digests).map(AllowedValues::Sha256)),
            ("/config/sandbox/enabled", self.sandbox.map(|on| is(on.into()))),
            ("/config/dynamic_sub_agents/enabled", self.subagents.map(|on| is(on.into()))),
        ];
        let single = self.pins.iter().map(|(pointer, value)| (pointer.as_str(), is(value.clone())));
        let several =
            self.one_of.iter().map(|(pointer, values)| (pointer.as_str(), AllowedValues::Value(values.to_vec())));
        let others = single.chain(several);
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

fn by_tool<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<(ToolPattern, AllowedValues)>, D::Error> {
    let pins = BTreeMap::<String, NonEmpty<Pin>>::deserialize(deserializer)?.into_iter();
    pins.map(|(tool, pin)| {
        Ok((tool.try_into().map_err(de::Error::custom)?, AllowedValues::CanonicalSha256(digests(&pin))))
    })
    .collect()
}
