//! `[agent]`.

use proofmark::internals::bundle::{Class, EntryKind};
use proofmark::internals::json::canonical;
use proofmark::{Check, Digest};
use serde_json::json;

use super::{capture, said};
use crate::support::session::{Session, bundle_of};
use crate::support::withhold::without;

fn judged(bundle: &[u8], pins: &str) -> String {
    said(Check::Agent, bundle, &format!("[agent]\n{pins}"))
}

#[test]
fn captures_are_held_to_their_pins() {
    let instructions = format!("instructions_sha256 = '{}'", Digest::of("You are a careful operations assistant."));
    let cases = [
        (
            "unannotated-write-default-policy",
            "kind = 'inline'\nmodel = 'scripted/script-1'\nconnectors = ['inventory']\nsandbox = false\nsubagents = true",
            "pass",
        ),
        ("unannotated-write-default-policy", &instructions, "pass"),
        ("unannotated-write-default-policy", "instructions = 'You are careless.'", "agent-differs"),
        ("unannotated-write-default-policy", "model = 'other/model'", "agent-differs"),
        ("unannotated-write-default-policy", "kind = 'saved'", "agent-differs"),
        ("unannotated-write-default-policy", "name = 'stock-keeper'", "agent-differs"),
        ("unannotated-write-default-policy", "pins = { '/config/iteration_limit' = 100 }", "pass"),
        ("unannotated-write-default-policy", "pins = { '/model/params/temperature' = 0 }", "agent-differs"),
        ("unannotated-write-default-policy", "gated = ['inventory/set_stock', 'inventory/delete_*']", "pass"),
        ("unannotated-write-default-policy", "gated = ['inventory/append_note']", "agent-differs"),
        ("unannotated-write-default-policy", "gated = ['billing/refund']", "agent-not-shown"),
        ("write-approved", "model = 'scripted/script-1'", "spec-not-shown"),
        ("write-selector-misses-destructive", "gated = ['inventory/delete_item']", "agent-differs spec-not-shown"),
        ("tool-name-collisions", "connectors = ['inventory']", "agent-differs spec-not-shown"),
        ("sandbox-recompute-after-write", "sandbox = false", "agent-differs spec-not-shown"),
        ("policy-tightened-after-the-fact", "gated = ['inventory/set_stock']", "spec-not-shown"),
        ("saved-agent-edited", "kind = 'saved'", "pass"),
        ("saved-agent-edited", "gated = ['inventory/set_stock']", "spec-not-shown"),
        ("saved-agent-deleted", "model = 'scripted/script-1'", "agent-not-shown"),
    ];
    for (story, pins, expected) in cases {
        assert_eq!(judged(&capture(story), pins), expected, "{story}: {pins}");
    }
}

#[test]
fn the_spec_and_a_tools_schema_are_pinned_by_digest() {
    let mut session = Session::started();
    let (spec, schema) = (Digest::of(canonical(&session.spec).unwrap()), Digest::of(r#"{"type":"object"}"#));
    let bundle = session.done().bundle();
    for (key, right, wrong, class) in [
        ("spec_sha256", spec, schema, Class::Instructions),
        ("schemas.'inventory/set_stock'", schema, spec, Class::Tools),
    ] {
        assert_eq!(judged(&bundle, &format!("{key} = '{right}'")), "pass");
        assert_eq!(judged(&bundle, &format!("{key} = '{wrong}'")), "agent-differs");
        assert_eq!(judged(&without(class, &bundle), &format!("{key} = '{right}'")), "agent-not-shown");
    }
}

#[test]
fn a_pin_that_only_one_recorded_version_meets_is_unproven() {
    let mut entries = Session::started().done().entries();
    let mut patched = entries[0].1.clone();
    patched["agent"]["spec"]["model"]["name"] = "other/model".into();
    entries.push((EntryKind::Session, patched));
    assert_eq!(judged(&bundle_of(&entries), "model = 'other/model'"), "spec-not-shown");
}

#[test]
fn with_no_tool_list_only_a_name_or_all_shows_a_gate() {
    let said = |selector: &str, pinned: &str| {
        let mut session = Session::started();
        let billing = json!({"name": "billing", "require_approval_for_tools": [selector]});
        session.spec["mcp_servers"].as_array_mut().unwrap().push(billing);
        judged(&session.done().bundle(), &format!("gated = ['{pinned}']"))
    };
    let cases = [
        ("refund", "billing/refund", "pass"),
        ("@all", "billing/*", "pass"),
        ("@write", "billing/refund", "agent-not-shown"),
        ("*", "billing/*", "agent-not-shown"),
        ("set_stock", "*/set_stock", "pass"),
        ("@write", "*/set_stock", "agent-not-shown"),
    ];
    for (selector, pinned, expected) in cases {
        assert_eq!(said(selector, pinned), expected, "{selector} for {pinned}");
    }
}

#[test]
fn a_saved_agent_is_pinned_by_name() {
    let mut entries = Session::started().done().entries();
    entries[0].1["agent"] = json!({"type": "reference", "id": "1", "name": "keeper"});
    let said = |name| judged(&bundle_of(&entries), &format!("name = '{name}'"));
    assert_eq!(["keeper", "other"].map(said), ["pass", "agent-differs"]);
}
