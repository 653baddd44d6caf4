//! Other projects' evidence formats, lowered onto the trail and the checks.

mod beside;
mod forgecanary;
mod lowering;
pub mod maintainer;
pub mod need_to_know;
mod policy;
mod sessions;
mod shape;

use std::path::Path;

use beside::Beside;

use crate::checks::origin::{Origin, Signer, UNSIGNED};
use crate::error::{Error, Result};
use crate::finding::{Check, Code, Finding, Judgement, Verdict};
use crate::json::Json;
use crate::verify::{EvidenceKind, Outcome, Terms};

crate::finding::codes! {
    DAMAGED = "receipt-damaged", Integrity, Fail,
        "A file reads as another project's receipt, but is not valid JSON.",
        "Get the receipt again from its publisher; this copy was cut short or damaged.";
    KEY_REPEATED = "receipt-key-repeated", Integrity, Fail,
        "An object in a receipt has one key twice, so another reader could see other values than were verified.",
        "Get the receipt again from its publisher; this copy was altered.";
    POLICY_NOT_APPLIED = "policy-not-applied", Completeness, Unproven,
        "A policy has rules for a session, and this receipt came with no session to check them on.",
        "For ForgeCanary, add --live or --session-bundle. Otherwise verify the receipt without --policy, and its sessions' bundles with it.";
}

/// Every code that these formats can give.
pub fn codes() -> impl Iterator<Item = &'static Code> {
    [ALL, need_to_know::codes::ALL, forgecanary::codes::ALL, maintainer::codes::ALL].into_iter().flatten().copied()
}

/// A kind of file that another project issues. Each is one JSON object.
pub struct ReceiptFormat {
    pub kind: EvidenceKind,
    /// Texts that are all in the first part of such a file, by which a damaged or a long one is known.
    marks: &'static [&'static str],
    recognise: fn(Json<'_>) -> bool,
    verify: fn(&Terms, Json<'_>, &Beside, &mut Outcome) -> Result<(), ReceiptError>,
    /// The server holds enough of what it claims for a match to stand in for a signature.
    server_vouches: bool,
}

pub static NEED_TO_KNOW: ReceiptFormat = ReceiptFormat {
    kind: EvidenceKind::NeedToKnow,
    marks: &["\"receiptId\"", "\"contractHash\""],
    recognise: need_to_know::recognise,
    verify: need_to_know::verify,
    server_vouches: true,
};

static FORMATS: [&ReceiptFormat; 5] = [
    &NEED_TO_KNOW,
    &ReceiptFormat {
        kind: EvidenceKind::ForgeCanary,
        marks: &["\"caseId\"", "\"outcome\"", "\"trueforgeBaseUrl\""],
        recognise: forgecanary::recognise,
        verify: forgecanary::verify,
        server_vouches: true,
    },
    &ReceiptFormat {
        kind: EvidenceKind::MaintainerReceipt,
        marks: &["\"artifact_written\"", "\"corpus_manifest_sha256\""],
        recognise: maintainer::is_receipt,
        verify: maintainer::verify_receipt,
        server_vouches: false,
    },
    &ReceiptFormat {
        kind: EvidenceKind::MaintainerRun,
        marks: &["\"agent_capability_manifest_sha256\"", "\"authority\""],
        recognise: maintainer::is_index,
        verify: maintainer::verify_directory,
        server_vouches: false,
    },
    &ReceiptFormat {
        kind: EvidenceKind::MaintainerProposal,
        marks: &["\"AWAITING_HUMAN_APPROVAL\"", "\"REPLACE_EXACT_BYTES\""],
        recognise: maintainer::is_proposal,
        verify: maintainer::verify_proposal,
        server_vouches: false,
    },
];

impl ReceiptFormat {
    pub fn of(root: Json<'_>) -> Option<&'static Self> {
        FORMATS.into_iter().find(|format| (format.recognise)(root))
    }

    /// The format that a text is most likely in, where it is not whole enough to parse.
    pub fn marked_in(text: &str) -> Option<&'static Self> {
        FORMATS.into_iter().find(|format| format.is_marked_in(text))
    }

    pub fn is_marked_in(&self, text: &str) -> bool {
        self.marks.iter().all(|mark| text.contains(mark))
    }

    pub fn damaged(&self, name: &str, why: impl std::fmt::Display) -> Outcome {
        let mut outcome = Outcome::of(name, self.kind);
        outcome.judgement.add(Finding::new(&DAMAGED, format_args!("it is {why}")));
        outcome
    }

    /// `path` is where the file lies, and `listed_by` the trusted signer of a `SHA256SUMS` that lists it.
    pub fn verify(
        &self,
        terms: &Terms,
        name: &str,
        path: Option<&Path>,
        listed_by: Option<&Signer>,
        root: Json<'_>,
    ) -> Outcome {
        let mut outcome = Outcome::of(name, self.kind);
        if !shape::is_small(root) {
            let error = Error::new(format_args!("it is over the limit of {} JSON objects", shape::OBJECTS));
            return Outcome { error: Some(error), ..outcome };
        }
        let beside = Beside::new(path.and_then(Path::parent));
        let judged = shape::require(!root.holds_repeated_key(), &KEY_REPEATED, "an object in it has a duplicate key")
            .map_err(ReceiptError::from)
            .and_then(|()| (self.verify)(terms, root, &beside, &mut outcome));
        if let Err(error) = judged.or_else(|stop| stop.record(&mut outcome.judgement)) {
            return Outcome { error: Some(error), ..outcome };
        }
        let confirmed = self.server_vouches && outcome.judgement.checks().get(&Check::Live) == Some(&Verdict::Pass);
        let unsigned =
            || shape::fault(&UNSIGNED, "this format carries no signature, and no trusted SHA256SUMS lists the file");
        let signed = listed_by.cloned().map(Origin::Listed).ok_or_else(unsigned);
        terms.settle_origin(&mut outcome, signed, confirmed);
        outcome
    }
}

/// Why a verification went no further.
enum ReceiptError {
    /// The later checks rest on the one that found this.
    Found(Box<Finding>),
    Unjudged(Error),
}

impl ReceiptError {
    fn is(&self, code: &Code) -> bool {
        matches!(self, Self::Found(finding) if finding.code == code)
    }

    fn record(self, judgement: &mut Judgement) -> Result<()> {
        match self {
            Self::Found(finding) => {
                judgement.add(*finding);
                Ok(())
            }
            Self::Unjudged(error) => Err(error),
        }
    }
}

impl From<Box<Finding>> for ReceiptError {
    fn from(finding: Box<Finding>) -> Self {
        Self::Found(finding)
    }
}

impl From<Error> for ReceiptError {
    fn from(error: Error) -> Self {
        Self::Unjudged(error)
    }
}
