//! A recorder's folder under kills, other writers, changes of key and tampering.

use std::fs;

use serde_json::json;

use crate::recorder::following::{all, sessions};
use crate::recorder::scope::recorded;
use crate::recorder::site::{Site, until};
use crate::recorder::stand_in::StandIn;
use crate::support::home::Ran;
use crate::support::http::Response;
use crate::support::session::message;

const NONE: [&str; 0] = [];

fn bundle(session: &str) -> String {
    format!("log/{session}.jsonl")
}

#[test]
fn a_bundle_that_went_back_is_never_signed_again() {
    // Neither the list's signature nor the recorder's memory is what holds it.
    for removed in [&[][..], &["log/SHA256SUMS.sig", "log/.proofmark/memory"]] {
        let (server, site, ids) = recorded(1);
        let (earlier, stored) = (site.text(&bundle(&ids[0])), server.forge().sessions.clone());
        site.ask(&ids[0], "set nut 2");
        all(&site, &[]).exits(0);
        server.forge().sessions = stored;
        site.home.write(&bundle(&ids[0]), earlier);
        removed.iter().for_each(|name| fs::remove_file(site.home.path(name)).unwrap());
        site.run(&["record", &ids[0], "--extend", "-o", "log"]).exits(2).says("lacks entries");
        all(&site, &[]).exits(2).says("lacks entries");
        site.run(&["verify", "log"]).exits(1).says("session-left-out");

        fs::remove_file(site.home.path(&bundle(&ids[0]))).unwrap();
        all(&site, &[]).exits(0).says("recorded anew");
        site.ask(&ids[0], "set nut 3");
        all(&site, &[]).exits(0);
        assert_eq!(site.codes(&["log"]), ["session-recorded-anew"]);
    }
}

