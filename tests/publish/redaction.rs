//! `redact`.

use std::sync::LazyLock;

use proofmark::internals::checks::Needs;
use proofmark::{Check, Terms, Verdict};
use proptest::prelude::*;
use support::captures::{Capture, RECOMPUTE, STATE, WRITES_DECLARED};

use super::*;
use crate::support::withhold::{keeping, withhold_all};

/// One rule each, since a rule that fails would hide what happens to the others of its check.
const OTHER_RULES: [&str; 9] = [
    "[[leaks]]\ncanaries = [\"bolt\"]",
    "[[leaks]]\ndetect = [\"credentials\"]",
    "[[values]]\nvalue = { tool = \"inventory/set_stock\", arg = \"/sku\" }\nis = \"bolt\"",
    "[[values]]\nvalue = { tool = \"exec\", at = \"/response/exitCode\" }\nis = 0\noptional = true",
    "[[values]]\nvalue = { answer = \"\" }\nschema = { type = \"string\", maxLength = 30 }",
    "[[sequence]]\nsteps = [{ tool = \"inventory/state_hash\" }, { tool = \"inventory/set_stock\" }]",
    "[sandbox]\nallow = []",
    "[agent]\nsandbox = false",
    "[agent]\nmodel = \"other/model\"",
];

static TERMS: LazyLock<Vec<Terms>> = LazyLock::new(|| {
    ["", WRITES_DECLARED, STATE, RECOMPUTE].into_iter().chain(OTHER_RULES).map(support::terms).collect()
});

static BUNDLES: LazyLock<Vec<(String, Vec<u8>)>> =
    LazyLock::new(|| Capture::recorded().map(|(capture, bundle)| (capture.name, bundle)).collect());

#[test]
fn the_approval_check_needs_no_content_but_the_errors_of_approved_writes() {
    for (name, bundle) in BUNDLES.iter() {
        let bare = withhold_all(bundle);
        let [whole, bare] = [bundle, &bare].map(|bundle| support::verify(bundle, WRITES_DECLARED));
        let has_error =
            whole.writes.iter().any(|write| write.errored && write.approval == proofmark::Approval::Approved);
        let expected = whole.verdict().max(if has_error { Verdict::Unproven } else { Verdict::Pass });
        assert_eq!(bare.verdict(), expected, "{name}: {:?}", support::codes(&bare));
        assert_eq!(bare.writes, whole.writes, "{name}");
    }
}

#[test]
fn keeping_what_a_policy_needs_keeps_its_verdict() {
    for ((name, bundle), terms) in BUNDLES.iter().flat_map(|bundle| TERMS.iter().map(move |terms| (bundle, terms))) {
        let needs = Needs::of(&terms.policy, bundle.as_slice()).unwrap();
        let copy = keeping(bundle, |entry| needs.parts(entry));
        let [whole, copy] = [bundle, &copy].map(|bundle| support::verify_on(terms, bundle));
        let mut expected = whole.judgement.checks().clone();
        // Nothing is kept for a leak rule.
        expected.entry(Check::Leaks).and_modify(|verdict| *verdict = Verdict::Unproven);
        assert_eq!(*copy.judgement.checks(), expected, "{name}: {:?}", support::codes(&copy));
    }
}

#[test]
fn keeping_everything_changes_no_byte() {
    for (name, bundle) in BUNDLES.iter() {
        assert!(keeping(bundle, |entry| entry.parts().map(|(pointer, _)| pointer).collect()) == *bundle, "{name}");
    }
}

proptest! {
    #![proptest_config(support::seeded(1000))]

    #[test]
    fn redaction_can_only_leave_a_check_unproven(
        bundle in any::<prop::sample::Index>(),
        terms in any::<prop::sample::Index>(),
        kept in (0.0..1.0).prop_flat_map(|share| prop::collection::vec(prop::bool::weighted(share), 97)),
    ) {
        let ((name, bundle), terms, mut kept) = (bundle.get(&BUNDLES), terms.get(&TERMS), kept.into_iter().cycle());
        let copy = keeping(bundle, |entry| entry.parts().map(|(pointer, _)| pointer).filter(|_| kept.next().unwrap()).collect());
        let [whole, copy] = [bundle, &copy].map(|bundle| support::verify_on(terms, bundle));
        prop_assert_eq!(copy.judgement.checks()[&Check::Integrity], Verdict::Pass);
        prop_assert!([whole.verdict(), Verdict::Unproven].contains(&copy.verdict()), "{}", name);
        for (check, after) in copy.judgement.checks() {
            let before = whole.judgement.checks().get(check);
            prop_assert!(before == Some(after) || *after == Verdict::Unproven, "{}: {} {:?}", name, check, support::codes(&copy));
        }
    }
}

