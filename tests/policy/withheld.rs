//! What redaction does to the rules.

use std::collections::BTreeMap;

use proofmark::bundle::Class;
use proofmark::checks::Needs;
use proofmark::finding::{Check, Verdict};
use proofmark::policy::Policy;

use super::{RECOMPUTE, STATE, captures, support, withhold, without};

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

[[leaks]]
canaries = ["washer"]
tools = "inventory/get_stock"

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
    let policy = [STATE, RECOMPUTE, OTHERS].concat();
    for (capture, bundle) in captures() {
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
    for (capture, bundle) in captures() {
        let mut needs = Needs::new(&policy);
        let least = withhold(&bundle, |entry| {
            let needed = needs.parts(entry);
            entry
                .parts()
                .map(|(pointer, _)| pointer.to_owned())
                .filter(|pointer| !needed.contains(&&**pointer))
                .collect()
        });
        let [whole, redacted] = [&bundle, &least].map(|bundle| support::verify(bundle, &text));
        assert_eq!(redacted.judgement.findings(), whole.judgement.findings(), "{}", capture.name);
        saved += redacted.bundle.unwrap().withheld;
    }
    assert!(saved > 2000, "{saved}");
}
