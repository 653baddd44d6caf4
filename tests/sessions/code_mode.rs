//! When a sandbox command could have called a write unseen.

use proofmark::internals::bundle::EntryKind;
use serde_json::{Value, json};

use crate::sessions::{GET, PASS, SET, found};
use crate::support::session::{Session, bundle_of, message};
use crate::support::{codes, verify};

const DOUBT: [&str; 1] = ["exec-may-have-written"];

/// Every tool that is not a read is gated.
fn guarded() -> Session {
    let mut session = Session::started();
    session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!(["@write", "@destructive", "append_note"]);
    session.ungated("1", GET, json!({}), "ok").ungated("2", "exec", json!({"command": "ls"}), "{}");
    session
}

fn with_selectors(key: &str, selectors: Value, gated: Value) -> Vec<&'static str> {
    let mut session = guarded();
    session.spec["mcp_servers"][0]["require_approval_for_tools"] = gated;
    session.spec["mcp_servers"][0][key] = selectors;
    found(session.done(), "")
}

#[test]
fn exec_passes_only_where_it_could_reach_no_write() {
    assert_eq!(found(guarded().call("3", SET, json!({})).request("3").done(), ""), PASS);
    assert_eq!(with_selectors("enable_tools", json!(["@read-only"]), json!([])), PASS);
    assert_eq!(with_selectors("disable_tools", json!(["append_note"]), json!(["@write", "@destructive"])), PASS);
    assert_eq!(with_selectors("disable_tools", json!(["append_note"]), json!(["@write"])), DOUBT);
    assert_eq!(with_selectors("disable_tools", json!(["append_note"]), json!(["@destructive"])), DOUBT);
    assert_eq!(with_selectors("enable_tools", Value::Null, Value::Null), DOUBT);
    let mut alone = Session::started();
    alone.spec["mcp_servers"] = json!([]);
    assert_eq!(found(alone.ungated("1", "exec", json!({}), "{}").done(), ""), PASS);
}

#[test]
fn any_sign_that_the_spec_changed_brings_the_doubt_back() {
    let other = json!({"type": "mcp.initialize", "mcp_servers": [{"name": "removed"}]});
    let grant = json!({"type": "user.tool_approval_policy", "policies": [{"server_name": "inventory", "name": "set_stock", "policy": {"type": "allow_session"}}]});
    assert_eq!(found(guarded().event(other).done(), ""), DOUBT);
    assert_eq!(found(guarded().event(grant).done(), ""), DOUBT);
    assert_eq!(found(guarded().call("3", GET, json!({})).request("3").done(), ""), DOUBT);

    type Edit = fn(&mut Vec<(EntryKind, Value)>);
    let edits: [Edit; 6] = [
        |entries| entries[0].1["updated_at"] = json!("2027-02-01T00:00:00.000Z"),
        |entries| entries[0].1["agent"]["spec"]["config"]["sandbox"]["enabled"] = json!(false),
        |entries| entries[0].1["agent"]["spec"]["mcp_servers"] = json!("unreadable"),
        |entries| entries[0].1["agent"] = json!({"type": "reference", "id": "deleted"}),
        |entries| entries[1].1["tools"] = Value::Null,
        |entries| _ = entries.remove(1),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let mut entries = guarded().done().entries();
        edit(&mut entries);
        assert_eq!(
            codes(&verify(&bundle_of(&entries), "[tools]\nread = ['inventory/get_stock']")),
            DOUBT,
            "edit {index}"
        );
    }
}

#[test]
fn under_a_doubtful_spec_readings_must_cover_every_connector_there_could_be() {
    let policy = |changed_by| {
        format!("[[state]]\nhash = {{ tool = 'inventory/state_hash', at = '' }}\nchanged_by = [{changed_by}]")
    };
    let mut session = Session::started();
    session.event(json!({"type": "mcp.initialize", "mcp_servers": [{"name": "removed"}]}));
    session.ungated("1", "inventory/state_hash", json!({}), "a").ungated("2", "exec", json!({"command": "ls"}), "{}");
    session.ungated("3", "inventory/state_hash", json!({}), "a").done();
    assert_eq!(found(&session, &policy("'*/*'")), PASS);
    assert_eq!(found(&session, &policy("'inventory/*', 'removed/*'")), DOUBT);
    assert_eq!(found(&session, &policy("'inventory/*'")), DOUBT);
    assert_eq!(found(&session, &policy("'inventory/append_note', 'removed/*'")), DOUBT);
}

/// The lists that a finding's advice spells out, as a policy.
fn advised(session: &Session, policy: &str) -> Vec<String> {
    let outcome = verify(&session.bundle(), policy);
    let sentences = outcome.judgement.findings()[0].advice().split("under [").skip(1);
    let table = |rest: &str| {
        let (table, line) = rest.split_once("], ").unwrap();
        format!("[{table}]\n{}]", line.split_once("].").unwrap().0)
    };
    sentences.map(table).collect()
}

#[test]
fn each_line_that_the_advice_prints_settles_the_doubt() {
    let ran = |commands: &[Value]| {
        let mut session = Session::started();
        commands.iter().for_each(|command| _ = session.ungated("x", "exec", command.clone(), "{}"));
        session.done().clone()
    };
    let plain = ran(&[json!({"command": "df -h"}), json!({"command": "echo \"a\"\nid"})]);
    let mut unshown = plain.clone();
    unshown.turn([message("Thanks.")]).done();
    let mut ungated = plain.clone();
    ungated.spec["mcp_servers"][0]["require_approval_for_tools"] = json!([]);
    let unpinnable = ran(&[json!({"command": "ls"}), json!({"command": "ls", "env": {"PATH": "."}})]);
    let secret = ran(&[json!({"command": format!("login ghp_{}", "aB3".repeat(12))})]);
    let calling = ran(&[json!({"command": "mcp-client call-tool inventory append_note {}"})]);
    for (session, lines) in [(calling, 1), (plain, 2), (unshown, 1), (ungated, 1), (unpinnable, 1), (secret, 1)] {
        let policies = advised(&session, "");
        assert_eq!(policies.len(), lines, "{policies:?}");
        policies.iter().for_each(|policy| assert_eq!(found(&session, policy), PASS, "{policy}"));
    }
}

#[test]
fn a_policy_cannot_call_an_open_write_a_read() {
    let mut session = guarded();
    session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!(["@destructive", "append_note"]);
    let policy = "[tools]\nread = ['inventory/set_stock']\n";
    assert_eq!(found(session.done(), policy), ["read-annotated-as-write"]);
    let accepted = format!("{policy}[[accept]]\ncode = 'read-annotated-as-write'\ntool = '{SET}'\nreason = 'It is.'");
    assert_eq!(verify(&session.bundle(), &accepted).verdict().name(), "pass");
}

#[test]
fn an_empty_list_of_tools_clears_nothing_and_a_gate_on_all_needs_none() {
    for tools in [json!([]), Value::Null] {
        let mut session = Session::started();
        session.tools = tools;
        assert_eq!(found(session.ungated("1", "exec", json!({}), "{}").done(), ""), DOUBT);
        session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!(["@all"]);
        assert_eq!(found(&session, ""), PASS);
    }
}
