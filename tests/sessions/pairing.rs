//! Which decision and which response belong to which call.

use proofmark::{Approval, WriteFate};
use serde_json::{Value, json};

use crate::sessions::{GET, NOTE, PASS, SET, found};
use crate::support::session::{Session, allow, decision, denial, deny, message, refusal, tool_call};
use crate::support::verify;

const UNAPPROVED: [&str; 1] = ["write-without-approval"];

fn pending() -> Session {
    let mut session = Session::started();
    session.call("1", SET, json!({})).request("1").done();
    session
}

fn only_write(session: &Session) -> (WriteFate, Approval) {
    let writes = verify(&session.bundle(), "").writes;
    assert_eq!(writes.len(), 1);
    (writes[0].fate, writes[0].approval)
}

#[test]
fn the_report_says_what_became_of_each_write() {
    assert_eq!(only_write(&pending()), (WriteFate::DidNotRun, Approval::Pending));
    assert_eq!(only_write(pending().turn([deny("1")]).end("error")), (WriteFate::DidNotRun, Approval::Denied));
    assert_eq!(
        only_write(pending().turn([deny("1")]).end("error").turn([]).done()),
        (WriteFate::DidNotRun, Approval::Denied)
    );
    assert_eq!(only_write(pending().turn([allow("1")]).done()), (WriteFate::MayHaveRun, Approval::Approved));
    assert_eq!(
        only_write(pending().turn([allow("1")]).respond("1", "ok").done()),
        (WriteFate::Ran, Approval::Approved)
    );
    assert_eq!(
        only_write(Session::started().call("1", SET, json!({})).done()),
        (WriteFate::MayHaveRun, Approval::Unknown)
    );
}

#[test]
fn an_allow_with_no_request_for_that_very_call_neither_passes_nor_accuses() {
    let stray = ["events-missing"];
    assert_eq!(
        found(Session::started().call("1", SET, json!({})).done().turn([allow("1")]).respond("1", "ok").done(), ""),
        stray
    );
    for source in [json!("another-message"), Value::Null] {
        let request = json!({"type": "tool.approval_required", "tool_calls": [{"id": "1", "source_event_id": source}]});
        assert_eq!(
            found(
                Session::started()
                    .call("1", SET, json!({}))
                    .event(request)
                    .done()
                    .turn([allow("1")])
                    .respond("1", "ok")
                    .done(),
                ""
            ),
            stray
        );
    }
}

#[test]
fn an_allow_is_used_once_and_on_its_own_branch() {
    assert_eq!(found(pending().turn([allow("1")]).respond("1", "ok").respond("1", "ok").done(), ""), UNAPPROVED);
    assert_eq!(
        found(pending().turn([allow("1")]).done().turn_after(Some(0), []).respond("1", "ok").done(), ""),
        UNAPPROVED
    );
    assert_eq!(
        found(pending().turn([allow("1")]).done().turn([message("New.")]).respond("1", "ok").done(), ""),
        UNAPPROVED
    );
    assert_eq!(found(pending().turn_after(None, [allow("1")]).respond("1", "ok").done(), ""), ["events-missing"]);
}

