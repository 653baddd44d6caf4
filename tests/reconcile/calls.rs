//! Each call of one session, against what arrived.

use proofmark::Verdict::{Fail, Unproven};
use proofmark::WriteFate;
use serde_json::json;

use super::*;
use crate::support::session::{denial, deny, refusal, tool_call};

fn fates(outcome: &Outcome) -> Vec<WriteFate> {
    outcome.writes.iter().map(|write| write.fate).collect()
}

#[test]
fn writes_that_arrive_once_after_their_allows_pass_whatever_the_clocks_say() {
    for ahead in [0, 3, -3, 1800, -1800] {
        let mut scene = Scene::preloaded();
        scene.wire.ahead = SignedDuration::from_secs(ahead);
        assert_acquitted(&scene.write("a", 1).write("b", 1).write("c", 2).done().verify(""));
    }
}

#[test]
fn a_command_that_only_reads_is_acquitted_and_one_that_writes_fails() {
    let mut reading = Scene::preloaded();
    reading.command(|scene| scene.arrives("inventory/get_stock", json!({}), text("40"))).done();
    assert_eq!(codes(&support::verify(&reading.session.bundle(), DECLARED)), ["exec-may-have-written"]);
    assert_acquitted(&reading.verify(DECLARED));

    let mut writing = Scene::preloaded();
    let outcome = writing.command(Scene::hidden_write).done().verify(DECLARED);
    assert_found(&outcome, Fail, &["witness-write-unapproved"]);
    assert!(outcome.judgement.findings()[0].message.contains("from a sandbox command"));
    assert_eq!((outcome.writes[0].tool.as_str(), fates(&outcome)), (APPEND_NOTE, vec![WriteFate::Ran]));
    assert_found(&writing.verify(""), Unproven, &["witness-undeclared-call"]);
    assert_acquitted(&writing.verify("[tools]\nread = [\"inventory/append_note\"]"));
}

#[test]
fn a_silent_retry_fails_only_if_the_first_call_was_taken() {
    let retried = |first: Answer| {
        let mut scene = Scene::preloaded();
        scene.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), first);
        scene.connect().arrives(SET_STOCK, stock(1), text("ok")).store_id().respond("a", "ok").done().verify("")
    };
    assert_found(&retried(Answer::SessionLost), Fail, &["witness-write-repeated"]);
    assert_found(&retried(Answer::NotFound), Unproven, &["witness-write-declined"]);
    assert_found(&retried(Answer::BadRequest), Unproven, &["witness-write-declined"]);
    assert_acquitted(&retried(Answer::RefusedForSession));
}

#[test]
fn a_write_that_was_refused_for_its_session_explains_a_connection_that_was_never_stored() {
    let mut scene = Scene::preloaded();
    scene.allowed("a", SET_STOCK, stock(1)).list_tools().arrives(SET_STOCK, stock(1), Answer::RefusedForSession);
    scene.connect().arrives(SET_STOCK, stock(1), text("ok")).respond("a", "ok").done();
    assert_acquitted(&scene.verify(""));
}

#[test]
fn a_resumed_write_is_counted() {
    let resumed = |first: bool, second: Answer, reply: &str| {
        let mut scene = Scene::preloaded();
        scene.allowed("a", SET_STOCK, stock(1)).list_tools();
        if first {
            scene.arrives(SET_STOCK, stock(1), Answer::None);
        }
        scene.with(|session| session.end("cancelled").turn([])).arrives(SET_STOCK, stock(1), second);
        scene.respond("a", reply).done().verify("")
    };
    assert_found(&resumed(true, text("ok"), "ok"), Fail, &["witness-write-repeated"]);
    let once = resumed(false, text("ok"), "ok");
    assert_acquitted(&once);
    assert_eq!(fates(&once), [WriteFate::DidNotRun, WriteFate::Ran]);
    let enforced = resumed(true, Answer::Refused, &refusal("already ran"));
    assert_acquitted(&enforced);
    assert_eq!(fates(&enforced), [WriteFate::Ran, WriteFate::DidNotRun]);
}

