//! However a session is handed in, it is held against the same log.

use super::*;
use crate::support::home::{Home, Ran};

/// The events as a saved log, which names no session.
fn saved_log(scene: &Scene) -> String {
    scene.session.turns.iter().flat_map(|(_, events)| events).map(|event| format!("{event}\n")).collect()
}

fn home_with(scene: &Scene) -> Home {
    let home = Home::with_key();
    scene.log().iter().for_each(|(name, bytes)| home.write(&format!("log/{name}"), bytes));
    home.write("log/.proofmark.lock", "");
    home.write("bundle.jsonl", scene.session.bundle());
    home.write("events.jsonl", saved_log(scene));
    home.write("policy", "tools.write = ['inventory/set_stock']\ntools.read = ['inventory/get_stock']");
    home
}

/// Its events are those of a write that ran once.
fn sent_twice() -> Scene {
    let mut scene = Scene::preloaded();
    scene.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), text("ok"));
    scene.arrives(SET_STOCK, stock(1), text("ok")).respond("a", "ok").done();
    scene
}

fn verify(home: &Home, paths: &str) -> Ran {
    home.run_line(&format!("verify {paths} --allow-unsigned --policy policy"))
}

#[test]
fn a_session_on_standard_input_is_held_against_a_log_beside_it() {
    let home = home_with(&sent_twice());
    let piped = |paths: &str| home.shell(&format!("proofmark verify {paths} --trust key.pub < bundle.jsonl"));
    piped("-").exits(0);
    for paths in ["- log", "log -", "- log/witness-00000001.jsonl", "- --witness log"] {
        piped(paths).exits(1).says("witness-write-repeated");
    }
}

#[test]
#[cfg(unix)]
fn a_pipe_beside_standard_input_is_read_once() {
    let home = home_with(&sent_twice());
    home.shell("cat bundle.jsonl | proofmark verify - /dev/fd/3 --trust key.pub 3<&0 < bundle.jsonl").exits(0);
}

#[test]
fn a_saved_log_that_names_no_session_is_held_against_a_log_beside_it() {
    let home = home_with(&sent_twice());
    verify(&home, "events.jsonl").exits(0);
    verify(&home, "events.jsonl log").exits(1).says("witness-write-repeated");
}

#[test]
fn a_saved_log_is_no_rival_of_its_own_session_s_bundle() {
    let mut once = Scene::preloaded();
    let (guilty, innocent) = (home_with(&sent_twice()), home_with(once.write("a", 1).done()));
    for paths in ["events.jsonl bundle.jsonl --witness log", "bundle.jsonl events.jsonl --witness log"] {
        verify(&guilty, paths).exits(1).says("witness-write-repeated");
        verify(&innocent, paths).exits(0);
    }
}

#[test]
fn a_filter_keeps_a_saved_log_whose_session_made_a_call_within_its_time() {
    let mut scene = Scene::preloaded();
    scene.done().pause = SignedDuration::from_hours(24);
    scene.arrives("inventory/get_stock", json!({}), text("40")).session.now += SignedDuration::from_hours(24);
    let home = home_with(&scene);
    for file in ["bundle.jsonl", "events.jsonl"] {
        verify(&home, &format!("{file} --witness log --since 2027-01-02")).says("It leaves out no session");
    }
}

#[test]
fn an_earlier_copy_adds_no_segments_to_the_report() {
    let home = home_with(Scene::preloaded().write("a", 1).done());
    home.write("set/bundle.jsonl", std::fs::read(home.path("bundle.jsonl")).unwrap());
    home.run_line("seal set --private --key key").exits(0);
    let reported = |more: &str| {
        let report =
            home.run_line(&format!("verify set --witness log --trust key.pub --format json {more}")).exits(0).json();
        Vec::from_iter(support::results(&report).iter().map(|result| result["path"].to_string()))
    };
    assert_eq!(reported("--previous set"), reported(""));
}
