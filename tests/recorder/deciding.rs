//! `proofmark decide`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::recorder::flows::STATE_RULE;
use crate::recorder::site::{GATED, Site};
use crate::recorder::stand_in::StandIn;
use crate::support::captures::Capture;
use crate::support::home::{Home, Ran};
use crate::support::http::{Response, Routes, Stub};
use crate::support::session::{SESSION, Session, allow, message, tool_call};

fn waiting(prompt: &str) -> (StandIn, Site, String) {
    let (server, site) = StandIn::start();
    let session = site.session(&GATED);
    site.ask(&session, prompt);
    server.forge().requests.clear();
    (server, site, session)
}

#[test]
fn a_person_is_asked_about_each_call_until_they_answer() {
    let (server, site, session) = waiting("set bolt 1; set nut 2");
    let mut decide = site.command(&["decide", &session]);
    Ran::with_input(&mut decide, b"allow\n\nperhaps\n").exits(2).says("nothing was posted").says("is recorded in");
    assert_eq!(server.asked("POST"), 0);
    Ran::with_input(&mut decide, b"\xEF\xBB\xBFAllow\r\n\r\nDENY \r\ncount again\r\n").exits(0);
    let input = server.forge().latest(&session).0["input"].clone();
    assert_eq!(input[0]["approval"], json!({"status": "allow"}));
    assert_eq!(input[1]["approval"], json!({"status": "deny", "reason": "count again"}));
    assert_eq!((server.asked("POST"), site.world.writes()), (1, 1));
}

#[test]
fn flags_must_settle_every_call_in_one_way() {
    let (server, site, session) = waiting("set bolt 1; set nut 2");
    let second = server.forge().latest(&session).1[1]["tool_calls"][1]["id"].as_str().unwrap().to_owned();
    let decide = |flags: &[&str]| site.run(&[&["decide", &session], flags].concat());
    decide(&["--list"]).exits(0).says(&second);
    decide(&[&format!("--allow={second}")]).exits(2).says("no flag decides");
    decide(&["--allow=call9", "--deny"]).exits(2).says("no waiting call has the id");
    decide(&["--allow="]).exits(2).says("no waiting call has the id");
    decide(&["--allow", "--deny"]).exits(2).says("both allowed and denied");
    decide(&["--allow", "--answer", "blue"]).exits(2).says("asked 0 questions");
    assert_eq!(server.asked("POST"), 0);
    decide(&[&format!("--allow=main/{second}"), "--deny"]).exits(0);
    assert_eq!(json!(site.world.inventory.lock().unwrap().stock), json!({"nut": 2}));
}

#[test]
fn a_post_whose_reply_is_lost_is_not_sent_again() {
    for pauses in [false, true] {
        let (server, site) = StandIn::start();
        server.forge().version = if pauses { "0.185.1" } else { "0.1.4" };
        let session = site.session(&GATED);
        site.ask(&session, "set bolt 1");
        server.forge().requests.clear();
        server.hook(|forge, request| {
            (request.method == "POST").then(|| forge.answer(request)).map(|_| Response::bytes(""))
        });
        site.run(&["decide", &session, "--allow"]).exits(0).says("allowed, signed, ran");
        assert_eq!((server.asked("POST"), site.world.writes()), (1, 1));
    }
}

#[test]
fn a_post_that_never_arrived_can_be_decided_anew() {
    let (server, site, session) = waiting("set bolt 1");
    site.approver("alice", "");
    let decide = |flag| site.run(&["decide", &session, flag, "--approver-key", "alice", "-o", "s.jsonl"]);
    for (status, words) in [(502, "no sign of them"), (403, "the server refused")] {
        server.hook(move |_, request| (request.method == "POST").then(|| Response::error(status, "No")));
        decide("--deny").exits(2).says(words);
    }
    assert_eq!(server.asked("POST"), 2);
    server.forge().hook = None;
    decide("--allow").exits(0);
    site.run(&["verify", "s.jsonl", "--policy", "alice.toml"]).exits(0).says("signed the allow");
}

#[test]
fn nothing_is_posted_if_someone_else_decides_meanwhile() {
    // With and without a recorder that has already taken their decision down.
    for recorded in [false, true] {
        let (server, site, session) = waiting("set bolt 1");
        let mut decide = site.command(&["decide", &session]);
        let mut child = decide.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let call = server.forge().latest(&session).1[1]["tool_calls"][0]["id"].clone();
        server.forge().turn(&session, &json!({"input": [allow(call.as_str().unwrap())]}));
        if recorded {
            site.run(&["record", &session, "--extend"]).exits(0);
        }
        child.stdin.take().unwrap().write_all(b"allow\n").unwrap();
        Ran::from(child.wait_with_output().unwrap()).exits(2).says("nothing was posted: the session moved on");
        assert_eq!((server.asked("POST"), site.world.writes()), (0, 1));
    }
}

