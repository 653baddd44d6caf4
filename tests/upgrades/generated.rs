//! Values that a server makes up, and that later calls use.

use serde_json::{Value, json};

use crate::upgrades::fixture::{Mcp, User, begun, ignoring, text};

pub const DECLARED: &str = "[compare]\ngenerated = [{ tool = \"inventory/create_order\", at = \"/id\" }]\n";

type Naming = fn(usize) -> Value;

/// For the source, the old server and the new one. The last of these hands out ids that mean other orders elsewhere.
const NAMINGS: [[Naming; 3]; 3] = [
    [
        |n| json!(format!("5f0c2a1e-aaaa-{n}")),
        |n| json!(format!("9b7d44c0-bbbb-{n}")),
        |n| json!(format!("03e1f9d2-cccc-{n}")),
    ],
    [|n| json!(5 + n), |n| json!(1 + n), |n| json!(2 + n)],
    [|n| json!(format!("ord-{}", 7 + n)), |n| json!(format!("ord-{}", 1 + n)), |n| json!(format!("ord-{}", 2 + n))],
];

fn key(id: &Value) -> String {
    id.as_str().map_or_else(|| id.to_string(), String::from)
}

/// It answers an unknown order politely, so that missing the target is no error.
fn orders(name: Naming, factor: u64) -> Mcp {
    Mcp::answering(move |call, held| {
        let (book, id) = (held.state.as_object_mut().unwrap(), &call["arguments"]["id"]);
        if call["name"] == "create_order" {
            let id = name(book.len());
            book.insert(key(&id), json!({"order_id": id, "quantity": 0}));
            return text(json!({"id": id}));
        }
        let Some(order) = book.get_mut(&key(id)) else { return text(json!({"ok": false})) };
        order["quantity"] = json!(call["arguments"]["quantity"].as_u64().unwrap() * factor);
        text(json!({"ok": true, "id": id}))
    })
    .with(|held| held.state = json!({}))
}

/// Creates two orders, and updates the first to a quantity that one naming also has as its id.
fn user(name: Naming) -> User {
    let mut work = begun();
    for index in 0..2 {
        work.approved(
            &format!("c{index}"),
            "inventory/create_order",
            json!({}),
            &json!({"id": name(index)}).to_string(),
        );
    }
    let updated = json!({"ok": true, "id": name(0)}).to_string();
    User::with(work.approved("u", "inventory/update_order", json!({"id": name(0), "quantity": 5}), &updated).done())
}

fn replay(user: &User, server: &Mcp, policy: &str, output: &str) -> String {
    user.0.write("carry.toml", format!("# A policy\n{policy}"));
    user.replay(server, &format!("{} --policy carry.toml --force -o {output}", server.probe())).exits(0).stderr
}

#[test]
fn declared_values_are_carried_forward_and_paired() {
    for [source, old, new] in NAMINGS {
        let (user, server) = (user(source), orders(old, 1));
        assert!(!replay(&user, &server, DECLARED, "old.jsonl").contains("warning"));
        assert_eq!(server.calls()[2], format!("update_order {}", json!({"id": old(0), "quantity": 5})));
        replay(&user, &orders(new, 1), DECLARED, "new.jsonl");
        assert_eq!(user.compare(DECLARED), "0", "{}", old(0));
        assert_eq!(user.compare(""), "1 arguments-differ result-differs state-differs");
        assert_eq!(user.judge("compare work.jsonl new.jsonl", DECLARED), "3 outcome-unobserved");
        replay(&user, &orders(new, 10), DECLARED, "new.jsonl");
        assert_eq!(user.compare(DECLARED), "1 state-differs");
    }
}

