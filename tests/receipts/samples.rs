//! The files that the projects published, and the constructed ForgeCanary receipts, where they lie.

use serde_json::json;

use crate::receipts::{need_to_know, report, summary};
use crate::support::home::{Home, Ran};
use crate::support::shared;

fn sample(name: &str) -> String {
    shared(&format!("samples/{name}")).display().to_string()
}

#[test]
#[ignore = "needs the samples"]
fn the_published_need_to_know_bundle_gets_its_published_line() {
    let path = sample("need-to-know/attempt-9-bundle.json");
    let published = std::fs::read_to_string(sample("need-to-know/attempt-9-verify-live.txt")).unwrap();
    assert_eq!(Ran::of(&mut Home::new().receipt_command(&[&path])).exits(0).stdout + "\n", published);
    need_to_know::assert_each_edit_gets_its_outcome(&serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap());
}

#[test]
#[ignore = "needs the samples"]
fn both_forgecanary_receipts_pass() {
    for name in ["forgecanary/receipt-approved.json", "forgecanary/receipt-denied.json"] {
        assert_eq!(summary(&report(&Home::new(), &[&sample(name), "--allow-unsigned"])), "pass");
    }
}

#[test]
#[ignore = "needs the samples"]
fn run_004_is_an_intact_record_of_a_run_that_was_not_verified() {
    let result = report(&Home::new(), &[&sample("integration-maintainer/RUN_004_RECEIPT.json"), "--allow-unsigned"]);
    assert_eq!(result["checks"], json!({"integrity": "pass", "completeness": "unproven", "recompute": "unproven"}));
}
