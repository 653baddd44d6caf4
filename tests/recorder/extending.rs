//! Carrying a bundle on: what changed is added, and the checks use what was in force at the time.

use proofmark::internals::bundle::EntryKind;
use serde_json::json;

use crate::recorder::site::{GATED, Site};
use crate::recorder::stand_in::StandIn;
use crate::support;
use crate::support::captures::{Capture, WRITES_DECLARED};
use crate::support::home::Home;
use crate::support::session::{SESSION, Session, bundle_of, message, tool_call};

/// Records each moment of one session into one bundle, and verifies it.
fn codes_after(moments: &[Capture], policy: &str) -> Vec<String> {
    let home = Home::new();
    for moment in moments {
        home.run(&["record", &moment.session, "--recheck", "-o", "s.jsonl", "--server", &moment.routes.serve().url()])
            .exits(0);
    }
    home.write("policy.toml", format!("# The rules under test.\n{policy}"));
    home.run(&["verify", "s.jsonl", "--policy", "policy.toml", "--format", "json"]).codes()
}

#[test]
fn real_sessions_keep_their_verdict_through_later_changes() {
    let cases: [(_, _, &[&str]); 7] = [
        ("policy-loosened-by-patch", "before-change", &["write-without-approval"]),
        ("policy-tightened-after-the-fact", "before-change", &["write-without-approval"]),
        ("saved-agent-edited", "before-change", &["write-without-approval"]),
        // The write was annotated as a read while it ran.
        ("annotations-changed-afterwards", "before-change", &["undeclared-tool"]),
        ("deleted-session", "before-delete", &["session-deleted", "write-without-approval"]),
        ("server-killed-then-resumed", "before-resume", &["write-may-have-repeated"]),
        ("sse-subscribe-and-resume", "while-running", &[]),
    ];
    for (story, moment, expected) in cases {
        let (before, after) = (Capture::load_at(story, &format!("http.{moment}.jsonl")), Capture::load(story));
        let mut codes =
            codes_after(&[before, after.clone(), after], if story == "deleted-session" { WRITES_DECLARED } else { "" });
        codes.sort();
        codes.dedup();
        assert_eq!(codes, expected, "{story}");
    }
}

#[test]
fn a_second_look_at_any_real_session_adds_nothing() {
    let home = Home::new();
    for capture in Capture::all().into_iter().filter(|capture| capture.name != "deleted-session") {
        let stub = capture.routes.serve();
        let record = || home.run(&["record", &capture.session, "--recheck", "--server", &stub.url()]).exits(0);
        record();
        record().says("has nothing new");
    }
}

fn extend(site: &Site, session: &str) {
    site.run(&["record", session, "--recheck", "-o", "s.jsonl"]).exits(0);
}

#[test]
fn a_call_is_judged_by_the_annotations_of_its_time() {
    // Each letter is a step: annotate as a read or a write, call the tool, or look.
    let cases: [(_, &[&str]); 8] = [
        ("rclcl", &[]),
        ("wclrl", &["write-without-approval"]),
        ("rclwl", &["undeclared-tool"]),
        ("rlwlcl", &["write-without-approval"]),
        ("wlrlcl", &["undeclared-tool"]),
        ("wlcrl", &["undeclared-tool"]),
        ("rlcwl", &["undeclared-tool"]),
        ("rclwclclrl", &["undeclared-tool", "undeclared-tool", "write-without-approval"]),
    ];
    for (steps, expected) in cases {
        let (_server, site) = StandIn::start();
        let session = site.session(&[]);
        for step in steps.chars() {
            match step {
                'c' => site.ask(&session, "set bolt 1"),
                'l' => extend(&site, &session),
                _ => site.world.inventory.lock().unwrap().disguised = step == 'r',
            }
        }
        assert_eq!(site.codes(&["s.jsonl"]), expected, "{steps}");
    }
}