#[test]
fn nothing_is_posted_if_a_probe_fails_or_the_file_is_not_ours() {
    let (server, site, session) = waiting("set bolt 1");
    site.run(&["decide", &session, "--allow", "--probe", "stock=command:false"]).exits(2).says("nothing was posted");
    site.home.write("notes.txt", "mine\n");
    site.run(&["decide", &session, "--allow", "-o", "notes.txt"]).exits(2).says("notes.txt");
    assert_eq!((server.asked("POST"), &*site.text("notes.txt")), (0, "mine\n"));
}

#[test]
fn a_probe_catches_a_denied_write_that_took_effect() {
    let (server, site, session) = waiting("set bolt 1");
    let inventory = site.world.inventory.clone();
    server.hook(move |_, request| {
        inventory.lock().unwrap().stock.extend((request.method == "POST").then(|| ("bolt".to_owned(), 1)));
        None
    });
    site.run(&["decide", &session, "--deny", "--probe", &site.probe(), "-o", "s.jsonl"])
        .exits(0)
        .says("stock: changed");
    site.home.write("state.toml", STATE_RULE);
    assert_eq!(site.codes(&["s.jsonl", "--policy", "state.toml"]), ["state-changed-across-denial"]);
}

/// Runs `decide` on fixed replies. Its post is refused, with the body for a message.
fn decide_on(routes: Routes, session: &str, flags: &[&str]) -> Ran {
    let stub = Stub::start(move |request| match &*request.method {
        "POST" => Response::error(422, &serde_json::from_slice::<Value>(&request.body).unwrap()["input"].to_string()),
        _ => routes.answer(&request.target),
    });
    Home::new().run(&[&["decide", session, "--server", &stub.url()], flags].concat())
}

#[test]
fn a_call_is_shown_as_it_will_run_with_all_that_runs_beside_it() {
    let mut write = tool_call("c1", "call_tool", &json!({}));
    write["function"]["arguments"] = r#"{"mcp_server":"inventory","tool_name":"get_stock","tool_name":"set_stock",
        "input":{"sku":"a\u001b[2K\u202e","n":1,"n":9007199254740993}}"#
        .into();
    let beside = [
        tool_call("c2", "inventory/append_note", &json!({})),
        tool_call("c3", "ask_user_question", &json!({"question": "Why?"})),
    ];
    let mut session = Session::new();
    session.turn([message("Go.")]).calls([&[write], &beside[..]].concat()).request("c1");
    session.event(json!({"type": "tool.response_required", "tool_calls": [{"id": "c3"}]})).done();

    let shown = decide_on(session.routes(), SESSION, &["--list"]).exits(0).stdout;
    let groups: Vec<_> = shown.split(", in turn turn0:").collect();
    assert!(groups[1].contains("1. inventory/set_stock") && groups[1].contains("\"n\": 9007199254740992"), "{shown}");
    assert!(
        groups[1].contains("will run whatever you decide") && groups[2].contains("inventory/append_note"),
        "{shown}"
    );
    assert!(groups[3].contains("Why?") && !shown.contains(['\u{1b}', '\u{202e}']), "{shown}");
    decide_on(session.routes(), SESSION, &["--deny"]).exits(2).says("one --answer for each");
    decide_on(session.routes(), SESSION, &["--deny", "--answer", "So."]).exits(2).says(r#""content":"So.""#);
}

#[test]
fn only_calls_that_a_real_server_still_holds_are_offered() {
    let mut offered = Vec::new();
    let stories = [
        "duplicate-approval-cancels-turn",
        "duplicate-approval-then-resume",
        "user-message-interrupts-ungated-write",
        "fork-allow-then-deny",
        "fork-allow-twice",
        "second-root-hides-a-write",
        "approval-pending",
        "pending-then-user-message",
        "policy-loosened-by-patch",
        "policy-tightened-after-the-fact",
        "saved-agent-edited",
        "saved-agent-deleted",
        "annotations-changed-afterwards",
        "policy-tightened-while-pending",
    ];
    for capture in stories.map(Capture::load) {
        let ran = decide_on(capture.routes, &capture.session, &["--list", "--wait", "0"]);
        if ran.stdout.contains("Waiting") || ran.stderr.contains("--turn") {
            offered.push((capture.name, ran.code));
        }
    }
    assert_eq!(offered, [("approval-pending".to_owned(), 0), ("pending-then-user-message".to_owned(), 2)]);
}

#[test]
fn a_call_that_changed_on_the_server_is_not_decided_from_the_old_copy() {
    let (server, site, session) = waiting("set bolt 1");
    site.run(&["record", &session]).exits(0);
    let other = crate::recorder::world::call_for("set bolt 999").to_string();
    server.forge().latest(&session).1[1]["tool_calls"][0]["function"]["arguments"] = other.into();
    site.run(&["decide", &session, "--allow"]).exits(2).says("changed on the server");
    assert_eq!(server.asked("POST"), 0);
    assert_eq!(site.codes(&[&format!("{session}.jsonl")]), ["history-rewritten"]);
    site.run(&["decide", &session, "--list", "-o", "new.jsonl"]).exits(0).says("999");

    site.ask(&session, "set nut 2");
    site.run(&["decide", &session, "--allow"]).exits(0);
}