#[test]
fn by_default_no_content_and_no_salt_is_left() {
    let (home, mut session) = (Home::with_key(), approved("stock is 55"));
    session.tools[0]["description"] = "Looks up a part.".into();
    session.turn([message("Again.")]).event(json!({"type": "sandbox.created", "sandbox_id": "/srv/box"}));
    home.write("a.jsonl", session.event(json!({"type": "novel", "payload": "unheard of"})).done().bundle());
    let contents = [
        ("messages", "Raise the bolts."),
        ("arguments", "quantity"),
        ("results", "stock is 55"),
        ("instructions", "Keep the stock right."),
        ("tools", "Looks up a part."),
        ("paths", "/srv/box"),
        ("other", "unheard of"),
    ];
    for (kind, _) in contents {
        home.run(&["redact", "a.jsonl", "-o", kind, "--keep", &kind.to_uppercase()])
            .exits(0)
            .says(&format!("  {kind}: "));
        contents
            .iter()
            .for_each(|(of, content)| assert_eq!(home.text(kind).contains(content), *of == kind, "{kind}, {of}"));
    }
    home.run(&["redact", "a.jsonl", "-o", "bare"]).exits(0).says("kept none");
    for line in home.text("bare").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert!(line["open"].as_array().into_iter().flatten().all(Value::is_null), "{line}");
    }
    let report = verify(&home, &["a.jsonl", "bare"]).json();
    assert_eq!(results(&report)[0]["bundle"]["head"], results(&report)[1]["bundle"]["head"]);
    assert!(!home.path(".config").exists(), "it needs no key");
}

#[test]
fn a_policy_keeps_its_readings_and_nothing_else() {
    let home = Home::with_key();
    home.write("a.jsonl", Capture::load("write-approved").bundle());
    home.write("policy.toml", STATE);
    home.run(&["redact", "a.jsonl", "-o", "bare"]).exits(0);
    verify(&home, &["bare", "--policy", "policy.toml"]).exits(3).says("state-not-compared");
    let ran = home
        .run(&["redact", "a.jsonl", "-o", "enough", "--policy", "policy.toml"])
        .exits(0)
        .says("what tools or probes returned (tools: inventory/state_hash)");
    assert!(!ran.stderr.contains("messages"), "{}", ran.stderr);
    verify(&home, &["enough", "--policy", "policy.toml"]).exits(0);
}

#[test]
fn live_says_what_it_could_compare() {
    let (home, session) = (Home::with_key(), approved("ok"));
    home.write("a.jsonl", withhold_all(&session.bundle()));
    let server = session.routes().serve();
    let ran = verify(&home, &["a.jsonl", "--live", "--server", &server.url()]).exits(3).says("skeletons");
    assert_eq!(ran.codes(), ["live-withheld"]);
}

#[test]
fn a_folder_keeps_its_shape_and_only_its_bundles() {
    let home = with_set();
    home.run(&["redact", "set", "-o", "elsewhere"]).exits(0);
    assert_eq!(home.list("elsewhere"), ["a.jsonl", "week 2"]);
    ["set/SHA256SUMS", "set/SHA256SUMS.sig"].iter().for_each(|name| home.remove(name));
    for force in [&[][..], &["--force"]] {
        home.run(&[&["redact", "set", "-o", "set/out"], force].concat()).exits(0).says("Left out set/README.txt");
        assert_eq!(home.list("set/out"), ["a.jsonl", "week 2"]);
    }
    let again =
        home.run(&["redact", "set", "-o", "set/out"]).exits(2).says("a.jsonl already exists, with 1 other file");
    assert_eq!(again.stderr.matches("--force").count(), 1, "{}", again.stderr);
    home.run(&["redact", "set/a.jsonl", "set/out/a.jsonl", "-o", "both"]).exits(2).says("would both be written");
    home.run(&["redact", "set/README.txt", "-o", "readme"]).exits(2).says("not a bundle");
}

