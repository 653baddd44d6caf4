//! The statement of scope, `--previous` and `prune`.

use std::sync::mpsc::channel;

use serde_json::{Value, json};

use crate::recorder::following::{all, sessions};
use crate::recorder::site::{GATED, Site};
use crate::recorder::stand_in::StandIn;
use crate::support::http::Response;
use crate::support::{KEY, scope};

const NONE: [&str; 0] = [];

pub fn recorded(count: usize) -> (StandIn, Site, Vec<String>) {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, count);
    all(&site, &[]).exits(0);
    (server, site, ids)
}

/// A redacted copy of `log`, less the files `dropped`, under a list of its own.
fn publish(site: &Site, copy: &str, dropped: &[&str]) {
    site.run(&["redact", "log", "-o", copy]).exits(0);
    dropped.iter().for_each(|name| std::fs::remove_file(site.home.path(&format!("{copy}/{name}"))).unwrap());
    site.run(&["seal", copy]).exits(0);
}

fn refuse_events_of(server: &StandIn, session: &str) {
    let path = format!("{session}/turns/");
    server.hook(move |_, request| request.target.contains(&path).then(|| Response::error(403, "Not at 10.1.2.3")));
}

#[test]
fn a_session_that_is_unread_or_behind_is_stated_until_it_is_recorded() {
    let (server, site, ids) = recorded(1);
    let late = sessions(&server, 1).remove(0);
    refuse_events_of(&server, &late);
    all(&site, &[]).exits(2).says("403");
    site.run(&["verify", "log"]).exits(3).says("session-unread").says(&late);
    assert!(!site.text("log/SCOPE").contains("10.1.2.3") && !site.text("log/SCOPE").contains("127.0.0.1"));

    site.ask(&ids[0], "set nut 2");
    refuse_events_of(&server, &ids[0]);
    all(&site, &[]).exits(2).says("403");
    assert_eq!(site.codes(&["log"]), ["session-behind"]);
    server.forge().hook = None;
    all(&site, &[]).exits(0);
    site.run(&["verify", "log"]).exits(0).says("states all sessions").says("2 recorded");
}

#[test]
fn a_session_that_was_deleted_unread_is_not_forgotten() {
    let (server, site, _) = recorded(1);
    let lost = sessions(&server, 1).remove(0);
    refuse_events_of(&server, &lost);
    all(&site, &[]).exits(2).says("403");
    site.delete(&lost);
    for _ in 0..2 {
        all(&site, &[]).exits(0);
        site.run(&["verify", "log"]).exits(3).says("deleted before it could be read");
    }
    site.home.write("policy.toml", "[[accept]]\ncode = 'session-unread'\nreason = 'A test session.'");
    site.run(&["verify", "log", "--policy", "policy.toml"]).exits(0).says("accepted");
}

#[test]
fn a_file_that_only_shares_the_name_is_no_statement() {
    let (_server, site, ids) = recorded(1);
    site.home.write("set/a.jsonl", site.text(&format!("log/{}.jsonl", ids[0])));
    site.home.write("set/SCOPE", "The audit covers January.\n");
    site.run(&["seal", "set", "--private"]).exits(0);
    site.run(&["verify", "set"]).exits(0).says("This is a selection");
}

#[test]
fn an_unused_session_is_counted_and_holds_no_gate() {
    let (_server, site, _) = recorded(1);
    let unused = site.session(&GATED);
    all(&site, &[]).exits(0).says("1 session as empty");
    site.run(&["verify", "log", "--live"]).exits(0).says("1 recorded, 1 empty");
    // Asked for by name it gets a bundle, as every such session did in earlier releases.
    site.run(&["record", &unused, "-o", "log"]).exits(0);
    site.run(&["verify", "log"]).exits(0).says("1 recorded, 1 empty");
    site.ask(&unused, "set bolt 1");
    all(&site, &[]).exits(0);
    site.run(&["verify", "log"]).exits(0).says("2 recorded");
}

#[test]
fn live_names_the_sessions_in_scope_that_the_record_lacks() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 2);
    let scheduled = |id: &String| {
        server.forge().sessions.get_mut(id).unwrap().object["source"] = json!({"type": "schedule", "id": "nightly"});
    };
    scheduled(&ids[0]);
    all(&site, &["--schedule", "nightly"]).exits(0);
    site.run(&["verify", "log", "--live"]).exits(0).says("started by the schedule nightly");
    scheduled(&ids[1]);
    site.run(&["verify", "log", "--live"]).exits(3).says("live-session-unrecorded").says(&ids[1]);
    publish(&site, "selection", &["SCOPE"]);
    site.run(&["verify", "selection", "--live"]).says("The server has 1 session more").says(&ids[1]);
}

