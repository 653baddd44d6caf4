//! The policy's `[tools]` table.

use serde_json::json;

use crate::sessions::{GET, PASS, SET, found, started};
use crate::support::session::refusal;

fn ran_unasked(tool: &str, table: &str) -> Vec<&'static str> {
    found(started().ungated("1", tool, json!({}), "ok").done(), &format!("[tools]\n{table}"))
}

#[test]
fn the_policy_beats_annotations_an_exact_name_a_glob_and_a_write_a_read() {
    let unapproved = ["write-without-approval"];
    assert_eq!(ran_unasked(SET, "read = ['inventory/set_stock']"), PASS);
    assert_eq!(ran_unasked(GET, "write = ['*/get_*']"), unapproved);
    assert_eq!(
        ran_unasked(GET, "read = ['inventory/get_stock']\nwrite = ['inventory/*']\nforbid = ['*/get_stock']"),
        PASS
    );
    assert_eq!(ran_unasked(GET, "read = ['inventory/get_*']\nwrite = ['inventory/*']"), unapproved);
    assert_eq!(ran_unasked(GET, "read = ['inventory/get_stock']\nwrite = ['inventory/get_stock']"), unapproved);
    assert_eq!(ran_unasked("get_current_datetime", "write = ['*/*']"), PASS);
    assert_eq!(ran_unasked("exec", "write = ['exec']\nread = ['inventory/append_note']"), unapproved);
}

#[test]
fn a_forbidden_tool_may_be_asked_for_but_not_run() {
    let forbid = "[tools]\nforbid = ['inventory/set_stock']";
    assert_eq!(found(started().approved("1", SET, json!({}), "ok").done(), forbid), ["forbidden-tool-ran"]);
    assert_eq!(found(started().call("1", SET, json!({})).end("cancelled"), forbid), ["write-may-have-run"]);
    assert_eq!(found(started().denied("1", SET, json!({})).done(), forbid), PASS);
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
    let mut session = started();
    session.tools[0]["annotations"]["destructiveHint"] = json!(true);
    assert_eq!(found(session.ungated("1", GET, json!({}), "ok").done(), ""), ["write-without-approval"]);
}

#[test]
fn an_error_from_a_disabled_tool_is_no_accusation() {
    for (reply, wanted) in [
        (refusal("Tool 'set_stock' is not allowed"), "write-may-have-run"),
        ("ok".to_owned(), "write-without-approval"),
    ] {
        let mut session = started();
        session.spec["mcp_servers"][0]["disable_tools"] = json!(["set_stock"]);
        assert_eq!(found(session.ungated("1", SET, json!({}), &reply).done(), ""), [wanted]);
    }
}

#[test]
fn an_error_from_a_tool_that_is_not_there_is_no_accusation() {
    let mut session = started();
    session.ungated("1", "inventory/invented", json!({}), &refusal("Unknown tool")).done();
    let policy = "[tools]\nwrite = ['inventory/*']";
    assert_eq!(found(&session, policy), ["write-may-have-run"]);
    session.tools = json!(null);
    assert_eq!(found(&session, policy), ["write-without-approval"]);
    session.spec["mcp_servers"][0]["disable_tools"] = json!(["invented"]);
    assert_eq!(found(&session, policy), ["write-may-have-run"]);
}