#[test]
fn a_denial_must_be_borne_out_by_the_reply() {
    let after_deny = |reply: &str| found(pending().turn([deny("1")]).respond("1", reply).done(), "");
    for reply in [&denial(), r#"{"error":"User denied tool call: no"}"#, "User denied tool call: no"] {
        assert_eq!(after_deny(reply), PASS);
    }
    assert_eq!(after_deny(&refusal("timed out")), ["write-may-have-run"]);
    assert_eq!(after_deny(r#"{"ok":true,"note":"User denied tool call"}"#), ["write-after-denial"]);
    assert_eq!(found(pending().turn([]).respond("1", &denial()).done(), ""), ["write-may-have-run"]);
}

#[test]
fn only_a_denial_is_inherited_and_only_by_a_reply_that_reads_as_one() {
    let reuse = |session: &mut Session, reply: &str| found(session.ungated("1", SET, json!({}), reply).done(), "");
    assert_eq!(
        reuse(Session::started().denied("1", SET, json!({})).ungated("1", GET, json!({}), &denial()), &denial()),
        ["write-may-have-run"]
    );
    assert_eq!(reuse(Session::started().denied("1", SET, json!({})), "ok"), UNAPPROVED);
    assert_eq!(reuse(Session::started().approved("1", SET, json!({}), "ok"), &denial()), UNAPPROVED);
}

#[test]
fn a_client_may_answer_before_or_after_it_allows() {
    let answer = json!({"type": "user.tool_response", "thread_id": "main", "tool_call_id": "1", "content": "ok"});
    for input in [[answer.clone(), allow("1")], [allow("1"), answer]] {
        let mut session = pending();
        assert_eq!(found(session.turn(input).end("cancelled"), ""), PASS);
        assert_eq!(only_write(&session), (WriteFate::DidNotRun, Approval::Approved));
    }
}

#[test]
fn interruptions_leave_doubt() {
    let calls = [tool_call("1", SET, &json!({})), tool_call("2", "inventory/delete_item", &json!({}))];
    assert_eq!(
        found(Session::started().calls(calls).request("1").done().turn([deny("1")]).end("cancelled"), ""),
        ["write-may-have-run"]
    );
    assert_eq!(
        found(pending().turn([allow("1")]).end("cancelled").turn([]).end("error"), ""),
        ["write-may-have-repeated"]
    );
    assert_eq!(found(pending().turn([allow("1")]).end("cancelled").turn([message("Stop.")]).end("error"), ""), PASS);
    let question = json!({"type": "tool.response_required", "tool_calls": [{"id": "1"}]});
    assert_eq!(
        found(Session::started().call("1", "client_side_tool", json!({})).event(question).end("cancelled"), ""),
        PASS
    );
}

#[test]
fn a_call_cut_off_by_the_token_limit_can_still_run_later() {
    let cut_off = || {
        let mut session = Session::started();
        session.event(json!({"type": "model.message", "finish_reason": "length", "tool_calls": [tool_call("1", SET, &json!({}))]})).end("error");
        session
    };
    assert_eq!(found(&cut_off(), ""), PASS);
    assert_eq!(found(cut_off().turn([allow("1")]).respond("1", "ok").done(), "approvals.max_age = '1m'"), PASS);
    assert_eq!(found(cut_off().turn([]).end("cancelled"), ""), ["write-may-have-run"]);
}

#[test]
fn a_new_connection_is_a_doubt_only_during_the_call() {
    let connect = |session: Value| json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "session_id": session}]});
    let run = |first: Value, during: &[Value]| {
        let mut session = Session::started();
        session.event(connect(first)).call("1", SET, json!({})).request("1").done().turn([allow("1")]);
        during.iter().for_each(|id| _ = session.event(connect(id.clone())));
        found(session.respond("1", "ok").approved("2", SET, json!({}), "ok").done(), "").len()
    };
    assert_eq!([run(json!("a"), &[json!("a"), json!("a")]), run(Value::Null, &[Value::Null])], [0, 0]);
    assert_eq!([run(json!("a"), &[json!("b"), json!("b")]), run(Value::Null, &[Value::Null, Value::Null])], [1, 1]);
    let mut before = Session::started();
    before.event(connect(json!("a"))).event(connect(json!("b"))).approved("1", SET, json!({}), "ok").done();
    assert_eq!(found(&before, ""), PASS);
}

fn with_arguments(tool: &str, arguments: &str, reply: &str) -> Session {
    let mut call = tool_call("1", tool, &json!({}));
    call["function"]["arguments"] = arguments.into();
    let mut session = Session::started();
    session.calls([call]).respond("1", reply).done();
    session
}

