//! The ways in which a folder can fall short of being a server's whole record.

crate::finding::codes! {
    SCOPE_ALTERED = "scope-altered", Integrity, Fail,
        "SCOPE is not the statement that its signature covers.",
        "Get the folder again from its publisher.";
    HALF_CHANGED = "set-half-changed", Integrity, Unproven,
        "A recorder was stopped in the middle of a change, so the files could not be held to SHA256SUMS.",
        "Run `proofmark record --all` on the folder, which finishes the change.";
    SCOPE_UNREADABLE = "scope-unreadable", Completeness, Unproven,
        "The statement of scope is soundly signed, but in a form that this version does not know.",
        "Upgrade Proofmark.";
    SCOPE_UNFINISHED = "scope-unfinished", Completeness, Unproven,
        "The recorder has not yet been through the server's whole list of sessions.",
        "Run `proofmark record --all` on the folder to its end.";
    SCOPE_MISSING = "scope-missing", Completeness, Unproven,
        "The policy asks for the recorder's statement of scope, and none that counts covers this evidence.",
        "Verify the whole folder that `proofmark record --all` wrote, or its redacted copy, and trust the recorder's key.";
    SCOPE_STALE = "scope-stale", Completeness, Unproven,
        "The statement of scope is older than the policy allows.",
        "Run `proofmark record --all` on the folder again, or get a later copy.";
    TIME_NOT_RECORDED = "time-not-recorded", Completeness, Unproven,
        "The record starts or ends within the time that --since and --until ask about, or starts after the earlier copy ends.",
        "Ask for a copy that holds that time, such as one from before the record was pruned.";
    SESSION_LEFT_OUT = "session-left-out", Completeness, Unproven,
        "The recorder states a bundle that the folder does not hold, or not in that version.",
        "Get the whole folder from its publisher. Old sessions are taken out with `proofmark prune`.";
    SESSION_UNREAD = "session-unread", Completeness, Unproven,
        "The server listed a session of which the recorder has no bundle.",
        "Mend what the recorder reported, and run `proofmark record --all` again.";
    SESSION_BEHIND = "session-behind", Completeness, Unproven,
        "The recorder could not bring a session's bundle up to date.",
        "Mend what the recorder reported, and run `proofmark record --all` again.";
    SESSION_ANEW = "session-recorded-anew", Completeness, Unproven,
        "A session's bundle was removed or pruned, and recorded again, so what only the recorder had seen of it is lost.",
        "Find out who removed it. Verify the earlier bundle from a backup, or accept this finding.";
    SESSION_UNRECORDED = "live-session-unrecorded", Live, Unproven,
        "The server has sessions within the statement's filters that the record lacks.",
        "Run `proofmark record --all` on the folder again, or get a later copy.";
    RECORD_DROPPED = "record-dropped", Completeness, Fail,
        "A session or another file of the earlier record is not in this one, and was not pruned.",
        "Keep the earlier record, and ask the publisher what became of what is missing.";
    RECORD_REWRITTEN = "record-rewritten", Completeness, Fail,
        "A session's bundle does not start with all the entries that it had in the earlier record.",
        "Keep the earlier record: the two are different accounts of one session.";
    PREVIOUS_UNUSABLE = "previous-unusable", Completeness, Unproven,
        "The two records could not be compared: one is altered or unreadable, or the earlier has no trusted signer.",
        "Verify each alone to see why.";
}
