//! The core's entry point: bytes, keys, a policy and the time go in, and a [`Verified`] comes out.
//!
//! Verifying has two steps. [`Unjudged::read`] checks the chain, the parts and the seal while it collects
//! the session's [`Account`]. [`Unjudged::judge`] then settles the origin and runs every check.

mod account;
mod grounds;
mod server_copy;
mod session;
mod writes;

use std::io::Read;

pub use account::{Account, Intake};
pub use grounds::Grounds;
pub use server_copy::ServerCopy;
pub use session::{Conclusion, conclude};
pub use writes::{Approval, Write, WriteFate};

use crate::bundle::witness::{Logged, Segment, SegmentReader};
use crate::bundle::{self, Entry, Intact, ReadError};
use crate::checks::origin::{Origin, Signer};
use crate::checks::{Watch, witness_log};
use crate::error::Result;
use crate::finding::{Check, Judgement, Verdict};
use crate::json::{Digest, Doc};
use crate::trail::{Keep, Trail};

/// Verifies one bundle. `Err` says that it was altered, or could not be read.
pub fn verify_bundle(grounds: Grounds<'_>, bundle: impl Read + Send) -> Result<Verified, ReadError> {
    let unjudged = Unjudged::read(&grounds.watch(), None, bundle, |_| (), |_, (), _| Ok(()))?;
    Ok(unjudged.judge(grounds, None, None))
}

/// A bundle whose chain, parts and seal are sound. Nothing is known yet of its origin or its conduct.
pub struct Unjudged {
    intact: Intact,
    account: Account,
    /// For a segment of a witness's log, whose account is empty.
    segment: Option<SegmentReader>,
}

impl Unjudged {
    /// Reads a bundle in one pass. Each entry is shown to `prepare` in parallel, and then to `observe` in order.
    /// That also gets the entry's record, if the bundle is a segment of a witness's log.
    ///
    /// `keep` is the content to leave in the trail, where the caller wants other than what the policy needs.
    pub fn read<'w, T>(
        watch: &'w Watch<'w>,
        keep: Option<Keep<'w>>,
        mut bundle: impl Read + Send,
        prepare: impl Fn(&Entry<'_>) -> T + Sync,
        mut observe: impl FnMut(&Entry<'_>, T, Option<Logged>) -> Result<()> + Send,
    ) -> Result<Self, ReadError> {
        let (mut intake, mut segment) = (Intake::new(watch, keep), None::<SegmentReader>);
        let intact = bundle::read_with(&mut bundle, &|entry| (watch.inspect(entry), prepare(entry)), &mut |entry,
                                                                                                           (
            noticed,
            prepared,
        )| {
            if let Some(segment) = segment.as_mut() {
                return observe(entry, prepared, segment.push(entry));
            }
            if entry.seq == 0 {
                segment = SegmentReader::after(entry);
            }
            intake.push_inspected(entry, noticed)?;
            observe(entry, prepared, None)
        })?;
        Ok(Self { intact, account: intake.finish(), segment })
    }

    pub fn intact(&self) -> &Intact {
        &self.intact
    }

    /// The trusted signature that covers this bundle: its own seal, or else that of a list which names it.
    pub fn signed(&self, grounds: Grounds<'_>, listed_by: Option<&Signer>) -> Result<Origin, Box<crate::Finding>> {
        let purpose = self.intact.header().made_by.purpose();
        let stamped = grounds.dates.and_then(|dates| {
            let signature = Digest::of(&*Doc::parse(self.intact.seal_line()).ok()?.root().text("signature")?);
            Some(dates.judged_at(signature, grounds.now))
        });
        let sealed =
            grounds.anchor.signer(self.intact.signer(), purpose, stamped.unwrap_or(grounds.now)).map(Origin::Sealed);
        sealed.or_else(|finding| listed_by.cloned().map(Origin::Listed).ok_or(finding))
    }

    /// `listed_by` is the trusted signer of a `SHA256SUMS` that lists these very bytes.
    pub fn judge(mut self, grounds: Grounds<'_>, listed_by: Option<&Signer>, server: Option<ServerCopy>) -> Verified {
        let mut judgement = Judgement::default();
        judgement.ran(Check::Integrity, []);
        judgement.rests_on_redacted(self.intact.withheld() > 0);
        let matches_server = server.as_ref().is_some_and(ServerCopy::matches);
        let origin = grounds.anchor.settle(self.signed(grounds, listed_by), matches_server, &mut judgement);
        grounds.dates.inspect(|dates| self.account.trail.date_decisions(dates));
        let Some(segment) = self.segment.map(|reader| reader.finish(&self.intact)) else {
            let conclusion = conclude(grounds, self.intact.header(), self.account, server, judgement);
            return Verified { intact: self.intact, origin, conclusion, segment: None };
        };
        judgement.ran(Check::Completeness, segment.as_ref().err().map(|entry| witness_log::illegible(*entry)));
        let conclusion = Conclusion::without_session(self.account.trail, judgement);
        Verified { intact: self.intact, origin, conclusion, segment: segment.ok() }
    }
}

/// A bundle on which every check has run. Only verifying gives one; its verdict may still be a fail.
pub struct Verified {
    intact: Intact,
    origin: Option<Origin>,
    conclusion: Conclusion,
    segment: Option<Segment>,
}

impl Verified {
    /// The worst result of any check.
    pub fn verdict(&self) -> Verdict {
        self.judgement().verdict()
    }

    /// The checks that ran and what they found.
    pub fn judgement(&self) -> &Judgement {
        &self.conclusion.judgement
    }

    /// What the origin check rests on, unless that is unproven.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// Each call to a tool that is not known to be read-only.
    pub fn writes(&self) -> &[Write] {
        &self.conclusion.writes
    }

    /// What it says of itself, if it is a segment of a witness's log.
    #[doc(hidden)]
    pub fn segment(&self) -> Option<&Segment> {
        self.segment.as_ref()
    }

    #[doc(hidden)]
    pub fn trail(&self) -> &Trail {
        &self.conclusion.trail
    }

    #[doc(hidden)]
    pub fn into_parts(self) -> (Intact, Option<Origin>, Conclusion) {
        (self.intact, self.origin, self.conclusion)
    }
}