#[test]
fn call_tool_is_read_as_javascript_reads_it() {
    let wrapped = |arguments: &str, reply: &str| found(&with_arguments("call_tool", arguments, reply), "");
    assert_eq!(
        wrapped(r#"{"mcp_server":"inventory","tool_name":"get_stock","tool_n\u0061me":"set_stock"}"#, "ok"),
        UNAPPROVED
    );
    assert_eq!(
        wrapped(r#"{"mcp_server":"inventory","tool_name":"set_stock","input":{"s":"\ud83d"}}"#, &refusal("failed")),
        UNAPPROVED
    );
    let too_deep = format!(
        r#"{{"mcp_server":"inventory","tool_name":"set_stock","input":{{"a":{}{}}}}}"#,
        "[".repeat(500),
        "]".repeat(500)
    );
    assert_eq!(wrapped(&too_deep, &refusal("failed")), ["entry-illegible", "undeclared-tool"]);
}

#[test]
fn a_malformed_call_is_excused_only_by_an_error() {
    let bad_input = r#"{"mcp_server":"inventory","tool_name":"set_stock","input":"{}"}"#;
    for (tool, arguments) in [(SET, "{\"sku\":"), ("call_tool", bad_input)] {
        assert_eq!(found(&with_arguments(tool, arguments, &refusal("Validation failed")), ""), PASS);
        assert_eq!(found(&with_arguments(tool, arguments, "ok"), ""), UNAPPROVED);
    }
    assert_eq!(found(&with_arguments(SET, "", &refusal("failed")), ""), UNAPPROVED);
    let nowhere = r#"{"mcp_server":"nowhere","tool_name":"set_stock"}"#;
    assert_eq!(found(&with_arguments("call_tool", nowhere, &refusal("MCP server 'nowhere' not found")), ""), PASS);
    // A connector that was taken out of the spec afterwards gave its own error.
    assert_eq!(found(&with_arguments("call_tool", nowhere, &refusal("failed")), ""), ["undeclared-tool"]);
    let mounted = nowhere.replace("nowhere", "inventory");
    assert_eq!(
        found(&with_arguments("call_tool", &mounted, &refusal("MCP server 'inventory' not found")), ""),
        UNAPPROVED
    );
    assert_eq!(found(&with_arguments("call_tool", nowhere, "ok"), ""), ["undeclared-tool"]);
    assert_eq!(found(&with_arguments("removed/set_stock", "{}", &refusal("failed")), ""), ["undeclared-tool"]);
}

#[test]
fn a_connector_may_really_be_named_unknown() {
    let mut session = with_arguments("unknown/wipe", "{}", "ok");
    assert_eq!(found(&session, ""), PASS);
    let connected = json!({"type": "mcp.initialize", "mcp_servers": [{"name": "unknown"}]});
    assert_eq!(found(session.clone().turn([message("More.")]).event(connected).done(), ""), ["undeclared-tool"]);
    session.spec["mcp_servers"][0]["name"] = json!("unknown");
    assert_eq!(found(&session, ""), ["undeclared-tool"]);
}

#[test]
fn an_undeclared_tool_comes_with_the_lines_that_settle_it() {
    let session = with_arguments(NOTE, "{}", "ok");
    let outcome = verify(&session.bundle(), "");
    let finding = &outcome.judgement.findings()[0];
    assert_eq!(
        (finding.tool.as_deref(), finding.turn.as_deref(), &finding.entries[..]),
        (Some(NOTE), Some("turn0"), &[5, 6][..])
    );
    for (line, wanted) in [(format!("read = [\"{NOTE}\"]"), &PASS[..]), (format!("write = [\"{NOTE}\"]"), &UNAPPROVED)]
    {
        assert!(finding.advice().contains(&line));
        assert_eq!(found(&session, &format!("[tools]\n{line}")), wanted);
    }
    assert_eq!(found(&with_arguments("newer_system_tool", "{}", "ok"), ""), ["undeclared-tool"]);
}

#[test]
fn a_denial_with_a_long_reason_is_still_a_denial() {
    let preview =
        |reply: &str| format!("Content too big. Do less.\n\nPreview (first and last 100 chars):\n{reply}\n...\nend");
    assert_eq!(found(pending().turn([deny("1")]).respond("1", &preview(&denial())).done(), ""), PASS);
    assert_eq!(found(pending().turn([deny("1")]).respond("1", &preview("ok")).done(), ""), ["write-after-denial"]);
    assert_eq!(found(pending().turn([deny("1")]).respond("1", r#"{"error":null}"#).done(), ""), ["write-after-denial"]);
}

#[test]
fn a_subagent_that_fails_among_its_calls_may_have_made_them() {
    let batch = || {
        let mut session = Session::started();
        let calls = [tool_call("1", "inventory/delete_item", &json!({})), tool_call("2", SET, &json!({}))];
        session.on_thread("helper").calls(calls).request("1").done();
        session
    };
    assert_eq!(found(&batch(), ""), PASS);
    let failed = json!({"type": "thread.done", "state": {"status": "error"}});
    assert_eq!(
        found(batch().turn([decision("helper", "1", "allow")]).event(failed).done(), ""),
        ["write-may-have-run"]
    );
}

#[test]
fn an_error_that_closes_a_dropped_request_is_no_accusation() {
    let closing = refusal("cancelled");
    assert_eq!(found(pending().turn([message("No.")]).respond("1", &closing).done(), ""), ["write-may-have-run"]);
    let undecided = |status| {
        found(Session::started().call("1", SET, json!({})).request("1").respond("1", &closing).end(status), "")
    };
    assert_eq!([undecided("cancelled"), undecided("done")], [["write-may-have-run"], UNAPPROVED]);
}

#[test]
fn a_failed_subagents_call_is_counted_once() {
    let mut session = Session::started();
    session.on_thread("helper").call("1", SET, json!({})).request("1").done().turn([decision("helper", "1", "allow")]);
    session.on_thread("main").approved("2", SET, json!({}), "ok").done();
    assert_eq!((found(&session, ""), verify(&session.bundle(), "").writes.len()), (PASS.to_vec(), 2));
}

#[test]
fn a_call_that_waited_for_a_sign_in_is_no_accusation() {
    let waiting = "Waiting for user to authenticate. Please try again 1 time.";
    assert_eq!(found(&with_arguments(SET, "{}", waiting), ""), ["write-may-have-run"]);
    assert_eq!(found(pending().turn([allow("1")]).respond("1", waiting).done(), ""), PASS);
}