#[test]
fn a_publisher_cannot_drop_a_session_unseen() {
    let (_server, site, ids) = recorded(2);
    let bundle = format!("{}.jsonl", ids[0]);
    site.home.write("whole.toml", "[scope]\nrequired = true");
    publish(&site, "whole", &[]);
    assert_eq!(site.text("whole/SCOPE"), site.text("log/SCOPE"));
    assert_eq!(site.codes(&["whole", "--policy", "whole.toml"]), NONE);
    assert_eq!(site.codes(&[&format!("whole/{bundle}"), "--policy", "whole.toml"]), ["scope-missing"]);

    publish(&site, "short", &[&bundle]);
    assert_eq!(site.codes(&["short"]), ["session-left-out"]);
    publish(&site, "silent", &[&bundle, "SCOPE"]);
    site.run(&["verify", "silent"]).exits(0).says("This is a selection");
    assert_eq!(site.codes(&["silent", "--policy", "whole.toml"]), ["scope-missing"]);

    site.home.write("silent/SCOPE", site.text("log/SCOPE").replace(&ids[0], &ids[1]));
    site.run(&["seal", "silent", "--force"]).exits(0);
    assert_eq!(site.codes(&["silent"]), ["scope-altered"]);
}

#[test]
fn a_publishers_own_statement_is_not_the_recorders_word() {
    let (server, site, ids) = recorded(2);
    site.run(&["keygen", "-o", "publisher"]).exits(0);
    site.home.write("recorder.pub", site.run(&["pubkey"]).stdout);
    site.home.write("both", site.text("publisher.pub") + &site.text("recorder.pub"));
    server.forge().sessions.remove(&ids[0]);
    // The same head, stated under the publisher's key.
    let kept = format!("{}.jsonl", ids[1]);
    site.home.write(&format!("own/{kept}"), site.text(&format!("log/{kept}")));
    site.run(&["record", "--all", "--key", "publisher", "--trust", "recorder.pub", "-o", "own"]).exits(0);
    site.home.write("forged/SCOPE", site.text("own/SCOPE"));
    site.home.write(&format!("forged/{kept}"), site.text(&format!("log/{kept}")));
    site.run(&["seal", "forged", "--private", "--key", "publisher"]).exits(0);
    site.home.write("whole.toml", "[scope]\nrequired = true");
    let verified = site.run(&["verify", "forged", "--trust", "both", "--policy", "whole.toml"]).exits(3);
    verified.says("scope-missing").says("not taken as the recorder's word");
}

#[test]
fn a_policy_can_ask_for_a_recent_statement() {
    let (_server, site, _) = recorded(1);
    for (age, expected) in [("1h", &NONE[..]), ("1ms", &["scope-stale"])] {
        site.home.write("policy.toml", format!("[scope]\nmax_age = '{age}'"));
        assert_eq!(site.codes(&["log", "--policy", "policy.toml"]), expected);
    }
    site.home.write("policy.toml", "[scope]\nmax_age = 'soon'");
    site.run(&["verify", "log", "--policy", "policy.toml"]).exits(2).says("not a length of time");
}

#[test]
fn a_later_record_is_held_to_an_earlier_one_through_redaction() {
    let (server, site, ids) = recorded(3);
    publish(&site, "january", &[]);
    site.ask(&ids[0], "set nut 2");
    sessions(&server, 1);
    all(&site, &[]).exits(0);
    publish(&site, "february", &[]);
    site.run(&["verify", "february", "--previous", "january"]).exits(0).says("3 sessions").says("1 grew");
    assert_eq!(site.codes(&["january", "--previous", "february"]), ["record-dropped", "record-rewritten"]);

    // A fresh recording has a sound statement of its own.
    site.delete(&ids[1]);
    site.run(&["record", "--all", "-o", "fresh"]).exits(0);
    assert_eq!(site.codes(&["fresh"]), NONE);
    assert_eq!(
        site.codes(&["fresh", "--previous", "january"]),
        ["record-dropped", "record-rewritten", "record-rewritten"]
    );

    site.run(&["keygen", "-o", "stranger"]).exits(0);
    site.run(&["record", "--all", "--key", "stranger", "-o", "theirs"]).exits(0);
    assert_eq!(site.codes(&["february", "--previous", "theirs"]), ["previous-unusable"]);
    std::fs::remove_file(site.home.path(&format!("january/{}.jsonl", ids[1]))).unwrap();
    assert_eq!(site.codes(&["february", "--previous", "january"]), ["previous-unusable"]);
    site.run(&["verify", "february", "--previous", "nowhere"]).exits(2).says("takes a folder");
}

