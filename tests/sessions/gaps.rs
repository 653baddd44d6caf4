//! Completeness: whatever is missing or contradictory is unproven, and accuses nobody.

use proofmark::internals::bundle::EntryKind;
use serde_json::{Value, json};

use crate::sessions::{GET, PASS, SET, found};
use crate::support::session::{Session, bundle_of, message, tool_call};
use crate::support::{codes, verify};

/// Turn 0 has created, call, request, done; turn 1 has created, response, done.
fn approved() -> Session {
    let mut session = Session::started();
    session.approved("1", SET, json!({}), "ok").done();
    session
}

type Edit = fn(&mut Vec<(Value, Vec<Value>)>);

#[test]
fn each_gap_is_found() {
    let (missing, inconsistent, illegible) = ("events-missing", "events-inconsistent", "entry-illegible");
    let excused = "approval-not-in-log";
    let cases: [(Edit, &[&str]); 19] = [
        (|_| {}, &PASS),
        (|turns| turns.clear(), &["no-turns"]),
        (|turns| _ = turns.remove(0), &[missing]),
        (|turns| _ = turns[0].1.remove(1), &[missing]),
        (|turns| _ = turns[1].1.pop(), &[missing]),
        (|turns| _ = turns[1].1.remove(0), &[excused, missing]),
        (|turns| turns[1].0["state"]["status"] = json!("paused"), &["turn-unfinished"]),
        (|turns| turns[1].0["state"]["status"] = json!("error"), &[inconsistent]),
        (|turns| turns[1].0["session_id"] = json!("other"), &[inconsistent]),
        (|turns| turns[1].0["input"] = json!([]), &[inconsistent]),
        (|turns| turns[1].1[0]["input"] = Value::Null, &[excused, inconsistent]),
        (|turns| turns[1].1[0]["previous_turn_id"] = Value::Null, &[inconsistent]),
        (|turns| turns[1].1[0]["turn_id"] = json!("other"), &[inconsistent]),
        (|turns| turns[1].1.extend_from_within(1..2), &[inconsistent]),
        (|turns| turns[0].0["previous_turn_id"] = json!("turn1"), &[inconsistent, missing, "write-may-have-run"]),
        (|turns| turns[1].1[1]["tool_call_id"] = json!(1), &[illegible]),
        (|turns| turns[1].1[1]["type"] = Value::Null, &[illegible]),
        (|turns| turns[1].0["created_at"] = json!(1), &[illegible]),
        (|turns| turns[1].1[0]["input"][0]["approval"]["status"] = json!("maybe"), &[excused, illegible, inconsistent]),
    ];
    for (index, (edit, wanted)) in cases.into_iter().enumerate() {
        let mut session = approved();
        edit(&mut session.turns);
        assert_eq!(found(&session, ""), wanted, "case {index}");
    }
}

#[test]
fn a_dropped_response_or_a_shared_id_hides_no_write() {
    assert_eq!(
        found(Session::started().call("1", SET, json!({})).say("Done.").done(), ""),
        ["events-missing", "write-may-have-run"]
    );
    assert_eq!(
        found(Session::started().call("1", SET, json!({})).ungated("1", GET, json!({}), "ok").done(), ""),
        ["events-missing", "write-may-have-run"]
    );
    let both = [tool_call("1", SET, &json!({})), tool_call("1", GET, &json!({}))];
    assert_eq!(
        found(Session::started().calls(both).respond("1", "ok").respond("1", "ok").done(), ""),
        ["events-inconsistent", "write-may-have-run"]
    );
    assert_eq!(
        found(Session::started().call("1", SET, json!({})).done(), ""),
        ["events-missing", "write-may-have-run"]
    );
}

#[test]
fn an_unfinished_turn_does_not_soften_a_violation() {
    assert_eq!(
        found(Session::started().ungated("1", SET, json!({}), "ok"), ""),
        ["turn-unfinished", "write-without-approval"]
    );
}

#[test]
fn a_turn_may_be_recorded_in_two_sittings() {
    let mut entries = approved().entries();
    let (ended, response) = (entries[7].clone(), 9);
    entries[7].1["state"] = json!({"status": "running"});
    entries.insert(response, ended);
    assert_eq!((entries[7].0, codes(&verify(&bundle_of(&entries), ""))), (EntryKind::Turn, PASS.to_vec()));
}

#[test]
fn a_session_built_to_exhaust_the_walk_is_unproven() {
    let mut session = Session::started();
    session
        .calls((0..1500).map(|id| tool_call(&id.to_string(), GET, &json!({}))).collect::<Vec<_>>())
        .request("0")
        .done();
    (0..1300).for_each(|_| _ = session.turn_after(Some(0), [message("")]).done());
    assert_eq!(found(&session, ""), PASS);
    (0..100).for_each(|_| _ = session.turn_after(Some(0), [message("")]).done());
    assert_eq!(found(&session, ""), ["session-too-tangled"]);
}

#[test]
fn an_unreadable_source_is_a_gap_and_an_unreadable_agent_is_only_unknown() {
    let with = |kind, value| codes(&verify(&bundle_of(&[approved().entries(), vec![(kind, value)]].concat()), ""));
    assert_eq!(with(EntryKind::Source, json!({"gaps": "the second page"})), ["entry-illegible"]);
    assert_eq!(with(EntryKind::Agent, json!({"manifest": {"mcp_servers": 1}})), PASS);
}
