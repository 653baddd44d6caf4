//! Approvers on their own machines: finding what waits, decision files, and two runs at once.

use std::process::Stdio;

use serde_json::json;

use crate::recorder::site::{GATED, Site};
use crate::recorder::stand_in::StandIn;
use crate::support::home::{Ran, words};
use crate::support::http::Response;
use crate::support::session::{allow, deny};

const GENERATIONS: [&str; 2] = ["0.1.4", "0.185.1"];
const MISSING: [&str; 1] = ["approver-signature-missing"];

fn waiting(version: &'static str) -> (StandIn, Site, String) {
    let (server, site) = StandIn::playing(version);
    let session = site.session(&GATED);
    site.ask(&session, "set bolt 1");
    site.approver("alice", "");
    std::fs::create_dir(site.home.path("inbox")).unwrap();
    server.forge().requests.clear();
    (server, site, session)
}

fn run(site: &Site, line: &str) -> Ran {
    site.run(&words(line))
}

fn codes(site: &Site, line: &str) -> Vec<String> {
    site.codes(&words(line))
}

#[test]
fn sessions_lists_them_all_or_the_calls_that_wait() {
    for version in GENERATIONS {
        let (server, site, session) = waiting(version);
        let (unused, settled) = (site.session(&GATED), site.session(&GATED));
        site.ask(&settled, "set nut 2");
        run(&site, &format!("decide {settled} --deny")).exits(0);
        server.forge().touch(&session)["title"] = "Bolts\u{1b}[2K".into();
        let all = run(&site, "sessions").exits(0).says("3 sessions").says("Bolts").stdout;
        assert_eq!(
            all.lines().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>(),
            [&session, &settled, &unused]
        );
        assert!(!all.contains('\u{1b}'));
        run(&site, "sessions --waiting").exits(0).says("inventory/set_stock {").says("1 call, in 1 of 3 sessions");
        let listed = run(&site, "sessions --waiting --format json").json();
        assert_eq!((listed["sessions"].as_array().unwrap().len(), &listed["sessions"][0]["id"]), (1, &json!(session)));
        assert_eq!(listed["sessions"][0]["waiting"][0]["arguments"]["sku"], "bolt");
        run(&site, "sessions --agent nobody").exits(2).says("no session is of the agent nobody");
        server.hook(move |_, request| request.target.contains(&unused).then(|| Response::error(403, "Not yours")));
        run(&site, "sessions --waiting").exits(2).says("inventory/set_stock").says("Not yours");
    }
}

#[test]
fn a_session_is_named_by_a_prefix_or_an_address() {
    let (server, site, session) = waiting("0.1.4");
    let ids = ["01mbapjhht9j67t32xq857n32v", "01mbakcpnjhtfrxzcv42maacd5"];
    let listed = json!({"data": ids.map(|id| json!({"id": id})), "pagination": {}}).to_string();
    run(&site, &format!("record http://elsewhere.invalid/sessions/{session}?tab=1"))
        .exits(0)
        .says(&format!("{session}.jsonl"));
    server.hook(move |_, request| {
        request.target.starts_with("/api/v1/sessions?").then(|| Response::Json(200, listed.clone()))
    });
    for command in ["record", "decide"] {
        run(&site, &format!("{command} 01MBAP"))
            .exits(2)
            .says(&format!("no session {}", ids[0]))
            .says("`proofmark sessions`");
        run(&site, &format!("{command} 01mba")).exits(2).says("2 sessions have an id that starts with 01mba");
    }
}

#[test]
fn a_decision_travels_as_a_file_to_the_verifier_or_the_recorder() {
    for version in GENERATIONS {
        let (_server, site, session) = waiting(version);
        let decided = run(&site, &format!("decide {session} --allow --detach --key alice -o inbox")).exits(0);
        let file = decided.says("allowed, signed, ran").stdout.lines().last().unwrap().to_owned();
        assert!(site.text(&file).len() < 2000 && !site.text(&file).contains("bolt"));
        assert!(!site.home.path(".config/proofmark/key").exists());
        site.home.write(&file, format!("\u{feff}{}", site.text(&file).replace('\n', "\r\n")));

        run(&site, &format!("record {session} -o s.jsonl")).exits(0);
        assert_eq!(codes(&site, "s.jsonl --policy alice.toml"), MISSING);
        run(&site, &format!("verify s.jsonl --policy alice.toml --decisions {file}"))
            .exits(0)
            .says("Only its own time");
        run(&site, &format!("record {session} -o s.jsonl --extend --decisions inbox")).exits(0);
        run(&site, &format!("record {session} -o s.jsonl --extend --decisions inbox")).exits(0).says("nothing new");
        run(&site, "verify s.jsonl --policy alice.toml").exits(0).says("alice");
        run(&site, "redact s.jsonl --policy alice.toml -o public.jsonl").exits(0);
        run(&site, "verify public.jsonl --policy alice.toml").exits(0).says("alice");

        site.home.write(&file, site.text(&file).replace("allow", "deny"));
        run(&site, "verify s.jsonl --decisions inbox").exits(2).says("a signature in it is bad");
        run(&site, "verify s.jsonl --decisions alice.toml").exits(2).says("not a decision file");
    }
}

