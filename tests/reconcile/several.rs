//! Sessions that ran at the same time, and the witness's probes across them.

use proofmark::Digest;
use proofmark::Verdict::{Fail, Pass, Unproven};
use proofmark::internals::bundle::Content;
use proofmark::internals::witness::StateReading;

use super::*;
use crate::support::home::Home;

/// A session that starts at the same time as `first`, behind the same witness.
pub fn beside(first: &Scene) -> Scene {
    Scene { wire: first.wire.clone(), pause: SignedDuration::from_millis(3), ..Scene::deferred() }
}

/// The outcomes of the sessions, and then of anything that is found of them together.
pub fn verify_together(scenes: &[&Scene], log: &Files, policy: &str) -> Vec<Outcome> {
    let home = Home::new();
    log.iter().for_each(|(name, bytes)| home.write(&format!("log/{name}"), bytes));
    let save = |(number, scene): (usize, &&Scene)| {
        let name = format!("session-{number}");
        home.write(&name, scene.session.bundle_as(&name));
        home.path(&name)
    };
    let paths: Vec<_> = scenes.iter().enumerate().map(save).collect();
    let terms = support::terms(policy).with_witness(&[home.path("log")]).unwrap();
    proofmark::verify_paths(&terms, &paths).results.split_off(1)
}

fn verdicts(outcomes: &[Outcome]) -> Vec<Verdict> {
    outcomes.iter().map(Outcome::verdict).collect()
}

#[test]
fn an_id_ties_a_hidden_write_to_its_session_and_clears_the_other() {
    let mut guilty = Scene::preloaded();
    guilty.command(Scene::hidden_write).done();
    let mut innocent = beside(&guilty);
    innocent.connect().store_id().command(|scene| scene).done();
    assert_eq!(verdicts(&verify_together(&[&guilty, &innocent], &innocent.log(), DECLARED)), [Fail, Pass]);
    assert_acquitted(&innocent.verify(DECLARED));
}

#[test]
fn a_connection_opened_during_a_command_is_not_its_own_unless_a_call_had_failed() {
    for (fails_first, verdict) in [(false, Pass), (true, Unproven)] {
        let mut scene = Scene::preloaded();
        scene.command(|scene| {
            let answer = if fails_first { Answer::SessionLost } else { text("40") };
            scene.arrives("inventory/get_stock", json!({}), answer).connect().hidden_write()
        });
        assert_eq!(scene.done().verify(DECLARED).verdict(), verdict);
    }
}

#[test]
fn time_alone_accuses_nobody_where_sessions_may_be_missing() {
    let mut scene = Scene::deferred();
    scene.command(|scene| scene.connect().hidden_write()).done();
    let outcome = scene.verify(&format!("{REQUIRED}clock_difference = \"1s\""));
    assert_found(&outcome, Unproven, &["witness-write-unattributed"]);
}

#[test]
fn content_and_time_tie_a_connection_to_the_one_session_that_has_such_a_call() {
    let reading_then_writing = |scene: &mut Scene, sku: &str| {
        scene.with(|session| session.call("a", "inventory/get_stock", json!({"sku": sku})));
        scene.connect().arrives("inventory/get_stock", json!({"sku": sku}), text("40")).respond("a", "40");
        scene.command(|scene| if sku == "bolt" { scene.hidden_write() } else { scene }).done();
    };
    let mut guilty = Scene::deferred();
    reading_then_writing(&mut guilty, "bolt");
    let mut innocent = beside(&guilty);
    reading_then_writing(&mut innocent, "nut");
    assert_eq!(verdicts(&verify_together(&[&guilty, &innocent], &innocent.log(), DECLARED)), [Fail, Pass]);

    let mut twin = beside(&guilty);
    reading_then_writing(&mut twin, "bolt");
    assert_eq!(verdicts(&verify_together(&[&guilty, &twin], &twin.log(), DECLARED)), [Unproven, Unproven]);
}

#[test]
fn the_same_allowed_write_from_a_session_that_is_not_here_is_no_repeat() {
    let write = |scene: &mut Scene| {
        scene.allowed("a", SET_STOCK, stock(1)).connect().arrives(SET_STOCK, stock(1), text("ok"));
        scene.store_id().respond("a", "ok").done();
    };
    let mut other = Scene::deferred();
    write(&mut other);
    let mut own = beside(&other);
    write(&mut own);
    assert_acquitted(&own.verify(""));
}

#[test]
fn a_session_is_judged_again_where_another_takes_a_connection_from_it() {
    let mut cleared = Scene::deferred();
    cleared.command(|scene| scene).done();
    let mut owner = beside(&cleared);
    owner.connect().store_id().command(Scene::hidden_write).done();
    let (log, policy) = (owner.log(), format!("{REQUIRED}clock_difference = \"2s\""));
    let alone = support::verify_witnessed(&cleared.session.bundle(), &log, &policy);
    assert_found(&alone, Unproven, &["witness-write-unattributed"]);
    assert_eq!(verdicts(&verify_together(&[&cleared, &owner], &log, &policy)), [Pass, Fail]);
}

#[test]
fn digests_that_are_asked_for_after_the_log_was_read_cover_it_too() {
    let (home, mut scene) = (Home::new(), Scene::preloaded());
    let (name, segment) = &scene.write("a", 1).done().log()[0];
    home.write(&format!("log/{name}"), segment);
    home.write("session", scene.session.bundle());
    let mut terms = support::terms("").with_witness(&[home.path("log")]).unwrap();
    terms.digests = true;
    let results = proofmark::verify_paths(&terms, &[home.path("session")]).results;
    assert_eq!(results[0].sha256, Some(Digest::of(segment)));
}

/// The latest call took the state from one value to another.
pub fn probed(scene: &mut Scene, before: &str, after: &str) {
    let at = scene.session.now + SignedDuration::from_millis(400) + scene.pause;
    let reading = |value: &str| {
        let sha256 = Content::Present(Digest::of(value));
        vec![StateReading { name: "stock".to_owned(), started: at, ended: at, sha256, content: Content::Absent }]
    };
    let (call, result) = scene.wire.last_call();
    (call.before, result.as_mut().unwrap().after) = (reading(before), reading(after));
}

#[test]
fn probes_give_a_state_one_history_across_sessions() {
    let policy = "[[state]]\nhash = { probe = \"stock\" }\nchanged_by = [\"inventory/set_stock\"]\nshared = true\n";
    let story = |found_by_second: &str| {
        let mut first = Scene::preloaded();
        probed(first.allowed("a", SET_STOCK, stock(1)).arrives(SET_STOCK, stock(1), text("ok")), "zero", "one");
        first.respond("a", "ok").done();
        let mut second = beside(&first);
        second.connect().store_id().done().session.now += SignedDuration::from_mins(10);
        second.with(|session| session.turn([message("Now.")])).allowed("a", SET_STOCK, stock(2));
        probed(second.arrives(SET_STOCK, stock(2), text("ok")), found_by_second, "two");
        second.respond("a", "ok").done();
        verify_together(&[&first, &second], &second.log(), policy)
    };
    let unbroken = story("one");
    assert_eq!(verdicts(&unbroken), [Pass; 3], "{unbroken:#?}");
    assert!(unbroken.iter().all(|outcome| outcome.judgement.checks().get(&Check::State) == Some(&Pass)));
    let changed_between = story("something else");
    assert_eq!(verdicts(&changed_between), [Pass, Pass, Fail], "{changed_between:#?}");
    assert!(changed_between[2].judgement.findings()[0].message.contains("the witness's log"));
}
