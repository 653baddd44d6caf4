//! What holding a session against a witness's log can find.

crate::finding::codes! {
    WRITE_UNAPPROVED = "witness-write-unapproved", Witness, Fail,
        "The witness saw a write from this session that had no allow.",
        "Hold the release and review what the call changed. Then gate the tool in the agent's spec, or run the witness with --enforce.";
    WRITE_REPEATED = "witness-write-repeated", Witness, Fail,
        "The witness saw a write arrive again on an allow that was already spent.",
        "Hold the release and review what the second call changed. Run the witness with --enforce, which refuses a repeat.";
    ARGUMENTS_DIFFER = "witness-arguments-differ", Witness, Fail,
        "A write reached its connector with other arguments than the events hold.",
        "Hold the release. The server sent something other than what was approved, or its events were altered.";
    RESULT_DIFFERS = "witness-result-differs", Witness, Fail,
        "The events hold another result for a call than its connector gave.",
        "Hold the release. The server changed the result, or its events were altered.";
    WRITE_OWNER_UNKNOWN = "witness-write-owner-unknown", Witness, Fail,
        "The witness saw a write that had no allow, and several sessions could have made it.",
        "Hold the release and review what the call changed. Preload one tool of the connector, so that every session stores its MCP session id.";
    WRITE_UNATTRIBUTED = "witness-write-unattributed", Witness, Unproven,
        "The witness saw a write that this session could have made, on an MCP session whose id no session stored.",
        "Verify the server's whole record together. Preload one tool of the connector, so that every session stores its MCP session id.";
    WRITE_UNACCOUNTED = "witness-write-unaccounted", Witness, Unproven,
        "The witness saw a write that no session in the server's record accounts for.",
        "Find out who else can reach the witness, and whether a session was deleted before it was recorded.";
    WRITE_NOT_RECORDED = "witness-write-not-recorded", Witness, Unproven,
        "The witness saw a write from this session at a time of which the evidence lacks events.",
        "Record the session again. If the server has no turn at that time, its events were altered.";
    WRITE_DECLINED = "witness-write-declined", Witness, Unproven,
        "The MCP server answered a write with HTTP 404 or 400, or a request for input, so that it may have run without an allow of its own.",
        "If the server never carries out a call that it answers so, as MCP intends, accept this code in the policy.";
    WRITE_UNCLEAR = "witness-write-unclear", Witness, Unproven,
        "The witness saw a write that cannot be tied to an allow, and is not shown to have run without one.",
        "Look the call up in the witness's log, and ask the tool's own server what came of it.";
    UNDECLARED_CALL = "witness-undeclared-call", Witness, Unproven,
        "The witness saw a call with no allow of its own, and nothing says whether its tool writes.",
        "List the tool under read or write in the policy's [tools] table.";
    CALL_UNSEEN = "witness-call-unseen", Witness, Unproven,
        "The events say that a call ran, and the witness saw nothing of it: it went round the witness.",
        "Point the connector at the witness, and let nothing else reach the MCP server.";
    NOT_COVERED = "witness-does-not-cover", Witness, Unproven,
        "The witness's log does not cover a turn of the session, so it shows nothing of what that turn sent.",
        "Pass --witness with the witness's whole folder, copied after the session ended, and trust the witness's key.";
    CONTENT_WITHHELD = "witness-content-withheld", Witness, Unproven,
        "Arguments or results are withheld from the session or the witness's log, so the two cannot be compared.",
        "Ask for both before redaction.";
}
