//! One pass over a bundle, and then every check.

use std::io::Read;

use super::outcome::{BundleFacts, Outcome};
use super::recorded::RecordedSession;
use super::writes::Write;
use super::{Terms, live};
use crate::bundle::{self, Entry, Intact, MadeBy, ReadError};
use crate::checks::origin::{Origin, Signer};
use crate::checks::{self, Seen, Watch};
use crate::error::Result;
use crate::finding::{Check, Verdict};
use crate::trail::{Builder, Keep, Trail};
use crate::trust::Purpose;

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
    let mut outcome = Outcome::of(path, "proofmark-bundle");
    let watch = Watch::new(&terms.policy);
    let (mut builder, mut seen) = (Builder::new(keep.unwrap_or_else(|| watch.keep())), Seen::default());
    let mut recorded = RecordedSession::default();
    let read = bundle::read_with(
        source,
        |entry| (watch.inspect(entry), terms.live.is_some().then(|| entry.rebuild())),
        |entry, (noticed, rebuilt)| {
            seen.add(noticed);
            rebuilt.into_iter().for_each(|value| recorded.add(entry, value));
            builder.push(entry).and_then(|()| observe(entry))
        },
    );
    let intact = match read {
        Ok(intact) => intact,
        Err(ReadError::Broken(finding)) => {
            outcome.judgement.add(*finding);
            outcome.judgement.note("Nothing in an altered bundle can be believed, so no other check was run.");
            return Examined { outcome, intact: None };
        }
        Err(ReadError::Unreadable(error)) => {
            return Examined { outcome: Outcome { error: Some(error), ..outcome }, intact: None };
        }
    };
    let trail = builder.finish();
    outcome.judgement.ran(Check::Integrity, []);
    outcome.session.clone_from(&intact.header().session);
    outcome.bundle = Some(BundleFacts::of(&intact, &trail));

    let sealed = terms.anchor.signer(intact.signer(), Purpose::Seal, terms.now).map(Origin::Sealed);
    let signed = sealed.or_else(|finding| listed_by.cloned().map(Origin::Listed).ok_or(finding));
    let mut confirmed = None;
    if let Some(server) = &terms.live {
        let rests_on_server = signed.is_err() && terms.anchor.without_signature(true).is_some();
        match live::compare(
            server,
            intact.header(),
            &recorded,
            rests_on_server.then_some(&watch),
            &mut outcome.judgement,
        ) {
            Ok(from_server) => confirmed = from_server,
            Err(error) => outcome.error = Some(error),
        }
    }
    let matches_server = outcome.judgement.checks().get(&Check::Live) == Some(&Verdict::Pass);
    terms.settle_origin(&mut outcome, signed, matches_server);

    // Calling itself a replay must not spare a session its checks.
    if intact.header().made_by == MadeBy::Replay && trail.turns.is_empty() && outcome.session.is_none() {
        checks::replayed::check(&trail, &terms.policy, &mut outcome.judgement);
    } else {
        outcome.judgement.ran(Check::Completeness, checks::completeness::check(&trail));
        if intact.header().made_by == MadeBy::Import && !matches_server {
            outcome
                .judgement
                .note("This is a saved log, which cannot show that the session had no other branch or later turn.");
        }
        let (believed, seen) = match &mut confirmed {
            Some((from_server, seen)) => (&*from_server, std::mem::take(seen)),
            None => (&trail, seen),
        };
        checks::conduct(believed, &terms.policy, seen, terms.now, &mut outcome.judgement);
        outcome.writes = Write::all(believed, &terms.policy);
    }
    Examined { outcome, intact: Some((intact, trail)) }
}
