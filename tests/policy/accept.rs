//! The `[[accept]]` tables.

use proofmark::internals::bundle::{Class, EntryKind};
use proofmark::{Check, Format, Outcome, Policy, Report, Status, Verdict};
use serde_json::{Value, json};

use super::{Inventory, RECOMPUTE, STATE, played};
use crate::support::captures::Capture;
use crate::support::home::Home;
use crate::support::session::{Session, bundle_of};
use crate::support::withhold::without;
use crate::support::{self, project};

fn accept(code: &str, more: &str) -> String {
    format!("[[accept]]\ncode = '{code}'\nreason = 'Seen <and> weighed.'\n{more}\n")
}

/// A session of the saved agent `agent`, or of an inline one with that name, which calls an undeclared tool.
fn undeclared(tool: &str, kind: &str, agent: &str) -> Vec<u8> {
    let mut entries = Session::started().ungated("u", tool, json!({}), "{}").done().entries();
    let (_, session) = entries.iter_mut().find(|(kind, _)| *kind == EntryKind::Session).unwrap();
    session["agent"]["type"] = kind.into();
    session["agent"]["name"] = agent.into();
    bundle_of(&entries)
}

fn doubtful() -> Vec<u8> {
    undeclared("ledger/memo", "reference", "clerk")
}

fn statuses(outcome: &Outcome) -> Vec<(&'static str, Status)> {
    outcome.judgement.findings().iter().map(|finding| (finding.code.name, finding.status())).collect()
}

fn written(policy: &str, bundles: &[&[u8]], format: Format) -> String {
    let terms = support::terms(policy);
    let results = bundles.iter().map(|bundle| proofmark::verify(&terms, "b.jsonl", *bundle)).collect();
    let mut out = anstream::StripStream::new(Vec::new());
    Report::new(&terms, results).write(format, &mut out).unwrap();
    String::from_utf8(out.into_inner()).unwrap()
}

#[test]
fn an_accepted_finding_holds_no_verdict_and_is_still_there() {
    let outcome = support::verify(&doubtful(), &accept("undeclared-tool", ""));
    assert_eq!(outcome.verdict(), Verdict::Pass);
    assert_eq!(statuses(&outcome), [("undeclared-tool", Status::Accepted)]);
    assert_eq!(outcome.judgement.statuses()[&Check::Approvals], Status::Accepted);
    assert_eq!(outcome.judgement.checks()[&Check::Approvals], Verdict::Unproven);
}

#[test]
fn a_table_covers_only_what_it_names() {
    let verdict = |bundle: &[u8], more| support::verify(bundle, &accept("undeclared-tool", more)).verdict();
    for more in ["tool = 'ledger/*'", "tool = ['exec', '*/memo']", "agent = 'clerk'", "until = 2999-01-01"] {
        assert_eq!(verdict(&doubtful(), more), Verdict::Pass, "{more}");
    }
    for more in ["tool = 'ledger/post'", "tool = 'memo'", "agent = 'payer'", "until = '2020-01-01'"] {
        assert_eq!(verdict(&doubtful(), more), Verdict::Unproven, "{more}");
    }
    assert_eq!(verdict(&undeclared("ledger/memo", "inline", "clerk"), "agent = 'clerk'"), Verdict::Unproven);
    assert_eq!(support::verify(&doubtful(), &accept("no-turns", "")).verdict(), Verdict::Unproven);
}

#[test]
fn the_last_day_counts_to_its_end() {
    let verdict = |until: &str, now: &str| {
        let mut terms = support::terms(&accept("undeclared-tool", &format!("until = {until}")));
        terms.now = now.parse().unwrap();
        support::verify_on(&terms, &doubtful()).verdict()
    };
    assert_eq!(verdict("2030-03-31", "2030-03-31T23:59:59Z"), Verdict::Pass);
    assert_eq!(verdict("2030-03-31", "2030-04-01T00:00:00Z"), Verdict::Unproven);
    assert_eq!(verdict("2030-03-31T12:00:00+02:00", "2030-03-31T10:00:00Z"), Verdict::Pass);
    assert_eq!(verdict("'2030-03-31 12:00+02:00'", "2030-03-31T10:00:01Z"), Verdict::Unproven);
}