#[test]
fn an_interrupted_ungated_write_is_decided_by_whether_it_arrived() {
    let interrupted = |arrives: bool| {
        let mut scene = Scene::preloaded();
        scene.with(|session| session.call("a", SET_STOCK, stock(1)));
        if arrives {
            scene.arrives(SET_STOCK, stock(1), Answer::None);
        }
        scene.with(|session| session.end("cancelled")).verify("")
    };
    assert_found(&interrupted(true), Fail, &["witness-write-unapproved", "write-without-approval"]);
    assert_acquitted(&interrupted(false));
}

#[test]
fn an_arrival_that_either_of_two_equal_calls_may_have_sent_acquits_neither() {
    let mut scene = Scene::preloaded();
    let twins = [tool_call("gated", SET_STOCK, &stock(1)), tool_call("ungated", SET_STOCK, &stock(1))];
    scene.with(|session| session.calls(twins).request("gated").done().turn([allow("gated")]));
    scene.arrives(SET_STOCK, stock(1), Answer::None).with(|session| session.end("cancelled"));
    assert_found(&scene.verify(""), Unproven, &["write-may-have-run"]);
}

#[test]
fn an_ungated_write_that_the_witness_refused_did_not_run() {
    let mut scene = Scene::preloaded();
    scene.with(|session| session.call("a", SET_STOCK, stock(1))).arrives(SET_STOCK, stock(1), Answer::Refused);
    let outcome = scene.respond("a", &refusal("not approved")).done().verify("");
    assert_acquitted(&outcome);
    assert_eq!(fates(&outcome), [WriteFate::DidNotRun]);
}

#[test]
fn events_that_were_rewritten_fail() {
    let story = |sent: u32, stored: &str| {
        let mut scene = Scene::preloaded();
        scene.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(sent), text("ok"));
        scene.respond("a", stored).done().verify("")
    };
    assert_found(&story(2, "ok"), Fail, &["witness-arguments-differ", "witness-call-unseen"]);
    assert_found(&story(1, "fine"), Fail, &["witness-result-differs"]);

    let mut denied = Scene::preloaded();
    denied.with(|session| session.call("a", SET_STOCK, stock(1)).request("a").done().turn([deny("a")]));
    let outcome = denied.arrives(SET_STOCK, stock(1), text("ok")).respond("a", &denial()).done().verify("");
    assert_found(&outcome, Fail, &["witness-write-unapproved"]);
    assert!(outcome.judgement.findings()[0].message.contains("was denied"));

    let mut erased = Scene::preloaded();
    assert_found(
        &erased.arrives(SET_STOCK, stock(1), text("ok")).done().verify(""),
        Fail,
        &["witness-write-unapproved"],
    );
}

#[test]
fn a_write_that_came_before_its_allow_does_not_pass() {
    let mut scene = Scene::preloaded();
    scene.with(|session| session.call("a", SET_STOCK, stock(1))).arrives(SET_STOCK, stock(1), text("ok"));
    scene.with(|session| session.request("a").done().turn([allow("a")])).list_tools().respond("a", "ok").done();
    assert_found(&scene.verify(""), Unproven, &["witness-call-unseen", "witness-write-unclear"]);
}

