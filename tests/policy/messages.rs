//! What findings say, and the entries that they point to.

use proofmark::Digest;
use proofmark::internals::bundle::Class;
use serde_json::json;

use super::{Inventory, RECOMPUTE, STATE, capture, played, with_gap};
use crate::support;
use crate::support::session::{Session, allow, refusal, tool_call};
use crate::support::withhold::without;

/// Each case's title, and under it the findings whose codes start with `prefix`.
fn told(prefix: &str, cases: impl IntoIterator<Item = (impl std::fmt::Display, Vec<u8>, String)>) -> String {
    let mut out = String::new();
    for (title, bundle, policy) in cases {
        out += &format!("{title}\n").replace('@', "tool = '");
        let outcome = support::verify(&bundle, &policy.replace('@', "tool = 'inventory/"));
        for finding in outcome.judgement.findings().iter().filter(|finding| finding.code.name.starts_with(prefix)) {
            out += &format!("  {}: {} {:?}\n", finding.code.name, finding.message, finding.entries);
        }
    }
    out
}

#[test]
fn state() {
    let raced = |before: bool| {
        let calls = ["set_stock", "state_hash"].map(|tool| tool_call(tool, &format!("inventory/{tool}"), &json!({})));
        played(|s| {
            let s = if before { s.reads("a") } else { s };
            s.calls(calls).request("set_stock").done().turn([allow("set_stock")]);
            s.respond("set_stock", "{}").respond("state_hash", r#"{"sha256":"a"}"#);
            if before { s } else { s.reads("b") }
        })
    };
    let mut undecided = Session::started();
    undecided.reads("a").call("w", "inventory/set_stock", json!({})).request("w").done().turn([]);
    undecided.respond("w", &support::session::denial()).reads("b").done();
    let other = |tool| played(|s| s.reads("a").ungated("o", tool, json!({}), "{}").reads("b"));
    let cases = [
        ("raced, with none after", raced(true)),
        ("raced, with none before", raced(false)),
        ("a script", capture("code-mode-unannotated-write")),
        ("an ungated write", capture("write-not-gated-by-policy")),
        ("a write elsewhere", other("billing/refund")),
        ("a read", other("inventory/get_stock")),
        (
            "a command, then an ungated write",
            played(|s| s.reads("a").runs("ls", 0, "").ungated("o", "inventory/set_stock", json!({}), "{}").reads("b")),
        ),
        (
            "an ungated write that failed",
            played(|s| s.ungated("w", "inventory/set_stock", json!({}), &refusal("timeout")).reads("a").reads("b")),
        ),
        ("no response", capture("duplicate-approval-cancels-turn")),
        ("resumed", capture("duplicate-approval-then-resume")),
        ("no decision", undecided.bundle()),
        ("a gap", with_gap(Session::started().reads("a").reads("b"))),
        ("two withheld", without(Class::Results, &played(|s| s.reads("a").reads("b")))),
        ("supplied", capture("client-supplies-result-of-gated-call")),
        (
            "a failed write before any reading",
            played(|s| s.approved("w", "inventory/set_stock", json!({}), &refusal("timeout")).reads("a").reads("b")),
        ),
    ];
    insta::assert_snapshot!(told("state-", cases.map(|(title, bundle)| (title, bundle, STATE.to_owned()))));
}

#[test]
fn recompute() {
    let (new, old) = (Digest::of("new").to_string(), Digest::of("old").to_string());
    let run = |data: &str| format!("printf %s '{data}' | sha256sum");
    let cases = [
        ("stale", played(|s| s.writes().reads(&new).runs(&run("old"), 0, &old))),
        ("exit 127", played(|s| s.writes().reads(&new).runs(&run("new"), 127, ""))),
        (
            "no start",
            played(|s| s.writes().reads(&new).ungated("x", "exec", json!({"command": run("new")}), &refusal("no"))),
        ),
        ("no digest", played(|s| s.writes().reads("short").runs(&run("new"), 0, &new))),
        ("no digest and no run", played(|s| s.writes().reads("short"))),
        ("no reading and no run", played(|s| s.runs(&run("old"), 0, &old).writes())),
        ("a preview", played(|s| s.writes().previews().runs(&run("new"), 0, &new))),
        ("a preview and no run", played(|s| s.writes().previews())),
        (
            "a run for the next write only",
            played(|s| s.writes().reads(&old).writes().reads(&new).runs(&run("new"), 0, &new)),
        ),
    ];
    insta::assert_snapshot!(told("recompute-", cases.map(|(title, bundle)| (title, bundle, RECOMPUTE.to_owned()))));
}

#[test]
fn sequence() {
    let cases = [
        ("write-approved", "{ @state_hash', min = 2 }, { @set_stock' }"),
        ("write-approved", "{ @set_stock' }, { @state_hash', min = 3 }"),
        ("write-approved", "{ @set_stock', min = 2, thread = 'subagent' }"),
        ("write-approved", "{ @set_stock', outcome = 'denied' }"),
        ("write-approved", "{ @set_stock', outcome = 'denied', count = 0 }"),
        ("write-not-gated-by-policy", "{ @set_stock', outcome = 'denied', count = 0 }"),
        ("write-approved", "{ @state_hash' }, { @get_stock', count = 0 }, { @set_stock' }"),
        ("write-approved", "{ @set_stock' }, { @state_hash', count = 0 }"),
        ("subagent-gated-write", "{ @set_stock', thread = 'main' }"),
        ("duplicate-approval-then-resume", "{ @slow_add_stock', count = 1 }"),
    ];
    let cases = cases.map(|(story, steps)| {
        (format!("{story}: {steps}"), capture(story), format!("[[sequence]]\nsteps = [{steps}]"))
    });
    insta::assert_snapshot!(told("sequence-", cases));
}

#[test]
fn leaks() {
    let twice = played(|s| s.reads("secret").reads("secret"));
    let flood = (0..30).map(|number| format!("<{number}>"));
    let canaries = format!("canaries = {:?}", Vec::from_iter(flood.clone()));
    let cases = [
        ("twice", twice, "canaries = ['secret']"),
        ("typed, and copied by the turn", played(|s| s), "canaries = ['Go.']"),
        (
            "in an unknown event",
            played(|s| s.event(json!({"type": "note", "text": "secret"}))),
            "canaries = ['secret']",
        ),
        ("in a subagent's task", capture("subagent-gated-write"), "canaries = ['bolt']\nin = 'user'"),
        ("thirty in one part", played(|s| s.say(&flood.collect::<String>().repeat(2))), &canaries),
    ];
    insta::assert_snapshot!(told(
        "leak-",
        cases.map(|(title, bundle, rule)| (title, bundle, format!("[[leaks]]\n{rule}")))
    ));
}

#[test]
fn a_slip_gets_the_nearest_name_and_another_name_gets_none() {
    let bundle = capture("write-approved");
    let advice = |name: &str| {
        let outcome = support::verify(&bundle, &format!("tools.forbid = ['{name}']"));
        outcome
            .judgement
            .findings()
            .first()
            .map(|finding| format!("{finding:?}").contains("Did you mean inventory/set_stock?"))
    };
    let cases = [
        ("inventory/set_stok", Some(true)),
        ("inventory/set_stock1234", Some(true)),
        ("inventory/set_stock12345", Some(false)),
        ("set_stock", Some(true)),
        ("invntry/set_stock", Some(true)),
        ("invnty/set_stock", None),
    ];
    for (name, expected) in cases {
        assert_eq!(advice(name), expected, "{name}");
    }
    let short = played(|s| s.approved("w", "crm/update", json!({}), "{}"));
    assert!(support::found(&short, "tools.forbid = ['cms/update']").is_empty());
    let policy = "[tools]\nforbid = ['inventry/set_stock']\nread = ['inventory/*']\nwrite = ['inventory/delete_item']";
    assert_eq!(support::found(&bundle, policy), ["policy-tool-unknown"]);
}

#[test]
fn values() {
    let (card, hash) = ("value = { @state_hash', at = '/sha256' }\n", "{ @set_stock', arg = '/hash' }");
    let (same, before) = (
        format!("value = {hash}\nequals = {{ @state_hash', at = '/sha256' }}"),
        "shown_before = 'inventory/set_stock'",
    );
    let [a, b] = ["a", "b"].map(|state| Digest::of(state).to_string());
    let uses = |hash: &str| json!({"hash": hash});
    let cases = [
        ("another digest", played(|s| s.reads(&a).writes_with(uses(&b))), same.clone()),
        ("the same digest in capitals", played(|s| s.reads(&a).writes_with(uses(&a.to_uppercase()))), same.clone()),
        (
            "each against its own",
            played(|s| s.reads(&a).writes_with(uses(&a)).reads(&b).writes_with(uses(&b))),
            same.clone(),
        ),
        ("nothing before it", played(|s| s.writes_with(uses(&a))), same.clone()),
        ("nothing at the pointer", played(|s| s.reads(&a).writes_with(uses(&a))), same.replace("/sha256", "/sha")),
        ("a gap", with_gap(Session::started().reads(&a).writes_with(uses(&b))), same),
        (
            "a gap, within one call",
            with_gap(Session::started().writes_with(json!({"hash": 1, "other": 2}))),
            format!("value = {hash}\nequals = {{ @set_stock', arg = '/other' }}"),
        ),
        (
            "within one answer",
            played(|s| s.say("[1,1]").say("[2,3]")),
            "value = { answer = '/0' }\nequals = { answer = '/1' }".into(),
        ),
        ("a blank card", played(|s| s.reads(" ").say("A card.").writes()), format!("{card}shown = true\n{before}")),
        ("a late card", played(|s| s.reads("card").writes().say("card")), format!("{card}{before}")),
        (
            "a late card and a gap",
            with_gap(Session::started().reads("card").writes().say("card")),
            format!("{card}{before}"),
        ),
        ("no card yet", played(|s| s.writes().reads("card")), format!("{card}{before}")),
        (
            "no card yet, and none needed",
            played(|s| s.writes().reads("card")),
            format!("{card}{before}\noptional = true"),
        ),
        ("a card that may yet be shown", Session::started().reads("card").bundle(), format!("{card}shown = true")),
    ];
    insta::assert_snapshot!(told(
        "value-",
        cases.map(|(title, bundle, rule)| (title, bundle, format!("[[values]]\n{rule}")))
    ));
}

#[test]
fn the_notes_say_who_read_the_state() {
    let notes = |story| support::verify(&capture(story), STATE).judgement.notes().join(" ");
    assert!(notes("write-approved").contains("The 2 readings of the state inventory/state_hash are not independent"));
    assert!(notes("code-mode-read-and-gated-write").contains("was not read twice"));
}
