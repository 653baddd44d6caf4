//! The `[approvals]` table.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::JsonSchema;
use serde::Deserialize;

/// Which approvals count.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// Whether a standing approval counts. Unset, a write under one is unproven.
    pub standing: Option<Standing>,
    /// The longest time from a request, or from a standing approval, to the write, such as "15m".
    pub max_age: Option<Age>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Accept,
    Refuse,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Age(pub SignedDuration);

impl TryFrom<String> for Age {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let span = text.trim().to_lowercase().parse::<Span>();
        let age = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())).ok();
        age.filter(SignedDuration::is_positive)
            .map(Self)
            .ok_or("this is not a length of time\nwrite it as \"90s\", \"15m\", \"2h\" or \"7d\"")
    }
}
