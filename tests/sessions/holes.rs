//! Saved logs with something missing: what a gap excuses, and what can still be said of a write.

use proofmark::internals::import;
use proofmark::{Approval, Check, Outcome, Status, WriteFate};
use serde_json::{Value, json};

use crate::sessions::{GET, SET, update};
use crate::support::session::{Session, allow, decision, denial, message, tool_call};
use crate::support::{KEY, codes, verify};

const TOOLS: &str = "[tools]\nread = ['inventory/get_stock']\nwrite = ['inventory/*']\n";

fn logged(session: &Session, policy: &str, edit: impl FnOnce(&mut Vec<Value>)) -> Outcome {
    let mut events: Vec<_> = session.turns.iter().flat_map(|(_, events)| events.clone()).collect();
    edit(&mut events);
    let log: String = events.iter().map(|event| format!("{event}\n")).collect();
    verify(&import::import(log.as_bytes(), None, &KEY, Vec::new()).unwrap().0, &format!("{TOOLS}{policy}"))
}

fn on_approvals(outcome: &Outcome) -> Vec<&'static str> {
    let findings = outcome.judgement.findings().iter().filter(|finding| finding.code.check == Check::Approvals);
    findings.map(|finding| finding.code.name).collect()
}

#[test]
fn a_gap_elsewhere_excuses_nothing() {
    let mut session = Session::started();
    session.ungated("r", GET, json!({}), "1").ungated("w", SET, json!({}), "ok").done();
    session.turn([message("More.")]).done().turn([message("More.")]).ungated("s", GET, json!({}), "1").done();
    // The start, another call, and the whole of a later turn.
    for lost in [0..1, 0..3, 1..2, 6..8, 9..10] {
        let outcome = logged(&session, "", |events| drop(events.drain(lost.clone())));
        assert_eq!(on_approvals(&outcome), ["write-without-approval"], "{lost:?}");
        assert_ne!(outcome.judgement.findings().iter().find_map(|finding| finding.turn.as_deref()), Some(""));
    }
    let headless = logged(&session, "[approvals]\nstanding = 'accept'", |events| drop(events.drain(..3)));
    assert_eq!(on_approvals(&headless), ["approval-not-in-log"]);
}

#[test]
fn a_lost_decision_is_no_accusation() {
    let (mut next_turn, mut in_turn) = (Session::started(), Session::started());
    next_turn.approved("w", SET, json!({}), "ok").done();
    in_turn.call("w", SET, json!({})).request("w").event(update("paused"));
    in_turn.event(allow("w")).event(update("running")).respond("w", "ok").done();
    for session in [next_turn, in_turn] {
        for lost in [&["user.tool_approval"][..], &["user.tool_approval", "tool.approval_required"]] {
            let outcome = logged(&session, "", |events| {
                events.retain(|event| !lost.contains(&event["type"].as_str().unwrap()));
                events.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("input"));
            });
            assert_eq!(on_approvals(&outcome), ["approval-not-in-log"], "{lost:?}");
            let [write] = &outcome.writes[..] else { panic!("{:?}", outcome.writes) };
            assert_eq!((write.approval, write.fate), (Approval::Unknown, WriteFate::Ran));
        }
    }
}

#[test]
fn a_log_that_ends_while_waiting_does_not_say_how_that_ended() {
    let mut session = Session::started();
    session.call("w", SET, json!({})).request("w").done();
    let outcome = logged(&session, "", |_| {});
    assert_eq!((outcome.writes[0].approval, outcome.writes[0].fate), (Approval::Unknown, WriteFate::MayHaveRun));
    assert_eq!(on_approvals(&outcome), [""; 0]);
    // An ungated neighbour runs whatever the decision is.
    let mut session = Session::started();
    session.calls([("w", SET), ("d", "inventory/delete_item")].map(|(id, tool)| tool_call(id, tool, &json!({}))));
    assert_eq!(on_approvals(&logged(session.request("w").done(), "", |_| {})), ["write-may-have-run"]);
}

#[test]
fn approvals_are_not_said_to_pass_where_a_call_is_missing() {
    let mut session = Session::started();
    session.ungated("w", SET, json!({}), "ok").done();
    let outcome = logged(&session, "", |events| _ = events.remove(1));
    assert!(codes(&outcome).contains(&"events-missing") && outcome.writes.is_empty());
    assert_eq!(outcome.judgement.statuses()[&Check::Approvals], Status::Unproven);
}

