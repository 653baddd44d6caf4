//! `record --all` and `--follow`.

use serde_json::json;

use crate::recorder::site::{GATED, Site, spec, until};
use crate::recorder::stand_in::{StandIn, parameter};
use crate::support::home::Ran;
use crate::support::http::Response;
use crate::support::session::message;

/// Sessions that each wait for a decision, and so pass.
pub fn sessions(server: &StandIn, count: usize) -> Vec<String> {
    let forge = &mut server.forge();
    let one = |_| {
        let session = forge.create(json!({"type": "inline", "spec": spec(&GATED)}));
        forge.turn(&session, &json!({"input": [message("set bolt 1")]}));
        session
    };
    let ids = (0..count).map(one).collect();
    forge.await_own_clock();
    ids
}

pub fn all(site: &Site, args: &[&str]) -> Ran {
    site.run(&[&["record", "--all", "-o", "log"], args].concat())
}

#[test]
fn a_second_run_fetches_only_what_changed() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 30);
    server.forge().begin(&ids[1], &json!({"input": [message("set nut 1")]}));
    assert_eq!(all(&site, &[]).exits(0).stdout.lines().count(), 30);
    assert_eq!(site.codes(&["log"]), ["turn-unfinished"]);

    // The end of a turn moves nothing in the session list.
    server.forge().propose(&ids[1], "set nut 1");
    site.ask(&ids[2], "set nut 2");
    server.forge().requests.clear();
    assert_eq!(all(&site, &[]).exits(0).stdout.lines().count(), 2);
    assert_eq!((server.asked("/events"), server.asked(&ids[3])), (2, 0));
    site.run(&["verify", "log", "--live"]).exits(0);

    server.forge().latest(&ids[3]).1[1]["content"] = "edited".into();
    assert_eq!(all(&site, &[]).exits(0).stdout, "");
    all(&site, &["--recheck"]).exits(0).says("copy of a recorded turn or event changed");
    assert_eq!(site.codes(&["log"]), ["history-rewritten"]);
}

#[test]
fn a_list_that_shifts_while_it_is_read_loses_no_session() {
    let (server, site) = StandIn::start();
    let mut oldest = sessions(&server, 60).into_iter().take(2);
    server.hook(move |forge, request| {
        if let Some(id) = parameter(request, "page_token").and_then(|_| oldest.next()) {
            forge.touch(&id);
        }
        None
    });
    all(&site, &[]).exits(0).says("60 bundles");
}

#[test]
fn filters_choose_the_sessions() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 4);
    let edits = [
        ("agent", json!({"type": "reference", "id": "a1", "name": "clerk"})),
        ("source", json!({"type": "schedule", "id": "nightly"})),
        ("updated_at", json!("2001-02-03T04:05:06.000Z")),
    ];
    ids.iter()
        .zip(edits)
        .for_each(|(id, (key, value))| server.forge().sessions.get_mut(id).unwrap().object[key] = value);
    let cases: [(_, _, &[usize]); 5] = [
        ("--agent", "clerk", &[0]),
        ("--schedule", "nightly", &[1]),
        ("--since", "2001-02-03", &[0, 1, 2, 3]),
        ("--since", "2001-02-03T04:06Z", &[0, 1, 3]),
        ("--since", "7d", &[0, 1, 3]),
    ];
    for (flag, value, expected) in cases {
        let mut written: Vec<_> = all(&site, &[flag, value]).exits(0).stdout.lines().map(String::from).collect();
        written.sort();
        assert_eq!(written, expected.iter().map(|&index| format!("log/{}.jsonl", ids[index])).collect::<Vec<_>>());
        std::fs::remove_dir_all(site.home.path("log")).unwrap();
    }
    server.forge().agents.insert("a2".to_owned(), json!({"id": "a2", "name": "idle", "manifest": spec(&[])}));
    all(&site, &["--agent", "clark"]).exits(2).says("no saved agent named \"clark\"").says("clerk, idle");
    site.run(&["record", "--all", "--follow", "--agent", "clark", "-o", "log"]).exits(2).says("clerk, idle");
    assert_eq!(all(&site, &["--agent", "idle"]).exits(0).stdout, "");
    all(&site, &["--since", "soon"]).exits(2).says("36h");
    site.run(&["record", &ids[0], "--agent", "clerk"]).exits(2).says("--agent");
    site.run(&["record", "--all"]).exits(2).says("--output");
}