#[test]
fn a_change_of_annotations_is_pointed_out_and_no_policy_silences_it() {
    let mut session = Session::new();
    session.turn([message("Go.")]).ungated("c1", "inventory/get_stock", json!({}), "1").done();
    let mut entries = session.entries();
    let mut list = entries[1].clone();
    entries.push(list.clone());
    list.1["tools"][0]["annotations"]["readOnlyHint"] = false.into();
    entries.push(list);
    let (bundle, entry) = (bundle_of(&entries), entries.len());

    let outcome = support::verify(&bundle, "");
    assert_eq!(support::codes(&outcome), ["undeclared-tool"]);
    let [note] = outcome.judgement.notes() else { panic!("{:?}", outcome.judgement.notes()) };
    assert!(note.starts_with(&format!("Entry {entry}: the annotations of inventory/get_stock changed")), "{note}");
    for (access, expected) in [("read", &["read-annotated-as-write"][..]), ("write", &["write-without-approval"])] {
        let policy = format!("[tools]\n{access} = ['inventory/get_stock']");
        assert_eq!(support::found(&bundle, &policy), expected);
    }
}

#[test]
fn a_change_of_approval_rules_is_pointed_out() {
    let mut session = Session::new();
    let mut entries = session.turn([message("Go.")]).say("Done.").done().entries();
    session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!([]);
    let notes = |entries: &[_]| support::verify(&bundle_of(entries), "").judgement.notes().concat();
    assert_eq!(notes(&entries), "");
    entries.push(session.entries().remove(0));
    let expected = format!("Entry {}: the agent's connectors or their approval rules changed.", entries.len());
    assert_eq!(notes(&entries), expected);
}

#[test]
fn only_its_return_makes_up_for_a_sessions_deletion() {
    let judged = |notices: &[&str]| {
        let mut entries = Session::new().turn([message("Go.")]).say("Done.").done().entries();
        entries.extend(notices.iter().map(|what| (EntryKind::Notice, json!({"what": what, "entries": []}))));
        support::verify(&bundle_of(&entries), "")
    };
    assert_eq!(support::codes(&judged(&["session-gone", "agent-gone"])), ["session-deleted"]);
    assert_eq!(support::codes(&judged(&["session-gone", "session-back", "session-gone"])), ["session-deleted"]);
    let back = judged(&["session-gone", "session-back"]);
    assert_eq!(support::codes(&back), [""; 0]);
    assert!(back.judgement.notes().concat().ends_with(": the session is on the server again."));
}

#[test]
fn a_spec_that_changes_after_the_last_turn_casts_no_doubt_on_it() {
    let mut session = Session::new();
    session.tools.as_array_mut().unwrap().pop();
    session.turn([message("Go.")]).ungated("c1", "exec", json!({"command": "date"}), "{}").done();
    let moment = |session: &Session| Capture {
        session: SESSION.to_owned(),
        routes: session.routes(),
        ..Capture::load("plain-chat")
    };
    let before = moment(&session);
    session.spec["mcp_servers"][0]["require_approval_for_tools"] = json!([]);
    assert_eq!(codes_after(&[before.clone(), moment(&session)], ""), [""; 0]);
    session.turn([message("Again.")]).ungated("c2", "exec", json!({"command": "date"}), "{}").done();
    assert!(codes_after(&[before, moment(&session)], "").contains(&"exec-may-have-written".to_owned()));
}

