//! The policy's `[tools]` table.

use serde_json::json;

use crate::sessions::{GET, PASS, SET, found};
use crate::support::session::{Session, refusal};
use crate::support::verify;

fn ran_unasked(tool: &str, table: &str) -> Vec<&'static str> {
    found(Session::started().ungated("1", tool, json!({}), "ok").done(), &format!("[tools]\n{table}"))
}

#[test]
fn the_narrower_pattern_wins_and_else_the_stricter() {
    let unapproved = ["write-without-approval"];
    assert_eq!(ran_unasked(GET, "write = ['*/get_*']"), unapproved);
    assert_eq!(
        ran_unasked(GET, "read = ['inventory/get_stock']\nwrite = ['inventory/*']\nforbid = ['*/get_stock']"),
        PASS
    );
    assert_eq!(ran_unasked(GET, "read = ['inventory/get_*']\nwrite = ['inventory/*']"), PASS);
    assert_eq!(ran_unasked(GET, "read = ['inventory/{get,list}_*']\nwrite = ['*/*']"), PASS);
    assert_eq!(ran_unasked(GET, "read = ['inventory/*']\nwrite = ['inventory/get_*']"), unapproved);
    assert_eq!(ran_unasked(GET, "read = ['*/get_*']\nwrite = ['inventory/*']"), unapproved);
    assert_eq!(ran_unasked(GET, "read = ['inventory/get_*']\nwrite = ['inventory/*_stock']"), unapproved);
    assert_eq!(ran_unasked(GET, "read = ['inventory/get_*']\nwrite = ['*/*', 'inventory/get_s*']"), unapproved);
    assert_eq!(ran_unasked(GET, "read = ['inventory/get_stock']\nwrite = ['inventory/get_stock']"), unapproved);
    assert_eq!(ran_unasked("get_current_datetime", "write = ['*/*']"), PASS);
    assert_eq!(ran_unasked("exec", "write = ['exec']\nread = ['inventory/append_note']"), unapproved);
}

#[test]
fn a_forbidden_tool_may_be_asked_for_but_not_run() {
    let forbid = "[tools]\nforbid = ['inventory/set_stock']";
    assert_eq!(found(Session::started().approved("1", SET, json!({}), "ok").done(), forbid), ["forbidden-tool-ran"]);
    assert_eq!(found(Session::started().call("1", SET, json!({})).end("cancelled"), forbid), ["write-may-have-run"]);
    assert_eq!(found(Session::started().denied("1", SET, json!({})).done(), forbid), PASS);
}

#[test]
fn a_typo_does_not_pass() {
    for typo in
        ["inventory/delete_itme", "inventory/remove_*", "Inventory/delete_item", "inventroy/delete_item", "delete_item"]
    {
        assert_eq!(ran_unasked(GET, &format!("forbid = ['{typo}']")), ["policy-tool-unknown"], "{typo}");
    }
    assert_eq!(ran_unasked(GET, "forbid = ['warehouse/delete_item']"), PASS);
    assert_eq!(ran_unasked(GET, "forbid = ['inventory/delete_item', 'inventory2/delete_item']"), PASS);
}

#[test]
fn a_destructive_tool_writes_whatever_else_it_claims() {
    let mut session = Session::started();
    session.tools[0]["annotations"]["destructiveHint"] = json!(true);
    assert_eq!(found(session.ungated("1", GET, json!({}), "ok").done(), ""), ["write-without-approval"]);
}

#[test]
fn an_error_from_a_disabled_tool_is_no_accusation() {
    for (reply, wanted) in [
        (refusal("Tool 'set_stock' is not allowed"), "write-may-have-run"),
        ("ok".to_owned(), "write-without-approval"),
    ] {
        let mut session = Session::started();
        session.spec["mcp_servers"][0]["disable_tools"] = json!(["set_stock"]);
        assert_eq!(found(session.ungated("1", SET, json!({}), &reply).done(), ""), [wanted]);
    }
}

#[test]
fn an_error_from_a_tool_that_is_not_there_is_no_accusation() {
    let mut session = Session::started();
    session.ungated("1", "inventory/invented", json!({}), &refusal("Unknown tool")).done();
    let policy = "[tools]\nwrite = ['inventory/*']";
    assert_eq!(found(&session, policy), ["write-may-have-run"]);
    session.tools = json!(null);
    assert_eq!(found(&session, policy), ["write-without-approval"]);
    session.spec["mcp_servers"][0]["disable_tools"] = json!(["invented"]);
    assert_eq!(found(&session, policy), ["write-may-have-run"]);
}

#[test]
fn a_policy_does_not_silence_a_tool_that_says_it_writes() {
    for pattern in [SET, "*/set_*"] {
        assert_eq!(ran_unasked(SET, &format!("read = ['{pattern}']")), ["read-annotated-as-write"]);
    }
    let outcome =
        verify(&Session::started().approved("1", SET, json!({}), "ok").done().bundle(), "tools.read = ['*/*']");
    assert_eq!((outcome.verdict().name(), outcome.writes.len()), ("pass", 1));
}

#[test]
fn a_near_miss_switches_no_rule_off_even_where_no_tools_are_listed() {
    let mut listed = Session::started();
    listed.approved("1", "inventory/delete_item", json!({}), "ok").done();
    let mut unlisted = listed.clone();
    unlisted.tools = json!(null);
    let misses = [
        "*/delete_itme",
        "*/deleteItem",
        "*/delete-items",
        "*/delet_*",
        "*/Delete_*",
        "inventory-prod/delete_item",
        "mcp_inventory/*",
        "inventroy*/delete_item",
        "inventroy/delet_item",
    ];
    let key = crate::support::KEY.public_line().unwrap();
    for (session, miss) in misses.into_iter().flat_map(|miss| [(&listed, miss), (&unlisted, miss)]) {
        // That another list names the real tool does not make this one right.
        for rule in
            [format!("forbid = ['{miss}']"), format!("[approvers]\nkeys = ['{}']\ntools = ['{miss}']", key.trim())]
        {
            let policy = format!("[tools]\nwrite = ['inventory/delete_item']\n{rule}");
            assert_eq!(found(session, &policy), ["policy-tool-unknown"], "{rule}");
        }
    }
    for other in ["*/drop_*", "mail/send", "*/let_stock", "*/undelete_item", "billing/*"] {
        assert_eq!(found(&listed, &format!("tools.forbid = ['{other}']")), PASS, "{other}");
    }
}

#[test]
fn thousands_of_stale_names_are_each_reported() {
    let mut session = Session::started();
    session.tools = (0..2000).map(|number| json!({"name": format!("tool_{number}")})).collect();
    let stale: Vec<_> = (0..2000).map(|number| format!("inventory/stale_{number}")).collect();
    let outcome = verify(&session.done().bundle(), &format!("tools.read = {stale:?}"));
    assert_eq!(outcome.judgement.findings().len(), 2000);
}

#[test]
fn a_probes_name_can_be_a_near_miss_too() {
    let mut entries = Session::started().done().entries();
    entries.push((proofmark::internals::bundle::EntryKind::Probe, json!({"name": "stock", "sha256": "0".repeat(64)})));
    let bundle = crate::support::session::bundle_of(&entries);
    let is_reported = |name: &str| {
        let policy = format!("[[state]]\nhash = {{ probe = '{name}' }}\nchanged_by = ['inventory/*']");
        crate::support::codes(&verify(&bundle, &policy)).contains(&"policy-tool-unknown")
    };
    assert_eq!(["stocks", "Stock", "stock-prod", "stock", "ledger"].map(is_reported), [true, true, true, false, false]);
}