#[test]
fn nothing_that_was_not_verified_is_signed() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 3);
    all(&site, &[]).exits(0);
    let (altered, removed) = (format!("log/{}.jsonl", ids[0]), format!("log/{}.jsonl", ids[1]));
    let (list, forged) = (site.text("log/SHA256SUMS"), site.text(&altered).replace("bolt", "volt"));
    site.home.write(&altered, &forged);
    site.home.write("log/planted.txt", "trust me");
    site.home.remove(&removed);
    site.delete(&ids[1]);
    [&ids[0], &ids[2]].into_iter().for_each(|id| site.ask(id, "set nut 2"));

    all(&site, &[]).exits(2).says("not intact").says("planted.txt");
    assert_eq!(site.text(&altered), forged);
    let relisted = site.text("log/SHA256SUMS");
    assert_eq!(
        list.lines()
            .zip(relisted.lines())
            .filter(|(old, _)| old.ends_with(".jsonl"))
            .map(|(old, new)| old == new)
            .collect::<Vec<_>>(),
        [true, true, false]
    );
    assert!(!relisted.contains("planted"));
    site.run(&["verify", "log"]).exits(1).says("file-missing").says("file-unvouched");
    site.run(&["keygen", "-o", "other"]).exits(0);
    all(&site, &["--key", "other"]).exits(2).says("not among the trusted");
}

#[test]
fn the_folder_stays_sealed_through_a_decision_a_kill_and_a_bad_session() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 2);
    all(&site, &[]).exits(0);
    site.run(&["decide", &ids[0], "--allow", "-o", "log"]).exits(0);
    site.run(&["verify", "log"]).exits(0);

    // What a kill between the list and its signature leaves.
    site.home.remove("log/SHA256SUMS.sig");
    drop(site.follow(&[]));
    let broken = sessions(&server, 2).remove(0);
    server.hook(move |_, request| request.target.contains(&broken).then(|| Response::error(403, "Not yours")));
    server.forge().create(json!({}));
    let mut odd = server.forge().sessions.pop_last().unwrap().1;
    odd.object["id"] = "../escape".into();
    server.forge().sessions.insert("odd".to_owned(), odd);
    all(&site, &[]).exits(2).says("Not yours").says("is not a session id").says("3 bundles");
    assert_eq!(site.codes(&["log"]), ["session-unread", "session-unread"]);
}

#[test]
fn changes_that_move_nothing_in_the_list_are_noticed() {
    let (server, site) = StandIn::start();
    server.forge().agents.insert("a1".to_owned(), json!({"id": "a1", "name": "clerk", "manifest": spec(&[])}));
    let session = server.forge().create(json!({"type": "reference", "id": "a1", "name": "clerk"}));
    site.ask(&session, "set bolt 1");
    let follower = site.follow(&[]);
    site.awaits("found.txt", "write-without-approval", 1);

    server.forge().agents.get_mut("a1").unwrap()["manifest"] = spec(&GATED);
    site.awaits("told.txt", "the saved agent clerk changed", 1);
    site.world.inventory.lock().unwrap().disguised = true;
    site.awaits("told.txt", "the tools of inventory changed", 1);
    server.forge().agents.clear();
    server.forge().latest(&session).1[2]["content"] = "edited".into();
    site.awaits("found.txt", "fail history-rewritten", 1);
    follower.stops_cleanly();
    assert_eq!(site.text("found.txt").lines().count(), 2);
    assert_eq!(site.codes(&["log"]), ["history-rewritten", "write-without-approval"]);
}

#[test]
fn an_earlier_copy_of_a_bundle_is_not_signed_again() {
    let (server, site) = StandIn::start();
    let session = sessions(&server, 1).remove(0);
    let (bundle, follower) = (format!("log/{session}.jsonl"), site.follow(&[]));
    site.awaits(&bundle, "seal", 1);
    site.home.write("earlier", site.text(&bundle));
    site.delete(&session);
    site.awaits(&bundle, "session-gone", 1);
    std::fs::rename(site.home.path("earlier"), site.home.path(&bundle)).unwrap();
    site.awaits("told.txt", "it lacks entries that the folder's last statement covers", 1);
    follower.stops_cleanly();
    site.run(&["verify", "log"]).exits(1).says("file-altered");
}

