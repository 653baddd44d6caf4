//! The calls that a recorded session sent to its connectors.

use std::io::Read;
use std::path::Path;

use crate::bundle::{self, Reply};
use crate::checks::origin::Signer;
use crate::error::{Context, Error};
use crate::json::Hashing;
use crate::trail::{Attempt, Keep, Span, StepKind, StepTimes, Trail};
use crate::verify::{Examined, Outcome, Terms};

/// Verifies a bundle, keeping the content asked for, and notes the digest of the very bytes that were judged.
pub fn examine(
    terms: &Terms,
    keep: Keep<'_>,
    comparing: bool,
    name: &str,
    source: impl Read + Send,
    listed_by: Option<&Signer>,
) -> Examined {
    let (mut hashing, mut start) = (Hashing::new(source), Vec::new());
    let refusal = match hashing.by_ref().take(64).read_to_end(&mut start).context("cannot read it") {
        Ok(_) if bundle::recognise(&start) => None,
        Ok(_) => Some(Error::new("it is not a bundle").hint("make one with `proofmark record`, `import` or `replay`")),
        Err(error) if Path::new(name).is_dir() => Some(error.hint("name the bundles in it, as in DIR/*.jsonl")),
        Err(error) => Some(error),
    };
    if let Some(error) = refusal {
        return Examined { outcome: Outcome::unjudged(name, error), intact: None };
    }
    let whole = start.as_slice().chain(&mut hashing);
    let mut examined = Examined::keeping(terms, keep, comparing, name, whole, listed_by);
    match hashing.finish().context("cannot read it") {
        Ok(digest) => examined.outcome.sha256 = Some(digest),
        Err(error) => examined.outcome.error = Some(error),
    }
    examined
}

/// Every attempt that reached a connector or may have, in the order in which they ended. One that
/// waited for approval comes after calls that were made later, on other threads.
pub fn attempts<'t>(trail: &'t Trail, timeline: &StepTimes<'_>) -> Vec<(&'t Attempt, Span)> {
    let reached = |attempt: &&Attempt| attempt.fate.may_have_run() && trail[attempt.tool].server.is_some();
    let mut attempts: Vec<_> =
        trail.attempts.iter().filter(reached).map(|attempt| (attempt, timeline.span(attempt))).collect();
    attempts.sort_by_key(|(_, span)| span.end);
    attempts
}

/// Whether the attempt's reply was an error.
pub fn failed(trail: &Trail, attempt: &Attempt) -> bool {
    let reply = attempt.response.map(|response| trail[response].kind);
    matches!(reply, Some(StepKind::Response { reply: Reply::Error | Reply::Denial, .. }))
}