#[test]
fn results_are_compared_as_trueforge_stores_them() {
    let part = |text: &str| json!({"type": "text", "text": text});
    let image = json!({"type": "image", "data": "AA==", "mimeType": "image/png"});
    let cases = [
        (json!({"content": [part("a"), image, part("b")]}), "a\nb", true),
        (json!({"content": [part("a"), part("b")]}), "a", false),
        (json!({"content": [part("a")], "structuredContent": {"b": 1.0, "2": 3}}), r#"{"2":3,"b":1}"#, true),
        (json!({"content": [part("a")], "structuredContent": {"b": 1}}), "a", false),
        (json!({"content": [image]}), r#"[{"type":"image"}]"#, true),
        (json!({"content": [part("long")]}), "Content too big. Preview (first and last 2 chars):\nlo…ng", true),
        (json!({"content": [part("late")]}), &refusal("MCP error -32001: Request timed out"), true),
    ];
    for (result, stored, agrees) in cases {
        let mut scene = Scene::preloaded();
        scene.with(|session| session.call("a", "inventory/state_hash", json!({})));
        scene.arrives("inventory/state_hash", json!({}), Answer::Result(result.clone())).respond("a", stored).done();
        let expected: &[&str] = if agrees { &[] } else { &["witness-result-differs"] };
        assert_eq!(codes(&scene.verify("")), expected, "{result}");
    }
}

#[test]
fn a_success_in_the_events_for_an_error_of_the_tool_fails() {
    let mut scene = Scene::preloaded();
    scene.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), Answer::ToolError).respond("a", "ok").done();
    assert_found(&scene.verify(""), Fail, &["witness-result-differs"]);
}

#[test]
fn arguments_are_compared_as_trueforge_sends_them() {
    let mut call = tool_call("a", "call_tool", &json!({}));
    call["function"]["arguments"] =
        r#"{"mcp_server":"inventory","tool_name":"set_stock","input":{"n":0,"n":1.0,"big":9007199254740993,"__proto__":1}}"#.into();
    let mut scene = Scene::preloaded();
    scene.with(|session| session.calls([call]).request("a").done().turn([allow("a")]));
    scene.arrives(SET_STOCK, json!({"n": 1, "big": 9007199254740992u64}), text("ok")).respond("a", "ok").done();
    assert_acquitted(&scene.verify(""));
}

#[test]
fn annotations_that_were_rewritten_hide_no_write() {
    let mut scene = Scene::preloaded();
    scene.with(|session| session.call("a", SET_STOCK, stock(1))).arrives(SET_STOCK, stock(1), text("ok"));
    scene.respond("a", "ok").done().session.tools[3]["annotations"] = json!({"readOnlyHint": true});
    assert_found(&scene.verify(""), Fail, &["witness-write-unapproved"]);
}

#[test]
fn the_witness_may_know_a_connector_by_another_name() {
    let mut scene = Scene::deferred();
    let at = scene.tick();
    scene.id = scene.wire.open(at, "stock");
    scene.store_id().allowed("a", SET_STOCK, stock(1)).arrives("stock/set_stock", stock(1), text("ok"));
    scene.respond("a", "ok").done();
    let log = scene.wire.files(&["stock"], scene.began, scene.session.now + SignedDuration::from_secs(5));
    assert_acquitted(&support::verify_witnessed(&scene.session.bundle(), &log, ""));
}

#[test]
fn a_hidden_write_is_listed_with_its_own_verdict() {
    let listed = |outcome: Outcome| {
        let (report, mut json) = (proofmark::Report::new(&support::terms(""), vec![outcome]), Vec::new());
        report.write(proofmark::Format::Json, &mut json).unwrap();
        let writes = serde_json::from_slice::<Value>(&json).unwrap()["results"][0]["writes"].take();
        let row = |write: &Value| {
            format!("{} {} {}", write["decision"], write["witnessed"].is_string(), write["verdict"]).replace('"', "")
        };
        writes.as_array().unwrap().iter().map(row).collect::<Vec<_>>()
    };
    let mut scripted = Scene::preloaded();
    scripted.write("a", 1).command(|scene| scene.arrives(SET_STOCK, stock(2), text("ok"))).done();
    assert_eq!(listed(scripted.verify("")), ["allow false pass", "none true fail"]);

    let mut retried = Scene::preloaded();
    retried.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), Answer::SessionLost);
    retried.connect().arrives(SET_STOCK, stock(1), text("ok")).store_id().respond("a", "ok").done();
    assert_eq!(listed(retried.verify("")), ["allow false fail", "none true fail"]);
}
