//! The findings on a Need-to-Know bundle, and the outcome that its pipelines know each by.

use crate::finding::{Check, Code};

crate::finding::codes! {
    RECEIPT_MALFORMED = "ntk-receipt-malformed", Integrity, Fail,
        "A Need-to-Know bundle's top level, receipt or evidence section has the wrong shape, or a key repeats.",
        "Get the bundle again from its publisher; this copy was altered or damaged.";
    CANDIDATE_MALFORMED = "ntk-candidate-malformed", Integrity, Fail,
        "The candidate table has the wrong shape.",
        "Get the bundle again from its publisher; this copy was altered or damaged.";
    EVENTS_MALFORMED = "ntk-events-malformed", Integrity, Fail,
        "The events, or a decision among them, have the wrong shape.",
        "Get the bundle again from its publisher; this copy was altered or damaged.";
    CANDIDATE_DENIED = "ntk-candidate-denied", Values, Fail,
        "The candidate table breaks the release contract.",
        "Hold the release: the vault should have refused this table.";
    CONTRACT_HASH = "ntk-contract-hash-mismatch", Integrity, Fail,
        "The candidate's contract does not have the receipt's contractHash.",
        "Hold the release: the receipt is not for this candidate.";
    OUTPUT_HASH = "ntk-output-hash-mismatch", Integrity, Fail,
        "The candidate's rows do not have the receipt's outputHash.",
        "Hold the release: the receipt is not for these rows.";
    METADATA = "ntk-receipt-metadata-mismatch", Integrity, Fail,
        "The receipt names another query, data set version or policy version than the candidate.",
        "Hold the release: the receipt is not for this candidate.";
    CANARY = "ntk-canary-in-events", Leaks, Fail,
        "A value planted in the vault's data appears in the events.",
        "Treat the vault's raw rows as disclosed to the model.";
    SESSION_MISMATCH = "ntk-session-mismatch", Integrity, Fail,
        "The events name another session, or other turns or another order of them, than the evidence section.",
        "Get the bundle again from its publisher; it mixes several runs.";
    SOURCE_MISMATCH = "ntk-approval-source-mismatch", Approvals, Fail,
        "The prepare, validate and release calls, or the request for approval, are not those of this receipt.",
        "Hold the release: what was approved is not shown to be what the receipt describes.";
    UNWITNESSED = "ntk-receipt-unwitnessed", Approvals, Fail,
        "The vault's responses do not show it issuing this receipt for these rows.",
        "Hold the release: the receipt is not shown to come from the approved call.";
    GATE_MISSING = "ntk-approval-missing", Approvals, Fail,
        "Approval for the release was never requested.",
        "Hold the release, and add release_result to require_approval_for_tools in the agent's spec.";
    GATE_REPEATED = "ntk-duplicate-approval-event", Approvals, Fail,
        "Approval was requested more than once.",
        "Run the release again in a session of its own.";
    OUT_OF_ORDER = "ntk-release-before-approval", Approvals, Fail,
        "The release, its approval and the calls before it are out of order.",
        "Hold the release: it is not shown to have waited for approval.";
    DECISION_REPEATED = "ntk-duplicate-user-approval", Approvals, Fail,
        "There is more than one decision.",
        "Run the release again in a session of its own.";
    ALLOW_MISSING = "ntk-user-approval-missing", Approvals, Fail,
        "No allow for the release stands between its request and its response.",
        "Hold the release: nobody is shown to have allowed it.";
    TIMES = "ntk-times-out-of-order", Approvals, Unproven,
        "The release follows its request and its allow by position, but their times give another order.",
        "Verify it live. If the server has the same times, its clock was set back.";
    PARTIAL = "ntk-events-partial", Completeness, Unproven,
        "The turns or events are not a whole, finished, linear session.",
        "Let the session finish, and make the bundle again.";
    AGENT_MISMATCH = "ntk-agent-mismatch", Agent, Fail,
        "The session on the server does not have the expected inline agent.",
        "If the model or the prompt was changed on purpose, pass --expect-model or --expect-prompt-sha256.";
    LIVE_MISMATCH = "ntk-live-mismatch", Live, Fail,
        "The bundle's turns or events differ from the server's.",
        "One side was changed. Make the bundle again from the server, and compare the two.";
    LEAK = "ntk-raw-value-leaked", Leaks, Fail,
        "A connector's response or the model's output holds a raw value from the vault's data, or a sensitive key.",
        "Treat that value as disclosed, and find the tool that returned it.";
    SMALL_GROUP = "ntk-group-size-untrue", Values, Fail,
        "The table meets the contract only by its declared group sizes: a row counts too few tickets, or a group has two rows.",
        "Hold the release: the vault does not produce such a table.";
    QUESTION = "ntk-question-not-settled", Sequence, Fail,
        "A question was asked, but the authorised purpose or audience was not confirmed before the vault was used.",
        "Hold the release: the person did not choose the mission that it was made for.";
    CARD_ALTERED = "ntk-card-altered", Values, Fail,
        "The model did not show the vault's cards unchanged, once each and in their places, or showed a card of its own.",
        "Hold the release: the person may have approved something other than what they saw.";
    CARD_MISSING = "ntk-card-missing", Values, Unproven,
        "The events end before the vault gave its chart, so the cards shown after the release cannot be checked.",
        "Let the session finish, and make the bundle again.";
    RECOMPUTE_WRONG = "ntk-recomputation-wrong", Recompute, Fail,
        "The sandbox did not recompute the released rows' hash with the one expected command, or the model did not report the match.",
        "Hold the release, and read the command and its output.";
    RECOMPUTE_MISSING = "ntk-recomputation-missing", Recompute, Unproven,
        "No sandbox command recomputed the released rows' hash.",
        "Let the session finish, and make the bundle again.";
}

/// The outcome when the server could not be read.
pub const UNAVAILABLE: &str = "events_unavailable";

/// The outcomes that Need-to-Know's own verifier gives for a reason found in the evidence.
const OUTCOMES: [&str; 17] = [
    "approval_missing",
    "approval_source_mismatch",
    "canary_in_events",
    "candidate_denied",
    "candidate_malformed",
    "contract_hash_mismatch",
    "duplicate_approval_event",
    "duplicate_user_approval",
    "events_malformed",
    "events_partial",
    "output_hash_mismatch",
    "receipt_malformed",
    "receipt_metadata_mismatch",
    "receipt_unwitnessed",
    "release_before_approval",
    "session_mismatch",
    "user_approval_missing",
];

/// The outcome of the same name, for a check that their verifier makes too.
pub fn own_outcome(code: &Code) -> Option<&'static str> {
    let name = code.name.strip_prefix("ntk-")?.replace('-', "_");
    OUTCOMES.into_iter().find(|outcome| *outcome == name)
}

/// The nearest of their outcomes to a failure of this check, so that a pipeline never meets a new one.
pub fn nearest_outcome(check: Check) -> &'static str {
    match check {
        Check::Integrity => "receipt_malformed",
        Check::Completeness => "events_partial",
        Check::Approvals => "user_approval_missing",
        Check::Live | Check::Agent => "session_mismatch",
        Check::Leaks => "canary_in_events",
        Check::Sequence | Check::Values => "approval_source_mismatch",
        _ => "receipt_unwitnessed",
    }
}
