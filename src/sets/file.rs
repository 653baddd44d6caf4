//! Verifying one file in the light of what a list says of it.

use std::io::Read;

use super::codes::FILE_ALTERED;
use crate::checks::origin::Origin;
use crate::error::{Context, Result};
use crate::evidence::{self, EvidenceSource, Refusal};
use crate::finding::Finding;
use crate::json::{Digest, Hashing};
use crate::verify::{Outcome, Terms};

/// What one reading of a file came to.
pub struct Judged {
    /// `Err` says why it was not verified.
    pub outcome: Result<Outcome, Refusal>,
    /// That the file is not the listed one. It is in the outcome too.
    pub altered: Option<Finding>,
}

/// Verifies a file that no list names.
pub fn unlisted(
    terms: &Terms,
    source: EvidenceSource<'_>,
    bytes: impl Read + Send,
) -> Result<Result<Outcome, Refusal>> {
    if terms.digests {
        return Ok(hashed(terms, source, bytes)?.0);
    }
    Ok(recalled(terms, source).map_or_else(|| kept(terms, source, evidence::verify(terms, source, bytes)), Ok))
}

/// Judges the bytes and hashes them in the same pass.
fn hashed(
    terms: &Terms,
    source: EvidenceSource<'_>,
    bytes: impl Read + Send,
) -> Result<(Result<Outcome, Refusal>, Digest)> {
    if let Some(outcome @ Outcome { sha256: Some(digest), .. }) = recalled(terms, source) {
        return Ok((Ok(outcome), digest));
    }
    let mut hashing = Hashing::new(bytes);
    let outcome = evidence::verify(terms, source, &mut hashing);
    let digest = hashing.finish().context(format_args!("cannot read {}", source.name))?;
    Ok((kept(terms, source, outcome.map(|outcome| Outcome { sha256: Some(digest), ..outcome })), digest))
}

/// In a second reading, the outcome of the first, unless the other sessions bear on it.
fn recalled(terms: &Terms, source: EvidenceSource<'_>) -> Option<Outcome> {
    terms.first_reading.as_ref().filter(|_| terms.period.is_some())?.take(source.name, source.listed_by)
}

fn kept(terms: &Terms, source: EvidenceSource<'_>, mut judged: Result<Outcome, Refusal>) -> Result<Outcome, Refusal> {
    if let (Some(first_reading), None, Ok(outcome)) = (&terms.first_reading, &terms.period, &mut judged) {
        first_reading.keep(source.listed_by, outcome);
    }
    judged
}

/// What a list says of a file.
#[derive(Clone, Copy)]
pub struct ListLine<'a> {
    /// The list's name.
    pub list: &'a str,
    pub digest: Digest,
}

/// Verifies a file that is listed.
pub fn listed<R: Read + Send>(
    terms: &Terms,
    source: EvidenceSource<'_>,
    ListLine { list, digest: listed }: ListLine<'_>,
    open: impl Fn() -> Result<R>,
) -> Result<Judged> {
    let (mut outcome, digest) = hashed(terms, source, open()?)?;
    if digest == listed {
        return Ok(Judged { outcome, altered: None });
    }
    if outcome.as_ref().is_ok_and(|outcome| matches!(outcome.origin, Some(Origin::Listed(_)))) {
        // The list's signer never vouched for these bytes.
        outcome = hashed(terms, EvidenceSource { listed_by: None, ..source }, open()?)?.0;
    }
    let message = format!("{} has the digest {digest}, but {list} gives {listed}", source.name);
    let altered = Finding::new(&FILE_ALTERED, message);
    if let Ok(outcome) = &mut outcome {
        outcome.judgement.add(altered.clone());
    }
    Ok(Judged { outcome, altered: Some(altered) })
}
