//! Every output format, rendered from one list of outcomes.

pub mod attestation;
mod brief;
pub(crate) mod groups;
mod json;
mod junit;
mod sarif;
mod selection;
mod tally;
pub mod terminal;
pub(crate) mod text;
mod unused;
pub mod writes;

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::Path;

pub use selection::{Narrowed, Selection};
pub use tally::Tally;
pub use unused::UnusedAcceptance;

use crate::finding::{Finding, Verdict};
use crate::json::Digest;
use crate::verify::{Outcome, Terms};

/// The results of one verification.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// One for each piece of evidence.
    pub results: Vec<Outcome>,
    /// The digest of the policy file, if there was one.
    pub policy: Option<Digest>,
    /// The acceptances that accepted nothing in any of the results.
    pub unused_acceptances: Vec<UnusedAcceptance>,
    /// The agents and the time that it was narrowed to, if it was.
    pub filter: Option<Narrowed>,
    /// Write every file, finding and write in the text, which otherwise groups what repeats.
    pub details: bool,
}

/// A way to write a report.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// One document, described by schemas/report.schema.json
    Json,
    /// JUnit XML, with a test case for each check
    Junit,
    /// SARIF 2.1.0, with a result for each finding
    Sarif,
}

impl Report {
    /// The report on all that one run judged on `terms`.
    pub fn new(terms: &Terms, results: Vec<Outcome>) -> Self {
        let unused_acceptances = unused::unused(terms, &results);
        Self { policy: terms.policy.digest(), unused_acceptances, results, ..Self::default() }
    }

    /// The worst verdict of any result. With no results, nothing was proven.
    pub fn verdict(&self) -> Verdict {
        self.results.iter().map(Outcome::verdict).max().unwrap_or(Verdict::Unproven)
    }

    /// How many pieces of evidence got each verdict.
    pub fn tally(&self) -> Tally {
        Tally::of(&self.results)
    }

    /// Writes the report. Text carries ANSI styles, which `anstream` can strip.
    pub fn write(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Text => text::write(self, out),
            Format::Json => json::write(self, out),
            Format::Junit => junit::write(self, out),
            Format::Sarif => sarif::write(self, out),
        }
    }
}

/// The file that [`Outcome::sha256`] is the digest of: for a set, its list.
fn file_of(outcome: &Outcome) -> String {
    match &outcome.list {
        Some(list) => Path::new(&outcome.path).join(list).display().to_string(),
        None => outcome.path.clone(),
    }
}

pub(crate) fn worst_first(outcome: &Outcome) -> Vec<&Finding> {
    let mut findings: Vec<_> = outcome.judgement.findings().iter().collect();
    findings.sort_by_key(|finding| Reverse(finding.status()));
    findings
}