#[test]
fn replays_that_agree_in_missing_their_target_do_not_pass() {
    let ignored = ignoring(r#"{ tool = "inventory/*", at = "/id" }"#);
    for [source, old, _] in NAMINGS {
        let user = user(source);
        let warning = replay(&user, &orders(old, 1), "", "old.jsonl");
        assert!(warning.contains(r#"generated = [{ tool = "inventory/create_order", at = "/id" }]"#), "{warning}");
        replay(&user, &orders(old, 10), "", "new.jsonl");
        for policy in ["", &ignored, DECLARED] {
            assert_eq!(user.compare(policy), "3 stale-value-sent");
        }
        ["old.jsonl", "new.jsonl"].iter().for_each(|bundle| user.withhold(bundle, "/*"));
        assert!(user.compare("").contains("stale-value-sent"));
    }
}

#[test]
fn a_stale_id_is_suspected_where_the_sources_results_were_withheld() {
    let [source, old, new] = NAMINGS[0];
    let user = user(source);
    user.withhold("work.jsonl", "/content");
    replay(&user, &orders(old, 1), DECLARED, "old.jsonl");
    replay(&user, &orders(new, 10), DECLARED, "new.jsonl");
    assert_eq!(user.compare(DECLARED), "3 stale-value-sent");
}

#[test]
fn an_id_that_is_given_twice_or_not_at_all_is_a_difference() {
    let [source, old, _] = NAMINGS[0];
    let user = user(source);
    replay(&user, &orders(old, 1), DECLARED, "old.jsonl");
    let broken: [Naming; 2] = [|_| json!("always-the-same-1"), |_| Value::Null];
    for naming in broken {
        replay(&user, &orders(naming, 1), DECLARED, "new.jsonl");
        assert!(user.compare(DECLARED).contains("result-differs"));
    }
}

#[test]
fn the_line_that_is_printed_for_an_id_in_prose_works() {
    let mut work = begun();
    work.approved("a", "inventory/reserve", json!({}), "Reserved as R-00af12.");
    let user = User::with(work.approved("b", "inventory/ship", json!({"note": "see R-00af12"}), "ok").done());
    let server = Mcp::saying(text("Reserved as R-77bc90."));
    let warning = replay(&user, &server, "", "old.jsonl");
    let rule = warning.split_once("[compare] ").unwrap().1.lines().next().unwrap();
    assert!(!replay(&user, &server, &format!("[compare]\n{rule}"), "new.jsonl").contains("warning"));
    assert_eq!(server.calls()[3], r#"ship {"note":"see R-77bc90"}"#);
}

#[test]
fn a_short_value_is_carried_only_where_it_is_meant() {
    let mut work = begun();
    work.approved("a", "inventory/create_order", json!({}), r#"{"id":5}"#);
    work.approved("b", "inventory/update_customer", json!({"id": 5, "orderIds": [5], "parent": 5}), "{}").done();
    let (user, server) = (User::with(&work), Mcp::saying(text(r#"{"id":9}"#)));
    assert!(replay(&user, &server, DECLARED, "old.jsonl").contains(r#"members = ["id"]"#));
    assert_eq!(server.calls()[1], r#"update_customer {"id":5,"orderIds":[9],"parent":5}"#);
    let listed = DECLARED.replace(" }", r#", members = ["parent"] }"#);
    assert!(!replay(&user, &server, &listed, "old.jsonl").contains("warning"));
    assert_eq!(server.calls()[3], r#"update_customer {"id":5,"orderIds":[5],"parent":9}"#);
}

#[test]
fn other_data_on_the_test_server_is_not_taken_for_a_stale_id() {
    let mut work = begun();
    work.ungated("a", "inventory/get_stock", json!({"sku": "bolt-m8"}), r#"{"sku":"bolt-m8","quantity":7}"#);
    work.approved("b", "inventory/set_stock", json!({"sku": "bolt-m8", "quantity": 7}), "{}").done();
    let server = || Mcp::saying(text(r#"{"quantity":1}"#));
    assert_eq!(User::with(&work).replay_both(&server(), &server()).compare(""), "0");
}
