//! Both commands tell the formats apart, and turn down what is no evidence.

use std::io::{self, Read};

use proofmark::evidence::{self, Source};
use serde_json::json;

use crate::receipts::{forgecanary, need_to_know, report, summary};
use crate::support::home::{Home, Ran};
use crate::support::session::{Session, message};
use crate::support::terms;

fn session(approved: bool) -> Session {
    let mut session = Session::new();
    let write = if approved { Session::approved } else { Session::ungated };
    write(session.turn([message("Set it.")]), "c", "inventory/set_stock", json!({}), "{}").done();
    session
}

fn log(approved: bool) -> String {
    session(approved).turns.iter().flat_map(|(_, events)| events).map(|event| format!("{event}\n")).collect()
}

#[test]
fn verify_receipt_reports_on_other_formats_with_our_exit_codes() {
    let files = [
        ("proofmark-bundle", session(true).bundle()),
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
    assert_eq!(summary(&report(&home, &["set/good.jsonl"])), "unproven unsigned");
    assert_eq!(
        summary(&report(&home, &["bad.jsonl", "--allow-unsigned", "--policy", "policy.toml"])),
        "fail write-without-approval"
    );
    home.run(&["seal", "set"]).exits(0);
    assert_eq!(summary(&report(&home, &["set/good.jsonl"])), "pass");
}

#[test]
fn a_file_with_no_events_is_an_error() {
    let home = Home::new();
    for text in
        ["", "{}", "[]", r#"{"events":[]}"#, r#"{"seen":["turn.created","turn.done"]}"#, "Notes on \"turn.done\""]
    {
        home.write("file", text);
        home.run(&["verify", "file", "--allow-unsigned"]).exits(2);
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
        let source = Source { name: "endless", path: None, listed_by: None };
        assert!(evidence::verify(&terms(""), source, start.as_bytes().chain(io::repeat(b'7'))).is_err());
    }
}

#[test]
fn a_wrapped_receipt_does_not_pass_as_a_log() {
    let (home, bundle) = (Home::new(), need_to_know::release::bundle());
    for text in
        [format!("```json\n{bundle:#}\n```"), json!([bundle]).to_string(), json!({"bundle": bundle}).to_string()]
    {
        home.write("file", text);
        home.run(&["verify", "file", "--allow-unsigned"]).exits(2).says("inside something else");
        Ran::of(&mut home.receipt_command(&["file"])).exits(1);
    }
    home.write("file", bundle["events"].to_string());
    assert_eq!(report(&home, &["file"])["format"], "trueforge-log");
}
