//! Signs that an approved write was sent twice.

use serde_json::{Value, json};

use crate::sessions::{PASS, SET, found, update};
use crate::support::session::{Session, allow, bundle_from, refusal};
use crate::support::withhold::withhold_all;
use crate::support::{codes, verify};

const REPEATED: [&str; 1] = ["write-may-have-repeated"];

fn answered(reply: &str) -> Session {
    let mut session = Session::started();
    session.approved("1", SET, json!({}), reply).done();
    session
}

#[test]
fn only_an_error_that_trueforge_retries_is_a_sign() {
    let own = |text| json!({"error": [{"type": "text", "text": text}]}).to_string();
    let cases: [(String, &[&str]); 7] = [
        (refusal("MCP error -32603: database Session closed"), &REPEATED),
        (refusal("Error POSTing to endpoint (HTTP 404): gone"), &REPEATED),
        (
            format!("Content too big. Less.\n\nPreview (first and last 100 chars):\n{:.50}\n...\nend", refusal("long")),
            &REPEATED,
        ),
        (refusal("MCP error -32603: order 404 is locked"), &PASS),
        (own("no such session"), &PASS),
        (own("HTTP 404"), &PASS),
        ("the session was saved".to_owned(), &PASS),
    ];
    for (reply, wanted) in cases {
        assert_eq!(found(&answered(&reply), ""), wanted, "{reply}");
    }
}

#[test]
fn an_overloaded_connector_is_retried_from_0_179() {
    let entries = answered(&refusal("Streamable HTTP error: 503 Service Unavailable")).entries();
    let entries: Vec<_> = entries.into_iter().map(|(kind, value)| (kind, value, None)).collect();
    let judged = |version| codes(&verify(&bundle_from(version, &entries), ""));
    assert_eq!([Some("0.178.0"), Some("0.179.0"), None].map(judged), [&PASS[..], &REPEATED, &REPEATED]);
}

#[test]
fn a_withheld_error_may_be_such_a_one_and_cannot_be_accepted() {
    let accept = "[[accept]]\ncode = 'write-may-have-repeated'\nreason = 'It is idempotent.'";
    let verdict = |reply: &str| verify(&withhold_all(&answered(reply).bundle()), accept).verdict().name();
    assert_eq!([verdict(&refusal("locked")), verdict("ok")], ["unproven", "pass"]);
}

#[test]
fn a_rebuilt_turn_connects_once_more_and_a_retry_once_more_again() {
    let run = |first: Value, after_pause: &[Value]| {
        let connect =
            |id: &Value| json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "session_id": id}]});
        let mut session = Session::started();
        session.event(connect(&first)).call("1", SET, json!({})).request("1").event(update("paused"));
        session.event(allow("1")).event(update("running"));
        after_pause.iter().for_each(|id| _ = session.event(connect(id)));
        found(session.respond("1", "ok").done(), "")
    };
    assert_eq!(run(Value::Null, &[Value::Null]), PASS);
    assert_eq!(run(Value::Null, &[Value::Null, Value::Null]), REPEATED);
    assert_eq!(run(json!("a"), &[json!("b")]), REPEATED);
}

#[test]
fn a_write_that_returned_an_error_says_so() {
    let words = |reply: &str| verify(&answered(reply).bundle(), "").writes[0].outcome_words();
    assert_eq!([words("ok"), words(&refusal("locked"))], ["ran", "ran and returned an error"]);
}
