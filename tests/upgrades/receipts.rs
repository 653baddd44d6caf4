//! A comparison's receipt is checked again from its bundles.

use proofmark::internals::trust::Purpose;
use serde_json::{Value, json};

use crate::support::KEY;
use crate::support::home::Ran;
use crate::upgrades::fixture::{Mcp, User, ignoring, text};

const VERIFY: &str = "verify receipt.json";

/// With a receipt for two runs whose results have these ids.
fn issued(ids: [u32; 2], policy: &str) -> User {
    let [old, new] = ids.map(|id| Mcp::saying(text(json!({"id": id}))));
    let user = User::new().replay_both(&old, &new);
    user.judge("compare old.jsonl new.jsonl --receipt receipt.json", policy);
    user
}

fn edit(user: &User, sign_again: bool, change: impl FnOnce(&mut Value)) {
    let mut receipt: Value = serde_json::from_str(&user.0.text("receipt.json")).unwrap();
    change(&mut receipt["comparison"]);
    if sign_again {
        let signed = proofmark::internals::json::canonical(&receipt["comparison"]).unwrap();
        receipt["signature"] = KEY.sign(Purpose::Comparison, signed.as_bytes()).unwrap().into();
    }
    user.0.write("receipt.json", receipt.to_string());
}

fn claim_a_pass(statement: &mut Value) {
    (statement["verdict"], statement["checks"]["protocol"]) = ("pass".into(), "pass".into());
}

#[test]
fn a_receipt_passes_wherever_it_travels_with_its_bundles() {
    let user = issued([1, 1], "");
    Ran::of(&mut user.0.receipt_command(&["receipt.json"])).exits(0).says("Calls that agree: 2 of 2");
    user.0.write("far/r.json", format!("\u{FEFF}{}", user.0.text("receipt.json").replace('\n', "\r\n")));
    assert_eq!(user.judge("verify far/r.json", ""), "3 comparison-bundle-missing");
    user.0.write("far/a", user.0.read("old.jsonl"));
    user.0.write("far/old.jsonl", user.0.read("new.jsonl"));
    assert_eq!(user.judge("verify far/r.json", ""), "0");
}

#[test]
fn the_stored_verdict_is_never_believed() {
    let user = issued([1, 2], "");
    assert_eq!(user.judge(VERIFY, ""), "1 result-differs");
    edit(&user, false, claim_a_pass);
    assert_eq!(user.judge(VERIFY, ""), "1 comparison-altered");
    edit(&user, true, claim_a_pass);
    assert_eq!(user.judge(VERIFY, ""), "1 comparison-misstated result-differs");
}

#[test]
fn its_signer_must_be_trusted_as_well_as_the_bundles() {
    let user = issued([1, 1], "");
    user.run("keygen -o other").exits(0);
    user.run("compare old.jsonl new.jsonl --receipt receipt.json --force --key other").exits(0);
    assert_eq!(user.judge(VERIFY, ""), "3 signer-untrusted");
    assert_eq!(user.judge("verify receipt.json --trust other.pub", ""), "3 baseline-unverified signer-untrusted");
}

#[test]
fn another_bundle_under_the_same_name_fails_and_a_redacted_one_is_unproven() {
    let user = issued([1, 1], "");
    user.withhold("new.jsonl", "/result");
    assert_eq!(user.judge(VERIFY, ""), "3 call-not-comparable");
    let server = Mcp::saying(text(json!({"id": 1})));
    user.replay(&server, &format!("{} --force -o new.jsonl", server.probe())).exits(0);
    assert_eq!(user.judge(VERIFY, ""), "1 comparison-bundle-replaced");
}

#[test]
fn it_cannot_send_the_verifier_to_another_folder() {
    let user = issued([1, 1], "");
    edit(&user, true, |statement| {
        (statement["baseline"]["file"], statement["candidate"]["file"]) =
            ("../old.jsonl".into(), user.0.path("new.jsonl").to_str().into());
    });
    user.0.write("inner/receipt.json", user.0.read("receipt.json"));
    assert_eq!(user.judge("verify inner/receipt.json", ""), "3 comparison-bundle-missing");
}

#[test]
fn the_policy_is_the_caller_s() {
    let policy = ignoring(r#"{ tool = "inventory/set_stock", at = "/id" }"#);
    let user = issued([1, 2], &policy);
    assert_eq!(user.judge(VERIFY, &policy), "0");
    assert_eq!(user.judge(VERIFY, ""), "3 comparison-policy-missing");
    assert_eq!(user.judge(VERIFY, "# Nothing may differ."), "1 result-differs");
    assert_eq!(
        issued([1, 1], "[tools]\nforbid = [\"inventory/set_stock\"]").judge(VERIFY, ""),
        "3 comparison-policy-missing"
    );
}

#[test]
fn a_newer_format_is_not_judged_and_a_broken_bundle_gets_no_receipt() {
    let user = issued([1, 1], "");
    edit(&user, true, |statement| statement["baseline"]["note"] = "new".into());
    assert_eq!(user.judge(VERIFY, ""), "3 comparison-unknown");
    edit(&user, true, |statement| statement["format"] = 2.into());
    user.run(VERIFY).exits(3).says("Upgrade Proofmark");
    user.0.write("new.jsonl", user.0.text("new.jsonl").replace("nut", "NUT"));
    user.run("compare old.jsonl new.jsonl --receipt other.json").exits(1).says("No receipt");
    assert!(!user.0.path("other.json").exists());
}
