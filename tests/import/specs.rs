//! A spec that a client saved in its log goes into the bundle.

use proofmark::internals::bundle::EntryKind;
use serde_json::{Value, json};

use crate::import::{clean, entries, events, import, json_lines, verify};
use crate::support::codes;

fn spec() -> Value {
    json!({"model": {"name": "p/m"}, "instructions": "Be careful.",
        "mcp_servers": [{"name": "inventory", "require_approval_for_tools": ["@all"]}]})
}

fn session(agent: Value, updated: &str) -> Value {
    json!({"id": "s1", "agent": agent, "created_at": "2020-01-01T00:00:00.000Z", "updated_at": updated})
}

fn kept(before: &[Value], kind: EntryKind) -> Vec<Value> {
    let bundle = import(json_lines(before) + &json_lines(&events(&clean()))).0;
    entries(&bundle, kind).iter().map(|entry| serde_json::from_str(entry).unwrap()).collect()
}

#[test]
fn the_latest_session_object_is_kept_in_the_wires_spelling_and_names_the_session() {
    let [old, new] = ["2020", "2021"].map(|updated| session(json!({"type": "inline", "spec": spec()}), updated));
    let respelt = new.to_string().replace("_servers", "Servers").replace("_approval_for_tools", "ApprovalForTools");
    let reply = json!({"data": serde_json::from_str::<Value>(&respelt.replace("_at", "At")).unwrap()});
    assert_eq!(kept(&[reply.clone(), old], EntryKind::Session), [new]);
    assert_eq!(kept(&[reply], EntryKind::Header)[0]["session"], "s1");
}

#[test]
fn a_saved_agent_is_kept_only_for_the_session_that_refers_to_it() {
    let agent = |id| json!({"id": id, "name": "clerk", "manifest": spec()});
    let refers = session(json!({"type": "reference", "id": "a2", "name": "clerk"}), "2020");
    assert_eq!(kept(&[agent("a1"), agent("a2"), refers], EntryKind::Agent), [agent("a2")]);
    assert_eq!(kept(&[agent("a1"), agent("a2")], EntryKind::Agent), [Value::Null; 0]);
}

#[test]
fn a_spec_that_was_saved_before_the_turns_meets_no_pin() {
    let inline = json!({"type": "inline", "spec": spec()});
    for saved in [json!({"request": {"agent": inline}}), session(inline, "2020-01-01T00:00:00.000Z")] {
        assert_eq!(kept(std::slice::from_ref(&saved), EntryKind::Session)[0]["agent"]["spec"], spec());
        let bundle = import(format!("{saved}\n{}", json_lines(&events(&clean())))).0;
        let policy = format!("{}\n[agent]\ninstructions = 'Be careful.'", crate::import::POLICY);
        assert_eq!(codes(&verify(&bundle, &policy)), ["spec-not-shown"]);
    }
}
