//! The kinds of thing that a verdict can be about.

use std::fmt::{self, Display};

/// What a file, or a folder, was read as.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EvidenceKind {
    /// A Proofmark bundle.
    Bundle,
    /// TrueForge's events, as some client saved them.
    Log,
    /// The receipt that `proofmark compare` signs.
    Comparison,
    /// A Need-to-Know release bundle.
    NeedToKnow,
    /// A ForgeCanary release receipt.
    ForgeCanary,
    /// An Integration Maintainer run's receipt.
    MaintainerReceipt,
    /// An Integration Maintainer run directory.
    MaintainerRun,
    /// An Integration Maintainer change proposal.
    MaintainerProposal,
    /// A witness's log as a whole. Each of its segments is a bundle.
    WitnessLog,
    /// Several files as a whole: a folder under its list, or sessions that were verified together.
    Set,
}

impl EvidenceKind {
    /// The kind as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bundle => "proofmark-bundle",
            Self::Log => "trueforge-log",
            Self::Comparison => "proofmark-comparison",
            Self::NeedToKnow => "need-to-know",
            Self::ForgeCanary => "forgecanary",
            Self::MaintainerReceipt => "integration-maintainer-receipt",
            Self::MaintainerRun => "integration-maintainer-run",
            Self::MaintainerProposal => "integration-maintainer-proposal",
            Self::WitnessLog => "proofmark-witness-log",
            Self::Set => "sha256sums",
        }
    }
}

impl Display for EvidenceKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
