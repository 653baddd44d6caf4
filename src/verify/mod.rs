//! Verifying one bundle on the caller's terms, offline and against the live server.

mod activity;
mod bundle;
mod first_reading;
mod kind;
pub mod live;
mod outcome;
mod recorded;
pub(crate) mod scope;
mod witness;

use std::path::PathBuf;
use std::sync::Arc;

pub use activity::{Activity, Agent};
pub use bundle::{Examined, examine};
pub(crate) use first_reading::FirstReading;
use jiff::Timestamp;
pub use kind::EvidenceKind;
pub use outcome::{BundleFacts, Outcome};
pub use recorded::{Drift, DriftKind, RecordedSession, is_by_upgrade};
pub(crate) use witness::WitnessLogs;

use crate::checks::Period;
use crate::checks::origin::{Anchor, Origin};
use crate::finding::Finding;
use crate::json::Digest;
use crate::judge::Grounds;
pub use crate::judge::{Approval, Write, WriteFate};
use crate::policy::Policy;
use crate::timestamp::Roots;
use crate::trueforge::Server;
use crate::trust::Dates;

/// The terms of a verification. All come from the caller, and none from the evidence.
#[derive(Clone)]
pub struct Terms {
    /// Whose word counts for where evidence came from.
    pub anchor: Anchor,
    /// What counts as a write, and the rules to check.
    pub policy: Policy,
    /// The server to compare with.
    pub live: Option<Server>,
    /// An earlier copy of the record, of which nothing may have been dropped or rewritten.
    pub previous: Option<PathBuf>,
    /// The time at which keys must be valid.
    pub now: Timestamp,
    /// The time-stamping authorities that count. With any, the evidence must be stamped.
    pub tsa: Option<Arc<Roots>>,
    /// What their stamps showed. A key must be valid when its signature was first stamped, instead of now.
    #[doc(hidden)]
    pub dates: Arc<Dates>,
    /// Fill in each outcome's `sha256`, which costs a second pass of hashing.
    pub digests: bool,
    /// What other projects' receipts are held to.
    #[doc(hidden)]
    pub receipts: ReceiptTerms,
    /// The other sessions, where several are verified together.
    #[doc(hidden)]
    pub period: Option<Arc<Period>>,
    /// Filled while they are judged alone, and drawn on once `period` is set.
    #[doc(hidden)]
    pub first_reading: Option<Arc<FirstReading>>,
    /// What [`Terms::with_witness`] read.
    #[doc(hidden)]
    pub witness: Option<Arc<WitnessLogs>>,
}

/// The terms that only other projects' receipts need.
#[derive(Debug, Clone, Default)]
pub struct ReceiptTerms {
    /// The model that a Need-to-Know session must have, if not the published one.
    pub model: Option<String>,
    /// The digest that its instructions must have, if not the published one.
    pub prompt: Option<Digest>,
    /// A bundle that must be that of a ForgeCanary receipt's session.
    pub session_bundle: Option<PathBuf>,
    /// The files being verified, among which that bundle may also be.
    pub companions: Vec<PathBuf>,
}

impl Terms {
    /// Offline, with no policy, as of now.
    pub fn new(anchor: Anchor) -> Self {
        Self {
            anchor,
            policy: Policy::default(),
            live: None,
            previous: None,
            now: Timestamp::now(),
            tsa: None,
            dates: Arc::default(),
            digests: false,
            receipts: ReceiptTerms::default(),
            period: None,
            first_reading: None,
            witness: None,
        }
    }

    /// Also checks the rules in `policy`.
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Also compares each session with what `server` holds now.
    pub fn with_live(self, server: Server) -> Self {
        Self { live: Some(server), ..self }
    }

    /// Also requires time stamps by these authorities, and judges each key at the first that covers its signature.
    pub fn with_tsa(self, roots: Roots) -> Self {
        Self { tsa: Some(Arc::new(roots)), ..self }
    }

    /// The share of these terms that the core needs.
    pub(crate) fn grounds(&self) -> Grounds<'_> {
        let witness = self.witness.as_deref().map(|logs| &logs.witnessed);
        Grounds {
            dates: self.tsa.is_some().then_some(&self.dates),
            period: self.period.as_deref(),
            witness,
            ..Grounds::new(&self.anchor, &self.policy, self.now)
        }
    }

    /// Holds against the acceptances whatever was found outside a session's own checks.
    pub(crate) fn accept(&self, outcome: &mut Outcome) {
        crate::checks::accept::apply(&self.policy, None, self.now, &mut outcome.judgement);
    }

    /// Settles the origin check, given what signatures showed and whether the server agreed.
    pub(crate) fn settle_origin(
        &self,
        outcome: &mut Outcome,
        signed: Result<Origin, Box<Finding>>,
        matches_server: bool,
    ) {
        outcome.origin = self.anchor.settle(signed, matches_server, &mut outcome.judgement);
    }
}
