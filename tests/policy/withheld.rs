//! What redaction does to the rules.

use std::collections::BTreeMap;

use proofmark::internals::bundle::{Class, EntryKind};
use proofmark::internals::checks::Needs;
use proofmark::{Check, Policy, Verdict};

use serde_json::json;

use super::{Inventory, RECOMPUTE, STATE};
use crate::support;
use crate::support::captures::Capture;
use crate::support::session::{Session, bundle_of, tool_call};
use crate::support::withhold::{keeping, without};

const LEAKS: &str = "[[leaks]]\ncanaries = ['washer']\ntools = 'inventory/get_stock'\n";

const OTHERS: &str = r#"
[[sequence]]
steps = [{ tool = "exec", min = 0 }, { tool = "inventory/set_stock", min = 0 }]

[[values]]
value = { tool = "inventory/set_stock", at = "/sku" }
equals = { tool = "inventory/set_stock", arg = "/sku" }
shown = true
optional = true

[[values]]
value = { tool = "ask_user_question", at = "" }
schema = { type = "string" }
optional = true

[agent]
model = "scripted/script-1"
instructions = "You are a careful operations assistant."
subagents = true
schemas."inventory/set_stock" = "0000000000000000000000000000000000000000000000000000000000000000"
"#;

fn checks(bundle: &[u8], policy: &str) -> BTreeMap<Check, Verdict> {
    support::verify(bundle, policy).judgement.checks().clone()
}

#[test]
fn withholding_never_makes_a_pass_or_a_fail() {
    let policy = [STATE, RECOMPUTE, LEAKS, OTHERS].concat();
    for (capture, bundle) in Capture::recorded() {
        let whole = checks(&bundle, &policy);
        for class in [Class::Messages, Class::Arguments, Class::Results, Class::Other] {
            let redacted = checks(&without(class, &bundle), &policy);
            for check in whole.keys().chain(redacted.keys()) {
                let verdict = redacted.get(check);
                assert!(
                    verdict == whole.get(check) || verdict == Some(&Verdict::Unproven),
                    "{} {class:?} {check}",
                    capture.name
                );
            }
        }
    }
}

#[test]
fn the_parts_that_a_policy_needs_give_the_same_findings() {
    let text = [STATE, RECOMPUTE, OTHERS, "[sandbox]\nfiles = {}"].concat();
    let (policy, mut saved) = (Policy::parse(text.as_bytes()).unwrap(), 0);
    for (capture, bundle) in Capture::recorded() {
        let needs = Needs::of(&policy, bundle.as_slice()).unwrap();
        let least = keeping(&bundle, |entry| needs.parts(entry));
        let [whole, redacted] = [&bundle, &least].map(|bundle| support::verify(bundle, &text));
        let said = |outcome: &proofmark::Outcome| {
            let findings = outcome.judgement.findings().iter();
            findings.map(|finding| (finding.code, finding.message.clone(), finding.entries.clone())).collect::<Vec<_>>()
        };
        assert_eq!(said(&redacted), said(&whole), "{}", capture.name);
        saved += redacted.bundle.unwrap().withheld;
    }
    assert!(saved > 2000, "{saved}");
}

#[test]
fn a_policy_needs_no_more_than_it_reads() {
    let mut session = Session::started();
    let calls = [("s", "inventory/state_hash"), ("g", "inventory/get_stock")];
    session.calls(calls.map(|(id, tool)| tool_call(id, tool, &json!({})))).done();
    let supplied = |id| json!({"type": "user.tool_response", "thread_id": "main", "tool_call_id": id, "content": "1"});
    let mut entries = session.turn(["s", "g"].map(supplied)).reads("a").runs("ls", 0, "").done().entries();
    entries
        .extend(["db", "other"].map(|name| (EntryKind::Probe, json!({"name": name, "sha256": "a", "content": "1"}))));
    entries.push((EntryKind::Approval, json!({"signature": "s", "statement": {}})));
    let bundle = bundle_of(&entries);
    let needed = |policy: &str| {
        let policy = Policy::parse(policy.as_bytes()).unwrap();
        let (needs, mut all) = (Needs::of(&policy, bundle.as_slice()).unwrap(), Vec::new());
        keeping(&bundle, |entry| {
            all.extend(needs.parts(entry).into_iter().map(str::to_owned));
            Vec::new()
        });
        all.join(" ")
    };
    let arguments = "/tool_calls/0/function/arguments";
    assert_eq!(needed(STATE), format!("{arguments} {arguments} /content"));
    assert_eq!(needed("[[leaks]]\ncanaries = ['x']\nin = 'results'\ntools = 'inventory/state_hash'"), "");
    assert_eq!(needed("[[state]]\nhash = { probe = 'db' }\nchanged_by = 'inventory/*'"), "/sha256");
    assert_eq!(needed("[[state]]\nhash = { probe = 'db', at = '' }\nchanged_by = 'inventory/*'"), "/content");
    let value = |place| needed(&format!("[[values]]\nvalue = {{ tool = 'inventory/get_stock', {place} }}\nis = 1"));
    assert_eq!(value("arg = ''"), "/tool_calls/1/function/arguments");
    assert_eq!(value("at = ''"), "");
    assert_eq!(needed("sandbox.allow = []"), arguments);
    assert_eq!(needed("[[sequence]]\nsteps = [{ tool = 'exec', command = 'ls' }]"), format!("{arguments} /content"));
    assert_eq!(needed("[[sequence]]\nsteps = [{ tool = 'inventory/*' }]"), "");
    let signed = needed(&format!("approvers.keys = ['alice {}']", support::KEY.public_line().unwrap()));
    assert_eq!(signed, "", "no call here is signed for");
    // Unknown keys of the spec are one part, which could hold any pin.
    assert_eq!(needed("agent.instructions = 'x'"), "/agent/spec/instructions /agent/spec/*");
    assert_eq!(needed("agent.pins.'/instructions_2' = 'x'"), "/agent/spec/*");
}
