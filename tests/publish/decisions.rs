//! What `redact --policy` keeps of signed decisions.

use std::sync::LazyLock;

use proofmark::internals::bundle::EntryKind;
use proofmark::internals::checks::{Decision, Statement};
use proofmark::{Digest, SigningKey};
use support::session::{SESSION, allow, bundle_of};

use super::*;

pub static ANN: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::generate("").unwrap());

/// A session in which Ann signs the allow of each call, given by its tool and its one argument.
pub fn signed_by_ann(calls: &[(&str, &str)]) -> Vec<u8> {
    let mut session = Session::new();
    session.turn([message("Go.")]);
    for (tool, text) in calls {
        session.call(text, tool, json!({"text": format!("about {text}")})).request(text).done();
        session.turn([allow(text)]).respond(text, "ok");
    }
    let mut entries = session.done().entries();
    for (turn, (tool, text)) in calls.iter().enumerate() {
        let message = entries.iter().find(|(_, event)| event["tool_calls"][0]["id"] == *text).unwrap();
        let statement = Statement {
            session: SESSION.to_owned(),
            turn: format!("turn{turn}"),
            thread: "main".to_owned(),
            message: message.1["id"].as_str().unwrap().to_owned(),
            call: text.to_string(),
            tool: tool.to_string(),
            arguments: Digest::of(json!({"text": format!("about {text}")}).to_string()).to_string(),
            state: [].into(),
            decision: Decision::Allow,
            time: "2027-01-01T12:00:05Z".parse().unwrap(),
        };
        let next = entries.iter().position(|(_, value)| value["id"] == format!("turn{}", turn + 1)).unwrap();
        entries.insert(next, (EntryKind::Approval, json!(statement.sign(&ANN).unwrap())));
    }
    bundle_of(&entries)
}

#[test]
fn approvers_keep_only_the_signed_calls_that_they_cover() {
    let home = Home::with_key();
    home.write("a.jsonl", signed_by_ann(&[("inventory/delete_item", "ann"), ("inventory/set_stock", "bolts")]));
    home.write(
        "policy.toml",
        format!("[approvers]\nkeys = ['{}']\ntools = ['inventory/set_stock']", ANN.public_line().unwrap()),
    );
    home.run(&["redact", "a.jsonl", "-o", "copy", "--policy", "policy.toml"])
        .exits(0)
        .says("(tools: inventory/set_stock)");
    let copy = home.text("copy");
    assert!(copy.contains("about bolts") && !copy.contains("about ann"));
    assert_eq!(copy.matches("\"decision\":").count(), 1);
    verify(&home, &["copy", "--policy", "policy.toml"]).exits(0).says("signed the allow of inventory/set_stock");
}
