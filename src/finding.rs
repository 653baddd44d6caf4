//! Findings as data. Checks return them; every output format renders the same list.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;

use crate::acceptance::{Acceptance, Review, Status};
use crate::json::Digest;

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
    because_withheld: Option<bool>,
    review: Review,
    basis: Option<Box<Digest>>,
}

impl Finding {
    pub(crate) fn new(code: &'static Code, message: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
            entries: Vec::new(),
            turn: None,
            tool: None,
            advice: None,
            because_withheld: None,
            review: Review::NotYet,
            basis: None,
        }
    }

    pub(crate) fn at(mut self, entries: impl IntoIterator<Item = u32>) -> Self {
        self.entries.extend(entries);
        self.entries.sort_unstable();
        self.entries.dedup();
        self
    }

    pub(crate) fn in_turn(self, turn: impl Display) -> Self {
        // Events that stand before any turn of a log are in one with no id.
        Self { turn: Some(turn.to_string()).filter(|id| !id.is_empty()), ..self }
    }

    pub(crate) fn about(self, tool: impl Display) -> Self {
        Self { tool: Some(tool.to_string()), ..self }
    }

    /// Replaces the code's general advice with advice for this case.
    pub(crate) fn advise(self, advice: impl Display) -> Self {
        Self { advice: Some(advice.to_string()), ..self }
    }

    /// Says whether this doubt may come from a withheld part. If so, nobody can accept it in redacted evidence.
    pub(crate) fn because_withheld(self, may_be: bool) -> Self {
        Self { because_withheld: Some(may_be), ..self }
    }

    /// `None` if its check did not say.
    pub(crate) fn is_because_withheld(&self) -> Option<bool> {
        self.because_withheld
    }

    /// Names what it rests on besides its entries, so that a reviewer's acceptance covers that and nothing later.
    pub(crate) fn bound_to(self, basis: Digest) -> Self {
        Self { basis: Some(Box::new(basis)), ..self }
    }

    /// What a reviewer's acceptance names it by.
    pub(crate) fn basis(&self) -> Option<Digest> {
        self.basis.as_deref().copied()
    }

    pub(crate) fn review(&self) -> &Review {
        &self.review
    }

    /// Who accepted it and why, if anyone did.
    pub fn acceptance(&self) -> Option<&Acceptance> {
        if let Review::Accepted(acceptance) = &self.review { Some(acceptance) } else { None }
    }

    /// The status of its code, unless it was accepted.
    pub fn status(&self) -> Status {
        match self.code.status {
            _ if self.acceptance().is_some() => Status::Accepted,
            Verdict::Fail => Status::Fail,
            _ => Status::Unproven,
        }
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
    /// Some of the evidence that it rests on has parts withheld.
    redacted: bool,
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
        self.redacted |= other.redacted;
    }

    /// Takes in the checks of `other`, its new notes, and those of its findings that are new and that `keep` accepts.
    pub(crate) fn merge_new(&mut self, mut other: Self, keep: impl Fn(&Finding) -> bool) {
        let known: BTreeSet<_> = self.findings.iter().map(|own| (own.code.name, &own.message, &own.entries)).collect();
        other.findings.retain(|new| keep(new) && !known.contains(&(new.code.name, &new.message, &new.entries)));
        let known: BTreeSet<_> = self.notes.iter().collect();
        other.notes.retain(|note| !known.contains(note));
        self.merge(other);
    }

    /// Says of every finding so far what [`Finding::because_withheld`] says of one.
    pub(crate) fn all_because_withheld(&mut self, may_be: bool) {
        self.findings.iter_mut().for_each(|finding| finding.because_withheld = Some(may_be));
    }

    /// Gives each finding the basis that a reviewer's acceptance names it by.
    pub(crate) fn bind(&mut self, basis: impl Fn(&Finding) -> Option<Digest>) {
        self.findings.iter_mut().for_each(|finding| finding.basis = basis(finding).map(Box::new));
    }

    /// Records whether some evidence that it rests on has parts withheld, which limits what can be accepted.
    pub(crate) fn rests_on_redacted(&mut self, redacted: bool) {
        self.redacted |= redacted;
    }

    pub(crate) fn is_redacted(&self) -> bool {
        self.redacted
    }

    /// Asks `decide` about each finding that has not been reviewed yet.
    pub(crate) fn review(&mut self, mut decide: impl FnMut(&Finding) -> Review) {
        for finding in self.findings.iter_mut().filter(|finding| finding.review == Review::NotYet) {
            finding.review = decide(finding);
        }
    }

    /// Adds something that the reader should know and that changes no verdict.
    pub(crate) fn note(&mut self, note: impl Display) {
        self.notes.push(note.to_string());
    }

    /// The worst of the findings that were not accepted; unproven if no check ran.
    pub fn verdict(&self) -> Verdict {
        let standing = self.findings.iter().filter(|finding| finding.acceptance().is_none());
        let otherwise = if self.checks.is_empty() { Verdict::Unproven } else { Verdict::Pass };
        standing.map(|finding| finding.code.status).max().unwrap_or(otherwise)
    }

    /// Each check that ran, as reports show it: accepted, if all that it found was accepted.
    ///
    /// That every write was approved is a claim about the whole session, so it is no surer than completeness, or
    /// than what a witness found of any call.
    pub fn statuses(&self) -> BTreeMap<Check, Status> {
        let mut statuses: BTreeMap<_, _> = self.checks.keys().map(|check| (*check, Status::Pass)).collect();
        for finding in &self.findings {
            statuses.entry(finding.code.check).and_modify(|status| *status = finding.status().max(*status));
        }
        let of_calls =
            self.findings.iter().filter(|finding| finding.code.check == Check::Witness && finding.tool.is_some());
        if let Some(doubt) = of_calls.map(Finding::status).chain(statuses.get(&Check::Completeness).copied()).max() {
            statuses.entry(Check::Approvals).and_modify(|status| *status = Status::Unproven.min(doubt).max(*status));
        }
        statuses
    }

    /// The findings that were accepted.
    pub fn accepted(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.acceptance().is_some())
    }

    /// Each check that ran, with what the evidence shows. No acceptance changes this.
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
