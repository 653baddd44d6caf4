//! The outcome check of `compare`.

use proofmark::Digest;
use proofmark::internals::bundle::EntryKind;
use serde_json::{Value, json};

use crate::support::session::bundle_of;
use crate::upgrades::fixture::{Held, Mcp, User, begun, faithfully, ignoring, setting, text};

/// A server that answers faithfully, and does something more after each call.
fn also(meddle: fn(&mut Held)) -> Mcp {
    Mcp::answering(move |call, held| {
        let answer = faithfully(call, held);
        meddle(held);
        answer
    })
}

fn against(new: &Mcp) -> User {
    User::new().replay_both(&Mcp::faithful(), new)
}

#[test]
fn equal_replies_with_another_effect_fail_once_naming_the_field() {
    let user = against(&also(|held| held.state["bolt"] = 4.into()));
    let ran = user.run("compare old.jsonl new.jsonl --format json").exits(1);
    let result = &ran.json()["results"][1];
    assert_eq!((&result["checks"]["protocol"], &result["checks"]["outcome"]), (&json!("pass"), &json!("fail")));
    let messages: Vec<_> = result["findings"].as_array().unwrap().iter().map(|finding| &finding["message"]).collect();
    assert_eq!(messages, ["probe stock after call 1, inventory/set_stock: /bolt was 5 and is 4"]);
}

#[test]
fn a_change_that_is_undone_still_fails() {
    assert_eq!(
        against(&also(|held| held.state["bolt"] = (3 + held.calls.len()).into())).compare(""),
        "1 state-differs"
    );
}

#[test]
fn a_read_that_changes_state_fails() {
    let user = User::with(begun().ungated("a", "inventory/get_stock", json!({}), "fine").done());
    let user = user.replay_both(&Mcp::faithful(), &also(|held| held.state["bolt"] = 0.into()));
    assert_eq!(user.compare(""), "1 state-differs");
}

#[test]
fn another_starting_state_is_told_apart() {
    assert_eq!(
        against(&Mcp::faithful().with(|held| held.state["pin"] = 3.into())).compare(""),
        "1 start-state-differs"
    );
}

#[test]
fn equal_replies_with_no_reading_are_unproven() {
    let (user, old) = (User::new(), Mcp::faithful());
    user.replay(&old, "-o old.jsonl").exits(0).says("without a --probe");
    user.replay(&Mcp::faithful(), "-o new.jsonl").exits(0);
    assert_eq!(user.compare(""), "3 outcome-unobserved");
    user.replay(&old, &format!("{} --force -o old.jsonl", old.probe())).exits(0);
    assert_eq!(user.compare(""), "3 outcome-unobserved state-not-comparable");
}

#[test]
fn a_probe_that_never_sees_a_write_proves_nothing() {
    let ticking = |offset: usize| {
        Mcp::answering(move |_, held| {
            held.state["clock"] = (offset + held.calls.len()).into();
            text("{}")
        })
    };
    let user = User::new().replay_both(&ticking(0), &ticking(10));
    assert_eq!(user.compare(""), "1 state-differs");
    assert_eq!(user.compare(&ignoring(r#"{ probe = "other", at = "/clock" }"#)), "1 state-differs");
    assert_eq!(user.compare(&ignoring(r#"{ probe = "stock", at = "/clock" }"#)), "3 state-never-changed");
}

#[test]
fn state_too_long_to_keep_is_compared_by_its_digest() {
    let padded = |server: Mcp| {
        server.with(|held| held.state["padding"] = Value::from("x".repeat(proofmark::internals::probe::CONTENT_BYTES)))
    };
    assert_eq!(User::new().replay_both(&padded(Mcp::faithful()), &padded(Mcp::faithful())).compare(""), "0");
    let user = User::new().replay_both(&padded(Mcp::faithful()), &padded(also(|held| held.state["id"] = 1.into())));
    assert_eq!(user.compare(""), "1 state-differs");
    assert_eq!(user.compare(&ignoring(r#"{ probe = "stock", at = "/id" }"#)), "3 state-not-comparable");
}

#[test]
fn withheld_readings_are_unproven() {
    let user = against(&Mcp::faithful());
    user.withhold("new.jsonl", "/content");
    assert_eq!(user.compare(""), "0");
    user.withhold("new.jsonl", "/sha256");
    assert_eq!(user.compare(""), "3 state-not-comparable");
}

#[test]
fn a_state_rule_lets_a_recording_be_the_baseline() {
    let policy =
        "[[state]]\nhash = { tool = \"inventory/export_state\", at = \"\" }\nchanged_by = [\"inventory/set_stock\"]\n";
    let judged = |reads_again: bool, server: Mcp| {
        let mut work = begun();
        work.ungated("a", "inventory/export_state", json!({}), r#"{"bolt":1}"#);
        work.approved("b", "inventory/set_stock", json!({"sku": "bolt", "quantity": 5}), r#"{"ok":true}"#);
        if reads_again {
            work.ungated("c", "inventory/export_state", json!({}), r#"{"bolt":5}"#);
        }
        let user = User::with(work.done());
        user.replay(&server, "-o new.jsonl").exits(0);
        user.judge("compare work.jsonl new.jsonl", policy)
    };
    assert_eq!(judged(true, Mcp::faithful()), "0");
    assert_eq!(judged(true, also(|held| held.state["bolt"] = 1.into())), "1 result-differs state-differs");
    let unread = judged(false, Mcp::faithful());
    assert!(unread.starts_with('3') && unread.contains("outcome-unobserved"), "{unread}");
}

#[test]
fn a_recording_s_probes_count_unless_a_call_was_under_way() {
    let judged = |last_before: &str| {
        let work = setting(&[("bolt", 5)]);
        let mut entries = work.entries();
        let response = entries.iter().position(|(_, value)| value["type"] == "tool.response").unwrap();
        let last = entries.iter().rposition(|(_, value)| value["type"] == last_before).unwrap();
        for (place, state) in [(last, r#"{"bolt":5}"#), (response, "half written"), (2, r#"{"bolt":1}"#)] {
            let reading = json!({"name": "stock", "started": work.now, "sha256": Digest::of(state), "content": state});
            entries.insert(place, (EntryKind::Probe, reading));
        }
        let (user, server) = (User::with(&work), Mcp::faithful());
        user.0.write("work.jsonl", bundle_of(&entries));
        user.replay(&server, &format!("{} -o new.jsonl", server.probe())).exits(0);
        user.judge("compare work.jsonl new.jsonl", "")
    };
    assert_eq!(judged("turn.done"), "0");
    assert_eq!(judged("tool.response"), "3 outcome-unobserved");
}
