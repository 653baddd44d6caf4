//! All that was found in one piece of evidence, and the verdict that follows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::{Check, Finding, Verdict};
use crate::acceptance::{Review, Status};
use crate::json::Digest;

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
