//! Every output format, rendered from one list of outcomes.

mod json;
mod tally;
pub mod terminal;
pub(crate) mod text;

use std::io::{self, Write};

pub use tally::Tally;

use crate::finding::Verdict;
use crate::json::Digest;
use crate::verify::Outcome;

/// The results of one verification.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Report {
    /// One for each piece of evidence.
    pub results: Vec<Outcome>,
    /// The digest of the policy file, if there was one.
    pub policy: Option<Digest>,
}

/// A way to write a report.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    Text,
    /// One document, described by schemas/report.schema.json
    Json,
}

impl Report {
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
        }
    }
}