#[test]
fn a_bundle_that_the_earlier_copy_left_out_is_held_to_its_stated_head() {
    let (_server, site, ids) = recorded(2);
    publish(&site, "january", &[&format!("{}.jsonl", ids[0])]);
    assert_eq!(site.codes(&["log", "--previous", "january"]), NONE);
    site.run(&["record", "--all", "-o", "fresh"]).exits(0);
    assert_eq!(site.codes(&["fresh", "--previous", "january"]), ["record-rewritten"; 2]);
}

/// Signs the statement in `folder` again with [`KEY`], once `edit` has changed it, and seals the folder.
fn restate(site: &Site, folder: &str, edit: impl FnOnce(&mut Value)) {
    let name = format!("{folder}/SCOPE");
    let mut statement = serde_json::from_str::<Value>(&site.text(&name)).unwrap()["scope"].take();
    edit(&mut statement);
    site.home.write(&name, scope::signed(statement, &KEY));
    site.run(&["seal", folder, "--accept-changes"]).exits(0);
}

/// As [`recorded`], with [`KEY`] as the machine's own.
fn recorded_with_known_key(count: usize) -> (StandIn, Site, Vec<String>) {
    let (server, mut site) = StandIn::start();
    site.home.write_key("config/proofmark/key");
    site.environment.push(("XDG_CONFIG_HOME", site.home.path("config").display().to_string()));
    let ids = sessions(&server, count);
    all(&site, &[]).exits(0);
    (server, site, ids)
}

#[test]
fn a_session_that_was_stated_as_recorded_cannot_be_stated_away() {
    let (_server, site, ids) = recorded_with_known_key(2);
    let bundle = format!("{}.jsonl", ids[0]);
    publish(&site, "whole", &[]);
    publish(&site, "partial", &[&bundle]);
    publish(&site, "later", &[&bundle]);
    assert_eq!(site.codes(&["later", "--previous", "partial"]), ["session-left-out"]);
    restate(&site, "later", |statement| statement["sessions"][&ids[0]]["bundle"]["head"] = "0".repeat(64).into());
    assert_eq!(site.codes(&["later", "--previous", "partial"]), ["record-dropped", "session-left-out"]);
    for (state, expected) in [("empty", &["record-dropped"][..]), ("deleted", &["record-dropped", "session-unread"])] {
        restate(&site, "later", |statement| statement["sessions"][&ids[0]] = json!({"state": state}));
        for earlier in ["whole", "partial"] {
            assert_eq!(site.codes(&["later", "--previous", earlier]), expected, "{state}, against {earlier}");
        }
    }
}

#[test]
fn pruning_does_not_vouch_for_another_account_of_an_old_session() {
    let (server, site, ids) = recorded(2);
    publish(&site, "before", &[]);
    let starts = server.forge().sessions[&ids[1]].object["updated_at"].as_str().unwrap().to_owned();
    site.run(&["prune", "log", "--before", &starts]).exits(0).says("Deleted 1 session");
    site.run(&["verify", "log", "--previous", "before"]).exits(0).says("1 from before");
    // The server loses its history, and it is used again.
    server.forge().sessions.get_mut(&ids[0]).unwrap().turns.clear();
    site.ask(&ids[0], "set nut 2");
    all(&site, &[]).exits(0);
    assert_eq!(site.codes(&["log"]), NONE);
    assert_eq!(site.codes(&["log", "--previous", "before"]), ["session-recorded-anew"]);
}

#[test]
fn a_record_whose_statement_cannot_be_used_is_not_accused_of_what_it_pruned() {
    let (server, site, ids) = recorded_with_known_key(2);
    publish(&site, "before", &[]);
    let starts = server.forge().sessions[&ids[1]].object["updated_at"].as_str().unwrap().to_owned();
    site.run(&["prune", "log", "--before", &starts]).exits(0).says("Deleted 1 session");
    assert_eq!(site.codes(&["log", "--previous", "before"]), NONE);

    publish(&site, "later", &[]);
    restate(&site, "later", |statement| statement["format"] = 2.into());
    assert_eq!(site.codes(&["later", "--previous", "before"]), ["previous-unusable", "scope-unreadable"]);

    site.run(&["keygen", "-o", "new"]).exits(0);
    all(&site, &["--key", "new", "--trust", "config/proofmark/key.pub"]).exits(0);
    site.run(&["verify", "log", "--previous", "before"]).exits(3).says("previous-unusable");

    site.home.write("log/.proofmark/commit/SHA256SUMS.sig", site.text("log/SHA256SUMS.sig"));
    site.home.write("both", site.text("new.pub") + &KEY.public_line().unwrap());
    let codes = site.codes(&["log", "--previous", "before", "--trust", "both"]);
    assert_eq!(codes, ["previous-unusable", "set-half-changed"]);
}

