//! A saved log, verified on the entries that `import` would make of it. It has no seal, and gets none here.

use std::io::Read;

use super::EvidenceSource;
use crate::bundle::Entry;
use crate::checks::origin::{Anchor, Origin, UNSIGNED};
use crate::error::{Error, Result};
use crate::finding::{Check, Finding, Judgement};
use crate::import::{self, ImportError};
use crate::judge::{self, Conclusion, Grounds, Intake, ServerCopy};
use crate::trail::{Keep, Trail};
use crate::verify::{Activity, EvidenceKind, Outcome, RecordedSession, Terms, live};

/// `Err` if it has no events.
pub fn examine(
    terms: &Terms,
    source: EvidenceSource<'_>,
    log: impl Read + Send,
    keep: Option<Keep<'_>>,
    mut observe: impl FnMut(&Entry<'_>) -> Result<()> + Send,
) -> Result<(Outcome, Option<Trail>), Error> {
    let watch = terms.grounds().watch();
    let (mut intake, mut recorded) = (Intake::new(&watch, keep), RecordedSession::default());
    let read = import::read(log, |entry| {
        if terms.live.is_some() {
            recorded.add(entry, entry.rebuild());
        }
        intake.push(entry).and_then(|()| observe(entry))
    });
    let imported = match read {
        Ok(imported) => imported,
        Err(ImportError::NoEvents(error)) => return Err(error),
        Err(ImportError::Failed(error)) => return Ok((Outcome::unjudged(source.name, error), None)),
    };
    let mut judgement = Judgement::default();
    judgement.ran(Check::Integrity, []);
    judgement.note(format_args!(
        "A log has no hashes of its own, so integrity says only that it was read. Events: {}; lines and items that are not events: {}. \
         Entries are numbered as `proofmark import` numbers them.",
        imported.events, imported.skipped
    ));
    let unsigned = || Finding::new(&UNSIGNED, "a log carries no signature, and no trusted SHA256SUMS lists this one");
    let signed = source.listed_by.cloned().map(Origin::Listed).ok_or_else(|| Box::new(unsigned()));
    let (server, error) = live::copy(terms, &imported.header, &recorded, signed.is_ok(), &watch);
    let origin = terms.anchor.settle(signed, server.as_ref().is_some_and(ServerCopy::matches), &mut judgement);
    let published_log = source.listed_by.is_some() && matches!(terms.anchor, Anchor::Given(_));
    let grounds = Grounds { published_log, ..terms.grounds() };
    let Conclusion { trail, judgement, writes, summary } =
        judge::conclude(grounds, &imported.header, intake.finish(), server, judgement);
    let (session, sha256) = (imported.header.session, imported.sha256.first().copied());
    let of_log = Outcome { activity: Activity::of(&trail), ..Outcome::of(source.name, EvidenceKind::Log) };
    let of_log = if grounds.witness.is_some() { of_log.witnessed(&trail) } else { of_log };
    Ok((Outcome { judgement, error, origin, session, sha256, writes, summary, ..of_log }, Some(trail)))
}
