//! Evidence for people to read: as a timeline in a terminal, as JSON Lines, and as a page.
//!
//! The verdict is always the one that `verify` gives. Entries are held back until the whole bundle
//! has been read, and those of an altered bundle are never shown.

mod filter;
pub mod html;
mod lines;
mod segments;
mod subject;
pub mod terminal;
mod timeline;
mod words;

use std::io::Read;
use std::path::Path;

pub use filter::Filter;
pub use lines::JsonLines;
pub use segments::{beyond_segments, segments_in};
pub use subject::{Subject, report_on, spare_evidence};
use timeline::{Asides, Timeline};

use crate::checks::Watch;
use crate::content_file::keep_all;
use crate::error::{Error, Result};
use crate::evidence::{self, EvidenceSource};
use crate::files;
use crate::finding::{Check, Finding, Verdict};
use crate::policy::Policy;
use crate::trail::{Keep, Trail};
use crate::verify::{EvidenceKind, Outcome, Terms};

/// One piece of evidence with its verdict and, if it is an unaltered bundle or a saved log, what is in it.
pub struct Shown {
    pub outcome: Outcome,
    content: Option<(Trail, Asides)>,
}

impl Shown {
    /// Verifies evidence that can be read only once, such as standard input.
    pub fn from_stream(
        terms: &Terms,
        name: &str,
        bytes: impl Read + Send,
        lines: Option<&mut JsonLines>,
    ) -> Result<Self> {
        Self::read(terms, keep_all(&terms.grounds().watch()), name, bytes, lines)
    }

    fn read(
        terms: &Terms,
        keep: Keep<'_>,
        name: &str,
        bytes: impl Read + Send,
        mut lines: Option<&mut JsonLines>,
    ) -> Result<Self> {
        let mut asides = Asides::default();
        let source = EvidenceSource { name, path: None, listed_by: None };
        let examined = evidence::examine(terms, source, bytes, Some(keep), |entry| {
            asides.add(entry);
            lines.as_mut().map_or(Ok(()), |lines| lines.add(entry))
        });
        let (mut outcome, trail) = examined.map_err(|refusal| Error::from(refusal).within(name))?;
        terms.accept(&mut outcome);
        Ok(Self { outcome, content: trail.map(|trail| (trail, asides)) })
    }

    /// Reads the file again that `outcome` is the verdict on, which may rest on the folder around it.
    pub fn from_outcome(terms: &Terms, outcome: Outcome, lines: Option<&mut JsonLines>) -> Result<Self> {
        let identity = |outcome: &Outcome| match outcome.kind {
            Some(EvidenceKind::Log) => outcome.sha256,
            _ => outcome.bundle.as_ref().map(|bundle| bundle.head),
        };
        let Some(verified) = identity(&outcome).filter(|_| !is_altered(&outcome)) else {
            return Ok(Self { outcome, content: None });
        };
        let file = files::open(Path::new(&outcome.path))?;
        // It is not judged again, but the timeline finds the readings of state as the checks do.
        let keep = keep_all(&Watch::new(&terms.policy));
        let again = Self::read(&Terms::new(Default::default()), keep, &outcome.path, file, lines)?;
        match again.outcome {
            Outcome { error: Some(error), .. } => Err(error.within(&outcome.path)),
            read if identity(&read) == Some(verified) => {
                let mut content = again.content;
                if let Some(((trail, _), sightings)) = content.as_mut().zip(outcome.sightings.as_deref()) {
                    trail.add_sightings(sightings.clone());
                }
                Ok(Self { outcome, content })
            }
            _ => Err(Error::new(format_args!("{} changed while it was being read", outcome.path)).hint("try again")),
        }
    }

    /// Evidence that was altered has a verdict in place of a timeline. Any other with none cannot be shown as one.
    pub fn without_timeline(&self) -> Result<&Outcome> {
        let path = &self.outcome.path;
        is_altered(&self.outcome).then_some(&self.outcome).ok_or_else(|| {
            Error::new(format_args!("{path} is not a bundle or a saved log, so it has no timeline"))
                .hint("use verify for its verdict, or pass --html FILE for that as a page")
        })
    }

    /// Whether all that was written from its timeline was read back as it was stored.
    fn check_store(&self) -> Result<()> {
        self.content.as_ref().map_or(Ok(()), |(trail, _)| trail.check_store())
    }

    /// Failures first.
    fn findings(&self) -> Vec<&Finding> {
        crate::report::worst_first(&self.outcome)
    }

    /// `None` unless it is an unaltered bundle or a saved log.
    pub fn timeline(&self, policy: &Policy) -> Option<Timeline<'_>> {
        let (trail, asides) = self.content.as_ref()?;
        Some(Timeline::new(trail, asides, policy, &self.outcome.writes, &self.findings()))
    }
}

fn is_altered(outcome: &Outcome) -> bool {
    outcome.judgement.checks().get(&Check::Integrity) == Some(&Verdict::Fail)
}