#[test]
fn pruned_sessions_stay_out_until_they_are_used_again() {
    let (server, site, ids) = recorded(3);
    publish(&site, "before", &[]);
    publish(&site, "unstated", &["SCOPE"]);
    let follower = site.follow(&[]);
    let starts = server.forge().sessions[&ids[2]].object["updated_at"].as_str().unwrap().to_owned();
    let prune = |more: &[&str]| site.run(&[&["prune", "log", "--before", &starts], more].concat());
    assert_eq!(prune(&["--dry-run"]).exits(0).stdout, format!("{}\n{}\n", ids[0], ids[1]));
    site.run(&["keygen", "-o", "other"]).exits(0);
    prune(&["--key", "other"]).exits(2).says("not among the trusted");
    site.run(&["prune", "log", "--before", "2999-01-01"]).exits(2).says("in the future");
    site.run(&["prune", "log", "--before", "6m"]).exits(2).says("write months as 6mo");
    site.run(&["verify", "log"]).exits(0).says("3 recorded");

    prune(&[]).exits(0).says("Deleted 2 sessions");
    site.ask(&ids[1], "set nut 2");
    site.awaits("log/SCOPE", &ids[1], 1);
    follower.stops_cleanly();
    all(&site, &[]).exits(0);
    assert!(!site.home.path(&format!("log/{}.jsonl", ids[0])).exists());
    site.run(&["verify", "log", "--live"]).exits(0).says("2 recorded").says("were pruned");
    for earlier in ["before", "unstated"] {
        assert_eq!(site.codes(&["log", "--previous", earlier]), ["session-recorded-anew"]);
    }
    let statement: Value = serde_json::from_str(&site.text("log/SCOPE")).unwrap();
    assert_eq!(statement["scope"]["starts"].as_str().unwrap().parse().ok(), starts.parse::<jiff::Timestamp>().ok());
}

#[test]
fn a_prune_in_the_middle_of_a_round_is_not_undone() {
    let (server, site, ids) = recorded(3);
    let starts = server.forge().sessions[&ids[2]].object["updated_at"].as_str().unwrap().to_owned();
    // This one is used again, which the folder does not yet show.
    site.ask(&ids[1], "set nut 2");
    // The recorder has read the folder by its first request, which waits here for the prune.
    let ((tell_asked, asked), (tell_pruned, pruned)) = (channel(), channel::<()>());
    server.hook(move |_, _| {
        let _ = (tell_asked.send(()), pruned.recv());
        None
    });
    std::thread::scope(|scope| {
        let recorder = scope.spawn(|| all(&site, &["--recheck"]));
        asked.recv().unwrap();
        let prune = site.run(&["prune", "log", "--before", &starts]);
        drop(tell_pruned);
        prune.exits(0).says("Deleted 2 sessions");
        recorder.join().unwrap().exits(0);
    });
    let kept = |id: &String| site.home.path(&format!("log/{id}.jsonl")).exists();
    assert_eq!(ids.iter().map(kept).collect::<Vec<_>>(), [false, true, true]);
    site.run(&["verify", "log", "--live"]).exits(0).says("2 recorded");
}

#[test]
fn sessions_that_came_and_were_pruned_between_two_copies_are_missed() {
    let (server, site, _) = recorded(1);
    publish(&site, "before", &[]);
    let ids = sessions(&server, 2);
    all(&site, &[]).exits(0);
    let starts = server.forge().sessions[&ids[1]].object["updated_at"].as_str().unwrap().to_owned();
    site.run(&["prune", "log", "--before", &starts]).exits(0).says("Deleted 2 sessions");
    assert_eq!(site.codes(&["log", "--previous", "before"]), ["time-not-recorded"]);
    site.run(&["writes", "log", "--previous", "before"]).exits(3).says("time-not-recorded");
}

#[test]
fn a_pruned_session_does_not_stay_in_the_published_copy() {
    let (server, site, ids) = recorded(2);
    publish(&site, "public", &[]);
    let starts = server.forge().sessions[&ids[1]].object["updated_at"].as_str().unwrap().to_owned();
    site.run(&["prune", "log", "--before", &starts]).exits(0);
    let again = || site.run(&["redact", "log", "-o", "public", "--force"]);
    again().exits(2).says("the record lacks").says(&ids[0]);
    // A bundle that was never in the record is the publisher's own affair.
    std::fs::rename(site.home.path(&format!("public/{}.jsonl", ids[0])), site.home.path("public/own.jsonl")).unwrap();
    again().exits(0);
}

#[test]
fn a_file_in_the_place_of_a_folder_is_named() {
    let (_server, site, _) = recorded(1);
    site.home.write("session.jsonl", "");
    site.run(&["record", "--all", "-o", "session.jsonl"]).exits(2).says("session.jsonl is a file");
}
