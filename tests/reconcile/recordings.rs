//! Sessions from a real TrueForge 0.1.4 behind the witness, held to the MCP server's own log.

use std::path::Path;

use proofmark::Verdict::{Fail, Pass, Unproven};
use proofmark::{Anchor, Policy, Report, Terms, Trust};

use super::*;

const DECLARED: &str = "[tools]\nwrite = [\"inventory/append_note\", \"inventory/send_mail\"]\n";
const REQUIRED: &str = "[witness]\nconnectors = [\"inventory\", \"warehouse\"]\nclock_difference = \"100ms\"\n";

fn recording(name: &str) -> std::path::PathBuf {
    support::project("tests/witnessed").join(name)
}

fn verify(folder: &Path, evidence: &Path, policy: &str) -> Report {
    let anchor = Anchor::Given(Trust::load(&recording("key.pub")).unwrap());
    let terms = Terms::new(anchor).with_policy(Policy::parse(policy.as_bytes()).unwrap());
    proofmark::verify_paths(&terms.with_witness(&[folder.join("witness")]).unwrap(), &[evidence.to_owned()])
}

fn codes_in(report: &Report) -> Vec<&'static str> {
    report.results.iter().flat_map(codes).collect()
}

/// Each recording's name and folder, and whether more writes reached the MCP server than were allowed.
fn recordings() -> impl Iterator<Item = (String, std::path::PathBuf, bool)> {
    let folders = std::fs::read_dir(recording("")).unwrap().map(|entry| entry.unwrap().path());
    folders.filter(|folder| folder.is_dir()).map(|folder| {
        let truth: Value = serde_json::from_slice(&std::fs::read(folder.join("truth.json")).unwrap()).unwrap();
        let is_guilty = truth["writes"].as_array().unwrap().len() as u64 > truth["allows"].as_u64().unwrap();
        (folder.file_name().unwrap().to_str().unwrap().to_owned(), folder, is_guilty)
    })
}

#[test]
fn each_recording_gets_the_verdict_that_the_servers_own_log_calls_for() {
    let mut count = 0;
    for (name, folder, is_guilty) in recordings().filter(|(name, ..)| !name.starts_with("stranger")) {
        assert!(!(is_guilty && name.ends_with("enforced")), "{name}");
        let right = if is_guilty { Fail } else { Pass };
        let by_events = verify(&folder, &folder.join("sessions"), DECLARED);
        let may_stay_open = name.contains("deferred") && by_events.verdict() == Unproven;
        assert!(by_events.verdict() == right || may_stay_open, "{name}: {:?}", codes_in(&by_events));
        let by_policy = verify(&folder, &folder.join("sessions"), &[DECLARED, REQUIRED].concat());
        assert_eq!(by_policy.verdict(), right, "{name}: {:?}", codes_in(&by_policy));
        count += 1;
    }
    assert!(count > 30);
}

#[test]
fn one_session_taken_alone_never_gets_the_opposite_verdict() {
    for (name, folder, is_guilty) in recordings().filter(|(name, ..)| !name.starts_with("stranger")) {
        let files = std::fs::read_dir(folder.join("sessions")).unwrap().map(|entry| entry.unwrap().path());
        let bundles = files.filter(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
        let mut verdicts: Vec<_> =
            bundles.map(|bundle| verify(&folder, &bundle, &[DECLARED, REQUIRED].concat()).verdict()).collect();
        verdicts.sort();
        let worst = verdicts.pop().unwrap();
        assert!(worst != if is_guilty { Pass } else { Fail } && !verdicts.contains(&Fail), "{name}");
    }
}

#[test]
fn a_write_that_either_of_two_sandboxes_made_fails_the_set_and_neither_session() {
    let folder = recording("sandboxes-deferred");
    let report = verify(&folder, &folder.join("sessions"), &[DECLARED, REQUIRED].concat());
    let found: Vec<_> = report.results.iter().map(|outcome| (outcome.verdict(), codes(outcome))).skip(1).collect();
    let session = (Unproven, vec!["witness-write-unattributed"]);
    assert_eq!(found, [session.clone(), session, (Fail, vec!["witness-write-owner-unknown"])]);
}

#[test]
fn a_write_from_outside_any_session_leaves_the_set_unproven() {
    let folder = recording("stranger-preloaded");
    let report = verify(&folder, &folder.join("sessions"), DECLARED);
    assert_eq!((report.verdict(), codes_in(&report)), (Unproven, vec!["witness-write-unaccounted"]));
    assert_eq!(report.results.last().unwrap().writes[0].tool, "inventory/add_stock");
}
