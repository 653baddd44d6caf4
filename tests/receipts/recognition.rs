//! Both commands tell the formats apart, and turn down what is no evidence.

use std::io::{self, Read};

use proofmark::internals::evidence::{self, EvidenceSource};
use serde_json::json;

use crate::receipts::{forgecanary, need_to_know, report, summary};
use crate::support::home::{Home, Ran};
use crate::support::session::Session;
use crate::support::terms;

fn log(approved: bool) -> String {
    Session::with_one_write(approved)
        .turns
        .iter()
        .flat_map(|(_, events)| events)
        .map(|event| format!("{event}\n"))
        .collect()
}

#[test]
fn verify_receipt_reports_on_other_formats_with_our_exit_codes() {
    let files = [
        ("proofmark-bundle", Session::with_one_write(true).bundle()),
        ("trueforge-log", log(true).into()),
        ("forgecanary", forgecanary::hashed(forgecanary::receipt(true)).into()),
    ];
    for (format, bytes) in files {
        let home = Home::new();
        home.write("file", &bytes);
        assert_eq!(Ran::of(&mut home.receipt_command(&["file"])).exits(3).says(format).stderr, "");
        Ran::with_input(&mut home.receipt_command(&["--allow-unsigned"]), &bytes).exits(0).says(format);
    }
}

#[test]
fn a_log_is_judged_as_its_bundle_would_be_and_has_no_origin_of_its_own() {
    let home = Home::new();
    home.write("set/good.jsonl", log(true));
    home.write("bad.jsonl", log(false));
    home.write("policy.toml", "[tools]\nwrite = ['inventory/set_stock']");
    assert_eq!(summary(&report(&home, &["set/good.jsonl"])), "unproven log-may-be-partial unsigned");
    assert_eq!(
        summary(&report(&home, &["bad.jsonl", "--allow-unsigned", "--policy", "policy.toml"])),
        "fail write-without-approval"
    );
    home.run(&["seal", "set"]).exits(0);
    assert_eq!(summary(&report(&home, &["set/good.jsonl"])), "unproven log-may-be-partial");
}

