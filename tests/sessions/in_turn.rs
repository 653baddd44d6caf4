//! TrueForge 0.185 and later, as its SDK types and guides describe it: a turn pauses in place, and
//! decisions and standing approvals are events.

use jiff::SignedDuration;
use proofmark::{Approval, WriteFate};
use serde_json::{Value, json};

use crate::sessions::{PASS, SET, found, update};
use crate::support::session::{Session, allow, decision, denial, deny, message, tool_call};
use crate::support::verify;

const ACCEPT: &str = "[approvals]\nstanding = \"accept\"";
const REFUSE: &str = "[approvals]\nstanding = \"refuse\"";

fn paused() -> Session {
    let mut session = Session::started();
    session.call("1", SET, json!({})).request("1").event(update("paused"));
    session
}

fn grant(key: &str, tool: &str, terms: Value) -> Value {
    json!({"type": "user.tool_approval_policy", "thread_id": null, "policies": [{"server_name": "inventory", "name": tool, key: terms}]})
}

fn for_session() -> Value {
    json!({"type": "allow_session"})
}

#[test]
fn a_decision_inside_the_turn_counts() {
    let mut session = paused();
    session.event(allow("1")).event(update("running")).respond("1", "ok").done();
    assert_eq!(found(&session, ""), PASS);
    let write = &verify(&session.bundle(), "").writes[0];
    assert_eq!(
        (write.approval, write.delay_ms, write.entry, write.approval_entry),
        (Approval::Approved, Some(2000), 5, Some(8))
    );
    assert_eq!(found(paused().event(deny("1")).respond("1", &denial()).done(), ""), PASS);
}

#[test]
fn a_decision_that_is_late_or_for_another_thread_does_not() {
    let wrong = ["events-missing", "write-without-approval"];
    assert_eq!(found(paused().respond("1", "ok").event(allow("1")).done(), ""), wrong);
    assert_eq!(found(paused().event(decision("other", "1", "allow")).respond("1", "ok").done(), ""), wrong);
    assert_eq!(found(paused().event(deny("1")).respond("1", "ok").done(), ""), ["write-after-denial"]);
}

#[test]
fn a_paused_turn_is_unfinished_and_a_cancelled_one_ran_nothing() {
    assert_eq!(found(&paused(), ""), ["turn-unfinished"]);
    assert_eq!(found(paused().end("cancelled").turn([message("Never mind.")]).done(), ""), PASS);
}

#[test]
fn one_session_can_hold_both_protocols() {
    let mut session = Session::started();
    session
        .approved("1", SET, json!({}), "ok")
        .call("2", SET, json!({}))
        .request("2")
        .event(allow("2"))
        .respond("2", "ok")
        .done();
    assert_eq!(found(&session, ""), PASS);
}

#[test]
fn a_standing_approval_is_unproven_until_the_policy_says() {
    for key in ["policy", "action"] {
        let mut session = paused();
        session.event(grant(key, "set_stock", for_session())).respond("1", "ok").done();
        session.turn([message("Again.")]).on_thread("helper").ungated("2", SET, json!({}), "ok").done();
        assert_eq!(found(&session, ""), ["standing-approval"]);
        assert_eq!(found(&session, ACCEPT), PASS);
        assert_eq!(found(&session, REFUSE), ["standing-approval-refused"]);
    }
}

#[test]
fn a_standing_approval_covers_only_its_tool_its_branch_and_what_follows() {
    let granted = || grant("policy", "set_stock", for_session());
    let mut other_tool = Session::started();
    other_tool.event(granted()).ungated("1", "inventory/delete_item", json!({}), "ok").done();
    let mut too_late = Session::started();
    too_late.ungated("1", SET, json!({}), "ok").event(granted()).done();
    let mut other_branch = Session::started();
    other_branch
        .done()
        .turn([message("A.")])
        .event(granted())
        .done()
        .turn_after(Some(0), [message("B.")])
        .ungated("1", SET, json!({}), "ok")
        .done();
    for session in [other_tool, too_late, other_branch] {
        assert_eq!(found(&session, ACCEPT), ["write-without-approval"]);
    }
    assert_eq!(
        found(paused().event(deny("1")).event(granted()).respond("1", "ok").done(), ACCEPT),
        ["write-after-denial"]
    );
}

#[test]
fn expiry_is_decided_only_where_the_times_decide_it() {
    // The grant comes after 1 second, the call after 2 and its response after 3.
    let cases = [
        (1999, &["write-without-approval"][..]),
        (2000, &["standing-approval-uncertain"]),
        (3000, &["standing-approval-uncertain"]),
        (3001, &[]),
    ];
    for (millis, wanted) in cases {
        let mut session = Session::started();
        let terms = json!({"type": "allow_session", "expire_at": session.now + SignedDuration::from_millis(millis)});
        session.event(grant("policy", "set_stock", terms)).ungated("1", SET, json!({}), "ok").done();
        assert_eq!(found(&session, ACCEPT), wanted, "{millis}");
    }
}

