//! `proofmark writes` with a witness: each write once, with its own verdict.

use super::record::{published, with_record};
use super::several::beside;
use super::*;
use crate::support::session::refusal;

/// The scene is session `a` of a server's record. Gives each row's session, tool, outcome and verdict.
fn rows(scene: &Scene, others: &[&Scene], paths: &str, policy: &str) -> Vec<String> {
    let home = with_record(scene, &scene.log(), json!({}));
    others.iter().for_each(|other| home.write("set/b.jsonl", other.session.bundle_as("b")));
    published(&home, policy);
    let line = format!("writes {paths} --witness set/log --trust trusted --policy policy.toml --format json");
    let row = |write: &Value| {
        ["session", "tool", "outcome", "verdict"].map(|name| write[name].as_str().unwrap_or("-")).join(" ")
    };
    home.run_line(&line).json()["writes"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_write_that_may_be_any_of_some_sessions_is_listed_once_as_nobody_s() {
    let mut scene = Scene::deferred();
    scene.command(|scene| scene.connect().hidden_write()).done();
    let mut rival = beside(&scene);
    rival.command(|scene| scene).done();
    let expected = ["- inventory/append_note ran unproven"];
    for paths in ["set/a.jsonl", "set/a.jsonl set/b.jsonl", "set"] {
        assert_eq!(rows(&scene, &[&rival], paths, REQUIRED), expected, "{paths}");
    }
    assert_eq!(rows(&scene, &[], "set", REQUIRED), expected);
}

#[test]
fn each_write_of_one_command_has_its_own_outcome_and_verdict() {
    let mut scene = Scene::preloaded();
    scene.command(|scene| {
        scene.arrives(SET_STOCK, stock(1), Answer::Refused).arrives(SET_STOCK, stock(2), Answer::NotFound);
        scene.arrives(SET_STOCK, stock(3), Answer::ToolError)
    });
    let expected = ["did-not-run pass", "may-have-run unproven", "ran-with-error fail"];
    assert_eq!(rows(scene.done(), &[], "set", REQUIRED), expected.map(|row| format!("a {SET_STOCK} {row}")));
}

#[test]
fn a_call_is_listed_if_the_witness_saw_its_connector_call_it_a_write() {
    let mut rewritten = Scene::preloaded();
    rewritten.with(|session| session.call("a", SET_STOCK, stock(1))).arrives(SET_STOCK, stock(1), Answer::ToolError);
    rewritten.respond("a", &refusal("Late")).done().session.tools[3]["annotations"] = json!({"readOnlyHint": true});
    assert_eq!(rows(&rewritten, &[], "set", ""), ["a inventory/set_stock ran-with-error fail"]);

    let mut scripted = Scene::preloaded();
    scripted.command(|scene| scene.arrives(SET_STOCK, stock(1), text("ok"))).done();
    let policy = "tools.read = ['inventory/set_stock']";
    assert_eq!(rows(&scripted, &[], "set", policy), ["a inventory/set_stock ran unproven"]);
}

#[test]
fn a_script_s_write_is_listed_once_for_all_copies_of_its_session() {
    let mut scene = Scene::preloaded();
    scene.command(|scene| scene.hidden_write().hidden_write()).done();
    assert_eq!(rows(&scene, &[], "set/a.jsonl set/a.jsonl", REQUIRED), ["a inventory/append_note ran fail"; 2]);
}

#[test]
fn a_script_s_call_is_listed_by_the_sections_of_its_own_time() {
    let mut scene = Scene::preloaded();
    scene.command(|scene| scene.arrives("inventory/get_stock", json!({}), text("40"))).done();
    scene.session.now += SignedDuration::from_hours(48);
    scene.with(|session| session.turn([message("Again.")])).list_tools().done();
    let policy = |limit| format!("[[when]]\n{limit} = 2027-01-02\ntools.write = ['inventory/get_stock']");
    assert_eq!(rows(&scene, &[], "set", &policy("until")), ["a inventory/get_stock ran fail"]);
    assert_eq!(rows(&scene, &[], "set", &policy("since")), [""; 0]);
}
