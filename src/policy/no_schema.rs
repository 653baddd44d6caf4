//! What stands for a JSON Schema in the core alone, which leaves the validator's many crates out.
//! A policy that has one is refused, so the rule is never skipped.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "serde_json::Value", inline)]
pub enum Schema {}

impl TryFrom<serde_json::Value> for Schema {
    type Error = &'static str;

    fn try_from(_: serde_json::Value) -> Result<Self, Self::Error> {
        Err("this build cannot check a JSON Schema\nbuild Proofmark with its `evidence` feature")
    }
}

impl Schema {
    pub fn breach(&self, _: &serde_json::Value) -> Option<String> {
        match *self {}
    }
}
