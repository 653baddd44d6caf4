//! A server's record and its witness's log, where one of them is redacted, cut down or added to.

use proofmark::Verdict::{Pass, Unproven};
use proofmark::internals::trust::Purpose;

use super::several::{beside, probed, verify_together};
use super::*;
use crate::support::KEY;
use crate::support::home::{Home, Ran};
use crate::support::withhold::withhold_all;

pub const PROBED: &str = "[[state]]\nhash = { probe = 'stock' }\nchanged_by = ['inventory/set_stock']\n";

pub fn accepting(code: &str) -> String {
    format!("[[accept]]\ncode = '{code}'\nreason = 'Any.'\n")
}

/// A home whose folder `set` holds the scene as session `a`, the log, and a statement that ends at the scene's end.
/// `other_lines` are the statement's other sessions.
pub fn with_record(scene: &Scene, log: &Files, other_lines: Value) -> Home {
    let (home, bundle) = (Home::new(), scene.session.bundle_as("a"));
    let facts = support::verify(&bundle, "").bundle.unwrap();
    let mut sessions = other_lines;
    sessions["a"] = json!({"state": "recorded", "bundle": {"head": facts.head, "entries": facts.entries}});
    let until = json!(scene.session.now + SignedDuration::from_mins(30));
    let scope = format!(r#"{{"format":1,"number":1,"filter":{{}},"until":{until},"sessions":{sessions}}}"#);
    let signature = json!(KEY.sign(Purpose::Seal, scope.as_bytes()).unwrap());
    home.write("set/SCOPE", format!("{{\"scope\":{scope},\"signature\":{signature}}}\n"));
    home.write("set/a.jsonl", bundle);
    log.iter().for_each(|(name, bytes)| home.write(&format!("set/log/{name}"), bytes));
    home.write("key", KEY.to_openssh().unwrap().as_bytes());
    home.write("trusted", KEY.public_line().unwrap());
    home
}

/// Seals the folder as it now stands, and verifies it.
pub fn published(home: &Home, policy: &str) -> Ran {
    ["set/SHA256SUMS", "set/SHA256SUMS.sig"].iter().for_each(|name| drop(std::fs::remove_file(home.path(name))));
    home.run(&["seal", "set", "--key", "key", "--private"]).exits(0);
    home.write("policy.toml", format!("# Rules.\n{policy}"));
    home.run(&["verify", "set", "--trust", "trusted", "--policy", "policy.toml"])
}

/// A session with one approved write, and another session that calls `tool` so many minutes later.
pub fn with_stranger(minutes: i64, tool: &str) -> (Scene, Scene) {
    let mut own = Scene::preloaded();
    probed(own.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), text("ok")), "zero", "one");
    own.respond("a", "ok").done();
    let mut stranger = beside(&own);
    stranger.done().session.now += SignedDuration::from_mins(minutes);
    stranger.with(|session| session.turn([message("Now.")])).connect().store_id().allowed("a", tool, stock(2));
    probed(stranger.arrives(tool, stock(2), text("ok")), "one", "two");
    stranger.respond("a", "ok").done();
    (own, stranger)
}

#[test]
fn a_write_of_no_session_is_reported_whatever_else_is_lacking_or_added() {
    let (own, stranger) = with_stranger(10, SET_STOCK);
    let home = with_record(&own, &stranger.log(), json!({}));
    published(&home, "").exits(3).says("witness-write-unaccounted");
    home.write("set/more.jsonl", Scene::deferred().done().session.bundle_as("more"));
    published(&home, "").exits(3).says("witness-write-unaccounted");

    let home = with_record(&own, &stranger.log(), json!({"gone": {"state": "deleted"}}));
    published(&home, &accepting("session-unread")).exits(3).says("witness-write-unaccounted");
}

#[test]
fn a_write_of_no_session_is_held_to_every_section_that_may_apply() {
    let (own, stranger) = with_stranger(10, "inventory/export_state");
    let home = with_record(&own, &stranger.log(), json!({}));
    let section = |limit| format!("[[when]]\n{limit}\ntools.write = ['inventory/export_state']");
    published(&home, &section("since = 2027-01-02")).exits(0);
    for limit in ["since = 2027-01-01", "agents = 'clerk'"] {
        published(&home, &section(limit)).exits(3).says("witness-write-unaccounted");
    }
}

#[test]
fn a_statement_does_not_cover_another_bundle_under_a_stated_id() {
    let (own, stranger) = with_stranger(10, SET_STOCK);
    let home = with_record(&own, &stranger.log(), json!({}));
    home.write("set/forged.jsonl", stranger.session.bundle_as("a"));
    published(&home, "scope.required = true").exits(3).says("scope-missing");
}

#[test]
fn a_set_that_is_cut_down_to_its_log_meets_no_rule() {
    let (own, _) = with_stranger(10, SET_STOCK);
    let home = with_record(&own, &own.log(), json!({}));
    published(&home, "scope.required = true").exits(0);
    ["set/SCOPE", "set/a.jsonl"].iter().for_each(|name| home.remove(name));
    for rule in ["scope.required = true", "tools.forbid = ['inventory/set_stock']", "approvals.max_age = '1m'"] {
        published(&home, rule).exits(3).says("witness-log-alone");
    }
}