#[test]
fn writers_side_by_side_lose_nothing() {
    let (_server, site, ids) = recorded(3);
    let probe = site.probe();
    std::thread::scope(|scope| {
        for session in ids.iter().chain(&ids) {
            let mut command = site.command(&["record", session, "--extend", "--probe", &probe, "-o", "log"]);
            scope.spawn(move || Ran::of(&mut command).exits(0));
        }
    });
    assert_eq!(site.codes(&["log"]), NONE);
    ids.iter().for_each(|session| assert_eq!(site.text(&bundle(session)).matches(r#""kind":"probe""#).count(), 2));
}

#[test]
fn an_approvers_key_never_takes_the_folder_over() {
    let (_server, site, ids) = recorded(1);
    site.approver("alice", "");
    site.home.write("recorder.pub", site.run(&["pubkey"]).stdout);
    let signature = site.text("log/SHA256SUMS.sig");
    let decided = site.run(&["decide", &ids[0], "--allow", "--key", "alice", "--trust", "recorder.pub", "-o", "log"]);
    decided.exits(0).says("signed, ran").says("signed by another key");
    assert_eq!((site.text("log/SHA256SUMS.sig"), site.codes(&["log"])), (signature, Vec::new()));

    all(&site, &[]).exits(2).says("--trust");
    assert_eq!(site.codes(&["log"]), ["session-behind"]);
    all(&site, &["--trust", "alice.pub"]).exits(0);
    site.run(&["verify", "log", "--policy", "alice.toml"]).exits(0).says("states all sessions");
    site.run(&["verify", &bundle(&ids[0]), "--policy", "alice.toml"]).exits(0).says("signed the allow");
}

/// The folder before and after one change, as the files that differ.
fn one_change(site: &Site, ids: &[String]) -> Vec<(String, String, String)> {
    let names =
        ids.iter().map(|id| format!("{id}.jsonl")).chain(["SCOPE", "SHA256SUMS", "SHA256SUMS.sig"].map(String::from));
    let before: Vec<_> = names.map(|name| (site.text(&format!("log/{name}")), name)).collect();
    for session in ids {
        site.run(&["decide", session, "--allow", "-o", "log"]).exits(0);
    }
    before
        .into_iter()
        .map(|(old, name)| (site.text(&format!("log/{name}")), old, name))
        .map(|(new, old, name)| (name, old, new))
        .collect()
}

#[test]
fn a_kill_at_any_step_of_a_change_is_no_tampering_and_loses_nothing() {
    let (_server, site, ids) = recorded(2);
    let files = one_change(&site, &ids);
    // Each file is gathered, and then each is moved up.
    for steps in 0..2 * files.len() {
        let (gathered, moved) = (steps.min(files.len()), steps.saturating_sub(files.len()));
        for (place, (name, old, new)) in files.iter().enumerate() {
            site.home.write(&format!("log/{name}"), if place < moved { new } else { old });
            match place {
                _ if place < moved => {}
                _ if place < gathered => site.home.write(&format!("log/.proofmark/commit/{name}"), new),
                _ if name.ends_with(".jsonl") => site.home.write(&format!("log/.proofmark/staged/{name}"), new),
                _ => {}
            }
        }
        let expected: &[&str] = if gathered == files.len() { &["set-half-changed"] } else { &[] };
        assert_eq!(site.codes(&["log"]), expected, "after {steps} steps");
        assert_eq!(site.codes(&[&bundle(&ids[0])]), NONE, "after {steps} steps");
        all(&site, &[]).exits(0);
        assert_eq!(site.codes(&["log"]), NONE);
        assert!(ids.iter().all(|id| site.text(&bundle(id)).contains(r#""kind":"approval""#)), "after {steps} steps");
    }
}

#[test]
fn a_forged_change_under_way_hides_no_removal() {
    let (server, site, ids) = recorded(2);
    server.forge().sessions.remove(&ids[0]);
    site.home.write("log/.proofmark/commit/SHA256SUMS.sig", site.text("log/SHA256SUMS.sig"));
    site.home.write(&format!("log/.proofmark/commit/{}.removed", ids[0]), "");
    site.home.write("policy.toml", "[[accept]]\ncode = 'list-missing'\nreason = 'Loose files.'");
    site.run(&["verify", "log", "--allow-unsigned", "--policy", "policy.toml"]).exits(3).says("set-half-changed");
    site.run(&["redact", "log", "-o", "public"]).exits(2).says("nothing was copied");
    all(&site, &[]).exits(2).says("has no session");
    assert_eq!(site.codes(&["log"]), ["file-missing", "session-behind", "session-left-out"]);
}

#[test]
fn a_reader_holds_the_set_still_and_the_recording_goes_on() {
    let (_server, site, ids) = recorded(1);
    let (follower, list) = (site.follow(&[]), || site.text("log/SHA256SUMS"));
    let reader = fs::File::open(site.home.path("log/.proofmark/readers.lock")).unwrap();
    reader.lock_shared().unwrap();
    let before = list();
    for turns in 2..4 {
        site.ask(&ids[0], "set nut 2");
        site.awaits(&format!("log/.proofmark/staged/{}.jsonl", ids[0]), r#""type":"turn.done""#, turns);
    }
    assert_eq!((list(), site.codes(&["log"])), (before.clone(), Vec::new()));
    drop(reader);
    until("the change", || list() != before);
    follower.stops_cleanly();
    assert_eq!(site.codes(&["log", "--live"]), NONE);
}

#[test]
fn a_tool_list_in_another_order_is_no_change() {
    let (server, site) = StandIn::start();
    sessions(&server, 1);
    for (names, written) in [(["a", "b"], 1), (["b", "a"], 0), (["b", "c"], 1)] {
        let tools = json!({"data": names.map(|name| json!({"name": name}))}).to_string();
        server.hook(move |_, request| request.target.ends_with("/tools").then(|| Response::Json(200, tools.clone())));
        assert_eq!(all(&site, &[]).exits(0).stdout.lines().count(), written);
        assert_eq!(all(&site, &["--recheck"]).exits(0).stdout, "");
    }
}

/// Spoils a bundle in a way that only reading it would show.
fn spoil_unseen(site: &Site, session: &str) {
    let path = site.home.path(&bundle(session));
    let (time, text) = (path.metadata().unwrap().modified().unwrap(), site.text(&bundle(session)));
    fs::write(&path, text.replace("bolt", "volt")).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_modified(time).unwrap();
}

#[test]
fn an_idle_or_stuck_session_is_not_read_again() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 2);
    server.forge().begin(&ids[1], &json!({"input": [message("set nut 1")]}));
    all(&site, &[]).exits(0);
    ids.iter().for_each(|session| spoil_unseen(&site, session));
    assert_eq!(all(&site, &[]).exits(0).stdout, "");
    assert_eq!(site.codes(&["log"]).iter().filter(|code| *code == "file-altered").count(), 4);
    all(&site, &["--recheck"]).exits(2).says("not intact");
}

#[test]
fn a_new_name_with_no_extension_is_a_folder() {
    let (server, site) = StandIn::start();
    let session = sessions(&server, 1).remove(0);
    assert_eq!(site.run(&["record", &session, "-o", "out"]).exits(0).stdout, format!("out/{session}.jsonl\n"));
    fs::rename(site.home.path(&format!("out/{session}.jsonl")), site.home.path("bare")).unwrap();
    assert_eq!(site.run(&["record", &session, "--extend", "-o", "bare"]).exits(0).stdout, "bare\n");
    all(&site, &[]).exits(0);
    site.run(&["record", &session, "-o", "log/other.jsonl"]).exits(2).says("a recorder's folder");
}

#[test]
fn a_new_key_takes_over_in_one_run() {
    let (_server, site, ids) = recorded(2);
    site.delete(&ids[1]);
    all(&site, &[]).exits(0);
    site.run(&["redact", "log", "-o", "before"]).exits(0);
    site.run(&["seal", "before"]).exits(0);
    site.run(&["keygen", "-o", "new"]).exits(0);
    site.home.write("old.pub", site.run(&["pubkey"]).stdout);
    all(&site, &["--key", "new", "--trust", "old.pub"]).exits(0);
    site.home.write("whole.toml", "[scope]\nrequired = true");
    assert_eq!(site.codes(&["log", "--trust", "new.pub", "--policy", "whole.toml"]), ["session-deleted"]);
    site.ask(&ids[0], "set nut 2");
    all(&site, &["--key", "new"]).exits(0);
    site.home.write("both", site.text("old.pub") + &site.text("new.pub"));
    assert_eq!(site.codes(&["log", "--trust", "both", "--previous", "before"]), ["session-deleted"]);
    all(&site, &[]).exits(2).says("not among the trusted");
}