#[test]
fn a_leak_rule_keeps_nothing() {
    let home = Home::with_key();
    home.write("a.jsonl", approved("Patient 078-05-1120").bundle());
    home.write("policy.toml", "[[leaks]]\ndetect = ['credentials']");
    home.run(&["redact", "a.jsonl", "-o", "copy", "--policy", "policy.toml"])
        .exits(0)
        .says("kept none")
        .says("originals");
    assert_eq!(verify(&home, &["copy", "--policy", "policy.toml"]).exits(3).codes(), ["leak-not-searched"]);
}

#[test]
fn a_reused_call_id_does_not_bring_another_tools_result_along() {
    let (home, mut session) = (Home::with_key(), Session::new());
    session.turn([message("Go.")]).ungated("c", "inventory/state_hash", json!({}), r#"{"sha256":"wanted"}"#);
    session.ungated("c", "inventory/get_stock", json!({}), "078-05-1120").done();
    home.write("a.jsonl", session.bundle());
    home.write("policy.toml", STATE);
    home.run(&["redact", "a.jsonl", "-o", "copy", "--policy", "policy.toml"]).exits(0);
    assert!(home.text("copy").contains("wanted") && !home.text("copy").contains("078-05-1120"));
}

#[test]
fn the_models_own_text_in_a_skeleton_stops_the_copy() {
    let wrapped =
        |server: &str, tool: &str| ("c", "call_tool".to_owned(), json!({"mcp_server": server, "tool_name": tool}));
    let calls = [
        (wrapped("inventory", "get_stock of patient 078-05-1120"), Some("a tool's name")),
        (wrapped("inventory", "get_078-05-1120"), Some("a tool's name")),
        (wrapped("inventory", "tell_them_that_the_merger_closes_on_friday"), Some("a tool's name")),
        (wrapped("ann@corp.test", "get_stock"), Some("a connector's name")),
        (("c", "unknown/查一下王先生的病历".to_owned(), json!({})), Some("a tool's name")),
        (("the patient is Ann", "inventory/get_stock".to_owned(), json!({})), Some("a call's id")),
        (wrapped("inventory", "get_stok"), None),
        (wrapped("inventory", "Stock report 2026-2027"), None),
        (("functions.get_stock:0", "inventory/get_stock".to_owned(), json!({})), None),
    ];
    for ((id, tool, arguments), place) in calls {
        let (home, mut session) = (Home::with_key(), Session::new());
        session.tools[0]["name"] = "Stock report 2026-2027".into();
        home.write("a.jsonl", session.turn([message("Go.")]).ungated(id, &tool, arguments, "ok").done().bundle());
        let ran = home.run(&["redact", "a.jsonl", "-o", "copy"]);
        assert_eq!(home.path("copy").exists(), place.is_none(), "{tool}: {}", ran.stderr);
        if let Some(place) = place {
            assert!(!ran.exits(2).says(place).stderr.contains("078"));
            home.run(&["redact", "a.jsonl", "-o", "copy", "--allow-prose"]).exits(0);
        }
    }
}

#[test]
fn a_policy_does_not_publish_the_reason_for_a_denial() {
    let (home, mut session) = (Home::with_key(), Session::started());
    session.call("c", "inventory/set_stock", json!({"sku": "bolt"})).request("c").done();
    let response = support::session::refusal("User denied tool call: 078-05-1120");
    session.turn([support::session::deny("c")]).respond("c", &response).done();
    home.write("a.jsonl", session.bundle());
    let on_results = "[[values]]\nvalue = { tool = 'inventory/set_stock', at = '/ok' }\nis = true\noptional = true";
    for (policy, is_on_results) in [("[witness]\nconnectors = ['inventory']", false), (on_results, true)] {
        home.write("policy.toml", policy);
        home.run(&["redact", "a.jsonl", "-o", "copy", "--policy", "policy.toml", "--force"]).exits(0);
        assert!(!home.text("copy").contains("078-05-1120"), "{policy}");
        if is_on_results {
            verify(&home, &["copy", "--policy", "policy.toml"]).exits(0);
        }
    }
}
