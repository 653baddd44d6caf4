//! What a report counts, and what it says to do, where there is a witness.

use proofmark::internals::html;

use super::*;
use crate::support::KEY;
use crate::support::home::Home;

fn advice_on<'o>(outcome: &'o Outcome, code: &str) -> &'o str {
    outcome.judgement.findings().iter().find(|finding| finding.code.name == code).unwrap().advice()
}

/// A set with one session that passes, and its witness's log in three segments.
fn home_with_set() -> Home {
    let (mut scene, home) = (Scene::preloaded(), Home::with_key());
    for id in ["a", "b"] {
        let at = scene.write(id, 1).tick();
        scene.wire.new_segment(at);
    }
    home.write("set/session.jsonl", scene.done().session.bundle());
    scene.log().iter().for_each(|(name, bytes)| home.write(&format!("set/log/{name}"), bytes));
    assert_eq!(home.list("set/log").len(), 3);
    home.write_key("key");
    home.write("trusted", KEY.public_line().unwrap());
    home.run_line("seal set --key key").exits(0);
    home
}

#[test]
fn a_log_counts_once_in_the_tally_however_many_segments_it_has() {
    let home = home_with_set();
    home.run_line("verify set --trust trusted").exits(0).says("PASS  2 of 2 pass");
    home.run_line("verify set/session.jsonl --witness set/log --trust trusted").exits(0).says("PASS  2 of 2 pass");
    let segments = "set/log/witness-00000001.jsonl set/log/witness-00000003.jsonl";
    home.run_line(&format!("verify {segments} --trust trusted")).exits(3).says("0 of 1 pass, 1 unproven");
}

#[test]
fn a_log_inside_a_set_is_found_under_other_names_too() {
    let (mut scene, home) = (Scene::preloaded(), Home::new());
    home.write("set/session.jsonl", scene.command(Scene::hidden_write).done().session.bundle());
    scene.log().iter().for_each(|(_, bytes)| home.write("set/log.jsonl", bytes));
    home.write("trusted", KEY.public_line().unwrap());
    home.write("policy.toml", DECLARED);
    home.run_line("verify set --trust trusted --policy policy.toml").exits(1).says("witness-write-unapproved");
}

#[test]
fn one_bundle_with_a_log_gets_the_sessions_own_page() {
    let home = home_with_set();
    let terms = support::terms("").with_witness(&[home.path("set/log")]).unwrap();
    let report = html::report_on(&terms, &home.path("set/session.jsonl"));
    assert_eq!(html::gist(&report), ("Every change was approved before it ran", Vec::new()));
    let mut page = Vec::new();
    html::write_report(&terms, &report, "proofmark verify".to_owned(), &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(page.contains("Did the witness see each change once") && !page.contains("Sessions and other files"));
}

#[test]
fn a_turn_with_no_end_is_to_be_ended_and_not_verified_with_a_later_log() {
    let mut scene = Scene::preloaded();
    scene.write("a", 1);
    let log = scene.wire.files(
        &["inventory"],
        scene.began - SignedDuration::from_mins(5),
        scene.session.now + SignedDuration::from_mins(5),
    );
    let outcome = support::verify_witnessed(&scene.session.bundle(), &log, DECLARED);
    assert!(advice_on(&outcome, "witness-does-not-cover").starts_with("End the turn first"));
    let how = advice_on(&outcome, "turn-unfinished");
    assert!(how.contains("POST /api/v1/sessions/SESSION/cancel") && how.contains("proofmark decide"), "{how}");

    let log = scene.wire.files(&["inventory"], scene.began, scene.session.now);
    let outcome = support::verify_witnessed(&scene.done().session.bundle(), &log, DECLARED);
    assert!(advice_on(&outcome, "witness-does-not-cover").starts_with("Pass --witness"));
}

#[test]
fn nobody_who_ran_a_witness_is_told_to_run_one() {
    let mut scene = Scene::preloaded();
    let alone = support::verify(&scene.command(|scene| scene).done().session.bundle(), DECLARED);
    let advice = advice_on(&alone, "exec-may-have-written");
    assert!(advice.starts_with("Pass --witness") && !advice.contains("run a witness"), "{advice}");

    // The spec of this session was edited, so only a policy can say which connectors it had.
    let recording = support::project("tests/witnessed");
    let verify = |policy: &str| {
        let home = Home::new();
        home.write("policy.toml", policy);
        let [sessions, log, key] =
            ["25d-preloaded/sessions", "25d-preloaded/witness", "key.pub"].map(|name| recording.join(name));
        let mut command = home.command(&["verify", "--policy", "policy.toml"]);
        support::home::Ran::of(command.arg(sessions).arg("--witness").arg(log).arg("--trust").arg(key))
    };
    verify(DECLARED).exits(1).says("list them under [witness] in a policy");
    let settled =
        verify(&format!("{DECLARED}\n[witness]\nconnectors = 'inventory'")).exits(1).says("witness-write-unapproved");
    assert!(!settled.stdout.contains("exec-may-have-written"), "{}", settled.stdout);
}
