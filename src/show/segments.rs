//! A witness's log, as the timelines of its segments one after another.

use std::path::Path;

use super::{JsonLines, Shown};
use crate::error::Result;
use crate::files;
use crate::finding::Verdict;
use crate::report::Report;
use crate::sets;
use crate::verify::{EvidenceKind, Outcome, Terms};

/// The intact segments in a report, in order, if it is about nothing but a witness's log.
pub fn segments_in(report: &Report) -> Option<Vec<&Outcome>> {
    let is_whole = |outcome: &&Outcome| sets::is_set(outcome) || outcome.kind == Some(EvidenceKind::WitnessLog);
    let is_broken = |outcome: &&Outcome| outcome.kind == Some(EvidenceKind::Bundle) && outcome.bundle.is_none();
    let mut segments: Vec<_> =
        report.results.iter().filter(|outcome| !is_whole(outcome) && !is_broken(outcome)).collect();
    segments.sort_by_key(|outcome| outcome.segment.as_ref().map(|own| (own.opening.log.clone(), own.opening.number)));
    (!segments.is_empty() && segments.iter().all(|outcome| outcome.segment.is_some())).then_some(segments)
}

/// What is left to report once the segments have been shown: all but those that pass.
pub fn beyond_segments(terms: &Terms, report: &Report) -> Report {
    let is_told = |outcome: &&Outcome| outcome.bundle.is_some() && outcome.verdict() == Verdict::Pass;
    Report::new(terms, report.results.iter().filter(|outcome| !is_told(outcome)).cloned().collect())
}

impl Shown {
    /// As [`Shown::from_outcome`]. The newest segment may have grown since it was verified, and is then judged anew.
    pub fn from_segment(terms: &Terms, outcome: &Outcome, lines: Option<&mut JsonLines>) -> Result<Self> {
        let again = Self::from_stream(terms, &outcome.path, files::open(Path::new(&outcome.path))?, lines)?;
        Ok(if again.outcome.segment == outcome.segment { Self { outcome: outcome.clone(), ..again } } else { again })
    }
}