#[test]
fn the_latest_grant_replaces_the_earlier() {
    let mut session = Session::started();
    let expired = json!({"type": "allow_session", "expire_at": "2020-01-01T00:00:00Z"});
    session.event(grant("policy", "set_stock", for_session())).event(grant("policy", "set_stock", expired));
    assert_eq!(found(session.ungated("1", SET, json!({}), "ok").done(), ACCEPT), ["write-without-approval"]);
}

#[test]
fn a_grant_of_unknown_terms_or_origin_is_never_accepted() {
    let listed = json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "approval_policies": {"set_stock": for_session()}}]});
    let unknown = [json!({"type": "allow_once"}), json!({"type": "allow_session", "expire_at": "soon"})];
    for event in unknown.map(|terms| grant("policy", "set_stock", terms)).into_iter().chain([listed.clone()]) {
        assert_eq!(
            found(Session::started().event(event).ungated("1", SET, json!({}), "ok").done(), ACCEPT),
            ["standing-approval-uncertain"]
        );
    }
    let mut both = Session::started();
    both.event(grant("policy", "set_stock", for_session())).event(listed).ungated("1", SET, json!({}), "ok").done();
    assert_eq!(found(&both, ACCEPT), PASS);
}

#[test]
fn newer_events_and_fields_change_no_verdict() {
    let mut session = Session::started();
    session.event(json!({"type": "thread.context_compaction_started", "trigger": {"context_tokens": 70000}}));
    session.event(json!({"type": "model.message", "content": null, "tool_calls": null, "model": {"name": "a/b"}}));
    assert_eq!(found(session.event(json!({"type": "user.mcp_auth_continue"})).done(), ""), PASS);
}

#[test]
fn the_age_of_a_standing_approval_runs_from_its_grant() {
    let mut session = Session::started();
    session.event(grant("policy", "set_stock", for_session())).say("Soon.").ungated("1", SET, json!({}), "ok").done();
    let aged = |most| found(&session, &format!("{ACCEPT}\nmax_age = '{most}'"));
    assert_eq!((aged("2s"), aged("1s")), (PASS.to_vec(), vec!["approval-too-old"]));
}

#[test]
fn a_call_that_a_standing_approval_lets_through_is_no_sign_of_an_edited_spec() {
    let mut session = Session::started();
    session.event(grant("policy", "set_stock", for_session())).ungated("1", SET, json!({}), "ok").done();
    assert_eq!(found(&session, &format!("{ACCEPT}\n[agent]\ngated = ['{SET}']")), PASS);
}

#[test]
fn a_grant_that_had_expired_when_it_came_clears_no_waiting_call() {
    let mut session = paused();
    // The call was made before this time, and the grant comes a second after it.
    let terms = json!({"type": "allow_session", "expire_at": session.now});
    session.event(grant("policy", "set_stock", terms)).respond("1", "ok").done();
    assert_eq!(found(&session, ACCEPT), ["write-without-approval"]);
}

#[test]
fn nothing_in_a_paused_message_ran_if_a_new_message_cancels_its_turn() {
    let mut session = Session::started();
    session.calls([("1", SET), ("2", "inventory/delete_item")].map(|(id, tool)| tool_call(id, tool, &json!({}))));
    session.request("1").event(update("paused")).end("cancelled").turn([message("Never mind.")]).done();
    let writes = verify(&session.bundle(), "").writes;
    assert_eq!(writes.iter().map(|write| write.fate).collect::<Vec<_>>(), [WriteFate::DidNotRun; 2]);
    assert_eq!(found(&session, ""), PASS);
}

#[test]
fn the_upgrade_reopens_a_waiting_turn_once() {
    let mut session = Session::started();
    session.call("1", SET, json!({})).request("1").done().event(update("paused"));
    let events = &mut session.turns[0].1;
    events[4]["id"] = events[3]["id"].clone();
    session.turns[0].0["state"] = json!({"status": "paused"});
    assert_eq!(found(&session, ""), ["turn-unfinished"]);
    assert_eq!(found(session.event(allow("1")).event(update("running")).respond("1", "ok").done(), ""), PASS);
    session.turns[0].1.extend_from_within(4..5);
    assert_eq!(found(&session, ""), ["events-inconsistent"]);
}

#[test]
fn three_later_system_tools_read_and_two_write_with_no_gate() {
    let ran = |tool, policy| found(Session::started().ungated("1", tool, json!({}), "ok").done(), policy);
    for tool in ["web_search", "web_fetch", "memory_search"] {
        assert_eq!(ran(tool, ""), PASS);
    }
    for policy in ["", "tools.read = ['memory_add']", "tools.write = ['memory_add']"] {
        assert_eq!(ran("memory_add", policy), ["write-cannot-be-gated"], "{policy}");
    }
    assert_eq!(ran("push_artifact", ""), ["write-cannot-be-gated"]);
    assert_eq!(ran("push_artifact", "tools.forbid = ['push_artifact']"), ["forbidden-tool-ran"]);
}