#[test]
fn a_log_that_ends_on_a_question_is_not_over() {
    let mut session = Session::started();
    session.call("q", "ask_user_question", json!({}));
    session.event(json!({"type": "tool.response_required", "tool_calls": [{"id": "q"}]})).done();
    let outcome = logged(&session, &format!("[[sequence]]\nsteps = [{{ tool = '{GET}' }}]"), |_| {});
    assert_eq!(outcome.judgement.checks()[&Check::Sequence].name(), "unproven");
}

#[test]
fn a_pause_that_a_standing_approval_ended_excuses_no_neighbour() {
    let mut session = Session::started();
    let policy = json!({"server_name": "inventory", "name": "set_stock", "policy": {"type": "allow_session"}});
    session.calls([("w", SET), ("d", "inventory/delete_item")].map(|(id, tool)| tool_call(id, tool, &json!({}))));
    session
        .request("w")
        .event(update("paused"))
        .event(json!({"type": "user.tool_approval_policy", "policies": [policy]}));
    session.respond("w", "ok").respond("d", "ok").done();
    assert_eq!(on_approvals(&logged(&session, "", |_| {})), ["standing-approval", "write-without-approval"]);
}

fn drop_inputs(events: &mut [Value]) {
    events.iter_mut().for_each(|event| _ = event.as_object_mut().unwrap().remove("input"));
}

#[test]
fn a_denial_still_covers_its_id_when_a_log_loses_what_followed_it_or_the_denial_itself() {
    let denied = || {
        let mut session = Session::started();
        session.call("w", SET, json!({})).request("w").event(update("paused"));
        session.event(decision("main", "w", "deny")).event(update("running"));
        session
    };
    let (mut answered, mut interrupted) = (denied(), denied());
    answered.respond("w", &denial()).ungated("w", SET, json!({}), &denial()).done();
    interrupted.end("error");
    interrupted.turn([message("More.")]).ungated("w", SET, json!({}), &denial()).done();
    let lose_first = |kind: &'static str| {
        move |events: &mut Vec<Value>| {
            events.remove(events.iter().position(|event| event["type"] == kind).unwrap());
        }
    };
    for outcome in [
        logged(&answered, "", lose_first("tool.response")),
        logged(&answered, "", lose_first("user.tool_approval")),
        logged(&interrupted, "", lose_first("user.tool_approval")),
        logged(&interrupted, "", |events| drop_inputs(events)),
    ] {
        let found = on_approvals(&outcome);
        assert!(!found.is_empty() && found.iter().all(|code| *code == "write-may-have-run"), "{found:?}");
        assert_eq!(outcome.writes.last().unwrap().fate, WriteFate::MayHaveRun);
    }
}

#[test]
fn a_reply_is_not_given_to_one_of_two_calls_when_a_log_loses_its_branches() {
    for (second, fates) in [("w", [WriteFate::MayHaveRun; 2]), ("x", [WriteFate::Ran, WriteFate::MayHaveRun])] {
        let mut session = Session::started();
        session.call("w", SET, json!({})).request("w").done();
        session.turn([message("Instead.")]).call(second, SET, json!({})).request(second).done();
        session.turn_after(Some(0), vec![allow("w")]).respond("w", "ok").done();
        let outcome = logged(&session, "", |events| events.retain(|event| event["type"] != "turn.created"));
        assert_eq!(outcome.writes.iter().map(|write| write.fate).collect::<Vec<_>>(), fates, "{second}");
    }
}

#[test]
fn resuming_one_call_does_not_excuse_another_that_imitates_a_denial() {
    let mut session = Session::started();
    session.call("r", GET, json!({})).end("error");
    session.turn([]).respond("r", "1").ungated("w", SET, json!({}), &denial()).done();
    assert_eq!(on_approvals(&logged(&session, "", |_| {})), ["write-without-approval"]);
}

#[test]
fn a_log_that_lost_an_unanswered_call_without_trace_is_unproven() {
    let mut session = Session::started();
    session.call("w", SET, json!({})).end("error");
    let outcome = logged(&session, "", |events| events.retain(|event| event["type"] != "model.message"));
    assert_eq!(codes(&outcome), ["log-may-be-partial"]);
}
