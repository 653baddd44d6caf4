//! The four verdicts, and their exit codes.

use std::fmt::{self, Display};

use serde::Serialize;

/// What was concluded. The order is precedence: over several results, the greatest stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every check that applies was shown to hold.
    Pass,
    /// Nothing is shown to be wrong, but the evidence cannot establish a claim.
    Unproven,
    /// Nothing was judged.
    Error,
    /// The evidence shows a violation, or was altered.
    Fail,
}

impl Verdict {
    /// The exit code that the commands give for this verdict.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Error => 2,
            Self::Unproven => 3,
        }
    }

    /// The verdict as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Unproven => "unproven",
            Self::Error => "error",
            Self::Fail => "fail",
        }
    }
}

impl Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