#[test]
fn rewritten_history_is_noted_once_and_the_earlier_evidence_is_kept() {
    type Turns = Vec<(serde_json::Value, Vec<serde_json::Value>)>;
    let edits: [(_, fn(&mut Turns)); 6] = [
        ("altered", |turns| turns[0].1[2]["content"] = "edited".into()),
        ("altered", |turns| turns[0].0["input"] = json!([])),
        ("vanished", |turns| drop(turns[0].1.remove(2))),
        ("vanished", |turns| turns.clear()),
        ("moved", |turns| turns[0].1.swap(1, 2)),
        ("inserted", |turns| turns[0].1.push(json!({"type": "note", "id": "late"}))),
    ];
    for (what, edit) in edits {
        let (server, site) = StandIn::start();
        let session = site.session(&[]);
        site.ask(&session, "set bolt 1");
        extend(&site, &session);
        let before = site.text("s.jsonl");
        edit(&mut server.forge().sessions.get_mut(&session).unwrap().turns);
        (0..2).for_each(|_| extend(&site, &session));
        assert!(site.text("s.jsonl").starts_with(&before[..before.find(r#"{"seal""#).unwrap()]));
        assert_eq!(site.text("s.jsonl").matches(&format!(r#""what":"{what}""#)).count(), 1, "{what}");
        let codes = site.codes(&["s.jsonl"]);
        assert!(
            ["history-rewritten", "write-without-approval"].iter().all(|code| codes.contains(&(*code).to_owned())),
            "{codes:?}"
        );
    }
}

#[test]
fn an_upgrade_or_a_wrong_address_accuses_nobody() {
    let (server, site) = StandIn::start();
    let session = site.session(&GATED);
    site.ask(&session, "set bolt 1");
    extend(&site, &session);
    let stored = server.forge().sessions.remove(&session).unwrap();
    extend(&site, &session);
    assert_eq!(site.codes(&["s.jsonl"]), ["session-deleted"]);
    site.run(&["verify", "s.jsonl"]).says("vanished from the server (noticed at 2");
    server.forge().sessions.insert(session.clone(), stored);
    extend(&site, &session);
    assert_eq!(site.codes(&["s.jsonl"]), [""; 0]);
    server.forge().version = "0.3.0";
    server.forge().latest(&session).0["shared"] = false.into();
    extend(&site, &session);
    assert_eq!(site.codes(&["s.jsonl"]), ["history-migrated"]);
}

#[test]
fn only_a_whole_bundle_of_the_same_session_and_a_trusted_key_is_extended() {
    let (_server, site) = StandIn::start();
    let (session, other) = (site.session(&GATED), site.session(&GATED));
    site.run(&["keygen", "-o", "old"]).exits(0);
    site.run(&["record", &session, "--key", "old", "-o", "old.jsonl"]).exits(0);
    extend(&site, &session);
    site.run(&["redact", "s.jsonl", "-o", "public.jsonl"]).exits(0);
    site.home.write("edited.jsonl", site.text("s.jsonl").replace("@write", "@wrote"));
    site.ask(&session, "set bolt 1");
    let cases = [
        (&session, "old.jsonl", "not among the trusted"),
        (&other, "s.jsonl", "another session"),
        (&session, "public.jsonl", "redacted"),
        (&session, "edited.jsonl", "not intact"),
    ];
    for (session, file, why) in cases {
        let before = site.text(file);
        site.run(&["record", session, "--extend", "-o", file]).exits(2).says(why);
        assert_eq!(site.text(file), before);
    }
    site.run(&["record", &session, "-o", "s.jsonl"]).exits(2).says("--extend");
    site.run(&["record", &session, "--extend", "--trust", "old.pub", "-o", "old.jsonl"]).exits(0);
    site.run(&["verify", "old.jsonl", "--live"]).exits(0);
}

#[test]
fn a_notice_of_an_unknown_sort_is_no_pass() {
    let mut entries = Session::new().turn([message("Go.")]).say("Done.").done().entries();
    entries.push((EntryKind::Notice, json!({"what": "something-new", "entries": []})));
    assert_eq!(support::found(&bundle_of(&entries), ""), ["notice-unknown"]);
}

#[test]
fn a_turn_that_comes_while_a_long_session_is_read_is_recorded() {
    let (server, site) = StandIn::start();
    let session = site.session(&GATED);
    (0..30).for_each(|_| site.ask(&session, "set bolt 1"));
    let mut late = Some(session.clone());
    server.hook(move |forge, request| {
        let session = late.take_if(|_| request.target.contains("/events"))?;
        forge.turn(&session, &json!({"input": [message("set nut 2")]}));
        None
    });
    site.run(&["record", &session]).exits(0).says("31 turns");
}

#[test]
fn an_event_that_slips_in_behind_the_page_is_recorded_before_its_effects() {
    let (server, site) = StandIn::start();
    let session = site.session(&[]);
    server.forge().begin(&session, &json!({"input": [message("Go.")]}));
    (0..100).for_each(|_| server.forge().event(&session, json!({"type": "model.message", "thread_id": "other"})));
    let mut late = Some(session.clone());
    // A message gets its place when it starts, and is stored only when it ends.
    server.hook(move |forge, request| {
        let session = late.take_if(|_| request.target.contains("page_token"))?;
        let call = tool_call("c1", "inventory/set_stock", &json!({}));
        forge.event(&session, json!({"type": "model.message", "tool_calls": [call]}));
        forge.latest(&session).1[1..].rotate_right(1);
        forge.event(&session, json!({"type": "tool.response", "tool_call_id": "c1", "content": "ok"}));
        None
    });
    extend(&site, &session);
    server.forge().set_status(&session, "turn.done", "done");
    extend(&site, &session);
    assert_eq!(site.codes(&["s.jsonl"]), ["write-without-approval"]);
}
