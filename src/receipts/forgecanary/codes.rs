//! The findings on a ForgeCanary receipt.

crate::finding::codes! {
    MALFORMED = "forgecanary-malformed", Integrity, Fail,
        "A ForgeCanary receipt lacks a member, has an unknown one, or has one of the wrong type.",
        "Get the receipt again from its publisher; this copy was altered or damaged.";
    HASH = "forgecanary-hash-mismatch", Integrity, Fail,
        "The receipt's content does not have its receiptHash.",
        "Get the receipt again from its publisher; this copy was altered or damaged.";
    CONTRADICTION = "forgecanary-contradiction", Integrity, Fail,
        "The receipt contradicts itself: its outcome, its history of decisions or its jobs do not add up.",
        "Hold the release: ForgeCanary does not issue such a receipt.";
    ARGUMENTS = "forgecanary-arguments-mismatch", Values, Fail,
        "The call that was decided on is not the activation that was reviewed.",
        "Hold the release: the decision does not cover this schema, evidence and state.";
    STATE = "forgecanary-state-mismatch", State, Fail,
        "State changed on a denial or between decisions, or an allow changed something other than the adapter alone.",
        "Hold the release, and find what else reached the control or the candidate server.";
    NOT_STOCK = "forgecanary-not-stock", Values, Unproven,
        "A hash is not the one that ForgeCanary's stock fixture gives: the receipt was altered, or the fixture differs.",
        "Ask the publisher for the schema, the oracle's results and the states behind the hashes.";
    EARLIER_SHAPE = "forgecanary-checks-skipped", Completeness, Unproven,
        "The receipt has the earlier shape, which lacks what some checks need. Deleting members gives the same shape.",
        "Run the case again with a current ForgeCanary.";
    REPLAY = "forgecanary-replay-mismatch", Protocol, Fail,
        "The session's events do not show the replays that the receipt reports, or show other calls to a connector.",
        "Hold the release, and read the turn named.";
    HISTORY = "forgecanary-history-mismatch", Approvals, Fail,
        "The session's events do not show the decisions that the receipt reports, or show more.",
        "Hold the release, and compare approvalHistory with the session's writes.";
    NOT_SHOWN = "forgecanary-events-lacking", Completeness, Unproven,
        "The session's events lack, or withhold, something that the receipt reports, or go on past it.",
        "Record the session again, and verify the case's latest receipt with that bundle unredacted.";
}
