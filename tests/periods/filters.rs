//! `--agent`, `--since` and `--until` leave out only what is shown to lie outside them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::periods::{bundle, quarter};
use crate::support::home::Home;
use crate::support::session::{Session, message};
use crate::support::{KEY, codes_of, results, scope};

/// The verdict, the sessions that are left, and every finding.
fn narrowed(home: &Home, filter: &str) -> String {
    let report = home.run_line(&format!("verify ev --format json {filter}")).json();
    let sessions = results(&report).iter().filter_map(|result| result["session"].as_str());
    let codes = results(&report).iter().flat_map(codes_of);
    report["verdict"].as_str().into_iter().chain(sessions).chain(codes).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_filter_selects_sessions_by_agent_and_by_whole_days() {
    let home = quarter();
    assert_eq!(narrowed(&home, "--since 2026-05-01"), "pass buyer inline may");
    assert_eq!(narrowed(&home, "--until 2026-05-01"), "fail april may write-without-approval");
    assert_eq!(narrowed(&home, "--agent buyer"), "pass buyer");
    assert_eq!(narrowed(&home, "--agent buyer --agent clerk --since 2026-05-01T02:00+02:00"), "pass buyer may");
    home.run(&["verify", "ev", "--since", "yesterday"]).exits(2).says("2027-03-31");
    home.run(&["verify", "ev", "--since", "2026-05-02", "--until", "2026-05-01"]).exits(2).says("after --until");
}

#[test]
fn a_filter_that_selects_nothing_or_misspells_an_agent_is_no_pass() {
    let home = quarter();
    assert_eq!(narrowed(&home, "--since 2030-01-01"), "unproven nothing-selected");
    assert_eq!(narrowed(&home, "--agent buyer --agent clerc"), "unproven buyer nothing-selected");
    home.run(&["verify", "ev/may.jsonl", "--agent", "buyer"]).exits(3).says("has sessions of clerk");
}

#[test]
fn integrity_still_covers_what_is_left_out() {
    let home = quarter();
    home.write("ev/april.jsonl", bundle(&Session::with_one_write(true), "april", Some("clerk"), "2026-04-30"));
    let said = narrowed(&home, "--agent buyer");
    assert!(said.starts_with("fail april buyer") && said.contains("file-altered"), "{said}");
}

#[test]
fn a_session_that_may_reach_into_the_time_is_kept() {
    let (home, mut unfinished) = (quarter(), Session::with_one_write(true));
    unfinished.turn([message("Again.")]);
    home.write("ev/open.jsonl", bundle(&unfinished, "open", Some("clerk"), "2026-04-01"));
    home.run(&["seal", "ev", "--private", "--force"]).exits(0);
    assert_eq!(narrowed(&home, "--since 2026-06-01"), "unproven inline open turn-unfinished");
    assert_eq!(narrowed(&home, "--agent buyer"), "pass buyer");
}

#[test]
fn evidence_that_nobody_vouches_for_cannot_take_itself_out() {
    let home = quarter();
    home.remove("ev/SHA256SUMS.sig");
    assert!(narrowed(&home, "--agent buyer").starts_with("fail april buyer inline may"));
}

#[test]
fn every_report_and_the_attestation_state_the_filter() {
    let home = quarter();
    for format in ["text", "junit", "sarif", "json"] {
        let ran =
            home.run(&["verify", "ev", "--since", "2026-05-02", "--format", format, "--attest", "a.json", "--force"]);
        ran.exits(0).says(if matches!(format, "text" | "junit") { "leaves out 2 sessions" } else { "\"left_out\": 2" });
    }
    let attestation: Value = serde_json::from_slice(&home.read("a.json")).unwrap();
    let payload = BASE64_STANDARD.decode(attestation["dsseEnvelope"]["payload"].as_str().unwrap()).unwrap();
    let filter = json!({"agents": [], "since": "2026-05-02T00:00:00Z", "until": null, "left_out": 2});
    assert_eq!(serde_json::from_slice::<Value>(&payload).unwrap()["predicate"]["filter"], filter);
}

#[test]
fn show_narrows_a_timeline_and_a_folders_page() {
    let home = quarter();
    let later = home.run(&["show", "ev/may.jsonl", "--since", "2026-05-01T12:00:04Z"]).exits(0).says("set_stock");
    assert!(!later.stdout.contains("Set it."), "{}", later.stdout);
    home.run(&["show", "ev/may.jsonl", "--agent", "buyer"]).exits(3).says("nothing-selected");
    home.run(&["show", "ev", "--agent", "buyer", "--html", "page.html"]).exits(0);
    let page = home.text("page.html");
    assert!(page.contains("Filter: agent buyer") && page.contains("--agent=buyer") && !page.contains("april.jsonl"));
}

#[test]
fn a_time_that_the_record_does_not_reach_over_is_no_pass() {
    let home = Home::new();
    home.write_key(".config/proofmark/key");
    home.write("ev/may.jsonl", bundle(&Session::with_one_write(true), "may", Some("clerk"), "2026-05-10"));
    let state = |folder: &str, since: Option<&str>, starts: Option<&str>, until: &str| {
        let time = |day: Option<&str>| day.map(|day| format!("{day}T00:00:00Z"));
        let statement = json!({"format": 1, "number": 1, "filter": {"since": time(since)}, "starts": time(starts),
            "until": time(Some(until)), "sessions": {}});
        home.write(&format!("{folder}/SCOPE"), scope::signed(statement, &KEY));
        home.run(&["seal", "ev", "--private", "--force", "--accept-changes"]).exits(0);
    };
    let (pass, short) = ("pass may", "unproven may time-not-recorded");
    for (since, starts) in [(Some("2026-05-01"), None), (None, Some("2026-05-01"))] {
        state("ev", since, starts, "2026-06-01");
        for (filter, expected) in [
            ("", pass),
            ("--since 2026-05-01 --until 2026-05-31", pass),
            ("--until 2026-05-31", pass),
            ("--since 2026-05-01 --until 2999-01-01", pass),
            ("--since 2026-04-30", short),
            ("--since 2026-04-30 --until 2026-05-31", short),
            ("--since 2026-05-01 --until 2026-06-01", short),
            ("--until 2026-06-01", short),
        ] {
            assert_eq!(narrowed(&home, filter), expected, "{filter}");
        }
    }
    // Another record over that time may be another server's.
    state("ev/other", None, None, "2026-06-01");
    assert_eq!(narrowed(&home, "--since 2026-05-01"), pass);
    assert_eq!(narrowed(&home, "--since 2026-04-30"), short);
}