#[test]
fn two_approvers_sign_and_the_last_one_posts() {
    let (server, site, session) = waiting("0.1.4");
    site.approver("bob", "");
    let keys = ["alice", "bob"].map(|name| format!("{name} {}", site.text(&format!("{name}.pub")).trim()));
    site.home.write(
        "both.toml",
        format!("[approvers]\nkeys = {keys:?}\nrules = [{{ tools = [\"inventory/*\"], quorum = 2 }}]"),
    );
    let bob = format!("decide {session} --allow --detach --key bob --policy both.toml --decisions inbox -o inbox");
    run(&site, &bob).exits(2).says("needs the signatures of 2 approvers, and would have only that of bob");
    run(&site, &format!("decide {session} --allow --sign-only --key alice -o inbox")).exits(0).says("not posted");
    assert_eq!((server.asked("POST"), site.home.list("inbox").len()), (0, 1));
    run(&site, &bob).exits(0);
    run(&site, "record --all -o log --decisions inbox").exits(0);
    run(&site, "verify log --policy both.toml").exits(0);
    assert_eq!(site.world.writes(), 1);
}

#[test]
fn a_follower_takes_a_file_in_as_it_arrives_and_so_shows_the_order() {
    let (_server, site, session) = waiting("0.1.4");
    site.home.write("alice.toml", site.text("alice.toml") + "order = \"recorded\"");
    let follower = site.follow(&["--decisions", "inbox"]);
    site.home.write("inbox/half.decision", "{\"deci");
    site.awaits("told.txt", "half.decision is not a decision file", 1);
    run(&site, &format!("decide {session} --allow --sign-only --key alice -o inbox")).exits(0);
    site.awaits(&format!("log/{session}.jsonl"), "\"delivered\"", 1);
    run(&site, &format!("decide {session} --allow --detach -o other.decision")).exits(0);
    site.awaits(&format!("log/{session}.jsonl"), "tool.response", 1);
    follower.stops_cleanly();
    run(&site, "verify log --policy alice.toml").exits(0);
    assert_eq!(site.text("told.txt").matches("half.decision").count(), 1);
}

#[test]
fn an_approvers_key_never_signs_the_recorders_folder() {
    let (_server, site, session) = waiting("0.1.4");
    run(&site, "record --all -o log").exits(0);
    let signature = site.text("log/SHA256SUMS.sig");
    run(&site, &format!("decide {session} --allow --key alice --trust .config/proofmark/key.pub -o log")).exits(0);
    assert_eq!(site.text("log/SHA256SUMS.sig"), signature);
    run(&site, "record --all -o log --trust alice.pub").exits(0);
    run(&site, "verify log --policy alice.toml").exits(0);
}

#[test]
fn of_several_runs_at_once_on_one_machine_only_one_posts() {
    for version in GENERATIONS {
        let (server, site, session) = waiting(version);
        server.hook(|_, request| {
            std::thread::sleep(std::time::Duration::from_millis(if request.method == "POST" { 100 } else { 0 }));
            None
        });
        let start = |number: usize| {
            let output = format!("{number}.jsonl");
            let mut decide = site.command(&["decide", &session, "--allow", "--key", "alice", "-o", &output]);
            decide
                .args((number > 1).then_some("--detach"))
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap()
        };
        let mut exits = [0, 1, 2, 3].map(start).map(|run| Ran::from(run.wait_with_output().unwrap()).code);
        exits.sort_unstable();
        assert_eq!((exits, server.asked("POST"), site.world.writes()), ([0, 2, 2, 2], 1, 1));
    }
}

#[test]
fn a_post_from_elsewhere_in_the_same_moment_is_reported() {
    for (other, flags, sent) in
        [(allow as fn(&str) -> _, "--allow", "sent 2 times"), (deny, "--allow --detach", "sent once")]
    {
        let (server, site, session) = waiting("0.1.4");
        let (turn, events) = server.forge().latest(&session).clone();
        let body = json!({"input": [other(events[1]["tool_calls"][0]["id"].as_str().unwrap())], "previous_turn_id": turn["id"]});
        let id = session.clone();
        server.hook(move |forge, request| (request.method == "POST").then(|| forge.turn(&id, &body)).and(None));
        run(&site, &format!("decide {session} {flags}"))
            .exits(2)
            .says("another client decided on inventory/set_stock")
            .says(sent);
    }
}
