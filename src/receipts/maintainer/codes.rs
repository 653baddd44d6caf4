//! The findings on an Integration Maintainer run.

crate::finding::codes! {
    MALFORMED = "maintainer-malformed", Integrity, Fail,
        "A file of an Integration Maintainer run has the wrong shape, or is not in the project's canonical form.",
        "Get the run again from its publisher; this copy was altered or damaged.";
    LINK = "maintainer-link-broken", Integrity, Fail,
        "A file does not have the hash that the run gives for it.",
        "Get the run again from its publisher, with its bytes and line endings unchanged.";
    CONTRADICTION = "maintainer-contradiction", Integrity, Fail,
        "The run's records contradict each other.",
        "Distrust the run: the harness does not write such records.";
    FILE_MISSING = "maintainer-file-missing", Completeness, Unproven,
        "A file that the run names is not in the run's own folder, so the checks that need it were not made.",
        "Copy the file into that folder, and verify the run by its path.";
    FINDING = "maintainer-finding-inadmissible", Values, Fail,
        "The model's answer breaks a rule: its shape, a reference to the prior, a quotation, or the bounds of its repair.",
        "Disregard the finding and its proposal.";
    OUTSIDE_SCHEMA = "maintainer-proposal-outside-schema", Values, Unproven,
        "The proposal breaks a limit of its schema that the project's own validator does not apply.",
        "Read the proposal, and have it issued again within the limits.";
    JUDGMENT = "maintainer-judgment-not-established", Sequence, Fail,
        "The judgment session did something other than read the clock once and answer, or its record says otherwise than its events.",
        "Disregard the findings: the model may have had help.";
    CLOCKS = "maintainer-times-disagree", Sequence, Unproven,
        "The times in the run's session ids are far from the time at which it says it ran.",
        "Ask the publisher whether these are the run's sessions.";
    NOT_VERIFIED = "maintainer-candidate-not-verified", Recompute, Unproven,
        "This is the record of a run whose repair was not verified in the sandbox.",
        "Fix what stopped the run, and run it again. Do not apply its repair on this evidence.";
    UNVERIFIED_PROPOSAL = "maintainer-proposal-unverified", Recompute, Fail,
        "There is a proposal, but the sandbox's record does not show a verified run.",
        "Do not apply the proposal.";
    OTHER_CANDIDATE = "maintainer-artifact-mismatch", Recompute, Fail,
        "What the sandbox was given or ran is not the repair that the finding and the proposal describe.",
        "Do not apply the proposal.";
    LIVE = "maintainer-live-mismatch", Live, Fail,
        "The run's sessions on the server do not show the answer or the sandbox's result that it reports.",
        "One side was changed. Record both sessions, and read them.";
}
