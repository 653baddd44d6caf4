//! `--html`, as far as it can be judged without a browser.

use regex::Regex;
use serde_json::json;

use crate::show::sessions::{self, MARKUP, STATE_POLICY};
use crate::show::{home_with, home_with_set, redact, show};
use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};
use crate::support::session::{Session, message};

fn html(home: &Home) -> String {
    home.text("a.html")
}

fn page(home: &Home, options: &[&str]) -> String {
    show(home, &[&["--html", "a.html", "--force"], options].concat());
    html(home)
}

/// The words of a page's body.
fn words(html: &str) -> String {
    let text = Regex::new("<[^>]*>").unwrap().replace_all(html.split_once("<body>").unwrap().1, " ");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    [("&#39;", "'"), ("&#34;", "\""), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")]
        .iter()
        .fold(text, |text, (entity, char)| text.replace(entity, char))
}

#[track_caller]
fn assert_says(html: &str, phrases: &[&str]) {
    let words = words(html);
    phrases.iter().for_each(|phrase| assert!(words.contains(phrase), "no {phrase:?} in {words}"));
}

#[track_caller]
fn assert_links_lead_somewhere(html: &str) {
    let all = |pattern| -> Vec<_> {
        Regex::new(pattern).unwrap().captures_iter(html).map(|found| found[1].to_owned()).collect()
    };
    let ids = all(r#" id="([^"]*)""#);
    let distinct: std::collections::HashSet<_> = ids.iter().map(|id| format!("#{id}")).collect();
    assert_eq!(ids.len(), distinct.len(), "an id is repeated");
    all(r#" href="([^"]*)""#).iter().for_each(|link| assert!(distinct.contains(link), "{link} leads nowhere"));
}

#[test]
fn a_write_is_drawn_from_request_to_outcome_with_the_state_beside_it() {
    let home = home_with(&sessions::approved().bundle());
    home.write("policy.toml", STATE_POLICY);
    let expected = [
        "Every change was approved before it ran",
        "sku bolt",
        "Proposed 12:00:04 Approval asked 12:00:05 Approved after 2.0 s Ran 12:00:08",
        "aaaaaaaaaaaa… → bbbbbbbbbbbb… Changed",
        "Estimated cost unknown",
        "This page is not evidence.",
        "proofmark verify a.jsonl --trust key.pub --policy policy.toml",
    ];
    assert_says(&page(&home, &["--policy", "policy.toml"]), &expected);
}

#[test]
fn each_way_that_a_write_can_end_is_drawn_so() {
    for (story, phrase) in [
        ("write-denied", "Denied after"),
        ("write-denied", "No recorded call made a change"),
        ("write-not-gated-by-policy", "Not asked No approval asked Ran"),
        ("server-killed-mid-write", "May have run"),
        ("approval-pending", "Not decided Did not run"),
        ("tool-errors", "Ran and returned an error"),
        ("sandbox-recompute-after-write", "Next result from the sandbox dead70f0"),
    ] {
        assert_says(&page(&home_with(&Capture::load(story).bundle()), &[]), &[phrase]);
    }
}

#[test]
fn neighbours_are_not_credited_to_the_wrong_write() {
    let printed = json!({"success": true, "response": {"exitCode": 0, "result": "sum"}}).to_string();
    let hash = |digit: &str| json!({"sha256": digit.repeat(64)}).to_string();
    let mut session = Session::new();
    session.turn([message("Go.")]).ungated("r1", "inventory/state_hash", json!({}), &hash("a"));
    session.approved("w1", "inventory/set_stock", json!({}), "ok").approved(
        "w2",
        "inventory/delete_item",
        json!({}),
        "ok",
    );
    session.ungated("r2", "inventory/state_hash", json!({}), &hash("b")).ungated(
        "x",
        "exec",
        json!({"command": "sum"}),
        &printed,
    );
    let home = home_with(&session.done().bundle());
    home.write("policy.toml", STATE_POLICY);
    let words = words(&page(&home, &["--policy", "policy.toml"]));
    assert_eq!(words.matches("Changed, with 1 other change between these readings").count(), 2, "{words}");
    assert!(
        words.find("Next result from the sandbox").unwrap() > words.find("inventory/delete_item Change 2").unwrap()
    );
}

#[test]
fn every_link_on_every_page_leads_somewhere() {
    let captured = Capture::all().into_iter().filter_map(|capture| capture.try_bundle().ok());
    for bundle in captured.chain([sessions::everywhere("text", 150), sessions::altered()]) {
        let home = home_with(&bundle);
        home.write("policy.toml", STATE_POLICY);
        assert_links_lead_somewhere(&page(&home, &["--policy", "policy.toml"]));
    }
}

#[test]
fn markup_stays_text() {
    let html = page(&home_with(&sessions::everywhere(MARKUP, 0)), &[]);
    assert!(words(&html).matches(MARKUP).count() > 30);
    assert!(!html.contains("<img") && !html.contains("<i class") && html.matches("<script").count() == 1);
}

#[test]
fn an_altered_bundle_gets_its_verdict_and_no_timeline() {
    let home = home_with(&sessions::altered());
    show(&home, &["--html", "a.html"]).exits(1).says("integrity: fail");
    assert_says(&html(&home), &["The evidence was altered", "not verified"]);
    assert!(!html(&home).to_lowercase().contains("bolts"));
}

#[test]
fn withheld_parts_are_marked() {
    let home = home_with(&sessions::approved().bundle());
    redact(&home);
    let html = page(&home, &[]);
    assert_says(&html, &["Some content was withheld", "User withheld", "makes a change withheld"]);
    assert!(!html.contains("bolt"));
}

#[test]
fn a_waived_origin_is_not_dressed_as_a_pass() {
    let home = home_with(&sessions::approved().bundle());
    home.run(&["show", "a.jsonl", "--allow-unsigned", "--html", "a.html"]).exits(0);
    assert_says(
        &html(&home),
        &["anyone could have made this", "origin Whoever made this page waived the check. Not checked"],
    );
}

#[test]
fn the_command_on_the_page_runs_as_it_stands() {
    let (home, name) = (home_with(b""), "-it's $(touch made) `touch made` *.jsonl");
    home.write(name, sessions::approved().bundle());
    home.run(&["show", "--trust", "key.pub", "--html", "a.html", "--", name]).exits(0);
    let words = words(&html(&home));
    let command = Regex::new("proofmark( verify .* key.pub)").unwrap().captures(&words).unwrap()[1].to_owned();
    let script = format!("\"$0\"{command}");
    Ran::of(&mut home.program("sh", &["-c", &script, env!("CARGO_BIN_EXE_proofmark")])).exits(0).says(name);
    assert!(!home.path("made").exists());
}

#[test]
fn the_command_names_the_server_without_its_password() {
    let session = sessions::approved();
    let (home, stub) = (home_with(&session.bundle()), session.routes().serve());
    let html = page(&home, &["--live", "--server", &stub.url().replace("://", "://auditor:hunter2@")]);
    assert_says(&html, &[&format!("--live --server {}", stub.url()), "live Yes"]);
    assert!(!html.contains("hunter2"));
}

#[test]
fn a_page_is_private_and_replaces_nothing_unasked() {
    let home = home_with(&sessions::approved().bundle());
    show(&home, &["--html", "a.html"]).exits(0);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&home.path("a.html").metadata().unwrap()) & 0o777, 0o600);
    show(&home, &["--html", "a.html"]).exits(2).says("--force");
    show(&home, &["--html", "./a.jsonl", "--force"]).exits(2).says("being read");
    show(&home, &["--html", "-"]).exits(2).says("a page is written only to a file");
    show(&home, &["--html", "b.html", "--only", "writes"]).exits(2).says("cannot be used with");
    home.run(&["show", "absent.jsonl", "--html", "b.html"]).exits(2).says("cannot read absent.jsonl");
    assert_eq!(home.list("."), ["a.html", "a.jsonl", "key.pub"]);
}

#[test]
fn a_set_gets_its_tally_and_each_timeline() {
    let home = home_with_set(&[
        ("good.jsonl", sessions::approved().bundle()),
        ("sub/bad.jsonl", sessions::long(150).bundle()),
    ]);
    let index = || home.run(&["show", "set", "--trust", "key.pub", "--html", "a.html", "--force"]);
    index().exits(1).says("1 of 2 pass, 1 fail");
    assert_says(
        &html(&home),
        &[
            "1 of 2 pass, 1 fail",
            "sub/bad.jsonl inventory/delete_item",
            "good.jsonl Every change was approved",
            "Bolts are at 55.",
            "the last one",
        ],
    );
    assert_links_lead_somewhere(&html(&home));
    home.run(&["show", "set", "--html", "set/index.html"]).exits(2).says("would break its seal");
    home.run(&["show", "set/sub/bad.jsonl", "--html", "set/bad.html"]).exits(2).says("would break its seal");

    home.remove("set/sub/bad.jsonl");
    index().exits(1).says("file-missing");
    assert_says(&html(&home), &["fail The folder as a whole does not pass", "sub/bad.jsonl is listed, but absent"]);
}
