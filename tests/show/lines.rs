//! `--format jsonl`.

use std::process::Stdio;

use proofmark::internals::json::Doc;
use serde_json::{Value, json};

use crate::show::sessions::{self, CONTROLS};
use crate::show::{home_with, redact, show};
use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};
use crate::support::session::{Session, message};

fn lines(home: &Home, options: &[&str]) -> Vec<Value> {
    let ran = show(home, &[&["--format", "jsonl"], options].concat());
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_event_comes_back_as_it_was_sent() {
    let mut session = Session::new();
    session
        .turn([message(CONTROLS)])
        .approved("w", "inventory/set_stock", json!({"tag": "\u{e0041}"}), "stored")
        .done();
    let sent: Vec<_> =
        session.turns.iter().flat_map(|(turn, events)| events.iter().map(|event| (&turn["id"], event))).collect();
    let lines = lines(&home_with(&session.bundle()), &[]);
    assert_eq!(lines.iter().map(|line| (&line["turn_id"], &line["event"])).collect::<Vec<_>>(), sent);
}

#[test]
fn values_that_strict_json_cannot_carry_come_back_too() {
    let capture = Capture::load("awkward-text-and-numbers");
    let ran = show(&home_with(&capture.bundle()), &["--format", "jsonl"]).says("\\ud83d");
    let pages =
        capture.routes.0.iter().filter(|(path, _)| path.contains("/turns/") && path.contains("/events?limit=100"));
    for (_, (_, page)) in pages {
        for sent in Doc::parse(page).unwrap().root().list("data") {
            let lines = ran.stdout.lines().map(|line| Doc::parse(line).unwrap());
            let same = lines.filter(|line| line.root().get("event").unwrap().to_value() == sent.to_value());
            assert_eq!(same.count(), 1, "{sent:?}");
        }
    }
}

#[test]
fn a_line_names_the_tool_inside_call_tool() {
    let lines = lines(&home_with(&Capture::load("deferred-tool-loading").bundle()), &["--tool", "set_stock"]);
    let types: Vec<_> = lines.iter().map(|line| line["event"]["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["model.message", "tool.approval_required", "turn.created", "tool.response"]);
    assert!(lines.iter().all(|line| line["tools"] == json!(["inventory/set_stock"])), "{lines:?}");
}

#[test]
fn all_gives_every_entry_under_the_name_of_its_kind() {
    let lines = lines(&home_with(&sessions::approved().bundle()), &["--all"]);
    assert_eq!(lines.len(), 17);
    for (line, entry) in lines.iter().zip(0..) {
        assert_eq!(line["entry"], entry);
        assert!(line[line["kind"].as_str().unwrap()].is_object(), "{line}");
    }
}

#[test]
fn withheld_parts_are_named() {
    let home = home_with(&sessions::approved().bundle());
    redact(&home);
    let reply = lines(&home, &["--only", "writes"]).pop().unwrap();
    assert_eq!((&reply["withheld"], reply["event"].get("content")), (&json!(["/content"]), None));
}

#[test]
fn nothing_comes_out_of_a_bundle_that_is_altered_or_cut_short() {
    let whole = sessions::long(300).bundle();
    let before_seal = whole[..whole.len() - 1].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
    for bundle in [&sessions::altered(), &whole[..before_seal]] {
        let home = home_with(bundle);
        let piped = Ran::with_input(&mut home.command(&["show", "-", "--format", "jsonl"]), bundle);
        for ran in [show(&home, &["--format", "jsonl"]), piped] {
            assert_eq!(ran.exits(1).says("not verified: it was altered").stdout, "");
        }
    }
}

#[test]
fn a_reader_that_stops_early_does_not_hide_a_failure() {
    let home = home_with(&sessions::long(300).bundle());
    for format in ["text", "jsonl"] {
        let mut command = home.command(&["show", "a.jsonl", "--trust", "key.pub", "--format", format]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        drop(child.stdout.take());
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}
