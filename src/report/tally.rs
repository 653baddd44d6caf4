//! Counting pieces of evidence by verdict.

use std::collections::BTreeMap;
use std::fmt;

use crate::finding::Verdict;
use crate::phrases::counted;
use crate::sets;
use crate::verify::{EvidenceKind, Outcome};

/// How many pieces of evidence got each verdict. It displays as `12 of 13 pass, 1 fail`.
///
/// A set's own result is not counted, so every piece can pass in a set that does not. A witness's log is one piece,
/// however many segments it has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// All of them.
    pub total: usize,
    /// Those that pass.
    pub pass: usize,
    /// Those that fail.
    pub fail: usize,
    /// Those that could not be judged.
    pub error: usize,
    /// Those that are unproven.
    pub unproven: usize,
    /// The findings that were accepted, in these and in any set. This counts findings and not files.
    #[serde(skip_serializing_if = "is_zero")]
    pub accepted: usize,
    /// The files of sets that are no evidence, and were checked by hash alone. They are not in `total`.
    #[serde(skip_serializing_if = "is_zero")]
    pub hashed_only: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Tally {
    /// Counts the pieces of evidence among `outcomes`.
    pub fn of(outcomes: &[Outcome]) -> Self {
        let accepted = outcomes.iter().map(|outcome| outcome.judgement.accepted().count()).sum();
        let hashed_only = outcomes.iter().map(|outcome| outcome.hashed_only).sum();
        let mut tally = Self { accepted, hashed_only, ..Self::default() };
        for verdict in verdict_of_each_piece(outcomes) {
            tally.total += 1;
            *match verdict {
                Verdict::Pass => &mut tally.pass,
                Verdict::Fail => &mut tally.fail,
                Verdict::Error => &mut tally.error,
                Verdict::Unproven => &mut tally.unproven,
            } += 1;
        }
        tally
    }
}

/// That of a witness's log is the worst of its own and its segments'.
fn verdict_of_each_piece(outcomes: &[Outcome]) -> impl Iterator<Item = Verdict> {
    let (mut files, mut logs) = (Vec::new(), BTreeMap::new());
    for outcome in outcomes.iter().filter(|outcome| !sets::is_set(outcome)) {
        let verdict = outcome.verdict();
        match log_of(outcome) {
            Some(log) => drop(logs.entry(log).and_modify(|worst| *worst = verdict.max(*worst)).or_insert(verdict)),
            None => files.push(verdict),
        }
    }
    files.into_iter().chain(logs.into_values())
}

/// The id of the witness's log that this is, or is a segment of.
fn log_of(outcome: &Outcome) -> Option<&str> {
    match &outcome.segment {
        Some(segment) => Some(&segment.opening.log),
        None if outcome.kind == Some(EvidenceKind::WitnessLog) => outcome.ids.first().map(|(_, id)| id.as_str()),
        None => None,
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} of {} pass", self.pass, self.total)?;
        [(self.fail, Verdict::Fail), (self.error, Verdict::Error), (self.unproven, Verdict::Unproven)]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, verdict)| write!(out, ", {count} {verdict}"))?;
        if self.accepted > 0 {
            write!(out, "; {} accepted", counted(self.accepted, "finding"))?;
        }
        if self.hashed_only > 0 {
            write!(out, "; {} checked by hash alone", counted(self.hashed_only, "other file"))?;
        }
        Ok(())
    }
}
