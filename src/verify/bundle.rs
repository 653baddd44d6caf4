//! Verifying a bundle on the caller's terms: the core, with the live comparison between its two steps.

use std::io::Read;

use super::outcome::{BundleFacts, Outcome};
use super::recorded::RecordedSession;
use super::{Activity, EvidenceKind, Terms, live};
use crate::bundle::witness::Logged;
use crate::bundle::{Entry, Intact, MadeBy, ReadError};
use crate::checks::origin::Signer;
use crate::error::Result;
use crate::judge::{Conclusion, Grounds, Unjudged};
use crate::trail::{Keep, Trail};

/// A verdict, with what it was reached on.
pub struct Examined {
    pub outcome: Outcome,
    /// `None` unless the bundle is intact. The verdict says how far it can be believed.
    pub intact: Option<(Intact, Trail)>,
}

/// Verifies the bundle in `source`, and shows each entry to `observe` on the way.
///
/// `listed_by` is the trusted signer of a `SHA256SUMS` that lists these very bytes. `keep` is the
/// content to leave in the trail, where the caller wants other than what the policy needs.
pub fn examine(
    terms: &Terms,
    path: &str,
    source: impl Read + Send,
    listed_by: Option<&Signer>,
    keep: Option<Keep<'_>>,
    mut observe: impl FnMut(&Entry<'_>) -> Result<()> + Send,
) -> Examined {
    examine_on(terms, terms.grounds(), path, source, listed_by, keep, |entry, _| observe(entry))
}

/// Verifies a segment of a witness's log, and hands each of its records to `take` on the way.
pub(super) fn examine_segment(
    terms: &Terms,
    path: &str,
    source: impl Read + Send,
    mut take: impl FnMut(Logged) + Send,
) -> Outcome {
    let observe = |_: &Entry<'_>, logged: Option<Logged>| {
        logged.into_iter().for_each(&mut take);
        Ok(())
    };
    examine_on(terms, terms.grounds(), path, source, None, None, observe).outcome
}

impl Examined {
    /// [`examine`], for a caller that wants content. `comparing` says that the bundle is one side of a comparison.
    pub(crate) fn keeping(
        terms: &Terms,
        keep: Keep<'_>,
        comparing: bool,
        path: &str,
        source: impl Read + Send,
        listed_by: Option<&Signer>,
    ) -> Self {
        let grounds = Grounds { comparing, ..terms.grounds() };
        examine_on(terms, grounds, path, source, listed_by, Some(keep), |_, _| Ok(()))
    }
}

fn examine_on(
    terms: &Terms,
    grounds: Grounds<'_>,
    path: &str,
    source: impl Read + Send,
    listed_by: Option<&Signer>,
    keep: Option<Keep<'_>>,
    mut observe: impl FnMut(&Entry<'_>, Option<Logged>) -> Result<()> + Send,
) -> Examined {
    let mut outcome = Outcome::of(path, EvidenceKind::Bundle);
    let watch = grounds.watch();
    let mut recorded = RecordedSession::default();
    let read = Unjudged::read(
        &watch,
        keep,
        source,
        |entry| terms.live.is_some().then(|| entry.rebuild()),
        |entry, rebuilt, logged| {
            rebuilt.into_iter().for_each(|value| recorded.add(entry, value));
            observe(entry, logged)
        },
    );
    let unjudged = match read {
        Ok(unjudged) => unjudged,
        Err(ReadError::Broken(finding)) => {
            outcome.judgement.add(*finding);
            outcome.judgement.note("Nothing in an altered bundle can be believed, so no other check was run.");
            return Examined { outcome, intact: None };
        }
        Err(ReadError::Unreadable(error)) => {
            return Examined { outcome: Outcome { error: Some(error), ..outcome }, intact: None };
        }
    };
    // The server holds nothing to compare a witness's log or a replay with. In a comparison, it is for the other run.
    let header = unjudged.intact().header();
    let is_compared_replay = grounds.comparing && header.made_by == MadeBy::Replay && header.session.is_none();
    let (server, error) = match header.made_by == MadeBy::Witness || is_compared_replay {
        true => (None, None),
        false => live::copy(terms, header, &recorded, unjudged.signed(grounds, listed_by).is_ok(), &watch),
    };
    let verified = unjudged.judge(grounds, listed_by, server);
    let segment = verified.segment().cloned().map(Box::new);
    let (intact, origin, conclusion) = verified.into_parts();
    let Conclusion { trail, judgement, writes, summary } = conclusion;
    let (session, bundle) = (intact.header().session.clone(), Some(BundleFacts::of(&intact, &trail)));
    let outcome = if grounds.witness.is_some() { outcome.witnessed(&trail) } else { outcome };
    let activity = Activity::of(&trail);
    let outcome = Outcome { activity, judgement, error, origin, session, bundle, writes, summary, segment, ..outcome };
    Examined { outcome, intact: Some((intact, trail)) }
}
