//! What verifying one piece of evidence came to.

use jiff::Timestamp;

use super::{Activity, EvidenceKind};
use crate::bundle::witness::Segment;
use crate::bundle::{Intact, MadeBy};
use crate::checks::Summary;
use crate::checks::origin::Origin;
use crate::error::Error;
use crate::finding::{Judgement, Verdict};
use crate::json::Digest;
use crate::judge::Write;
use crate::trail::{Fate, Trail};
use crate::trust::PublicKey;
use crate::verify::scope::Scope;

/// The result for one file.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// The file as the caller named it.
    pub path: String,
    /// What it was read as.
    pub kind: Option<EvidenceKind>,
    /// The same, as reports spell it.
    pub format: Option<&'static str>,
    /// The digest of the bytes that were judged, where something called for it.
    pub sha256: Option<Digest>,
    /// The checks that ran and what they found.
    pub judgement: Judgement,
    /// What kept it from being judged, in whole or in part.
    pub error: Option<Error>,
    /// What the origin check rests on, unless that is unproven.
    pub origin: Option<Origin>,
    /// The TrueForge session that it says it is about.
    pub session: Option<String>,
    /// What a receipt calls itself, such as `("receipt", "r-1")`.
    pub ids: Vec<(&'static str, String)>,
    /// For an intact native bundle.
    pub bundle: Option<BundleFacts>,
    /// Each call to a tool that is not known to be read-only.
    pub writes: Vec<Write>,
    /// What a witness's log added to the session's own account.
    pub(crate) sightings: Option<std::sync::Arc<crate::trail::Sightings>>,
    /// The writes that only a witness saw, and that this session or another could have made.
    pub(crate) unattributed: Vec<Write>,
    /// For a set, its files that are no evidence and were checked by hash alone.
    pub hashed_only: usize,
    /// For a set, its statements of scope that are the recorder's word.
    pub(crate) scopes: Vec<Scope>,
    /// For a bundle or a log of a session: whose it is, and when it ran.
    pub(crate) activity: Option<Activity>,
    /// When an authority that the caller trusts had seen it: for a set, or for a file that was verified alone.
    pub stamped_at: Option<Timestamp>,
    /// For a set, the name of its list.
    pub(crate) list: Option<String>,
    /// What judging it together with other sessions needs of it.
    pub(crate) summary: Option<Summary>,
    /// For an intact segment of a witness's log, all of which was understood.
    pub(crate) segment: Option<Box<Segment>>,
}

impl Outcome {
    pub(crate) fn of(path: &str, kind: EvidenceKind) -> Self {
        Self { path: path.to_owned(), kind: Some(kind), format: Some(kind.name()), ..Self::default() }
    }

    pub(crate) fn unjudged(path: &str, error: Error) -> Self {
        Self { path: path.to_owned(), error: Some(error), ..Self::default() }
    }

    /// Takes in what a witness's log added to the trail.
    pub(crate) fn witnessed(self, trail: &Trail) -> Self {
        let sightings = &trail.sightings;
        let sent_on = sightings.unattributed.iter().filter(|call| call.fate != Fate::NeverArrived);
        let unattributed = sent_on.filter(|call| sightings.may_write(call)).map(|call| Write::hidden(None, call));
        Self { sightings: Some(sightings.clone().into()), unattributed: unattributed.collect(), ..self }
    }

    /// The verdict on this file.
    pub fn verdict(&self) -> Verdict {
        self.judgement.verdict().max(if self.error.is_some() { Verdict::Error } else { Verdict::Pass })
    }
}

/// What an intact bundle says of itself. It is as good as the bundle's origin.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct BundleFacts {
    /// The command that made it.
    pub made_by: MadeBy,
    /// The hash of its last entry, which redaction does not change.
    pub head: Digest,
    /// The key that sealed it, trusted or not.
    pub sealed_by: PublicKey,
    /// When, by the signer's clock.
    pub sealed_at: Timestamp,
    /// The TrueForge version, if the server gave one.
    pub server_version: Option<String>,
    /// Entries of all kinds.
    pub entries: u32,
    /// Turns, over all branches.
    pub turns: usize,
    /// Events, over all turns.
    pub events: usize,
    /// Parts that were withheld.
    pub withheld: usize,
}

impl BundleFacts {
    pub(super) fn of(intact: &Intact, trail: &Trail) -> Self {
        Self {
            made_by: intact.header().made_by,
            head: intact.head(),
            sealed_by: intact.signer(),
            sealed_at: intact.seal().time,
            server_version: intact.header().server_version.clone(),
            entries: intact.seal().entries,
            turns: trail.turns.len(),
            events: trail.events,
            withheld: intact.withheld(),
        }
    }
}
