//! A saved log, verified as the bundle that `import` would make of it.

use std::io::{BufWriter, Read, Seek};

use super::Source;
use crate::checks::origin::{SIGNER_UNTRUSTED, UNSIGNED};
use crate::error::{Context, Error, Result};
use crate::finding::{Finding, Judgement};
use crate::import::{self, ImportError};
use crate::limits;
use crate::receipts::adopt;
use crate::trust::SigningKey;
use crate::verify::{self, Outcome, Terms};

const FORMAT: &str = "trueforge-log";

/// A bundle up to this size is never written to disk.
const IN_MEMORY: usize = 16 * limits::MIB;

/// Whether the start of a file names a type of event, as that of any log does.
pub fn may_be_one(start: &str) -> bool {
    ["\"turn.", "\"model.message", "\"tool.", "\"user.", "\"mcp.", "\"thread.", "\"sandbox."]
        .iter()
        .any(|mark| start.contains(mark))
}

pub fn no_events() -> Error {
    Error::new("it is not a bundle or a receipt, and it has no events")
        .hint("give a Proofmark bundle, a saved TrueForge log, or a Need-to-Know, ForgeCanary or Integration Maintainer receipt")
}

/// `Err` if it has no events.
pub fn verify(terms: &Terms, source: Source<'_>, log: impl Read + Send) -> Result<Outcome> {
    match examine(terms, source, log) {
        Ok(outcome) => Ok(outcome),
        Err(ImportError::NoEvents(_)) => Err(no_events()),
        Err(ImportError::Failed(error)) => Ok(Outcome::unjudged(source.name, error)),
    }
}

fn examine(terms: &Terms, source: Source<'_>, log: impl Read + Send) -> Result<Outcome, ImportError> {
    // Nobody trusts a key made for the occasion, so the origin is that of the log itself.
    let key = SigningKey::generate("")?;
    let (spool, imported) = import::import(log, None, &key, BufWriter::new(tempfile::spooled_tempfile(IN_MEMORY)))?;
    let mut bundle = spool.into_inner().context("cannot write a temporary file")?;
    bundle.rewind().context("cannot read a temporary file")?;
    let mut outcome = verify::examine(terms, source.name, bundle, source.listed_by, None, |_| Ok(())).outcome;

    let of_bundle = std::mem::take(&mut outcome.judgement);
    let mut judgement = Judgement::default();
    judgement.note(format_args!(
        "A log has no hashes of its own, so integrity says only that it was read. Events: {}; lines and items that are not events: {}. \
         Entries are numbered as `proofmark import` numbers them.",
        imported.events, imported.skipped
    ));
    adopt(&mut judgement, &of_bundle, |finding| {
        Some(match finding.code == &SIGNER_UNTRUSTED {
            true => Finding::new(&UNSIGNED, "a log carries no signature, and no trusted SHA256SUMS lists this one"),
            false => finding.clone(),
        })
    });
    Ok(Outcome { format: Some(FORMAT), bundle: None, judgement, ..outcome })
}