#[test]
fn a_table_that_could_never_hold_is_refused() {
    let refusal = |policy: String| {
        let error = Policy::parse(policy.as_bytes()).unwrap_err();
        format!("{error}; {}", error.hint.as_deref().unwrap())
    };
    for (policy, said) in [
        (accept("write-without-approval", ""), "line 2, column 8: write-without-approval is a fail"),
        (accept("signer-untrusted", ""), "nothing under origin can be accepted"),
        (accept("file-not-regular", ""), "nothing under integrity can be accepted"),
        (accept("undeclared-tools", ""), "did you mean `undeclared-tool`?"),
        (accept("no-turns", "until = 'March'"), "this is not a date"),
        ("[[accept]]\ncode = 'no-turns'\nreason = ' '".to_owned(), "the reason is empty"),
        ("[[accept]]\ncode = 'no-turns'".to_owned(), "missing key `reason`"),
    ] {
        let refusal = refusal(policy);
        assert!(refusal.contains(said), "{refusal}");
    }
}

#[test]
fn every_format_shows_it_with_its_reason() {
    let (policy, bundle) = (accept("undeclared-tool", "") + &accept("no-turns", ""), doubtful());
    let report = |format| written(&policy, &[&bundle, &bundle], format);
    let unused = "The policy's [[accept]] of no-turns matched nothing";

    let text = report(Format::Text);
    for said in ["accepted undeclared-tool", "Accepted by the policy: Seen <and>", "2 of 2 pass; 2 findings accepted"] {
        assert!(text.contains(said), "{text}");
    }
    assert_eq!(text.matches(unused).count(), 1, "{text}");

    let document: Value = serde_json::from_str(&report(Format::Json)).unwrap();
    let schema = serde_json::from_slice(&std::fs::read(project("schemas/report.schema.json")).unwrap()).unwrap();
    jsonschema::validate(&schema, &document).unwrap();
    let result = &document["results"][0];
    assert_eq!([&result["findings"][0]["status"], &result["checks"]["approvals"]], ["accepted"; 2]);
    assert_eq!(result["findings"][0]["accepted"]["reason"], "Seen <and> weighed.");
    assert_eq!(document["tally"]["accepted"], 2);
    assert_eq!(document["unused_acceptances"].as_array().unwrap().len(), 1);

    let junit = report(Format::Junit);
    assert!(junit.contains(r#"failures="0""#) && junit.contains(r#"<skipped message="accepted undeclared-tool"#));
    assert!(junit.contains("Seen &lt;and&gt; weighed.") && junit.matches(unused).count() == 1, "{junit}");

    let sarif: Value = serde_json::from_str(&report(Format::Sarif)).unwrap();
    let suppression = json!({"kind": "external", "status": "accepted", "justification": "Seen <and> weighed."});
    assert_eq!(sarif["runs"][0]["results"][0]["suppressions"], json!([suppression]));
}

#[test]
fn a_page_an_attestation_and_a_set_show_it() {
    use base64::Engine as _;
    let home = Home::new();
    home.write("set/b.jsonl", doubtful());
    home.write("p.toml", accept("undeclared-tool", "") + &accept("list-missing", ""));
    let terms = ["--allow-unsigned", "--policy", "p.toml"];
    home.run(&[&["verify", "set"], terms.as_slice()].concat()).exits(0).says("accepted list-missing");

    home.run(&[&["show", "set/b.jsonl", "--html", "b.html"], terms.as_slice()].concat()).exits(0);
    let page = home.text("b.html");
    assert!(page.contains("Finding 1: accepted") && page.contains("Accepted by the policy: Seen &"));
    assert!(!page.contains("Every change was approved") && !page.contains("<and>"));

    home.run(&["keygen", "-o", "key"]).exits(0);
    home.run(&[&["verify", "set/b.jsonl", "--attest", "a.json", "--key", "key"], terms.as_slice()].concat()).exits(0);
    let bundle: Value = serde_json::from_slice(&home.read("a.json")).unwrap();
    let payload = base64::prelude::BASE64_STANDARD.decode(bundle["dsseEnvelope"]["payload"].as_str().unwrap());
    let statement: Value = serde_json::from_slice(&payload.unwrap()).unwrap();
    let result = &statement["predicate"]["results"][0];
    assert_eq!(result["checks"]["approvals"], "accepted");
    assert_eq!(result["accepted"][0]["accepted"]["reason"], "Seen <and> weighed.");
}

#[test]
fn the_printed_table_settles_its_finding_and_no_other_tool() {
    for tool in ["ledger/memo", "ledger/*", "ledger/say \"hi\" [now]"] {
        let bundle = undeclared(tool, "inline", "");
        let text = written("", &[&bundle], Format::Text);
        let table = &text[text.find("[[accept]]").unwrap()..text.find("Policy:").unwrap()];
        assert_eq!(support::verify(&bundle, table).verdict(), Verdict::Pass, "{table}");
        assert_eq!(support::verify(&undeclared("ledger/post", "inline", ""), table).verdict(), Verdict::Unproven);
    }
    let failing = played(|session| session.ungated("w", "inventory/set_stock", json!({}), "{}"));
    let text = written("", &[&failing], Format::Text);
    assert!(text.contains("write-without-approval") && !text.contains("[[accept]]"), "{text}");
}

#[test]
fn a_fail_cannot_be_redacted_into_an_acceptable_doubt() {
    let bundle = played(|session| session.say("It is canary-1.").reads("a"));
    let policy = format!("[[leaks]]\ncanaries = ['canary-1']\n{}", accept("leak-not-searched", ""));
    assert_eq!(statuses(&support::verify(&bundle, &policy)), [("leak-found", Status::Fail)]);
    let redacted = without(Class::Messages, &bundle);
    assert_eq!(statuses(&support::verify(&redacted, &policy)), [("leak-not-searched", Status::Unproven)]);
    let text = written(&policy, &[&redacted], Format::Text);
    assert!(text.contains("cannot be accepted here") && !text.contains("  [[accept]]"), "{text}");

    let redacted = without(Class::Arguments, &doubtful());
    assert_eq!(support::verify(&redacted, &accept("undeclared-tool", "")).verdict(), Verdict::Pass);
}

#[test]
fn with_every_doubt_accepted_no_redaction_lifts_a_fail() {
    let acceptable = proofmark::codes().map(|code| accept(code.name, ""));
    let everything: String = acceptable.filter(|table| Policy::parse(table.as_bytes()).is_ok()).collect();
    let rules = [
        "",
        STATE,
        RECOMPUTE,
        "sandbox.allow = []\nsandbox.files = {}",
        "[[leaks]]\ncanaries = ['bolt']",
        "[[sequence]]\nsteps = [{ tool = 'exec', command = 'no such command' }]",
        "[[values]]\nvalue = { tool = 'inventory/set_stock', arg = '/sku' }\nis = 'nothing'\noptional = true",
        "agent.instructions = 'Something else.'",
    ];
    let terms = rules.map(|rule| support::terms(&format!("{rule}\n{everything}")));
    let mut hidden = 0;
    for (capture, bundle) in Capture::recorded().step_by(2) {
        let classes = [Class::Messages, Class::Arguments, Class::Results, Class::Instructions, Class::Other];
        let copies = classes.map(|class| (class, without(class, &bundle)));
        let verdict = |terms, bundle| support::verify_on(terms, bundle).verdict();
        for (rule, terms) in rules.iter().zip(&terms).filter(|(_, terms)| verdict(terms, &bundle) == Verdict::Fail) {
            for (class, copy) in &copies {
                let redacted = support::verify_on(terms, copy).verdict();
                assert_ne!(redacted, Verdict::Pass, "{} without {class:?} under {rule}", capture.name);
                hidden += usize::from(redacted == Verdict::Unproven);
            }
        }
    }
    assert!(hidden > 20, "only {hidden} fails were hidden, which tests little");
}

#[test]
fn a_rules_doubt_can_be_accepted_in_a_redacted_bundle_that_keeps_what_the_rule_reads() {
    let (bundle, policy) = (played(|s| s.reads("a").writes()), format!("{STATE}{}", accept("state-not-read", "")));
    let judged = |class| statuses(&support::verify(&without(class, &bundle), &policy));
    assert_eq!(judged(Class::Messages), [("state-not-read", Status::Accepted)]);
    assert!(judged(Class::Results).contains(&("state-not-read", Status::Unproven)));
}

#[test]
fn each_code_that_is_the_same_when_redacted_is_an_unproven_one() {
    for name in proofmark::internals::checks::SAME_WHEN_REDACTED {
        assert!(proofmark::codes().any(|code| code.name == *name && code.status == Verdict::Unproven), "{name}");
    }
}