#[test]
fn a_change_by_a_session_that_is_not_here_accuses_nobody() {
    let (own, stranger) = with_stranger(10, SET_STOCK);
    let outcomes = verify_together(&[&own], &stranger.log(), PROBED);
    assert_eq!(outcomes[0].verdict(), Pass);
    assert_found(&outcomes[1], Unproven, &["state-change-unattributed"]);
    published(&with_record(&own, &stranger.log(), json!({})), PROBED).exits(3).says("state-change-unattributed");

    // A witness's log goes on after the record ends.
    let (own, later) = with_stranger(40, SET_STOCK);
    published(&with_record(&own, &later.log(), json!({})), PROBED).exits(0);
}

#[test]
fn withholding_the_witnesss_readings_hides_no_change() {
    let mut own = Scene::preloaded();
    own.done();
    let mut other = beside(&own);
    other.connect();
    probed(other.arrives(APPEND_NOTE, json!({}), text("ok")), "zero", "one");
    let worst = |log: &Files| verify_together(&[&own], log, PROBED).into_iter().max_by_key(Outcome::verdict).unwrap();
    assert_found(&worst(&other.log()), Verdict::Fail, &["state-changed-without-approval"]);

    let redacted: Files = other.log().into_iter().map(|(name, bytes)| (name, withhold_all(&bytes))).collect();
    let outcomes = verify_together(&[&own], &redacted, &format!("{PROBED}{}", accepting("state-not-compared")));
    assert_found(outcomes.last().unwrap(), Unproven, &["state-not-compared"]);
}

#[test]
fn a_withheld_standing_approval_makes_no_fail_acceptable() {
    let mut scene = Scene::preloaded();
    let grants = json!({"set_stock": {"type": "allow_session"}});
    let connector = json!({"name": "inventory", "session_id": scene.id, "approval_policies": grants});
    scene.session.event(json!({"type": "mcp.initialize", "mcp_servers": [connector]}));
    scene.command(Scene::hidden_write).done();
    let policy = format!("{REQUIRED}{}", accepting("witness-write-unclear"));
    assert_eq!(scene.verify(&policy).verdict(), Verdict::Fail);

    let outcome = support::verify_witnessed(&withhold_all(&scene.session.bundle()), &scene.log(), &policy);
    let unclear = outcome.judgement.findings().iter().find(|finding| finding.code.name == "witness-write-unclear");
    assert_eq!(unclear.unwrap().acceptance(), None);
}

#[test]
fn one_acceptance_covers_one_hidden_write() {
    let mut scene = Scene::preloaded();
    scene.command(|scene| {
        probed(scene.arrives(SET_STOCK, stock(1), text("ok")), "zero", "one");
        scene
    });
    scene.done();
    let home = with_record(&scene, &scene.log(), json!({}));
    let policy = format!("{PROBED}{REQUIRED}[reviewers]\nkeys = ['{}']", KEY.public_line().unwrap().trim());
    published(&home, &policy).exits(1).says("changed across 1 write");
    let run = |line: &str| home.run_line(&format!("{line} --trust trusted --policy policy.toml"));
    let approvals = |ran: Ran| ran.json()["results"][0]["checks"]["approvals"].clone();
    assert_eq!(approvals(run("verify set --format json")), "unproven");
    run("accept set --code witness-write-unapproved --reason Undone. --key key -o accepted/").exits(0);
    assert_eq!(approvals(run("verify set --accepted accepted --format json").exits(0)), "accepted");
}

#[test]
fn a_copy_that_is_redacted_under_the_policy_keeps_what_it_reads_of_the_log() {
    let (own, _) = with_stranger(10, SET_STOCK);
    let (home, policy) = (with_record(&own, &own.log(), json!({})), format!("{PROBED}{REQUIRED}"));
    published(&home, &policy).exits(0);
    std::fs::rename(home.path("set"), home.path("whole")).unwrap();
    home.run(&["redact", "whole", "--policy", "policy.toml", "-o", "set"])
        .exits(0)
        .says("(tools: inventory/set_stock)");
    published(&home, &policy).exits(0);
}

#[test]
fn a_log_that_lacks_its_last_segment_does_not_cover_the_record() {
    let (own, mut stranger) = with_stranger(10, SET_STOCK);
    stranger.wire.new_segment(own.session.now + SignedDuration::from_mins(1));
    let home = with_record(&own, &stranger.log(), json!({}));
    published(&home, REQUIRED).exits(3).says("witness-write-unaccounted");
    home.remove("set/log/witness-00000002.jsonl");
    published(&home, REQUIRED).exits(3).says("breaks off");
}

#[test]
fn redacting_a_log_names_every_tool_whose_content_it_keeps() {
    let (own, stranger) = with_stranger(10, APPEND_NOTE);
    let home = with_record(&own, &stranger.log(), json!({}));
    home.write("policy.toml", REQUIRED);
    home.run(&["redact", "set", "--policy", "policy.toml", "-o", "copy"]).exits(0).says(APPEND_NOTE);
}
