//! `[scope]`: the evidence must be a server's whole record, on its recorder's word.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::approvals::Age;

/// What a folder's statement of scope must show.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScopeRule {
    /// Each session must be in a folder whose statement of scope a trusted recorder signed.
    required: bool,
    /// The recorder must have been through the server's sessions within this long, such as "36h" or "7d". It implies `required`.
    max_age: Option<Age>,
}

impl ScopeRule {
    pub fn is_required(&self) -> bool {
        self.required || self.max_age.is_some()
    }

    /// The earliest time that a statement may end at.
    pub fn oldest(&self, now: Timestamp) -> Option<Timestamp> {
        self.max_age.and_then(|Age(age)| now.checked_sub(age).ok())
    }
}
