//! Findings as data. Checks return them; every output format renders the same list.

use std::collections::BTreeMap;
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
    /// The check as reports spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Integrity => "integrity",
            Self::Origin => "origin",
            Self::Completeness => "completeness",
            Self::Approvals => "approvals",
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

/// A kind of finding. Its name is stable: pipelines match on it.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// Kebab-case, unique.
    pub name: &'static str,
    /// The check that it counts against.
    pub check: Check,
    /// [`Verdict::Fail`] or [`Verdict::Unproven`].
    pub status: Verdict,
    /// What it means, in one sentence.
    pub meaning: &'static str,
    /// What to do next.
    pub advice: &'static str,
}

/// Declares a module's finding codes, and `ALL` to list them in the manual.
macro_rules! codes {
    ($($constant:ident = $name:literal, $check:ident, $status:ident, $meaning:literal, $advice:literal;)*) => {
        $(pub static $constant: $crate::finding::Code = $crate::finding::Code {
            name: $name,
            check: $crate::finding::Check::$check,
            status: $crate::finding::Verdict::$status,
            meaning: $meaning,
            advice: $advice,
        };)*
        pub static ALL: &[&$crate::finding::Code] = &[$(&$constant),*];
    };
}
pub(crate) use codes;

/// One thing that is wrong, or could not be shown to be right.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Its kind.
    pub code: &'static Code,
    /// What was found here. It may quote the evidence, so escape it before showing it.
    pub message: String,
    /// The numbers of the entries that it rests on.
    pub entries: Vec<u32>,
    /// The id of the turn concerned.
    pub turn: Option<String>,
    /// The tool concerned.
    pub tool: Option<String>,
    advice: Option<String>,
}

impl Finding {
    pub(crate) fn new(code: &'static Code, message: impl Display) -> Self {
        Self { code, message: message.to_string(), entries: Vec::new(), turn: None, tool: None, advice: None }
    }

    pub(crate) fn at(mut self, entries: impl IntoIterator<Item = u32>) -> Self {
        self.entries.extend(entries);
        self.entries.sort_unstable();
        self.entries.dedup();
        self
    }

    pub(crate) fn in_turn(self, turn: impl Display) -> Self {
        Self { turn: Some(turn.to_string()), ..self }
    }

    pub(crate) fn about(self, tool: impl Display) -> Self {
        Self { tool: Some(tool.to_string()), ..self }
    }

    /// Replaces the code's general advice with advice for this case.
    pub(crate) fn advise(self, advice: impl Display) -> Self {
        Self { advice: Some(advice.to_string()), ..self }
    }

    /// What to do next.
    pub fn advice(&self) -> &str {
        self.advice.as_deref().unwrap_or(self.code.advice)
    }
}

/// The checks that ran and what they found. A check that never ran is absent, never a pass.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Judgement {
    checks: BTreeMap<Check, Verdict>,
    findings: Vec<Finding>,
    notes: Vec<String>,
}

impl Judgement {
    /// Records that `check` ran. It passes unless a finding counts against it.
    pub(crate) fn ran(&mut self, check: Check, findings: impl IntoIterator<Item = Finding>) {
        self.checks.entry(check).or_insert(Verdict::Pass);
        findings.into_iter().for_each(|finding| self.add(finding));
    }

    pub(crate) fn add(&mut self, finding: Finding) {
        let status = self.checks.entry(finding.code.check).or_insert(Verdict::Pass);
        *status = finding.code.status.max(*status);
        self.findings.push(finding);
    }

    /// Takes in the checks, findings and notes of `other`.
    pub(crate) fn merge(&mut self, other: Self) {
        other.checks.into_keys().for_each(|check| self.ran(check, []));
        other.findings.into_iter().for_each(|finding| self.add(finding));
        self.notes.extend(other.notes);
    }

    /// Adds something that the reader should know and that changes no verdict.
    pub(crate) fn note(&mut self, note: impl Display) {
        self.notes.push(note.to_string());
    }

    /// The worst result of any check; unproven if none ran.
    pub fn verdict(&self) -> Verdict {
        self.checks.values().copied().max().unwrap_or(Verdict::Unproven)
    }

    /// Each check that ran, with its result.
    pub fn checks(&self) -> &BTreeMap<Check, Verdict> {
        &self.checks
    }

    /// Everything that was found.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// What the reader should know, such as the limits of what was shown.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
