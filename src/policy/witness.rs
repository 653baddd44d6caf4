//! The `[witness]` table.

use schemars::JsonSchema;
use serde::Deserialize;

use super::approvals::Age;
use super::forms::NonEmpty;

/// Requires a witness's log to cover every session.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Witness")]
pub struct WitnessRule {
    /// The only connectors that can write. Nothing but the witness can reach them.
    pub connectors: NonEmpty<String>,
    /// How far apart the witness's clock and TrueForge's can be, such as "2s", where no call shows it.
    clock_difference: Option<Age>,
}

impl WitnessRule {
    pub fn lists(&self, connector: &str) -> bool {
        self.connectors.iter().any(|listed| listed == connector)
    }

    pub fn clock_difference_millis(&self) -> Option<i64> {
        self.clock_difference?.0.as_millis().try_into().ok()
    }
}
