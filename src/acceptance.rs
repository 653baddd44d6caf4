//! Findings that the verifier chose to live with. They hold no exit code, and every output still shows them.

use std::fmt::{self, Display};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

/// How reports show a finding or a check. Over several, the greatest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The check found nothing.
    Pass,
    /// The policy or a reviewer accepted what was found.
    Accepted,
    /// The evidence cannot establish a claim.
    Unproven,
    /// The evidence shows a violation, or was altered.
    Fail,
}

impl Status {
    /// The status as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Accepted => "accepted",
            Self::Unproven => "unproven",
            Self::Fail => "fail",
        }
    }
}

impl Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// Who accepted a finding, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Acceptance {
    /// In the words of the policy or the reviewer, so escape it before showing it.
    pub reason: String,
    /// The reviewer who signed, as the policy names them. `None` for an `[[accept]]` table.
    pub reviewer: Option<String>,
    /// The last moment at which it counts.
    pub until: Option<Timestamp>,
}

impl Acceptance {
    /// Whether it no longer counts.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until < now)
    }

    /// Says so, as the rest of a sentence, if it has expired.
    pub(crate) fn expiry(&self, now: Timestamp) -> Option<String> {
        self.until.filter(|_| self.has_expired(now)).map(|until| format!("expired on {}", until.strftime("%F")))
    }
}

/// Reads as `by the policy until 2027-03-31 23:59:59 UTC: The reason.`
impl Display for Acceptance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "by {}", self.reviewer.as_deref().unwrap_or("the policy"))?;
        if let Some(until) = self.until {
            write!(out, " until {}", until.strftime("%F %T UTC"))?;
        }
        write!(out, ": {}", self.reason)
    }
}

/// What came of holding a finding against the acceptances.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) enum Review {
    #[default]
    NotYet,
    /// Nobody accepted it, and somebody could.
    Open,
    /// Nobody can: it is under `integrity` or `origin`.
    Barred,
    /// Nobody can: it may come from a withheld part, where the whole bundle could show a fail.
    MayBeWithheld,
    /// One value is shared by all that one acceptance covers.
    Accepted(Arc<Acceptance>),
}