#[test]
fn a_file_with_no_events_is_an_error() {
    let home = Home::new();
    for text in
        ["", "{}", "[]", r#"{"events":[]}"#, r#"{"seen":["turn.created","turn.done"]}"#, "Notes on \"turn.done\""]
    {
        home.write("file", text);
        let reason = if text.is_empty() { "it is empty" } else { "it has no events" };
        home.run(&["verify", "file", "--allow-unsigned"]).exits(2).says(reason);
    }
}

#[test]
fn a_damaged_receipt_is_still_a_receipt() {
    let home = Home::new();
    for text in [need_to_know::release::bundle().to_string(), forgecanary::hashed(forgecanary::receipt(true))] {
        for damaged in [&text[..text.len() - 2], &format!("{text}\n{text}")] {
            home.write("file", damaged);
            assert_eq!(summary(&report(&home, &["file", "--allow-unsigned"])), "fail receipt-damaged");
        }
    }
}

#[test]
fn an_endless_unrelated_file_is_turned_down() {
    for start in ["", "{\"rows\":["] {
        let source = EvidenceSource { name: "endless", path: None, listed_by: None };
        assert!(evidence::verify(&terms(""), source, start.as_bytes().chain(io::repeat(b'7'))).is_err());
    }
}

#[test]
fn a_wrapped_receipt_does_not_pass_as_a_log() {
    let (home, bundle) = (Home::new(), need_to_know::release::bundle());
    for text in
        [format!("```json\n{bundle:#}\n```"), json!([bundle]).to_string(), json!({"bundle": bundle}).to_string()]
    {
        let reason = if text.starts_with("```") { "input is not valid JSON" } else { "outcome=receipt_malformed" };
        home.write("file", text);
        home.run(&["verify", "file", "--allow-unsigned"]).exits(2).says("inside something else");
        Ran::of(&mut home.receipt_command(&["file"])).exits(1).says(reason);
    }
    home.write("file", bundle["events"].to_string());
    assert_eq!(report(&home, &["file"])["format"], "trueforge-log");
}

/// What `verify` says of a sealed set that holds a good bundle and this file.
fn set_with(name: &str, bytes: impl AsRef<[u8]>) -> (Home, Ran) {
    let home = Home::new();
    home.write("set/good.jsonl", Session::with_one_write(true).bundle());
    home.write(&format!("set/{name}"), bytes);
    home.run(&["seal", "set", "--private"]).exits(0);
    let ran = home.run(&["verify", "set"]);
    (home, ran)
}

#[test]
fn a_set_does_not_pass_over_evidence_that_it_cannot_read() {
    let (bundle, receipt) = (
        String::from_utf8(Session::with_one_write(false).bundle()).unwrap(),
        forgecanary::hashed(forgecanary::receipt(true)),
    );
    let each_line = |text: &str, wrap: fn(&str) -> String| text.lines().map(wrap).collect::<String>().into_bytes();
    let files: [(_, Vec<u8>, _); 16] = [
        ("a.jsonl", vec![], "empty"),
        ("a.LOG", "\u{FEFF}\r\n".into(), "empty"),
        ("a", vec![0; 4096], "zero bytes"),
        ("a.jsonl", bundle[..5].into(), "cut off"),
        ("a.json", "<html>404</html>".into(), "not JSON"),
        ("a", b"\x1F\x8B\x08\0".into(), "gzip"),
        ("a.zip", b"PK\x03\x04".into(), "zip"),
        ("a", [&[b'a'; 257], &b"ustar\0"[..], log(true).as_bytes()].concat(), "tar"),
        ("a.jsonl.br", b"\x1B\x03".into(), "packed"),
        ("a", "version https://git-lfs.github.com/spec/v1\noid sha256:00\n".into(), "git lfs pull"),
        ("a", format!("[{}]", bundle.trim().replace('\n', ",")).into(), "part of a bundle"),
        ("a", each_line(&log(false), |line| format!("{}\n", json!({"log": line}))), "cannot be read"),
        ("a", log(false).encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-8"),
        ("a", format!(r#"{{"data":{receipt}}}"#).into(), "forgecanary"),
        ("a", json!({"body": receipt}).to_string().into(), "forgecanary"),
        ("a", format!("Receipt:\n{receipt}").into(), "forgecanary"),
    ];
    for (name, bytes, why) in files {
        set_with(name, bytes).1.exits(3).says("evidence-unreadable").says(why);
    }
}

#[test]
fn a_log_is_found_after_much_other_output() {
    let noise = |mebibytes: usize| format!("{}\n", "building ".repeat(1 << 10)).repeat(mebibytes * 115);
    set_with("a", noise(2) + &log(false)).1.exits(3).says("undeclared-tool");
    set_with("a", noise(18) + &log(false)).1.exits(3).says("evidence-unreadable").says("proofmark import");
}

#[test]
fn other_files_are_counted_and_a_policy_can_accept_an_archive() {
    let schema = json!({"required": ["caseId", "outcome", "trueforgeBaseUrl"]}).to_string();
    let files = [
        (".gitkeep", ""),
        ("jobs.jsonl", "{\"type\":\"user.message\"}\n{}\n"),
        ("README.md", r#"A receipt has "receiptId": and "contractHash":, and a log ends with "turn.done"."#),
        ("receipt.schema.json", &schema),
        ("summary.xlsx", "PK\x03\x04"),
    ];
    for (name, text) in files {
        set_with(name, text).1.exits(0).says("1 other file checked by hash alone");
    }
    let (home, _) = set_with("source.zip", "PK\x03\x04");
    home.write("policy.toml", "[[accept]]\ncode = 'evidence-unreadable'\nreason = 'The source.'");
    home.run(&["verify", "set", "--policy", "policy.toml"]).exits(0).says("source.zip");
}

#[test]
fn only_the_drop_in_line_passes_an_unsigned_receipt() {
    let home = Home::new();
    home.write("set/receipt.json", need_to_know::release::bundle().to_string());
    let run = |options: &[&str]| Ran::of(&mut home.receipt_command(options));
    run(&["set/receipt.json"]).exits(0).says("verify-receipt: PASS");
    for options in [["--format", "json"], ["--format", "junit"], ["--format", "sarif"], ["--attest", "a.json"]] {
        run(&[&["set/receipt.json"], &options[..]].concat()).exits(3).says("unsigned");
    }
    run(&["set"]).exits(3).says("0 of 1 pass");
}
