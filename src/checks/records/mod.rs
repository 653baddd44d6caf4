//! Checks on what the recorder saw for itself: signed decisions, and changes to what it had recorded.

mod notices;
mod served;
mod signatures;
mod signers;
mod statement;

pub use signers::{signed_by_approver, signers, signers_of, still_needed};
pub use statement::{Decision, SignedStatement, Statement, call_key};

use super::Catalog;
use crate::finding::Judgement;
use crate::policy::Policy;
use crate::trail::Trail;

crate::finding::codes! {
    SIGNATURE_MISSING = "approver-signature-missing", Approvals, Unproven,
        "A write was allowed, without the signatures that the policy asks for.",
        "Make decisions with `proofmark decide`, and verify the bundle that it wrote, or give the approvers' files with --decisions. If the key is an approver's, add it under [approvers].";
    SIGNATURE_INVALID = "approver-signature-invalid", Approvals, Fail,
        "The signature on a decision does not match what it signs.",
        "Distrust whatever wrote this bundle, and ask the approver what they decided.";
    STATEMENT_UNKNOWN = "approver-statement-unknown", Approvals, Unproven,
        "A decision is soundly signed, but says something that this version does not know.",
        "Upgrade Proofmark.";
    SIGNED_FOR_OTHER = "approver-signed-other", Approvals, Fail,
        "A signed decision names another session, call, tool, arguments or prior state than the evidence holds.",
        "Hold the release: what the approver was shown is not what was recorded.";
    DENIAL_OVERRIDDEN = "approver-overridden", Approvals, Fail,
        "An approver signed a denial, and the write was then allowed without their signature.",
        "Hold the release, review what the call changed, and find out who else can answer for this session.";
    SESSION_DELETED = "session-deleted", Completeness, Unproven,
        "The session vanished from the server while it was being recorded, so its last moments may be missing.",
        "Find out who deleted it. The bundle holds all that happened up to the recorder's last look.";
    HISTORY_REWRITTEN = "history-rewritten", Completeness, Fail,
        "The recorder saw a finished turn or one of its events change, move, appear or vanish on the server.",
        "TrueForge has no route that does this, so find out who has access to its database. The bundle keeps the earlier version.";
    HISTORY_MIGRATED = "history-migrated", Completeness, Unproven,
        "A finished turn or one of its events changed on a server that has been upgraded since, which may be why.",
        "Compare the server's copy, which the notice holds, with the entry named. The bundle keeps the earlier version.";
    STREAM_DIFFERS = "stream-differs", Completeness, Unproven,
        "An event that the server streamed is missing from the turn that it stored, or differs there.",
        "Compare the streamed event, which the notice holds, with the stored turn.";
    NOTICE_UNKNOWN = "notice-unknown", Completeness, Unproven,
        "The recorder noted something that this version does not know.",
        "Upgrade Proofmark.";
}

pub fn check(trail: &Trail, policy: &Policy, catalog: &Catalog<'_>, now: jiff::Timestamp, judgement: &mut Judgement) {
    signatures::check(trail, policy, catalog, now, judgement);
    notices::check(trail, catalog, judgement);
}
