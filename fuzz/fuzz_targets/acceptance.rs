//! Reviewers' acceptances: one covers at most the one finding that it names, in time, and under the reviewer's key.
//!
//! The input is the `acceptance` object, which is signed here. One that has a signature is used as it is.
#![no_main]

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use proofmark::internals::json::canonical;
use proofmark::internals::trust::Purpose;
use proofmark::{Finding, Terms};
use proofmark_fuzz::{KEY, trusting_key};
use serde_json::{Value, json};

const BUNDLE: &[u8] = include_bytes!("../../evidence/write-approved.jsonl");

const MEMBERS: [&str; 10] =
    ["version", "basis", "session", "code", "tool", "entries", "message_sha256", "reason", "until", "time"];

static TERMS: LazyLock<Terms> = LazyLock::new(|| {
    let reviewers = format!("[reviewers]\nkeys = ['{}']", KEY.public_line().unwrap().trim());
    trusting_key(&[include_str!("../acceptance.toml"), &reviewers].concat())
});

/// The basis by which each finding was first accepted.
static BASES: Mutex<BTreeMap<String, Value>> = Mutex::new(BTreeMap::new());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let statement = serde_json::from_str::<Value>(text).ok().filter(|value| value.get("signature").is_none());
    let mut terms = TERMS.clone();
    let file = statement.as_ref().and_then(signed).unwrap_or_else(|| text.to_owned());
    if terms.policy.add_acceptance("input", &file, terms.now).is_err() {
        return;
    }
    let outcome = proofmark::verify(&terms, "bundle", BUNDLE);
    let mut accepted = outcome.judgement.accepted();
    if let Some(finding) = accepted.next() {
        assert_names(&statement.unwrap(), finding);
        assert_eq!(accepted.next(), None);
    }
});

fn signed(statement: &Value) -> Option<String> {
    let signature = KEY.sign(Purpose::Acceptance, canonical(statement).ok()?.as_bytes()).unwrap();
    Some(json!({"acceptance": statement, "signature": signature}).to_string())
}

fn assert_names(statement: &Value, finding: &Finding) {
    assert!(statement.as_object().unwrap().keys().all(|key| MEMBERS.contains(&key.as_str())));
    assert!(statement["version"] == 1 && statement["code"] == finding.code.name);
    assert!(statement["until"].as_str().is_none_or(|until| until.parse::<jiff::Timestamp>().unwrap() >= TERMS.now));
    let mut bases = BASES.lock().unwrap();
    assert_eq!(*bases.entry(finding.message.clone()).or_insert(statement["basis"].clone()), statement["basis"]);
}