#[test]
fn idle_sessions_cost_a_few_requests_a_round_and_no_writes() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 110);
    let follower = site.follow(&[]);
    site.awaits("log/SHA256SUMS", ".jsonl", 110);
    until("the first round's end", || !site.text("log/SCOPE").contains(r#""until":null"#));
    site.run(&["verify", "log"]).exits(0);
    let (list, rounds) = (site.text("log/SHA256SUMS"), || server.asked("/sessions?") - server.asked("page_token"));
    server.forge().requests.clear();
    until("40 rounds", || rounds() >= 40);
    assert!(server.asked("GET") < 8 * rounds(), "{:#?}", server.forge().requests);
    assert_eq!(site.text("log/SHA256SUMS"), list);
    // The oldest is on the last page.
    site.delete(&ids[0]);
    site.awaits("found.txt", "session-deleted", 1);
    follower.stops_cleanly();
}

#[test]
fn what_was_written_beside_the_recorder_is_sealed_when_it_stops() {
    let (server, site) = StandIn::start();
    let known = sessions(&server, 1).remove(0);
    let follower = site.follow_every("3600", &[]);
    site.awaits("log/SHA256SUMS", &known, 1);
    for session in [known, sessions(&server, 1).remove(0)] {
        site.run(&["decide", &session, "--allow", "-o", "log"]).exits(0);
    }
    follower.stops_cleanly();
    site.run(&["verify", "log"]).exits(0).says("2 of 2 pass");
}

#[test]
fn a_server_that_hangs_does_not_hold_up_a_stop() {
    let (server, site) = StandIn::start();
    let ids = sessions(&server, 2);
    let stuck = ids[1].clone();
    let hang = || Response::Raw(Box::new(|stream| std::io::copy(stream, &mut std::io::sink()).map(drop)));
    server.hook(move |_, request| request.target.contains(&stuck).then(hang));
    let follower = site.follow(&["--timeout", "3600"]);
    site.awaits("log/SHA256SUMS", &ids[0], 1);
    until("the request that hangs", || server.asked(&ids[1]) > 0);
    follower.stops_cleanly();
    site.run(&["verify", "log"]).exits(3).says(&ids[0]).says("scope-unfinished");
}

#[test]
fn a_gateways_own_404_is_a_deletion_only_if_the_list_agrees() {
    let (server, site) = StandIn::start();
    let session = sessions(&server, 1).remove(0);
    all(&site, &[]).exits(0);
    let hide = |text: &str| {
        let text = text.to_owned();
        server.hook(move |_, request| request.target.contains(&text).then(|| Response::Json(404, "<html>".into())));
    };
    for text in ["/", &session] {
        hide(text);
        site.run(&["record", &session, "--extend", "-o", "log"]).exits(2).says("404");
        site.run(&["verify", "log"]).exits(0);
    }
    server.forge().sessions.clear();
    all(&site, &[]).exits(0).says("vanished");
    assert_eq!(site.codes(&["log"]), ["session-deleted"]);
}

#[test]
fn a_doubt_that_a_witness_can_settle_says_so() {
    let (server, site) = StandIn::start();
    let follower = site.follow(&[]);
    let [witnessed, direct] = ["pmw-0123456789abcdef-1", "other"].map(|id| {
        let forge = &mut server.forge();
        let session = forge.create(json!({"type": "inline", "spec": spec(&[])}));
        forge.begin(&session, &json!({"input": [message("Go.")]}));
        forge.event(
            &session,
            json!({"type": "mcp.initialize", "mcp_servers": [{"name": "inventory", "session_id": id}]}),
        );
        let call = crate::support::session::tool_call("run", "exec", &json!({"command": "python job.py"}));
        forge.event(&session, json!({"type": "model.message", "tool_calls": [call]}));
        forge.event(&session, json!({"type": "tool.response", "tool_call_id": "run", "content": "{}"}));
        forge.set_status(&session, "turn.done", "done");
        format!("exec-may-have-written log/{session}.jsonl")
    });
    [&witnessed, &direct].into_iter().for_each(|start| site.awaits("found.txt", start, 1));
    follower.stops_cleanly();
    let found = site.text("found.txt");
    let names_the_way =
        |start: &str| found.lines().any(|line| line.contains(start) && line.contains("verify --witness"));
    assert!(names_the_way(&witnessed) && !names_the_way(&direct), "{found}");
}
