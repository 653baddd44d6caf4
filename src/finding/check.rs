//! The claims that a verdict is made of.

use std::fmt::{self, Display};

use serde::Serialize;

/// A claim that verification tests, in the order that reports list them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// The evidence is whole and unaltered.
    Integrity,
    /// It comes from a signer or a server that the caller trusts.
    Origin,
    /// It holds a finished session with nothing missing.
    Completeness,
    /// Every write was approved before it ran.
    Approvals,
    /// A witness saw each write once, after its allow, and nothing that the events lack.
    Witness,
    /// The server still holds the same events.
    Live,
    /// State changed only as approved.
    State,
    /// The sandbox's recomputations are real.
    Recompute,
    /// The required calls happened in order, and no others.
    Sequence,
    /// Values agree with each other and with their schemas.
    Values,
    /// No secret appears in the trail.
    Leaks,
    /// The agent is the pinned one.
    Agent,
    /// Two runs saw the same tool schemas and annotations.
    Tools,
    /// Two runs made the same calls and got the same results.
    Protocol,
    /// Two runs left the same state behind.
    Outcome,
}

impl Check {
    /// Evidence that was altered, or that nobody vouches for, says nothing that could be weighed and accepted.
    pub(crate) fn allows_acceptance(self) -> bool {
        !matches!(self, Self::Integrity | Self::Origin)
    }

    /// The check as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integrity => "integrity",
            Self::Origin => "origin",
            Self::Completeness => "completeness",
            Self::Approvals => "approvals",
            Self::Witness => "witness",
            Self::Live => "live",
            Self::State => "state",
            Self::Recompute => "recompute",
            Self::Sequence => "sequence",
            Self::Values => "values",
            Self::Leaks => "leaks",
            Self::Agent => "agent",
            Self::Tools => "tools",
            Self::Protocol => "protocol",
            Self::Outcome => "outcome",
        }
    }
}

impl Display for Check {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Serialize for Check {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
